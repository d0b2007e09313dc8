# SPDX-License-Identifier: BSD-2-Clause
"""A dead object's type stays in memory, and what comes later may put a number before it."""

import random

import pytest
from harness import line_of, objsnoop, select, total

EVERY_BUILD = pytest.mark.pythons("3.9", "system", "3.12", "3.14", "3.14t")
FLAGS = {"exact": ("--exact",), "sampled": ("--overhead", "50")}

CLASSES = """
import gc
gc.disable()
class Plain: pass
class Slim: __slots__ = ("a", "b")
class Bare: __slots__ = ()
class Final:
    def __del__(self): pass
def one_of_four():
    items = []
    items.append(None)
    return items
def with_attribute():
    made = Plain()
    made.value = None
    return made
"""
VICTIMS = {
    "Plain": "Plain()",
    "Slim": "Slim()",
    "Final": "Final()",
    "complex": "n + 1j",
    "object": "object()",
}
# Each ends one word short of its block, in a length, a few bytes or the address of a constant.
COVERS = ["[None]", "bytes([1, 2])", "2**61 + n", "[1, 2, 3, 4, 5]", "one_of_four()"]


@EVERY_BUILD
@pytest.mark.parametrize("mode", FLAGS)
def test_the_dead_stay_dead_under_what_covers_them(python, mode, script):
    count, lines = 1500 if mode == "exact" else 20000, [CLASSES, "kept = []"]
    for index, cover in enumerate(COVERS):
        for kind, victim in VICTIMS.items():
            lines.append(f"[{victim} for n in range({count})]  # <- {kind} {index}")
            lines.append(f"kept.append([{cover} for n in range({count})])")
    lines.append(f"kept.append([Plain() for n in range({count})])  # <- kept")
    app = script("\n".join(lines) + "\n")
    summary = objsnoop("top", "--json", *FLAGS[mode], "--", python, app).summary

    def alive(mark, kind):
        rows = select(summary["sites"], file=app.name, line=line_of(app, mark), type=kind)
        assert total(rows, "born") > 0, mark
        return total(rows, "alive") / total(rows, "born")

    wrong = {
        (kind, cover): share
        for index, cover in enumerate(COVERS)
        for kind in VICTIMS
        if (share := alive(f"# <- {kind} {index}", kind))
    }
    assert not wrong
    assert alive("# <- kept", "Plain") == 1


@EVERY_BUILD
@pytest.mark.parametrize("mode", FLAGS)
def test_a_temporary_that_is_covered_at_once(python, mode, script):
    app = script(f"""{CLASSES}
kept = []
for n in range({1500 if mode == "exact" else 50000}):
    items = []
    n + 1j  # <- complex
    items.append(None)
    Final()  # <- Final
    kept += items, bytes([1, 2])
""")
    summary = objsnoop("top", "--json", *FLAGS[mode], "--", python, app).summary
    for kind in "complex", "Final":
        rows = select(summary["sites"], file=app.name, line=line_of(app, f"# <- {kind}"), type=kind)
        assert total(rows, "temporary") == total(rows, "born") > 0, kind


@pytest.mark.pythons("3.9", "system", "3.12", "3.13.0", "3.13.2", "3.14", "3.14t")
@pytest.mark.parametrize("allocator", ["default", "debug"])
@pytest.mark.parametrize("mode", FLAGS)
def test_the_living_are_not_taken_for_covered(python, mode, allocator, script):
    """A revival, counts much like addresses, and objects that an extension puts where it likes."""
    app = script("""
        import ctypes
        api = ctypes.pythonapi
        api.PyMem_Malloc.restype = ctypes.c_void_p
        api.PyObject_Init.argtypes = ctypes.c_void_p, ctypes.py_object
        api.PyObject_Init.restype = None
        class Revived:
            def __del__(self):
                kept.append(self)
        class Popular: pass
        kept = []
        for count in 10_240_000, id(None) if id(None) < 2**24 else 2**23:
            kept.append([Popular()] * count)  # <- Popular
        for _ in range(1000):
            Revived()  # <- Revived
            for offset in 0, 16:
                api.PyObject_Init(api.PyMem_Malloc(32 + offset) + offset, complex)  # <- complex
    """)
    environment = {"PYTHONMALLOC": allocator}
    summary = objsnoop("top", "--json", *FLAGS[mode], "--", python, app, env=environment).summary
    for kind, count in ("Revived", 1000), ("Popular", 2), ("complex", 2000):
        rows = select(summary["sites"], file=app.name, line=line_of(app, f"# <- {kind}"), type=kind)
        assert total(rows, "alive") == total(rows, "born") == count, kind


