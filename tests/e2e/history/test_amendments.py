"""Commit, undo, discard and undiscard change a layer from outside. The session cannot tell."""

import random

import pytest

VIEW = r"""
find . -type d -printf '%p %y %m %n\n' -o -printf '%p %y %m %n %s %l\n' | sort
find . -type f -print0 | sort -z | xargs -0r cksum
"""
NAMES = ("a", "b", "c")


def random_script(rng, count):
    def path():
        return "/".join(rng.choice(NAMES) for _ in range(rng.choice((1, 1, 2, 2, 2, 3))))

    def step():
        word = rng.randrange(10**6)
        return rng.choice((
            f"echo {word} >{path()}", f"echo {word} >>{path()}", f"echo {word} >>{path()}",
            f"mkdir -p {path()}", f"mkdir -p {path()}", f"rm -r {path()}", f"touch {path()}",
            f"mv -T {path()} {path()}", f"mv -T {path()} {path()}", f"mv -T {path()} {path()}",
            f"chmod {rng.choice((700, 750, 755))} {path()}", f"ln -sT no/{word} {path()}",
            f"ln -T {path()} {path()}",
        ))

    return "".join(f"{step()} 2>/dev/null || true\n" for _ in range(count))


def try_amendments(box, seed, rounds):
    rng = random.Random(seed)

    def expect(host, inside, changes):
        assert box.host(VIEW) == host
        assert box.inside(VIEW) == inside
        assert box.changes() == changes

    box.host(random_script(rng, 40))
    if seed % 2:
        box.cli("start", "-s", "s")

    for _ in range(rounds):
        before = box.host(VIEW)
        seen = box.inside(random_script(rng, rng.choice((5, 25))) + VIEW)
        changes = box.changes()
        print(f"seed {seed}: host\n{before}inside\n{seen}{changes}")
        if not changes:
            continue

        box.cli("discard", "-s", "s", ".")
        expect(before, before, {})
        box.cli("undiscard", "-s", "s")
        expect(before, seen, changes)

        box.cli("discard", "-s", "s", "--", rng.choice(sorted(changes)))
        box.cli("undiscard", "-s", "s")
        expect(before, seen, changes)

        box.cli("commit", "-s", "s")
        expect(seen, seen, {})
        box.cli("undo", "-s", "s")
        expect(before, seen, changes)

        box.cli("commit", "-s", "s", "--", rng.choice(sorted(changes)))
        assert box.inside(VIEW) == seen
        if box.changes() and rng.random() < 0.7:
            box.cli("commit", "-s", "s")
            expect(seen, seen, {})

    box.cli("stop", "-s", "s")
    box.cli("fsck", "-s", "s")


@pytest.mark.parametrize("seed", range(2))
def test_the_session_cannot_tell(box, seed):
    try_amendments(box, seed, rounds=3)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 100))
def test_the_session_cannot_tell_at_length(box, seed):
    try_amendments(box, seed, rounds=6)
