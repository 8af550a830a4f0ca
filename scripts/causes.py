#!/usr/bin/python3
"""Checks that each cause given to error_because() has one hint, and that each hint has a cause.

They meet only as strings, so the compiler would let a misspelt one lose its advice.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from layers import folders_from_the_bottom

HINTS = Path("tools/cli/hints")
CAUSE_BYTES_MAX = 31  # see struct error


def main() -> int:
    sources = "".join(path.read_text() for folder in set(folders_from_the_bottom(Path())) - {HINTS}
                      for path in folder.glob("*.[ch]"))
    tables = "".join(path.read_text() for path in HINTS.glob("*.c"))
    hinted = Counter(re.findall(r'\{ "(\w+)",', tables))
    given = {cause for call in re.findall(r"error_because\(([^;]*);", sources)
             for cause in re.findall(r'[,?:]\s+"(\w+)"(?!\) \?)', call)}

    faults = [f"the cause {cause} has no row in {HINTS}" for cause in given - set(hinted)]
    for cause, rows in hinted.items():
        if rows > 1:
            faults.append(f"the cause {cause} has {rows} rows in {HINTS}")
        if f'"{cause}"' not in sources:
            faults.append(f"nothing gives the cause {cause}")
        if len(cause) > CAUSE_BYTES_MAX:
            faults.append(f"the cause {cause} is longer than {CAUSE_BYTES_MAX} bytes")
    for fault in sorted(faults):
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
