# SPDX-License-Identifier: BSD-2-Clause
"""Reports of recordings whose contents are known."""

import collections
import contextlib
import gzip
import random
import re
import shutil
import sqlite3

import pytest
from harness import objsnoop, run, select, total
from interpreters import ROOT
from recordings import Recording, report

pytestmark = pytest.mark.unprivileged
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")

MAIN, VIEW = ("/srv/shop/main.py", "main", 5), ("/srv/shop/views.py", "search", 38)
COPY = ("/usr/lib/python3.12/copy.py", "deepcopy", 140)
FORMAT_1 = ROOT / "tests/e2e/data/format-1.db"


@pytest.fixture
def shop(tmp_path):
    """Twenty seconds of churn, a leak, and a cache that is full after five."""
    recording = Recording()
    churn = recording.stack(MAIN, VIEW, COPY)
    leak = recording.stack(MAIN, ("/srv/shop/audit.py", "log", 9))
    slow = recording.stack(MAIN, ("/srv/shop/audit.py", "log", 10))
    cache = recording.stack(MAIN, ("/srv/shop/prices.py", "quote", 48))
    for second in range(20):
        recording.add(second, churn, "dict", 1000 + second, temporary=900)
        recording.add(second, leak, "Request", 50, died=0, size=200)
        recording.add(second, slow, "str", 70, died=0, size=10)
        recording.add(second, cache, "Quote", 400, died=0 if second < 5 else 400)
    holder = recording.name("audit.LOG -> list[1,000] -> Request")
    recording.rows["holders"].append((leak, recording.name("Request"), holder, 7, 0x7F00AB00))
    return recording.write(tmp_path / "shop.db")


