# SPDX-License-Identifier: BSD-2-Clause
"""Whatever happens around the gate, the target finishes with its right output."""

import json
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from gates import (
    BUSY,
    assert_no_gate,
    code_is_changed,
    gate_pages,
    intervals,
    pointers_into_gate,
    start_top,
    undo_code_changes,
    wait_for_births,
)
from harness import OBJSNOOP, objsnoop, run, total, wait_until
from interpreters import compile_c


@pytest.fixture
def busy(target):
    return lambda python, **options: target(python, BUSY, **options)


def order(app, statement):
    done = app.stdout.count("done")
    app.send(statement)
    app.wait_for("done", done + 1)


def assert_right(app):
    result = app.finish()
    assert result.stdout.endswith("right\n"), result.stderr


def attach_and_detach(app, spawn, rounds):
    for number in range(rounds):
        if number % 3 == 2:
            found = objsnoop("ids", "--json", "-d", "0.1", "--overhead", "100", "-p", app.pid)
            assert found.summary["lost"] == 0
        else:
            wait_for_births(start_top(spawn, app.pid, flags=("--overhead", "50"))).interrupt()
    assert len(gate_pages(app.pid)) == 1
    assert_no_gate(app.pid)
    assert_right(app)


def test_attach_and_detach_on_every_version(python, busy, spawn):
    attach_and_detach(busy(python), spawn, 1)


def test_many_rounds_against_busy_threads(some_python, busy, spawn, full):
    attach_and_detach(busy(some_python), spawn, 200 if full else 6)


def test_rounds_without_a_gil(free_threaded_python, busy, spawn, full):
    attach_and_detach(busy(free_threaded_python), spawn, 50 if full else 3)


def test_the_look_from_outside_sees_a_gate(some_python, busy, spawn):
    app = busy(some_python)
    wait_for_births(start_top(spawn, app.pid))
    assert code_is_changed(app.pid)
    assert pointers_into_gate(app.pid)


# Straight to libc, which unlike Python does not hide an interrupted call by trying again.
BLOCKED = """
    import ctypes, os, select, sys, threading, time
    libc = ctypes.CDLL(None, use_errno=True)
    wake, poke = os.pipe()
    poll, lock, results = select.epoll(), threading.Lock(), {}
    poll.register(wake)
    lock.acquire()
    space = ctypes.create_string_buffer(64)
    waits = {
        "epoll": lambda: libc.epoll_wait(poll.fileno(), space, 1, 600_000),
        "lock": lambda: lock.acquire(timeout=600),
        "sleep": lambda: libc.sleep(600),
    }
    def wait(name):
        results[name] = waits[name]()
    threads = {name: threading.Thread(target=wait, args=[name], daemon=True) for name in waits}
    for thread in threads.values():
        thread.start()
    print("ready")
    results["read"] = libc.read(0, space, 1)
    made = [{} for _ in range(20)]
    os.write(poke, b"x")
    lock.release()
    threads["epoll"].join(), threads["lock"].join()
    print(sorted(results.items()))
"""


def context_switches(pid):
    """By thread, once every thread is asleep."""

    def read():
        texts = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
        asleep = all(re.search(r"State:\s+[ST]", text) for text in texts)
        return asleep and [re.findall(r"ctxt_switches:\s+(\d+)", text) for text in texts]

    def settled():
        before = read()
        time.sleep(0.1)
        return before == read() and before

    return wait_until(settled)


@pytest.mark.parametrize("stopped", [False, True], ids=["blocked", "stopped"])
def test_no_thread_of_a_waiting_target_is_woken(some_python, script, target, spawn, stopped):
    app = target(some_python, script(BLOCKED))
    if stopped:
        app.signal(signal.SIGSTOP)
    before = context_switches(app.pid)
    assert (
        "Waiting for a first object"
        in objsnoop("top", "-d", "0.2", "-i", "0.1", "-p", app.pid).stdout
    )
    assert_no_gate(app.pid)
    tracer = start_top(spawn, app.pid)
    tracer.wait_for(lambda: intervals(tracer))
    assert intervals(tracer)[0]["processes"][0]["waiting"]
    assert context_switches(app.pid) == before

    app.signal(signal.SIGCONT)
    app.send()
    # The stop itself interrupts epoll_wait().
    expected = [("epoll", -1 if stopped else 1), ("lock", True), ("read", 1)]
    assert str(expected) in app.finish().stdout
    tracer.finish()


