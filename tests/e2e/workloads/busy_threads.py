# SPDX-License-Identifier: BSD-2-Clause
"""Threads that make objects and buffers of many kinds, and check every result.

Each line of input is run as a statement, and then answered with "done". At the end of input the
program prints "right", unless a result was wrong.
"""

import copy
import json
import sys
import threading
import zlib

DATA = [{"id": n, "name": f"item {n}" * n, "prices": [n / 3, n * 1.5]} for n in range(30)]
TEXT = json.dumps(DATA)


def check():
    assert json.dumps(json.loads(TEXT)) == TEXT
    assert copy.deepcopy(DATA[:5]) == DATA[:5]
    assert sum(x * y for x, y in zip([0.5] * 200, range(200))) == 9950
    assert tuple(n for n in range(300, 400)) == (*range(300, 400),)
    assert zlib.decompress(zlib.compress(TEXT.encode())).decode() == TEXT
    grown = ""
    for _ in range(100):
        grown += "0123456789"
    assert grown == "0123456789" * 100


def work():
    while not stop.is_set():
        check()
    finished.append(True)


stop, finished = threading.Event(), []
threads = [threading.Thread(target=work, daemon=True) for _ in range(3)]
sys.setswitchinterval(0.0005)
for thread in threads:
    thread.start()
print("ready")
for line in sys.stdin:
    exec(line)
    print("done")
stop.set()
for thread in threads:
    thread.join()
print("right" if len(finished) == len(threads) else "wrong")
