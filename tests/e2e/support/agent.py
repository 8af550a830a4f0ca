"""A stand-in for a coding agent: a program that runs shell calls and edits files itself."""

import sys

# Each argument is a shell call, or Python after "!". It keeps notes as real agents do.
PROGRAM = """
import os, subprocess, sys, time
from pathlib import Path
state = Path.home() / ".agent"
state.mkdir(exist_ok=True)
for line in sys.argv[1:]:
    (state / "state.json").write_text(line)
    with open(state / "log", "a") as log:
        log.write(line)
    if line.startswith("!"):
        exec(line[1:])
    else:
        subprocess.run(["bash", "-c", line], check=True)
"""


def agent_argv(box, calls, name="agent"):
    program = box.home / "bin" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(PROGRAM)
    return [sys.executable, program, *calls]


def run_agent(box, *calls, name="agent", session="s"):
    return box.cli("run", "-q", "-s", session, "--", *agent_argv(box, calls, name))


def steps(box, *args, command="steps", session="s"):
    return box.json(command, "-s", session, *args)["steps"]


def commands(box, *args, **options):
    return [step["command"] for step in steps(box, *args, **options)]
