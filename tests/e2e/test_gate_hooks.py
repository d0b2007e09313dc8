# SPDX-License-Identifier: BSD-2-Clause
"""A program cannot tell that the gate has swapped a pointer of the interpreter's."""

from gates import assert_no_gate, start_top, wait_for_births
from harness import objsnoop

LOOK_UP_ID = """
    import select
    before = {id, len}
    print("ready")
    misses = 0
    while not select.select([0], [], [], 0)[0]:
        during = {id, len}
        misses += id not in before or len not in before or during != before
    print("misses", misses)
"""


def test_id_keeps_its_hash(python, script, target, spawn):
    """CPython hashes a built-in function by the address of its code."""
    app = target(python, script(LOOK_UP_ID))
    wait_for_births(start_top(spawn, app.pid), type="set").interrupt()
    objsnoop("ids", "-d", "0.1", "-p", app.pid)
    assert_no_gate(app.pid)
    assert app.finish().stdout.endswith("misses 0\n")