def test_an_idle_target_misses_nothing_of_its_first_work(some_python, script, target, spawn):
    source = """
        import os
        print("ready")
        os.read(0, 1)
        seen = [id([n]) for n in range(50)]
    """
    app = target(some_python, script(source))
    context_switches(app.pid)
    tracer = spawn(OBJSNOOP, "ids", "--json", "-i", "0.05", "-p", app.pid)
    tracer.wait_for(lambda: tracer.records)
    app.finish()
    summary = tracer.finish().summary
    assert total(summary["sites"], "id_calls", file="app.py") == 50


def kill_at_write(app, number):
    """Runs top until its nth write to the target. False if it makes fewer."""
    flags = "-shared", "-fPIC"
    env = {"LD_PRELOAD": compile_c("die_at_write.c", "die.so", *flags), "DIE_AT_WRITE": number}
    return objsnoop("top", "-d", "0.05", "-p", app.pid, env=env, status=None).status == -9


def test_death_between_any_two_writes(some_python, busy, spawn, full):
    """Each target is new, so the deaths fall in the bootstrap, the installing and the removal."""
    chance = random.Random(1)
    first_writes = range(1, 12) if full else [3, 5]
    for first in [*first_writes, *(chance.randrange(12, 1200) for _ in range(40 if full else 1))]:
        app = busy(some_python)
        killed = [kill_at_write(app, n) for n in (first, chance.randrange(1, 400))]
        assert any(killed)
        order(app, "check()")
        wait_for_births(start_top(spawn, app.pid)).interrupt()
        assert len(gate_pages(app.pid)) == 1
        assert_no_gate(app.pid)
        assert_right(app)


def test_kill_at_random_moments_then_repair(some_python, busy, spawn, full):
    app, chance = busy(some_python), random.Random(2)
    for _ in range(100 if full else 3):
        tracer = start_top(spawn, app.pid, flags=("--overhead", "50"))
        wait_for_births(tracer) if chance.random() < 0.5 else None
        time.sleep(chance.random() * 0.3)
        tracer.signal(signal.SIGKILL)
        tracer.finish(-9)
    tracer = wait_for_births(start_top(spawn, app.pid))
    tracer.signal(signal.SIGKILL)
    tracer.finish(-9)

    # The gate notices, and takes its hooks off the allocators and id() by itself.
    wait_until(lambda: not pointers_into_gate(app.pid), "the gate to go to sleep")
    assert code_is_changed(app.pid)
    assert len(gate_pages(app.pid)) == 1
    assert "--repair" in objsnoop("doctor", "-p", app.pid, status=None).stdout
    objsnoop("doctor", "-p", app.pid, "--repair")
    assert_no_gate(app.pid)
    assert_right(app)


FORK = """
    import os, sys
    def work():
        return sum(len([n, (n, n)]) for n in range(200_000))
    print("ready")
    while not os.path.exists(sys.argv[1]):
        work()
    child = os.fork()
    if child:
        print("child", child)
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    while os.path.exists(sys.argv[1]):
        assert sum(len({n: n}) for n in range(1000)) == 1000  # <- site
"""


@pytest.mark.parametrize("children", [True, False], ids=["followed", "left"])
def test_a_forked_child_ends_up_clean(some_python, script, target, spawn, tmp_path, children):
    flag = tmp_path / "fork"
    app = target(some_python, script(FORK), flag)
    tracer = wait_for_births(start_top(spawn, app.pid, flags=() if children else ["--no-children"]))
    flag.touch()
    child = int(app.wait_for("child").stdout.split()[-1])
    if children:
        wait_for_births(tracer, type="dict")
    else:
        wait_until(lambda: not code_is_changed(child), "the child to be freed")
    assert (child in tracer.interrupt().summary["pids"]) == children
    assert_no_gate(app.pid)
    assert_no_gate(child)
    flag.unlink()
    app.finish()


