# SPDX-License-Identifier: BSD-2-Clause
"""What top, ids and trace write, as text and as JSON, and the statuses that they end with."""

import re
import signal
import subprocess

import pytest
from harness import OBJSNOOP, line_of, objsnoop, parse_records, select, total
from interpreters import ROOT

TOP, IDS, TRACE = ["top", "--exact"], ["ids", "--exact"], ["trace", "--type", "Order"]
every_command = pytest.mark.parametrize("command", [TOP, IDS, TRACE], ids=lambda words: words[0])

ORDERS = """
    class Order:
        pass

    def main():
        kept = []
        for n in range(300):
            order = Order()  # <- site
            if n % 3 == 0:
                kept.append(order)
        del order
        return kept

    kept = main()
    print("the program's own words")
"""

STALE = """
    def main(x):
        first = (x, x, x)
        saved = id(first)  # <- made {made}
        del first  # <- died
        for _ in range(20):
            id((x, x, x))  # <- asked {asked}
        return saved

    main(1)
    raise SystemExit(7)
"""

SERVICE = """
    import sys

    class Order:
        pass

    seen = set()
    print("ready")
    for line in sys.stdin:
        for _ in range(50):
            seen.add(id(Order()))
        print("served")
"""


def stale(script, made="", asked="", name="app.py"):
    return script(STALE.format(made=made, asked=asked), name)


def test_top_answers_in_text(one_python, script):
    path = script(ORDERS)
    out = objsnoop(*TOP, "-n", "9999", "-i", "1h", "--", one_python, "-S", path).stdout
    assert re.search(rf"^ *300 +200 +100 .* Order +\S*app.py:{line_of(path)} main$", out, re.M)
    assert re.search(r"^[\d,]+ objects born .* died, [\d,]+ alive", out, re.M)
    assert re.search(r"^Memory: .* still alive; RSS \d", out, re.M)
    assert re.search(r"^Cost: +the target ran .* slower", out, re.M)


@pytest.mark.parametrize(("by", "key"), [("function", "functions"), ("pid", "by_pid")])
def test_grouping_sorting_and_the_row_limit(one_python, script, by, key):
    flags = ["--json", "--by", by, "--sort", "alive", "-n", "3"]
    summary = objsnoop(*TOP, *flags, "--", one_python, "-S", script(ORDERS)).summary
    assert len(summary[key]) == (1 if by == "pid" else 3)
    for rows in summary["sites"], summary["app_sites"], summary["types"]:
        alive = [row["alive"] for row in rows]
        assert len(alive) == 3
        assert alive == sorted(alive, reverse=True)


def test_intervals_come_live_and_add_up(one_python, script, target, spawn):
    service = target(one_python, script(SERVICE))
    top = spawn(OBJSNOOP, *TOP, "--json", "-i", "50ms", "-p", service.pid).wait_for('"interval"')

    def orders_so_far():
        return sum(total(record["types"], "born", type="Order") for record in top.records)

    for served in 1, 2:
        service.send()
        top.wait_for(lambda wanted=50 * served: orders_so_far() == wanted)
    result = top.interrupt()
    assert sum(r["born"] for r in result.of("interval")) == result.summary["born"]
    assert total(result.summary["types"], "born", type="Order") == 100


@every_command
def test_json_keeps_the_programs_output_apart(one_python, script, command, tmp_path):
    program = ["--", one_python, "-S", script(ORDERS)]
    piped = objsnoop(*command, "--json", *program)
    assert piped.summary["exact"]
    assert "own words" in piped.stderr
    filed = objsnoop(*command, "--json", "-o", tmp_path / "out", *program)
    assert filed.stdout == "the program's own words\n"
    assert parse_records((tmp_path / "out").read_text())[-1]["record"] == "summary"


def test_only_our_own_json_is_overwritten_unasked(one_python, script, tmp_path):
    path = script(ORDERS)
    source = path.read_text()
    program = ["--", one_python, "-S", "-c", "pass"]
    assert "--force" in objsnoop(*IDS, "-o", path, *program, status=1).stderr
    assert path.read_text() == source
    objsnoop(*IDS, "--json", "--force", "-o", path, *program)
    objsnoop(*IDS, "--json", "-o", path, *program)
    assert len(select(parse_records(path.read_text()), record="summary")) == 1


