# SPDX-License-Identifier: BSD-2-Clause
"""Two different tuples get the same id: a collision, because the first id is still held."""

a, b, c = 1, 2, 3
first = (a, b, c)
saved = id(first)
del first
second = (c, b, a)
print("same id:", id(second) == saved)
