# SPDX-License-Identifier: BSD-2-Clause
"""The stacks of events, against what the interpreter's own frames say."""

from harness import objsnoop, select

# where() is an argument of the call that makes the Mark, so both happen on one line.
AWKWARD_CODE = """
    import asyncio, contextlib, json, sys, threading

    class Mark(tuple):
        pass

    stacks = []

    def where():
        frame, stack = sys._getframe(1), []
        while frame:
            code = frame.f_code
            name = getattr(code, "co_qualname", code.co_name)
            stack.append([code.co_filename, name, frame.f_lineno])
            frame = frame.f_back
        stacks.append(stack)
        return ()

    class Thing:
        in_class_body = Mark(where())

        def __init__(self):
            Mark(where())

        @property
        def value(self):
            return Mark(where())

        def __getitem__(self, index):
            return Mark(where())

    def inner():
        yield Mark(where())
        Mark(where())

    def outer():
        yield from inner()

    @contextlib.contextmanager
    def managed():
        try:
            yield
        except KeyError:
            Mark(where())
        finally:
            Mark(where())

    async def leaf():
        await asyncio.sleep(0)
        Mark(where())

    async def branch():
        await asyncio.gather(leaf(), leaf())
        await leaf()

    def größe_名前():
        return dict(
            first=Mark(where()),

            second=[
                Mark(where())
                for _ in range(2)
            ],
        )

    def main():
        thing = Thing()
        thing.value
        thing[0]
        for _ in outer():
            pass
        sorted([1], key=lambda _: Mark(where()))
        list(Mark(where()) for _ in "a")
        with managed():
            raise KeyError
        größe_名前()

    for _ in range(70):  # long enough for the interpreter to specialise
        main()
    asyncio.run(branch())
    thread = threading.Thread(target=main)
    thread.start()
    thread.join()
    exec("def far():\\n" + " x = 1\\n\\n" * 3000 + "\\n" * 70000 + " Mark(where())\\nfar()")
    print(json.dumps(stacks))
"""


def births_of_marks(python, app):
    result = objsnoop("trace", "--type", "Mark", "--json", "--", python, "-S", app)
    assert result.summary["exact"], result.summary["losses"]
    return result, result.of("birth")


def test_every_frame_has_the_right_file_function_and_line(python, script):
    result, births = births_of_marks(python, script(AWKWARD_CODE, "naïve app.py"))
    assert len(births) == len(result.printed) > 800
    for birth, truth in zip(births, result.printed):
        assert [[f["file"], f["function"], f["line"]] for f in birth["stack"]] == truth
        assert [birth["file"], birth["function"], birth["line"]] == truth[0]


def test_a_stack_of_1000_frames_is_cut_with_a_mark(python, script):
    app = script("""
        import sys
        class Mark: pass
        def descend(depth):
            return descend(depth - 1) if depth else Mark()
        sys.setrecursionlimit(2000)
        descend(200)
        descend(1000)
    """)
    _, (whole, cut) = births_of_marks(python, app)
    assert [frame["function"] for frame in whole["stack"]] == ["descend"] * 201 + ["<module>"]
    *frames, mark = cut["stack"]
    assert len(frames) >= 200
    assert frames == select(frames, function="descend", line=4)
    assert mark["function"] == "<stack cut>"


def test_events_name_their_thread(some_python, script):
    app = script("""
        import threading
        class Mark: pass
        def work():
            threads.append(threading.get_native_id())
            Mark()
        threads = []
        for _ in range(3):
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
        print(threads)
    """)
    result, births = births_of_marks(some_python, app)
    assert [birth["thread"] for birth in births] == result.printed
