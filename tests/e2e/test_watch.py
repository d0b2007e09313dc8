# SPDX-License-Identifier: BSD-2-Clause
"""objsnoop watch. The counts to expect come from sys.getrefcount in the watched program."""

import re
import subprocess

import pytest
from harness import OBJSNOOP, line_of, objsnoop, select

# A comment names the change that its line makes. The line after it takes the true count.
WAYS = """
    import json, sys

    class Token:
        __slots__ = tuple("abcdefghijklmnopqrstuvwxyz")  # a size that little else has

    class Box:
        pass

    def note(count):
        truth.append([sys._getframe(1).f_lineno - 1, count - extra])

    def callee(argument):
        inner = argument  # +1 bound to a name
        note(sys.getrefcount(inner))
        return None

    def main():
        global extra, shared
        probe = Box()
        extra = sys.getrefcount(probe) - 1
        a = Token()  # +1 born
        note(sys.getrefcount(a))
        for _ in range(int(sys.argv[1])):
            b = a  # +1 bound to a name
            note(sys.getrefcount(a))
            shared = a  # +1 bound to a name
            note(sys.getrefcount(a))
            items = [a]  # +1 put in a container
            note(sys.getrefcount(a))
            items.append(a)
            note(sys.getrefcount(a))
            table, box = {}, Box()
            table["key"] = a  # +1 put in a container
            note(sys.getrefcount(a))
            box.field = a  # +1 put in an attribute
            note(sys.getrefcount(a))
            callee(globals()["shared"])  # -1 left scope
            note(sys.getrefcount(a))
            callee(shared)  # +1 passed to a call
            note(sys.getrefcount(a))
            del b  # -1 deleted
            note(sys.getrefcount(a))
            shared = None  # -1 name rebound
            note(sys.getrefcount(a))
            del table["key"]  # -1 removed from a container
            note(sys.getrefcount(a))
            items.pop()
            note(sys.getrefcount(a))
            del items  # -1 its container died
            note(sys.getrefcount(a))
            del box.field  # -1 deleted
            note(sys.getrefcount(a))
        address = id(a)
        del a  # <- death
        tenants = [Token() for _ in range(200)]
        print(json.dumps({"counts": truth, "reused": address in map(id, tenants)}))

    truth = []
    main()
"""

SERVICE = """
    import collections, leaky, sys

    class Token:
        pass

    class Request:
        def __init__(self, owner):
            self.owner = owner

    TOKEN = Token()
    queue, audit = collections.deque(), []

    def accept():
        owner = leaky.same(TOKEN)
        queue.append(Request(owner))

    def serve(number):
        request = queue.popleft()
        owner = request.owner
        if sys.argv[1] == "touch":
            leaky.touch(owner)  # <- touch
        if sys.argv[1] == "has_owner":
            leaky.has_owner(request)  # <- has_owner
        if sys.argv[1] == "audit" and number % 3 == 0:
            audit.append(owner)  # <- audit

    print("ready")
    input()
    before = sys.getrefcount(TOKEN)
    for number in range(300):
        accept()
        serve(number)
    print(sys.getrefcount(TOKEN) - before)
"""

IDLE = """
    import sys, threading

    class Token:
        pass

    TOKEN, kept = Token(), []

    def hold():
        kept.append(TOKEN)  # <- site
        print("thread", threading.get_native_id())

    go = threading.Event()
    early = threading.Thread(target=lambda: go.wait() and hold(), daemon=True)
    early.start()
    print("ready", id(TOKEN))
    for command in sys.stdin:
        exec(command)
        print("done")
"""


def watch(*arguments, **options):
    return objsnoop("watch", "--json", *arguments, **options)


@pytest.fixture
def attach(spawn):
    def start(program, *arguments):
        watcher = spawn(OBJSNOOP, "watch", "--json", *arguments, "-p", program.pid)
        return watcher.wait_for('"watching"')

    return start


def assert_unbroken(result):
    count = result.of("watching")[0]["refcount"]
    for change in result.of("refcount"):
        count += change["delta"]
        assert change["delta"] and change["refcount"] == count
    assert result.summary["refcount"] == count
    assert result.summary["exact"]


def test_each_way_in_which_a_count_changes(python, script):
    path = script(WAYS)
    rounds = 80  # the later ones run specialised bytecode
    result = watch("--type", "Token", "--", python, path, rounds)
    changes = result.of("refcount")
    assert_unbroken(result)

    # The changes that getrefcount's own argument makes cancel out, so leave its lines out.
    source = path.read_text().split("\n")
    own = [change for change in changes if "note(" not in source[change["line"] - 1]]
    ends = [
        [change["line"], change["refcount"]]
        for change, following in zip(own, own[1:], strict=False)
        if change["line"] != following["line"]
        and (change["function"], following["function"]) != ("main", "callee")
    ]
    truth = result.printed["counts"]
    assert ends[: len(truth)] == truth

    for number, text in enumerate(source, 1):
        if said := re.search(r"# ([+-]1) (.*)", text):
            found = select(changes, line=number, delta=int(said[1]), operation=said[2])
            assert len(found) >= (1 if said[2] == "born" else rounds), (
                text,
                select(changes, line=number)[-4:],
            )
    assert all(change["native"]["library"] for change in changes[1:])

    assert result.printed["reused"], "the test needs a next tenant"
    assert result.summary["end"] == "died"
    assert (changes[-1]["refcount"], changes[-1]["line"]) == (0, line_of(path, "# <- death"))