def edit(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {script}")


def refusal(*arguments, status=1):
    result = objsnoop("report", *arguments, status=status)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    return result.stderr


def test_totals_by_line_app_line_type_and_process(shop):
    summary = report(shop, "--by", "pid")
    churn = sum(range(1000, 1020))
    assert (summary["exact"], summary["seconds"], summary["pids"]) == (True, 20, [7])
    assert total(summary["sites"], "born", file="copy.py", line=140, type="dict") == churn
    assert total(summary["app_sites"], "bytes", file="views.py", line=38) == 100 * churn
    assert total(summary["types"], "alive", type="Quote") == 2000
    assert total(summary["by_pid"], "born", pid=7) == churn + 20 * (50 + 70 + 400)
    assert re.search(
        r"dict +shop/views.py:38 search +copy.deepcopy", objsnoop("report", shop).stdout
    )


def test_a_range_counts_its_own_births_and_all_that_is_alive(shop):
    summary = report(shop, "--from", "3s", "--to", "7")
    assert (summary["from"], summary["to"], summary["seconds"]) == (3, 7, 4)
    assert total(summary["types"], "born", type="dict") == 1003 + 1004 + 1005 + 1006
    assert total(summary["types"], "alive", type="Request") == 7 * 50
    assert (
        "covers 3.0 s to 5.0 s" in objsnoop("report", shop, "--from", "3.5", "--to", "4.5").stdout
    )
    assert "only 20.0 s long" in refusal(shop, "--from", "1m")


def test_leaks_are_ranked_and_a_cache_is_told_apart(shop):
    leaks = report(shop, "--leaks")["leaks"]
    assert [(leak["type"], leak["trend"]) for leak in leaks] == [
        ("Request", "growing"),
        ("str", "growing"),
        ("Quote", "levelled"),
    ]
    assert [leak["bytes_per_minute"] for leak in leaks] == [60 * 50 * 200, 60 * 70 * 10, 0]
    assert (leaks[0]["example"], leaks[0]["pid"], leaks[2]["levelled_at"]) == (0x7F00AB00, 7, 5)
    text = objsnoop("report", shop, "--leaks").stdout
    assert re.search(
        r"\n +\+586 KiB +3000 .* Request +shop/audit.py:9 log +audit.LOG -> list", text
    )
    assert "inspect 0x7f00ab00 -p 7" in text
    assert select(report(shop, "--leaks", "--to", "5")["leaks"], type="Quote", trend="growing")
    assert not select(report(shop, "--leaks", "--from", "8")["leaks"], type="Quote")
    assert "Too short" in objsnoop("report", shop, "--leaks", "--to", "2").stdout


@pytest.mark.parametrize("held", [True, False])
def test_a_leak_with_one_sample_a_line_is_found_and_a_cache_is_not_blamed(tmp_path, held):
    recording = Recording("sampled")
    for second in range(40):
        for root, line in (("audit.LOG", 100 + second), ("prices.CACHE", 200 + second)):
            stack, path = recording.stack((*MAIN[:2], line)), recording.name(f"{root} -> dict")
            recording.add(second, stack, "dict", 5000, died=0, samples=1)
            if root == "prices.CACHE" and second < 30:
                recording.add(second + 10, stack, "dict", 0, died=5000)
            if held:
                recording.rows["holders"].append((stack, recording.name("dict"), path, 7, 64))
    path = recording.write(tmp_path / "a.db")
    summary, text = report(path, "--leaks"), objsnoop("report", path, "--leaks").stdout
    assert summary["total"]["trend"] == "growing"
    assert summary["total"]["bytes_per_minute"] == 60 * 5000 * 100
    if not held:
        assert "no one line stands out" in text
        return
    roots = [(root["root"], root["trend"]) for root in summary["roots"]]
    assert roots == [("audit.LOG", "growing"), ("prices.CACHE", "levelled")]
    growing = select(summary["leaks"], trend="growing")
    assert {leak["held_by"] for leak in growing} == {"audit.LOG -> dict"} and len(growing) > 25


def test_a_rare_line_of_a_leak_has_not_levelled_off_and_the_rates_add_up(tmp_path):
    recording = Recording("sampled")
    busy, rare, late, loose = (recording.stack((*MAIN[:2], line)) for line in range(4))
    for second in range(40):
        recording.add(second, busy, "dict", 5000, died=0, samples=1)
        recording.add(second, loose, "dict", 10000, died=0, samples=2)
    recording.add(0, rare, "dict", 5000, died=0, samples=1)
    recording.add(30, late, "dict", 5000, died=0, samples=1)
    for stack in (busy, rare, late):
        path = recording.name("audit.LOG -> dict")
        recording.rows["holders"].append((stack, recording.name("dict"), path, 7, 64))
    path = recording.write(tmp_path / "a.db")
    assert not select(report(path, "--leaks")["leaks"], trend="levelled")
    # Over the last 20 seconds, audit.LOG gains 21 samples of 500,000 bytes and the other line 40.
    verdict = "by 87.3 MiB a minute. The holders below account for 30.0 MiB a minute."
    assert verdict in " ".join(objsnoop("report", path, "--leaks").stdout.split())


@pytest.mark.parametrize("by", ["app", "line", "type", "pid"])
def test_a_large_cache_is_not_blamed_for_a_leak_from_the_same_line(tmp_path, by):
    recording = Recording()
    cache, leak = (recording.stack((*MAIN[:2], line), VIEW, COPY) for line in range(2))
    recording.add(0, cache, "dict", 10000, died=0)
    for second in range(20):
        recording.add(second, leak, "dict", 50, died=0)
    for stack, root in ((cache, "prices.CACHE"), (leak, "audit.LOG")):
        path = recording.name(f"{root} -> dict")
        recording.rows["holders"].append((stack, recording.name("dict"), path, 7, 64))
    summary = report(recording.write(tmp_path / "a.db"), "--leaks", "--by", by)
    roots = [(root["root"], root["trend"], root["bytes_per_minute"]) for root in summary["roots"]]
    assert roots == [("audit.LOG", "growing", 60 * 50 * 100), ("prices.CACHE", "levelled", 0)]
    assert [leak["held_by"] for leak in summary["leaks"]] == ["audit.LOG -> dict"]


def test_a_leak_that_stops_with_the_traffic_is_not_cleared(tmp_path):
    recording = Recording()
    for second in range(20):
        recording.add(second, recording.stack(MAIN), "Request", 50 * (second < 12), died=0)
    assert "went idle" in objsnoop("report", recording.write(tmp_path / "a.db"), "--leaks").stdout


def service(path, root="/srv/1", shift=0, traffic=1, dicts=1000, lists=1000, samples=None):
    recording = Recording("sampled" if samples else "exact")
    for function, type, born in (("search", "dict", dicts), ("render", "list", lists)):
        stack = recording.stack((f"{root}/shop/views.py", function, 38 + shift), COPY)
        recording.add(0, stack, type, born * traffic, samples=samples or born * traffic)
    recording.add(0, recording.stack((f"{root}/blog/views.py", "search", 3)), "dict", 500 * traffic)
    return recording.write(path, cpu=0.1 * traffic)


def test_more_traffic_and_moved_lines_are_no_regression(tmp_path):
    old = service(tmp_path / "old.db")
    new = service(tmp_path / "new.db", root="/ci/run 2", shift=12, traffic=5)
    changes = report(new, "--base", old, "--threshold", "0")["changes"]
    assert [change["change"] for change in changes] == ["same"] * 3


def test_a_regression_trips_the_threshold(tmp_path):
    old = service(tmp_path / "old.db")
    new = service(tmp_path / "new.db", shift=12, dicts=1300, lists=400)
    worse, better, _ = report(new, "--base", old, "--threshold", "31%")["changes"]
    assert (worse["function"], worse["line"], worse["percent"]) == ("search", 50, 30)
    assert (better["function"], better["change"], better["percent"]) == ("render", "better", -60)
    text = objsnoop("report", new, "--base", old, "--threshold", "29%", status=3).stdout
    assert re.search(r"Worse\n.*\n +\+30% +10.0k -> 13.0k .* dict +shop/views.py:50 search", text)


@pytest.mark.parametrize(("samples", "status"), [(30, 0), (3000, 3)])
def test_sampling_error_does_not_trip_it(tmp_path, samples, status):
    old = service(tmp_path / "old.db", samples=samples)
    new = service(tmp_path / "new.db", dicts=1300, samples=samples)
    objsnoop("report", new, "--base", old, "--threshold", "20", status=status)
    assert "same way" in refusal(new, "--base", service(tmp_path / "exact.db"))


def test_folded_stacks(shop):
    lines = objsnoop("report", shop, "-f", "folded", "--sort", "alive-bytes").stdout.splitlines()
    assert sorted(lines) == [
        "main (shop/main.py:5);log (shop/audit.py:10);str 14000",
        "main (shop/main.py:5);log (shop/audit.py:9);Request 200000",
        "main (shop/main.py:5);quote (shop/prices.py:48);Quote 200000",
    ]


@needs_go
def test_go_reads_the_pprof_profile(shop, tmp_path):
    objsnoop("report", shop, "-o", tmp_path / "shop.PB.GZ")
    raw = run("go", "tool", "pprof", "-raw", tmp_path / "shop.PB.GZ").stdout
    assert (
        "alloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes" in raw
    )
    assert "PeriodType: space bytes" in raw and "Duration" not in raw
    places = dict(re.findall(r"^ +(\d+): 0x0 M=1 (\S+ \S+)", raw, re.MULTILINE))
    samples = {
        tuple(places[id] for id in ids.split()): [int(value) for value in values.split()]
        for values, ids in re.findall(r"^([\d ]+): ([\d ]+)$", raw, re.MULTILINE)
    }
    leak = ("Request :0", "audit.log /srv/shop/audit.py:9", "main.main /srv/shop/main.py:5")
    assert len(samples) == 4 and samples[leak] == [1000, 200_000, 1000, 200_000]


def test_names_stay_text(tmp_path):
    name, recording = "a;b\n\x1b[2J\u202e", Recording()
    for second in range(6):
        recording.add(second, recording.stack((name, name, 1)), name, 5, died=0)
    path = recording.write(tmp_path / "a.db")
    for arguments in ((), ("--leaks",), ("--json",), ("-f", "folded")):
        assert not {"\x1b", "\u202e"} & set(objsnoop("report", path, *arguments).stdout)
    folded = objsnoop("report", path, "-f", "folded").stdout
    assert (folded.count("\n"), folded.count(";")) == (1, 1)
    objsnoop("report", path, "-o", tmp_path / "a.pb.gz")
    assert b"\x1b[2J" not in gzip.decompress((tmp_path / "a.pb.gz").read_bytes())
    assert report(path)["types"][0]["type"] == name


def test_losses_are_said_in_every_format(shop, tmp_path):
    edit(shop, "INSERT INTO losses VALUES (3, 7, 12, 'ring_full')")
    assert (report(shop)["lost"], report(shop)["exact"]) == (12, False)
    for arguments in ((), ("--leaks",), ("--base", shop), ("-f", "html"), ("-f", "folded")):
        result = objsnoop("report", shop, *arguments)
        assert "Lost 12" in result.stdout + result.stderr
    objsnoop("report", shop, "-o", tmp_path / "a.pb.gz")
    assert b"Lost 12" in gzip.decompress((tmp_path / "a.pb.gz").read_bytes())


def test_unknown_figures_are_null(shop):
    edit(shop, "UPDATE intervals SET unknown = 7")
    row, leak = report(shop)["types"][0], report(shop, "--leaks")["leaks"][0]
    assert [row["bytes"], row["freelist_hits"], row["freed_by_gc"]] == [None] * 3
    assert (leak["bytes_per_minute"], leak["objects_per_minute"]) == (None, 60 * 70)
    assert "does not know" in refusal(shop, "-f", "folded", "--sort", "bytes")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:40], "truncated"),
        (lambda data: data[:8192], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: b"hello\n", "not a recording"),
        (gzip.compress, "pprof"),
        (lambda data: data[:68] + bytes(4) + data[72:], "another program's SQLite"),
        (lambda data: data[:63] + b"\2" + data[64:], "newer objsnoop"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(shop, damage, cause):
    shop.write_bytes(damage(shop.read_bytes()))
    assert cause in refusal(shop)


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE stacks SET caller = id",
        "UPDATE frames SET file = 9999 WHERE id = 2",
        "UPDATE counts SET born = -1",
        "UPDATE counts SET born = 'many'",
        "UPDATE counts SET lifetimes = x'2001'",
        "UPDATE survivors SET type = type + 9999",
        "DELETE FROM counts WHERE interval = 4",
        "DELETE FROM names WHERE id = 1",
        "DROP TABLE moments",
        "DROP TABLE names; CREATE VIEW names AS WITH RECURSIVE n(id, text) AS "
        "(SELECT 0, '' UNION ALL SELECT id + 1, id FROM n) SELECT * FROM n",
        "INSERT INTO stacks WITH RECURSIVE n(id) AS (SELECT max(id) + 1 FROM stacks UNION ALL "
        "SELECT id + 1 FROM n WHERE id < 5000) SELECT id, 1, id - 1 FROM n",
    ],
)
def test_an_edited_file_is_refused(shop, script):
    edit(shop, script)
    assert "damaged" in refusal(shop)


