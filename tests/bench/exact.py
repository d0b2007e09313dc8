# SPDX-License-Identifier: BSD-2-Clause
"""What exact mode costs and sees: start-up, probe hits, memory, and bpftrace beside it."""

import contextlib
import ctypes
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import OBJSNOOP, Process, run, total
from interpreters import REPRESENTATIVE, compile_c, find_python

ROUNDS = 3
LOOP = 100_000

# Runs each line of its input, and prints the CPU time that it took.
WORKER = '''
import ast, sys, textwrap, time
from itertools import repeat

SOURCE = """
def tight(count, x=None):
    for _ in repeat(None, count):
        pair = (x, x)

def deep(count, depth=28):
    return deep(count, depth - 1) if depth > 1 else tight(count)
"""
exec(SOURCE)
library = {"repeat": repeat}
exec(compile(SOURCE, "/site-packages/library.py", "exec"), library)
tree = ast.parse(open(textwrap.__file__).read())
kept = []

def unparse(count):
    for _ in range(count):
        ast.unparse(tree)

def below_30_frames(count):
    library["deep"](count)

def keep(count):
    kept.extend(object() for _ in repeat(None, count))

def mixed(count, x=1.5):
    for n in range(1000, 1000 + count // 5):
        made = (n, [x * x], "ab" * (n % 2 + 2))

def forever():
    while True:
        tight(100)
        time.sleep(0.001)

print("ready")
for line in sys.stdin:
    start = time.thread_time_ns()
    exec(line)
    print("took", time.thread_time_ns() - start)
'''


class Worker(Process):
    """Runs on a private copy of the interpreter: it is new to objsnoop, and bpftrace, which probes
    every user of a file, reaches no other process."""

    def __init__(self, python):
        self.directory = tempfile.TemporaryDirectory()
        self.executable = shutil.copy(python, self.directory.name)
        env = {"PYTHONHOME": python.path.parents[1]}
        super().__init__(self.executable, "-S", "-c", WORKER, env=env)
        self.wait_for("ready")

    def ns(self, code):
        done = self.stdout.count("took")
        self.send(code)
        return int(self.wait_for("took", done + 1, timeout=600).stdout.split()[-1])

    def best_ns(self, code):
        return min(self.ns(code) for _ in range(ROUNDS))

    def close(self):
        super().close()
        self.directory.cleanup()


@contextlib.contextmanager
def traced(worker):
    with Process(OBJSNOOP, "top", "--exact", "--json", "-p", worker.pid) as snoop:
        yield snoop.wait_for(lambda: snoop.records)


def print_table(title, heading, rows):
    print(f"\n### {title}\n")
    for row in heading, ["---"] * len(heading), *rows:
        print("|", " | ".join(map(str, row)), "|")


def first_event_ms(python):
    with Worker(python) as worker:
        worker.send("forever()")
        start = time.perf_counter()
        command = OBJSNOOP, "trace", "--json", "-p", worker.pid
        with Process(*command, stdout=subprocess.PIPE) as snoop:
            assert snoop.popen.stdout.readline(), snoop.stderr
            return (time.perf_counter() - start) * 1000