@pytest.mark.parametrize("leak", ["touch", "has_owner", "audit", "none"])
def test_the_summary_names_the_line_that_leaks(some_python, leak, script, target, attach):
    path = script(SERVICE)
    env = {"PYTHONPATH": some_python.extension("leaky.c", "-g")}
    program = target(some_python, path, leak, env=env)
    watcher = attach(program, "__main__:TOKEN", "--exact")
    program.send()
    leaked = int(program.finish().stdout.split()[-1])
    result = watcher.finish()
    lines = result.summary["lines"]

    assert_unbroken(result)
    assert result.summary["end"] == "exited"
    assert sum(line["net"] >= 300 for line in lines) >= 2, "innocent lines are unbalanced too"
    assert sum(line["kept"] for line in lines) == leaked
    if leak == "none":
        return
    assert (lines[0]["line"], lines[0]["kept"]) == (line_of(path, f"# <- {leak}"), leaked)
    assert not any(line["tied"] for line in lines)
    if leak != "audit":
        mark = "<- increments" if leak == "touch" else "<- asks"
        place = lines[0]["extension"]
        assert (place["function"], place["library"][-9:]) == (leak, "/leaky.so")
        assert place["line"] == line_of(place["file"], mark)


@pytest.mark.pythons("3.10", "3.15")
def test_a_line_that_stores_is_blamed_before_one_that_returns(python, script):
    app = script("""
        class Order: pass
        KEPT = []
        def same(order):
            return order
        def keep(order):
            KEPT.append({"order": order})  # <- site
        def main(order):
            for _ in range(50):
                same(order)
                keep(order)
                try: raise ValueError(order)
                except ValueError: pass
        main(Order())
    """)
    summary = objsnoop("watch", "--json", "--type", "Order", "--", python, app).summary
    assert summary["lines"][0]["line"] == line_of(app)


def test_text_for_a_name_in_a_launched_program(one_python, script):
    path = script(SERVICE.replace("input()", "pass"))
    env = {"PYTHONPATH": one_python.extension("leaky.c", "-g")}
    text = objsnoop("watch", "__main__:TOKEN", "--", one_python, path, "touch", env=env).stdout
    line = line_of(path, "# <- touch")
    assert re.search(rf"KEPT 300 references +\S*app.py:{line} +leaky.touch\(owner\)", text)
    assert re.search(r"native +touch in leaky.so \(leaky.c:\d+\)", text)


def test_stripped_code_gets_an_offset_and_no_name(one_python, script):
    path = script(SERVICE.replace("input()", "pass"))
    env = {"PYTHONPATH": one_python.extension("leaky.c", "-s")}
    result = watch("__main__:TOKEN", "--", one_python, path, "touch", env=env)
    place = result.summary["lines"][0]["native"]
    assert place["function"] is None
    twin = one_python.extension("leaky.c", "-g") / "leaky.so"
    found = subprocess.check_output(["addr2line", "-fie", twin, hex(place["offset"])], text=True)
    assert found.split()[-2] == "touch"


def test_old_and_new_threads_but_no_forked_child(one_python, script, target, attach):
    path = script(IDLE)
    program = target(one_python, path)
    watcher = attach(program, program.stdout.split()[1])
    program.send("go.set(); early.join(); t = threading.Thread(target=hold); t.start(); t.join()")
    program.send("import os; os.fork() or (hold(), os._exit(0)); os.wait()")
    threads = [int(n) for n in re.findall(r"thread (\d+)", program.finish().stdout)]
    result = watcher.finish()
    assert_unbroken(result)
    assert {row["thread"] for row in select(result.records, line=line_of(path))} == {*threads[:2]}
    assert result.summary["refcount"] == 3


DEATHS = {
    "freelist": ("x = float(len(sys.argv))", "float(len(sys.argv))"),
    "list": ("x = [1]", "[1]"),
    "dict": ("x = {1: 2}", "{1: 2}"),
    "bytes": ("x = bytes(100)", "bytes(100)"),
    "large": ("x = bytes(5000)", "bytes(5000)"),
    "finalizer": ("x = Final()", "Final()"),
    "slots finalizer": ("x = SlimFinal()", "SlimFinal()"),
    "finalizer never called": ("x = io.BytesIO()", "io.BytesIO()"),
    "generator": ("x = generate()", "generate()"),
}


