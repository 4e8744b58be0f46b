"""The result of a run."""

import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy
from warmcut.adapters.columns import Column
from warmcut.adapters.graph import Graph, Hub
from warmcut.adapters.libraries import igraph_ids, is_graph_of
from warmcut.adapters.nodes import NodeIds
from warmcut.core.base.arrays import Floats
from warmcut.core.base.errors import InputError, WarmcutError
from warmcut.core.base.extras import needs_extra
from warmcut.core.community.scores import Labels, Totals, cluster_totals, ids_and_places
from warmcut.core.methods.options import MethodOptions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from warmcut.adapters.results.summary import Summary
    from warmcut.core.methods.attributed import Trust


class Clustering:
    """`labels[i]` is the cluster of `nodes[i]`, or -1 if that node has no edges.

    Everything else is computed when it is first asked for. The labels, `graph` and `nodes` may be
    functions, which are called then. `events` holds what a live graph's epoch did to its clusters.
    With attributes, `trust` says how far they and the edges counted, and a node needs only either.

    The scores, `summary` and `plot` raise `WarmcutError` if they need a graph that is not held.

    >>> result = Clustering(np.array([0, 1, 0, -1]), nodes=["a", "b", "c", "d"])
    >>> result["c"], "e" in result, len(result), result.members(0)
    (0, False, 4, ['a', 'c'])
    """

    _method: MethodOptions | None = None  # what gave the labels, where that is known
    trust: "Trust | None" = None
    __iter__ = None  # or Python would iterate by indexing the nodes 0, 1, 2, …

    def __init__(
        self,
        labels: Labels | Callable[[], Labels],
        graph: Graph | Callable[[], Graph] | None = None,
        *,
        nodes: "NodeIds | Column | Callable[[], NodeIds | Column] | None" = None,
        events: Sequence[Any] = (),
        method: MethodOptions | None = None,
        trust: "Trust | None" = None,
    ) -> None:
        self._labels = labels
        self.events = list(events)
        self._graph = graph
        self._nodes = nodes
        self._method = method
        self.trust = trust

    @cached_property
    def labels(self) -> Labels:
        return self._labels() if callable(self._labels) else self._labels

    @cached_property
    def graph(self) -> Graph:
        """The graph that was clustered."""
        if self._graph is None:
            raise WarmcutError("this needs the graph, and the result of this run holds only labels")
        return self._graph() if callable(self._graph) else self._graph

    @cached_property
    def ids(self) -> NodeIds:
        if self._nodes is None:
            return self.graph.ids
        return NodeIds.of(self._nodes() if callable(self._nodes) else self._nodes)

    @cached_property
    def nodes(self) -> list[Any]:
        return self.ids.to_list()

    @cached_property
    def _position(self) -> dict[Any, int]:
        return {node: place for place, node in enumerate(self.nodes)}

    def __getitem__(self, node: Hashable) -> int:
        """The node's cluster, or -1 if it has no edges. Raises `KeyError` for an unknown node."""
        return int(self.labels[self._position[node]])

    def __contains__(self, node: Hashable) -> bool:
        return node in self._position

    def __len__(self) -> int:
        return len(self.labels)

    def members(self, cluster: int) -> list[Any]:
        """A cluster's nodes in the order of `nodes`, or none if no cluster has this id."""
        return self.ids.take(np.flatnonzero(self.labels == cluster))

    @cached_property
    def sizes(self) -> dict[int, int]:
        """The number of nodes in each cluster, by cluster id."""
        ids, places = ids_and_places(self.labels)
        return dict(zip(ids.tolist(), np.bincount(places + 1)[1:].tolist(), strict=True))

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.sizes)

    @cached_property
    def totals(self) -> Totals:
        """Each cluster's size, volume and cut."""
        return cluster_totals(self.graph.adjacency, self.labels)

    @property
    def modularity(self) -> float:
        """The share of the weight inside clusters, less the share that chance would put there."""
        return self.totals.modularity()

    @property
    def ratio_cut(self) -> float:
        """Σᵢ W(Vᵢ, Vᵢᶜ) / |Vᵢ|."""
        return self.totals.ratio_cut()

    @property
    def normalized_cut(self) -> float:
        """Σᵢ W(Vᵢ, Vᵢᶜ) / vol(Vᵢ)."""
        return self.totals.normalized_cut()

    @cached_property
    def confidence(self) -> Floats:
        """How firmly each node belongs to its cluster, from 0 to 1."""
        from warmcut.core.methods.confidence import confidence

        return confidence(self.graph.adjacency, ids_and_places(self.labels)[1], self._method)

    @cached_property
    def hubs(self) -> list[Hub]:
        """The five nodes with the most neighbours."""
        return self.graph.hubs()

    def membership(self) -> Labels:
        """The labels renumbered from 0 without gaps, with each node without edges on its own."""
        ids, places = ids_and_places(self.labels)
        alone = places < 0
        places[alone] = len(ids) + np.arange(alone.sum())
        return places

    def communities(self) -> list[set[Any]]:
        """A partition of all nodes: the clusters by id, then each node without edges."""
        membership = self.membership()
        members = self.ids.take(np.argsort(membership, kind="stable"))
        bounds = [0, *np.bincount(membership).cumsum().tolist()]
        return [set(members[first:last]) for first, last in pairwise(bounds)]

    def to_dict(self) -> dict[Any, int]:
        """Each node's cluster."""
        return dict(zip(self.nodes, self.labels.tolist(), strict=True))

    def to_arrow(self, *, confidence: bool = False) -> pa.Table:
        """The columns node and cluster; then type and id for typed nodes, and confidence."""
        ids = self.ids.to_arrow()
        columns = {"node": ids["node"], "cluster": from_numpy(self.labels.astype(np.int64)), **ids}
        if confidence:
            columns["confidence"] = from_numpy(self.confidence)
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def to_pandas(self, *, confidence: bool = False) -> "pd.DataFrame":
        """`to_arrow()` as a DataFrame. Raises `MissingExtraError` without pandas."""
        with needs_extra("pandas"):
            import pandas  # noqa: F401
        return self.to_arrow(confidence=confidence).to_pandas()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write `to_arrow()` atomically, as CSV, Parquet, Arrow or JSON by the extension.

        Raises `InputError` for any other extension.
        """
        from warmcut.adapters.files.write import write_table

        write_table(self.to_arrow(), path)

    def annotate(self, graph: Any, attribute: str = "cluster") -> None:
        """Set a node attribute of a NetworkX or igraph graph. Unknown nodes get -1.

        Raises `InputError` for any other kind of graph.
        """
        label = self.to_dict()
        if is_graph_of("networkx", graph):
            for node, attributes in graph.nodes(data=True):
                attributes[attribute] = label.get(node, -1)
        elif is_graph_of("igraph", graph):
            graph.vs[attribute] = [label.get(node, -1) for node in igraph_ids(graph).to_list()]
        else:
            raise InputError(f"expected a NetworkX or igraph graph, not a {type(graph).__name__}")

    def summary(self, top: int = 3) -> "Summary":
        """A table of the clusters: size, conductance, `top` members and `top` neighbours."""
        from warmcut.adapters.results.summary import summarise

        return summarise(self.graph, self.labels, self.totals, top)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """A figure of the cluster sizes, the adjacency matrix by cluster, and the spectrum.

        It is also saved at `path`, if given. Raises `MissingExtraError` without Matplotlib.
        """
        from warmcut.adapters.results.plot import plot

        return plot(self.graph.adjacency, self.labels, self.totals, path)

    def describe(self) -> str:
        """One line on the sizes and the quality."""
        sizes = sorted(self.sizes.values(), reverse=True)
        text = f"{len(self):,} nodes in {self.k:,} cluster{'s' * (self.k != 1)}"
        if sizes:
            text += f" of {', '.join(map(str, sizes[:5]))}{', …' * (len(sizes) > 5)}"
        if alone := len(self) - sum(sizes):
            text += f"; {alone:,} without edges"
        if sizes and (isinstance(self._graph, Graph) or "totals" in vars(self)):
            text += f"; modularity {self.modularity:.3f}"
        if self.trust:
            text += f"; edges count {self.trust.edges:.0%}, attributes {self.trust.attributes:.0%}"
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        # The functions that stand for a graph or its nodes cannot be pickled.
        graph = None if self._graph is None else self.graph
        fields = {"_nodes": self.ids, "events": self.events, "trust": self.trust}
        return Clustering, (self.labels, graph), fields

    def __repr__(self) -> str:
        return f"<Clustering: {self.describe()}>"
