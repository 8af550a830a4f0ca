"""Giving an agent a base of its own: `run --frozen` beside a new worktree."""

import inputs
from commands import time_call
from model import Bench, Sample, Trials

ROW = "start on a base of its own"
LOOK = ["head", "-n", "3", "Makefile"]


def frozen(bench: Bench) -> Trials:
    tree, linked = inputs.linux(bench).tree, bench.scratch / "linked"

    def worktree() -> dict[str, Sample]:
        seconds, _ = time_call(bench, "git", "worktree", "add", "-q", "--detach", linked,
                               repeats=1, cwd=tree)
        try:
            return {ROW: Sample(seconds, bench.call(*LOOK, cwd=linked))}
        finally:
            bench.call("git", "worktree", "remove", "--force", linked, cwd=tree)

    def scratchfs() -> dict[str, Sample]:
        seconds, output = time_call(bench, bench.scratchfs, "run", "-q", "-s", "bench", "--frozen",
                                    "--", *LOOK, repeats=1, cwd=tree)
        bench.purge("bench")
        return {ROW: Sample(seconds, output)}

    return {"git worktree add": worktree, "scratchfs": scratchfs}
