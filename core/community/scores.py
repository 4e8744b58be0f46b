"""Scores of a partition. Cluster ids may have gaps; a node labelled -1 is in no cluster."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Offsets
from warmcut.core.base.cuts import weight_leaving

Labels = NDArray[np.signedinteger[Any]]


class Totals(NamedTuple):
    """What each cluster Vᵢ adds up to, in the order of the cluster ids."""

    ids: Offsets
    size: Offsets
    volume: Floats  # the sum of its degrees
    cut: Floats  # W(Vᵢ, Vᵢᶜ)

    def modularity(self, resolution: float = 1.0) -> float:
        """Σᵢ (volᵢ − cutᵢ) / vol − resolution · (volᵢ / vol)², or 0 without edges."""
        total = self.volume.sum()
        if total == 0:
            return 0.0
        return float(1 - self.cut.sum() / total - resolution * ((self.volume / total) ** 2).sum())

    def ratio_cut(self) -> float:
        """Σᵢ cutᵢ / |Vᵢ|."""
        return float((self.cut / self.size).sum())

    def normalized_cut(self) -> float:
        """Σᵢ cutᵢ / volᵢ."""
        return float(_share(self.cut, self.volume).sum())

    def conductance(self) -> Floats:
        """cutᵢ / min(volᵢ, vol − volᵢ) of each cluster."""
        return _share(self.cut, np.minimum(self.volume, self.volume.sum() - self.volume))


def ids_and_places(labels: Labels) -> tuple[Offsets, Indices]:
    """The cluster ids in use, in order, and each node's place among them (or -1)."""
    clustered = labels >= 0
    places = np.full(len(labels), -1, np.int32)
    if labels.max(initial=0) <= 4 * len(labels):
        used = np.bincount(labels[clustered]) > 0
        ids = np.flatnonzero(used)
        places[clustered] = (used.cumsum() - 1)[labels[clustered]]
    else:
        ids, places[clustered] = np.unique(labels[clustered], return_inverse=True)
    return ids.astype(np.int64), places


def cluster_totals(adjacency: Adjacency, labels: Labels) -> Totals:
    if len(labels) != adjacency.n:
        raise ValueError(f"{len(labels)} labels for {adjacency.n} nodes")
    ids, places = ids_and_places(labels)
    leaving = weight_leaving(adjacency, places)

    def total(values: Floats | None) -> NDArray[Any]:
        return np.bincount(places + 1, values, len(ids) + 1)[1:]

    return Totals(ids, total(None), total(adjacency.degree), total(leaving))


def _share(part: Floats, whole: Floats) -> Floats:
    shares: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return shares
