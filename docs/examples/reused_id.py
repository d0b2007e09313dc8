# SPDX-License-Identifier: BSD-2-Clause
"""Two different tuples get the same id, but the first id is not kept: one reuse, no collision."""


def main(x, y, z):
    first = (x, y, z)
    print(id(first))
    del first
    second = (z, y, x)
    print(id(second))


main(1, 2, 3)
