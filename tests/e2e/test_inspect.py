# SPDX-License-Identifier: BSD-2-Clause
"""objsnoop inspect, against what the process says of its own objects."""

import json
import re

import interpreters
import pytest
from harness import objsnoop, select

EVERY_BUILD = pytest.mark.pythons(*interpreters.WITH_GIL, *interpreters.FREE_THREADED)


def inspect(process, operand, *arguments):
    (record,) = objsnoop("inspect", operand, "--json", *arguments, "-p", process.pid).records
    return record


def told(process):
    return json.loads(process.stdout.split("\n")[0])


@EVERY_BUILD
def test_sizes_refcounts_and_values_of_built_in_types(python, script, target, full):
    app = script(f"""
        import collections, json, random, sys
        class Plain: pass
        one = int("1")
        generator = random.Random(5)
        objects = [0, -(10**18) * one, 1 / (2 + one), 1e22 * one, True, None,
                   "aé€𝄞'\\n"[one:] + '"', b"\\0\\xff" * (2 * one), (one,),
                   [1.5, [()]], {{"a": one, 2: None}}, {{one}}, set()]
        printable = len(objects)
        objects += [10**200 * one, "x" * 999 * one, "é" * 99 * one, bytearray(100), {{}},
                    dict.fromkeys(range(300)), dict.fromkeys("abcdefghi"), frozenset(range(99)),
                    collections.deque(range(200)), Plain(), 1j * one, range(one), lambda: 1,
                    Plain, 2**63 * one, collections.OrderedDict.fromkeys(range(1000, 1050))]
        for _ in range({60 if full else 3}):
            kind = generator.choice([list, tuple, set, dict.fromkeys, collections.deque, bytes])
            objects.append(kind(generator.randrange(256) for _ in range(generator.randrange(999))))
        def facts(index):
            return [id(objects[index]), type(objects[index]).__name__,
                    sys.getsizeof(objects[index]), sys.getrefcount(objects[index]) - 1,
                    repr(objects[index]) * (index < printable)]
        print(json.dumps([facts(index) for index in range(len(objects))]) + "\\nready")
        sys.stdin.readline()
    """)
    process = target(python, "-S", app)
    for address, name, size, refcount, text in told(process):
        found = inspect(process, address, "--values")
        assert (found["address"], found["type"].split(".")[-1], found["size"]) == (
            address,
            name,
            size,
        )
        assert sum(found["size_parts"].values()) == size
        assert not text or found["value"] == text
        if not found["shared"] and found["refcount"] is not None:
            from_c = None if name == "type" else 0
            assert (found["refcount"], found["references_from_c"]) == (refcount, from_c), name


@EVERY_BUILD
def test_why_an_object_is_shared(python, script, target):
    app = script("""
        import sys
        small, large, nothing = int("7"), int("70000"), None
        interned, private = sys.intern("ab" + str(large)), "cd" + str(large)
        print("ready")
        sys.stdin.readline()
    """)
    process = target(python, app)
    found = {
        name: inspect(process, f"__main__:{name}")
        for name in ("small", "large", "nothing", "interned", "private")
    }
    assert "small_int" in found["small"]["shared"]
    assert "interned" in found["interned"]["shared"]
    assert "static" in found["nothing"]["shared"]
    assert found["large"]["shared"] == found["private"]["shared"] == []
    assert found["nothing"]["immortal"] == found["small"]["immortal"] == (python.version >= (3, 12))
    assert "cd70000" not in objsnoop("inspect", "__main__:private", "-p", process.pid).stdout


MODEL = """
    import ctypes, json, sys
    class Meta(type): pass
    class Base(metaclass=Meta):
        __slots__ = ("x",)
        limit = 5
    class Point(Base):
        __slots__ = ("y", "unset")
        @property
        def norm(self): pass
    class Open:
        pass
    point, plain, größe = Point(), Open(), Open()
    point.x, point.y = 1.5, plain
    plain.name = größe.name = 70000
    vars(größe)[0] = None
    held = [plain, plain]
    words = (ctypes.c_size_t * (Point.__basicsize__ // 8)).from_address(id(point))
    pair = (Open, Open)
    dead = [Open() for _ in range(9)]
    def main(argument):
        print(json.dumps({"y": list(words).index(id(plain)) * 8, "plain": id(plain),
                          "pair": id(pair), "dead": id(dead[4])}) + "\\nready")
        sys.stdin.readline()
        del dead[4]
        print("freed")
        sys.stdin.readline()
    main(plain)
"""


