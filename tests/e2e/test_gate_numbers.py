# SPDX-License-Identifier: BSD-2-Clause
"""Sampled figures where two ways of counting meet, against programs that know their own counts."""

import pytest
from gates import start_top, wait_for_births
from harness import line_of, objsnoop, total


def test_large_objects_count_once_under_a_later_tracemalloc(some_python, script, target, spawn):
    source = """
        import select, tracemalloc
        print("ready")
        while not select.select([0], [], [], 0)[0]:
            _ = [[] for _ in range(1000)]
        tracemalloc.start()
        for _ in range(300_000):
            block = bytes(600)  # <- site
    """
    path = script(source)
    app = target(some_python, path)
    tracer = wait_for_births(start_top(spawn, app.pid, flags=("--overhead", "50")))
    app.finish()
    sites = tracer.finish().summary["sites"]
    born = total(sites, "born", file=path, line=line_of(path), type="bytes")
    assert born == pytest.approx(300_000, rel=0.3)


def test_a_script_just_past_the_allowance_is_estimated_well(some_python, script):
    path = script("kept = [number * 0.5 for number in range(2_000_000)]")
    summary = objsnoop("top", "--json", "-i", "1h", "--", some_python, "-S", path).summary
    assert summary["samples"] < 450_000
    assert summary["born"] == pytest.approx(4_000_000, rel=0.06)
    assert total(summary["types"], "alive", type="float") == pytest.approx(2_000_000, rel=0.08)
