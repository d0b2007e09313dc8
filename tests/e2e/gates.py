# SPDX-License-Identifier: BSD-2-Clause
"""Looks at a process from outside, to tell without asking objsnoop whether a gate is in it."""

import array
from collections import namedtuple
from pathlib import Path

from harness import OBJSNOOP, select
from interpreters import ROOT

BUSY = ROOT / "tests/e2e/workloads/busy_threads.py"
BREAKPOINT = 0xCC
JUMP = 0xE9
RETURN = 0xC3
BOOTSTRAP_BYTES = 480  # at the very end of a mapping of code

Mapping = namedtuple("Mapping", "start end access offset path")


def mappings(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, access, offset, _, _, *path = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        yield Mapping(start, end, access, int(offset, 16), "".join(path))


def read(pid, start, end):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        return memory.read(end - start)


def gate_pages(pid):
    return [m for m in mappings(pid) if m.access == "r-xp" and not m.path]


def python_mappings(pid):
    return [m for m in mappings(pid) if "python" in Path(m.path).name]


def differences(now, original):
    starts = range(0, len(original), 4096)
    pages = [at for at in starts if not now.startswith(original[at : at + 4096], at)]
    return [
        at
        for page in pages
        for at in range(page, min(page + 4096, len(original)))
        if now[at] != original[at]
    ]


def is_one_inert_jump(now, original):
    """Debian's libpython keeps one, in the padding after a return."""
    places = differences(now, original)
    first, last = places[0], places[-1]
    return now[first] == JUMP and original[first - 1] == RETURN and last < first + 5


def changed_code(pid):
    """The code, and the symbol tables that come first in a file, where it is not as in the file."""
    for mapping in python_mappings(pid):
        if "x" in mapping.access or (mapping.access == "r--p" and mapping.offset == 0):
            now = read(pid, mapping.start, mapping.end - BOOTSTRAP_BYTES)
            with open(mapping.path, "rb") as file:
                file.seek(mapping.offset)
                original = file.read(len(now))
            if not now.startswith(original) and not is_one_inert_jump(now, original):
                yield mapping, now, original


def code_is_changed(pid):
    return any(changed_code(pid))


def undo_code_changes(pid):
    """As a debugger might. The process must be stopped. Probes stay."""
    with open(f"/proc/{pid}/mem", "wb", buffering=0) as memory:
        for mapping, now, original in changed_code(pid):
            for offset in differences(now, original):
                right = original[offset]
                in_a_branch = now[offset - 4 : offset] != original[offset - 4 : offset]
                if now[offset] != BREAKPOINT or in_a_branch:
                    memory.seek(mapping.start + offset)
                    memory.write(bytes([right]))


def pointers_into_gate(pid):
    return [
        word
        for pages in gate_pages(pid)
        for mapping in python_mappings(pid)
        if "x" not in mapping.access and mapping.offset and "r" in mapping.access
        for word in array.array("Q", read(pid, mapping.start, mapping.end))
        if pages.start < word < pages.end
    ]


def assert_no_gate(pid):
    assert not code_is_changed(pid)
    assert not (left := pointers_into_gate(pid)), [hex(word) for word in left]


def start_top(spawn, *pids, flags=(), interval="0.05"):
    named = [word for pid in pids for word in ("-p", pid)]
    return spawn(OBJSNOOP, "top", "--json", "-i", interval, *flags, *named)


def intervals(tracer):
    return select(tracer.records, record="interval")


def wait_for_births(tracer, **fields):
    """Until an interval after this call has births of this type, in this file and so on."""
    known = len(intervals(tracer))
    return tracer.wait_for(
        lambda: any(
            row["born"]
            for interval in intervals(tracer)[known:]
            for row in select(interval["sites"], **fields)
        )
    )
