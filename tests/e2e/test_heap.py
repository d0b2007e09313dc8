# SPDX-License-Identifier: BSD-2-Clause
"""objsnoop heap, against what the process says of itself."""

import json
import re

import interpreters
import pytest
from harness import OBJSNOOP, objsnoop, select

EVERY_BUILD = pytest.mark.pythons(*interpreters.WITH_GIL, *interpreters.FREE_THREADED, "debug")


def heap(process, *arguments):
    return objsnoop("heap", "--json", *arguments, "-p", process.pid).summary


def paths(row):
    return {holder["path"]: holder["count"] for holder in row["holders"]}


# os.read() makes no tracked object, so the heap is the same at the look and at the count.
CENSUS = """
    import argparse, ast, asyncio, collections, decimal, gc, json, os, random, threading

    class Slotted:
        __slots__ = ("a", "__weakref__")

    class Wide:
        __slots__ = [f"s{i}" for i in range(100)]

    class Plain:
        pass

    def work(seed):
        generator = random.Random(seed)
        makers = [Slotted, Wide, Plain, dict, set, list, collections.deque,
                  lambda: [int, list, Plain],
                  lambda: tuple(Plain for _ in range(generator.randrange(90))),
                  lambda: (Plain, list), lambda: {1: Plain}, lambda: (x for x in "ab")]
        objects = [generator.choice(makers)() for _ in range(20000)]
        kept.append(generator.sample(objects, 8000))

    def count():
        os.write(1, b"ready\\n")
        os.read(0, 1)
        objects = gc.get_objects()
        counts = {}
        for one in objects:
            name = type(one).__name__
            counts[name] = counts.get(name, 0) + (one is not objects)
        print(json.dumps(counts))

    gc.disable()
    kept = [ast.parse(open(argparse.__file__).read())]
    work(1)
    thread = threading.Thread(target=work, args=(2,))
    thread.start()
    thread.join()
    count()
"""


def check_census(process):
    summary = heap(process)
    process.send()
    expected = json.loads(process.finish().stdout.split("\n")[1])
    found = {}
    for row in summary["types"]:
        name = row["type"].rpartition(".")[2]
        found[name] = found.get(name, 0) + row["tracked"]
    assert {k: v for k, v in found.items() if v} == {k: v for k, v in expected.items() if v}
    for name in "Slotted", "Wide", "Plain", "list", "set", "generator":
        assert select(summary["types"], type=name)[0]["count"] == expected[name], name
    assert summary["exact"]


@EVERY_BUILD
def test_counts_equal_the_collectors(python, script, target):
    check_census(target(python, script(CENSUS)))


@pytest.mark.pythons(*interpreters.REPRESENTATIVE)
@pytest.mark.parametrize("allocator", ["malloc", "debug"])
def test_counts_under_other_allocators(some_python, script, target, allocator):
    check_census(target(some_python, script(CENSUS), env={"PYTHONMALLOC": allocator}))


def test_pointers_that_look_like_a_header_are_no_object(free_threaded_python, script, target):
    app = script("""
        import array, mmap, ctypes
        class Plain: pass
        kept, region = Plain(), mmap.mmap(-1, 1 << 26)
        start = ctypes.addressof(ctypes.c_char.from_buffer(region))
        with_tracked_bit = (start >> 25) + 1 << 25 | 1 << 24
        table = array.array("Q", [start, with_tracked_bit, 0, id(Plain)] * 8)
        print("ready")
        input()
    """)
    (row,) = select(heap(target(free_threaded_python, app))["types"], type="Plain")
    assert row["count"] == 1


@pytest.mark.parametrize("allocator", ["mimalloc", "mimalloc_debug"])
def test_a_copied_header_is_no_object(free_threaded_python, script, target, allocator):
    app = script("""
        import array, ctypes, gc, mmap
        class Plain: pass
        kept = [Plain() for _ in range(1000)]
        header = ctypes.string_at(id(kept[0]), object.__basicsize__ + 16)
        copies = [bytes(8 * shift) + header * n for shift in range(4) for n in (1, 9, 9000)]
        buffers = [array.array("B", copy) for copy in copies]
        region = mmap.mmap(-1, 1 << 20, flags=mmap.MAP_PRIVATE)
        region.write(header * 100)
        stale = [bytes(8 * shift) + header * n for shift in range(4) for n in range(1, 400)]
        del stale
        gc.collect()  # gives their pages back, for the next instances to use
        kept += [Plain() for _ in range(2000)]
        for one in kept[1:]:  # so that only the scan can find them
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(one))
        del kept[1:]
        print("ready")
        input()
    """)
    process = target(free_threaded_python, app, env={"PYTHONMALLOC": allocator})
    (row,) = select(heap(process)["types"], type="Plain")
    assert row["count"] == 3000


