# SPDX-License-Identifier: BSD-2-Clause
"""The program of format-1.db, which was recorded with --exact -i 0.5 once it was ready."""

import gc
import sys
import time

Kept, Node = type("Kept", (), {}), type("Node", (), {})
Wide = type("Wide", (), {"__slots__": [f"slot{n}" for n in range(51)]})
KEPT, SEEN = [], {}


def step():
    for _ in range(100):
        KEPT.append(Kept())
    for _ in range(10):
        node = Node()
        node.itself = node
    del node
    SEEN[id(Wide())] = (step, time.time())
    gc.collect()


gc.disable()
print("ready")
sys.stdin.readline()
for _ in range(8):
    step()
    time.sleep(0.5)
print("done")
sys.stdin.readline()
