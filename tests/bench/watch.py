# SPDX-License-Identifier: BSD-2-Clause
"""What one refcount change costs under watch, and one collection under sampled top."""

import statistics

from harness import OBJSNOOP, Process
from interpreters import REPRESENTATIVE, find_python

ROUNDS = 5
COUNT = 10_000

# Runs the function that each line of its input names, and prints the CPU time of one repetition.
WORKER = f"""
import gc, sys, time

TOKEN = object()

def alias():
    name = TOKEN

def collect():
    gc.collect(0)

print("ready")
for line in sys.stdin:
    work, start = globals()[line.strip()], time.thread_time_ns()
    for _ in range({COUNT}):
        work()
    print("took", (time.thread_time_ns() - start) / {COUNT})
"""


def time_of(worker, name):
    times = []
    for _ in range(ROUNDS):
        done = worker.stdout.count("took")
        worker.send(name)
        times.append(float(worker.wait_for("took", done + 1).stdout.split()[-1]))
    return statistics.median(times)


def measure(python, name, *arguments):
    """The nanoseconds that objsnoop adds to one repetition, and its summary."""
    with Process(python, "-c", WORKER) as worker:
        plain = time_of(worker.wait_for("ready"), name)
        with Process(OBJSNOOP, *arguments, "--json", "-p", worker.pid) as tracer:
            tracer.wait_for('"record"')
            return time_of(worker, name) - plain, tracer.interrupt().summary


def main():
    for python in filter(None, map(find_python, REPRESENTATIVE)):
        added, summary = measure(python, "alias", "watch", "__main__:TOKEN", "--exact")
        print(f"{python.name}: watch adds {added / 2000:.1f} µs a change, lost {summary['lost']}")
        added, summary = measure(python, "collect", "top", "--overhead", "100")
        counted = summary["collections"] and summary["collections"][0]["count"]
        print(
            f"{python.name}: top adds {added / 1000:.1f} µs a collection,"
            f" and counted {counted} of {ROUNDS * COUNT}"
        )


if __name__ == "__main__":
    main()