@pytest.mark.parametrize("allocator", ["mimalloc", "mimalloc_debug"])
def test_blocks_of_every_size_are_found(free_threaded_python, script, target, allocator):
    """Nothing refers to them, and the thread that made them has ended."""
    sizes = [int(1.3**power) for power in range(68)]
    app = script(f"""
        import ctypes, threading
        class Blob(bytes): __slots__ = ()
        def leak():
            for size in {sizes}:
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(Blob(size)))
        thread = threading.Thread(target=leak)
        thread.start()
        thread.join()
        print("ready")
        input()
    """)
    process = target(free_threaded_python, app, env={"PYTHONMALLOC": allocator})
    (row,) = select(heap(process)["types"], type="Blob")
    assert row["count"] == len(sizes)


@EVERY_BUILD
def test_untracked_objects_and_their_bytes(python, script, target):
    """What realloc and free leave behind looks much like these."""
    app = script("""
        import os, random, sys
        def grow(n):
            text = ""
            for _ in range(n):
                text += "ab" * 9
            return text
        def churn():
            generator = random.Random(3)
            up_to = lambda limit: generator.randrange(2, limit)
            made = [(grow(up_to(90)), bytes(up_to(900 if i % 99 else 300000)), i + 0.5)
                    for i in range(3000)]
            return generator.sample(made, 1000)
        churn()
        os.write(1, b"ready\\n")
        os.read(0, 1)
        kept = churn()
        os.write(1, b"sizes %d %d %d\\n" % tuple(sum(map(sys.getsizeof, c)) for c in zip(*kept)))
        os.read(0, 1)
    """)
    process = target(python, app)
    before = heap(process)
    process.send()
    sizes = re.search(r"sizes (.*)", process.wait_for("sizes").stdout)[1].split()
    after = heap(process)
    for name, size in zip(["str", "bytes", "float"], map(int, sizes)):
        (old,), (new,) = select(before["types"], type=name), select(after["types"], type=name)
        path = f"__main__.kept -> list[1,000] -> tuple -> {name}"
        assert [(h["count"], h["bytes"]) for h in select(new["holders"], path=path)] == [
            (1000, size)
        ]
        assert new["count"] - old["count"] == pytest.approx(1000, abs=3)


HOLDERS = """
    import collections, contextvars, functools, gc, keeper, sys, threading, time, weakref

    def make(name):
        return type("Held" + name, (), {})()

    class Slots:
        __slots__ = ("first", "second")

    class Instance:
        def method(self):
            pass

    class Registry:
        entries = [make("ByClass")]

        @functools.lru_cache(maxsize=8)
        def cached(argument):
            return make("AsResult")

    def closure(value):
        return lambda: value

    def generate(value):
        yield

    async def wait(value):
        pass

    def fail(value):
        raise ValueError

    def instance(name):
        made = Instance()
        made.other, made.value = 1, make(name)
        return made

    def cycle():
        made = make("ByNothing")
        made.me = made

    def serve():
        request = make("ByThread")
        started.set()
        time.sleep(1000)

    gc.disable()
    DIRECT = make("Directly")
    VALUES = {"secret": make("AsValue")}
    KEYS = {make("AsKey"): 1}
    TUPLE = (1, make("InTuple"))
    SET = {make("InSet")}
    QUEUE = collections.deque([1] * 500 + [make("InDeque")])
    QUEUE.popleft()
    SLOTS = Slots()
    SLOTS.second = make("InSlot")
    INLINE = instance("Inline")
    WITH_DICT = instance("InDict")
    vars(WITH_DICT)
    METHOD = instance("ByMethod").method
    CLOSURE = closure(make("ByClosure"))
    GENERATOR = generate(make("ByGenerator"))
    next(GENERATOR)
    COROUTINE = wait(make("ByCoroutine"))
    PARTIAL = functools.partial(print, make("ByPartial"))
    Registry.cached(make("AsArgument"))
    try:
        fail(make("ByTraceback"))
    except ValueError as error:
        ERROR = error
    FAR = [[[make("NotByBox")]]]
    BOX = keeper.box(make("InBox"), FAR[0][0][0])
    leaked = make("FromC")
    WEAK = weakref.ref(leaked)
    keeper.leak(leaked)
    del leaked
    keeper.leak(DIRECT)
    cycle()
    started = threading.Event()
    threading.Thread(target=serve, daemon=True).start()
    started.wait()
    print("ready")
    sys.stdin.readline()
"""
PATHS = {
    "Directly": "__main__.DIRECT",
    "ByClass": "__main__.Registry.entries -> list[1]",
    "AsValue": "__main__.VALUES -> dict[1]",
    "AsKey": "__main__.KEYS -> dict[1] key",
    "InTuple": "__main__.TUPLE -> tuple[2]",
    "InSet": "__main__.SET -> set[1]",
    "InDeque": "__main__.QUEUE -> collections.deque[500]",
    "InSlot": "__main__.SLOTS -> Slots.second",
    "Inline": "__main__.INLINE -> Instance.value",
    "InDict": "__main__.WITH_DICT -> Instance.value",
    "ByMethod": "__main__.METHOD -> method.__self__ -> Instance.value",
    "ByClosure": "__main__.CLOSURE -> function.__closure__ -> tuple[1] -> cell",
    "ByGenerator": "__main__.GENERATOR -> generator generate() local value",
    "ByCoroutine": "__main__.COROUTINE -> coroutine wait() local value",
    "ByPartial": "__main__.PARTIAL -> functools.partial.args -> tuple[1]",
    "AsArgument": "__main__.Registry.cached -> functools._lru_cache_wrapper.cache -> dict[1] key"
    " -> tuple[1]",
    "AsResult": "__main__.Registry.cached -> functools._lru_cache_wrapper.cache -> dict[1]"
    " -> functools._lru_list_elem.result",
    "ByTraceback": "__main__.ERROR -> ValueError.__traceback__ -> traceback.tb_next"
    " -> traceback.tb_frame -> frame fail() local value",
    "InBox": "__main__.BOX -> keeper.Box (opaque)",
    "NotByBox": "__main__.FAR -> list[1] -> list[1] -> list[1]",
    "FromC": "<held from C>",
    "ByNothing": "<no referrer outside cycles>",
    "ByThread": "app.py serve() local request",
}


