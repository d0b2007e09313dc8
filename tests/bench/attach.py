# SPDX-License-Identifier: BSD-2-Clause
"""What attaching costs: the time for a pool, the stall of other forks, and each new child."""

import json
import shutil
import signal
import statistics
import subprocess
import tempfile
import time

from harness import OBJSNOOP, Process, run
from interpreters import find_python

MODES = {"sampled": ["top"], "exact": ["top", "--exact"]}

POOL = """
import os, sys, time
for _ in range(int(sys.argv[1])):
    if not os.fork():
        break
else:
    print("ready")
while True:
    time.sleep(0.2)
    [object()]
"""

# An unrelated program that forks all the time. Each line of input gets the worst fork since.
BYSTANDER = """
import os, select, sys, time
worst = 0
print("ready")
while True:
    start = time.perf_counter()
    child = os.fork() or os._exit(0)
    worst = max(worst, time.perf_counter() - start)
    os.waitpid(child, 0)
    if select.select([sys.stdin], [], [], 0.002)[0]:
        input()
        print(worst, "worst")
        worst = 0
"""

CHILDREN = """
import json, os, statistics, sys, time
def median_ms(action):
    times = []
    for _ in range(40):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000
forked = median_ms(lambda: os.waitpid(os.fork() or os._exit(0), 0))
spawned = median_ms(lambda: os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0))
print(json.dumps([forked, spawned]), file=sys.stderr)
"""


def worst_fork_ms(bystander):
    answers = bystander.stdout.count("worst")
    bystander.send()
    return float(bystander.wait_for("worst", answers + 1).stdout.split()[-2]) * 1000


def attach_to_pool(python, mode, workers, bystander):
    """Seconds until a report has every process, and until the end after Ctrl-C; the worst forks."""
    with Process(python, "-S", "-c", POOL, workers).wait_for("ready") as pool:
        worst_fork_ms(bystander)
        start = time.monotonic()
        command = OBJSNOOP, *MODES[mode], "--json", "-n", 1, "-i", "50ms", "-p", pool.pid
        with Process(*command, stdout=subprocess.PIPE) as snoop:
            for line in snoop.popen.stdout:
                if sum(not each["waiting"] for each in json.loads(line)["processes"]) > workers:
                    break
            attach, attach_stall = time.monotonic() - start, worst_fork_ms(bystander)
            start = time.monotonic()
            snoop.signal(signal.SIGINT)
            snoop.popen.stdout.read()
            snoop.finish()
            return attach, attach_stall, time.monotonic() - start, worst_fork_ms(bystander)


def measure_pools(python):
    with Process(find_python("system"), "-S", "-c", BYSTANDER).wait_for("ready") as bystander:
        time.sleep(1)
        print(
            f"The worst fork of a bystander with nothing attached: {worst_fork_ms(bystander):.1f} ms"
        )
        print("mode     workers  attach  worst fork  detach  worst fork")
        for mode, workers in ("sampled", 1), ("sampled", 64), ("exact", 1), ("exact", 64):
            rounds = [attach_to_pool(python, mode, workers, bystander) for _ in range(3)]
            attach, first, detach, second = map(statistics.median, zip(*rounds))
            print(
                f"{mode:8} {workers:7} {attach:5.2f} s {first:8.1f} ms"
                f" {detach:5.2f} s {second:8.1f} ms"
            )


def measure_children(python):
    command = python, "-S", "-c", CHILDREN
    print("\nThe whole life of a child that does nothing")
    print("mode       forked  /bin/true")
    for mode in "untraced", *MODES:
        tracer = (OBJSNOOP, *MODES[mode], "--json", "--") if mode in MODES else ()
        forked, spawned = run(*tracer, *command).printed
        print(f"{mode:8} {forked:5.1f} ms {spawned:7.1f} ms")


def main():
    with tempfile.TemporaryDirectory() as directory:
        # The kernel's work grows with the processes that map the file, so those are only ours.
        python = shutil.copy(find_python("system"), directory)
        measure_pools(python)
        measure_children(python)


if __name__ == "__main__":
    main()
