"""How a database's graph is clustered: one set of options for every mode and every database."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from warmcut.adapters.attributes import Attributes, from_columns
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.hierarchy import Hierarchy
from warmcut.api import cluster
from warmcut.core.base.arrays import Offsets
from warmcut.core.base.errors import InputError, Option
from warmcut.core.methods.options import MethodOptions
from warmcut.databases.database import Contents, name_tuple
from warmcut.databases.stored import continue_hierarchy, renamed, usable
from warmcut.nesting import hierarchy
from warmcut.streaming.graph.settings import FLAT_ONLY, HIERARCHICAL, LiveSettings
from warmcut.streaming.sync import Difference, Mirror

Result = Clustering | Hierarchy


@dataclass(frozen=True)
class RunOptions:
    """See `Projection` for the meaning of each."""

    settings: LiveSettings
    attributes: tuple[str, ...] = ()
    fresh: bool = False

    @classmethod
    def of(
        cls,
        k: int | None = None,
        *,
        hierarchical: bool = False,
        max_cluster_size: int | None = None,
        attributes: str | Iterable[str] | None = None,
        fresh: bool = False,
        **method: Any,
    ) -> Self:
        settings = LiveSettings(
            repeats="last",
            method=MethodOptions(k, **method),
            hierarchical=hierarchical,
            max_cluster_size=max_cluster_size,
        )
        options = cls(settings, name_tuple(attributes), bool(fresh))
        if hierarchical and (options.attributes or not settings.method.is_default_method):
            name = "attributes" if options.attributes else "method"
            raise InputError(Option(name), FLAT_ONLY, HIERARCHICAL)
        return options

    def keywords(self) -> dict[str, Any]:
        """What an attachment keeps for life."""
        return self.settings.keywords() | {"attributes": self.attributes}

    def solve(self, contents: Contents) -> Result:
        """A single run."""
        graph, method, stored = contents.graph, self.settings.method, self._stored(contents)
        if self.settings.hierarchical:
            if contents.labels is None:
                return hierarchy(graph, self.settings.max_cluster_size, seed=method.seed)
            self.epoch(mirror := self.mirror(), contents)
            return Hierarchy([Clustering(level, graph) for level in mirror.labels_of(graph).T])
        start = Clustering(stored, graph) if (stored >= 0).any() else None
        attributes = self._attributes(contents)
        if start is None or method.is_default_method:
            return cluster(graph, **vars(method), initial=start, attributes=attributes)
        found = cluster(graph, **vars(method), attributes=attributes).labels
        return Clustering(renamed(found[:, None], stored[:, None])[:, 0], graph, method=method)

    def mirror(self) -> Mirror:
        """An empty live clustering. Raises `InputError` for an option of single runs."""
        if not self.settings.method.is_default_method:
            raise InputError("another method or objective is for a single run, not a live one")
        return Mirror.empty(self.settings)

    def epoch(self, mirror: Mirror, contents: Contents) -> Difference:
        """Bring a live clustering up to date. Its first epoch starts from the stored labels."""
        graph, attributes = contents.graph, self._attributes(contents)
        stored = None if mirror.live.epoch else self._stored(contents)
        if stored is not None and stored.ndim == 1 and (stored >= 0).any():
            mirror.start_from(Clustering(stored, graph))
        difference = mirror.take_in(graph, contents.renewed)
        if attributes is not None:
            mirror.take_attributes(graph, attributes)
        mirror.end_epoch()
        if stored is not None and stored.ndim == 2 and graph.edges:
            continue_hierarchy(mirror, graph, stored)
        return difference

    def _stored(self, contents: Contents) -> Offsets:
        if self.fresh or contents.labels is None:
            n = contents.graph.n
            return np.full((n, 1) if self.settings.hierarchical else n, -1)
        return usable(contents.labels)

    def _attributes(self, contents: Contents) -> Attributes | None:
        if not (self.attributes and contents.graph.n):
            return None
        for name in self.attributes:
            if not len(contents.properties[name].nodes):
                raise InputError(f"no node has the property {name!r}")
        graph = contents.graph
        columns = {name: contents.properties[name].column(graph.n) for name in self.attributes}
        return from_columns(graph.nodes, columns)


def labels_in(result: Result) -> Offsets:
    """Each node's cluster, or a row with its path."""
    if isinstance(result, Hierarchy):
        return np.column_stack([level.labels for level in result.levels]).astype(np.int64)
    return result.labels.astype(np.int64)
