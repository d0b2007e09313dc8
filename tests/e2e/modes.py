# SPDX-License-Identifier: BSD-2-Clause
"""Traces workloads/shop.py in each of the three ways, and checks the count."""

from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from harness import OBJSNOOP, line_of, select, total, wait_until

SHOP = Path(__file__).parent / "workloads/shop.py"


@dataclass(frozen=True)
class Mode:
    name: str
    arguments: tuple
    scale: int = 1
    interval: str = "100ms"

    @property
    def env(self):
        return {"SHOP_SCALE": self.scale, "PYTHONPATH": SHOP.parent, "PYTHONDONTWRITEBYTECODE": 1}

    def command(self, *arguments, program=OBJSNOOP):
        return [program, *self.arguments, "--json", "-i", self.interval, *arguments]

    def for_launch(self):
        """A launched program has every birth sampled at first, so it needs no more work."""
        return replace(self, scale=1, interval="1h")

    def attach(self, spawn, pid, *flags, before=(), program=OBJSNOOP):
        snoop = spawn(*before, *self.command("-p", pid, *flags, program=program))
        return snoop.wait_for(lambda: snoop.records)

    def check(self, summary, work, abrupt=False):
        """The summary shows this much work, and no gap. An abrupt end has no last reading."""
        assert not summary["losses"], summary["losses"]
        if self.name == "ids":
            site = {"file": SHOP.name, "line": line_of(SHOP)}
            assert total(summary["sites"], "id_calls", **site) == work
            return
        (orders,) = select(summary["types"], type="Order")
        error = 0 if self.name == "exact" else max(0.1, 5 * orders["born_error"] / orders["born"])
        assert error < 0.7, "too few samples to tell"
        assert orders["born"] == pytest.approx(work * self.scale, rel=error, abs=0)
        assert summary["exact"] or self.name == "sampled" or abrupt


EXACT = Mode("exact", ("top", "--exact"))
IDS = Mode("ids", ("ids", "--overhead", "100"))
SAMPLED = Mode("sampled", ("top", "--overhead", "20"), scale=2000)

every_mode = pytest.mark.parametrize("mode", [EXACT, IDS, SAMPLED], ids=lambda mode: mode.name)
both_modes = pytest.mark.parametrize("mode", [EXACT, IDS], ids=lambda mode: mode.name)


def traced(snoop):
    """The processes whose every event objsnoop saw at its last report."""
    reports = select(snoop.records, record="interval")
    processes = reports[-1]["processes"] if reports else []
    return {each["pid"] for each in processes if each["running"] and not each["waiting"]}


def warm_up(snoop, pids, nudge):
    """The gate starts at a process's next birth, which nudge() brings about."""

    def ready():
        assert snoop.running, snoop.stderr
        nudge()
        return traced(snoop) >= set(pids)

    wait_until(ready, f"objsnoop to trace {pids}")


def ask(shop, request):
    """Has a running shop.py do something, and returns the pid that did it."""
    lines = shop.stdout.count("\n")
    shop.send(request)
    shop.wait_for(lambda: shop.stdout.count("\n") > lines)
    return int(shop.stdout.split()[-1])


def check_attached(mode, spawn, shop, pid, **options):
    """Traces a running shop.py and a child that it then forks. Returns the summary."""
    snoop = mode.attach(spawn, pid, **options)
    warm_up(snoop, [pid], lambda: ask(shop, "work 0"))
    ask(shop, "work 300")
    ask(shop, "fork 200")
    summary = snoop.interrupt().summary
    mode.check(summary, 500)
    assert len(summary["pids"]) == 2
    return summary


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return {int(child) for each in lists for child in each.read_text().split()}


def state_of(pid):
    """R, S, T for stopped, Z and so on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
