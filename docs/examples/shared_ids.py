# SPDX-License-Identifier: BSD-2-Clause
"""Equal ids of a small int or an interned string are one shared object, not a reuse."""

import sys

seven = id(int("7"))
print("same int:", id(int("7")) == seven)

word = sys.intern("shared word")
saved = id(word)
print("same string:", id(sys.intern(" ".join(["shared", "word"]))) == saved)
