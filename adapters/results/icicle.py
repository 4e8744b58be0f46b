"""A picture of a hierarchy: a row for each level, in which a cluster is as wide as it is large."""

import os
from collections.abc import Sequence

import numpy as np

from warmcut.adapters.options import node_text
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.plot import Picture, save
from warmcut.core.base.arrays import Offsets

_PIXELS = 2400
# Clusters from this share of the nodes up have room for a name.
_NAMED = 1 / 14


def icicle(levels: Sequence[Clustering], path: str | os.PathLike[str] | None) -> Picture:
    from matplotlib import colormaps

    figure = Picture(figsize=(13, 1 + 0.6 * len(levels)), dpi=120, layout="constrained")
    axes, linked = figure.subplots(), np.flatnonzero(levels[0].labels >= 0)
    rows = [np.unique(level.labels[linked], return_inverse=True)[1] for level in levels]
    keys = [key for row in rows for key in (-np.bincount(row)[row], row)]
    order = np.lexsort(keys[::-1])  # under each parent, its largest child first
    shown = np.linspace(0, len(order), _PIXELS, endpoint=False).astype(int)
    for depth, row in enumerate(rows if len(order) else []):
        place = np.cumsum(np.diff(row[order], prepend=-1) != 0) - 1
        if depth == 0:
            hue = colormaps["tab10"](place[shown] % 10)
        colours = hue.copy()
        colours[:, 3] = 0.55 - 0.25 * (place[shown] % 2)
        axes.imshow([colours], extent=(0, len(order), depth + 0.47, depth - 0.47), aspect="auto")
        sizes = np.bincount(place)
        for first, size in zip(sizes.cumsum() - sizes, sizes, strict=True):
            if size >= _NAMED * len(order):
                name = _name(levels[depth], linked[order[first : first + size]])
                axes.text(first + size / 2, depth, name, ha="center", va="center", parse_math=False)
    axes.set_yticks(range(len(levels)), [f"{level.k:,} clusters" for level in levels])
    axes.set(xlabel="nodes", xlim=(0, max(len(order), 1)), ylim=(len(levels) - 0.5, -0.5))
    axes.spines[:].set_visible(False)
    save(figure, path)
    return figure


def _name(level: Clustering, members: Offsets) -> str:
    """The cluster's id, and its member of the highest degree."""
    top = members[level.graph.adjacency.degree[members].argmax()]
    return f"#{level.labels[top]}\n{node_text(level.ids.take(np.array([top]))[0])[:10]}"
