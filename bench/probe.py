"""Looks up a new absent name now and then until it gets input, and prints the longest wait.

No cache can answer that, so the wait includes the time in the filesystem's queue, which a server's
own counts cannot see.
"""

import itertools
import os
import select
import sys
import time

INTERVAL_SECONDS = 0.02


def main() -> None:
    longest = 0.0
    print("ready", flush=True)
    for number in itertools.count():
        start = time.perf_counter()
        os.access(f"absent-{number}", os.F_OK)
        longest = max(longest, time.perf_counter() - start)
        if select.select([sys.stdin], [], [], INTERVAL_SECONDS)[0]:
            break
    print(longest, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
