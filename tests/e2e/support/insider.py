"""A shell that stays in a session while a test changes the host."""


class Insider:
    """One long command in the session, so that nothing but the watching can bring it up to date."""

    def __init__(self, box, *flags):
        self.shell = box.spawn("run", "-q", "-s", "s", *flags, "--", "bash")

    def __call__(self, script):
        self.shell.stdin.write(f"{{ {script}\n}} 2>&1; echo END\n")
        self.shell.stdin.flush()
        lines = []
        for line in self.shell.stdout:
            if line.endswith("END\n"):  # the script's last line may have no end of its own
                return "".join(lines) + line.removesuffix("END\n")
            lines.append(line)
        raise AssertionError(f"the shell has ended: {self.shell.stderr.read()}")
