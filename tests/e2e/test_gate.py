# SPDX-License-Identifier: BSD-2-Clause
"""What the gate reports, against exact mode, tracemalloc and programs that know their own counts."""

import json

import estimates
import pytest
import test_buffers as buffers
from gates import intervals, start_top
from harness import OBJSNOOP, count_exactly, line_of, objsnoop, run, select, total
from interpreters import ROOT

CASES = ROOT / "tests/e2e/cases"


def sample(*arguments, **options):
    result = objsnoop("top", "--json", "-i", "1h", *arguments, **options)
    assert result.summary["lost"] == 0, result.summary["losses"]
    assert not result.summary["exact"]
    for row in result.summary["sites"]:
        assert row["born"] == row["died"] + row["alive"], row
    return result


def trace_attached(app, spawn, *flags):
    """Traces a program that waits for its input to end, from then to its own end."""
    tracer = start_top(spawn, app.pid, flags=flags, interval="0.2")
    tracer.wait_for(lambda: intervals(tracer))
    app.finish()
    result = tracer.finish()
    assert result.summary["lost"] == 0, result.summary["losses"]
    return result


MIXED = """
    import collections
    class Point:
        def __init__(self, x):
            self.x = x
    kept = []
    for number in range(1000, 1400):
        text = "%s and %s" % (number, number * 0.5)
        pair = tuple(n for n in (number, text))
        entry = {"point": Point(number), "pair": pair, "large": bytes(number)}
        if number % 4 == 0:
            kept.append(entry)
"""


def test_code_that_takes_over_an_address_gets_its_own_name(python, script):
    app = script("""
        class Mark: pass
        addresses = set()
        for n in range(300):
            code = compile("\\n" * (n % 7) + "Mark(); Mark()", f"made{n // 7}.py", "exec")
            addresses.add(object.__repr__(code))
            exec(code)
            del code
        print([len(addresses)])
    """)
    result = sample("--", python, "-S", app)
    assert result.printed[0] < 150
    rows = select(result.summary["sites"], type="Mark")
    born = {(row["file"], row["line"]): row["born"] for row in rows}
    assert born == {(f"made{n // 7}.py", n % 7 + 1): 2 for n in range(300)}


def test_a_short_script_has_every_birth_counted(python, script):
    app, env = script(MIXED), {"PYTHONHASHSEED": 0}

    def by_line_and_type(summary):
        rows = [
            row for row in select(summary["sites"], file=app) if row["line"] > 5 and row["born"]
        ]
        fields = "born", "alive", "freelist_hits"
        return {(row["line"], row["type"]): [row[field] for field in fields] for row in rows}

    exact = by_line_and_type(count_exactly("--", python, "-S", app, env=env).summary)
    assert by_line_and_type(sample("--", python, "-S", app, env=env).summary) == exact
    assert exact[9, "Point"] == [400, 101, 0]


@pytest.mark.parametrize("case", sorted(CASES.glob("c_*.py")), ids=lambda path: path.stem)
def test_hotspot(some_python, case):
    result = sample("--", some_python, "-S", case)
    truth = result.printed
    rows = select(result.summary["sites"], file=case, line=truth["line"], type=truth["type"])
    assert total(rows, "born") == truth["born"]
    assert total(rows, "alive") == truth["alive_at_end"]
    assert total(rows, "freed_by_gc") == truth.get("freed_by_gc", 0)


@pytest.mark.parametrize(
    "workload",
    [pytest.param(name, marks=pytest.mark.full) for name in ("periodic", "libraries")] + ["phases"],
)
def test_estimates_are_close_to_exact_counts(some_python, workload):
    """Twice the samples that these limits are promised for, so that chance cannot fail the test."""
    errors = estimates.compare(some_python, workload, overhead=50, samples=2 * estimates.SAMPLES)
    assert errors.lines and errors.types
    assert errors.total < 0.03
    assert errors.worst_line < 0.10
    assert errors.worst_hit_rate < 0.03
    assert errors.temporaries < 0.03


def test_parallel_threads_are_all_counted(free_threaded_python, script, target, spawn):
    source = """
        import sys, threading
        def work():
            for number in range(2_000_000):
                _ = {number: number}  # <- site
        print("ready")
        sys.stdin.read()
        threads = [threading.Thread(target=work) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """
    path = script(source)
    summary = trace_attached(target(free_threaded_python, path), spawn, "--overhead", "30").summary
    (row,) = select(summary["sites"], file=path, line=line_of(path), type="dict")
    assert row["born"] == pytest.approx(8_000_000, abs=5 * row["born_error"])
    assert row["born_error"] < 600_000
    assert row["freelist_hits"] == pytest.approx(row["born"], rel=0.01)
    assert row["temporary"] == pytest.approx(row["born"], rel=0.01)


