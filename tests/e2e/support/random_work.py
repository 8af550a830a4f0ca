"""Seeded scripts that write, rename, remove and link among a few names, so that all collide."""

import os
import random
import shutil
import stat

NAMES = ["a", "b", "c d"]
CONTENTS = [r"", r"same\n", r"1\n2\n3\n", r"1\r\n2", r"\0\1"]


def random_work(generator, top, steps):
    """Gives a script of steps that each succeeded in `top`, where it has done them."""
    def existing(test=lambda mode: True):
        paths = sorted(os.path.relpath(os.path.join(parent, name), top)
                       for parent, dirs, files in os.walk(top) for name in dirs + files)
        return [path for path in paths if test(os.lstat(top / path).st_mode)]

    def fresh():
        return os.path.join(generator.choice(["."] + existing(stat.S_ISDIR)),
                            generator.choice(NAMES))

    def write(path, mode):
        content = generator.choice(CONTENTS)
        if (top / path).is_symlink():
            raise OSError
        with open(top / path, mode) as file:
            file.write(content.encode().decode("unicode_escape").encode())
        return f"printf '{content}' {'>>' if mode == 'ab' else '>'} '{path}'"

    def move(old, new):
        if os.path.lexists(top / new) and os.lstat(top / old).st_ino == os.lstat(top / new).st_ino:
            raise OSError
        os.rename(top / old, top / new)
        return f"mv -T '{old}' '{new}'"

    def remove(path):
        is_tree = stat.S_ISDIR(os.lstat(top / path).st_mode)
        (shutil.rmtree if is_tree else os.unlink)(top / path)
        return f"rm -r '{path}'"

    def make(call, command, path):
        call(top / path)
        return f"{command} '{path}'"

    actions = [
        *[lambda: write(fresh(), "wb")] * 3,
        *[lambda: move(generator.choice(existing()), fresh())] * 5,
        *[lambda: make(os.mkdir, "mkdir", fresh())] * 3,
        lambda: write(generator.choice(existing(stat.S_ISREG)), "ab"),
        lambda: remove(generator.choice(existing())),
        lambda: make(lambda path: os.symlink("none", path), "ln -sT none", fresh()),
        lambda: make(lambda path: os.chmod(path, 0o755), "chmod 755",
                     generator.choice(existing(stat.S_ISREG))),
    ]
    script = []
    while len(script) < steps:
        try:
            script.append(generator.choice(actions)())
        except (OSError, IndexError):
            pass
    return script


def random_projects(box, seed, count):
    """Makes small projects 0, 1... in the workspace, and gives one script that works on all."""
    script = []
    for project in range(count):
        generator = random.Random(f"{seed}.{project}")
        top, model = box.workspace / str(project), box.outside / f"model{project}"
        top.mkdir()
        random_work(generator, top, 30)
        shutil.copytree(top, model, symlinks=True)
        script += [f"cd {project}", *random_work(generator, model, generator.randint(2, 14)),
                   "cd .."]
    return "\n".join(script)
