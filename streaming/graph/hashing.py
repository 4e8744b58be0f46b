"""Hash tables for kernels: linear probing over rows of (key, value), where key 0 is a free row.

Removal shifts later rows back, so a table that turns over for months never clogs.
"""

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.noise import mix

Table = NDArray[np.int64]


def new_table() -> Table:
    return np.zeros((16, 2), np.int64)


def with_room(table: Table, count: int) -> Table:
    """`table` or a larger copy, which `count` keys leave at least half empty."""
    if 2 * count <= len(table):
        return table
    larger = np.zeros((1 << (2 * count - 1).bit_length(), 2), np.int64)
    _copy_keys(table, larger)
    return larger


@inlined
def pair_key(first: int, second: int) -> int:
    return int(np.int64(first) << 32 | second) + 1


@inlined
def home(table: Table, key: int) -> int:
    """The row at which the search for `key` starts."""
    return int(np.int64(mix(np.uint64(key))) & (len(table) - 1))


@inlined
def following(table: Table, row: int) -> int:
    return (row + 1) & (len(table) - 1)


@inlined
def probe(table: Table, key: int) -> int:
    """The row that holds `key`, or else the free row where it belongs."""
    row = home(table, key)
    while table[row, 0] != 0 and table[row, 0] != key:
        row = following(table, row)
    return row


@inlined
def put(table: Table, key: int, value: int) -> None:
    row = probe(table, key)
    table[row, 0], table[row, 1] = key, value


@inlined
def add(table: Table, key: int, value: int) -> None:
    """Unlike `put`, take a new row: a table of hashes may hold a key twice."""
    row = home(table, key)
    while table[row, 0] != 0:
        row = following(table, row)
    table[row, 0], table[row, 1] = key, value


@inlined
def erase(table: Table, hole: int) -> None:
    """Free the row `hole`, and pull back each later key whose search passes through it."""
    mask = len(table) - 1
    row = following(table, hole)
    while table[row, 0] != 0:
        if (row - home(table, table[row, 0])) & mask >= (row - hole) & mask:
            table[hole, 0], table[hole, 1] = table[row, 0], table[row, 1]
            hole = row
        row = following(table, row)
    table[hole, 0] = 0


@bare_kernel
def _copy_keys(table: Table, larger: Table) -> None:
    for old in range(len(table)):
        if table[old, 0] != 0:
            add(larger, table[old, 0], table[old, 1])
