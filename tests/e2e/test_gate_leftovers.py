# SPDX-License-Identifier: BSD-2-Clause
"""What a killed objsnoop leaves in a process must stop costing it anything extra."""

import signal

from gates import gate_pages, read, start_top

FILTER_OFFSET = FILTER_BYTES = 1 << 20


def slow_addresses(pid):
    """How many of the filter's bytes send a birth down the slow path."""
    (pages,) = gate_pages(pid)
    start = pages.start + FILTER_OFFSET
    return FILTER_BYTES - read(pid, start, start + FILTER_BYTES).count(0)


def test_watched_survivors_stop_slowing_other_births(some_python, script, target, spawn):
    source = """
        import sys, time
        print("ready")
        sys.stdin.readline()
        kept = []
        for _ in range(20):
            kept += [object() for _ in range(10_000)]
            time.sleep(0.02)
        print("kept")
        sys.stdin.readline()
        more = [object() for _ in range(3_000_000)]
        print("more")
        sys.stdin.read()
    """
    app = target(some_python, script(source))
    tracer = start_top(spawn, app.pid, flags=("--overhead", "100"))
    tracer.wait_for(lambda: tracer.records)
    app.send()
    app.wait_for("kept")
    tracer.signal(signal.SIGKILL)
    tracer.finish(-9)
    before = slow_addresses(app.pid)
    app.send()
    app.wait_for("more")
    assert before > 100
    assert slow_addresses(app.pid) < before / 2
    app.finish()
