"""Completion: its answers against the command table, and the scripts in the real shells."""

import os
import re

import pytest

from support import CHECKOUT
from support.reference import read_help
from support.terminal import Terminal

pytestmark = pytest.mark.user_only
SCRIPTS = CHECKOUT / "packaging/completions"


def complete(box, *words, **options):
    """The words that are offered, or else how the shell is told to go on."""
    how, *offers = box.cli("complete", "--", *words, **options).stdout.splitlines()
    return [offer.split("\t")[0] for offer in offers] if offers or how == "words" else how


@pytest.mark.plain_only
def test_commands_flags_and_choices_are_those_of_the_help(box):
    commands, choosers = read_help(box), set()
    assert complete(box, "") == ["help", *commands]
    assert complete(box, "help", "") == list(commands)
    for name, command in commands.items():
        assert complete(box, name, "-") == [flag.long for flag in command.flags], name
        for flag in command.flags:
            if re.search(r"default\).* or ", flag.help) and flag.long not in choosers:
                choosers.add(flag.long)
                listed = re.split(r", | or ", re.sub(r" \(.*?\)", "", flag.help))
                assert complete(box, name, flag.long, "") == [
                    choice.split()[-1] for choice in listed], flag
    assert {"--mode", "--storage", "--on-conflict"} <= choosers


def test_each_place_on_the_line_gets_its_own_kind_of_word(box):
    for line, expected in {
        "--json -s run sta": ["start", "status", "stats"], "--ver": ["--version"],
        "run --mode=d": ["direct"], "run -qw ": "files", "run --result=": "files",
        "cat -s x ": "files", "cat -- -": "files", "mount ": "directories",
        "-C ": "directories", "check w": ["write"], "check read ": "files",
        "check connect ": [], "stop --js": ["--json"], "nonsense ": [], "run ": "command 2",
        "run -s x --ask git -": "command 5", "run --env A=b -- -x": "command 5",
        "run --profile cl": ["claude"],
    }.items():
        assert complete(box, *line.split(" ")) == expected, line
    assert not box.store.exists()


def test_sessions_snapshots_and_profiles_are_offered_by_name(box):
    box.run("touch a", session="here")
    box.run("touch a", session="away", cwd=box.outside)
    box.cli("snapshot", "-s", "away", "good")
    assert complete(box, "diff", "-s", "") == ["here"]
    assert complete(box, "diff", "--session=a") == ["away"]
    assert complete(box, "-C", box.outside, "diff", "-s", "") == ["away"]
    assert complete(box, "restore", "g") == []
    assert complete(box, "restore", "-qsaway", "g") == ["good"]
    assert complete(box, "diff", "--from", "g", env={"SCRATCHFS_SESSION": "away"}) == ["good"]
    box.cli("discard", "-s", "away")
    assert complete(box, "undiscard", "-s", "") == ["away"]

    profiles = box.config.parent / "profiles"
    profiles.mkdir(parents=True)
    for name in ("mine.ini", "m$(touch x).ini", "m\nwords.ini", "m.txt"):
        (profiles / name).touch()
    assert complete(box, "run", "--profile", "m") == ["mine"]


def test_changed_paths_are_offered_unless_they_could_pass_for_something_else(box):
    box.write({"src/kept": "", "src/gone": "", "other/kept": ""})
    box.run("rm src/gone; mkdir -p src/new/deep; "
            "touch -- src/new/deep/file src.c .dot --allow-risky '$(x)' '~' 'a b' $'a\\nwords'")
    assert complete(box, "commit", "") == ["src/", "src.c"]
    assert complete(box, "commit", "--", "-") == "files"
    assert complete(box, "diff", "src/") == ["src/gone", "src/new/"]
    assert complete(box, "diff", "n", cwd=box.workspace / "src",
                    env={"SCRATCHFS_SESSION": "s"}) == ["new/"]
    assert complete(box, "discard", f"{box.workspace}/.") == [f"{box.workspace}/.dot"]
    assert complete(box, "diff", "ot") == "files"


# Each shell has a function `show`, which prints its arguments.
SHELLS = {
    "bash": (["bash", "--noprofile", "-i"], ".bashrc", f"""
        . /usr/share/bash-completion/bash_completion; . '{SCRIPTS}/scratchfs.bash'
        show() {{ printf '<%s>' "$@"; echo; }}; PS1='ready> '"""),
    "zsh": (["zsh", "--no-globalrcs", "-i"], ".zshrc", f"""
        fpath=('{SCRIPTS}' $fpath); autoload compinit; compinit -uD; bindkey -e
        show() {{ printf '<%s>' "$@"; echo; }}; PS1='ready> '"""),
    "fish": (["fish", "-i"], ".config/fish/config.fish", f"""
        source '{SCRIPTS}/scratchfs.fish'; set fish_autosuggestion_enabled 0
        function show; printf '<%s>' $argv; echo; end
        function fish_prompt; echo 'ready> '; end"""),
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.plain_only
def test_the_shell_completes_and_runs_nothing_that_it_reads(box, shell):
    argv, startup, text = SHELLS[shell]
    (box.home / startup).parent.mkdir(parents=True, exist_ok=True)
    (box.home / startup).write_text(text)
    # Without this directory, fish sets out to read every man page.
    (box.home / ".local/share/fish/generated_completions").mkdir(parents=True)

    odd = box.outside / "a:b $(touch ran) `touch ran` \\ '\"\t\n\x1b]0;title\x07"
    (odd / "only dir").mkdir(parents=True)
    (odd / "file $(touch ran)").touch()
    for name in ("v1.2_x-y", "v2"):
        box.run("mkdir made; touch made/inside", session=name, cwd=odd)

    terminal = Terminal(box, argv, columns=300, cwd=odd)
    for typed, words in {
        "disc\t-s v1\t": "<discard><-s><v1.2_x-y>",
        "diff --session=v1\t--name-s\t": "<diff><--session=v1.2_x-y><--name-status>",
        "diff -s v2 fi\t": "<diff><-s><v2><file $(touch ran)>",
        "commit -s v2 \t\t": "<commit><-s><v2><made/inside>",
        "mount \t": "<mount><only dir>",
        "run --result=fi\t": "<run><--result=file $(touch ran)>",
        "stop -s '$(touch ran)' --js\t": "<stop><-s><$(touch ran)><--json>",
        "run --allow h:1 --env A=b scratchfs undi\t":
            "<run><--allow><h:1><--env><A=b><scratchfs><undiscard>",
    }.items():
        terminal.expect("ready>")
        terminal.type(f"scratchfs {typed}\x01show \r")
        assert terminal.expect(r"<scratchfs>(.*>)\r")[1].replace("/>", ">") == words
    assert sorted(os.listdir(odd)) == ["file $(touch ran)", "only dir"]
    assert "\x1b" not in box.cli("complete", "--", "-s", "", cwd=odd).stdout
