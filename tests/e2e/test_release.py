# SPDX-License-Identifier: BSD-2-Clause
"""What we ship, used away from the checkout."""

import os
import shutil

import pytest
from harness import line_of, objsnoop, run
from interpreters import ROOT

# They share the build directory.
pytestmark = pytest.mark.alone

EXAMPLE = ROOT / "docs/examples/stale_id.py"


def make(*arguments):
    return run("make", "-s", f"-j{os.cpu_count()}", *arguments, cwd=ROOT, timeout=900)


def files_under(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def check_first_example(text):
    assert "COLLISION" in text
    for call in "id(first)", "id(second)":
        assert f"stale_id.py:{line_of(EXAMPLE, call)}" in text


def test_install_and_uninstall(tmp_path):
    place = f"DESTDIR={tmp_path}/a root", "PREFIX=/opt/x"
    make("install", *place)
    prefix = tmp_path / "a root/opt/x"
    assert files_under(prefix) >= {
        "bin/objsnoop",
        "share/man/man1/objsnoop.1",
        "share/bash-completion/completions/objsnoop",
        "share/zsh/site-functions/_objsnoop",
        "share/fish/vendor_completions.d/objsnoop.fish",
    }
    assert run(prefix / "bin/objsnoop", "--version").stdout == objsnoop("--version").stdout
    make("uninstall", *place)
    assert not files_under(tmp_path)


def test_package_installed(one_python, tmp_path):
    package = ROOT / make("deb").stdout.split()[-1]
    # The machine's own list of packages lets dpkg check the dependencies.
    database = tmp_path / "var/lib/dpkg"
    for name in "info", "updates":
        (database / name).mkdir(parents=True)
    (database / "info/format").write_text("1\n")
    shutil.copy("/var/lib/dpkg/status", database)
    run("dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log", "--no-triggers", "-i", package)

    assert "libbpf1" in run("dpkg-deb", "--field", package, "Depends").stdout
    assert files_under(tmp_path / "usr") >= {
        "share/man/man1/objsnoop.1.gz",
        "share/bash-completion/completions/objsnoop",
        "share/zsh/vendor-completions/_objsnoop",
        "share/fish/vendor_completions.d/objsnoop.fish",
        "share/doc/objsnoop/copyright",
    }
    example = tmp_path / "usr/share/doc/objsnoop/examples" / EXAMPLE.name
    result = run(tmp_path / "usr/bin/objsnoop", "ids", "--", one_python, example, cwd="/")
    check_first_example(result.stdout)


@pytest.mark.parametrize("mode", [["--exact"], []], ids=["exact", "gate"])
def test_static_binary_in_a_bare_chroot(one_python, mode, tmp_path, script, target, spawn):
    symbols = run("nm", "/usr/lib/x86_64-linux-gnu/libelf.a").stdout
    if " U eu_tsearch" in symbols and " T eu_tsearch" not in symbols:
        pytest.skip("this distribution's libelf.a lacks some of its own functions")
    make("static")
    root = tmp_path / "root"
    for name in "proc", "sys":
        (root / name).mkdir(parents=True)
    shutil.copy(ROOT / "build/objsnoop-static", root / "objsnoop")
    app = script("""
        class Größe: pass
        print("ready")
        while input():
            seen = {}
            for _ in range(10):
                seen[id(Größe())] = 1
    """)
    app = target(one_python, app)

    # The mounts are private to this command, and end with it.
    enter = 'mount --rbind /proc proc && mount --rbind /sys sys && exec chroot . /objsnoop "$@"'
    arguments = "ids", *mode, "-p", app.pid
    snoop = spawn("unshare", "--mount", "sh", "-c", enter, "sh", *arguments, cwd=root)
    snoop.wait_for(lambda: app.send("go") or "COLLISION" in snoop.stdout)
    text = snoop.interrupt().stdout
    assert "app.py:6" in text
    assert "Größe" in text
    assert files_under(root) == {"objsnoop"}


def test_quickstart_in_a_fresh_clone(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is not a git repository")
    # The tree may belong to the user who ran sudo.
    (tmp_path / "config").write_text("[safe]\ndirectory = *\n")
    env = {"GIT_CONFIG_GLOBAL": tmp_path / "config"}
    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), clone, env=env)
    check_first_example(run(clone / "scripts/quickstart", cwd="/", timeout=900).stdout)
    assert not run("git", "status", "--porcelain", cwd=clone).stdout
