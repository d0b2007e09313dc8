# SPDX-License-Identifier: BSD-2-Clause
"""How long objsnoop heap takes and how much memory it needs, on 5 million objects and on more.

Usage: heap.py [MILLIONS...]. The sizes after the first are tried if the machine has the memory.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

from harness import OBJSNOOP, Process
from interpreters import REPRESENTATIVE, find_python

BYTES_PER_OBJECT = 200  # in the target and in objsnoop together, generously

TARGET = """
import gc, random, sys
gc.disable()

class Order:
    def __init__(self, n):
        self.number, self.name, self.lines = n + 2000, "order %d" % n, [n + 0.5]

def orders(count):
    return [Order(n) for n in range(count // 5)]

def rows(count):
    return {n + 2000: {"name": "row %d" % n, "at": (n + 0.5, None)} for n in range(count // 5)}

def shuffled(count):
    parts = [[n + 0.5, "part %d" % n] for n in range(count // 4)]
    random.Random(1).shuffle(parts)
    return [(part,) for part in parts]

def floats(count):
    return [n + 0.5 for n in range(count)]

KEPT = globals()[sys.argv[1]](int(sys.argv[2]))
print("ready")
sys.stdin.readline()
"""


def measure(python, shape, millions):
    with Process(python, "-c", TARGET, shape, int(millions * 1e6)) as target:
        target.wait_for("ready", timeout=900)
        with tempfile.TemporaryFile() as out:
            start = time.monotonic()
            command = [OBJSNOOP, "heap", "--json", "-p", str(target.pid)]
            heap = subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(heap.pid, 0)
            seconds = time.monotonic() - start
            heap.returncode = os.waitstatus_to_exitcode(status)
            assert heap.returncode == 0
            out.seek(0)
            count = json.load(out)["count"]
    assert count >= millions * 1e6
    cpu = usage.ru_utime + usage.ru_stime
    print(
        f"{python.name:8} {shape:9} {count:12,} {seconds:8.2f} {cpu:8.2f}"
        f" {usage.ru_maxrss / 1024:8.0f} {cpu / count * 1e9:10.0f}",
        flush=True,
    )


def available_bytes():
    with open("/proc/meminfo") as lines:
        return next(int(line.split()[1]) * 1024 for line in lines if "MemAvailable" in line)


def main():
    sizes = [float(word) for word in sys.argv[1:]] or [5, 50]
    pythons = list(filter(None, map(find_python, REPRESENTATIVE)))
    print("python   heap           objects  seconds    CPU s      MiB  ns/object")
    for python in pythons:
        for shape in "orders", "rows", "shuffled", "floats":
            measure(python, shape, sizes[0])
    for millions in sizes[1:]:
        for shape, share in ("orders", 1), ("floats", 0.5):
            if millions * 1e6 * BYTES_PER_OBJECT * share > available_bytes():
                print(f"skipped {millions:g} million {shape}: not enough memory")
            else:
                measure(pythons[0], shape, millions)


main()
