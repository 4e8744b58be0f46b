"""Hash tables for kernels: linear probing over rows of (key, value), where key 0 is a free row.

Removal shifts later rows back, so a table that turns over for months never clogs. A table grows
a few rows at a time, as in Litwin's linear hashing, so that no batch has to enter all keys again.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.noise import mix
from warmcut.streaming.graph.storage import grown

Table = NDArray[np.signedinteger[Any]]

# Rows that have not been split yet hold twice their share of the keys, so they are 2/3 full.
ROWS_PER_KEY = 3
_STEP = 1 << 14


def new_table(dtype: type[np.signedinteger[Any]] = np.int32) -> Table:
    """One of 32 bits is for a `short_key`, whose owner must check what it finds."""
    return np.zeros((16, 2), dtype)


def with_room(table: Table, count: int) -> Table:
    """`table`, grown to take `count` keys."""
    wanted = ROWS_PER_KEY * count
    while (size := len(table)) < wanted:
        half = 1 << size.bit_length() - 1
        if wanted > 2 * size:
            larger, first, last = wanted, 0, size
        else:  # each new row takes keys from the one that is `half` before it
            larger = min(wanted + _STEP, 2 * half)
            first, last = size - half, _run_end(table, larger - half)
        wrapped = slice(min(_run_end(table, 0), first))
        keys = np.concatenate([table[wrapped], table[first:last]])
        table = grown(table, larger)
        table[wrapped], table[first:last] = 0, 0
        _copy_keys(keys, table)
    return table


@bare_kernel
def _run_end(table: Table, row: int) -> int:
    while row < len(table) and table[row, 0]:
        row += 1
    return row


@inlined
def short_key(word: np.uint64) -> int:
    return int(np.int64(word >> np.uint64(33)) | 1)


@inlined
def pair_key(first: int, second: int) -> int:
    return int(np.int64(first) << 32 | second) + 1


@inlined
def home(table: Table, key: int) -> int:
    """The row at which the search for `key` starts."""
    mask = len(table) - 1
    for shift in (1, 2, 4, 8, 16, 32):
        mask |= mask >> shift
    row = int(np.int64(mix(np.uint64(key))) & mask)
    return row if row < len(table) else row & mask >> 1


@inlined
def following(table: Table, row: int) -> int:
    return row + 1 if row + 1 < len(table) else 0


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
    row = following(table, hole)
    while table[row, 0] != 0:
        first = home(table, table[row, 0])
        if (first <= hole) ^ (first > row) ^ (hole > row):  # the search may wrap around
            table[hole, 0], table[hole, 1] = table[row, 0], table[row, 1]
            hole = row
        row = following(table, row)
    table[hole, 0] = 0


@bare_kernel
def _copy_keys(table: Table, larger: Table) -> None:
    for old in range(len(table)):
        if table[old, 0] != 0:
            add(larger, table[old, 0], table[old, 1])
