# SPDX-License-Identifier: BSD-2-Clause
"""Exact mode on programs whose births, deaths and lifetimes follow from their text."""

import pytest
from harness import count_exactly, line_of, select, total


@pytest.fixture
def count(script):
    """Traces a program. Returns what it printed, and a way to add up the rows of a marked line."""

    def trace(python, source, *arguments, **options):
        app = script(source)
        result = count_exactly("--", python, "-S", app, *arguments, **options)

        def at(mark, type_name, *fields):
            line = line_of(app, f"# {mark}")
            rows = select(result.summary["sites"], file=app, line=line, type=type_name)
            return tuple(total(rows, field) for field in fields or ("born", "died", "alive"))

        return result, at

    return trace


def test_every_common_type(python, count):
    _, at = count(
        python,
        """
        class Plain: pass
        def values(): yield
        def main(n, x, text, data):
            for i in range(1000):
                made = [
                    (i, x),  # tuple
                    [i],  # list
                    {i: x},  # dict
                    {i},  # set
                    x * x,  # float
                    n * n,  # int
                    text * 2,  # str
                    data * 2,  # bytes
                    Plain(),  # Plain
                    values(),  # generator
                    lambda: 0,  # function
                ]
                if i % 4 == 0:
                    kept.append(made)
        kept = []
        main(1000, 1.5, "ab", b"ab")
    """,
    )
    for name in "tuple list dict set float int str bytes Plain generator function".split():
        assert at(name, name) == (1000, 750, 250), name


def test_a_resize_is_not_a_birth(python, count):
    _, at = count(
        python,
        """
        import io
        def main(piece, source):
            for _ in range(100):
                text = piece * 2  # first
                for _ in range(50):
                    text += piece  # grown
                items = tuple(iter(source.copy().pop, 0))  # collected
                stream = io.BytesIO(); stream.write(data); stream.write(data)  # buffered
                kept.append((text, items, stream))
        kept, data = [], bytes(300)
        main("0123456789abcdef", list(range(100)))
    """,
    )
    # From 3.11, += copies until the interpreter has specialised it, early in the first round.
    (copies,) = at("grown", "str", "born")
    assert copies < (50 if python.version >= (3, 11) else 1)
    assert at("first", "str") == ((100, 1, 99) if copies else (100, 0, 100))
    assert at("grown", "str", "alive") == (min(copies, 1),)
    assert at("collected", "tuple", "alive") == (100,)
    assert at("buffered", "bytes") == (100, 0, 100)


def test_a_resurrection_is_neither_birth_nor_death(python, count):
    result, at = count(
        python,
        """
        class Phoenix:
            def __del__(self):
                saved.append(self)
        saved = []
        for _ in range(100):
            Phoenix()  # made
        del saved[:60]  # a finalizer runs only once
        print([len(saved)])
    """,
    )
    assert result.printed == [40]
    assert at("made", "Phoenix") == (100, 60, 40)
    assert total(result.summary["types"], "born", type="Phoenix") == 100


def test_deep_chains_die_whole_through_the_trashcan(python, count, full):
    depth = 500_000 if full else 30_000
    _, at = count(
        python,
        """
        import sys
        class Link:
            __slots__ = ("next",)
        def main(depth):
            lists = tuples = links = None
            for _ in range(depth):
                lists = [lists]  # list
                tuples = (tuples,)  # tuple
                link = Link()  # Link
                link.next, links = links, link
        main(int(sys.argv[1]))
    """,
        depth,
    )
    for name in "list", "tuple", "Link":
        assert at(name, name) == (depth, depth, 0), name


def test_temporary_means_dead_within_64_births(python, count):
    # The loops make no other object: repeat() yields None, and a deque's blocks are not objects.
    _, at = count(
        python,
        """
        from _collections import deque
        from itertools import repeat
        class Item:
            __slots__ = ()
        def main():
            queue = deque(maxlen=60)
            keep = queue.append
            for _ in repeat(None, 1000):
                keep(Item())  # outlives 60
            queue = deque(maxlen=70)
            keep = queue.append
            for _ in repeat(None, 1000):
                keep(Item())  # outlives 70
            kept.append(queue)
            for _ in repeat(None, 1000):
                Item()  # at once
        kept = []
        main()
    """,
    )
    assert at("at once", "Item", "died", "temporary") == (1000, 1000)
    assert at("outlives 60", "Item", "died", "temporary") == (1000, 1000)
    assert at("outlives 70", "Item", "died", "temporary") == (930, 0)