@pytest.mark.parametrize("kind", DEATHS)
def test_the_next_tenant_is_never_reported(some_python, kind, script):
    make, another = DEATHS[kind]
    path = script(f"""
        import io, json, sys

        class Final:
            __slots__ = tuple("abcdefghijklmnopqrstuvwxyz")

            def __del__(self):
                pass

        class SlimFinal:
            __slots__ = ()
            __del__ = Final.__del__

        def generate():
            yield

        def main():
            global x
            tenants = [None] * 2000  # a birth, at which the watch begins
            address = id(x)
            del x  # <- death
            for number in range(len(tenants)):
                tenants[number] = {another}
            print(json.dumps([address in map(id, tenants)]))

        {make}
        main()
    """)
    result = watch("__main__:x", "--", some_python, path)
    assert_unbroken(result)
    assert result.summary["end"] == "died"
    assert result.printed == [True] or kind == "large"
    outer = [row["line"] for row in result.of("refcount") if row["function"].endswith("main")]
    assert outer[-1] == max(outer) == line_of(path, "# <- death")


def test_a_finalizer_may_revive_it(some_python, script):
    path = script("""
        class Token:
            def __del__(self):
                saved.append(self)

        saved = []
        Token()
        again = saved.pop()  # <- site
        del again  # <- death
        Token()
    """)
    result = watch("--type", "token", "--", some_python, path)
    changes = result.of("refcount")
    assert_unbroken(result)
    assert select(changes, operation="held for its finalizer", refcount=1)
    assert select(changes, line=line_of(path))
    assert (changes[-1]["line"], result.summary["end"]) == (line_of(path, "# <- death"), "died")


def test_a_death_as_cyclic_garbage(some_python, script):
    path = script("""
        import gc
        class Token:
            pass
        x = Token()
        x.me = x
        del x
        gc.collect()  # <- site
    """)
    result = watch("--type", "__main__.Token", "--", some_python, path)
    last = result.of("refcount")[-1]
    assert (last["refcount"], last["line"]) == (0, line_of(path))
    assert last["operation"] == "cycle collection"
    assert result.summary["freed_by_gc"]


@pytest.mark.pythons("3.12", "3.14")
def test_an_immortal_object_is_explained(python, script, target):
    program = target(python, script(IDLE))
    result = objsnoop("watch", "sys:flags.__class__.__base__", "-p", program.pid)
    assert "is immortal" in result.stdout
    summary = watch("builtins:None", "-p", program.pid).summary
    assert (summary["end"], summary["refcount"], summary["lines"]) == ("immortal", None, [])


def test_a_hot_object_stops_the_watch_unless_exact(one_python, script, target, attach):
    program = target(one_python, script(IDLE))
    watcher = attach(program, "__main__:TOKEN")
    program.send("while True: alias = TOKEN")
    result = watcher.finish()
    assert result.summary["end"] == "overhead"
    assert "--exact" in result.stderr
    summary = watch("__main__:TOKEN", "--exact", "-d", "1.5", "-p", program.pid).summary
    assert summary["end"] == "stopped"
    assert program.running


def test_the_next_instance_in_a_busy_process(some_python, script, target, spawn):
    path = script("""
        import os, sys

        class Token:
            pass

        print("ready")
        while True:
            for number in range(3000):
                [number]
            if os.path.exists(sys.argv[1]):
                Token()  # <- site
    """)
    flag = path.with_name("go")
    program = target(some_python, path, flag)
    watcher = spawn(OBJSNOOP, "watch", "--json", "--type", "Token", "-p", program.pid)
    watcher.wait_for("only part of the time")
    flag.touch()
    result = watcher.finish()
    assert_unbroken(result)
    assert {change["line"] for change in result.of("refcount")} == {line_of(path)}
    assert result.summary["end"] == "died"
    assert program.running


def test_no_free_debug_register(one_python, script, target, attach):
    program = target(one_python, script(IDLE))
    watchers = [attach(program, "__main__:TOKEN") for _ in range(4)]
    result = watch("__main__:kept", "-p", program.pid, status=1)
    assert "no free debug register" in result.stderr
    assert not result.stdout
    for watcher in watchers:
        watcher.close()
    program.send("hold()")
    program.wait_for("done")


def test_what_cannot_be_watched_is_explained(one_python, script, target):
    program = target(one_python, script(IDLE))
    for arguments, status, words in (
        (("__main__:token", "-p", program.pid), 1, "did you mean 'TOKEN'"),
        (("0x10", "-p", program.pid), 1, "no memory there"),
        (("0x10", "--", one_python, "-c", ""), 2, "module:name"),
        (("__main__:x", "--", one_python, "-c", "y = []"), 1, "no attribute 'x'"),
        (("--type", "Absent", "--", one_python, "-c", ""), 1, "no Absent was seen"),
    ):
        result = watch(*arguments, status=status)
        assert words in result.stderr
        assert result.stderr.count("\n") == 1


def test_free_threaded_builds_are_refused(free_threaded_python, script, target):
    program = target(free_threaded_python, script(IDLE))
    assert "free-threaded" in watch("__main__:TOKEN", "-p", program.pid, status=1).stderr
