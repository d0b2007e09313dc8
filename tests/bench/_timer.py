# SPDX-License-Identifier: BSD-2-Clause
"""Runs one of _workloads.py as it is told: each line of input is "SECONDS [PEER]".

It answers with the CPU time of each unit of work, the kernel's share included.
"""

import contextlib
import json
import os
import sys
import tempfile
import time
import tracemalloc

import _workloads


@contextlib.contextmanager
def under_tracemalloc(frames):
    tracemalloc.start(frames)
    yield
    tracemalloc.stop()


@contextlib.contextmanager
def under_memray(python_allocators):
    import memray

    with tempfile.TemporaryDirectory() as directory:
        capture = memray.FileDestination(f"{directory}/capture", compress_on_exit=False)
        with memray.Tracker(destination=capture, trace_python_allocators=python_allocators):
            yield


PEERS = {
    "": contextlib.nullcontext,
    "tracemalloc, 1 frame": lambda: under_tracemalloc(1),
    "tracemalloc, 16 frames": lambda: under_tracemalloc(16),
    "memray, malloc only": lambda: under_memray(False),
    "memray, Python allocators": lambda: under_memray(True),
}


def time_units(work, seconds):
    times, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline or not times:
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return times


os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
work = getattr(_workloads, sys.argv[1])()
for line in sys.stdin:
    seconds, _, peer = line.strip().partition(" ")
    with PEERS[peer]():
        print(json.dumps(time_units(work, float(seconds))))
