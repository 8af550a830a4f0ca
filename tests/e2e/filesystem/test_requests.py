"""Which requests the kernel has to send, as `stats` counts them. Speed rests on there being few."""

import pytest

QUIET = {"SCRATCHFS_WARM": "0"}


def counts(box):
    return {kind: row["count"] for kind, row in box.json("stats", "-s", "s")["requests"].items()}


def requests_for(box, script):
    before = counts(box)
    box.run(script)
    return {kind: count - before.get(kind, 0) for kind, count in counts(box).items()}


def test_reading_a_tree_again_takes_no_requests(box):
    box.write({f"d{i % 10}/f{i}": "text\n" for i in range(500)})
    box.cli("start", "-s", "s", env=QUIET)
    search = "grep -r missing . || true; ls -R >/dev/null; test ! -e absent"

    first = requests_for(box, "grep -r missing . || true")
    assert first["read"] >= 500
    assert first["lookup"] < 400  # listings bring the attributes with them
    assert first.get("open", 0) <= 1

    box.run("grep -r missing . || true")
    assert sum(requests_for(box, search).values()) < 150


@pytest.mark.parametrize("warm", [True, False])
def test_the_walk_saves_lookups_once_the_work_is_done(box, warm):
    box.write({f"d{i % 10}/f{i}": "" for i in range(600)})
    box.cli("start", "-s", "s", env={} if warm else QUIET)
    box.run("dd if=/dev/zero of=f bs=1 count=2000 status=none;"
            " while test -e /proc/2 -a $PPID != 2; do sleep 0.02; done")  # the walker is process 2

    names = " ".join(f"d{i % 10}/f{i}" for i in range(600))
    assert (requests_for(box, f"stat {names}")["lookup"] < 300) == warm


def test_a_write_is_one_request(box):
    box.cli("start", "-s", "s", env=QUIET)
    made = requests_for(box, "dd if=/dev/zero of=f bs=4k count=500 status=none")
    assert made["write"] == 500
    assert made["getxattr"] < 50


def test_a_file_named_like_a_build_tool_is_cached_unless_it_is_a_program(box):
    box.host("mkdir text program; touch text/make; install /dev/null program/make")
    box.cli("start", "-s", "s")
    assert requests_for(box, "for i in $(seq 500); do test -e text/make; done")["lookup"] < 500
    assert requests_for(box, "for i in $(seq 500); do test -e program/make; done")["lookup"] >= 500


def test_stats_reports_times_and_needs_a_running_session(box):
    box.run("echo >f")
    assert "not running" in box.cli("stats", "-s", "s", status=1).stderr

    box.cli("start", "-s", "s")
    box.run("test ! -e absent")
    lookups = box.json("stats", "-s", "s")["requests"]["lookup"]
    assert 0 < lookups["median_ns"] <= lookups["p99_ns"] <= lookups["max_ns"] <= lookups["total_ns"]
    assert "lookup" in box.cli("stats", "-s", "s").stdout

    waits = box.json("stats", "-s", "s")["lock_waits"]
    assert waits["count"] <= waits["total_ns"] <= waits["count"] * waits["max_ns"]
    assert "Waits for the tree's lock" in box.cli("stats", "-s", "s").stdout
