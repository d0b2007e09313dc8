# SPDX-License-Identifier: BSD-2-Clause
"""Exact tracing from start to end: attaching, launching, stopping and refusing."""

import os
import pwd
import shutil
import signal
import subprocess

import pytest
from harness import (
    OBJSNOOP,
    changed_code_bytes,
    check_books,
    count_exactly,
    objsnoop,
    parse_records,
    run,
    select,
    total,
    wait_until,
)
from interpreters import compile_c

ON_DEMAND = """
    import sys
    class Order: pass
    kept = []
    print("ready")
    for line in sys.stdin:
        for n in range(int(line)):
            order = Order()
            if n % 10 == 0:
                kept.append(order)
        del order
        print("done")
"""
PIPE_CAPACITY = 65536
ONE_LINE = "class Order: pass\nkept = [Order() for _ in range(100)]\n"


def orders(summary):
    (row,) = select(summary["types"], type="Order")
    return row["born"], row["died"], row["alive"]


@pytest.fixture
def attached(script, target, spawn):
    """Starts a program that waits for work, and traces it. Returns both processes."""

    def start(python, *flags):
        app = target(python, script(ON_DEMAND))
        snoop = spawn(OBJSNOOP, "top", "--exact", "--json", "-i", "50ms", "-p", app.pid, *flags)
        snoop.wait_for(lambda: snoop.records)
        return app, snoop

    return start


def test_attach_to_an_unprepared_process(python, attached):
    app, snoop = attached(python)
    assert "slow" in snoop.stderr
    app.send(5000)
    app.wait_for("done")
    snoop.wait_for(lambda: any(select(r["types"], type="Order") for r in snoop.records))
    summary = snoop.interrupt().summary
    check_books(summary)
    assert orders(summary) == (5000, 4500, 500)
    assert summary["pids"] == [app.pid]
    assert changed_code_bytes(app.pid) == 0
    app.send(1)
    assert app.finish().stdout.count("done") == 2


def test_two_tracers_at_once(one_python, attached, spawn):
    app, first = attached(one_python)
    second = spawn(OBJSNOOP, "top", "--exact", "--json", "-i", "50ms", "-p", app.pid)
    second.wait_for(lambda: second.records)
    app.send(1000)
    app.wait_for("done")
    assert orders(first.interrupt().summary) == (1000, 900, 100)
    app.send(1000)
    app.wait_for("done", count=2)
    assert orders(second.interrupt().summary) == (2000, 1800, 200)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_no_probe_is_left_after_a_signal(some_python, attached, ending):
    app, snoop = attached(some_python)
    app.send(100)
    app.wait_for("done")
    assert changed_code_bytes(app.pid) > 100
    snoop.signal(signal.Signals[ending])
    if ending == "SIGKILL":
        wait_until(lambda: changed_code_bytes(app.pid) == 0, "the kernel to take the probes out")
    else:
        assert orders(snoop.finish().summary) == (100, 90, 10)
        assert changed_code_bytes(app.pid) == 0
    app.send(1)
    app.finish()


@pytest.mark.parametrize("command", ["top", "trace"])
def test_a_closed_pipe_ends_tracing(one_python, script, target, spawn, command):
    app = target(one_python, script(ON_DEMAND))
    snoop = spawn(OBJSNOOP, command, "--exact", "-p", app.pid, stdout=subprocess.PIPE)
    wait_until(lambda: changed_code_bytes(app.pid))
    snoop.popen.stdout.close()
    snoop.wait_for(lambda: app.send(10) or not snoop.running)
    snoop.finish()
    assert changed_code_bytes(app.pid) == 0
    app.finish()


@pytest.mark.parametrize("ending", ["duration", "SIGTERM"])
def test_a_reader_that_stands_still_cannot_keep_the_probes_in(
    one_python, script, target, spawn, ending
):
    app = target(one_python, script(ON_DEMAND))
    flags = ["-d", "2"] if ending == "duration" else []
    snoop = spawn(OBJSNOOP, "trace", "--json", "-p", app.pid, *flags, stdout=subprocess.PIPE)
    wait_until(lambda: changed_code_bytes(app.pid))
    app.send(2000)
    app.wait_for("done")
    if ending == "SIGTERM":
        snoop.signal(signal.SIGTERM)
    wait_until(lambda: changed_code_bytes(app.pid) == 0, "the probes to come out")
    output = snoop.popen.stdout.read()
    assert len(output) > PIPE_CAPACITY
    assert parse_records(output.decode())[-1]["record"] == "summary"
    snoop.finish()


