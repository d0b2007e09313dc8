# SPDX-License-Identifier: BSD-2-Clause
"""Programs that print their own true answer; see cases/README.md."""

import pytest
from harness import count_exactly, line_of, objsnoop, select, total
from interpreters import ROOT

CASES = ROOT / "tests/e2e/cases"
EXAMPLES = ROOT / "docs/examples"

in_both_modes = pytest.mark.parametrize("mode", [["--exact"], []], ids=["exact", "gate"])


def cases(pattern):
    return pytest.mark.parametrize("case", sorted(CASES.glob(pattern)), ids=lambda path: path.stem)


def find_ids(python, mode, path, *flags):
    result = objsnoop("ids", *mode, *flags, "--json", "--", python, "-S", path)
    assert result.summary["exact"], result.summary["losses"]
    return result


def check_line(result, case, collisions, reuses):
    sites = select(result.summary["sites"], file=case, line=result.printed["line"])
    assert total(sites, "id_calls") == result.printed["id_calls"]
    assert total(sites, "collisions") == collisions
    # The program knows nothing of the ids that other lines took, and each can add one reuse.
    elsewhere = result.summary["id_calls"] - total(sites, "id_calls")
    assert reuses <= total(sites, "reuses") <= reuses + elsewhere


@in_both_modes
@cases("a_*.py")
def test_bug(python, mode, case):
    result = find_ids(python, mode, case)
    check_line(result, case, result.printed["collisions"], result.printed["reuses"])


@in_both_modes
@cases("b_*.py")
def test_correct_use(python, mode, case):
    result = find_ids(python, mode, case)
    assert result.summary["id_calls"] > 0
    assert result.summary["collisions"] == 0
    assert not result.of("collision")
    if "line" in result.printed:
        check_line(result, case, 0, result.printed["reuses"])


@cases("c_*.py")
def test_hotspot(python, case):
    result = count_exactly("--", python, "-S", case)
    truth = result.printed
    rows = select(result.summary["sites"], file=case, line=truth["line"], type=truth["type"])
    assert total(rows, "born") == truth["born"]
    assert total(rows, "alive") == truth["alive_at_end"]
    assert total(rows, "freed_by_gc") == truth.get("freed_by_gc", 0)


@in_both_modes
def test_loop_variable_is_no_collision(python, mode):
    case = CASES / "x_loop_variable_holds_last_id.py"
    result = find_ids(python, mode, case)
    assert result.printed["collisions"] > 0
    check_line(result, case, 0, result.printed["collisions"] + result.printed["reuses"])


@in_both_modes
def test_stale_ids_kept_on_purpose_collide(python, mode):
    case = CASES / "x_cache_checked_by_weakref.py"
    result = find_ids(python, mode, case)
    assert result.printed["collisions"] > 0
    check_line(result, case, result.printed["collisions"], result.printed["reuses"])


@in_both_modes
def test_ignore_passes_the_check(one_python, mode, script):
    case = CASES / "x_cache_checked_by_weakref.py"
    check = "ids", *mode, "--fail-on", "collision"
    objsnoop(*check, "--", one_python, case, status=3)
    objsnoop(*check, "--ignore", f"{case.name}:{line_of(case)}", "--", one_python, case)
    excused = script(case.read_text().replace("# <- site", "# objsnoop: ignore # <- site"))
    objsnoop(*check, "--", one_python, excused)


@in_both_modes
def test_first_example_is_one_collision_through_the_freelist(python, mode):
    example = EXAMPLES / "stale_id.py"
    result = find_ids(python, mode, example)
    assert "same id: True" in result.stderr
    (collision,) = result.of("collision")
    assert (result.summary["collisions"], result.summary["reuses"]) == (1, 0)
    assert collision["now"]["type"] == collision["before"]["type"] == "tuple"
    assert collision["now"]["line"] == line_of(example, "id(second)")
    assert collision["before"]["line"] == line_of(example, "id(first)")
    assert collision["stale_int"]["line"] == line_of(example, "id(first)")
    assert collision["freelist"] is True
    if mode or python.version >= (3, 13):
        assert collision["before"]["died"]["line"] == line_of(example, "del first")


@in_both_modes
def test_first_example_without_the_saved_id_is_one_reuse(python, mode, script):
    source = (EXAMPLES / "stale_id.py").read_text()
    app = script(source.replace("saved = id(first)", "saved = hex(id(first))"))
    summary = find_ids(python, mode, app).summary
    assert (summary["collisions"], summary["reuses"]) == (0, 1)


@in_both_modes
def test_second_example_is_shared_objects(python, mode):
    result = find_ids(python, mode, EXAMPLES / "shared_id.py")
    assert result.stderr.count(": True") == 2
    summary = result.summary
    assert [summary[key] for key in ("id_calls", "shared", "reuses", "collisions")] == [4, 2, 0, 0]
