# SPDX-License-Identifier: BSD-2-Clause
"""Boots another kernel under QEMU, with objsnoop, the system's Python and these tests in memory.

By hand: python3 tests/e2e/vm.py 6.1 'objsnoop doctor'
"""

import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from harness import OBJSNOOP
from interpreters import FETCHED, ROOT

QEMU = "qemu-system-x86_64"
PYTHON = Path("/usr/bin/python3")
UNNEEDED = re.compile(r"/(test|config-[^/]*|lib2to3|pydoc_data|idlelib|tkinter|ensurepip)(/|$)")
PYTEST = "_pytest pytest pluggy iniconfig packaging attr attrs exceptiongroup py py.py".split()

INIT = """#!/busybox/busybox sh
/busybox/busybox --install -s /busybox
export PATH=/busybox:/usr/bin:{bin} OBJSNOOP={objsnoop} PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
mkdir -p /proc /sys /dev /tmp /bin /etc /run
ulimit -n 65536
ln -s /busybox/sh /bin/sh
chmod 1777 /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ln -s /proc/self/fd /dev/fd
mkdir /dev/shm /dev/pts
mount -t devpts devpts /dev/pts
cd {root}
sh -c {command} 2>&1 | cat
dmesg | grep -i 'uprobe\\|BUG:\\|WARNING: CPU' | sed 's/^/kernel: /'
stty -F /dev/console onlcr # returns once the output is sent
reboot -f
"""


def kernel_image(series):
    """None unless scripts/get-kernels has fetched it."""
    image = FETCHED / f"kernels/vmlinuz-{series}"
    return image if image.exists() and shutil.which(QEMU) else None


def guest_files():
    """What the guest needs, at the paths that it has here."""
    library = Path(sysconfig.get_path("stdlib"))
    trees = [library, ROOT / "tests/e2e", ROOT / "docs/examples"]
    trees += [Path("/usr/lib/python3/dist-packages", name) for name in PYTEST]
    files = {OBJSNOOP, PYTHON}
    for tree in trees:
        files.update(path for path in (tree, *tree.rglob("*")) if path.is_file())
    files = {path for path in files if not UNNEEDED.search(str(path).removeprefix(str(ROOT)))}
    programs = [OBJSNOOP, PYTHON, *library.glob("lib-dynload/*.so")]
    needed = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False)
    return files | {Path(path) for path in re.findall(r"(/\S+) \(0x", needed.stdout)}


def write_initramfs(path, command):
    def archive(directory, names):
        names = sorted({str(step) for name in names for step in (name, *name.parents)})
        with path.open("ab") as out:
            subprocess.run(
                ["cpio", "--quiet", "--create", "--dereference", "--format=newc"],
                input="\n".join(names).encode(),
                stdout=out,
                cwd=directory,
                check=True,
            )

    extra = path.with_name("extra")
    (extra / "busybox").mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), extra / "busybox/busybox")
    words = {"bin": OBJSNOOP.parent, "objsnoop": OBJSNOOP, "root": ROOT, "command": command}
    (extra / "init").write_text(INIT.format(**{k: shlex.quote(str(v)) for k, v in words.items()}))
    (extra / "init").chmod(0o755)
    archive(extra, [Path("init"), Path("busybox/busybox")])
    archive("/", [file.relative_to("/") for file in guest_files()])


def qemu_command(series, command, directory):
    """Boots a guest that runs a shell command, and prints its output and the kernel's warnings."""
    initramfs = Path(directory, "initramfs")
    write_initramfs(initramfs, command)
    # Emulation needs no /dev/kvm, which inside another VM may open and still not work.
    # Two emulated CPUs would keep waiting for each other on a busy host.
    machine = "-accel tcg -cpu qemu64 -smp 1 -m 1500 -nodefaults -display none -no-reboot"
    return [
        *(QEMU, *machine.split(), "-serial", "stdio"),
        *("-kernel", kernel_image(series), "-initrd", initramfs),
        *("-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off"),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(qemu_command(*sys.argv[1:3], scratch), check=True)
