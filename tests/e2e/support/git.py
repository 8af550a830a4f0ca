"""Shorthands for tests of git's files."""

from typing import NamedTuple

from .box import CHECKOUT

# conda-forge's git and git-lfs, which `./dev test` fetches.
NEW_GIT = CHECKOUT / "build-git/bin"


class Format(NamedTuple):
    """How to make the workspace a repository with `a` and `b` in it. `start` commits all."""
    script: str
    new_git: bool = True


CLONE = ("mv $PWD ../origin; mkdir ../work; cd ../work; git clone -q {} .; "
         "git branch --unset-upstream")

FORMATS = {
    "files": Format("start", new_git=False),
    "reftable-sha256": Format("start --ref-format=reftable --object-format=sha256"),
    "new-git": Format("start"),
    "reftable": Format("start --ref-format=reftable"),
    "sha256": Format("start --object-format=sha256", new_git=False),
    "split": Format("git config --global core.splitIndex true; start", new_git=False),
    "sparse": Format("mkdir far; echo far >far/f; start; git sparse-checkout set --sparse-index d"),
    "many-files": Format("git config --global feature.manyFiles true; start"),
    "relative": Format("git config --global worktree.useRelativePaths true; start; "
                       "git worktree add -q --detach ../linked-first"),
    "partial": Format("echo old >old; start; git rm -q old; git commit -q --amend -m start; "
                      "git config uploadpack.allowFilter true; "
                      + CLONE.format("--filter=blob:none file://$HOME/origin")),
    "alternates": Format("start; " + CLONE.format("--shared ../origin"), new_git=False),
    "lfs": Format("git lfs install --skip-repo >/dev/null; git init -q; "
                  "echo '[abs] filter=lfs -text' >.git/info/attributes; start"),
}

START = 'start() { git init -q "$@"; git add -A; git commit -qm start; }; '

# `save NAME [TEXT]` writes a file and commits it, with NAME as the message.
SAVE = 'save() { echo "${2:-$1}" >"$1"; git add "$1"; git commit -qm "$1"; }; '

# Maintenance that goes on after its command would change the host under a test's eyes.
NO_DETACHING = "export GIT_CONFIG_PARAMETERS=\"'maintenance.autoDetach=false'\"; "


class Repo:
    """The box's workspace as a repository, with one commit of `a` and `b`."""

    def __init__(self, box, form="files"):
        self.box = box
        self.git = box.workspace / ".git"
        self.form = form
        if FORMATS[form].new_git:
            assert (NEW_GIT / "git").exists(), "./dev test fetches the newest git"
            box.env["PATH"] = f"{NEW_GIT.resolve()}:{box.env['PATH']}"
        box.write({"a": "a\n", "b": "b\n"})
        self.host(START + FORMATS[form].script)

    def host(self, script, **options):
        return self.box.host(SAVE + NO_DETACHING + script, **options)

    def inside(self, script, *flags, **options):
        return self.box.inside(SAVE + script, *flags, **options)

    def commit(self, *args, **options):
        """Commits the session, checks the repository, and returns all that was said."""
        result = self.box.cli("commit", "-s", "s", *args, **options)
        self.fsck()
        return result.stdout + result.stderr

    def status(self):
        return self.box.cli("status", "-s", "s").stdout

    def log(self, revision="HEAD"):
        """The subjects, the newest first."""
        return self.host(f"git log --topo-order --format=%s {revision} --").split()

    def dirty(self):
        return self.host("git status --porcelain").splitlines()

    def fsck(self):
        self.host('git fsck --strict; test -z "$(find "$(git rev-parse --git-common-dir)" '
                  '-name "*.lock")"')
