#!/usr/bin/python3
"""Checks that the given C files include only their own folder and those below it.

The order is the build's. Each meson.build names its sub-folders from the bottom up, and a folder's
own files stand where they are listed among them.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The commands reach these through session/ alone.
CLOSED_TO_TOOLS = ("overlay/", "journal/", "git/", "fs/")


def folders_from_the_bottom(folder: Path) -> Iterator[Path]:
    text = re.sub(r"#.*", "", (folder / "meson.build").read_text())
    for below in re.findall(r"subdir\('(.*?)'\)|files\(", text):
        if below:
            yield from folders_from_the_bottom(folder / below)
        else:
            yield folder


def faults(path: str, order: list[Path]) -> Iterator[str]:
    folder = Path(path).parent
    if folder not in order:
        yield f"{path}: no meson.build lists the sources of {folder}/"
        return
    allowed = order[:order.index(folder) + 1]
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        match = re.match(r'\s*#\s*include\s*["<](.*/.*)[">]', line)
        if not match or not (Path(match[1]).exists() or ".." in match[1]):
            continue
        if Path(match[1]).parent not in allowed:
            yield f"{path}:{number}: {match[1]} is not in or below {folder}/"
        elif path.startswith("tools/") and match[1].startswith(CLOSED_TO_TOOLS):
            yield f"{path}:{number}: {match[1]} bypasses session/api/"


def main() -> int:
    order = list(folders_from_the_bottom(Path()))
    found = [fault for path in sys.argv[1:] for fault in faults(path, order)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
