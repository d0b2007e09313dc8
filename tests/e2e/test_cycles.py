# SPDX-License-Identifier: BSD-2-Clause
"""Deaths by the cycle collector, and its runs. The programs know their own answers."""

import json
import math
import signal
import time
from pathlib import Path

import pytest
from gates import start_top
from harness import OBJSNOOP, line_of, objsnoop, select, total

CASES = [
    pytest.param(case, id=case.stem, marks=() if "cycle" in case.stem else pytest.mark.full)
    for case in sorted(Path(__file__).with_name("cases").glob("c_*.py"))
]

# Each line that makes objects says what share of them is cyclic garbage.
WHO_IS_GARBAGE = """
    import gc, sys, threading

    N, ROUNDS = map(int, sys.argv[1:])

    class Node:
        pass

    class Slim:
        __slots__ = ("other",)

    def drop(items):
        while items:
            items.pop()

    class Finalized:
        def __del__(self):
            for _ in range(N):
                Node()  # <- temporary
            drop(for_finalizer)
            go.release()
            done.acquire()

    class Dismantled:
        def __del__(self):
            del self.part

    def other_thread():
        while go.acquire():
            drop(for_thread)
            done.release()

    def callback(phase, info):
        drop(for_callback[phase])

    def garbage():
        for i in range(N):
            node = Node()  # <- cycle
            node.me = node
            node.text = bytes(40 + i % 2)  # <- held bytes
            node.number = i + 0.5  # <- held float
            node.pair = (node, i)  # <- held tuple
            node.table = {"node": node}  # <- held dict
            node.items = [i]  # <- held list
            node.slim = Slim()  # <- held instance
            Node()  # <- plain

    def garbage_with_finalizers():
        for _ in range(N):
            whole = Dismantled()  # <- finalized
            whole.me = whole
            whole.part = Node()  # <- dismantled
        last = Finalized()
        last.me = last

    go, done = threading.Semaphore(0), threading.Semaphore(0)
    threading.Thread(target=other_thread, daemon=True).start()
    gc.disable()
    gc.callbacks.append(callback)
    for _ in range(ROUNDS):
        for_callback = {p: [Node() for _ in range(N)] for p in ("start", "stop")}  # <- callback
        garbage()
        gc.collect()
        for_finalizer = [Node() for _ in range(N)]  # <- finalizer's
        for_thread = [Node() for _ in range(N)]  # <- thread's
        for_thread.extend(bytes(50) for _ in range(N))  # <- thread bytes
        garbage_with_finalizers()
        gc.collect()
"""
GARBAGE = {
    "cycle": "Node",
    "held bytes": "bytes",
    "held float": "float",
    "held tuple": "tuple",
    "held dict": "dict",
    "held list": "list",
    "held instance": "Slim",
    "finalized": "Dismantled",
    "dismantled": "Node",
}
NOT_GARBAGE = {
    "plain": "Node",
    "temporary": "Node",
    "callback": "Node",
    "finalizer's": "Node",
    "thread's": "Node",
    "thread bytes": "bytes",
}

AUTOMATIC = """
    import gc, json, os, sys, time

    class Node:
        pass

    class Slow:
        def __del__(self):
            time.sleep(0.05)

    def note(phase, info):
        now = time.monotonic_ns()
        runs[info["generation"]][phase] += 1
        runs[info["generation"]]["ns"] += now if phase == "stop" else -now

    runs = [{"start": 0, "stop": 0, "ns": 0} for _ in range(3)]
    gc.disable()
    print("ready")
    input()
    gc.callbacks.append(note)
    gc.enable()
    for i in range(int(sys.argv[1])):
        node = Node()  # <- site
        node.me = node
    del node
    gc.collect(0), gc.collect(1)
    slow = Slow()
    slow.me = slow
    del slow
    gc.collect()
    gc.disable()
    print(json.dumps(runs))
    os._exit(0)
"""


FLAGS = {"exact": ("--exact",), "sampled": ("--overhead", "50")}


def top(mode, *target):
    return objsnoop("top", "--json", "-i", "0.2", *FLAGS[mode], *target)


def rows_at(result, path, mark, kind):
    line = line_of(path, f"# <- {mark}")
    return select(result.summary["sites"], file=path.name, line=line, type=kind)


def check_who_is_garbage(python, path, mode, size):
    result = top(mode, "--", python, path, *size)
    shares = {}
    for mark, kind in {**GARBAGE, **NOT_GARBAGE}.items():
        rows = rows_at(result, path, mark, kind)
        assert total(rows, "died") > 0, mark
        if mode == "exact":
            assert total(rows, "died") >= math.prod(size), mark
        shares[mark] = total(rows, "freed_by_gc") / total(rows, "died")
    expected = {**dict.fromkeys(GARBAGE, 1), **dict.fromkeys(NOT_GARBAGE, 0)}
    assert shares == pytest.approx(expected, abs=0 if mode == "exact" else 0.02)


