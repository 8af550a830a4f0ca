"""Installing: from the build, from a clone, and from the Debian package.

The machine's own directories stay as they are. Each test has a mount namespace in which /usr, /etc
and dpkg's records take writes into memory.
"""

import shlex

import pytest

from support import BUILD, CHECKOUT

pytestmark = [pytest.mark.root_only, pytest.mark.plain_only]
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
BUILD_SECONDS = 1500

MAIN_JOB = """
    test "$(id -u)" != 0
    echo old >notes
    scratchfs run -q -s job --profile install -- sh -c 'echo new >notes'
    cat notes
    scratchfs diff | tail -n 1
    scratchfs review -q --output ~/report.html
    grep -q notes ~/report.html
    scratchfs commit -q
    cat notes
    scratchfs undo -q
    cat notes
    command -v scratchfs
    man -w scratchfs scratchfs-commit scratchfs-config scratchfs-store | wc -l
    bash -c '. /usr/share/bash-completion/bash_completion; _completion_loader scratchfs
             complete -p scratchfs'
    zsh -fc 'autoload compinit; compinit -uD; echo $_comps[scratchfs]'
    mkdir -p ~/.local/share/fish/generated_completions
    XDG_DATA_DIRS=/usr/local/share:/usr/share \\
        fish -c 'complete --do-complete "scratchfs diff -s "' | cut -f 1
"""


class Machine:
    """Runs scripts as root in a mount namespace of its own."""

    def __init__(self, box, *writable):
        self.box = box
        holder = box.popen(["unshare", "--mount", "sh", "-c", "echo; read _"])
        assert holder.stdout.readline() == "\n"
        self._enter = ["nsenter", f"--target={holder.pid}", "--mount", f"--wd={box.outside}"]
        self.run(f"""
            mkdir {box.top}/upper; mount -t tmpfs tmpfs {box.top}/upper; cd {box.top}/upper
            cp /etc/passwd /etc/group .
            for dir in {' '.join(writable)}; do
                mkdir -p up$dir work$dir
                mount -t overlay -o lowerdir=$dir,upperdir=up$dir,workdir=work$dir overlay $dir
            done
            if [ -d up/etc ]; then cp passwd group /etc; fi""")

    def run(self, script, timeout=60):
        return self.box.exec([*self._enter, "bash", "-eo", "pipefail", "-c", script],
                             env={"PATH": PATH}, timeout=timeout).stdout

    def assert_main_job_works_without_the_checkout(self, prefix):
        output = self.run(f"""
            chown -R tester: {self.box.home} {self.box.top}/reports
            cd {self.box.workspace}
            unshare --mount sh -ec 'mount -t tmpfs tmpfs "$0"; exec "$@"' {CHECKOUT} \\
                setpriv --reuid=tester --regid=tester --clear-groups \\
                bash -eo pipefail -c {shlex.quote(MAIN_JOB)}""")
        assert output.splitlines() == [
            "old", "+new", "new", "old", f"{prefix}/bin/scratchfs", "4",
            "complete -F _scratchfs scratchfs", "_scratchfs", "job"]
        assert self.run(f"ls {prefix}/share/scratchfs/profiles").split() == sorted(
            path.name for path in CHECKOUT.glob("profiles/*.ini"))
        self.run(f"cmp {{{CHECKOUT}/packaging,{prefix}/share/scratchfs}}/apparmor/scratchfs")

    def files_added(self):
        return self.run(f"find {self.box.top}/upper/up/usr -type f,l -path '*scratchfs*' "
                        f"-printf '%P\\n' | grep scratchfs || true").split()

    def clone(self):
        self.run(f"git config --global safe.directory '*'; git clone -q file://{CHECKOUT} clone")


def test_the_build_installs_works_and_uninstalls(box):
    machine = Machine(box, "/usr/local")
    machine.run(f"""mount -t tmpfs tmpfs {BUILD}/meson-logs
                    meson install -C {BUILD} --no-rebuild""")
    machine.assert_main_job_works_without_the_checkout("/usr/local")
    assert "local/libexec/scratchfs/scratchfs-helper" in machine.files_added()
    machine.run(f"cd {BUILD}; meson --internal uninstall")  # ninja would write in the build
    assert machine.files_added() == []


@pytest.mark.long
@pytest.mark.timeout(2 * BUILD_SECONDS)
def test_a_clone_installs_works_and_uninstalls(box):
    machine = Machine(box, "/usr/local")
    machine.clone()
    machine.run("cd clone; ./dev build; meson install -C build; cd ..; tar cf clone.tar clone; "
                "rm -r clone", BUILD_SECONDS)
    machine.assert_main_job_works_without_the_checkout("/usr/local")
    machine.run("tar xf clone.tar; ninja -C clone/build uninstall")
    assert machine.files_added() == []


@pytest.mark.long
@pytest.mark.timeout(2 * BUILD_SECONDS)
def test_the_package_is_clean_installs_works_and_is_removed(box):
    machine = Machine(box, "/usr", "/etc", "/var/lib/dpkg", "/var/log", "/var/cache/man")
    machine.clone()
    machine.run("cp $(clone/dev package) scratchfs.deb; rm -r clone", BUILD_SECONDS)
    machine.run("lintian --allow-root --fail-on error,warning scratchfs.deb", BUILD_SECONDS)
    depends = machine.run("dpkg-deb --field scratchfs.deb Depends")
    assert "libfuse3" in depends and "libgit2" in depends

    # These stand in for AppArmor, so that nothing is loaded into the kernel.
    machine.run("""rm -rf /etc/apparmor.d; mkdir -p /etc/apparmor.d/abi
                   ln -sf /bin/true /usr/local/bin/aa-enabled
                   printf '#!/bin/sh\\necho "$@" >>/etc/parsed\\n' >/usr/local/bin/apparmor_parser
                   chmod +x /usr/local/bin/apparmor_parser""")
    install = "dpkg --path-include='/usr/share/*' --install scratchfs.deb >&2"
    assert machine.run(f"{install}; ls /etc/apparmor.d", BUILD_SECONDS) == "abi\n"
    machine.assert_main_job_works_without_the_checkout("/usr")

    assert "userns," in machine.run(
        "touch /etc/apparmor.d/abi/4.0; dpkg-trigger --no-await /etc/apparmor.d/abi/4.0; "
        "dpkg --triggers-only scratchfs; cat /etc/apparmor.d/scratchfs")
    assert machine.run("dpkg --purge scratchfs >&2; ls /etc/apparmor.d; cat /etc/parsed",
                       BUILD_SECONDS).splitlines() == [
        "abi", "--replace /etc/apparmor.d/scratchfs", "--remove /etc/apparmor.d/scratchfs"]
    assert machine.files_added() == []
