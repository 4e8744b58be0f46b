"""Going on from the labels or paths that a property holds, which may be old, partial or wrong."""

import numpy as np

from warmcut.adapters.graph import Graph
from warmcut.core.base.arrays import Flags, Offsets
from warmcut.core.base.groups import renumber
from warmcut.core.community.codes import module_code, x_log_x
from warmcut.core.community.overlap import Overlap
from warmcut.core.community.scores import cluster_totals, ids_and_places
from warmcut.streaming.sync import Mirror

_LARGEST_ID = 2**61  # which leaves room for new ones
_LONGER = 1.02  # the code length that a live hierarchy keeps within


def usable(stored: Offsets) -> Offsets:
    """Labels as they are, or paths of the usual length that form a tree. The others are -1."""
    stored = np.where((stored >= 0) & (stored < _LARGEST_ID), stored, -1)
    if stored.ndim == 1:
        return stored
    lengths = (stored >= 0).sum(axis=1)
    paths = stored[:, : np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax() + 1]
    rows = np.flatnonzero((lengths == paths.shape[1]) & (paths >= 0).all(axis=1))
    # A write that failed halfway leaves a cluster with two parents.
    parents = np.column_stack([np.full(len(rows), -1), paths[rows, :-1]])
    _, first, place = np.unique(paths[rows], return_index=True, return_inverse=True)
    rows = rows[(parents.ravel()[first][place] == parents).all(axis=1)]
    kept = np.full_like(paths, -1)
    kept[rows] = paths[rows]
    return kept


def renamed(paths: Offsets, earlier: Offsets) -> Offsets:
    """Clusters get the ids of those that they continue, at the same height above the leaves."""
    named, next_id = np.empty_like(paths), int(earlier.max(initial=-1)) + 1
    for level in range(-paths.shape[1], 0):
        labels = renumber(ids_and_places(paths[:, level])[1])
        names = np.full(labels.max(initial=-1) + 1, -1)
        if -level <= earlier.shape[1]:
            ids, places = ids_and_places(earlier[:, level])
            both = (labels >= 0) & (places >= 0)
            overlap = Overlap.of(places[both], labels[both])
            continued = overlap.predecessors(np.bincount(overlap.cell).astype(float))
            names[: len(continued)] = np.append(ids, -1)[continued]
        is_new = names < 0
        names[is_new] = next_id + np.arange(np.count_nonzero(is_new))
        next_id += int(np.count_nonzero(is_new))
        named[:, level] = np.append(names, -1)[labels]
    return named


def continue_hierarchy(mirror: Mirror, graph: Graph, stored: Offsets) -> None:
    """Have a mirror that has just had its first epoch go on from the `stored` paths.

    Nothing says what has changed since those. So the nodes of a new community start anew, and the
    other paths are kept while they describe the graph about as well as fresh ones.
    """
    fresh = mirror.labels_of(graph)
    # Under a cap, the smallest communities are the level above the leaves.
    level = -min(2 if mirror.live.settings.max_cluster_size else 1, stored.shape[1])
    if (stored >= 0).any():
        is_new = _in_new_community(graph, fresh[:, level], stored[:, level])
        mirror.adopt(graph, np.where(is_new[:, None], -1, stored), settled=False)
        mended = mirror.labels_of(graph)[:, level]
        if _code_length(graph, mended) <= _LONGER * _code_length(graph, fresh[:, level]):
            return
    mirror.adopt(graph, renamed(fresh, stored), settled=True)


def _in_new_community(graph: Graph, fresh: Offsets, stored: Offsets) -> Flags:
    """The nodes of the fresh clusters that keep two thirds of their weight inside, where `stored`
    cuts most of that."""
    (source, target, weights), clusters = graph.pairs(), ids_and_places(fresh)[1] + 1
    inside = weights * (clusters[source] == clusters[target])
    is_cut = (stored[source] != stored[target]) & (np.minimum(stored[source], stored[target]) >= 0)
    volume = np.bincount(clusters, graph.adjacency.degree)
    held, cut = (
        np.bincount(clusters[source], each, len(volume)) for each in (inside, inside * is_cut)
    )
    return np.asarray(((3 * held > volume) & (2 * cut > held))[clusters])


def _code_length(graph: Graph, labels: Offsets) -> float:
    """The map equation, times the graph's volume."""
    totals = cluster_totals(graph.adjacency, labels)
    modules = (
        x_log_x(totals.cut.sum(keepdims=True)).sum() + module_code(totals.volume, totals.cut).sum()
    )
    return float(modules - x_log_x(graph.adjacency.degree).sum())
