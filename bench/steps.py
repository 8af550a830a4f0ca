"""What a long timeline of steps costs."""

import json

from commands import time_call
from model import Bench, Sample, Trials, require

SESSION = "steps"
FIRST, LAST = "a step among the first 1,000", "a step among the last 1,000 of 10,000"


def timeline(bench: Bench) -> Trials:
    def timed(*verb: str) -> tuple[float, str]:
        return time_call(bench, bench.scratchfs, *verb, "-s", SESSION, repeats=3)

    def trial() -> dict[str, Sample]:
        script = (f"for tenth in {{0..9}}; do echo $EPOCHREALTIME; for ((n = 0; n < {tenth}; n++));"
                  ' do sh -c "echo $n >f$tenth-$n"; done; done; echo $EPOCHREALTIME')
        times = list(map(float, bench.call(bench.scratchfs, "run", "-q", "-s", SESSION, "--",
                                           "bash", "-c", script).split()))
        listing, listed = timed("steps", "--json")
        require(len(json.loads(listed)["steps"]), 10 * tenth, "counting the steps")
        size = int(bench.call("du", "-sB1", "--exclude=reserve", bench.store).split()[0])
        samples = {
            FIRST: Sample((times[1] - times[0]) / tenth, None),
            LAST: Sample((times[-1] - times[-2]) / tenth, None),
            "list 10,000 steps": Sample(listing, None),
            "diff the last of them": Sample(*timed("diff", "--step", str(10 * tenth))),
            "the store with them": Sample(size, None, "bytes"),
        }
        bench.purge(SESSION)
        return samples

    tenth = bench.scaled(1000)
    return {"scratchfs": trial}