def test_children_forked_during_the_detach_are_clean(some_python, script, target, spawn):
    source = """
        import os, select, sys
        print("ready")
        while not select.select([0], [], [], 0.02)[0]:
            made = [[n] for n in range(20_000)]
            if not os.fork():
                os._exit(len(os.read(0, 1)))
    """
    app = target(some_python, script(source))
    wait_for_births(start_top(spawn, app.pid, flags=["--no-children"])).interrupt()
    children = Path(f"/proc/{app.pid}/task/{app.pid}/children").read_text().split()
    assert children
    assert [child for child in children if code_is_changed(int(child))] == []
    app.finish()


def test_exec_gets_a_new_gate(some_python, busy, spawn, script):
    after = script("print('again')\nimport select\nwhile not select.select([0], [], [], 0)[0]: {1}")
    app = busy(some_python)
    tracer = wait_for_births(start_top(spawn, app.pid))
    app.send(f"import os; os.execv(sys.executable, [sys.executable, {str(after)!r}])")
    wait_for_births(tracer, file=after, type="set").interrupt()
    assert_no_gate(app.pid)
    app.finish()


def test_an_object_that_follows_a_guard_page(python, script):
    app = script("""
        import ctypes, mmap
        pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
        guard = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), mmap.PAGESIZE, 0)
        init = ctypes.pythonapi.PyObject_Init
        init.argtypes, init.restype = (ctypes.c_void_p, ctypes.py_object), None
        init(guard + mmap.PAGESIZE, object)
        id(ctypes.cast(guard + mmap.PAGESIZE, ctypes.py_object).value)
        for _ in range(1000):
            init(guard + mmap.PAGESIZE, object)
        print([1])
    """)
    assert objsnoop("top", "--json", "--", python, app).printed == [1]


def test_exit_with_the_gate_in(some_python, busy, spawn):
    app = busy(some_python)
    tracer = wait_for_births(start_top(spawn, app.pid))
    assert_right(app)
    assert tracer.finish().summary["born"] > 0


# A tuple from the freelist has the right traceback only if tracemalloc hears of its birth.
TRACEBACK_IS_RIGHT = (
    "import gc; gc.collect();"
    "exec(compile('(sys,) * 17\\nmade = (sys,) * 17', 'here', 'exec'));"
    "assert str(tracemalloc.get_object_traceback(made)) == 'here:2'"
)


def test_tracemalloc_starts_and_stops_meanwhile(some_python, busy, spawn):
    app = busy(some_python)
    tracer = wait_for_births(start_top(spawn, app.pid, flags=("--overhead", "20")))
    for _ in range(2):
        order(app, "import tracemalloc; tracemalloc.start()")
        order(app, TRACEBACK_IS_RIGHT)
        wait_for_births(tracer, type="float")
        order(app, "tracemalloc.stop()")
        wait_for_births(tracer, type="float")
    order(app, "tracemalloc.start()")
    tracer.interrupt()
    order(app, TRACEBACK_IS_RIGHT)
    # tracemalloc puts back the hooks that it found, and they take themselves out.
    order(app, "tracemalloc.stop(); check()")
    order(app, "tracemalloc.start(); tracemalloc.stop()")  # renews its copy of them
    assert_no_gate(app.pid)
    assert_right(app)


def assert_refused(app, *reasons, flags=()):
    message = objsnoop("top", *flags, "-d", "20", "-p", app.pid, status=1).stderr
    assert message.count("\n") == 1
    assert all(reason in message for reason in reasons), message


def test_a_tracer_that_was_there_first_is_left_alone(some_python, busy):
    app = busy(some_python, env={"PYTHONTRACEMALLOC": 1})
    assert_refused(app, "tracemalloc", "--exact")
    assert_no_gate(app.pid)
    order(app, f"import tracemalloc; {TRACEBACK_IS_RIGHT}")
    assert_right(app)


@pytest.mark.pythons("3.11", "3.13")
@pytest.mark.parametrize("python_allocators", [False, True])
def test_beside_memray(python, busy, spawn, tmp_path, python_allocators):
    if not python.has("memray"):
        pytest.skip("memray is not installed")
    app, capture = busy(python), tmp_path / "capture"
    tracker = f"memray.Tracker({str(capture)!r}, trace_python_allocators={python_allocators})"
    order(app, f"import memray; tracker = {tracker}; tracker.__enter__()")
    summary = wait_for_births(start_top(spawn, app.pid)).interrupt().summary
    assert (summary["bytes"] is None) == python_allocators
    order(app, "tracker.__exit__(None, None, None)")
    order(app, f"assert memray.FileReader({str(capture)!r}).metadata.total_allocations > 100")
    assert_no_gate(app.pid)
    assert_right(app)