@EVERY_BUILD
def test_every_kind_of_holder(python, script, target):
    process = target(python, script(HOLDERS), env={"PYTHONPATH": python.extension("keeper.c")})
    rows = {row["type"]: row for row in heap(process, "--type", "Held*")["types"]}
    found = {}
    for name, row in rows.items():
        ((path, count),) = paths(row).items()
        assert count == row["count"] == 1
        # Up to 3.10 a generator's frame is an object of its own.
        found[name] = re.sub(r"^\S*/", "", path.replace(".gi_frame -> frame", ""))
    assert found == {f"Held{name}": f"{path} -> Held{name}" for name, path in PATHS.items()}
    assert {name for name, row in rows.items() if row["held_from_c"]} == {
        "HeldFromC",
        "HeldDirectly",
    }


def test_what_an_extension_keeps_out_of_line_names_it(python, script, target):
    app = script("""
        import keeper, sys
        from xml.etree.ElementTree import Element

        class HeldFew(Element): pass
        class HeldMany(Element): pass
        class HeldFromC: pass

        def parent_of(kind, count):
            parent = Element("parent")
            parent.extend([kind("child") for _ in range(count)])
            return parent

        SMALL = [parent_of(HeldFew, 2) for _ in range(30)]
        LARGE = parent_of(HeldMany, 50000)
        keeper.leak(HeldFromC())
        print("ready")
        sys.stdin.readline()
    """)
    process = target(python, app, env={"PYTHONPATH": python.extension("keeper.c")})
    rows = heap(process, "--type", "Held*")["types"]
    element = "xml.etree.ElementTree.Element"
    assert {row["type"]: paths(row) for row in rows} == {
        "HeldFew": {
            f"<held from C, perhaps by __main__.SMALL -> list[30] -> {element}> -> HeldFew": 60
        },
        "HeldMany": {f"<held from C, perhaps by __main__.LARGE -> {element}> -> HeldMany": 50000},
        "HeldFromC": {"<held from C> -> HeldFromC": 1},
    }


def test_like_paths_are_folded_and_long_ones_shortened(some_python, script, target):
    script("class Order: pass\nAUDIT = []\nBY_DAY = {}", "orders.py")
    app = script("""
        import sys
        from orders import AUDIT, BY_DAY, Order
        class Node: pass
        class End: pass
        AUDIT += [Order() for _ in range(4210)]
        BY_DAY.update({f"day {day}": [Order() for _ in range(day)] for day in range(30)})
        def chain():
            head = End()
            for _ in range(100000):
                node = Node()
                node.next, head = head, node
            return head
        HEAD = chain()
        print("ready")
        sys.stdin.readline()
    """)
    process = target(some_python, app)
    node, order, end = heap(process, "--type", "Order", "--type", "node", "--type", "End")["types"]
    assert paths(order) == {
        "orders.AUDIT -> list[4,210] -> Order": 4210,
        "orders.BY_DAY -> dict[30] -> list -> Order": 435,
    }
    assert paths(node) == {
        "__main__.HEAD -> Node": 1,
        "__main__.HEAD -> Node.next -> Node (or deeper)": 99999,
    }
    (path,) = paths(end)
    assert re.fullmatch(r"__main__.HEAD( -> Node.next)+ -> \.\.\.( -> Node.next)+ -> End", path)
    text = objsnoop("heap", "-p", process.pid).stdout
    assert re.search(r"[12]00,00[12]  __main__.HEAD -> Node\n", text)
    assert re.search(r"4,210  orders.AUDIT -> list\[4,210\] -> Order\n", text)


