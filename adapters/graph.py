"""The one graph that every entry point makes."""

import math
import warnings
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy
from warmcut.adapters.columns import Column, RowError, checked_weights
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.numbering import inverse
from warmcut.adapters.options import GraphOptions, is_typed, node_text, spellings
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.assemble import assemble
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Hub(NamedTuple):
    node: Any
    neighbours: int
    share: float  # of all the other nodes


class Graph:
    """An undirected graph with positive weights, and the ids that its nodes came with.

    Make one with `warmcut.to_graph`. Node i of `adjacency` is `nodes[i]`.
    """

    def __init__(
        self, adjacency: Adjacency, ids: "NodeIds | Column", ignored: Iterable[Hashable] = ()
    ) -> None:
        self.adjacency = adjacency
        self.ids = NodeIds.of(ids)
        self.ignored = list(ignored)  # the nodes whose edges were left out

    @classmethod
    def from_positions(
        cls, ids: NodeIds, source: Indices, target: Indices, weights: Floats | None, repeats: str
    ) -> "Graph":
        """The graph of checked edge rows, whose ends are positions in `ids`."""
        require_room(len(ids), len(source))
        graph = cls(assemble(len(ids), source, target, weights, repeats), ids)
        with np.errstate(over="ignore"):
            if weights is not None and math.isinf(graph.total_weight):
                raise InputError("the weights add up to more than a float holds; scale them down")
        return graph

    @classmethod
    def from_values(
        cls, ids: NodeIds, source: Indices, target: Indices, values: Any, repeats: str
    ) -> "Graph":
        """`from_positions`, with the weights as a library or a database gave them."""

        def edge(row: int) -> str:
            ends = ids.take([source[row], target[row]])
            return f"({', '.join(node_text(end) if is_typed(end) else repr(end) for end in ends)})"

        try:
            weights = None if values is None else checked_weights(values, len(source), edge)
        except RowError as error:  # a host's edges have no row numbers
            raise InputError(error.problem) from None
        return cls.from_positions(ids, source, target, weights, repeats)

    @property
    def n(self) -> int:
        return self.adjacency.n

    @cached_property
    def nodes(self) -> list[Any]:
        return self.ids.to_list()

    @cached_property
    def position(self) -> dict[Any, int]:
        """Where each node is in `nodes`."""
        return {node: place for place, node in enumerate(self.nodes)}

    @cached_property
    def edges(self) -> int:
        """The number of pairs that are joined."""
        return self.adjacency.entries // 2

    @cached_property
    def total_weight(self) -> float:
        return float(self.adjacency.degree.sum() / 2)

    def hubs(self, count: int = 5) -> list[Hub]:
        """The nodes with the most neighbours. A placeholder id shows up here."""
        neighbours = self.adjacency.end - self.adjacency.start
        least = np.partition(neighbours, -count)[-count] if count < self.n else 0
        top = np.flatnonzero(neighbours >= max(least, 1))
        top = top[np.argsort(-neighbours[top], kind="stable")[:count]]
        found = zip(self.ids.take(top), neighbours[top].tolist(), strict=True)
        return [Hub(node, size, size / (self.n - 1)) for node, size in found]

    def without(self, ignore_nodes: Any = (), max_degree: int | None = None) -> "Graph":
        """The graph without the edges of some nodes, and then of those that still have over
        `max_degree` neighbours. The nodes themselves stay."""
        options = GraphOptions(ignore_nodes=ignore_nodes, max_degree=max_degree)
        graph = self._isolating(self._find(options))
        if max_degree is None:
            return graph
        neighbours = graph.adjacency.end - graph.adjacency.start
        return graph._isolating(np.flatnonzero(neighbours > max_degree).tolist())

    def _isolating(self, dropped: list[int]) -> "Graph":
        if not dropped:
            return self
        kept = np.delete(np.arange(self.n, dtype=np.int32), dropped)
        rest = self.adjacency.subgraph(kept)
        offsets = np.zeros(self.n + 1, np.int64)
        offsets[kept + 1] = rest.end - rest.start
        adjacency = Adjacency.from_csr(offsets.cumsum(), kept[rest.neighbours], rest.weights)
        return Graph(adjacency, self.ids, self.ignored + self.ids.take(np.unique(dropped)))

    def canonical(self) -> tuple[Adjacency, Indices]:
        """The adjacency with its nodes in the order of their ids, and each node's place in it.

        Clustering this makes the labels independent of the order in which a host stores nodes.
        """
        order = self.ids.order()
        if order is None:
            return self.adjacency, np.arange(self.n, dtype=np.int32)
        place = inverse(order)
        source, target, weights = self.pairs()
        return assemble(self.n, place[source], place[target], weights), place

    def pairs(self) -> tuple[Indices, Indices, Floats]:
        """Each pair once: its smaller position, its larger position and its weight."""
        return self.adjacency.pairs()

    def to_arrow(self) -> pa.Table:
        """One row for each pair: source, target, weight."""
        nodes = self.ids.to_arrow()["node"]
        source, target, weights = self.pairs()
        ends = [nodes.take(from_numpy(end)) for end in (source, target)]
        return pa.Table.from_arrays([*ends, from_numpy(weights)], ["source", "target", "weight"])

    def to_scipy(self) -> "csr_array":
        """The symmetric matrix of weights, in the order of `nodes`."""
        return self.adjacency.to_scipy()

    def __repr__(self) -> str:
        size = f"{self.n:,} nodes, {self.edges:,} edges"
        return f"<Graph: {size}, total weight {self.total_weight:,.10g}>"

    def _find(self, options: GraphOptions) -> list[int]:
        found = find_nodes(options.ignore_nodes, self.position) if options.ignore_nodes else {}
        warn_of_absent(options.absent(found))
        return [place for places in found.values() for place in places]


def find_nodes(wanted: Iterable[Hashable], position: Mapping[Any, int]) -> dict[Any, list[int]]:
    """The positions of each of `wanted` that is there, as it is or as it is written."""
    found = {
        node: [position[form] for form in spellings(node) if form in position] for node in wanted
    }
    if others := {node_text(node): node for node, places in found.items() if not places}:
        for node, place in position.items():  # such as a date or a float, named in a shell
            if (text := node_text(node)) in others:
                found[others[text]].append(place)
    return {node: places for node, places in found.items() if places}


def warn_of_absent(names: list[str]) -> None:
    if names:
        message = f"nodes to ignore that are not in the graph: {', '.join(names[:5])}"
        warnings.warn(message, stacklevel=5)
