#!/usr/bin/python3
"""Checks that no macro, struct, union or enum of the given C files is defined in another too.

The compiler accepts two of one name until they meet, but a search or a debugger finds both. The
files are compared with the whole product; tests and benchmarks are programs of their own.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

from layers import folders_from_the_bottom

# A library's header reads these, so each of its users has to define them.
LIBRARY_SWITCHES = {"macro FUSE_USE_VERSION", "macro XXH_INLINE_ALL", "macro ZLIB_CONST"}


def definitions(path: Path) -> set[str]:
    text = re.sub(r"(?s)/\*.*?\*/", "", path.read_text())
    macros = {f"macro {name}" for name in re.findall(r"(?m)^#\s*define\s+(\w+)", text)}
    types = {f"type {name}" for name in re.findall(r"\b(?:struct|union|enum) (\w+) \{", text)}
    return (macros | types) - LIBRARY_SWITCHES


def main() -> int:
    given = {Path(name) for name in sys.argv[1:]}
    places: defaultdict[str, list[Path]] = defaultdict(list)
    for folder in sorted(set(folders_from_the_bottom(Path()))):
        for path in sorted(folder.glob("*.[ch]")):
            for name in definitions(path):
                places[name].append(path)

    doubled = [name for name, paths in places.items() if len(paths) > 1 and given & set(paths)]
    for name in sorted(doubled):
        print(f"the {name} is defined in {' and '.join(map(str, places[name]))}: "
              "share one, or name them apart")
    return 1 if doubled else 0


if __name__ == "__main__":
    sys.exit(main())
