# SPDX-License-Identifier: BSD-2-Clause
"""Children of every kind, and what holding them may never do."""

import os
import shutil
import signal

import pytest
from harness import OBJSNOOP, changed_code_bytes, objsnoop, run, select, wait_until
from modes import (
    EXACT,
    IDS,
    SHOP,
    ask,
    both_modes,
    children_of,
    every_mode,
    state_of,
    traced,
    warm_up,
)

POOL = """
    import multiprocessing, shop, sys
    if __name__ == "__main__":
        context = multiprocessing.get_context(sys.argv[1])
        workers = [context.Process(target=shop.work, args=[count]) for count in (100, 200)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        print([worker.pid for worker in workers])
"""

DAEMON = """
    import os, shop
    print("ready")
    while input():
        pass
    for _ in range(2):
        if os.fork():
            os._exit(0)
    shop.work(40)
"""

# Each child waits for the end of its input, and then works.
BROOD = """
    import os, shop, sys
    count, (gate, opener) = int(sys.argv[1]), os.pipe()
    print("ready")
    input()
    for _ in range(count):
        if not os.fork():
            os.close(opener)
            os.write(1, b"born\\n")
            os.read(gate, 1)
            shop.work(10)
            os._exit(0)
    sys.stdin.read()
    os.close(opener)
    assert not any(os.wait()[1] for _ in range(count))
"""


def launch(mode, *command, flags=()):
    return run(*mode.for_launch().command(*flags, "--", *command), env=mode.env)


@every_mode
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing(one_python, script, method, mode):
    mode = mode.for_launch()
    result = launch(mode, one_python, "-S", script(POOL), method)
    mode.check(result.summary, 300)
    assert set(result.printed) <= set(result.summary["pids"])


def test_by_pid_splits_the_merged_view(one_python):
    code = "import shop; shop.work(7); print([shop.work_in_child(n) for n in (500, 1500)])"
    result = launch(EXACT, one_python, "-c", code, flags=["--by", "pid"])
    small, large = (select(result.summary["by_pid"], pid=pid)[0] for pid in result.printed)
    # Each round makes an order, a range and its iterator, and two ints: the counter and the id.
    assert large["born"] - small["born"] == pytest.approx(5 * 1000, abs=20)
    assert sum(row["born"] for row in result.summary["by_pid"]) == result.summary["born"]


@both_modes
def test_a_daemon_is_followed_when_its_parents_are_gone(one_python, mode, script, spawn, target):
    app = target(one_python, script(DAEMON), env=mode.env)
    snoop = mode.attach(spawn, app.pid)
    warm_up(snoop, [app.pid], lambda: app.send("nudge"))
    app.send()
    summary = snoop.finish().summary
    mode.check(summary, 40)
    assert len(summary["pids"]) == 3


@every_mode
def test_a_daemon_started_as_a_job_is_not_hung_up(one_python, mode, script, spawn, target):
    """The kernel sends SIGHUP to a job that loses its leader while a member is stopped."""
    shell = script("""
        import os
        for _ in range(4):
            if not os.fork():
                os.setpgid(0, 0)
                os.write(1, b"job %d\\n" % os.getpid())
                while input():
                    pass
                if not os.fork():
                    os.setsid()
                    print("survived")
                os._exit(0)
            os.wait()
    """)
    app = spawn(one_python, "-S", shell)
    for round in range(1, 5):
        job = int(app.wait_for("job", round).stdout.split("job ")[-1].split()[0])
        snoop = mode.attach(spawn, job)
        warm_up(snoop, [job], lambda: app.send("nudge"))
        app.send()
        snoop.finish()
        assert app.stdout.count("survived") == round


@both_modes
def test_a_thread_that_was_there_before_may_fork(one_python, mode, spawn, target):
    code = "import shop, threading; threading.Thread(target=shop.main).start()"
    shop = target(one_python, "-c", code, env=mode.env)
    snoop = mode.attach(spawn, shop.pid)
    warm_up(snoop, [shop.pid], lambda: ask(shop, "work 0"))
    ask(shop, "fork 70")
    mode.check(snoop.interrupt().summary, 70)


