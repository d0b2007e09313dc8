# SPDX-License-Identifier: BSD-2-Clause
"""Real library code, counted by objsnoop from outside and by native/oracle.c from inside."""

import json
from collections import Counter

import pytest
from harness import count_exactly, line_of, objsnoop, run, select
from interpreters import ROOT, WITH_GIL, find_python

# This is the only app code, so one row of app_sites has all that oracle.call() counts.
COUNT_BIRTHS = """
    import gc, json, sys
    import library_work, oracle

    if sys.argv[1] == "inside":
        oracle.install()
    work = getattr(library_work, sys.argv[2])
    gc.collect()
    oracle.call(work)  # <- site
    print(json.dumps(oracle.counts()))
"""

COUNT_IDS = """
    import sys, oracle

    calls = []

    def audit(event, arguments):
        if event == "builtins.id":
            caller = sys._getframe(1)
            calls.append((caller.f_code.co_filename, caller.f_lineno, oracle.repeats(arguments[0])))

    def main():
        import json, library_work
        for name in "json", "ast", "deepcopy", "asyncio":
            getattr(library_work, "use_" + name)()
        print(json.dumps(calls))

    oracle.install()
    sys.addaudithook(audit)
    oracle.call(main)
"""


@pytest.fixture
def env(python, script):
    work = (ROOT / "tests/e2e/workloads/library_work.py").read_text()
    installed = script(work, "site-packages/library_work.py")
    path = f"{python.extension('oracle.c')}:{installed.parent}"
    return {"PYTHONPATH": path, "PYTHONHASHSEED": 0, "PYTHONDONTWRITEBYTECODE": 1}


@pytest.mark.parametrize("work", ["json", "ast", "deepcopy", "asyncio"])
def test_births_and_freelist_hits_by_type(python, work, script, env):
    # Two runs: the oracle's wrapper would take the traced one off the inlined allocator paths.
    app = script(COUNT_BIRTHS)
    # The oracle cannot hook Debian's libpython, but the executable is the same Python.
    twin = find_python("system") if python.name == "shared" else python
    truth = json.loads(run(twin, "-S", app, "inside", f"use_{work}", env=env).stdout)
    command = python, "-S", app, "traced", f"use_{work}"
    summary = count_exactly("--", *command, env=env).summary

    born, hits = Counter(), Counter()
    for row in select(summary["app_sites"], file=app, line=line_of(app)):
        born[row["type"]] += row["born"]
        hits[row["type"]] += row["freelist_hits"]
    assert sum(born.values()) > 3000
    assert dict(+born) == {name: counts["born"] for name, counts in truth.items()}

    true_hits = {name: counts["freelist_hits"] for name, counts in truth.items()}
    errors = {name: hits[name] - count for name, count in true_hits.items() if hits[name] != count}
    assert sum(map(abs, errors.values())) <= 0.001 * sum(true_hits.values()), errors


@pytest.mark.pythons(*(name for name in WITH_GIL if name != "shared"))
def test_id_calls_and_repeats_by_line(python, script, env):
    result = objsnoop("ids", "--exact", "--json", "--", python, "-S", script(COUNT_IDS), env=env)

    true_calls, true_repeats, calls, repeats = Counter(), Counter(), Counter(), Counter()
    for file, line, repeated in result.printed:
        true_calls[file, line] += 1
        true_repeats[file, line] += repeated
    for site in result.summary["sites"]:
        calls[site["file"], site["line"]] += site["id_calls"]
        repeats[site["file"], site["line"]] += site["reuses"] + site["collisions"]
    assert sum(true_repeats.values()) > 100
    assert calls == true_calls
    assert +repeats == +true_repeats
    assert result.summary["id_calls"] == len(result.printed)