def test_temporaries_of_the_types_that_die_unseen(python, count):
    _, at = count(
        python,
        """
        from itertools import repeat
        def main(x, n):
            for _ in repeat(None, 1000):
                if x * x < x: break  # float
                if n * n < n: break  # int
        main(1.5, 1000)
    """,
    )
    for name in "float", "int":
        assert at(name, name, "born", "died", "temporary") == (1000, 1000, 1000), name


def test_freelist_serves_up_to_its_capacity(python, count):
    _, at = count(
        python,
        """
        import gc
        def main(slots, order):
            for i in order:
                slots[i] = []
            for i in order:
                slots[i] = None
            for i in order:
                slots[i] = []  # again
        gc.disable()
        main([None] * 200, list(range(200)))
    """,
    )
    assert at("again", "list", "born", "freelist_hits") == (200, 80)


def test_bytes_are_what_was_allocated(python, count):
    result, at = count(
        python,
        """
        import sys
        def main(data, text, items):
            for _ in range(100):
                a = data * 1000  # bytes
                b = text * 100  # str
                c = items * 15  # tuple
            print([sys.getsizeof(a), sys.getsizeof(b), sys.getsizeof(c)])
        main(b"ab", "ab", (1, 2))
    """,
    )
    for name, size in zip(("bytes", "str", "tuple"), result.printed):
        assert at(name, name, "bytes", "alive_bytes") == (100 * size, 0), name


def test_threads(python, count):
    _, at = count(
        python,
        """
        import sys, threading
        class Even: pass
        class Odd: pass
        def even():
            for _ in range(3000):
                Even()  # even
        def odd():
            for _ in range(3000):
                kept.append(Odd())  # odd
        kept = []
        sys.setswitchinterval(1e-5)
        threads = [threading.Thread(target=work) for work in [even, odd] * 4]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    """,
    )
    assert at("even", "Even") == (12000, 12000, 0)
    assert at("odd", "Odd") == (12000, 0, 12000)


def test_classes_at_reused_addresses_keep_their_own_names(python, count, full):
    classes = 1_000_000 if full and python.name == "system" else 2000
    result, _ = count(
        python,
        """
        import gc, sys
        addresses = set()
        for n in range(int(sys.argv[1])):
            made = type(f"Class{n}", (), {"__slots__": ()})
            addresses.add(object.__repr__(made))
            for _ in range(n % 3 + 1):
                made()
            if n % 10 == 0:
                gc.collect(1)
        print([len(addresses)])
    """,
        classes,
        timeout=1800,
    )
    assert result.printed[0] < classes / 2
    born = {
        row["type"]: row["born"] for row in result.summary["types"] if row["type"][:5] == "Class"
    }
    assert born == {f"Class{n}": n % 3 + 1 for n in range(classes)}


def test_code_at_reused_addresses_keeps_its_own_file_and_lines(python, count, full):
    programs = 1_000_000 if full and python.name == "system" else 2000
    result, _ = count(
        python,
        """
        import sys
        class Mark: pass
        addresses = set()
        for n in range(int(sys.argv[1])):
            code = compile("\\n" * (n % 7) + "Mark()", f"made{n // 7}.py", "exec")
            addresses.add(object.__repr__(code))
            exec(code)
            del code
        print([len(addresses)])
    """,
        programs,
        timeout=1800,
    )
    assert result.printed[0] < programs / 2
    rows = select(result.summary["sites"], type="Mark")
    born = {(row["file"], row["line"]): row["born"] for row in rows}
    assert born == {(f"made{n // 7}.py", n % 7 + 1): 1 for n in range(programs)}