def test_survivors_are_followed_in_bounded_memory(some_python, script, target, spawn):
    """So many samples survive that they are merged, and later half of them die."""
    source = """
        import sys, time
        from itertools import repeat
        class Kept: pass
        class Dropped: pass
        print("ready")
        sys.stdin.read()
        kept, dropped = [], []
        for _ in range(60):
            kept += [Kept() for _ in repeat(0, 40_000)]
            dropped += [Dropped() for _ in repeat(0, 40_000)]
            time.sleep(0.03)
        del dropped
    """
    app = target(some_python, script(source))
    types = trace_attached(app, spawn, "--overhead", "100").summary["types"]
    assert total(types, "samples") > 20_000
    assert total(types, "alive", type="Kept") == pytest.approx(2_400_000, rel=0.1)
    assert total(types, "died", type="Dropped") == pytest.approx(2_400_000, rel=0.1)
    assert total(types, "alive", type="Dropped") == total(types, "died", type="Kept") == 0


def compare_with_tracemalloc(python, script, source, env=None):
    path = script(buffers.PROLOGUE + source + buffers.EPILOGUE)
    expected = json.loads(run(python, path, "measure", env=env).stdout)
    rows = select(sample("--", python, path, env=env).summary["sites"], file=path)
    kept = buffers.lines_marked(path, "# kept")
    assert {line: total(rows, "alive_bytes", line=n) for n, line in kept.items()} == {
        line: pytest.approx(expected[str(n)], rel=0.1) for n, line in kept.items()
    }
    for number in buffers.lines_marked(path, "# dropped"):
        assert total(rows, "bytes", line=number) > 10_000_000
        assert total(rows, "alive_bytes", line=number) < 10_000


# Small enough for the start-up allowance, so that no line is down to chance.
RETAINED = buffers.RETAINED.replace("20_000", "5_000")


@pytest.mark.parametrize("allocator", ["default", "malloc"])
def test_retained_bytes_agree_with_tracemalloc(some_python, script, allocator):
    compare_with_tracemalloc(some_python, script, RETAINED, {"PYTHONMALLOC": allocator})


def test_numpy_arrays(library_python, script):
    compare_with_tracemalloc(library_python, script, buffers.NUMPY)


def test_sampled_bytes_and_one_huge_block_among_millions(library_python, script, target, spawn):
    source = """
        import sys, numpy
        print("ready")
        sys.stdin.read()
        def churn():
            for number in range(1_000_000):
                _ = [number, (number,)]
        churn()
        blob = bytes(100_000_000)  # <- blob
        churn()
        grown = b"x" * 10
        grown += blob  # <- grown
        matrix = numpy.empty(10_000_000)  # <- matrix
        small = [[None] * 40 for _ in range(600_000)]  # <- small
        large = [[None] * 1000 for _ in range(20_000)]  # <- large
    """
    path = script(source)
    sites = trace_attached(target(library_python, path), spawn, "--overhead", "100").summary[
        "sites"
    ]

    def kept(mark):
        return total(sites, "alive_bytes", file=path, line=line_of(path, f"# <- {mark}"))

    assert [kept("blob"), kept("grown"), kept("matrix")] == pytest.approx([1e8, 1e8, 8e7], rel=0.01)
    assert total(sites, "alive", line=line_of(path, "# <- blob"), type="bytes") == 1
    assert kept("small") == pytest.approx(600_000 * (56 + 40 * 8 + 8), rel=0.1)
    assert kept("large") == pytest.approx(20_000 * (56 + 1000 * 8 + 8), rel=0.1)


def test_a_debug_allocator_leaves_bytes_unknown(some_python, script):
    result = sample("--", some_python, "-X", "dev", "-S", script(MIXED))
    assert total(result.summary["types"], "born", type="Point") == 400
    assert result.summary["bytes"] is result.summary["freelist_hits"] is None


DEEPCOPY = """
    import copy, sys, time
    data = [[n, {"n": [n]}] for n in range(1000)]
    print("ready")
    sys.stdin.read()
    calls, start = 0, time.process_time()
    while time.process_time() < start + 1.5:
        copy.deepcopy(data)
        calls += 5000
    print(calls)
"""


def test_top_thins_ids_and_stays_in_budget(some_python, script, target, spawn):
    app = target(some_python, script(DEEPCOPY))
    summary = trace_attached(app, spawn).summary
    assert summary["ids_lower_bound"]
    assert 0 < summary["id_calls"] < int(app.stdout.split()[-1]) / 100
    assert summary["samples"] < summary["born"] / 100
    assert summary["collisions"] == 0


def test_ids_stops_at_its_budget_on_a_running_process(one_python, script, target, spawn):
    app = target(one_python, script(DEEPCOPY))
    tracer = spawn(OBJSNOOP, "ids", "--json", "-i", "0.1", "-p", app.pid)
    tracer.wait_for(lambda: tracer.records)
    app.finish()
    assert "raise --overhead" in tracer.finish(None).stderr


@pytest.mark.pythons("3.14")
def test_interpreters_with_their_own_gil(python, script, target, spawn):
    source = """
        import sys, threading
        from concurrent import interpreters
        WORK = "for number in range(3_000_000): _ = {number}"
        others = [interpreters.create() for _ in range(3)]
        print("ready")
        sys.stdin.read()
        threads = [threading.Thread(target=other.exec, args=[WORK]) for other in others]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        [other.close() for other in others]
    """
    summary = trace_attached(target(python, script(source)), spawn, "--overhead", "30").summary
    (row,) = select(summary["types"], type="set")
    assert row["born"] == pytest.approx(9_000_000, rel=0.1)
    assert row["temporary"] == pytest.approx(row["born"], rel=0.01)
