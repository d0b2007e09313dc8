# SPDX-License-Identifier: BSD-2-Clause
"""Targets in other namespaces, of other users, and with their files changed under them."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import OBJSNOOP, changed_code_bytes, wait_until
from modes import EXACT, IDS, SHOP, ask, both_modes, check_attached, children_of, every_mode

# The host's /usr is the image's one layer, and /app exists only inside.
CONTAINER = """
    set -e
    mount -t tmpfs none root
    cd root
    mkdir usr upper work proc dev app old
    mount -t overlay overlay -o lowerdir=/usr,upperdir=upper,workdir=work usr
    ln -s usr/lib usr/lib64 usr/bin .
    mount -t proc proc proc
    cp "$PROGRAM" app/
    pivot_root . old
    umount -l /old
    cd /app
    exec "$@"
"""

# Collides at line 6 of whatever file its input names.
COLLIDER = """
    import os, sys
    SOURCE = "class Thing: pass\\n\\n\\n\\nkept = []\\nfor _ in range(5): kept.append(id(Thing()))"
    print("ready")
    for line in sys.stdin:
        exec(line)
        print("done", 0)
"""
SECRET = "# only the host may read this\n" * 9


@pytest.fixture
def container(script, tmp_path, target):
    """container(python, program) returns the process for its input, and the program's pid."""

    def start(python, program, env=None):
        (tmp_path / "root").mkdir()
        namespaces = "--user", "--map-root-user", "--mount", "--pid", "--net", "--fork"
        command = "sh", script(CONTAINER, "container.sh"), python, program.name
        env = {**(env or {}), "PROGRAM": program}
        outside = target("unshare", *namespaces, *command, env=env, cwd=tmp_path)
        (pid,) = children_of(outside.pid)
        return outside, pid

    return start


@every_mode
def test_from_the_host(one_python, mode, container, spawn):
    shop, pid = container(one_python, SHOP, mode.env)
    assert pid in check_attached(mode, spawn, shop, pid)["pids"]


@both_modes
def test_from_a_sidecar_that_shares_only_pids(one_python, mode, container, spawn):
    shop, pid = container(one_python, SHOP, mode.env)
    sidecar = spawn("nsenter", "-t", pid, "-p", "unshare", "--mount-proc", *mode.command("-p", 1))
    sidecar.wait_for(lambda: sidecar.records)
    ask(shop, "work 300")
    child = ask(shop, "fork 200")
    (inner,) = children_of(sidecar.pid)
    os.kill(inner, signal.SIGINT)
    summary = sidecar.finish().summary
    mode.check(summary, 500)
    assert sorted(summary["pids"]) == [1, child]


def test_source_comes_from_the_container_and_never_from_the_host(
    one_python, container, script, spawn
):
    secret = script(SECRET, "secret.py")
    app, pid = container(one_python, script(COLLIDER))
    snoop = spawn(OBJSNOOP, *IDS.arguments, "-i", "100ms", "-p", pid)
    snoop.wait_for("]")
    links = {
        "absolute.py": secret,
        "upward.py": f"../../../../../..{secret}",
        "magic.py": f"/proc/self/root{secret}",
        "descriptor.py": "/proc/1/fd/1",
        "pipe.py": "/app/fifo",
    }
    ask(app, "os.mkfifo('fifo')")
    ask(app, "open('inside.py', 'w', newline='\\r\\n').write(SOURCE + ' # inside\\n')")
    for name, destination in links.items():
        ask(app, f"os.symlink({str(destination)!r}, {name!r})")
    for name in *links, "inside.py", str(secret), f"../../../..{secret}":
        ask(app, f"exec(compile(SOURCE, {name!r}, 'exec'), {{}})")
    report = snoop.interrupt().stdout
    assert all(f"{name}:6" in report for name in (*links, "secret.py"))
    assert "kept.append(id(Thing())) # inside\n" in report
    assert "only the host" not in report


@pytest.mark.parametrize("before", [(), ("setpriv", "--bounding-set", "-setuid")])
def test_source_that_the_target_may_not_read_is_not_shown(
    one_python, before, home, script, target, spawn
):
    secret = home / "secret.py"
    secret.write_text(SECRET)
    secret.chmod(0o600)
    app = target(one_python, shutil.copy(script(COLLIDER), home), user="nobody", cwd=home)
    snoop = spawn(*before, OBJSNOOP, *IDS.arguments, "-i", "100ms", "-p", app.pid)
    snoop.wait_for("]")
    ask(app, "open('own.py', 'w').write(SOURCE + ' # own'); os.chmod('own.py', 0o600)")
    for name in "own.py", "secret.py":
        ask(app, f"exec(compile(SOURCE, {name!r}, 'exec'), {{}})")
    report = snoop.interrupt().stdout
    assert "secret.py:6" in report
    assert "kept.append(id(Thing())) # own\n" in report
    assert "only the host" not in report


@both_modes
def test_an_interpreter_that_overlayfs_has_copied_up(one_python, mode, container, spawn):
    """The kernel may then put the probes into the copy. That is never a count of zero."""
    shop, pid = container(one_python, SHOP, mode.env)
    Path(f"/proc/{pid}/root{one_python.path.resolve()}").chmod(0o700)
    snoop = spawn(*mode.command("-p", pid))
    wait_until(lambda: snoop.records or not snoop.running)
    ask(shop, "work 300")
    shop.finish()
    result = snoop.finish(status=None)
    if result.status:
        assert "restart the process" in result.stderr
    else:
        mode.check(result.summary, 300)


@both_modes
@pytest.mark.parametrize("upgrade", ["deleted", "replaced"])
def test_an_interpreter_after_an_upgrade(one_python, mode, upgrade, tmp_path, target, spawn):
    python = Path(shutil.copy(one_python, tmp_path / "python (old) é"))
    shop = target(python, SHOP, env=mode.env)
    python.unlink()
    if upgrade == "replaced":
        shutil.copy("/bin/sh", python)
    check_attached(mode, spawn, shop, shop.pid)


@every_mode
def test_a_process_of_another_user(one_python, mode, home, target, spawn):
    shop = target(one_python, shutil.copy(SHOP, home), env=mode.env, user="nobody", cwd=home)
    check_attached(mode, spawn, shop, shop.pid)


def test_a_neighbour_on_the_same_layer_gets_no_probe(one_python, container, target, spawn):
    shop, pid = container(one_python, SHOP)
    neighbour = target(one_python, SHOP)
    snoop = EXACT.attach(spawn, pid)
    ask(neighbour, "work 1000")
    ask(shop, "work 10")
    assert changed_code_bytes(neighbour.pid) == 0
    EXACT.check(snoop.interrupt().summary, 10)