@pytest.mark.pythons("system", "3.13.0")
def test_revivals_among_sparse_samples(python, script):
    app = script("""
        kept = []
        class Revived:
            def __del__(self):
                kept.append(self)
        for _ in range(1_500_000):
            Revived()
    """)
    summary = objsnoop("top", "--json", *FLAGS["sampled"], "--", python, app).summary
    (row,) = select(summary["types"], type="Revived")
    assert row["samples"] < row["born"] / 2
    assert row["born"] == pytest.approx(1_500_000, abs=5 * row["born_error"])
    assert row["alive"] > 0.97 * row["born"]


@pytest.mark.pythons("system")
def test_a_block_too_small_for_the_type_holds_no_such_object(python, script, target):
    """Dead lists leave their capacity before a generator's type, and short buffers keep both."""
    app = script(f"""{CLASSES}
numbers = list(range(5000))
[(x for x in ()) for n in numbers]
[[1, 2, 3] for n in numbers]
kept = [one_of_four() for n in numbers * 4]
print("ready")
input()
""")
    summary = objsnoop("heap", "--json", "-p", target(python, app).pid).summary
    assert total(summary["types"], "count", type="generator") == 0


MAKERS = """
    [None];[n, n];[1, 2, 3];[1, 2, 3, 4, 5];one_of_four();[None] * 9;bytes([1, 2]);bytes([1] * 5);
    bytes([1] * 18);2**61 + n;2**200 + n;n + 0.5;n + 1j;(n,);(n, n, n);str(n);"é" + str(n);{n: n};{n};
    Plain();Slim();Final();Bare();object();range(n);slice(n);iter(());lambda: n;(x for x in ());
    bytearray(2);bytearray([1] * 17);ValueError(n);Plain().__init__;with_attribute()
"""
CALLS = "one_of_four()", "with_attribute()"  # whose objects belong to other lines


@pytest.mark.parametrize("mode", FLAGS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 6))]
)
def test_random_batches_are_alive_only_if_kept(python, mode, seed, script):
    rng = random.Random(f"{python.name} {mode} {seed}")
    makers = [maker.strip() for maker in MAKERS.split(";")]
    count = 600 if mode == "exact" else 4000
    batches = [(rng.choice(makers), rng.random() < 0.5) for _ in range(40)]
    lines = [CLASSES, f"kept, numbers = [], list(range(1000, {1000 + count}))"]
    for index, (maker, keep) in enumerate(batches):
        lines.append(f"batch = [{maker} for n in numbers]  # <- {index}.")
        lines.append("kept.append(batch)" if keep else "del batch")
    app = script("\n".join(lines) + "\n")
    summary = objsnoop("top", "--json", *FLAGS[mode], "--", python, app).summary
    wrong = []
    for index, (maker, keep) in enumerate(batches):
        rows = select(summary["sites"], file=app.name, line=line_of(app, f"# <- {index}."))
        alive = total(rows, "alive")
        # A kept batch may have made temporaries too, and the list itself is one more object.
        if maker not in CALLS and (alive < count * 0.75 if keep else alive):
            wrong.append((maker, keep, alive))
    assert not wrong
