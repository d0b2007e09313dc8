# SPDX-License-Identifier: BSD-2-Clause
"""Real library code that makes the same objects on every run."""

import ast
import asyncio
import copy
import json
import textwrap

ORDERS = [
    {"id": 1000 + n, "price": n / 7, "tags": [f"tag{n}", "é" * n], "at": (n, [n * 2**40, None])}
    for n in range(60)
]
with open(textwrap.__file__) as file:
    SOURCE = file.read()


def use_json():
    for _ in range(4):
        json.loads(json.dumps(ORDERS))
        json.loads("".join(json.JSONEncoder(indent=1).iterencode(ORDERS)))


def use_ast():
    ast.dump(ast.parse(ast.unparse(ast.parse(SOURCE))))


def use_deepcopy():
    orders = ORDERS
    for _ in range(6):
        orders = copy.deepcopy(orders)


def use_asyncio():
    async def orders():
        for order in ORDERS[:20]:
            await asyncio.sleep(0)
            yield order

    async def produce(queue):
        async for order in orders():
            await queue.put(dict(order))

    async def consume(queue):
        return [(await queue.get())["price"] * 2 for _ in range(20)]

    async def main():
        queue = asyncio.Queue(4)
        await asyncio.gather(*(work(queue) for work in [produce, consume] * 10))

    asyncio.run(main())
