# SPDX-License-Identifier: BSD-2-Clause
"""What a launched command gets from objsnoop, and what it is told when it cannot start."""

import os
import pty
import pwd
import resource
import shutil
import signal
import threading

import pytest
from harness import OBJSNOOP, objsnoop, run
from interpreters import compile_c
from modes import IDS, both_modes, every_mode

WORK = "import shop; shop.work(100)"

SURROUNDINGS = """
    import json, os, resource
    status = dict(line.split(":", 1) for line in open("/proc/self/status"))
    print(json.dumps({
        "fds": sorted(map(int, os.listdir("/proc/self/fd"))),
        "signals": [status[name] for name in ("SigBlk", "SigIgn", "SigPnd", "ShdPnd")],
        "limit": resource.getrlimit(resource.RLIMIT_NOFILE),
        "environment": dict(os.environ),
        "group": os.getpgrp() == os.getsid(0),
    }))
"""


@every_mode
@pytest.mark.pythons("3.12")
def test_libpython_loaded_by_dlopen_under_any_name(python, mode, tmp_path):
    prefix = python.path.parents[1]
    library = shutil.copy(prefix / "lib/libpython3.12.so.1.0", tmp_path / "plug in é.bin")
    mode = mode.for_launch()
    host = compile_c("python_dlopen.c", "host")
    env = {**mode.env, "PLUGIN": library, "PYTHONHOME": prefix}
    result = run(*mode.command("--", host, "-S", "-c", WORK), env=env)
    mode.check(result.summary, 100)


@both_modes
def test_a_wrapper_in_a_pid_namespace_of_its_own(one_python, mode):
    command = mode.command("--", "unshare", "-pf", one_python, "-c", WORK)
    mode.check(run(*command, env=mode.env).summary, 100)


def test_the_command_finds_its_surroundings_as_without_us(one_python, script, tmp_path):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (777, 4096))

    command = "sh", "-c", f"exec {one_python} {script(SURROUNDINGS)} >&2"
    with open(os.devnull) as handed_on:
        options = {"pass_fds": [handed_on.fileno()], "preexec_fn": prepare}
        alone = run(*command, **options).printed
        traced = run(*IDS.command("-o", tmp_path / "out", "--", *command), **options).printed
        assert handed_on.fileno() in alone["fds"]
    assert traced == alone


def test_under_sudo_the_users_path_and_variables_hold(one_python, home):
    """The outer process stands in for a sudo that scrubs the environment and keeps its own."""
    user = pwd.getpwnam("nobody")
    tool = home / "only-on-their-path"
    tool.write_text(f"#!{one_python}\nimport os, json; print(json.dumps(dict(os.environ)))\n")
    tool.chmod(0o755)
    sudo = shutil.copy("/usr/bin/timeout", home / "sudo")
    scrubbed = f"PATH=/usr/bin HOME=/root SUDO_UID={user.pw_uid} SUDO_GID={user.pw_gid} GIVEN=new"
    theirs = {"PATH": f"{home}:/usr/bin", "VIRTUAL_ENV": "/their/venv", "GIVEN": "old"}
    command = "env", "-i", *scrubbed.split(), *IDS.command("--", tool.name)
    seen = run(sudo, "100", *command, env=theirs, cwd=home).printed
    assert seen["PATH"] == theirs["PATH"]
    assert (seen["VIRTUAL_ENV"], seen["GIVEN"]) == ("/their/venv", "new")
    assert (seen["HOME"], seen["USER"]) == (user.pw_dir, "nobody")
    assert "SUDO_UID" not in seen


@pytest.mark.parametrize("shell", ["/bin/bash", "/usr/bin/su -", "/usr/bin/su"])
def test_in_a_root_shell_the_command_stays_root(one_python, shell):
    env = {"SUDO_UID": 65534, "SUDO_GID": 65534, "SUDO_COMMAND": shell}
    command = IDS.command("--", one_python, "-c", "import os; print([os.getuid()])")
    assert run(*command, env=env).printed == [0]


def check_traced_late(snoop):
    """Its parent would have reacted to a stop, so the program is not held, and the gap is said."""
    snoop.wait_for(lambda: snoop.records)
    snoop.send()
    summary = snoop.finish().summary
    assert not summary["exact"]
    assert list(summary["losses"]) == ["gap"]


def test_runuser_is_not_made_to_stop_itself(one_python, spawn):
    command = "runuser", "-u", "root", "--", one_python, "-c", "input()"
    check_traced_late(spawn(*IDS.command("--", *command)))


def test_a_shell_with_job_control_keeps_its_job(one_python, spawn):
    ours, theirs = pty.openpty()
    job = f"{one_python} -c 'input()' <&9; exit $?"
    in_terminal = f'exec 9<&0; exec setsid -cw bash -mc "{job}" <>{os.ttyname(theirs)} 2>&0'
    try:
        check_traced_late(spawn(*IDS.command("--", "sh", "-c", in_terminal)))
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(
    ("text", "mode", "name", "message"),
    [
        ("print(1)", 0o644, "app.py", "use -- python3 ./app.py"),
        ("#!/no/such/python\n", 0o755, "tool", "check its #! line"),
        ("#!/bin/sh\r\ntrue\r\n", 0o755, "tool", "check its #! line"),
        ("#!/bin/sh\n", 0o644, "tool", "Permission denied"),
    ],
)
def test_a_file_that_cannot_run_gets_one_line(script, tmp_path, text, mode, name, message):
    script(text, name).chmod(mode)
    result = objsnoop("ids", "--", f"./{name}", cwd=tmp_path, status=1)
    (line,) = result.stderr.splitlines()
    assert message in line


def test_a_thread_id_names_its_process():
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert f"use -p {os.getpid()}" in objsnoop("ids", "-p", thread.native_id, status=1).stderr
    finally:
        done.set()


def test_a_zombie_is_said_to_have_exited(spawn):
    zombie = spawn("true")
    zombie.finish()
    assert "has exited" in objsnoop("ids", "-p", zombie.pid, status=1).stderr


def test_a_proc_of_another_pid_namespace_is_refused(one_python):
    result = run("unshare", "-pf", OBJSNOOP, "ids", "--", one_python, "-c", "print(1)", status=1)
    (line,) = result.stderr.splitlines()
    assert "mount -t proc" in line
    assert not result.stdout
