"""Users' ids to positions 0..n-1."""

from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy, is_text, to_numpy
from warmcut.adapters.columns import Column, as_list, compact
from warmcut.core.base.arrays import Flags, Indices, Offsets
from warmcut.core.base.assemble import read_only
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.errors import InputError
from warmcut.core.base.threads import over_blocks


def number_nodes(*columns: Column) -> tuple[Any, ...]:
    """The distinct ids of checked columns, then each column as positions among them.

    The ids are sorted if they can be, so that the order of the rows does not matter.
    """
    if all(isinstance(column, np.ndarray) for column in columns):
        return _number_integers(*columns)
    if all(isinstance(column, pa.Array) and column.type == columns[0].type for column in columns):  # type: ignore[union-attr]
        return _number_arrow(*columns)
    if all(isinstance(column, list) for column in columns):
        return _number_objects(*columns)
    return _number_unlike(*columns)


def sorting_order(ids: Column) -> Indices | None:
    """The positions of distinct ids from smallest to largest, or None if they have no order."""
    if isinstance(ids, np.ndarray):
        return np.argsort(ids, kind="stable").astype(np.int32)
    if isinstance(ids, pa.Array):
        import pyarrow.compute as pc

        return to_numpy(pc.sort_indices(ids)).astype(np.int32)
    try:
        return np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int32)
    except TypeError:
        return None


def inverse(order: Indices) -> Indices:
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    return rank


def _number_integers(*columns: Any) -> tuple[Any, ...]:
    """Look ids up in a table as long as their range, unless they are spread too thinly."""
    count = sum(map(len, columns))
    low = min((int(column.min()) for column in columns if len(column)), default=0)
    high = max((int(column.max()) for column in columns if len(column)), default=-1)
    if high - low > 4 * count:
        ids, *positions = _number_arrow(*map(from_numpy, columns))
        return to_numpy(ids), *positions
    columns = tuple(read_only(column, np.int64) for column in columns)
    seen = np.zeros(high - low + 1, np.bool_)
    positions = [np.empty(len(column), np.int32) for column in columns]
    for column in columns:
        over_blocks(_mark, len(column), len(column), column, low, seen)
    table = np.cumsum(seen, dtype=np.int32) - np.int32(1)
    for column, out in zip(columns, positions, strict=True):
        over_blocks(_look_up, len(column), len(column), column, low, table, out)
    return np.flatnonzero(seen) + low, *positions


def _number_arrow(*columns: pa.Array) -> tuple[Any, ...]:
    """Hash each column on a thread of its own, and then only their distinct ids together."""

    def encode(first: int, last: int) -> list[pa.Array]:
        return [column.dictionary_encode() for column in columns[first:last]]

    encoded = list(chain(*over_blocks(encode, len(columns), sum(map(len, columns)))))
    merged = pa.concat_arrays([column.dictionary for column in encoded]).dictionary_encode()
    order = sorting_order(merged.dictionary)
    assert order is not None
    bounds = np.cumsum([len(column.dictionary) for column in encoded])[:-1]
    tables = np.split(inverse(order)[to_numpy(merged.indices)], bounds)
    codes = (to_numpy(column.indices) for column in encoded)
    return merged.dictionary.take(from_numpy(order)), *map(np.take, tables, codes)


def _number_objects(*columns: Any) -> tuple[Any, ...]:
    ids = list(dict.fromkeys(chain(*columns)))
    if (order := sorting_order(ids)) is not None:
        ids = [ids[place] for place in order.tolist()]
    position = {node: place for place, node in enumerate(ids)}.__getitem__
    return ids, *(np.fromiter(map(position, column), np.int32, len(column)) for column in columns)


def _number_unlike(*columns: Column) -> tuple[Any, ...]:
    """Columns of different types meet as Python objects, one for each distinct id."""
    distinct, codes = zip(*map(number_nodes, columns), strict=True)
    _refuse_twins(tuple(map(compact, distinct)))
    ids, *positions = _number_objects(*map(as_list, distinct))
    return ids, *(position[code] for position, code in zip(positions, codes, strict=True))


def _refuse_twins(columns: tuple[Column, ...]) -> None:
    """7 in one column and "7" in another is most often one node, loaded in two ways."""
    numbers = (ids.tolist() for ids in columns if isinstance(ids, np.ndarray))
    texts = (ids.tolist() for ids in columns if isinstance(ids, pa.Array) and is_text(ids.type))
    if twins := set(map(str, chain(*numbers))).intersection(chain(*texts)):
        raise InputError(
            f"one id column has the number {min(twins)} and the other the text {min(twins)!r}. "
            "Cast both to one type if that is one node, or pass bipartite=True if it is two"
        )


@bare_kernel
def _mark(first: int, last: int, ids: Offsets, low: int, seen: Flags) -> None:
    for value in ids[first:last]:
        # Threads that only read a cache line can share it.
        if not seen[np.uint64(value - low)]:
            seen[np.uint64(value - low)] = True


@bare_kernel
def _look_up(first: int, last: int, ids: Offsets, low: int, table: Indices, out: Indices) -> None:
    for row in range(first, last):
        out[np.uint64(row)] = table[np.uint64(ids[np.uint64(row)] - low)]
