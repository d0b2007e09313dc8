# SPDX-License-Identifier: BSD-2-Clause
"""Recording real programs, and what is left when things go wrong."""

import contextlib
import gzip
import os
import pty
import shutil
import signal
import sqlite3
import stat
import tempfile
from pathlib import Path

import pytest
from harness import OBJSNOOP, line_of, objsnoop, run, select, total
from recordings import report

NOBODY = 65534
SHORT = """
    class Order: pass
    def make(count):
        return [Order() for _ in range(count)]  # <- site
    kept = make(300)
    make(700)
    raise SystemExit(5)
"""
ENDLESS = """
    import collections, time
    class Leaked: pass
    class Cached: pass
    LEAK, CACHE = [], collections.deque(maxlen=BATCH * 5)
    print("ready")
    while True:
        for _ in range(BATCH):
            LEAK.append(Leaked())
            CACHE.append(Cached())
        time.sleep(0.005)
"""


@pytest.fixture
def endless(script, target, one_python):
    return lambda batch=20: target(one_python, script(ENDLESS.replace("BATCH", str(batch))))


@pytest.fixture
def home():
    """A directory of an ordinary user, with a copy of objsnoop that they can run."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(OBJSNOOP, directory)
        os.chown(directory, NOBODY, NOBODY)
        yield Path(directory)


def report_as_user(home, path):
    options = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": {"TMPDIR": None}}
    return run(home / OBJSNOOP.name, "report", path, "--json", **options).summary


def intervals_in(path):
    with contextlib.suppress(sqlite3.Error):
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM intervals").fetchone()[0]
    return 0


def start(spawn, program, path, *arguments, intervals=3, **options):
    command = (OBJSNOOP, "record", "-p", program.pid, "-i", "0.1", "-o", path, *arguments)
    return spawn(*command, **options).wait_for(lambda: intervals_in(path) >= intervals)


def test_a_recording_has_whole_stacks_and_the_status_is_the_programs(some_python, script, tmp_path):
    program, path = script(SHORT), tmp_path / "file:mön day?.db"
    objsnoop(
        "record", "--exact", "-o", path.name, "--", some_python, program, status=5, cwd=tmp_path
    )
    summary = report(path)
    (row,) = select(summary["sites"], type="Order")
    assert (row["line"], row["born"], row["alive"]) == (line_of(program), 1000, 300)
    assert summary["exact"] and summary["finished"] and row["median_lifetime_ns"] > 0
    folded = objsnoop("report", path, "-f", "folded").stdout.splitlines()
    callers = {line.split(")")[0][-2:]: line.split()[-1] for line in folded if ";Order " in line}
    assert callers == {":4": "300", ":5": "700"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["out.html", "out.pb.gz"])
def test_straight_to_a_report(one_python, script, tmp_path, name):
    objsnoop("record", "--exact", "-o", tmp_path / name, "--", one_python, script(SHORT), status=5)
    data = (tmp_path / name).read_bytes()
    assert b"Order" in (gzip.decompress(data) if name.endswith(".gz") else data)
    assert data.startswith((b"<!DOCTYPE html>", b"\x1f\x8b"))
    assert {path.name for path in tmp_path.iterdir()} == {"app.py", name}


@pytest.mark.parametrize("name", ["out.db", "out.html"])
def test_nothing_is_overwritten_without_force_or_for_nothing(one_python, tmp_path, name):
    path = tmp_path / name
    objsnoop("record", "-o", path, "--", "false", status=1)
    assert not list(tmp_path.iterdir())
    path.write_text("mine")
    assert "--force" in objsnoop("record", "-o", path, "--", one_python, "-c", "", status=1).stderr
    objsnoop("record", "--force", "-o", path, "--", "false", status=1)
    assert path.read_text() == "mine"
    objsnoop("record", "--force", "-o", path, "--", one_python, "-c", "")
    assert path.stat().st_size > 1000 and stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("mode", [(), ("--exact",)], ids=["sampled", "exact"])
def test_a_real_leak_leads_to_its_holder_and_a_cache_does_not(endless, spawn, tmp_path, mode):
    program, path = endless(20 if mode else 2000), tmp_path / "a.db"
    recorder = start(spawn, program, path, *mode, intervals=40)
    recorder.wait_for(lambda: "LEAK -> " in objsnoop("report", path).stdout)
    recorder.interrupt()
    leaks = report(path, "--leaks")["leaks"]
    (leak,) = select(leaks, type="Leaked")
    assert leak["trend"] == "growing" and "LEAK" in leak["held_by"]
    assert not select(leaks, type="Cached", trend="growing")
    seen = objsnoop("inspect", leak["example"], "-p", leak["pid"], "--json").records[0]
    assert seen["type"] == "Leaked"


def test_after_sigkill_its_owner_reads_it_in_a_read_only_place(endless, spawn, home):
    path, sudo = home / "a.db", {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
    recorder = start(spawn, endless(), path, "--exact", env=sudo, intervals=5)
    recorder.signal(signal.SIGKILL)
    recorder.finish(-signal.SIGKILL)
    assert (path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) == (NOBODY, 0o600)
    home.chmod(0o500)
    summary = report_as_user(home, path)
    assert not summary["finished"] and total(summary["types"], "alive", type="Leaked") > 0


def test_a_copy_of_the_one_file_is_whole(endless, spawn, tmp_path):
    path, copy = tmp_path / "a.db", tmp_path / "copy.db"
    start(spawn, endless(), path, "--exact", "-i", "1", intervals=1).close()
    shutil.copy(path, copy)
    assert total(report(copy)["types"], "born", type="Leaked") > 0


def test_a_write_that_was_cut_off_is_undone_without_touching_the_file(one_python, script, home):
    path, cut = home / "whole.db", home / "cut.db"
    objsnoop("record", "--exact", "-o", path, "--", one_python, script(SHORT), status=5)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE counts SET born = 1 << 40;")
        for suffix in ("", "-journal"):
            os.chown(shutil.copy(f"{path}{suffix}", f"{cut}{suffix}"), NOBODY, NOBODY)
    torn = cut.read_bytes()
    assert torn != path.read_bytes()
    home.chmod(0o500)
    assert report_as_user(home, cut) == report(cut) == report(path)
    assert cut.read_bytes() == torn


def test_under_sudo_it_writes_only_where_the_user_may(endless, tmp_path):
    sudo = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
    result = objsnoop("record", "-p", endless().pid, "-o", tmp_path / "a.db", env=sudo, status=1)
    assert "Permission denied" in result.stderr


def test_a_killed_target_leaves_a_finished_recording(endless, spawn, tmp_path):
    program = endless()
    recorder = start(spawn, program, tmp_path / "a.db", "--exact")
    program.signal(signal.SIGKILL)
    recorder.finish()
    summary = report(tmp_path / "a.db")
    assert summary["finished"] and total(summary["types"], "alive", type="Leaked") > 0


def test_a_reader_that_keeps_its_lock_costs_no_event(endless, spawn, tmp_path):
    program, path = endless(), tmp_path / "a.db"
    recorder = start(spawn, program, path, "--exact")
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM intervals").fetchall()
        run("sleep", "1")
    recorder.interrupt()
    summary = report(path)
    leaked, cached = (total(summary["types"], "born", type=type) for type in ("Leaked", "Cached"))
    assert summary["exact"] and summary["seconds"] > 1 and abs(leaked - cached) <= 1


def test_a_full_disk_stops_it_with_a_readable_file(endless, spawn, tmp_path):
    program, disk = endless(), tmp_path / "disk"
    disk.mkdir()
    steps = """mount -t tmpfs -o size=1m none "$1" || exit 9
        "$2" record --exact -i 0.1 -p "$3" -o "$1/a.db"; echo "status $?"; cp "$1/a.db" "$4" """
    shell = spawn("unshare", "-m", "sh", "-c", steps, "sh", disk, OBJSNOOP, program.pid, tmp_path)
    inside = Path(f"/proc/{shell.pid}/root{disk}")
    shell.wait_for(lambda: (inside / "a.db").exists() and (inside / "a.db").stat().st_size)
    run("sleep", "1")
    with contextlib.suppress(OSError), open(inside / "filler", "wb", buffering=0) as filler:
        while shell.running:
            with contextlib.suppress(OSError):
                filler.write(bytes(1 << 20))
            run("sleep", "0.05")
    result = shell.finish()
    assert "status 1" in result.stdout and result.stderr.count("the disk is full") == 1
    assert total(report(tmp_path / "a.db")["types"], "born", type="Leaked") > 0
    assert program.running


def test_progress_shows_on_a_terminal(endless, spawn, tmp_path):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb"):
        start(spawn, endless(), tmp_path / "a.db", "--exact", stderr=theirs).interrupt()
        shown = terminal.read(65536).decode()
    assert shown.count("recording: ") >= 3 and "objsnoop report" in shown