@every_command
def test_a_failed_write_is_an_error(one_python, script, command):
    result = objsnoop(*command, "-o", "/dev/full", "--", one_python, "-S", script(ORDERS), status=1)
    assert result.stderr.count("No space left on device") == 1


@every_command
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "death"])
def test_every_ending_gives_the_text_summary(one_python, script, target, spawn, command, ending):
    service = target(one_python, script(SERVICE))
    tracer = spawn(OBJSNOOP, *command, "-p", service.pid)

    def serve():
        service.send()
        return re.search("Order", tracer.stdout)

    tracer.wait_for(serve)
    if ending == "death":
        service.signal(signal.SIGKILL)
    else:
        tracer.signal(ending)
    assert re.search(r"^Cost: ", tracer.finish().stdout, re.M)


def test_a_launched_program_outlives_a_closed_pipe(one_python, script, spawn):
    path = script("""
        import sys
        rows = [[n] for n in range(20000)]
        print("finished", file=sys.stderr)
        sys.exit(5)
    """)
    tracer = spawn(OBJSNOOP, "trace", "--", one_python, "-S", path, stdout=subprocess.PIPE)
    assert b"EVENT" in tracer.popen.stdout.readline()
    tracer.popen.stdout.close()
    assert tracer.finish(status=5).stderr == "finished\n"


HOSTILE = r"""
    name = "\x1b]0;x\x07\n\u202e\"\\%s顧客"
    source = "def make(kind):\n    return [id(kind()) for _ in range(3000)]"
    scope = {}
    exec(compile(source, "/srv/" + name + "\udcff.py", "exec"), scope)
    kept = scope["make"](type(name, (), {}))
"""


@pytest.mark.parametrize("command", [TOP, IDS, ["trace", "--file", "/srv/*"]], ids=lambda c: c[0])
def test_hostile_names_stay_text(one_python, script, command):
    program = ["--", one_python, "-S", script(HOSTILE)]
    text = objsnoop(*command, *program).stdout
    assert '\\x1b]0;x\\x07\\x0a\\u202e"\\%s顧客' in text
    assert text.replace("\n", "").isprintable()
    result = objsnoop(*command, "--json", *program)
    assert result.stdout.isascii()
    rows = [*result.summary.get("types", []), *result.records]
    assert '\x1b]0;x\x07\n\u202e"\\%s顧客' in {row.get("now", row).get("type") for row in rows}


def test_a_collision_is_told_once_and_then_counted(one_python, script):
    path = stale(script)
    made, died, asked = (line_of(path, f"# <- {mark}") for mark in ("made", "died", "asked"))
    out = objsnoop(*IDS, "--", one_python, "-S", path, status=7).stdout
    assert re.findall(r"^COLLISION(.*?)  \S*app.py:(\d+)  saved = id", out, re.M) == [
        ("", str(made)),
        (" x20 of 20 calls", str(made)),
    ]
    assert re.search(rf"before  tuple, asked at \S*:{made}, died at \S*:{died}\n", out)
    assert re.search(rf"now     another tuple at the same address, asked at \S*:{asked}\n", out)
    assert "from the tuple freelist" in out
    assert re.search(rf"old id  made at \S*:{made}, still ", out)


def test_reuses_are_counted_always_and_told_on_request(one_python):
    program = ["--", one_python, "-S", ROOT / "docs/examples/reused_id.py"]
    quiet = objsnoop(*IDS, *program).stdout
    assert "REUSE " not in quiet
    assert "1 reuse in app code" in quiet
    assert "A reuse is a bug too if" in quiet
    assert not objsnoop(*IDS, "--json", *program).of("reuse")
    (reuse,) = objsnoop(*IDS, "--json", "--reuses", *program).of("reuse")
    assert reuse["stale_int"] is None
    objsnoop(*IDS, "--fail-on", "collision", *program)
    assert "REUSE " in objsnoop(*IDS, "--fail-on", "reuse", *program, status=3).stdout


