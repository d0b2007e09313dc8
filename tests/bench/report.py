# SPDX-License-Identifier: BSD-2-Clause
"""The time and memory of every report, and the size of long recordings."""

import argparse
import multiprocessing
import subprocess
import tempfile
import time
from pathlib import Path

from browser import CHROMIUM, Browser
from harness import OBJSNOOP, Process, objsnoop, run
from interpreters import ROOT, WITH_LIBRARIES, find_python
from recordings import large_recording, report

HERE = Path(__file__).parent
SAMPLES_PER_SECOND = 4000
PAGE_ACTIONS = {
    "measure": "showMeasure(1)",
    "zoom": "zoom(flame.boxes.at(-1).node); zoom(0)",
    "search": "byId('search').value = 'module_17'; search()",
    "fold": "byId('fold').click()",
}


def time_reports(path):
    forms = [("-f", form) for form in ("text", "json", "html", "pprof", "folded")]
    for form in (*forms, ("--leaks",), ("--from", "12"), ("--base", path)):
        command = ("/usr/bin/time", "-f", "%e %U %S %M", OBJSNOOP, "report", path, *form)
        result = run(*command, stdout=subprocess.DEVNULL, timeout=900)
        wall, user, system, kib = map(float, result.stderr.split()[-4:])
        name = form[-1] if form[0] == "-f" else form[0]
        print(
            f"  {name:8} {wall:6.2f} s  {user + system:6.2f} s of CPU  {kib * 1024 / 1e6:5.0f} MB"
        )


def time_page(path):
    page = path.with_suffix(".html")
    objsnoop("report", path, "-o", page, timeout=900)
    with Browser() as browser:
        start = time.monotonic()
        browser.open(page)
        print(f"  the page of {page.stat().st_size / 1e6:.0f} MB", end="")
        print(f" opens in {time.monotonic() - start:.1f} s", end="")
        for name, action in PAGE_ACTIONS.items():
            timed = f"{{ const t = performance.now(); {action}; performance.now() - t }}"
            print(f", {name} {browser.evaluate(timed):.0f} ms", end="")
        print()
        assert not browser.errors


def long_recordings(source):
    """A day is written in intervals of two minutes, which merge as 120 times as many would."""
    program, path = source.with_name("long_recording"), source.with_name("long.db")
    build = ("cc", "-O2", f"-I{ROOT}/user", f"-I{ROOT}/bpf", "-o", program)
    run(*build, HERE / "long_recording.c", OBJSNOOP.with_name("libobjsnoop.a"), "-lsqlite3", "-lm")
    for name, seconds, step in ("an hour", 3600, 1), ("a day", 86400, 120):
        path.write_bytes(b"")
        command = ("/usr/bin/time", "-f", "%U %S", program, source, path, seconds, step)
        cpu = sum(map(float, run(*command, SAMPLES_PER_SECOND, timeout=7200).stderr.split()))
        print(f"  {name}, simulated from its stacks at {SAMPLES_PER_SECOND} samples/s:", end="")
        print(f" {path.stat().st_size / 1e6:.1f} MB, written with {cpu / seconds:.1%} of a core")
    return path


def record_django(path, seconds):
    python = next(filter(None, map(find_python, WITH_LIBRARIES)), None)
    if not python:
        return print("Django is not installed; scripts/get-pythons fetches it")
    with Process(python, "-B", HERE / "shop/manage.py") as shop:
        shop.wait_for("ready")
        objsnoop("record", "-p", shop.pid, "-d", seconds, "-o", path, timeout=seconds + 120)
    stacks = objsnoop("report", path, "-f", "folded").stdout.count("\n")
    print(f"A busy Django process for {seconds} s: {path.stat().st_size / 1e6:.1f} MB,", end="")
    print(f" {stacks} distinct stacks, {report(path)['samples'] / seconds:.0f} samples/s")
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--record", type=int, default=30, metavar="SECONDS", help="of Django")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        if options.record and (path := record_django(Path(directory, "django.db"), options.record)):
            long_recordings(path)
        for stacks in options.stacks:
            path = Path(directory, f"{stacks}.db")
            # The writer keeps 700,000 rows of counts, or six intervals' worth.
            with multiprocessing.Pool(1) as pool:
                pool.apply(large_recording, (path, stacks, 7 if stacks <= 100_000 else 2))
            print(f"{stacks:,} distinct stacks, {path.stat().st_size / 1e6:.0f} MB:")
            time_reports(path)
            if CHROMIUM:
                time_page(path)


if __name__ == "__main__":
    main()
