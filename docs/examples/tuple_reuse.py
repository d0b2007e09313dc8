# SPDX-License-Identifier: BSD-2-Clause
"""The same two tuples, but the first id is not kept: a reuse, and no collision."""

a, b, c = 1, 2, 3
first = (a, b, c)
print(id(first))
del first
second = (c, b, a)
print(id(second))
