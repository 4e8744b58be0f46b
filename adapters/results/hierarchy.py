"""Nested clusterings under the user's ids."""

import os
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy
from warmcut.adapters.results.clustering import Clustering
from warmcut.core.base.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Hierarchy:
    """`levels` are nested `Clustering`s of all nodes, coarsest first. No two share a cluster id.

    A cluster that does not split has one child, with the same members. The look-ups raise
    `InputError` for an unknown cluster, and `KeyError` for an unknown node.
    """

    def __init__(self, levels: Sequence[Clustering]) -> None:
        self.levels = list(levels)

    @property
    def leaves(self) -> Clustering:
        """The finest level."""
        return self.levels[-1]

    def path(self, node: Hashable) -> list[int]:
        """The node's cluster at each level, or nothing if it has no edges."""
        path = [self.leaves[node]]
        while path[0] >= 0 and path[0] in self._parents:
            path.insert(0, self._parents[path[0]])
        return path if path[0] >= 0 else []

    def level(self, cluster: int) -> int:
        """The place in `levels` of the level that has this cluster."""
        for depth, level in enumerate(self.levels):
            if cluster in level.sizes:
                return depth
        raise InputError(f"no level has a cluster {cluster!r}")

    def parent(self, cluster: int) -> int | None:
        """The cluster that holds this one, or None at the top."""
        return self._parents[cluster] if self.level(cluster) else None

    def children(self, cluster: int) -> list[int]:
        """The clusters that this one holds, or none for a leaf."""
        return list(self._children[cluster]) if self.level(cluster) < len(self.levels) - 1 else []

    def members(self, cluster: int) -> list[Any]:
        """The nodes of a cluster of any level."""
        return self.levels[self.level(cluster)].members(cluster)

    def to_arrow(self) -> pa.Table:
        """The columns node, level, cluster and parent, which is −1 at the top; then type and id
        for typed nodes. A node has a row for each level, with the cluster −1 if it has no edges."""
        ids, above = self.leaves.ids.to_arrow(), np.full(len(self.leaves), -1)
        tables = []
        for depth, level in enumerate(self.levels):
            numbers = {
                "level": np.full(len(level), depth),
                "cluster": level.labels,
                "parent": above,
            }
            columns = {name: from_numpy(each.astype(np.int64)) for name, each in numbers.items()}
            columns = {"node": ids["node"], **columns, **ids}
            tables.append(pa.Table.from_arrays(list(columns.values()), list(columns)))
            above = level.labels
        return pa.concat_tables(tables)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write `to_arrow()`, as `Clustering.write` does."""
        from warmcut.adapters.files.write import write_table

        write_table(self.to_arrow(), path)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """An icicle plot: a row for each level, in which a cluster is as wide as it is large.

        It is also saved at `path`, if given. Raises `MissingExtraError` without Matplotlib.
        """
        from warmcut.adapters.results.icicle import icicle

        return icicle(self.levels, path)

    def describe(self) -> str:
        """One line on the levels and the leaves."""
        counts = ", ".join(f"{level.k:,}" for level in self.levels)
        largest = max(self.leaves.sizes.values(), default=0)
        return (
            f"{len(self.leaves):,} nodes in levels of {counts} clusters; largest leaf {largest:,}"
        )

    @cached_property
    def _parents(self) -> dict[int, int]:
        parents: dict[int, int] = {}
        for upper, lower in pairwise(self.levels):
            clusters, firsts = np.unique(lower.labels, return_index=True)
            parents.update(zip(clusters.tolist(), upper.labels[firsts].tolist(), strict=True))
        return parents

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        children: dict[int, list[int]] = {}
        for child, parent in self._parents.items():
            children.setdefault(parent, []).append(child)
        return children

    def __repr__(self) -> str:
        return f"<Hierarchy: {self.describe()}>"
