"""The options of a run, checked once, and the choice among the methods."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.core.base.checks import check_choice, check_integer, check_positive
from warmcut.core.base.errors import InputError
from warmcut.core.base.groups import renumber
from warmcut.core.base.units import in_own_units
from warmcut.core.methods.compressive import compressive, connect
from warmcut.core.methods.ratio_cut import compressive_ratio
from warmcut.core.spectral.laplacian import ObjectiveName

if TYPE_CHECKING:
    from warmcut.core.methods.exact import Rounding

MethodName = Literal["compressive", "textbook", "exact"]


@dataclass(frozen=True)
class MethodOptions:
    """The fields are the arguments of `warmcut.cluster`."""

    k: int | None = None
    objective: ObjectiveName = "normalized"
    method: MethodName = "compressive"
    resolution: float = 1.0
    min_cluster_size: int = 1
    sample: int | Literal["all"] | None = None
    rounding: "Rounding | None" = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.k is not None:
            check_integer("k", self.k, least=1)
        check_choice("objective", self.objective, get_args(ObjectiveName))
        check_choice("method", self.method, get_args(MethodName))
        check_positive("resolution", self.resolution)
        check_integer("min_cluster_size", self.min_cluster_size, least=1)
        check_integer("seed", self.seed, least=0)
        if self.k is not None and self.min_cluster_size > 1:
            raise InputError("min_cluster_size applies only when k is left to be chosen")
        if self.sample is not None and self.method != "textbook":
            raise InputError("sample applies only to the method 'textbook'")
        if self.rounding is not None and self.method != "exact":
            raise InputError("rounding applies only to the method 'exact'")

    def solve(self, graph: Adjacency) -> Indices:
        """Labels 0..k−1 in the order in which they first appear; −1 for a node without edges."""
        linked = np.flatnonzero(graph.degree > 0).astype(np.int32)
        self.check_room(len(linked))
        labels = np.full(graph.n, -1, np.int32)
        if len(linked):
            graph = graph if len(linked) == graph.n else graph.subgraph(linked)
            labels[linked] = self._solve(in_own_units(graph))
        return renumber(labels)

    def check_room(self, linked: int) -> None:
        if self.k is not None and self.k > linked:
            raise InputError(f"k is {self.k:,}, but only {linked:,} nodes have edges")

    def _solve(self, graph: Adjacency) -> Indices:
        if self.k is not None:
            return self._solve_for(graph, int(self.k))
        labels = compressive(graph, None, int(self.seed), self.resolution)
        if (self.method, self.objective) != ("compressive", "normalized"):
            # The other methods cannot choose k, so they take the default's.
            labels = self._solve_for(graph, int(labels.max()) + 1)
        return connect(graph, labels, self.resolution, self.min_cluster_size)

    def _solve_for(self, graph: Adjacency, k: int) -> Indices:
        seed = int(self.seed)
        if self.method == "textbook":
            from warmcut.core.methods.textbook import textbook

            return textbook(graph, k, self.objective, seed, self.sample)
        if self.method == "exact":
            from warmcut.core.methods.exact import exact

            return exact(graph, k, self.objective, seed, self.rounding or "kmeans")
        if k in (1, graph.n):
            return np.arange(graph.n, dtype=np.int32) % k
        if self.objective == "ratio":
            return compressive_ratio(graph, k, seed)
        return compressive(graph, k, seed, self.resolution)
