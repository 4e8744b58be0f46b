"""A proof that a partition has the least ratio cut, or the reasons why there is none."""

import os
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warmcut.adapters.graph import Graph
from warmcut.adapters.load import to_graph
from warmcut.adapters.options import node_text
from warmcut.adapters.results.partitions import Labelling, some, to_labelling
from warmcut.core.base.errors import InputError, Option
from warmcut.core.community.scores import ids_and_places
from warmcut.core.spectral.optimality import PROVABLE_SIZE, eigenmap_error, examine, lower_bound

_LEAKS_SHOWN = 5
# Past these, the lower bound takes seconds, so a report waits to be asked for it.
_QUICK_EDGES = 200_000
_QUICK_WORK = 3 * 10**7  # n k²


class Leak(NamedTuple):
    """A node with edges that leave its cluster."""

    node: Any
    cluster: Any
    weight: float  # to other clusters


class LowerBound(NamedTuple):
    """A ratio cut that no partition with as many clusters goes below."""

    value: float
    certain: bool  # False for the estimate of an iterative solver


def certify(
    graph: Any,
    labels: Any,
    *,
    node_column: str | None = None,
    cluster_column: str | None = None,
    **reading: Any,
) -> "Certificate":
    """Try to prove that no partition with as many clusters has a smaller ratio cut.

    Args:
        graph: Anything that `to_graph` reads.
        labels: A Clustering, a dict from node to cluster, a list of sets, an igraph clustering,
            one label for each node, a table of node and cluster, or the path of such a table.
        node_column, cluster_column: The columns of such a table, if they have other names.
        reading: The options of `to_graph`, such as `weight` and `ignore_nodes`. `encoding` is
            also that of a file of labels.

    Returns:
        A `Certificate`, which is true if the partition is proven.

    Raises:
        InputError: If the graph has no edges, or the labels do not give each node with edges
            exactly one cluster.

    >>> triangles = [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (2, 3)]
    >>> certificate = certify(triangles, [{0, 1, 2}, {3, 4, 5}])
    >>> certificate.optimal, round(certificate.r, 3)
    (True, 0.333)
    """
    encoding = reading.get("encoding", "utf-8")
    if not isinstance(graph, str | os.PathLike):
        reading.pop("encoding", None)
    built = to_graph(graph, **reading)
    return Certificate(built, to_labelling(built, labels, node_column, cluster_column, encoding))


