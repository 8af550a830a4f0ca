#!/usr/bin/python3
"""Checks that the given C files include only their own library and those below it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down. A file belongs to the longest of these that its path starts with.
LAYERS = [
    "tools/review/",
    "tools/cli/",
    "tools/session/",
    "fs/",
    "sandbox/",
    "sandbox/net/",
    "journal/exchange/",
    "journal/",
    "overlay/",
    "overlay/store/",
    "policy/",
    "base/",
]


def depth(path: str) -> int | None:
    layers = [layer for layer in LAYERS if path.startswith(layer)]
    return LAYERS.index(max(layers, key=len)) if layers else None


def faults(path: str) -> Iterator[str]:
    own = depth(path)
    if own is None:
        yield f"{path}: not in any library that scripts/layers.py knows"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        match = re.match(r'\s*#\s*include\s*["<](.*/.*)[">]', line)
        if not match or not (Path(match[1]).exists() or ".." in match[1]):
            continue
        other = depth(match[1])
        if other is None or other < own or ".." in match[1]:
            yield f"{path}:{number}: {match[1]} is not in or below {LAYERS[own]}"


def main() -> int:
    found = [fault for path in sys.argv[1:] for fault in faults(path)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
