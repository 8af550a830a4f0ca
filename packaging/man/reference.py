#!/usr/bin/python3
"""Prints docs/reference/commands.md, given the output of `scratchfs command-table`."""

import json
import sys
from collections.abc import Iterator
from itertools import groupby

from generate import Command, Flag, Table

INTRODUCTION = """# Commands

`scratchfs COMMAND --help` and its man page add a description and examples.
[The command line](cli.md) has the flags that all take. `./dev reference` writes this page.
"""

# A command that has this many of an earlier one's flags, and no others, refers to it.
SHARED_FLAGS_MIN = 10


def row(flag: Flag) -> str:
    letter = f"-{flag['letter']}, " if flag["letter"] else ""
    term = f"`{letter}--{flag['name']} {flag['value']}".strip() + "`"
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (term, flag["help"])) + " |\n"


def section(command: Command, flags: dict[str, list[Flag]]) -> Iterator[str]:
    own = flags[command["name"]]
    usage = f"scratchfs {command['name']} {command['operands']}".strip()
    yield f"\n### {command['name']}\n\n`{usage}`: {command['summary']}.\n"

    first = next(name for name in flags if all(flag in flags[name] for flag in own))
    if len(own) >= SHARED_FLAGS_MIN and first != command["name"]:
        others = [f"`--{flag['name']}`" for flag in flags[first] if flag not in own]
        yield f"It takes the flags of [`{first}`](#{first})"
        yield f", but for {', '.join(others)}.\n" if others else ".\n"
    elif own:
        yield "\n| Flag | Meaning |\n|---|---|\n"
        yield from map(row, own)


def page(table: Table) -> Iterator[str]:
    commands = table["commands"]
    common = set.intersection(*({flag["name"] for flag in each["flags"]} for each in commands))
    flags = {each["name"]: [flag for flag in each["flags"] if flag["name"] not in common]
             for each in commands}
    yield INTRODUCTION
    for title, group in groupby(commands, lambda command: command["group"]):
        yield f"\n## {title}\n"
        for command in group:
            yield from section(command, flags)


if __name__ == "__main__":
    sys.stdout.write("".join(page(json.load(sys.stdin))))
