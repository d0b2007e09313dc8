# SPDX-License-Identifier: BSD-2-Clause
"""Run by an interpreter, measures its freelists. Where a header gives a capacity, that wins."""

from __future__ import annotations

import asyncio
import contextvars
import gc
import sys
import warnings
from collections.abc import AsyncIterator, Callable, Iterator

BATCH = 3000


def fill(batch: list[object], make: Callable[[], object]) -> int:
    before = sys.getallocatedblocks()
    for index in range(BATCH):
        batch[index] = make()
    return sys.getallocatedblocks() - before


def capacity(make: Callable[[], object]) -> int:
    """How many fewer blocks a batch takes after the death of another than with the list empty."""
    batches: list[list[object]] = [[None] * BATCH for _ in range(3)]
    fill(batches[0], make)
    from_allocator = fill(batches[1], make)
    batches[1].clear()
    return from_allocator - fill(batches[2], make)


def tuple_maker(length: int) -> Callable[[], object]:
    items = [None] * length
    return lambda: tuple(items)


def generator() -> Iterator[None]:
    yield


async def async_generator() -> AsyncIterator[None]:
    yield


def main() -> None:
    loop = asyncio.new_event_loop()
    future, agen, number = loop.create_future(), async_generator(), float(BATCH)
    gc.disable()
    warnings.simplefilter("ignore")  # nothing here is ever awaited
    makers: list[Callable[[], object]] = [
        lambda: number + 1,
        lambda: [],  # noqa: PIE807 (list() bypasses the freelist)
        lambda: {},  # noqa: PIE807
        lambda: slice(None),
        tuple_maker(2),
        contextvars.copy_context,
        agen.__anext__,
        future.__await__,
        MemoryError,
    ]
    for make in makers:
        kind = type(make())
        print("freelist", repr(kind).split("'")[1], capacity(make))
    if sys.version_info < (3, 11):
        zombie = 1  # each code object keeps one dead frame of its own
        print("freelist frame", capacity(generator) - zombie)
        print("freelist async_generator_wrapped_value", capacity(agen.__anext__))
    longest = max(n for n in range(1, 32) if capacity(tuple_maker(n)) > BATCH // 10)
    print("longest tuple", longest)
    loop.close()


main()
