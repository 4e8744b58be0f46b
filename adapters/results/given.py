"""The user's own labels, for `initial` and `pinned`."""

import os
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from warmcut.adapters.graph import Graph
from warmcut.adapters.options import is_missing, spellings
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.partitions import some
from warmcut.core.base.arrays import Indices, Offsets
from warmcut.core.base.errors import InputError, Option
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.recluster import solve_from

_LARGEST_ID = 2**62


class Given(NamedTuple):
    """`nodes[i]` is in the cluster `ids[i]`, or in none if that is -1."""

    nodes: list[Any]
    ids: Offsets
    option: Option
    as_text: bool = False  # the nodes come from a file, which does not say what kind they are

    @classmethod
    def of(cls, labels: Any, name: str, graph: Graph | None = None) -> "Given":
        """Read the option `name`: a Clustering, a mapping from node to id, or a labels file."""
        option, is_file = Option(name), isinstance(labels, str | os.PathLike)
        if isinstance(labels, Given):
            return labels
        if isinstance(labels, Clustering):
            return cls(labels.nodes, labels.labels.astype(np.int64), option)
        if is_file:
            from warmcut.adapters.files.labels import read_pairs

            nodes, cells, places = read_pairs(graph, labels)
            if nodes == ["node"] and list(cells) == ["cluster"]:  # a header, and no rows
                return cls([], np.zeros(0, np.int64), option)
            values = [
                int(v) if (v := c and c.removesuffix(".0")) and v.isdecimal() else c for c in cells
            ]
            if graph:
                nodes = [
                    graph.nodes[at] if at >= 0 else node
                    for node, at in zip(nodes, places.tolist(), strict=True)
                ]
        elif hasattr(labels, "items") and not hasattr(labels, "columns"):
            nodes, values = list(labels.keys()), [value for _, value in labels.items()]
        else:
            kinds = "a Clustering, a mapping from node to cluster id, or a file of labels"
            raise InputError(option, f" must be {kinds}, not a {type(labels).__name__}")
        return cls(nodes, _ids(nodes, values, option), option, is_file and not graph)

    def spelled_out(self) -> tuple[list[Any], Offsets]:
        """Every id that each node may stand for, where there is no graph to look it up in."""
        if not self.as_text:
            return self.nodes, self.ids
        forms = [spellings(node)[::-1] for node in self.nodes]
        return list(chain.from_iterable(forms)), np.repeat(self.ids, list(map(len, forms)))

    def on(self, graph: Graph, strict: bool) -> Offsets:
        """The id of each node of the graph, or -1. Unless `strict`, some nodes may be unknown."""
        if self.nodes == graph.nodes:
            return self.ids
        position = graph.position
        places = np.fromiter((position.get(node, -1) for node in self.nodes), np.int64)
        unknown = np.flatnonzero((places < 0) & (self.ids >= 0))
        if len(unknown) and (strict or (places < 0).all()):
            named = some([self.nodes[at] for at in unknown[:5]], len(unknown))
            like = f"its nodes are like {graph.ids.take(range(min(3, graph.n)))}"
            raise InputError(self.option, f" names {named} that the graph lacks; {like}")
        ids = np.full(graph.n, -1)
        ids[places[places >= 0]] = self.ids[places >= 0]
        return ids


def check_pins(ids: Offsets, k: int | None) -> None:
    if k and (count := len(np.unique(ids[ids >= 0]))) > k:
        raise InputError(Option("pinned"), f" names {count:,} clusters, but k is {k:,}")


def cluster_from(graph: Graph, options: MethodOptions, initial: Any, pinned: Any) -> Clustering:
    """The clusters of `graph`, under the ids of `initial` and `pinned`. Either may be None."""
    if not options.is_default_method:
        both = Option("initial"), " and ", Option("pinned")
        raise InputError(*both, " apply only to the default method and objective")
    adjacency, position = graph.canonical()
    given = given_on(graph, position, options.k, initial, pinned)
    return Clustering(solve_from(adjacency, options, *given)[position], graph)


def given_on(
    graph: Graph, position: Indices, k: int | None, initial: Any, pinned: Any
) -> tuple[Offsets, Offsets, int]:
    """The initial and the pinned id at each node's `position`, and the first id that is free."""
    given, first_new = np.full((2, graph.n), -1), 0
    for row, name, labels in zip(given, ("initial", "pinned"), (initial, pinned), strict=True):
        if labels is not None:
            read = Given.of(labels, name, graph)
            row[position] = read.on(graph, strict=name == "pinned")
            first_new = max(first_new, int(read.ids.max(initial=-1)) + 1)
    check_pins(given[1], k)
    return given[0], given[1], first_new


def _ids(nodes: list[Any], values: list[Any], option: Option) -> Offsets:
    ids = {}
    for value in set(map(_hashable, values)):
        is_number = isinstance(value, int | float | np.integer | np.floating)
        if is_missing(value):
            continue
        if not (is_number and -1 <= value < _LARGEST_ID and value == int(value)):
            node = nodes[list(map(_hashable, values)).index(value)]
            rule = "a cluster id is a whole number from 0, or -1 for none"
            raise InputError(option, f" gives {node!r:.60} the cluster {value!r:.60}, but {rule}")
        ids[value] = int(value)
    found = np.array([ids.get(value, -1) for value in values], np.int64)
    once = dict(zip(nodes, found.tolist(), strict=True))
    if len(once) < len(nodes):
        for node, cluster in zip(nodes, found.tolist(), strict=True):
            if once[node] != cluster:
                raise InputError(option, f" puts {node!r:.60} in more than one cluster")
    return found


def _hashable(value: Any) -> Any:
    return value if value.__hash__ else repr(value)