def test_under_a_debugger(one_python, busy, spawn):
    if not shutil.which("gdb"):
        pytest.skip("gdb is not installed")
    app = busy(one_python)
    commands = "break Py_FinalizeEx", "echo attached\\n", "continue", "detach"
    flags = [word for command in commands for word in ("-ex", command)]
    gdb = spawn("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", app.pid, *flags)
    gdb.wait_for("attached")
    wait_for_births(start_top(spawn, app.pid)).interrupt()
    assert_right(app)
    assert "Py_FinalizeEx" in gdb.finish().stdout


def test_a_second_objsnoop(some_python, busy, spawn):
    app = busy(some_python)
    first = wait_for_births(start_top(spawn, app.pid))
    assert_refused(app, "another objsnoop")

    assert_refused(app, "another objsnoop", flags=["--exact"])
    wait_for_births(first, type="float").interrupt()

    exact = wait_for_births(start_top(spawn, app.pid, flags=["--exact"]))
    assert_refused(app, "breakpoints")
    exact.interrupt()
    assert_right(app)


def test_births_that_stop_arriving_are_a_loss_not_a_calm(some_python, busy, spawn):
    app = busy(some_python)
    tracer = wait_for_births(start_top(spawn, app.pid))
    app.signal(signal.SIGSTOP)
    context_switches(app.pid)
    undo_code_changes(app.pid)
    app.signal(signal.SIGCONT)
    tracer.wait_for(lambda: any(interval["lost"] for interval in intervals(tracer)))
    wait_for_births(tracer, type="float").interrupt()
    assert_no_gate(app.pid)
    assert_right(app)


def confined(busy, python, policy):
    app, library = busy(python), compile_c("sandbox.c", "sandbox.so", "-shared", "-fPIC")
    order(app, f"import ctypes; confine = ctypes.CDLL({str(library)!r}).confine")
    order(app, "stop.set(); [thread.join() for thread in threads]; stop.clear(); finished.clear()")
    # Only the workers are confined, and they are what would run the bootstrap.
    worker = f"lambda: confine({policy.encode()}) or work()"
    order(app, f"threads = [threading.Thread(target={worker}) for _ in threads]")
    order(app, "[thread.start() for thread in threads]")
    statuses = Path(f"/proc/{app.pid}/task").glob
    wait_until(lambda: sum("Seccomp:\t2" in s.read_text() for s in statuses("*/status")) == 3)
    return app


def test_under_a_filter_like_dockers(some_python, busy, spawn):
    app = confined(busy, some_python, "docker")
    assert wait_for_births(start_top(spawn, app.pid)).interrupt().summary["bytes"] > 0
    assert_right(app)


@pytest.mark.parametrize(("policy", "reason"), [("kill", "seccomp"), ("refuse", "not permitted")])
def test_under_a_filter_that_forbids_the_gate(some_python, busy, policy, reason):
    app = confined(busy, some_python, policy)
    assert_refused(app, reason, "--exact")
    assert_no_gate(app.pid)
    assert_right(app)


SHORT_SUITE = ["test_gc", "test_fork1", "test_tracemalloc"]
LONG_SUITE = [
    *SHORT_SUITE,
    "test_threading",
    "test_weakref",
    "test_sys",
    "test_json",
    "test_asyncio",
]


def outcomes(output):
    return sorted(re.findall(r"^(test\w* \(\S+\)).*? \.\.\. (ok|FAIL|ERROR|skipped)", output, re.M))


def test_cpythons_own_suite_gives_the_same_results(one_python, full, tmp_path):
    if not one_python.has("test.test_gc"):
        pytest.skip("this Python comes without its test suite")
    command = one_python, "-m", "test", "-v", *(LONG_SUITE if full else SHORT_SUITE)
    options = {"status": None, "cwd": tmp_path, "timeout": 1800}
    expected = outcomes(run(*command, **options).stdout)
    traced = objsnoop("top", "--json", "-o", tmp_path / "top.json", "--", *command, **options)
    assert len(expected) > 50
    assert outcomes(traced.stdout) == expected
    assert json.loads((tmp_path / "top.json").read_text().splitlines()[-1])["born"] > 0