@both_modes
def test_a_process_that_execs_itself_is_counted_once(one_python, mode, spawn, target):
    code = f"import os, shop; shop.main(); os.execl('{one_python}', 'python', '-c', '{{}}')"
    shop = target(one_python, "-c", code.format("import shop; shop.work(25)"), env=mode.env)
    snoop = mode.attach(spawn, shop.pid)
    warm_up(snoop, [shop.pid], lambda: ask(shop, "work 0"))
    ask(shop, "work 100")
    shop.finish()
    mode.check(snoop.finish().summary, 125)


@pytest.mark.parametrize(
    "command, wrapper", [("top", []), ("record", []), ("top", ["sh", "-c", '"$@"; true', "sh"])]
)
def test_a_pool_is_not_charged_with_what_ended_workers_left(
    one_python, command, wrapper, script, spawn, target, tmp_path
):
    master = script("""
        import os, sys, time
        class Order: pass
        print("ready")
        input()
        kept = [Order() for _ in range(7)]
        for _ in range(3):
            if not os.fork():
                left = [Order() for _ in range(100)]
                sys.exit()
            os.wait()
        if not os.fork():  # a helper that outlasts its program
            time.sleep(60)
    """)
    app = target(*wrapper, one_python, "-S", master)
    recording = tmp_path / "pool.db"
    output = ["-o", recording] if command == "record" else ["--json"]
    snoop = spawn(OBJSNOOP, command, "--exact", *output, "-p", app.pid)
    snoop.wait_for(lambda: snoop.records or "recording" in snoop.stderr.lower())
    app.send()
    app.finish()
    result = snoop.interrupt()
    if command == "record":
        result = objsnoop("report", recording, "-f", "json")
    (orders,) = select(result.summary["types"], type="Order")
    assert (orders["born"], orders["alive"]) == (307, 7)


def test_an_exec_leaves_nothing_alive(one_python, script):
    program = script("""
        import os, sys
        Order = type("Order", (), {})
        kept = [Order() for _ in range(int(sys.argv[1]))]
        if len(kept) == 300:
            os.execl(sys.executable, "python", __file__, "20")
    """)
    summary = objsnoop("top", "--exact", "--json", "--", one_python, program, 300).summary
    (orders,) = select(summary["types"], type="Order")
    assert (orders["born"], orders["alive"]) == (320, 20)


@both_modes
def test_a_wrapper_is_traced_for_its_later_children(one_python, mode, spawn, target):
    later = f"{one_python} -c 'import shop; shop.work(30)'"
    shell = target(
        "sh", "-c", f"{one_python} -c 'print(\"ready\"); input()'; {later}; :", env=mode.env
    )
    snoop = mode.attach(spawn, shell.pid)
    shell.send()
    mode.check(snoop.finish().summary, 30)


def test_id_history_is_per_process(one_python):
    code = """
import os
class Thing: pass
child = os.fork()
thing = Thing()
kept = id(thing)
del thing
print([kept], flush=True)
os.wait() if child else os._exit(0)
"""
    result = launch(IDS, one_python, "-c", code)
    first, second = (line for line in result.stderr.splitlines() if line.startswith("["))
    assert first == second, "both processes are meant to use one address"
    assert (result.summary["reuses"], result.summary["collisions"]) == (0, 0)


@every_mode
def test_no_children_leaves_nothing_in_a_child(some_python, mode, script, spawn, target):
    source = "import os, shop, time\n"
    source += "shop.work_in_child = lambda _: os.fork() or print('child') or time.sleep(600)\n"
    shop = target(some_python, script(source + "shop.main()"), env=mode.env)
    snoop = mode.attach(spawn, shop.pid, "--no-children")
    warm_up(snoop, [shop.pid], lambda: ask(shop, "work 0"))
    shop.send("fork 0")
    shop.wait_for("child")
    (child,) = children_of(shop.pid)
    if mode is EXACT:
        assert changed_code_bytes(shop.pid) > 100
        assert changed_code_bytes(child) == 0
    else:
        checks = run(OBJSNOOP, "doctor", "--json", "-p", child).records
        assert select(checks, check="leftovers")[0]["status"] == "ok"
    assert snoop.interrupt().summary["pids"] == [shop.pid]


@both_modes
def test_no_children_of_a_launched_wrapper(one_python, mode):
    code = f"import shop, os; shop.work(20); shop.work_in_child(9); os.system('{one_python} -V')"
    command = "sh", "-c", f'{one_python} -c "{code}"; :'
    summary = launch(mode, *command, flags=["--no-children"]).summary
    mode.check(summary, 20)
    assert len(summary["pids"]) == 1


