"""Inside a session the filesystem answers as a plain directory does."""

import json
import os

import pytest
from support import assert_same_tree
from support.twin import Twin, assert_store_is_clean, workload


@pytest.mark.parametrize("files", ["of the host", "new", "from an earlier run"])
def test_probes(box, files):
    twin = Twin(box)
    if files == "of the host":
        twin.on_host(workload("probes", "populate"))
    elif files == "from an earlier run":
        twin.run(workload("probes", "populate"))
    host = box.host(workload("observe"))

    steps = ["populate", "probe"] if files == "new" else ["probe"]
    inside, plain = map(json.loads, twin.run(workload("probes", *steps)))
    assert not [seen for seen in plain.values() if "FAILED" in str(seen) or not seen]
    assert_same_tree(*({f"{name}[{index}]": answer for name, answers in results.items()
                        for index, answer in enumerate(answers)} for results in (inside, plain)))

    assert box.host(workload("observe")) == host
    twin.assert_same_view()
    assert_store_is_clean(box)
    twin.assert_commit_gives_the_twin()


def test_inode_numbers_and_times_outlast_a_resume(box):
    box.write({"dir/kept": "", "dir/edited": "", "chmodded": ""})
    host_inodes = box.host("stat -c %i dir dir/kept dir/edited chmodded")
    show = "find . -printf '%p %i %n %T@ %C@\n' | sort"
    before = box.inside(f"""echo x >dir/edited; chmod 600 chmodded; mv dir moved
                            mkdir new; echo y >new/file; ln -s file new/link; {show}""")
    assert box.inside(show) == before
    assert box.inside("stat -c %i moved moved/kept moved/edited chmodded") == host_inodes

    inodes = box.inside("touch later new/later; find . -printf '%i\n'").split()
    assert len(inodes) == len(set(inodes)) == 10


def test_statfs_tells_of_the_disk_that_takes_the_writes(box):
    blocks, size = map(int, box.inside("stat -fc '%b %S' /usr").split())
    store = os.statvfs(box.store)
    assert blocks * size == store.f_blocks * store.f_frsize


def test_a_file_past_four_gib_is_resumed_and_committed_sparse(box):
    box.run("printf far | dd of=big bs=1 seek=5G status=none")
    assert box.inside("stat -c %s big; tail -c 3 big") == f"{(5 << 30) + 3}\nfar"
    box.cli("commit", "-s", "s")
    assert box.host("tail -c 3 big") == "far"
    assert (box.workspace / "big").stat().st_blocks < 1000


@pytest.mark.parametrize("count", [
    5000, pytest.param(1_000_000, marks=[pytest.mark.long, pytest.mark.timeout(3000)])])
def test_a_huge_directory(box, count):
    def names():
        return box.inside("ls -f big | sort -u | wc -l; ls -f big | wc -l", timeout=900).split()

    box.host(f"mkdir big; cd big; seq {count // 10} | xargs touch", timeout=900)
    box.run(f"cd big; seq {count // 10 + 1} {count} | xargs touch", timeout=900)
    assert names() == [str(count + 2)] * 2
    box.run(f"cd big; seq 2 2 {count} | xargs rm", timeout=900)
    assert names() == [str(count // 2 + 2)] * 2
    assert_store_is_clean(box)
    assert box.inside("rm -r big; ls", timeout=900) == ""
