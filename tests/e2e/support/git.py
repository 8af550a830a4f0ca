"""Shorthands for tests of git's files."""

# `save NAME [TEXT]` writes a file and commits it, with NAME as the message.
SAVE = 'save() { echo "${2:-$1}" >"$1"; git add "$1"; git commit -qm "$1"; }; '


class Repo:
    """The box's workspace as a repository, with one commit of `a` and `b`."""

    def __init__(self, box):
        self.box = box
        self.git = box.workspace / ".git"
        box.git_init({"a": "a\n", "b": "b\n"})

    def host(self, script, **options):
        return self.box.host(SAVE + script, **options)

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
