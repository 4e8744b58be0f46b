"""NetworkX and igraph graphs. Their nodes keep the host's order."""

import sys
from collections.abc import Hashable
from itertools import chain, compress, repeat
from operator import is_, methodcaller
from typing import Any

import numpy as np

from warmcut.adapters.graph import Graph
from warmcut.adapters.headers import hint_at_weight
from warmcut.adapters.nodes import NodeIds
from warmcut.core.base.arrays import Indices
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room

_UNSET = float("1")  # the weight of an edge that has none, known by its identity


def is_instance(value: object, module: str, kind: str) -> bool:
    """`isinstance`, without an import: nothing of a library that was never imported can exist."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def is_graph_of(library: str, value: object) -> bool:
    return is_instance(value, library, "Graph")


def from_networkx(graph: Any, weight: Any, repeats: str) -> Graph:
    """Read the adjacency dicts with iterators that run in C: no Python code runs per edge."""
    adjacency = dict(graph.adjacency())
    nodes = list(graph)
    rows = list(map(adjacency.__getitem__, nodes))
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    source = np.repeat(np.arange(len(nodes), dtype=np.int32), lengths)
    target = _positions(nodes, rows, len(source))
    data = _values(rows)
    if not graph.is_directed():  # each edge is listed under both of its ends
        once = source <= target
        source, target, data = source[once], target[once], compress(data, once.tobytes())
    if graph.is_multigraph():
        bundles = list(data)
        copies = np.fromiter(map(len, bundles), np.int64, len(bundles))
        source, target, data = source.repeat(copies), target.repeat(copies), _values(bundles)

    ids, weights = NodeIds(nodes), None
    if weight is not None and len(source):
        first = next(data)
        # Visit each edge's attributes once: they lie all over the memory.
        values = list(map(type(first).get, chain([first], data), repeat(weight), repeat(_UNSET)))
        if not all(map(is_, values, repeat(_UNSET))):
            weights = values
        elif weight != "weight":
            raise InputError(f"no edge has the attribute {weight!r}")
        else:
            hint_at_weight(first)
    return Graph.from_values(ids, source, target, weights, repeats)


def from_igraph(graph: Any, weight: Any, repeats: str) -> Graph:
    """`weight` is an edge attribute's name, or one weight for each edge."""
    require_room(graph.vcount(), graph.ecount())
    ids = igraph_ids(graph)
    source, target = igraph_ends(graph)
    if isinstance(weight, str):
        if weight in graph.es.attributes():
            weight = edge_values(graph, weight)
        elif weight == "weight" or not graph.ecount():
            weight = None
            hint_at_weight(graph.es.attributes())
        else:
            raise InputError(f"no edge has the attribute {weight!r}")
    return Graph.from_values(ids, source, target, weight, repeats)


def edge_values(graph: Any, attribute: str) -> list[Any]:
    """An igraph edge attribute, with 1 where igraph filled in None for want of a value."""
    return [1.0 if value is None else value for value in graph.es[attribute]]


def igraph_ids(graph: Any) -> NodeIds:
    """The vertices' names if each has one of its own, and otherwise their indices."""
    if "name" in graph.vs.attributes():
        names = graph.vs["name"]
        if all(isinstance(name, Hashable) for name in names) and len({*names, None}) > len(names):
            return NodeIds(names)
    return NodeIds(np.arange(graph.vcount()), in_order=True)


def igraph_ends(graph: Any) -> tuple[Indices, Indices]:
    ends = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int32, 2 * graph.ecount())
    return ends[0::2], ends[1::2]


def _values(mappings: list[Any]) -> Any:
    return chain.from_iterable(map(methodcaller("values"), mappings))


def _positions(nodes: list[Any], rows: list[Any], count: int) -> Indices:
    """The position in `nodes` of every key of `rows`."""
    neighbours = chain.from_iterable(rows)
    if set(map(type, nodes)) == {int} and min(nodes) >= 0 and max(nodes) < 4 * len(nodes):
        table = np.zeros(max(nodes) + 1, np.int32)
        table[nodes] = np.arange(len(nodes))
        return table[np.fromiter(neighbours, np.int64, count)]
    position = {node: place for place, node in enumerate(nodes)}
    return np.fromiter(map(position.__getitem__, neighbours), np.int32, count)