@both_modes
@pytest.mark.parametrize("when", ["before", "after"])
def test_many_workers(one_python, mode, when, full, script, spawn, target, tmp_path):
    # The kernel visits every process that maps the file for every probe, so use a file of our own.
    python = shutil.copy(one_python, tmp_path)
    workers = 64 if mode is IDS or full else 8
    app = target(python, script(BROOD), workers, env=mode.env)
    if when == "before":
        app.send()
        app.wait_for("born", workers)
    snoop = mode.attach(spawn, app.pid)
    if when == "after":
        app.send()
        app.wait_for("born", workers)
    app.finish()
    summary = snoop.finish().summary
    assert len(summary["pids"]) == workers + 1
    mode.check(summary, 10 * workers)


@both_modes
def test_a_recycled_pid_is_another_process(one_python, mode, script):
    """In a PID namespace of its own, the test can choose the next pid."""
    driver = script(f"""
        import os, subprocess, sys
        def start(pid=None):
            if pid:
                with open("/proc/sys/kernel/ns_last_pid", "w") as last:
                    last.write(str(pid - 1))
            shop = subprocess.Popen([sys.executable, "{SHOP}"], stdin=-1, stdout=-1)
            shop.stdout.readline()
            return shop
        old, keeper = start(), start()
        snoop = subprocess.Popen([*sys.argv[1:], "-p", f"{{old.pid}},{{keeper.pid}}"], stdout=-1)
        snoop.stdout.readline()
        snoop.send_signal({signal.SIGSTOP.value})
        old.communicate()
        new = start(old.pid)
        assert new.pid == old.pid
        snoop.send_signal({signal.SIGCONT.value})
        new.communicate(b"work 100\\n")
        keeper.communicate()
        sys.stdout.buffer.write(snoop.stdout.readlines()[-1])
    """)
    result = run("unshare", "-pf", "--mount-proc", one_python, driver, *mode.command())
    assert result.summary["id_calls"] == 0


def test_a_child_that_cannot_be_read_is_a_gap(one_python, script):
    """The child of a process that may not be dumped is closed to us without CAP_SYS_PTRACE."""
    program = script("""
        import ctypes, shop
        PR_SET_DUMPABLE = 4
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0)
        shop.work_in_child(10)
    """)
    command = IDS.command("--", one_python, program)
    result = run("setpriv", "--bounding-set", "-sys_ptrace", *command, env=IDS.env)
    assert not result.summary["exact"]
    assert "cannot read child process" in result.stderr


@pytest.fixture
def held(one_python, spawn, target):
    """A shop, a child of it that is held, and the objsnoop that is too stopped to let it go."""
    shop = target(one_python, SHOP)
    snoop = EXACT.attach(spawn, shop.pid)
    snoop.signal(signal.SIGSTOP)
    wait_until(lambda: state_of(snoop.pid) == "T")
    shop.send("fork 10")
    (child,) = wait_until(lambda: children_of(shop.pid))
    wait_until(lambda: state_of(child) == "T", "the hold")
    return shop, child, snoop


def test_a_held_child_goes_on_if_objsnoop_is_killed(held):
    shop, _, snoop = held
    os.killpg(snoop.pid, signal.SIGKILL)
    shop.wait_for("done")


def test_a_held_child_goes_on_if_objsnoop_hangs_and_the_gap_is_said(held):
    shop, _, snoop = held
    shop.wait_for("done")
    snoop.signal(signal.SIGCONT)
    shop.finish()
    summary = snoop.finish().summary
    assert not summary["exact"]
    assert summary["losses"] == {"gap": 1}


def test_a_child_that_another_has_stopped_stays_stopped(held):
    shop, child, snoop = held
    os.kill(child, signal.SIGSTOP)
    snoop.signal(signal.SIGCONT)
    wait_until(lambda: child in traced(snoop))
    snoop.interrupt()
    assert state_of(child) == "T"
    os.kill(child, signal.SIGCONT)
    shop.wait_for("done")


def test_other_programs_are_stopped_once_for_each_large_file(one_python):
    code = """
import os, signal
stops = 0
for _ in range(20):
    child = os.posix_spawn("/bin/sh", ["sh", "-c", ":"], {})
    while os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
        stops += 1
print([stops])
"""
    result = launch(IDS, one_python, "-c", code)
    assert result.printed[0] <= 2
    assert len(result.summary["pids"]) == 1
