"""Values on the nodes of a graph, in and out."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from warmcut.adapters.graph import Graph
from warmcut.adapters.results.partitions import some
from warmcut.core.base.arrays import Floats
from warmcut.core.base.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class NodeValues:
    """`values[i]` belongs to `nodes[i]`. Index it by node, or hand it to NumPy as it is."""

    graph: Graph
    values: NDArray[Any]

    __iter__ = None  # or Python would iterate by indexing the nodes 0, 1, 2, …

    @property
    def nodes(self) -> list[Any]:
        return self.graph.nodes

    def to_dict(self) -> dict[Any, Any]:
        return dict(zip(self.nodes, self.values.tolist(), strict=True))

    def __getitem__(self, node: Hashable) -> Any:
        return self.values[self.graph.position[node]]

    def __contains__(self, node: Hashable) -> bool:
        return node in self.graph.position

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<NodeValues: {' × '.join(map('{:,}'.format, self.values.shape))}>"


def signal_array(graph: Graph, signals: Any) -> Floats:
    """One number, or one row of numbers, for each node in the graph's order."""
    if isinstance(signals, NodeValues):
        signals = signals.values if signals.nodes == graph.nodes else signals.to_dict()
    elif hasattr(signals, "iloc"):  # pandas, whose index names the nodes
        signals = dict(zip(signals.index, signals.to_numpy(), strict=True))
    if hasattr(signals, "keys"):
        if missing := [node for node in graph.nodes if node not in signals]:
            raise InputError(f"the signals have no value for {some(missing[:5], len(missing))}")
        signals = [signals[node] for node in graph.nodes]
    try:
        values = np.asarray(signals).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"signals must be real numbers, in rows of one length: {error}") from None
    if values.ndim not in (1, 2) or len(values) != graph.n or values.size == 0:
        raise InputError(f"signals need one row for each of {graph.n:,} nodes, not {values.shape}")
    if not np.isfinite(values).all():
        (node,) = graph.ids.take(np.argwhere(~np.isfinite(values))[0, :1])
        raise InputError(f"the signal at node {node!r} is NaN or infinite")
    return values
