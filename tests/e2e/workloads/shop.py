# SPDX-License-Identifier: BSD-2-Clause
"""Work of a known size for any process to do. As a program, it does what its input asks."""

import os
import sys

SCALE = int(os.environ.get("SHOP_SCALE", "1"))


class Order:
    pass


def work(count):
    """Makes count * SCALE orders, and calls id() count times."""
    for _ in range(count):
        for _ in range(SCALE):
            order = Order()
        id(order)  # <- site
    return os.getpid()


def application(environ, start_response):
    start_response("200 OK", [])
    return [b"%d" % work(int(environ["QUERY_STRING"]))]


def work_in_child(count):
    child = os.fork()
    if not child:
        work(count)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    return child


def main():
    print("ready")
    for line in sys.stdin:
        action, count = line.split()
        print("done", {"work": work, "fork": work_in_child}[action](int(count)))


if __name__ == "__main__":
    main()
