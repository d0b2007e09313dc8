# SPDX-License-Identifier: BSD-2-Clause
"""What serve uses for 100 processes, and whether that stays flat while workers restart."""

import argparse
import statistics
import time
import uuid
from pathlib import Path

from harness import OBJSNOOP, Process, select
from interpreters import find_python
from serving import Server, fetch

# A master whose workers each handle ten requests a second, and are replaced when they end.
SERVICE = """
import copy, json, os, random, sys, time
workers, life = int(sys.argv[1]), float(sys.argv[2])
ORDER = {"lines": [{"sku": n, "tags": ["a", "b"]} for n in range(20)]}

def work():
    random.seed()
    kept, end = [], time.monotonic() + life * random.uniform(0.5, 1.5)
    while time.monotonic() < end:
        kept.append(json.loads(json.dumps(copy.deepcopy(ORDER)))["lines"][0])
        time.sleep(random.uniform(0, 0.2))
    os._exit(0)

for _ in range(workers):
    os.fork() or work()
print("ready")
while os.wait():
    os.fork() or work()
"""
PROCESSES = 100


def kernel_memory(pid):
    """BPF maps and programs, which RSS shows only where they are mapped."""
    lines = (line for info in Path(f"/proc/{pid}/fdinfo").iterdir() for line in lines_of(info))
    return sum(int(line.split()[1]) for line in lines if line.startswith("memlock:"))


def lines_of(path):
    try:
        return path.read_text().splitlines()
    except OSError:
        return []


def measure(title, python, seconds, life):
    token = uuid.uuid4().hex
    with Process(python, "-c", SERVICE, PROCESSES - 1, life, token) as service:
        service.wait_for("ready")
        start = time.monotonic()
        with Process(OBJSNOOP, "serve", "--listen", "0", "--match", token) as process:
            server = Server(process)
            server.wait_for("processes", lambda count: count >= PROCESSES - 5)
            print(f"{title}; attached in {time.monotonic() - start:.1f} s")
            time.sleep(5)
            start, cpu, readings = time.monotonic(), server.value("own_cpu_seconds_total"), []
            while time.monotonic() < start + seconds:
                time.sleep(min(5, seconds / 12))
                assert fetch(server.port, "/debug/pprof/allocs")[0] == 200
                readings.append(server.value("own_resident_bytes") / 1e6)
            cpu = (server.value("own_cpu_seconds_total") - cpu) / (time.monotonic() - start)
            quarters = [
                readings[len(readings) * n // 4 : len(readings) * (n + 1) // 4] for n in range(4)
            ]
            print(f"  {cpu:.1%} of one core; RSS by quarter", end=" ")
            print(", ".join(f"{statistics.mean(quarter):.1f}" for quarter in quarters), end=" MB; ")
            print(f"BPF memory {kernel_memory(process.pid) / 1e6:.0f} MB")
            descriptors = len(list(Path(f"/proc/{process.pid}/fd").iterdir()))
            print(
                f"  {server.value('processes'):.0f} processes, {descriptors} descriptors,", end=" "
            )
            losses = select(server.samples(), name="lost_total")
            lost = [f"{loss['value']:.0f} {loss['cause']}" for loss in losses if loss["value"]]
            print(f"lost {' and '.join(lost) or 0},", end=" ")
            print(f"refused {server.value('refused_processes_total'):.0f}", end=", ")
            start = time.monotonic()
            process.interrupt()
            print(f"detached in {time.monotonic() - start:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="system")
    parser.add_argument("--steady", type=int, default=30, metavar="SECONDS")
    parser.add_argument("--soak", type=int, default=120, metavar="SECONDS", help="1200 in full")
    options = parser.parse_args()
    python = find_python(options.python)
    if options.steady:
        measure(f"{PROCESSES} processes for {options.steady} s", python, options.steady, 1e6)
    if options.soak:
        title = f"{PROCESSES} processes for {options.soak} s, with two restarts a second"
        measure(title, python, options.soak, 50)


if __name__ == "__main__":
    main()