@EVERY_BUILD
def test_what_slots_would_save(python, script, target):
    app = script("""
        import sys, tracemalloc
        class Open:
            def __init__(self):
                self.a = self.b = self.c = self.d = None
        class Closed:
            __slots__ = "a", "b", "c", "d"
            __init__ = Open.__init__
        def measure(kind):
            kept.append([None] * 20000)
            tracemalloc.start()
            for index in range(20000):
                kept[-1][index] = kind()
            traces = tracemalloc.take_snapshot().traces
            tracemalloc.stop()
            return sum(-(-trace.size // 16) * 16 for trace in traces)
        kept = []
        print(measure(Open) - measure(Closed), "ready")
        sys.stdin.readline()
    """)
    process = target(python, app)
    rows = heap(process, "--type", "Open", "--type", "Closed")["types"]
    saved = int(process.stdout.split()[0])
    assert select(rows, type="Open")[0]["slots_saving"] == pytest.approx(saved, rel=0.03)
    assert select(rows, type="Closed")[0]["slots_saving"] is None


@pytest.mark.pythons("3.9", "system", "3.14", "3.14t")
def test_a_changing_heap_yields_no_invented_path(python, script, target, full):
    app = script("""
        import collections, random
        class Apple: pass
        class Pear: pass
        class Plum: pass
        APPLES, PEARS, PLUMS = [], {}, collections.deque(maxlen=20000)
        def churn():
            for turn in range(10**12):
                APPLES.append(Apple())
                PEARS[turn] = Pear()
                PLUMS.append(Plum())
                if random.random() < 2e-5:
                    random.choice([APPLES, PEARS]).clear()
        print("ready")
        churn()
    """)
    process = target(python, app)
    homes = {
        "Apple": "APPLES -> list",
        "Pear": "PEARS -> dict",
        "Plum": "PLUMS -> collections.deque",
    }
    torn = named = 0
    for _ in range(100 if full else 4):
        summary = heap(process, "--type", "Apple", "--type", "Pear", "--type", "Plum")
        torn += summary["lost"]
        assert summary["exact"] == (not summary["lost"])
        for row in summary["types"]:
            for path in paths(row):
                home = rf"__main__\.{homes[row['type']]}\[[\d,]+\]"
                assert re.fullmatch(rf"({home}|<.*>|\S+ churn\(\) operand) -> {row['type']}", path)
                named += path.startswith("__main__")
    assert torn
    assert process.running


@pytest.mark.pythons("3.14")
def test_an_address_that_changes_hands_joins_no_paths(python, script, target):
    """Here the two types take each other's blocks a thousand times a second."""
    app = script("""
        import collections, random
        class Apple: pass
        class Plum: pass
        APPLES, PLUMS = [], collections.deque(maxlen=300)
        print("ready")
        while True:
            APPLES.append(Apple())
            PLUMS.append(Plum())
            if random.random() < 1e-3:
                APPLES.clear()
    """)
    process = target(python, app)
    pairs = {
        (match[1], row["type"])
        for _ in range(60)
        for row in heap(process, "--type", "Apple", "--type", "Plum")["types"]
        for path in paths(row)
        if (match := re.match(r"__main__\.(\w+) ", path))
    }
    assert pairs
    assert pairs <= {("APPLES", "Apple"), ("PLUMS", "Plum")}


def test_text_from_the_target_stays_text_and_values_stay_hidden(one_python, script, target):
    app = script("""
        import sys
        Odd = type("T\\x1b]0;é", (), {})
        globals()["a\\x1b[2J"] = {"password": [Odd() for _ in range(50000)]}
        SECRET = "hunter2" * 10**6
        print("ready")
        sys.stdin.readline()
    """)
    process = target(one_python, app)
    text = objsnoop("heap", "-p", process.pid).stdout
    assert "__main__.a\\x1b[2J -> dict[1] -> list[50,000] -> T\\x1b]0;é" in text
    assert not re.search("\x1b|password|hunter2", text)
    assert "hunter2" in objsnoop("heap", "--values", "-p", process.pid).stdout
    assert "no live object matches" in objsnoop("heap", "--type", "Nope", "-p", process.pid).stderr


def test_not_python(spawn):
    result = spawn(OBJSNOOP, "heap", "-p", spawn("cat").pid).finish(status=1)
    assert re.fullmatch(
        r"objsnoop: process \d+ \(cat\) is not running CPython; .*\n", result.stderr
    )
