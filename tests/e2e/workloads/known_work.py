# SPDX-License-Identifier: BSD-2-Clause
"""The same work on every run: known_work.py NAME ROUNDS. It starts at a line of input."""

import ast
import copy
import json
import sys
import zlib
from pathlib import Path

TREE = ast.parse(Path(copy.__file__).read_text())
DATA = [{"id": n, "tags": [f"tag {n}", n / 7], "pair": (n, str(n))} for n in range(100)]
NOISE = bytes(range(256)) * 4000


class Point:
    pass


def periodic():
    """Each turn makes the same few objects in the same order, as would defeat a fixed period."""
    half = 0.5
    for number in range(1000, 3000):
        _ = [number]
        _ = {number: number}
        _ = (number, half)
        _ = number * half
        _ = Point()


def libraries():
    json.loads(json.dumps(DATA))
    copy.deepcopy(DATA)
    ast.unparse(TREE)


def phases():
    """Bursts of births between spells of computing that makes almost none."""
    for _ in range(3):
        periodic()
    for _ in range(30):
        zlib.adler32(NOISE)
    _ = [[number] for number in range(5000)]


work, rounds = globals()[sys.argv[1]], int(sys.argv[2])
for _ in range(20):
    work()
print("ready")
sys.stdin.readline()
for _ in range(rounds):
    work()
