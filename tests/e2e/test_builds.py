# SPDX-License-Identifier: BSD-2-Clause
"""Unusual builds and ways of running Python, in both modes, on programs whose counts are known."""

import re
import shutil
import subprocess

import interpreters
import pytest
from harness import line_of, objsnoop, select, total

PATCH_RELEASES = ("3.13.0", "3.13.2", "3.14.0")
COMPILED = ("clang", "musl")
ROUNDS = 10_000

# One Item in ten is kept. The floats die inside specialised instructions.
WORK = """
import sys
class Item:
    __slots__ = ()

def work(rounds, kept, pause=lambda: None):
    x = 0.5
    for _ in range(rounds // 10):
        for _ in range(10):
            item = Item()  # <- site
            pair = (item, x)
            y = (x + x) * (x + x) < x + x
        kept.append(item)
        pause()

ROUNDS, KEPT = int(sys.argv[1]), []
"""
PLAIN = "work(ROUNDS, KEPT)"
THREADS = """
import threading
assert not sys._is_gil_enabled()
threads = [threading.Thread(target=work, args=(ROUNDS // 4, KEPT)) for _ in range(4)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
"""
GREENLETS = """
import gevent
gevent.joinall([gevent.spawn(work, ROUNDS // 4, KEPT, gevent.sleep) for _ in range(4)])
"""
# Each has a GIL of its own, and lives until the process ends.
SUBINTERPRETERS = """
if __name__ == "__main__":
    import os, threading
    from concurrent import interpreters
    code = f"import sys; sys.argv = {sys.argv}; sys.path.append({sys.path[0]!r}); import app"
    others = [interpreters.create() for _ in range(2)]
    threads = [threading.Thread(target=other.exec, args=(code,)) for other in others]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    os._exit(0)
work(ROUNDS // 2, KEPT)
"""
WITH_JIT = """
work(ROUNDS, KEPT)
assert any(len(fields) == 5 or "jit" in fields[-1] for fields in
           map(str.split, open("/proc/self/maps")) if "x" in fields[1]), "the JIT compiled nothing"
"""


@pytest.fixture(params=["exact", "sampled"])
def check(request, script):
    """The run is so short that the gate samples every birth, so both modes must be right to one."""
    flags = ["--exact"] if request.param == "exact" else []

    def check(python, program=PLAIN, env=None):
        path = script(WORK + program)
        result = objsnoop("top", *flags, "--json", "--", python, path, ROUNDS, env=env, status=None)
        assert result.status == 0, result.stderr
        rows = select(result.summary["sites"], file=path, function="work")
        items = select(rows, line=line_of(path), type="Item")
        # Not by line, as compiled code does not keep its position up to date.
        pairs, floats = select(rows, type="tuple"), select(rows, type="float")

        assert result.summary["lost"] == 0, result.summary["losses"]
        assert (total(items, "born"), total(items, "alive")) == (ROUNDS, ROUNDS // 10)
        assert (total(pairs, "born"), total(pairs, "alive")) == (ROUNDS, 0)
        # The gate does not sit on a debug allocator, and says that it cannot know.
        if flags or pairs[0]["freelist_hits"] is not None:
            assert total(pairs, "freelist_hits") > 0.99 * ROUNDS
        # Some versions put the product into one of its operands.
        assert total(floats, "born") >= 3 * ROUNDS
        assert total(floats, "alive") == 0
        assert any("JIT" in note for note in result.summary["notes"]) == (program == WITH_JIT)

    return check


def test_threads_in_parallel(free_threaded_python, check):
    check(free_threaded_python, THREADS)


@pytest.mark.pythons("3.13", "3.14", "3.15")
def test_jit(python, check):
    check(python, WITH_JIT, {"PYTHON_JIT": 1})


@pytest.mark.pythons("debug", *PATCH_RELEASES)
def test_packaged_builds(python, check):
    check(python)


@pytest.mark.full
@pytest.mark.pythons(*COMPILED)
def test_compiled_builds(python, check):
    check(python)


@pytest.mark.pythons("shared")
def test_embedded(python, check):
    check(python)


@pytest.mark.pythons("shared")
def test_loaded_by_dlopen_under_another_name(python, check, tmp_path):
    libraries = subprocess.check_output(["ldd", python], text=True)
    plugin = shutil.copy(re.search(r"/\S*libpython\S*", libraries)[0], tmp_path / "plugin.bin")
    host = interpreters.compile_c("python_dlopen.c", "host")
    check(host, env={"PLUGIN": plugin, "PYTHONHOME": "/usr"})


@pytest.mark.parametrize("allocator", ["malloc", "debug"])
def test_other_allocators(some_python, allocator, check):
    check(some_python, env={"PYTHONMALLOC": allocator})


def test_gevent(library_python, check):
    check(library_python, GREENLETS)


@pytest.mark.pythons("3.14")
def test_subinterpreters(python, check):
    check(python, SUBINTERPRETERS)


@pytest.mark.pythons(*PATCH_RELEASES)
def test_deaths_deep_in_the_trashcan(python, script):
    path = script("""
        chain = None
        for _ in range(200_000):
            chain = [chain]  # <- site
        del chain
        import os; os._exit(0)
    """)
    summary = objsnoop("top", "--exact", "--json", "--", python, path).summary
    (lists,) = select(summary["sites"], file=path, line=line_of(path), type="list")

    assert (lists["born"], lists["died"]) == (200_000, 200_000)