def test_under_nohup_a_hangup_ends_nothing(one_python, script, spawn):
    command = [OBJSNOOP, "top", "--exact", "--json", "--", one_python, script(ON_DEMAND)]
    snoop = spawn("nohup", *command).wait_for("ready")
    snoop.signal(signal.SIGHUP)
    snoop.send(1000)
    assert orders(snoop.finish().summary) == (1000, 900, 100)


@pytest.mark.parametrize("command", ["top", "ids", "trace"])
def test_a_bad_target_leaves_the_last_report(command, tmp_path):
    report = tmp_path / "last run.json"
    report.write_text(earlier := '{"record":"summary"}\n')
    objsnoop(command, "--json", "-o", report, "--", tmp_path / "absent", status=1)
    assert report.read_text() == earlier


def test_the_status_survives_an_ignored_sigchld(one_python):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    objsnoop("ids", "--", one_python, "-Sc", "raise SystemExit(7)", preexec_fn=ignore, status=7)


def test_messages_for_a_closed_stderr_stay_out_of_the_report(tmp_path):
    report = tmp_path / "report"
    objsnoop(
        "ids", "-o", report, "--", tmp_path / "absent", preexec_fn=lambda: os.close(2), status=1
    )
    assert report.read_text() == ""


def test_a_daemon_that_outlives_the_command_is_named(one_python, script):
    daemon = script("""
        import os, time
        wait, ready = os.pipe()
        if not os.fork():
            print("daemon", os.getpid())
            os.write(ready, b".")
            time.sleep(100)
        os.read(wait, 1)
    """)
    result = objsnoop("ids", "--", one_python, "-S", daemon)
    assert f"-p {result.stdout.split('daemon ')[1].split()[0]}" in result.stderr


def test_the_targets_death_gives_the_summary(some_python, attached):
    app, snoop = attached(some_python)
    app.send(1000)
    app.wait_for("done")
    app.signal(signal.SIGKILL)
    summary = snoop.finish().summary
    born, died, alive = orders(summary)
    assert (born, died + alive) == (1000, 1000)
    # Only the last reading finds the deaths that an older Python does not announce.
    assert summary["exact"] == (some_python.version >= (3, 13, 3))
    assert alive == 100 or not summary["exact"]


def test_alive_is_read_as_an_attached_process_shuts_down(some_python, attached):
    app, snoop = attached(some_python)
    app.send(1000)
    app.finish()
    assert orders(snoop.finish().summary) == (1000, 900, 100)


def test_a_launched_program_outlasts_the_duration(one_python, script, spawn):
    app = script(ON_DEMAND + "    sys.exit(7)")
    snoop = spawn(OBJSNOOP, "top", "--exact", "--json", "-d", "200ms", "--", one_python, app)
    snoop.wait_for('"summary"')
    snoop.send(1)
    assert "done" in snoop.finish(status=7).stderr


def test_a_full_ring_is_said(one_python, attached):
    app, snoop = attached(one_python)
    snoop.signal(signal.SIGSTOP)
    app.send(500_000)
    app.wait_for("done")
    snoop.signal(signal.SIGCONT)
    summary = snoop.interrupt().summary
    assert not summary["exact"]
    assert summary["lost"] >= 500_000 - orders(summary)[0] > 0


@pytest.mark.parametrize("wrapper", ["env", "sh", "sh and more", "shim", "console script", "execv"])
def test_wrappers(some_python, script, wrapper):
    app = script(ONE_LINE)
    shim = script(f'#!/bin/bash\nversion=$(echo 3)\nexec {some_python} "$@"\n', "python")
    console_script = script(f"#!{some_python}\n{ONE_LINE}", "tool")
    for path in shim, console_script:
        path.chmod(0o755)
    command = {
        "env": ["env", "A=1", some_python, app],
        "sh": ["sh", "-c", f"{some_python} {app}"],
        "sh and more": ["sh", "-c", f"/bin/true; {some_python} {app}; /bin/true"],
        "shim": [shim, app],
        "console script": [console_script],
        "execv": [some_python, "-c", f"import os; os.execl('{some_python}', 'python', '{app}')"],
    }[wrapper]
    assert orders(count_exactly("--", *command).summary) == (100, 0, 100)


