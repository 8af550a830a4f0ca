"""The benchmark at a tiny size: what it reports and what it refuses, never how long things take."""

import json
import sys
from xml.etree import ElementTree

import pytest

from support import CHECKOUT, SCRATCHFS, snapshot

pytestmark = pytest.mark.plain_only

CONTENDERS = ["native", "scratchfs", "overlayfs", "fuse-overlayfs"]
TINY = ["--scale", "0.001"]


def bench(box, *args, scratchfs=SCRATCHFS, **options):
    return box.exec([sys.executable, "-B", CHECKOUT / "bench/main.py", "--rounds", "1",
                     "--cache", box.top / "cache", "--output", box.top / "results.json",
                     "--scratchfs", scratchfs, *args], **options)


def results(box):
    return json.loads((box.top / "results.json").read_text())


def publish(box, page, **options):
    (box.workspace / "docs/reference").mkdir(parents=True, exist_ok=True)
    box.write({"README.md": "", "docs/reference/performance.md": page})
    box.exec([sys.executable, "-B", CHECKOUT / "bench/publish.py", "--into", box.workspace,
              box.top / "results.json"], **options)
    return (box.workspace / "docs/reference/performance.md").read_text()


@pytest.mark.user_only
def test_figures_are_checked_gathered_judged_and_published(box):
    bench(box, *TINY, "unpack")
    bench(box, *TINY, "grep", "--contenders", "scratchfs")
    document = results(box)
    figures = {figure["contender"]: figure for figure in document["runs"]["unpack"]["figures"]
               if figure["work"] == "unpack 28,000 entries"}
    assert list(figures) == CONTENDERS
    assert figures["scratchfs"]["requests"]["mkdir"] > 0
    assert [name for name in figures if figures[name]["peak_bytes"]] == CONTENDERS[1::2]
    verdicts = {(each["work"], each["against"]): each for each in document["targets"]}
    assert (verdicts["unpack 28,000 entries", "native"]["measured"] ==
            figures["scratchfs"]["median"] / figures["native"]["median"])
    assert verdicts["grep -r, first", "native"]["outcome"] in ("met", "missed")
    assert verdicts["grep -r, first", "fuse-overlayfs"]["outcome"] == "not measured"

    # A filesystem that loses files gives no figure, and takes its earlier one with it.
    lossy = box.top / "lossy"
    lossy.write_text(f'#!/bin/sh\n[ "$1" != run ] || {{ shift; set -- run --hide fs "$@"; }}\n'
                     f'exec "{SCRATCHFS}" "$@"\n')
    lossy.chmod(0o755)
    refusal = bench(box, *TINY, "grep", "--contenders", "scratchfs", scratchfs=lossy, status=1)
    assert "grep -r, first: scratchfs gave" in refusal.stderr
    document = results(box)
    assert list(document["runs"]) == ["unpack"]

    medians = {"unpack 28,000 entries": [1, 3, 1, 8], "delete what was unpacked": [1, 1.5, 1, 2]}
    for figure in document["runs"]["unpack"]["figures"]:
        figure["median"] = medians[figure["work"]][CONTENDERS.index(figure["contender"])]
    (box.top / "results.json").write_text(json.dumps(document))
    page = publish(box, "before\n<!-- bench:filesystems -->\nstale\n<!-- /bench -->\nafter\n")
    assert page.startswith("before\n") and page.endswith("after\n") and "stale" not in page
    assert [line.split(" | ")[2:] for line in page.splitlines() if "unpack" in line] == [
        ["3.00×", "1.00×", "8.00×", "", "**2.8×**, 0.5× fuse-overlayfs |"],
        ["1.50×", "1.00×", "2.00×", "", "1.5× |"]]
    chart = ElementTree.parse(box.workspace / "docs/images/benchmark.svg")
    assert {"3.00×", "8.00×", "misses its target of 2.8×"} <= set(chart.getroot().itertext())

    unclosed = "<!-- bench:filesystems -->\nprose\n<!-- bench:commands -->\n<!-- /bench -->\n"
    assert publish(box, unclosed, status=1) == unclosed


@pytest.mark.user_only
def test_no_contender_changes_the_users_directory(box):
    box.write({"relative": "1", "absolute": "2"})
    (box.outside / "kept").write_text("3")
    box.host(f"ln -s {box.outside} link; ln relative {box.outside}/linked")
    box.config.parent.mkdir(parents=True)
    box.config.write_text("mode = direct\n")
    before = snapshot(box.workspace), snapshot(box.outside)

    # Each turn succeeds only if it finds the files that the one before it removed.
    bench(box, *TINY, box.workspace, "--", "sh", "-ec",
          f"echo >>relative; rm relative {box.workspace}/absolute; rm link/kept || true")
    assert [each["contender"] for each in results(box)["runs"]["own"]["figures"]] == CONTENDERS
    assert (snapshot(box.workspace), snapshot(box.outside)) == before


@pytest.mark.long
@pytest.mark.root_only
def test_every_target_is_measured(box):
    bench(box, *TINY, "--user", "tester", "--output", box.top / "cache/all.json", timeout=230)
    targets = json.loads((box.top / "cache/all.json").read_text())["targets"]
    assert [each["work"] for each in targets if each["outcome"] == "not measured"] == []
    assert [each["outcome"] for each in targets if "unshared" in each["work"]] == ["met"]
