# SPDX-License-Identifier: BSD-2-Clause
"""Holders where people already are: in top, in recordings and in collisions."""

import re

import pytest
from harness import OBJSNOOP, line_of, objsnoop, select, total
from interpreters import ROOT

CASES = ROOT / "tests/e2e/cases"
MODES = pytest.mark.parametrize("mode", [[], ["--exact"]], ids=["gate", "exact"])

PRICING = """
    QUOTES = {}
    SEEN = set()

    class Customer:
        pass

    def quote(customer):
        return QUOTES.setdefault(id(customer), 7)  # <- quote

    def see(customer):
        SEEN.add(id(customer))  # <- see
"""


def holders_of(summary):
    return {finding["stale_int"]["holder"] for finding in summary["findings"] if finding["app"]}


@pytest.mark.parametrize(
    "mode, call, holder",
    [([], "quote", "a key in pricing.QUOTES"), (["--exact"], "see", "a member of pricing.SEEN")],
    ids=["gate", "exact"],
)
def test_a_short_program_names_the_holder_of_its_stale_int(some_python, script, mode, call, holder):
    script(PRICING, "pricing.py")
    app = script(f"import pricing\nfor _ in range(5): pricing.{call}(pricing.Customer())")
    assert f"still {holder}" in objsnoop("ids", *mode, "--", some_python, app).stdout


def test_the_holder_is_that_of_the_stale_int_and_not_of_an_equal_one(one_python, script):
    app = script("""
        class Thing: pass
        first = Thing()
        saved = id(first)
        del first
        second = Thing()
        fresh = {id(second): None}
        assert saved in fresh
    """)
    summary = objsnoop("ids", "--json", "--", one_python, app).summary
    assert holders_of(summary) == {"held by __main__.saved"}


def test_the_holder_is_told_while_the_process_runs(some_python, script, target, spawn):
    script(PRICING, "pricing.py")
    app = script("""
        import itertools, pricing, time
        for round in itertools.count():
            pricing.quote(pricing.Customer())
            if round == 1000:  # the cache has every address that is going to come
                print("ready")
            time.sleep(0.01 * (round > 1000))
    """)
    ids = spawn(OBJSNOOP, "ids", "--json", "--overhead", 100, "-p", target(some_python, app).pid)
    ids.wait_for(lambda: select(ids.records, record="holder"))
    assert holders_of(ids.interrupt().summary) == {"a key in pricing.QUOTES"}


def attach_and_run(spawn, process, mode):
    ids = spawn(OBJSNOOP, "ids", "--json", "-i", "0.1", *mode, "-p", process.pid)
    ids.wait_for('"interval"')
    process.send()
    process.wait_for("hits")
    return ids.interrupt().summary, int(re.search(r"hits (\d+)", process.stdout)[1])


WARM_CACHE = """
    import pricing, sys
    kept = [pricing.Customer() for _ in range(400)]
    for customer in kept:
        pricing.quote(customer)
    del customer
    original = set(map(hex, pricing.QUOTES))
    {before}
    print("ready")
    sys.stdin.readline()
    {after}
    fresh = [pricing.Customer() for _ in range(600)]
    hits = sum(hex(id(customer)) in original for customer in fresh)  # <- site
    print("hits", hits)
    sys.stdin.readline()
"""


@MODES
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_cache_filled_before_the_attach_is_not_reported_clean(
    some_python, script, target, spawn, mode, when
):
    """Its objects die either before the attach, or after it."""
    script(PRICING, "pricing.py")
    app = script(WARM_CACHE.format(**{"before": "", "after": "", when: "del kept[::2]"}))
    summary, hits = attach_and_run(spawn, target(some_python, app), mode)
    assert hits > 100
    assert total(summary["sites"], "collisions", file="app.py", line=line_of(app)) == hits
    assert all(finding["from_scan"] for finding in summary["findings"] if finding["app"])
    assert holders_of(summary) == {"a key in pricing.QUOTES"}


@MODES
def test_ids_of_objects_that_still_live_are_no_collisions(some_python, script, target, spawn, mode):
    script(PRICING, "pricing.py")
    app = script(WARM_CACHE.format(before="", after="again = [id(one) for one in kept]"))
    summary, hits = attach_and_run(spawn, target(some_python, app), mode)
    assert hits == summary["collisions"] == summary["reuses"] == 0
    assert total(summary["sites"], "shared", file="app.py") == 400


