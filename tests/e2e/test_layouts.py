# SPDX-License-Identifier: BSD-2-Clause
"""The checked-in tables are what the installed interpreters say."""

import re
import sys

import interpreters
import pytest
from harness import run
from interpreters import ROOT

pytestmark = pytest.mark.unprivileged


def rows(path, macro):
    text = (ROOT / path).read_text()
    return [
        [word.strip(' "') for word in arguments.split(",")]
        for arguments in re.findall(rf"^{macro}\((.*)\)$", text, re.MULTILINE)
    ]


def column(macro, index):
    return {
        row[0].split(".")[1]: int(row[index])
        for row in rows("user/python/layouts_x86_64.inc", macro)
        if row[index] != "-1"
    }


@pytest.mark.pythons(*interpreters.WITH_GIL, *interpreters.FREE_THREADED, "debug")
def test_the_tables_match(python):
    facts = {kind: {} for kind in ("field", "debug", "published", "opcode", "freelist", "longest")}
    for line in run(
        sys.executable, ROOT / "scripts/gen-layouts", "--print", python
    ).stdout.splitlines():
        kind, name, value = line.split()
        facts[kind][name] = int(value)
    minors, threadings = rows("user/python/layouts_x86_64.inc", "FIELD")[:2]
    minor = str(python.version[1])
    index = list(zip(minors, threadings)).index((minor, str(int(python.free_threaded))))

    assert column("PUBLISHED", index) == facts["published"]
    assert column("DEBUG", index) == facts["debug"]
    # What a build publishes is read from it, and may differ between patch releases.
    table = {
        **column("FIELD", index),
        **{name: facts["field"][name] for name in facts["published"]},
    }
    assert table == facts["field"]
    assert facts["opcode"] == {
        f"{number}:{name}": int(caches)
        for version, number, name, caches in rows("user/python/opcodes.inc", "OPCODE")
        if version == minor
    }
    if python.name == "3.13t":
        return  # it alone has no freelist of futures' iterators
    assert facts["freelist"] == {
        name: int(capacity)
        for version, name, capacity, _ in rows("user/model/freelists.inc", "FREELIST")
        if version == minor
    }