@pytest.mark.parametrize(
    ("code", "status"),
    [("raise SystemExit(42)", 42), ("1 / 0", 1), ("import os; os.kill(os.getpid(), 9)", 137)],
)
def test_the_programs_status_is_passed_on(one_python, code, status):
    result = objsnoop("top", "--exact", "--json", "--", one_python, "-c", code, status=status)
    assert total(result.summary["types"], "born") > 1000


def test_under_sudo_the_program_and_the_files_are_the_users(one_python, home):
    user = pwd.getpwnam("nobody")
    env = {"SUDO_UID": user.pw_uid, "SUDO_GID": user.pw_gid, "SUDO_USER": user.pw_name}
    code = "import os; print(*os.getresuid(), *os.getresgid(), 0 in os.getgroups())"
    output = home / "out.json"
    result = objsnoop(
        "top", "--exact", "-o", output, "--", one_python, "-c", code, env=env, cwd=home
    )
    assert result.stdout.split() == [str(user.pw_uid)] * 3 + [str(user.pw_gid)] * 3 + ["False"]
    assert output.stat().st_uid == user.pw_uid
    assert output.stat().st_size > 0


def refusal(result):
    (line,) = result.stderr.splitlines()
    assert not result.stdout
    return line


@pytest.mark.parametrize("command", ["top", "ids", "trace"])
def test_bad_targets_get_one_line(command, target):
    def refused(*arguments):
        return refusal(objsnoop(command, "--exact", *arguments, status=1))

    beyond_any_pid = 2**22 + 1
    assert "no such process" in refused("-p", beyond_any_pid)
    assert "not found" in refused("--", "./no-such-program")
    shell = target("sh", "-c", "echo ready; read line; true")
    assert "not CPython" in refused("-p", shell.pid)
    assert changed_code_bytes(shell.pid) == 0
    shell.finish()


def test_a_command_that_runs_no_python_is_said():
    assert "Python" in objsnoop("top", "--exact", "--", "true", status=None).stderr


def test_an_unwritable_output_stops_before_the_launch(one_python, tmp_path):
    code = "open('ran', 'w')"
    arguments = "top", "--exact", "-o", "missing/out", "--", one_python, "-c", code
    assert "missing/out" in refusal(objsnoop(*arguments, cwd=tmp_path, status=1))
    assert not (tmp_path / "ran").exists()


def test_without_privileges_the_fix_is_named(one_python, home):
    binary = shutil.copy(OBJSNOOP, home)
    command = binary, "top", "--exact", "--", one_python, "-c", "print('ran')"
    assert "sudo" in refusal(run(*command, user="nobody", cwd=home, status=1))


def test_nothing_is_lost_when_both_share_one_core(one_python, script):
    # The target waits inside its probes for objsnoop, and must give up the core meanwhile.
    app = script("class Order: pass\nfor _ in range(200_000): Order()")
    core = min(os.sched_getaffinity(0))
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, [core])}
    summary = count_exactly("--", one_python, app, **pinned).summary
    assert orders(summary) == (200_000, 200_000, 0)


@pytest.mark.pythons("3.8")
@pytest.mark.parametrize("mode", [["--exact"], []], ids=["exact", "gate"])
def test_an_unsupported_version_is_named_and_left_alone(python, mode, script, target):
    app = target(python, script(ON_DEMAND))
    line = refusal(objsnoop("top", *mode, "-p", app.pid, status=1))
    assert "CPython 3.8" in line and "3.9 to 3.15" in line
    assert changed_code_bytes(app.pid) == 0
    app.finish()
    launched = objsnoop("top", *mode, "--", python, "-c", "pass", status=1)
    assert launched.stderr.count("CPython 3.8") == 1


def test_another_architecture_is_named(spawn):
    program = spawn(compile_c("i386.S", "i386", "-m32", "-nostdlib", "-static"))
    assert "32-bit" in refusal(objsnoop("top", "--exact", "-p", program.pid, status=1))
    assert program.running