class Certificate:
    """What `certify` found. It speaks of the nodes that have edges, and `print` shows it all.

    Attributes:
        optimal: True if the partition is proven a minimum ratio cut. False proves nothing.
        r: The largest leak over the least connectivity of a cluster. 1/2 or less is enough.
        r_is_bound: Whether a large graph was not examined in full, so that r may be larger.
        weakest_cluster: The cluster with the least `connectivity` (λ₂), or None if nothing is cut.
        leaks: The nodes with the most weight to other clusters.
    """

    def __init__(self, graph: Graph, labelling: Labelling) -> None:
        linked = np.flatnonzero(graph.adjacency.degree > 0).astype(np.int32)
        _check_covers(graph, labelling, linked)
        whole = len(linked) == graph.n
        self._adjacency = graph.adjacency if whole else graph.adjacency.subgraph(linked)
        used, self._labels = ids_and_places(labelling.codes[linked])
        self._sizes = np.bincount(self._labels)
        evidence = examine(self._adjacency, self._labels)
        self._verdict = evidence.verdict

        def name(cluster: int) -> Any:
            return labelling.names[used[cluster]]

        self.optimal = evidence.verdict == "proven"
        self.r, self.r_is_bound = evidence.r, not evidence.complete
        self.k = len(used)
        self.ratio_cut = float((np.bincount(self._labels, evidence.leaks) / self._sizes).sum())
        self.connectivity = evidence.connectivity
        self.weakest_cluster = None if evidence.weakest is None else name(evidence.weakest)
        top = np.argsort(-evidence.leaks, kind="stable")[:_LEAKS_SHOWN]
        self.leaks = [
            Leak(node, name(self._labels[at]), float(evidence.leaks[at]))
            for at, node in zip(top, graph.ids.take(linked[top]), strict=True)
            if evidence.leaks[at] > 0
        ]

    @property
    def reason(self) -> str:
        """Why the partition is proven, or why it is not."""
        r = f"r {'≥' if self.r_is_bound else '='} {self.r:.7g}"
        if not self.leaks:
            return "it cuts no edge"
        if self.k == self._adjacency.n:
            return "there is no other partition into as many clusters"
        return {
            "proven": f"{r}, which is at most 1/2",
            "disconnected": f"cluster {self.weakest_cluster} is not connected, so r is infinite",
            "leaky": f"{r}, and a proof needs 1/2 or less",
            "too large": f"a cluster has {self._sizes.max():,} nodes, and a proof can take "
            f"{PROVABLE_SIZE:,} ({r})",
            "unconfirmed": f"{r} by estimate, but rounding error leaves room for r > 1/2",
        }[self._verdict]

    @cached_property
    def lower_bound(self) -> LowerBound:
        """λ₁ + … + λₖ of D − W. No partition into k clusters has a smaller ratio cut."""
        if self.ratio_cut == 0 or self.k == self._adjacency.n:
            return LowerBound(self.ratio_cut, True)
        value, certain = lower_bound(self._adjacency, self.k)
        return LowerBound(min(value, self.ratio_cut), certain)

    @cached_property
    def eigenmap_error(self) -> float:
        """e: how far a node's row of the first k eigenvectors can be from its cluster's point."""
        return eigenmap_error(self._adjacency, self._labels)

    @property
    def guaranteed_roundings(self) -> list[str]:
        """The roundings of the exact method that must find this partition, under "ratio"."""
        e = self.eigenmap_error * self._adjacency.n**0.5
        # The sweep meets this partition, and picks it if no other is as good. r = 1/2 allows ties.
        unique = self.optimal and self.r < 0.499
        met = {"fiedler": self.k == 2 and e < 1 and unique, "sdp": e < 1 / 5}
        return [rounding for rounding, holds in met.items() if holds]

    def report(self, *, bound: bool = False, eigenmap: bool = False) -> str:
        """All findings as text. `bound` asks for the lower bound even where it is slow."""
        n, edges = self._adjacency.n, self._adjacency.entries // 2
        quick = edges <= _QUICK_EDGES and n * self.k**2 <= _QUICK_WORK
        rows = {
            "clusters": f"{self.k:,}, of {n:,} nodes with edges",
            "ratio cut": f"{self.ratio_cut:.6g}",
            "lower bound": "not computed for a graph this large, unless asked for",
            "r": f"{'at least ' * self.r_is_bound}{self.r:.6g}",
        }
        if bound or quick or "lower_bound" in vars(self):
            value, certain = self.lower_bound
            rows["lower bound"] = f"{value:.6g}{'' if certain else ' (estimate)'}"
        if self.weakest_cluster is not None:
            rows["weakest cluster"] = (
                f"{self.weakest_cluster}, connectivity {self.connectivity:.6g}"
            )
        if self.leaks:
            leaks = (f"{node_text(leak.node)} ({leak.weight:.6g})" for leak in self.leaks)
            rows["largest leaks"] = ", ".join(leaks)
        if eigenmap:
            rows["eigenmap error"] = f"{self.eigenmap_error:.6g}"
            rows["guaranteed"] = ", ".join(self.guaranteed_roundings) or "no rounding"
        verdict = "Proven the minimum ratio cut" if self.optimal else "Not proven"
        lines = [f"  {name:<16} {text}" for name, text in rows.items()]
        return "\n".join([f"{verdict}: {self.reason}.", *lines])

    def __bool__(self) -> bool:
        return self.optimal

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<Certificate: {'optimal' if self.optimal else 'not proven'}; {self.reason}>"


def _check_covers(graph: Graph, labelling: Labelling, linked: Any) -> None:
    if not len(linked):
        raise InputError("the graph has no edges, so there is no cut to certify")
    if len(left_out := linked[labelling.codes[linked] < 0]):
        named = some(graph.ids.take(left_out[:5]), len(left_out))
        raise InputError(
            f"the labels give no cluster to {named} with edges; -1 counts as no cluster. "
            "Label every such node, or leave it out of the graph with ",
            Option("ignore_nodes", ...),
        )
