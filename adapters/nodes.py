"""The users' ids of a graph's nodes, kept as columns until Python objects are asked for."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy, from_strings, text_scalar
from warmcut.adapters.columns import Column, as_list, column_to_arrow, take
from warmcut.adapters.numbering import sorting_order
from warmcut.adapters.options import is_typed
from warmcut.core.base.arrays import Indices


class NodeIds:
    """Ids by position. With types, a node is the pair (type, id), and each type is one run."""

    def __init__(self, ids: Column, *, in_order: bool = False) -> None:
        self.columns: dict[str | None, Column] = {None: ids}
        self._in_order = in_order

    @classmethod
    def typed(cls, columns: Mapping[str, Column]) -> "NodeIds":
        ids = cls([], in_order=True)
        ids.columns = dict(columns.items())
        return ids

    @classmethod
    def of(cls, ids: "NodeIds | Column | Iterable[Hashable]") -> "NodeIds":
        if isinstance(ids, NodeIds):
            return ids
        return cls(ids if isinstance(ids, list | np.ndarray | pa.Array) else list(ids))

    def __len__(self) -> int:
        return sum(map(len, self.columns.values()))

    def to_list(self) -> list[Any]:
        nodes: list[Any] = []
        for kind, ids in self.columns.items():
            nodes += as_list(ids) if kind is None else zip(repeat(kind), as_list(ids))
        return nodes

    def take(self, positions: Any) -> list[Any]:
        """The nodes at `positions`."""
        positions = np.asarray(positions, np.int64)
        nodes: list[Any] = [None] * len(positions)
        first = 0
        for kind, ids in self.columns.items():
            mine = np.flatnonzero((positions >= first) & (positions < first + len(ids)))
            for place, node in zip(mine.tolist(), take(ids, positions[mine] - first), strict=True):
                nodes[place] = node if kind is None else (kind, node)
            first += len(ids)
        return nodes

    def order(self) -> Indices | None:
        """The positions in the order of the ids, or None if that would move nothing."""
        order = None if self._in_order else sorting_order(self.columns[None])
        return None if order is None or (np.diff(order) == 1).all() else order

    def to_arrow(self) -> dict[str, pa.Array]:
        """The column `node`. With types it holds `type:id`, and `type` and `id` follow it."""
        if None not in self.columns:
            parts = [column_to_arrow(ids) for ids in self.columns.values()]
            if len({part.type for part in parts}) > 1:
                parts = [as_text(part) for part in parts]
            runs = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
            kinds = from_strings([str(kind) for kind in self.columns]).take(from_numpy(runs))
            return _typed_columns(kinds, pa.concat_arrays(parts))
        nodes = self.columns[None]
        if isinstance(nodes, list) and nodes and all(map(is_typed, nodes)):
            kinds = from_strings([kind for kind, _ in nodes])
            return _typed_columns(kinds, column_to_arrow([name for _, name in nodes]))
        return {"node": column_to_arrow(nodes)}


def as_text(ids: pa.Array) -> pa.Array:
    if pa.types.is_integer(ids.type) or ids.type == pa.large_string():
        return ids.cast(pa.large_string())
    return from_strings([str(node) for node in ids.to_pylist()])


def _typed_columns(kinds: pa.Array, ids: pa.Array) -> dict[str, pa.Array]:
    import pyarrow.compute as pc

    keys = pc.binary_join_element_wise(kinds, as_text(ids), text_scalar(":"))
    return {"node": keys, "type": kinds, "id": ids}
