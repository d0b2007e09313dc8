# SPDX-License-Identifier: BSD-2-Clause
"""Bytes by line, buffers included, against tracemalloc in a run of its own."""

import json

import pytest
from harness import objsnoop, run, select, total

NO_BUFFERS = "objects alone"

# Each line marked "kept" retains its memory until the end.
PROLOGUE = """
import json, sys
measure = len(sys.argv) > 1
if measure:
    import tracemalloc
    tracemalloc.start()
"""
EPILOGUE = """
if measure:
    lines = [(s.traceback[0], s.size) for s in tracemalloc.take_snapshot().statistics("lineno")]
    print(json.dumps({at.lineno: size for at, size in lines if at.filename == __file__}))
"""
RETAINED = """
import array, collections
keys = list(range(20_000))
text = "x" * 40
grown, mapping, members, data = [], {}, set(), bytearray()
queue, numbers = collections.deque(), array.array("d")
for key in keys:
    grown.append(None)  # kept
    mapping[key] = None  # kept
    members.add(key)  # kept
    data += b"0123456789"  # kept
    queue.append(None)  # kept
    numbers.append(1.5)  # kept
    passing = [None] * 200, {key: 1}, bytearray(900)  # dropped
    del passing
some = keys[:3000]
short_lists = [[None] * 12 for _ in some]  # kept
long_lists = [[None] * 300 for _ in some]  # kept
copies = [keys[:40] for _ in some]  # kept
small_dicts = [{1: 1, 2: 2} for _ in some]  # kept
arrays = [bytearray(100) for _ in some]  # kept
strings = [text * 30 for _ in some]  # kept
formatted = ["%s %s" % (text, key) for key in some]  # kept
tuples = [tuple(iter(keys[:90])) for _ in some]  # kept
blob = bytes(100_000_000)  # kept
wide = [None] * 3_000_000  # kept
gone = [None] * 3_000_000  # dropped
del gone
"""
NUMPY = """
import numpy
matrix = numpy.zeros((2000, 2000))  # kept
rows = [numpy.zeros(500) for _ in range(2000)]  # kept
product = matrix * 2  # dropped
del product
"""


def lines_marked(path, mark):
    lines = path.read_text().split("\n")
    return {number: line for number, line in enumerate(lines, 1) if line.endswith(mark)}


def compare_with_tracemalloc(python, script, source, env=None):
    path = script(PROLOGUE + source + EPILOGUE)
    expected = json.loads(run(python, path, "measure", env=env).stdout)
    summary = objsnoop("top", "--exact", "--json", "--", python, path, env=env).summary
    rows = select(summary["sites"], file=path)
    kept = lines_marked(path, "# kept")

    assert summary["lost"] == 0
    assert {line: total(rows, "alive_bytes", line=n) for n, line in kept.items()} == {
        line: pytest.approx(expected[str(n)], rel=0.1) for n, line in kept.items()
    }
    for number in lines_marked(path, "# dropped"):
        assert total(rows, "bytes", line=number) > 20_000_000
        assert total(rows, "alive_bytes", line=number) < 10_000


def test_retained_bytes(python, script):
    compare_with_tracemalloc(python, script, RETAINED)


def test_retained_bytes_without_a_gil(free_threaded_python, script):
    compare_with_tracemalloc(free_threaded_python, script, RETAINED)


def test_retained_bytes_with_plain_malloc(some_python, script):
    compare_with_tracemalloc(some_python, script, RETAINED, {"PYTHONMALLOC": "malloc"})


def test_numpy_arrays(library_python, script):
    compare_with_tracemalloc(library_python, script, NUMPY)


def test_an_object_is_never_also_a_buffer(some_python, script):
    path = script("kept = [bytes(size) for size in (100, 5000, 1_000_000)]")
    summary = objsnoop("top", "--exact", "--json", "--", some_python, path).summary
    rows = select(summary["sites"], file=path)

    assert total(rows, "bytes", type="bytes") == pytest.approx(1_005_200, abs=100)
    assert total(rows, "bytes", type="<buffer>") < 100


@pytest.mark.parametrize("option, said", [("utf8", False), ("dev", True), ("tracemalloc", True)])
def test_allocator_hooks_are_said_to_hide_buffers(one_python, option, said):
    result = objsnoop("top", "--exact", "--", one_python, "-X", option, "-c", "kept = [0] * 99")

    assert (NO_BUFFERS in result.stdout) == said
