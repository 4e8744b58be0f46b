"""How a database's graph is clustered: one set of options for every mode and every database."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.hierarchy import Hierarchy
from warmcut.api import cluster
from warmcut.core.base.arrays import Offsets
from warmcut.core.base.errors import InputError, Option
from warmcut.core.community.overlap import Overlap
from warmcut.core.community.scores import ids_and_places
from warmcut.core.methods.options import MethodOptions
from warmcut.databases.database import Contents
from warmcut.nesting import hierarchy
from warmcut.streaming.graph.settings import LiveSettings

Result = Clustering | Hierarchy

_LARGEST_ID = 2**61  # which leaves room for new ones


@dataclass(frozen=True)
class RunOptions:
    """See `Projection` for the meaning of each."""

    method: MethodOptions
    hierarchical: bool
    max_cluster_size: int | None
    fresh: bool

    @classmethod
    def of(
        cls,
        k: int | None = None,
        *,
        hierarchical: bool = False,
        max_cluster_size: int | None = None,
        fresh: bool = False,
        **method: Any,
    ) -> Self:
        options = MethodOptions(k, **method)
        if max_cluster_size is not None and not hierarchical:
            raise InputError(Option("max_cluster_size"), " needs ", Option("hierarchical", True))
        if hierarchical and options != MethodOptions(seed=options.seed):
            raise InputError("of the method's options, a hierarchy takes only ", Option("seed"))
        return cls(options, bool(hierarchical), max_cluster_size, bool(fresh))

    def keywords(self) -> dict[str, Any]:
        """The arguments of `of` that an attachment keeps for life."""
        own = {"hierarchical": self.hierarchical, "max_cluster_size": self.max_cluster_size}
        return vars(self.method) | own

    def live_settings(self) -> LiveSettings:
        """Raises `InputError` for an option that only a single run has."""
        for name in "method", "objective", "iterations":
            if getattr(self.method, name) != getattr(MethodOptions(), name):
                raise InputError(Option(name), " is for a single run, not for a live clustering")
        return LiveSettings(repeats="last", method=self.method)

    def start(self, contents: Contents) -> Clustering | None:
        """The labels in the property, unless there are none or they are not wanted."""
        if self.fresh or (stored := contents.labels) is None:
            return None
        is_id = (stored >= 0) & (stored < _LARGEST_ID)
        return Clustering(np.where(is_id, stored, -1), contents.graph) if is_id.any() else None

    def solve(self, contents: Contents) -> Result:
        graph, method = contents.graph, self.method
        if self.hierarchical:
            return hierarchy(graph, self.max_cluster_size, seed=method.seed)
        start = self.start(contents)
        if start is None or method.is_default_method:
            return cluster(graph, **vars(method), initial=start)
        found = cluster(graph, **vars(method))
        return Clustering(_renamed(found.labels, start.labels), graph, method=method)


def labels_in(result: Result) -> Offsets:
    """Each node's cluster, or a row with its path."""
    if isinstance(result, Hierarchy):
        return np.column_stack([level.labels for level in result.levels]).astype(np.int64)
    return result.labels.astype(np.int64)


def _renamed(labels: Any, earlier: Any) -> Offsets:
    """For a method that takes no start: clusters get the ids of those that they continue."""
    ids, places = ids_and_places(earlier)
    both = (labels >= 0) & (places >= 0)
    overlap = Overlap.of(places[both], labels[both].astype(np.int32))
    continued = overlap.predecessors(np.bincount(overlap.cell).astype(float))
    names = ids[-1] + 1 + np.arange(labels.max(initial=0) + 1)
    names[np.flatnonzero(continued >= 0)] = ids[continued[continued >= 0]]
    return np.where(labels < 0, -1, names[labels])
