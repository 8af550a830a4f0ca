"""Random operations in a session and in a plain directory, with all else that happens to a
session in between: resumes, a daemon that stays up, the host's own edits, and commits.

MODEL_SEED picks another seed for the long run.
"""

import os
import random
import shlex

import pytest
from support.twin import Twin, assert_store_is_clean, workload

INVENTORY = r"find . -printf '%y %i %n %m %C@ %p\n'"


def compare_operations(twin, seed, count):
    inside, plain = (text.splitlines() for text in twin.run(workload("model", seed, count)))
    for index, expected in enumerate(plain):
        assert inside[index] == expected, f"operation {index} of {seed}, after\n" + "\n".join(
            plain[max(index - 15, 0):index])
    assert len(plain) == count


def untouched(box):
    """The writable files and directories that the session sees just as the host has them."""
    same = set(box.inside(INVENTORY).splitlines()) & set(box.host(INVENTORY).splitlines())
    rows = (line.split(" ", 5) for line in same)
    return {path: kind for kind, _, links, mode, _, path in rows
            if mode[0] in "67" and (kind == "d" or (kind == "f" and links == "1"))}


def edit_on_host(twin, chance, tag):
    found = untouched(twin.box)
    script = [f"echo {tag} >host{tag}"]
    for path in chance.sample(sorted(found), min(len(found), 6)):
        name = shlex.quote(path)
        if found[path] == "d":
            edits = [f"echo {tag} >{name}/new{tag}", f"mkdir {name}/new{tag}"]
        else:
            edits = [f"echo {tag} >>{name}", f"chmod 640 {name}"]
            if os.path.dirname(path) in found:
                edits += [f"rm {name}", f"echo {tag} >{name}~; mv {name}~ {name}",
                          f"mv {name} {name}{tag}"]
        script.append(chance.choice(edits))
    twin.on_host("\n".join(script))


def run_model(box, seed, rounds, count):
    twin, chance = Twin(box), random.Random(seed)
    twin.on_host(workload("model", f"{seed}.host", 600))
    for number in range(rounds):
        compare_operations(twin, f"{seed}.{number}", count)
        if chance.random() < 0.4:
            box.cli(chance.choice(["start", "stop"]), "-s", "s")
        if chance.random() < 0.3:
            twin.assert_commit_gives_the_twin()
        edit_on_host(twin, chance, number)
        twin.assert_same_view()
        assert_store_is_clean(box)
    twin.assert_commit_gives_the_twin()


def test_model(box):
    run_model(box, seed=1, rounds=5, count=300)


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("part", range(20))
def test_model_for_a_million_operations(box, part):
    rounds, count = (50, 1000) if part % 5 == 1 else (10, 5000)
    run_model(box, int(os.environ.get("MODEL_SEED", 100)) + part, rounds, count)