def test_only_cyclic_garbage_and_what_it_holds_is_freed_by_gc(python, script):
    check_who_is_garbage(python, script(WHO_IS_GARBAGE), "exact", (200, 2))


def test_the_same_when_sampled(some_python, script):
    check_who_is_garbage(some_python, script(WHO_IS_GARBAGE), "sampled", (2000, 3))


@pytest.mark.full
def test_the_same_when_sampled_sparsely(python, script):
    check_who_is_garbage(python, script(WHO_IS_GARBAGE), "sampled", (5000, 20))


@pytest.mark.pythons("3.14.0")
@pytest.mark.parametrize("mode", FLAGS)
def test_the_incremental_collector(python, mode, script, target, spawn):
    check_who_is_garbage(python, script(WHO_IS_GARBAGE), mode, (200, 2))
    test_collections_agree_with_gc_callbacks(python, mode, script, target, spawn)


def test_a_recording_keeps_them(one_python, tmp_path):
    case = Path(__file__).with_name("cases") / "c_exception_traceback_cycle.py"
    truth = json.loads(objsnoop("record", "-o", tmp_path / "x.db", "--", one_python, case).stdout)
    summary = objsnoop("report", tmp_path / "x.db", "--json").summary
    assert total(summary["sites"], "freed_by_gc", type="Payload") == truth["freed_by_gc"]
    assert summary["collections"][2]["count"] == 1


def test_the_same_without_a_gil(free_threaded_python, script):
    check_who_is_garbage(free_threaded_python, script(WHO_IS_GARBAGE), "exact", (200, 2))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("mode", FLAGS)
def test_cases(some_python, mode, case):
    result = top(mode, "--", some_python, case)
    truth = result.printed
    rows = select(result.summary["sites"], file=case.name, line=truth["line"], type=truth["type"])
    assert total(rows, "born") == truth["born"]
    assert total(rows, "freed_by_gc") == truth.get("freed_by_gc", 0)


@pytest.mark.parametrize("mode", FLAGS)
def test_collections_agree_with_gc_callbacks(python, mode, script, target, spawn):
    path = script(AUTOMATIC)
    count = 20_000 if mode == "exact" else 500_000
    program = target(python, path, count)
    tracer = start_top(spawn, program.pid, flags=FLAGS[mode], interval="0.1")
    tracer.wait_for(lambda: tracer.records)
    program.send()
    truth = json.loads(program.finish().stdout.splitlines()[-1])
    result = tracer.finish()

    runs = result.summary["collections"]
    assert [run["count"] for run in runs] == [run["stop"] for run in truth]
    assert sum(run["count"] for run in runs) > 5
    assert runs[2]["longest_ns"] >= 50_000_000, "a finalizer slept that long"
    for run, outer in zip(runs, truth, strict=True):
        assert run["longest_ns"] <= run["pause_ns"] <= outer["ns"]
    rows = rows_at(result, path, "site", "Node")
    assert total(rows, "freed_by_gc") == total(rows, "born") > 0


@pytest.mark.full
@pytest.mark.pythons("3.10")
def test_garbage_whose_thread_waits_in_its_probe(python, script, spawn):
    """Each stop fills the ring. objsnoop then has the only core, and reads headers at once."""
    path = script("""
        import gc, os
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        class Node: pass
        print("ready")
        for _ in range(600_000):
            node = Node()  # <- site
            node.me = node
        del node
        gc.collect()
    """)
    command = OBJSNOOP, "top", "--json", "-i", "0.1", "--exact", "--", python, path
    tracer = spawn("taskset", "-c", "0", *command)
    tracer.wait_for("ready")
    while tracer.running:
        tracer.signal(signal.SIGSTOP)
        time.sleep(0.8)
        tracer.signal(signal.SIGCONT)
        time.sleep(0.15)
    rows = rows_at(tracer.finish(), path, "site", "Node")
    assert total(rows, "freed_by_gc") == total(rows, "born") == 600_000


def test_a_detach_during_a_collection_still_finds_the_dead(some_python, script, target, spawn):
    path = script("""
        import gc
        class Stuck:
            def __del__(self):
                numbers.clear()
                print("collecting")
                input()
        stuck = Stuck()
        stuck.me = stuck
        print("ready")
        input()
        numbers = [n + 0.5 for n in range(500_000)]  # <- site
        del stuck
        gc.collect()
    """)
    program = target(some_python, path)
    tracer = start_top(spawn, program.pid, flags=FLAGS["sampled"], interval="0.1")
    tracer.wait_for(lambda: tracer.records)
    program.send()
    program.wait_for("collecting")
    rows = rows_at(tracer.interrupt(), path, "site", "float")
    assert total(rows, "died") == total(rows, "born") > 0