def test_shared_ids_are_labelled(one_python):
    out = objsnoop(*IDS, "--", one_python, "-S", ROOT / "docs/examples/shared_id.py").stdout
    assert "0 collisions, 0 reuses" in out
    assert "small int" in out
    assert "interned string" in out


@pytest.mark.parametrize(
    ("variant", "flags", "status"),
    [
        ({}, [], 3),
        ({"made": "# objsnoop: ignore"}, [], 7),
        ({"asked": "#ObjSnoop :IGNORE"}, [], 7),
        ({}, ["--ignore", "app.py:3"], 7),
        ({}, ["--ignore", "other.py", "--ignore", "*.py:6"], 7),
        ({}, ["--ignore", "app.py:4"], 3),
        ({"name": "site-packages/app.py"}, [], 7),
        ({"name": "site-packages/app.py"}, ["--libraries"], 3),
    ],
)
def test_fail_on(one_python, script, variant, flags, status):
    program = ["--", one_python, "-S", stale(script, **variant)]
    result = objsnoop(*IDS, "--json", "--fail-on", "collision", *flags, *program, status=status)
    assert result.summary["collisions"] + result.summary["ignored"] == 20
    assert len(result.of("collision")) == result.summary["collisions"]


def test_trace_follows_a_files_objects_to_their_death(some_python, script):
    script("def drop(things):\n    things.clear()\n", "other.py")
    path = script("""
        import other

        class Order:
            pass

        things = [Order(), Order()]  # <- site
        print(list(map(id, things)))
        other.drop(things)
    """)
    flags = ["--json", "--type", "__main__.Order", "--file", "app.py"]
    result = objsnoop("trace", *flags, "--", some_python, "-S", path)
    assert [event["record"] for event in result.records[:-1:2]] == ["birth", "id", "death"]
    births = select(result.of("birth"), type="Order", line=line_of(path))
    assert [birth["address"] for birth in births] == result.printed
    deaths = select(result.of("death"), file="other.py", function="drop")
    assert sorted(death["address"] for death in deaths) == sorted(result.printed)
    assert [frame["function"] for frame in deaths[0]["stack"]] == ["drop", "<module>"]
    assert result.summary["events"] == 6


def test_a_filter_that_matches_nothing_is_said(one_python):
    result = objsnoop("trace", "--type", "Ordre", "--", one_python, "-S", "-c", "pass")
    assert "no object matched --type" in result.stderr


def test_values_are_shown_only_on_request(python, script):
    path = script("""
        for parts in ["sec", "ret"], ["sé", "cret"], ["顧", "客"], ["🐍", "!"], ["x" * 99] * 9:
            text = "".join(parts)
            id(text)
            del text
        id(bytes([115, 0, 255]))
    """)
    command = ["--json", "--file", "app.py", "--", python, "-S", path]
    assert '"value' not in objsnoop("trace", *command).stdout
    result = objsnoop("trace", "--values", *command)
    expected = [(text, False) for text in ("secret", "sécret", "顧客", "🐍!")] + [("x" * 124, True)]
    assert [(e["value"], e["value_cut"]) for e in result.of("id")] == [
        *expected,
        ("s\\x00\\xff", False),
    ]
    died = [(e["value"], e["value_cut"]) for e in result.of("death") if "value" in e]
    assert set(died) >= set(expected)
    assert not any("value" in birth for birth in result.of("birth"))


def fields_of(value):
    if isinstance(value, list):
        return set().union(*map(fields_of, value))
    return set(value).union(*map(fields_of, value.values())) if isinstance(value, dict) else set()


@pytest.mark.parametrize(
    "command", [TOP, ["top"], IDS, ["ids"], ["trace", "--values"]], ids=" ".join
)
def test_every_json_field_is_in_the_manual(one_python, script, command):
    records = objsnoop(*command, "--json", "--", one_python, "-S", stale(script), status=7).records
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/json.md").read_text()))
    assert fields_of(records) | {record["record"] for record in records} <= documented
