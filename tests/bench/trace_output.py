# SPDX-License-Identifier: BSD-2-Clause
"""What it costs objsnoop itself to write the event stream, beside only counting the same events."""

import os
import statistics
from pathlib import Path

from harness import OBJSNOOP, Process
from interpreters import find_python

ROUNDS = 3
OBJECTS = 500_000
COMMANDS = ["top", "--exact"], ["trace"], ["trace", "--json"]
WORKER = f"""
from itertools import repeat

def work(x=None):
    for _ in repeat(None, {OBJECTS}):
        pair = (x, x)

input("ready")
work()
input("done")
"""


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def ns_per_event(command):
    """The CPU time of objsnoop's main thread for one birth or death."""
    program = find_python("system"), "-S", "-c", WORKER
    with Process(OBJSNOOP, *command, "-o", os.devnull, "--", *program) as snoop:
        before = cpu_ns(snoop.wait_for("ready").pid)
        snoop.send()
        return (cpu_ns(snoop.wait_for("done").pid) - before) / (2 * OBJECTS)


def main():
    rounds = [[ns_per_event(command) for command in COMMANDS] for _ in range(ROUNDS)]
    medians = [statistics.median(row[i] for row in rounds) for i in range(len(COMMANDS))]
    print("\n## Writing the event stream\n")
    print("| Command | ns of objsnoop's CPU per event | Events per CPU second | Beside top |")
    print("| --- | --- | --- | --- |")
    for i, ns in enumerate(medians):
        name = " ".join(COMMANDS[i])
        print(f"| `{name}` | {ns:.0f} | {1e9 / ns:,.0f} | {ns / medians[0]:.1f}x |")


if __name__ == "__main__":
    main()
