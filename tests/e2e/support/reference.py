"""The commands as --help gives them, for comparing with whatever else describes them."""

import re
from collections import namedtuple

Command = namedtuple("Command", "summary usage flags examples text")
Flag = namedtuple("Flag", "spelling long help")

_commands = {}


def read_help(box):
    """{name: Command}, in the order of --help. It is read once."""
    if not _commands:
        _commands.update(_read_commands(box))
    return _commands


def _read_commands(box):
    commands = {}
    for name, summary in re.findall(r"^  ([a-z-]+) {2,}([A-Z].*)", box.cli("--help").stdout, re.M):
        text = box.cli(name, "--help").stdout
        options, _, examples = text.partition("\nOptions:\n")[2].partition("\nExamples:\n")
        flags = re.findall(r"^ {2,6}((?:-\w, )?(--[\w-]+)(?: \S+)?)\s{2,}(.*)", options, re.M)
        commands[name] = Command(summary, text.splitlines()[0].removeprefix("Usage: "),
                                 [Flag(*flag) for flag in flags],
                                 [line.strip() for line in examples.splitlines()], text)
    return commands