@pytest.mark.parametrize(
    "before, after",
    [
        ("del kept[::2]", "pricing.QUOTES.clear()"),
        (
            "low = min(pricing.QUOTES); pricing.QUOTES = dict.fromkeys(range(low, low + 30000));"
            "del kept[::2], low",
            "",
        ),
    ],
    ids=["cleared-cache", "plain-numbers"],
)
def test_the_scan_invents_no_collision(one_python, script, target, spawn, before, after):
    script(PRICING, "pricing.py")
    app = script(WARM_CACHE.format(before=before, after=after))
    summary, hits = attach_and_run(spawn, target(one_python, app), [])
    assert hits > 100
    assert summary["collisions"] == 0


@MODES
def test_a_cache_on_a_method_leads_to_its_holder(some_python, mode):
    case = CASES / "c_lru_cache_on_method.py"
    result = objsnoop("top", "--json", *mode, "--", some_python, case)
    (row,) = select(
        result.summary["sites"], file=case.name, line=line_of(case), type=result.printed["type"]
    )
    assert re.match(r"__main__\.\w+\.\w+ -> functools._lru_cache_wrapper.cache ", row["held_by"])


@MODES
def test_a_buffer_leads_to_its_owner(some_python, script, mode):
    app = script("""
        import array, collections
        LIST = [None] * 2_000_000  # <- LIST
        DICT = dict.fromkeys(range(200_000))  # <- DICT
        SET = set(DICT)  # <- SET
        DEQUE = collections.deque(LIST)  # <- DEQUE
        BYTES = bytearray(20_000_000)  # <- BYTES
        ARRAY = array.array("q", [0]) * 2_000_000  # <- ARRAY
    """)
    sites = objsnoop("top", "--json", *mode, "--", some_python, app).summary["sites"]
    owners = {"LIST": "list", "DICT": "dict", "SET": "set", "DEQUE": "collections.deque"}
    for name, kind in {**owners, "BYTES": "bytearray", "ARRAY": "array.array"}.items():
        (row,) = select(sites, file="app.py", line=line_of(app, f"# <- {name}"), type="<buffer>")
        assert row["held_by"] == f"__main__.{name} -> {kind}"


def test_what_is_kept_after_a_larger_heap_was_freed_has_its_holder(one_python, script, spawn):
    app = script("""
        import os, sys
        class Kept: pass
        passing = [bytes(1000) for _ in range(50_000)]
        print("ready")
        while not os.path.exists(sys.argv[1]):
            __import__("time").sleep(0.01)
        del passing
        KEPT = [Kept() for _ in range(100_000)]
    """)
    go = app.with_name("go")
    top = spawn(OBJSNOOP, "top", "--json", "-i", "0.2", "--", one_python, app, go)
    top.wait_for("__main__.passing")
    go.touch()
    (row,) = select(top.finish().summary["sites"], type="Kept")
    assert row["held_by"] == "__main__.KEPT -> list[100,000] -> Kept"


SERVICE = """
    import io, sys, time
    import django
    from django.conf import settings
    from django.core.handlers.wsgi import WSGIHandler

    settings.configure(ROOT_URLCONF="orders", ALLOWED_HOSTS=["*"], SECRET_KEY="test")
    django.setup()
    application = WSGIHandler()
    print("ready")
    while True:
        environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/", "SERVER_NAME": "localhost",
                   "SERVER_PORT": "80", "wsgi.input": io.BytesIO(), "wsgi.url_scheme": "http"}
        application(environ, lambda *_: None).close()
        time.sleep(0.001)
"""
ORDERS = """
    from django.http import HttpResponse
    from django.urls import path

    AUDIT = []

    def index(request):
        AUDIT.append(request)
        return HttpResponse("ok")

    urlpatterns = [path("", index)]
"""
AUDIT_PATH = r"orders\.AUDIT -> list\[[\d,]+\] -> WSGIRequest"


def test_a_django_leak_leads_to_its_list(library_python, script, target, spawn, tmp_path):
    script(ORDERS, "orders.py")
    service = target(library_python, script(SERVICE))
    top = spawn(OBJSNOOP, "top", "--json", "-i", "0.5", "-p", service.pid)
    top.wait_for("orders.AUDIT")
    rows = top.interrupt().summary["sites"]
    row = next(row for row in rows if re.match(AUDIT_PATH, row.get("held_by") or ""))
    (found,) = objsnoop("inspect", row["example"], "--json", "-p", service.pid).records
    assert found["type"] == row["type"]

    heap = objsnoop("heap", "--json", "--type", "WSGIRequest", "-p", service.pid).summary
    assert re.fullmatch(AUDIT_PATH, heap["types"][0]["holders"][0]["path"])

    recording = tmp_path / "leak.snoop"
    objsnoop("record", "-d", "3", "-i", "0.2", "-o", recording, "-p", service.pid)
    assert re.search(AUDIT_PATH, objsnoop("report", "--leaks", recording).stdout)
