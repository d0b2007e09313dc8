# SPDX-License-Identifier: BSD-2-Clause
"""Run by an interpreter, prints the facts about it that are in none of its headers.

A private struct is found by building an object with known contents and searching its memory.
"""

from __future__ import annotations

import collections
import ctypes
import dis
import functools
import gc
import opcode
import sys
import sysconfig
from collections.abc import Callable, Iterator

WORD = ctypes.sizeof(ctypes.c_void_p)
HEADER = object.__basicsize__
Facts = Iterator[tuple[str, int]]


def word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def offset_of(value: int, address: int, end: int, start: int = 0) -> int:
    (offset,) = (at for at in range(start, end, WORD) if word(address + at) == value)
    return offset


def field_holding(owner: object, value: int) -> int:
    return offset_of(value, id(owner), type(owner).__basicsize__, HEADER)


def dict_keys(keys_offset: int) -> Facts:
    slots, used = 32, 13
    table = {object(): None for _ in range(used)}
    keys = word(id(table) + keys_offset)
    entries = offset_of(hash(next(iter(table))), keys, 16 * WORD)
    indices = entries - slots
    yield "keys_indices", indices
    yield "keys_refcount", offset_of(1, keys, indices)
    yield "keys_size", offset_of(slots, keys, indices)
    yield "keys_entry_count", offset_of(used, keys, indices)
    yield "keys_usable", offset_of(slots * 2 // 3 - used, keys, indices)


def deque() -> Facts:
    items = [object() for _ in range(1000)]
    queue = collections.deque(items)
    size = type(queue).__basicsize__
    before = [word(id(queue) + at) for at in range(0, size, WORD)]
    queue.popleft()
    index = next(
        at for at in range(HEADER, size, WORD) if word(id(queue) + at) == before[at // WORD] + 1
    )
    yield "deque_left_index", index

    # With one item dropped at a time, the first pointer to change is that of the left block.
    while word(id(queue) + index):
        queue.popleft()
    left = next(
        at
        for at in range(HEADER, size, WORD)
        if before[at // WORD] > 1 << 16 and word(id(queue) + at) != before[at // WORD]
    )
    yield "deque_left_block", left

    block = word(id(queue) + left)
    data = offset_of(id(queue[0]), block, 4 * WORD)
    length = next(n for n in range(1, len(queue)) if word(block + data + n * WORD) != id(queue[n]))
    yield "deque_block_items", data
    yield "deque_block_length", length
    for _ in range(length):
        queue.popleft()
    # The block that was just left waits in the deque's cache, so it can still be read.
    yield "deque_block_next", offset_of(word(id(queue) + left), block, data + (length + 1) * WORD)


def lru_cache() -> Facts:
    key, result = "key", object()

    def function(_: str) -> object:
        return result

    cached = functools.lru_cache(maxsize=4)(function)
    cached(key)
    (cache,) = (r for r in gc.get_referents(cached) if type(r) is dict and key in r)
    yield "lru_function", field_holding(cached, id(function))
    yield "lru_cache", field_holding(cached, id(cache))
    yield "lru_link_key", field_holding(cache[key], id(key))
    yield "lru_link_result", field_holding(cache[key], id(result))


def pool() -> Facts:
    """The header of a pymalloc pool, from full pools of two size classes."""
    page, alignment, sizes = 4096, 16, (208, 400)
    kept = [[bytes(size - bytes.__basicsize__) for _ in range(2000)] for size in sizes]
    addresses = [{id(item) for item in items[1000:]} for items in kept]
    # A pool's first block is the one whose neighbour below is not a block.
    firsts = [
        sorted((at for at in found if at - size not in found), key=lambda at: at % page)
        for found, size in zip(addresses, sizes)
    ]
    overhead = collections.Counter(at % page for at in firsts[0]).most_common(1)[0][0]
    pools = [next(at for at in found if at % page == overhead) - overhead for found in firsts]
    yield "pool_header", overhead

    def field(holds: Callable[[int, int], bool]) -> int:
        (offset,) = (
            at
            for at in range(0, overhead, 4)
            if all(
                holds(ctypes.c_uint.from_address(start + at).value, size)
                for start, size in zip(pools, sizes)
            )
        )
        return offset

    yield "pool_size_class", field(lambda value, size: value == size // alignment - 1)
    yield "pool_last_offset", field(lambda value, size: (value + size) % page == 0)
    yield (
        "pool_next_offset",
        field(
            lambda value, size: (
                page // 2 < value <= 4 * page
                and (value - overhead) % size == 0
                and (value + size) % page != 0
            )
        ),
    )
    freed = pools[0] + overhead
    kept[0][[id(item) for item in kept[0]].index(freed)] = b""
    yield "pool_free_list", offset_of(freed, pools[0], overhead)


def opcodes() -> Iterator[tuple[int, str, int]]:
    plain_names = getattr(dis, "deoptmap", {})
    caches = getattr(opcode, "_inline_cache_entries", {})
    if isinstance(caches, list):
        caches = dict(zip(opcode.opname, caches))
    for number, name in enumerate(getattr(dis, "_all_opname", opcode.opname)[:256]):
        if name.startswith("<"):
            continue
        plain = plain_names.get(name, name)
        if plain.removeprefix("INSTRUMENTED_") in opcode.opmap:
            plain = plain.removeprefix("INSTRUMENTED_")
        is_superinstruction = "__" in name
        yield number, name if is_superinstruction else plain, caches.get(plain, 0)


def main() -> None:
    facts = [*deque(), *lru_cache()]
    if sys.version_info < (3, 11):
        facts += dict_keys(int(sys.argv[1]))
    if not sysconfig.get_config_var("Py_GIL_DISABLED"):
        facts += pool()
    for name, value in facts:
        print("field", name, value)
    for number, name, caches in opcodes():
        print("opcode", f"{number}:{name}", caches)


main()
