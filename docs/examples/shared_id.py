# SPDX-License-Identifier: BSD-2-Clause
"""Equal ids of a small int or an interned string are one shared object, not a reuse."""

import sys


def main(number, word):
    saved = id(number + 1)
    print("same int:", id(1 + number) == saved)
    saved = id(sys.intern(word.lower()))
    print("same str:", id(sys.intern(word.lower())) == saved)


main(6, "MAIN")
