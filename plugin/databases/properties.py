"""Node properties that hold numbers: labels, paths in a hierarchy, and attributes."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.arrow import contiguous, from_numpy, to_numpy
from warmcut.core.base.arrays import Flags, Offsets
from warmcut.core.base.errors import InputError

_BARE = -1  # the length of a number that is in no list


class PropertyError(InputError):
    """A node property that holds other things than it is read for."""

    @classmethod
    def of(cls, name: str, wanted: str = "numbers") -> Self:
        return cls(f"the property {name!r} holds values that are not {wanted}; choose another")


class Values(NamedTuple):
    """The nodes that have a property, and their numbers or lists of numbers, end to end."""

    name: str
    nodes: Offsets
    lengths: Offsets
    numbers: NDArray[Any]

    @classmethod
    def of(cls, name: str, nodes: Offsets, values: list[Any]) -> "Values":
        lengths, kinds = np.full(len(values), _BARE), set(map(type, values))
        if list in kinds:
            lengths = np.array([len(each) if type(each) is list else _BARE for each in values])
            values = list(chain(*(each if type(each) is list else [each] for each in values)))
            kinds = set(map(type, values))
        if not kinds <= {int, float}:
            raise PropertyError.of(name)
        return cls(name, nodes, lengths, np.array(values, float if float in kinds else np.int64))

    @classmethod
    def from_arrow(cls, name: str, nodes: Offsets, column: pa.ChunkedArray) -> "Values":
        """`column` has numbers or lists of them, and a null for each node without any."""
        nodes, values = nodes[to_numpy(column.is_valid())], contiguous(column).drop_null()
        lengths = np.full(len(nodes), _BARE)
        if hasattr(values, "value_lengths"):
            lengths, values = to_numpy(values.value_lengths()), values.flatten()
        if values.null_count:
            raise PropertyError.of(name)
        return cls(name, nodes, lengths, to_numpy(values))

    @classmethod
    def joined(cls, name: str, parts: Sequence["Values"]) -> "Values":
        filled = [part for part in parts if len(part.nodes)] or [cls.of(name, np.arange(0), [])]
        return cls(name, *map(np.concatenate, list(zip(*filled, strict=True))[1:]))

    def where(self, kept: Flags) -> "Values":
        numbers = self.numbers[np.repeat(kept, np.abs(self.lengths))]
        return Values(self.name, self.nodes[kept], self.lengths[kept], numbers)

    def labels(self, n: int, nested: bool) -> Offsets:
        """The label of each of n nodes, or if `nested` a row for its path. Gaps are -1.

        Raises `PropertyError` for anything else, which labels must not replace.
        """
        if self.numbers.dtype.kind != "i" or ((self.lengths == _BARE) == nested).any():
            raise PropertyError.of(self.name, "paths" if nested else "labels")
        counts = np.abs(self.lengths)
        places = np.arange(len(self.numbers)) - np.repeat(counts.cumsum() - counts, counts)
        rows = np.full((n, counts.max(initial=1)), -1)
        rows[np.repeat(self.nodes, counts), places] = self.numbers
        return rows if nested else rows[:, 0]

    def column(self, n: int) -> pa.Array:
        """A list for each of n nodes, or a null."""
        offsets = from_numpy(np.append(0, np.abs(self.lengths).cumsum()))
        lists = pa.LargeListArray.from_arrays(offsets, from_numpy(self.numbers))
        row = np.full(n, len(self.nodes))
        row[self.nodes] = np.arange(len(self.nodes))
        return pa.concat_arrays([lists, pa.nulls(1, lists.type)]).take(from_numpy(row))


def differing(labels: Offsets, stored: Offsets) -> Flags:
    """For each node, whether its label or its path is another."""
    if labels.ndim == 1:
        return np.asarray(labels != stored)
    both = min(labels.shape[1], stored.shape[1])
    differ = (labels[:, :both] != stored[:, :both]).any(axis=1)
    return np.asarray(differ | (np.hstack([labels[:, both:], stored[:, both:]]) >= 0).any(axis=1))