def test_flipped_bytes_never_crash_it(tmp_path, full):
    draw, data, path = random.Random(2), FORMAT_1.read_bytes(), tmp_path / "flipped.db"
    used = [at for at, byte in enumerate(data) if byte]
    forms = (["--leaks"], ["-f", "html"], ["-f", "pprof"], ["--json"], ["--base", FORMAT_1], [])
    statuses = collections.Counter()
    for round in range(1200 if full else 120):
        flipped = bytearray(data)
        for at in draw.sample(used, 3):
            flipped[at] = draw.randrange(256)
        path.write_bytes(flipped)
        statuses[objsnoop("report", path, *forms[round % 6], status=None).status] += 1
    assert set(statuses) == {0, 1}


def test_no_file_is_harmed(shop, tmp_path):
    before, notes = shop.read_bytes(), tmp_path / "notes.html"
    notes.write_text("mine")
    assert "--force" in refusal(shop, "-o", notes)
    assert "missing.db" in refusal(tmp_path / "missing.db", "-o", notes, "--force")
    assert "the recording itself" in refusal(shop, "-o", shop, "--force", status=2)
    assert "not a regular file" in refusal(tmp_path)
    assert (shop.read_bytes(), notes.read_text()) == (before, "mine")


def test_a_recording_of_format_1_opens_whole():
    """The file is of tests/e2e/data/format_1.py. It is never made again."""
    summary = report(FORMAT_1)
    kept, cycles = (select(summary["sites"], type=type)[0] for type in ("Kept", "Node"))
    assert (kept["line"], kept["born"], kept["alive"]) == (15, 800, 800)
    assert (cycles["born"], cycles["freed_by_gc"]) == (80, 80)
    assert summary["collections"][2]["count"] == 8
    assert summary["collisions"] == 7 and "SEEN" in summary["findings"][0]["stale_int"]["holder"]
    leak = select(report(FORMAT_1, "--leaks", "--to", "4.5")["leaks"], type="Kept")[0]
    assert leak["trend"] == "growing" and "KEPT" in leak["held_by"]
    with contextlib.closing(sqlite3.connect(f"file:{FORMAT_1}?mode=ro", uri=True)) as db:
        sums = db.execute("SELECT sum(born), sum(died), sum(bytes) FROM counts").fetchone()
    assert sums == (summary["born"], summary["died"], summary["bytes"])


def test_the_documented_queries_run(shop):
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/recording.md").read_text(), re.DOTALL)
    with contextlib.closing(sqlite3.connect(shop)) as db:
        lines, stack, alive = (db.execute(query).fetchall() for query in queries)
        schema = db.execute("SELECT name FROM sqlite_schema").fetchall()
    assert lines[0] == (COPY[0], COPY[2], "dict", sum(range(1000, 1020)))
    assert stack == [COPY, VIEW, MAIN]
    assert alive[-1] == (20, 1000 * 200 + 1400 * 10 + 2000 * 100, 2**26)
    assert all(f"`{name}`" in (ROOT / "docs/recording.md").read_text() for (name,) in schema)
