# SPDX-License-Identifier: BSD-2-Clause
"""Which ints make a reused id a collision."""

import pytest
from harness import line_of, objsnoop, total

MODES = pytest.mark.parametrize("mode", [["--exact"]], ids=["exact"])

PADDING = "".join(f"    unused_{n} = 0\n" for n in range(300))

# Each loop prints how often its address came again, and keeps no int but the one in its variable.
VARIABLES = f"""
import json
from array import array

N = 200
class Job: __slots__ = tuple("abcdefghijklmnopqrstuvw")
LOOPS = "local", "far", "cell", "global", "walrus", "choice", "module"
seen = {{name: array("Q", [0]) * N for name in LOOPS}}

def local():
    for n in range(N):
        key = id(Job())  # <- local
        seen["local"][n] = key

def far():
{PADDING}
    for n in range(N):
        key = id(Job())  # <- far
        seen["far"][n] = key

def cell():
    for n in range(N):
        key = id(Job())  # <- cell
        seen["cell"][n] = key
    lambda: key

def in_global():
    global shared_key
    for n in range(N):
        shared_key = id(Job())  # <- global
        seen["global"][n] = shared_key
    del shared_key

def walrus():
    for n in range(N):
        seen["walrus"][n] = (key := id(Job()))  # <- walrus

def choice():
    for n in range(N):
        key = id(Job()) if N else n + 1  # <- choice
        seen["choice"][n] = key

for loop in local, far, cell, in_global, walrus, choice:
    loop()
for n in range(N):
    module_key = id(Job())  # <- module
    seen["module"][n] = module_key
print(json.dumps({{name: N - len(set(ids)) for name, ids in seen.items()}}))
"""


@MODES
def test_the_variable_about_to_be_replaced_does_not_count(python, script, mode):
    path = script(VARIABLES)
    result = objsnoop("ids", *mode, "--json", "--", python, path)
    for name, repeats in result.printed.items():
        site = {"file": str(path), "line": line_of(path, f"# <- {name}")}
        assert repeats > 100
        assert total(result.summary["sites"], "collisions", **site) == 0, name
        assert total(result.summary["sites"], "reuses", **site) >= repeats, name


@MODES
def test_another_variable_does_count(python, script, mode):
    path = script("""
        import json
        class Job: __slots__ = tuple("abcdefghijklmnopqrstuvw")
        def main():
            first, equal = id(Job()), 0
            for _ in range(200):
                key = id(Job())  # <- site
                equal += key == first
            print(json.dumps([equal]))
        main()
    """)
    result = objsnoop("ids", *mode, "--json", "--", python, path)
    [equal] = result.printed
    assert equal > 100
    assert total(result.summary["sites"], "collisions", file=str(path), line=line_of(path)) == equal


@MODES
def test_many_short_lived_ints_do_not_push_out_the_one_that_is_kept(some_python, script, mode):
    path = script("""
        import json
        class Job: __slots__ = tuple("abcdefghijklmnopqrstuvw")
        def main():
            job = Job()
            kept = {id(job)}
            others = [id(job) for _ in range(50)]
            del others, job
            print(json.dumps([id(Job()) in kept]))  # <- site
        main()
    """)
    result = objsnoop("ids", *mode, "--json", "--", some_python, path)
    assert result.printed == [True]
    assert total(result.summary["sites"], "collisions", file=str(path), line=line_of(path)) == 1


BOTH_MODES = pytest.mark.parametrize("mode", [["--exact"], []], ids=["exact", "gate"])


@BOTH_MODES
@pytest.mark.parametrize("dies", ["before the fork", "in the child"])
def test_a_forked_child_meets_its_parents_keys(some_python, script, mode, dies):
    path = script(f"""
        import json, os
        class Job: __slots__ = tuple(f"slot{{n}}" for n in range(45))
        def main():
            cache, job = set(), Job()
            cache.add(id(job))
            if {dies == "before the fork"}:
                job = None
            if not os.fork():
                job = None
                print(json.dumps([id(Job()) in cache]))  # <- site
                os._exit(0)
            os.wait()
        main()
    """)
    result = objsnoop("ids", *mode, "--json", "--", some_python, path)
    assert result.printed == [True]
    assert total(result.summary["sites"], "collisions", file=str(path), line=line_of(path)) == 1


# A full collection empties the freelists, so an address passes between types.
HANDOVERS = """
    import gc, json
    def wide(x):
        return (x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x)

    class Job: __slots__ = tuple(f"slot{n}" for n in range((wide(0).__sizeof__() - 16) // 8))

    def from_tuple_to_job():
        old = id(wide(1))
        wide(2)
        gc.collect()
        jobs = [Job() for _ in range(2000)]
        return sum([id(job) == old for job in jobs])

    print(json.dumps([from_tuple_to_job()]))
"""


@BOTH_MODES
def test_a_freelist_is_credited_only_with_the_present_tenant(some_python, script, mode):
    result = objsnoop("ids", *mode, "--json", "--", some_python, script(HANDOVERS))
    assert result.printed == [1]
    [finding] = result.of("collision")
    assert (finding["before"]["type"], finding["now"]["type"]) == ("tuple", "Job")
    assert finding["freelist"] is (False if mode else None)