def hits_of(code, worker, snoop):
    """As the kernel counts them. Counting has a cost, so it is off while we time."""

    def runs():
        text = ""
        for path in Path(f"/proc/{snoop.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                text += path.read_text()
        return sum(map(int, re.findall(r"run_cnt:\s+(\d+)", text)))

    counting = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    before = runs()
    worker.ns(code)
    os.close(counting)
    return runs() - before


def own_estimate(snoop, known):
    """Over the intervals after the first known ones, and the one that is still open."""
    snoop.wait_for('"interval"', count=len(snoop.records) + 1)
    costs = [record["cost"] for record in snoop.records[known:]]
    cpu, probes = total(costs, "cpu_seconds"), total(costs, "probe_seconds")
    return f"{cpu / (cpu - probes):.0f}x" if cpu > probes else "none"


def cost_rows(python):
    program = compile_c(Path(__file__).with_name("empty_uprobe.c").resolve(), "empty", "-lbpf")
    work = {
        "tightest loop": f"tight({LOOP})",
        "ast.unparse": "unparse(6)",
        "deep": f"below_30_frames({LOOP})",
    }
    with Worker(python) as worker:
        bare = {name: worker.best_ns(code) for name, code in work.items()}
        with traced(worker) as snoop:
            added, said = {}, {}
            for name, code in work.items():
                known = len(snoop.records)
                added[name] = worker.best_ns(code) - bare[name]
                said[name] = own_estimate(snoop, known)
            hits = {name: hits_of(code, worker, snoop) for name, code in work.items()}
            worker.ns(f"tight({10 * LOOP})")
            lost = snoop.interrupt().summary["lost"]
    empty = min(float(run(program).stdout) for _ in range(ROUNDS))

    cost = {name: added[name] / hits[name] for name in work}
    # The two loops differ only in how far each birth's stack has to be walked.
    cost["deep"] = cost["tightest loop"] + (added["deep"] - added["tightest loop"]) / LOOP
    for name, ns in cost.items():
        label = "a birth under 30 frames" if name == "deep" else f"mean hit, {name}"
        slowdown = f"{1 + added[name] / bare[name]:.0f}x"
        times = f"{ns:.0f}", f"{empty:.0f}", f"{ns / empty:.2f}x"
        yield python.name, label, *times, slowdown, said[name], lost


def memory_rows(python):
    def peak():
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{snoop.pid}/status").read_text())[1])

    with Worker(python) as worker, traced(worker) as snoop:
        worker.ns(f"tight({5 * LOOP})")  # touches all of the ring
        base, alive = peak(), 0
        yield 0, f"{base / 1024:.0f}", "", total(snoop.records, "lost")
        for wanted in 1_000_000, 10_000_000:
            worker.ns(f"keep({wanted - alive})")
            alive, reports = wanted, len(snoop.records)
            snoop.wait_for('"interval"', count=reports + 2)
            each = round((peak() - base) * 1024 / alive)
            yield f"{alive:,}", f"{peak() / 1024:.0f}", each, total(snoop.records, "lost")


def share_row(python):
    """mixed(count) makes count objects: as many ints, floats, lists, strs and tuples."""
    count, symbols = 5 * LOOP, ("_Py_NewReference", "PyObject_Malloc", "_Py_Dealloc")
    with Worker(python) as worker:
        with traced(worker) as snoop:
            worker.ns(f"mixed({count})")
            seen = [total(snoop.interrupt().summary["sites"], "born", function="mixed")]
        probes = [f"uprobe:{worker.executable}:{name} {{ @{name} = count(); }}" for name in symbols]
        with Process("bpftrace", "-e", " ".join(probes) + ' i:ms:100 { printf("on\\n"); }') as peer:
            peer.wait_for("on\n")
            worker.ns(f"mixed({count})")
            counts = dict(re.findall(r"@(\w+): (\d+)", peer.interrupt().stdout))
    seen += [int(counts.get(name, 0)) for name in symbols]
    return python.name, *(f"{number / count:.1%}" for number in seen)


def main():
    pythons = [python for python in map(find_python, sys.argv[1:] or REPRESENTATIVE) if python]
    print("\n## Exact mode")
    print_table(
        "From start to first event, on an interpreter not seen before",
        ("Python", f"ms, median of {ROUNDS}"),
        [(p.name, round(statistics.median(map(first_event_ms, [p] * ROUNDS)))) for p in pythons],
    )
    print_table(
        "Cost of a probe hit",
        ("Python", "Hit", "ns", "Empty uprobe, ns", "Ratio", "Slowdown", "Own estimate", "Lost"),
        [row for python in pythons for row in cost_rows(python)],
    )
    print_table(
        f"Memory of objsnoop (Python: {pythons[0].name})",
        ("Live objects", "Peak resident, MiB", "Bytes per object", "Lost events"),
        memory_rows(pythons[0]),
    )
    print_table(
        f"Share seen of {5 * LOOP:,} objects, beside a bpftrace count() on each symbol",
        ("Python", "objsnoop", "`_Py_NewReference`", "`PyObject_Malloc`", "`_Py_Dealloc`"),
        map(share_row, pythons),
    )


if __name__ == "__main__":
    main()
