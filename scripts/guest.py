"""Boots a Debian kernel package under qemu, with this machine's files and no network."""

import contextlib
import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jobs import CHECKOUT

PACKAGES = r"^linux-image-6\.1\.0-[0-9]+-amd64$"
BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "virtio_rng", "9pnet_virtio", "9p",
                "crc32c_generic", "ext4", "overlay", "fuse", "loop"]
MEMORY = "3G"
DISK_BYTES = 32 << 30  # sparse

# Opening a shared file costs several trips to qemu, so what every command loads is copied instead.
OFTEN_OPENED = ["etc/*", "usr/bin/*", "usr/sbin/*", "usr/lib/x86_64-linux-gnu/*.so*",
                "usr/lib/x86_64-linux-gnu/gconv/gconv-modules*", "usr/lib/locale/C.utf8/**/*",
                "usr/lib/git-core/*", "usr/share/git-core/**/*", "usr/lib/python3.*/**/*"]
COPY_BYTES_MAX = 8 << 20

# qemu translates code anew for each address that it is loaded at, and is slow at vector code and at
# string instructions. The kernel is also spared checks and accounts that no test looks at.
EMULATION = ["-accel", "tcg", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"]
EMULATION_PARAMETERS = ("norandmaps mitigations=off init_on_alloc=0 tsc=reliable nowatchdog "
                        "clearcpuid=rep_good cgroup.memory=nokmem apparmor=0 audit=0 psi=0 "
                        "hardened_usercopy=off randomize_kstack_offset=off")


def output(*argv: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(argv, cwd=cwd, text=True, capture_output=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{result.stderr}test-kernel: {argv[0]} failed")
    return result.stdout


@dataclass
class Kernel:
    top: Path
    release: str


@dataclass
class Machine:
    kernel: Kernel
    build: Path
    cpus: int

    @property
    def console(self) -> Path:
        return self.build / "kernel-console.log"


def download(cache: Path) -> Path:
    """The newest 6.1 package that apt knows, unless the cache has one."""
    if not any(cache.glob("*.deb")):
        names = re.findall(r"^\S+", output("apt-cache", "search", "--names-only", PACKAGES), re.M)
        if not names:
            raise SystemExit("test-kernel: apt knows no Linux 6.1, which Debian 12 has: run "
                             "'apt-get update', or name a kernel's .deb with --package")
        output("apt-get", "download", max(names, key=lambda name: int(name.split("-")[3])),
               cwd=cache)
    return max(cache.glob("*.deb"))


def unpack(package: Path, cache: Path) -> Kernel:
    top = cache / package.stem
    fresh = not top.exists()
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        tree = Path(scratch, "tree") if fresh else top
        if fresh:
            output("dpkg-deb", "--extract", package, tree)
        images = list(tree.glob("boot/vmlinuz-*"))
        if len(images) != 1:
            raise SystemExit(f"test-kernel: {package} does not hold one kernel image")
        release = images[0].name.removeprefix("vmlinuz-")
        if fresh:
            output("/sbin/depmod", "--basedir", tree, release)
            tree.rename(top)
    return Kernel(top, release)


def kvm_works() -> bool:
    """Without the processor's help there can be a /dev/kvm, but it runs only special kernels."""
    try:
        os.close(os.open("/dev/kvm", os.O_RDWR))
    except OSError:
        return False
    return bool(re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()))


def make_disk(build: Path, tree: Path) -> Path:
    """An ext4 image. Its upper/ goes over the host's tree."""
    files = [path for path in build.glob("scratchfs*") if path.is_file()]
    for path in (path for pattern in OFTEN_OPENED for path in Path("/").glob(pattern)):
        st = path.lstat()
        if stat.S_ISREG(st.st_mode) and st.st_mode & stat.S_IROTH and st.st_size <= COPY_BYTES_MAX:
            files.append(path)
    upper = tree / "upper"
    for directory in sorted({parent for path in files for parent in path.parents}):
        (upper / directory.relative_to("/")).mkdir(parents=True)
    for path in files:
        shutil.copy2(path, upper / path.relative_to("/"))

    image = tree.with_suffix(".ext4")
    image.touch()
    os.truncate(image, DISK_BYTES)
    output("/sbin/mkfs.ext4", "-q", "-E", "assume_storage_prezeroed=1", "-d", tree, image)
    return image


def make_initramfs(kernel: Kernel, job: str, tree: Path) -> Path:
    """tests/kernel/init says what the files are for."""
    (tree / "bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", tree / "bin")
    shutil.copy(CHECKOUT / "tests/kernel/init", tree)
    plan = output("/sbin/modprobe", "--dirname", kernel.top, "--set-version", kernel.release,
                  "--show-depends", "--all", *BOOT_MODULES)
    modules = dict.fromkeys(map(Path, re.findall(r"^insmod (.*\.ko)", plan, re.M)))
    for module in modules:
        shutil.copy(module, tree)
    (tree / "modules").write_text("".join(f"/{module.name}\n" for module in modules))
    (tree / "drivers").symlink_to(f"/host{kernel.top}/lib/modules")
    (tree / "checkout").write_text(str(CHECKOUT))
    (tree / "job").write_text(
        f"(\n{job}\n) </dev/null 2>&1 | cat >/dev/vport*\nexec /bin/busybox poweroff -nf\n")

    archive = tree.with_suffix(".cpio")
    output("sh", "-c", 'find . | /bin/busybox cpio -o -H newc >"$0"', archive, cwd=tree)
    return archive


@contextlib.contextmanager
def boot(machine: Machine, job: str) -> Iterator[Iterator[str]]:
    """Runs a bash script as the guest's root, and gives the lines that it prints."""
    kernel = machine.kernel
    with tempfile.TemporaryDirectory(dir=kernel.top.parent) as scratch:
        disk = make_disk(machine.build, Path(scratch, "disk"))
        initramfs = make_initramfs(kernel, job, Path(scratch, "initramfs"))
        processor, parameters = ((["-accel", "kvm", "-cpu", "host"], "") if kvm_works()
                                 else (EMULATION, EMULATION_PARAMETERS))
        argv = [
            "qemu-system-x86_64", *processor, "-smp", str(machine.cpus), "-m", MEMORY,
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
            "-kernel", f"{kernel.top}/boot/vmlinuz-{kernel.release}", "-initrd", initramfs.name,
            "-append", f"console=ttyS0 loglevel=5 panic=-1 {parameters}",
            "-drive", f"file={disk.name},format=raw,if=virtio,cache=unsafe",
            "-virtfs", "local,path=/,mount_tag=host,readonly=on,security_model=none,"
                       "multidevs=remap",
            "-device", "virtio-rng", "-serial", f"file:{machine.console}",
            "-device", "virtio-serial", "-chardev", "stdio,id=job,signal=off",
            "-device", "virtserialport,chardev=job"]
        with subprocess.Popen(argv, cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True, errors="replace") as qemu:
            try:
                yield iter(qemu.stdout or ())
            finally:
                qemu.kill()
