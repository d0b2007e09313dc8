# SPDX-License-Identifier: BSD-2-Clause
"""What the gate costs a running program, beside tracemalloc and memray.

Usage: overhead.py [--rounds N] [--python NAME] [--only WORKLOAD] [--no-peers]

Two like processes take turns on one core, some milliseconds at a time, and objsnoop is attached to
one of them. The machine's changes of speed hit both alike. In a round each is traced once, so that
their own difference cancels too. Each round has a new pair, because the cost depends on where their
memory happens to lie. A figure is the median of the rounds.
"""

import argparse
import json
import os
import subprocess
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path
from statistics import fmean, geometric_mean, median, quantiles

from harness import OBJSNOOP, Process
from interpreters import WITH_LIBRARIES, find_python

SUITE = {
    "json_round_trips": "json round trips",
    "ast_unparse": "ast.unparse",
    "deepcopy": "deepcopy",
    "fraction_sums": "Fraction sums",
    "jinja2_rendering": "Jinja2 rendering",
    "sympy_expansion": "SymPy expansion",
    "sqlalchemy_on_sqlite": "SQLAlchemy on SQLite",
    "django_requests": "Django requests",
}
APART = {"tight_loop": "Tight loop", "id_calls": "`ids`, 10,000 id() calls a second"}
TRACEMALLOC = "tracemalloc, 1 frame", "tracemalloc, 16 frames"
MEMRAY = "memray, malloc only", "memray, Python allocators"
SEE_OBJECTS = *TRACEMALLOC, MEMRAY[1]

TURNS = 20
TURN_SECONDS = 0.015  # holds its share of samples and collections
SETTLING_TURNS = 40  # the first samples announce code and fault in pages
PEER_SECONDS = 0.15
SAME_HASHES = {"PYTHONHASHSEED": 1}


class Timer(Process):
    def __init__(self, python, workload):
        program = Path(__file__).with_name("_timer.py")
        super().__init__(python, "-B", program, workload, stdout=subprocess.PIPE, env=SAME_HASHES)

    def run(self, seconds, peer=""):
        self.send(f"{seconds} {peer}")
        answer = self.popen.stdout.readline()
        assert answer, self.stderr
        return json.loads(answer)


@dataclass
class Figures:
    ratios: list = field(default_factory=list)
    estimates: list = field(default_factory=list)
    plain: list = field(default_factory=list)
    traced: list = field(default_factory=list)
    peers: dict = field(default_factory=dict)


def take_turns(timer, twin, turns):
    return [(timer.run(TURN_SECONDS), twin.run(TURN_SECONDS)) for _ in range(turns)]


def traced_spell(timer, twin, command, figures):
    """Returns how much slower the traced one was."""
    with Process(OBJSNOOP, command, "--json", "-n", 1, "-i", 0.2, "-p", timer.pid) as tracer:
        os.sched_setaffinity(tracer.pid, [min(os.sched_getaffinity(0))])
        while not tracer.records:
            assert tracer.running, tracer.stderr
            take_turns(timer, twin, 1)
        take_turns(timer, twin, SETTLING_TURNS)
        known = len(tracer.records)
        turns = take_turns(timer, twin, TURNS)
        costs = [record.get("cost", {}).get("slowdown") for record in tracer.records[known:]]
        assert tracer.running, tracer.stderr
        summary = tracer.interrupt().summary
    assert summary["lost"] == 0, summary["losses"]
    assert summary["samples" if command == "top" else "id_calls"] > 0
    figures.estimates += filter(None, costs)
    for traced, plain in turns:
        figures.traced += traced
        figures.plain += plain
    return median(fmean(traced) / fmean(plain) for traced, plain in turns)


def peer_ratio(timer, peer):
    before, under, after = (fmean(timer.run(PEER_SECONDS, each)) for each in ("", peer, ""))
    return under / fmean([before, after])


def measure(python, workload, rounds, peers):
    figures, command = Figures(), "ids" if workload == "id_calls" else "top"
    for _ in range(rounds):
        with Timer(python, workload) as one, Timer(python, workload) as other:
            take_turns(one, other, 1)
            spells = [traced_spell(*pair, command, figures) for pair in permutations((one, other))]
            figures.ratios.append(geometric_mean(spells))
            figures.peers = figures.peers or {peer: peer_ratio(one, peer) for peer in peers}
    return figures


def percent(ratio):
    return f"{ratio - 1:+.1%}"


def print_row(name, ratio, spread="", estimate="", peers=None):
    cells = [
        f"{peers[peer]:.2f}x" if peer in (peers or {}) else "" for peer in TRACEMALLOC + MEMRAY
    ]
    print("|", " | ".join([name, percent(ratio), spread, estimate, *cells]), "|")


def print_figures(name, figures):
    low, _, high = quantiles(figures.ratios, n=4, method="inclusive")
    spread = f"{percent(low)} to {percent(high)}"
    estimate = percent(median(figures.estimates)) if figures.estimates else ""
    print_row(name, median(figures.ratios), spread, estimate, figures.peers)


def print_suite_totals(suite, peers):
    ours = geometric_mean(median(figures.ratios) for figures in suite.values())
    theirs = {
        peer: geometric_mean(figures.peers[peer] for figures in suite.values()) for peer in peers
    }
    print_row("**Geometric mean**", ours, peers=theirs)
    if django := suite.get("django_requests"):
        traced, plain = (quantiles(times, n=100)[-1] for times in (django.traced, django.plain))
        print_row(f"Django p99 ({plain * 1e3:.2f} ms untraced)", traced / plain)
    return ours, theirs


def report(python, options):
    peers = () if options.no_peers else TRACEMALLOC + (MEMRAY if python.has("memray") else ())
    print(f"\nCPython {'.'.join(map(str, python.version))}: CPU time per unit of work\n")
    print("| Workload | objsnoop | Middle half | Its own estimate |", end=" ")
    print(" | ".join(TRACEMALLOC + MEMRAY), "|")
    print("|---" + "|--:" * 7 + "|")
    suite, ours, theirs = {}, None, {}
    for workload in filter(lambda name: name in options.only, SUITE):
        suite[workload] = measure(python, workload, options.rounds, peers)
        print_figures(SUITE[workload], suite[workload])
    if suite:
        ours, theirs = print_suite_totals(suite, peers)
    for workload in filter(lambda name: name in options.only, APART):
        others = peers if workload == "tight_loop" else ()
        print_figures(APART[workload], measure(python, workload, options.rounds, others))
    if theirs:
        best = min((peer for peer in theirs if peer in SEE_OBJECTS), key=theirs.get)
        share = (ours - 1) / (theirs[best] - 1)
        print(f"\nobjsnoop adds {share:.1%} of what the best peer that sees objects adds ({best}).")


parser = argparse.ArgumentParser()
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--python", action="append")
parser.add_argument("--only", nargs="+", default=[*SUITE, *APART])
parser.add_argument("--no-peers", action="store_true")
arguments = parser.parse_args()
for name in arguments.python or WITH_LIBRARIES:
    if found := find_python(name):
        report(found, arguments)
    else:
        print(f"Python {name} is not installed; scripts/get-pythons fetches it.")
