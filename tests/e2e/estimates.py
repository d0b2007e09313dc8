# SPDX-License-Identifier: BSD-2-Clause
"""Holds sampled figures against exact counts of the same work, for tests and benchmarks."""

from collections import Counter
from dataclasses import dataclass

from harness import OBJSNOOP, Process
from interpreters import ROOT

KNOWN_WORK = ROOT / "tests/e2e/workloads/known_work.py"
WORKLOADS = "periodic", "libraries", "phases"
SAMPLES = 20_000
EXACT_ROUNDS = 10
LARGE_LINE = 0.05
SAMPLES_FOR_A_RATE = 2500


def trace(python, workload, rounds, *flags):
    """Attaches after the warm-up, so that there is no start-up allowance."""
    with Process(python, KNOWN_WORK, workload, rounds, env={"PYTHONHASHSEED": 0}) as app:
        app.wait_for("ready")
        with Process(OBJSNOOP, "top", "--json", "-i", "0.2", *flags, "-p", app.pid) as tracer:
            tracer.wait_for('"interval"')
            app.finish()
            summary = tracer.finish().summary
    assert summary["lost"] == 0, summary["losses"]
    return summary


def births_by_line(summary):
    births = Counter()
    for row in summary["sites"]:
        births[row["file"], row["line"]] += row["born"]
    return births


def hit_rate(row):
    return row["freelist_hits"] / row["freelist_births"]


@dataclass
class Errors:
    samples: int
    total: float  # these two are relative
    worst_line: float
    worst_hit_rate: float  # and these are differences of shares
    temporaries: float
    lines: int
    types: int


def compare(python, workload, overhead=20, samples=SAMPLES):
    """Exact mode is too slow for all the rounds, but they are alike, so a few are scaled up."""
    exact = trace(python, workload, EXACT_ROUNDS, "--exact")
    rounds = 300
    while (sampled := trace(python, workload, rounds, "--overhead", overhead))["samples"] < samples:
        rounds = round(rounds * min(1.25 * samples / sampled["samples"], 30))
    scale = rounds / EXACT_ROUNDS

    found = births_by_line(sampled)
    lines = [
        abs(found[line] / (births * scale) - 1)
        for line, births in births_by_line(exact).items()
        if births > LARGE_LINE * exact["born"]
    ]
    exact_types = {row["type"]: row for row in exact["types"]}
    rates = [
        abs(hit_rate(row) - hit_rate(exact_types[row["type"]]))
        for row in sampled["types"]
        if row["freelist_births"] and row["samples"] >= SAMPLES_FOR_A_RATE
    ]
    return Errors(
        samples=sampled["samples"],
        total=abs(sampled["born"] / (exact["born"] * scale) - 1),
        worst_line=max(lines, default=0),
        worst_hit_rate=max(rates, default=0),
        temporaries=abs(
            sampled["temporary"] / sampled["born"] - exact["temporary"] / exact["born"]
        ),
        lines=len(lines),
        types=len(rates),
    )
