# SPDX-License-Identifier: BSD-2-Clause
"""Two different tuples get the same id, and the saved one now names the wrong object."""


def main(x, y, z):
    first = (x, y, z)
    saved = id(first)
    del first
    second = (z, y, x)
    print("same id:", id(second) == saved)


main(1, 2, 3)
