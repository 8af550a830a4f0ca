"""Many processes at once in one session, while it is read from outside."""

import json

import pytest
from support import assert_same_tree
from support.twin import assert_store_is_clean, workload

STRESSORS = """access chdir chmod copy-file dentry dir dirdeep dirmany fallocate fcntl filename
    flock fpunch fstat getdent hdd inotify iomix lease link lockf lockofd mknod msync open rename
    seek symlink sync-file touch utime xattr""".split()
LONG = [pytest.mark.long, pytest.mark.timeout(1800)]


@pytest.mark.tsan
@pytest.mark.parametrize("count", [250, pytest.param(20_000, marks=LONG)])
def test_racing_processes(box, count):
    box.write({f"d{d}/d{e}/f{f}": "\0" for d in range(3) for e in range(2) for f in range(4)})
    box.cli("start", "-s", "s")
    racers = box.spawn("run", "-q", "-s", "s", "--", "sh", "-c", workload("stress", 1, 6, count))
    while racers.poll() is None:
        assert_store_is_clean(box)
    assert racers.returncode == 0, racers.stderr.read()

    view = json.loads(box.inside(workload("observe")))
    box.cli("stop", "-s", "s")
    assert_same_tree(json.loads(box.inside(workload("observe"))), view)
    box.cli("commit", "-s", "s")
    assert_same_tree(json.loads(box.host(workload("observe"))), view)


def stress_ng(box, options):
    result = box.run(f"stress-ng --verify --temp-path . {options}", timeout=120)
    assert "successful run completed" in result.stderr and " fail: " not in result.stderr
    assert_store_is_clean(box)


def test_stress_ng_briefly(box):
    quick = "chmod dentry dir fcntl filename flock lockf open rename utime xattr".split()
    stress_ng(box, " ".join(f"--{name} 1 --{name}-ops 20" for name in quick) + " --timeout 1")


@pytest.mark.long
@pytest.mark.parametrize("name", STRESSORS)
def test_stress_ng(box, name):
    sizes = {"copy-file": "128m", "fallocate": "32m", "hdd": "32m", "iomix": "32m",
             "sync-file": "32m"}
    size = f"--{name}-bytes {sizes[name]}" if name in sizes else ""
    stress_ng(box, f"--{name} 2 {size} --timeout 3")


@pytest.mark.parametrize("size", ["2m", pytest.param("128m", marks=LONG)])
def test_fio_verifies_what_it_wrote_also_after_a_resume(box, size):
    fio = f"""fio --minimal --size={size} --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
        --rw=randwrite --thread $MODE --name=plain --bsrange=1k-64k --fsync=64 \
        --name=mapped --ioengine=mmap --name=direct --direct=1 --bs=16k \
        --name=small --nrfiles=64 --openfiles=8 --fallocate=none"""
    box.run(fio, timeout=900)
    box.run(f"MODE=--verify_only; {fio}", timeout=900)
    box.run(f"shred -n1 plain.0.0; MODE=--verify_only; ! {fio}", timeout=900)