@EVERY_BUILD
def test_instances_types_and_referrers(python, script, target):
    process = target(python, script(MODEL))
    facts = told(process)

    point = inspect(process, "__main__:point")
    assert point["storage"] == ["slots"]
    assert point["mro"] == ["Point", "Base", "object"]
    assert [(a["name"], a["type"]) for a in point["attributes"]] == [("x", "float"), ("y", "Open")]

    plain = inspect(process, "__main__:point.y")
    assert plain["address"] == facts["plain"]
    assert plain["storage"] == ["inline_values" if python.version >= (3, 11) else "dict"]
    assert [(a["name"], a["value"]) for a in plain["attributes"]] == [("name", "70000")]
    assert {re.sub(r"^\S*/", "", r["path"]): r["references"] for r in plain["referrers"]} == {
        "__main__.plain -> Open": 1,
        "__main__.point -> Point.y -> Open": 1,
        "__main__.held -> list[2] -> Open": 2,
        "app.py main() local argument -> Open": 1,
    }
    assert inspect(process, "__main__:größe")["storage"] == ["dict"]

    kind = inspect(process, "__main__:Point")
    assert (kind["metatype"], kind["mro"]) == ("Meta", point["mro"])
    assert not kind["instances"]["dict"]
    assert select(kind["descriptors"], name="y")[0]["offset"] == facts["y"]
    assert select(kind["descriptors"], name="norm", type="property", offset=None)
    assert inspect(process, "__main__:point.limit")["value"] == "5"
    assert select(inspect(process, "builtins:slice")["descriptors"], name="stop")[0]["offset"] > 0


def test_an_ordered_dicts_key_and_a_long_int(some_python, script, target):
    app = script("""
        import collections, sys
        class Key: pass
        KEY, LONG = Key(), 2**63
        RECENT = collections.OrderedDict.fromkeys([Key(), KEY, Key()])
        print("ready")
        sys.stdin.readline()
    """)
    process = target(some_python, app)
    key = inspect(process, "__main__:KEY")
    assert (key["refcount"], key["references_from_c"]) == (3, 0)
    assert inspect(process, "__main__:LONG")["value"] == f"<int of {(2**63).bit_length()} bits>"


def test_operands_as_people_type_them(one_python, script, target):
    process = target(one_python, script(MODEL))
    address = told(process)["plain"]
    for operand in f"{address:#x}", f"0X{address:X}", f" 0{address}\r\n", " __main__ : point . y ":
        assert inspect(process, operand)["address"] == address
    assert inspect(process, "json.decoder:")["value"] == "<module json.decoder>"
    text = objsnoop("inspect", "__main__:point", "-p", process.pid).stdout
    assert re.search(r"^size +56 bytes = 16 GC prefix \+ 16 header \+ 24 fields$", text, re.M)


def test_what_is_no_object_gets_one_clear_line(some_python, script, target):
    process = target(some_python, script(MODEL))
    facts = told(process)
    process.send()
    process.wait_for("freed")
    for operand, status, cause in [
        (facts["dead"], 1, "freed"),
        (4096, 1, "has no memory there"),
        (2**64 - 8, 1, "has no memory there"),
        (facts["plain"] + 1, 1, "no object at"),
        (facts["pair"] + 16, 1, "no object at"),
        ("nowhere:x", 1, "has not imported 'nowhere'"),
        ("__main__:POINT", 1, "did you mean"),
        ("__main__:point.unset.z", 1, "stores no attribute 'z'"),
        ("point", 2, "try __main__:point"),
    ]:
        result = objsnoop("inspect", operand, "-p", process.pid, status=status)
        assert re.fullmatch(rf"objsnoop: .*{cause}.*\n", result.stderr), operand
        assert not result.stdout
