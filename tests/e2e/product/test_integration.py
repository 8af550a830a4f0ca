"""The examples of docs/reference/integration.md, run as they stand there."""

import json
import re

from support import CHECKOUT
from support.sessions import names, settle, stored


def example(box, name):
    """Saves the example with that name in its second line, and returns its path."""
    text = (CHECKOUT / "docs/reference/integration.md").read_text()
    path = box.top / name
    path.write_text(re.search(rf"^```\w+\n(#!.*\n# {name}\n(?s:.*?))^```", text, re.M)[1])
    path.chmod(0o755)
    return path


def write_scripts(box, **scripts):
    for name, text in scripts.items():
        box.write({name: f"#!/bin/sh\n{text}\n"})
        (box.workspace / name).chmod(0o755)


def test_the_bot_reads_the_transcript_while_it_is_written(box):
    write_scripts(box, agent="""printf 'thinking\\nha' >>/tmp/transcript
                                until [ -e go ]; do sleep 0.02; done
                                echo lf >>/tmp/transcript; echo >fix; exit 7""")
    bot = box.popen([example(box, "bot.py"), "./agent"])
    assert json.loads(bot.stdout.readline()) == {"said": "thinking"}

    box.write({"go": ""})
    assert [json.loads(line) for line in bot.stdout] == [
        {"said": "half"}, {"exit": 7, "changed": [f"{box.workspace}/fix"]}]
    assert bot.wait() == 0, bot.stderr.read()
    settle(box)
    assert stored(box) == [] and not (box.workspace / "fix").exists()


def test_the_best_of_three_attempts_is_committed(box):
    write_scripts(box, prepare="echo 10 >start", score="cat answer",
                  attempt='echo $(($(cat start) * $1)) >answer; echo >by-$1; [ $1 != 3 ]')
    assert box.exec([example(box, "best.sh")]).stdout == "committed attempt 2, which scored 20\n"
    assert box.host("cat answer; ls by-*") == "20\nby-2\n"
    assert names(box) == []


def test_a_ci_job_exports_its_session(box):
    box.git_init({"f": "old\n"})
    artifacts, laptop = box.top / "artifacts", box.outside / "laptop"
    box.exec([example(box, "ci.sh"), artifacts, "sh", "-c",
              "echo new >f; echo hunter$((1 + 1)) >~/token; exit 5"], status=5)
    assert json.loads((artifacts / "result.json").read_text())["exit"] == 5
    patch = (artifacts / "changes.patch").read_text()
    assert "+new\n" in patch and "hunter2" not in patch
    assert (box.workspace / "f").read_text() == "old\n" and names(box) == []

    box.host(f"git clone -q . {laptop}")
    assert "+new\n" in box.exec([example(box, "accept.sh"), artifacts], cwd=laptop).stdout
    assert (laptop / "f").read_text() == "new\n"
    assert box.cli("cat", "-s", "from-ci", "~/token", status=1).stdout == ""
