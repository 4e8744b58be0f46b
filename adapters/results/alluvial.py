"""A picture of communities over time: a column for each moment, and ribbons for the nodes."""

import os
from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.arrow import contiguous, to_numpy
from warmcut.adapters.results.plot import Picture, save
from warmcut.core.base.arrays import Offsets

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS, _NAMED, _TICKS = 21, 18, 11
_BAR, _GAP = 0.07, 0.012  # half a bar's width in columns; the gap as a share of the nodes
_NAME_LENGTH = 42
_GREY = "#c8c8c8"


def alluvial(
    history: pa.Table, communities: pa.Table, path: str | os.PathLike[str] | None
) -> Picture:
    """The largest communities have a band each, and all others share the last."""
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    figure = Picture(figsize=(13, 6), dpi=120, layout="constrained")
    axes, (times, clusters) = figure.subplots(), _columns(history)
    named = _largest(clusters)
    count, band = len(named) + 1, {cluster: place for place, cluster in enumerate(named)}
    ids, places = np.unique(clusters, return_inverse=True)
    bands = np.array([band.get(each, count - 1) if each >= 0 else count for each in ids], int)
    bands = bands[places.reshape(clusters.shape)]  # `count` stands for absence
    sizes = [np.bincount(column, minlength=count + 1)[:count] for column in bands]
    flows = [
        np.bincount(old * (count + 1) + new, minlength=(count + 1) ** 2).reshape(count + 1, -1)
        for old, new in pairwise(bands)
    ]
    order = _order(sum(flows, np.zeros((count + 1, count + 1)))[:-2, :-2])
    palette = [colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2)) if i // 2 != 7]
    colours = [*(palette[place] for place in order), _GREY]
    stack = [*order, count - 1]
    _draw(axes, [s[stack] for s in sizes], [f[np.ix_(stack, stack)] for f in flows], colours)

    names = [*(_name(communities, named[place]) for place in order), "smaller communities"]
    shown = np.any([size[stack] > 0 for size in sizes], axis=0) if sizes else [False]
    keys = [Patch(color=c, label=n) for c, n, s in zip(colours, names, shown, strict=True) if s]
    legend = figure.legend(handles=keys, loc="outside right center", frameon=False)
    legend.set_title("Community: top members")
    for text in legend.get_texts():
        text.set_parse_math(False)
    step = -(-len(times) // _TICKS) or 1
    axes.set_xticks(range(len(times))[::step], _dates(times)[::step])
    axes.set(ylabel="nodes", yticks=[], title=f"Up to {max(map(sum, sizes), default=0):,} nodes")
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    save(figure, path)
    return figure


def _columns(history: pa.Table) -> tuple[list[Any], Offsets]:
    """Evenly chosen times, and for each a row with every node's cluster, or -1."""
    time, node = (contiguous(history[name]).dictionary_encode() for name in ("time", "node"))
    count, moments = len(time.dictionary), to_numpy(time.indices)
    chosen = np.unique(np.linspace(0, count - 1, min(count, _COLUMNS)).round().astype(int))
    rows, clusters = np.isin(moments, chosen), np.full((len(chosen), len(node.dictionary)), -1)
    cells = np.searchsorted(chosen, moments[rows]), to_numpy(node.indices)[rows]
    clusters[cells] = to_numpy(history["cluster"])[rows]
    return [time.dictionary[place].as_py() for place in chosen], clusters


def _largest(clusters: Offsets) -> list[int]:
    ids, areas = np.unique(clusters[clusters >= 0], return_counts=True)
    return list(ids[np.argsort(-areas, kind="stable")[:_NAMED]])


def _order(flows: NDArray[Any]) -> list[int]:
    """Bands that trade nodes lie side by side: chains are joined, by the widest ribbons first."""
    chains = {band: [band] for band in range(len(flows))}
    traded = Counter({(i, j): flows[i, j] + flows[j, i] for i in chains for j in range(i)})
    for (one, other), _ in traded.most_common():
        first, second = chains[other], chains[one]
        if first is not second:
            first = first if 2 * first.index(other) >= len(first) - 1 else first[::-1]
            second = second if 2 * second.index(one) <= len(second) - 1 else second[::-1]
            chains |= dict.fromkeys(first + second, first + second)
    return chains.get(0, [])


def _draw(axes: "Axes", sizes: list[Offsets], flows: list[Offsets], colours: list[Any]) -> None:
    from matplotlib.collections import PolyCollection

    tops = []
    for column, size in enumerate(sizes):
        room = size + _GAP * size.sum() * (size > 0)
        tops.append(room.cumsum() - room - room.sum() / 2)
        axes.bar(column, size, 2 * _BAR, tops[-1], color=colours, linewidth=0)
    along = np.linspace(0, 1, 24)
    ease, ribbons, faces = along**2 * (3 - 2 * along), [], []
    for column, flow in enumerate(flows):
        x = column + _BAR + along * (1 - 2 * _BAR)
        leaves = tops[column][:, None] + flow.cumsum(1) - flow
        enters = tops[column + 1] + flow.cumsum(0) - flow
        for old, new in np.argwhere(flow):
            y = leaves[old, new] + (enters[old, new] - leaves[old, new]) * ease
            ribbons.append(np.c_[np.r_[x, x[::-1]], np.r_[y, y[::-1] + flow[old, new]]])
            faces.append(colours[old])
    axes.add_collection(PolyCollection(ribbons, facecolors=faces, alpha=0.5, linewidths=0))


def _name(communities: pa.Table, cluster: int) -> str:
    """Its id, and its top members when it was largest."""
    sizes = to_numpy(communities["size"]) * (to_numpy(communities["cluster"]) == cluster)
    name = f"#{cluster}: {communities['top_members'][int(sizes.argmax())].as_py()}"
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1] + "…"


def _dates(times: list[Any]) -> list[str]:
    """Numbers in the range of Unix seconds, from 1973 to 2286, are taken to be those."""
    if all(isinstance(time, int | float) and 1e8 <= time < 1e10 for time in times):
        times = [datetime.fromtimestamp(time, UTC) for time in times]
    if not all(isinstance(time, datetime) for time in times):
        return [f"{time:.10g}" if isinstance(time, float) else str(time) for time in times]
    is_daily = len({time.date() for time in times}) == len(times)
    return [time.strftime("%Y-%m-%d" if is_daily else "%Y-%m-%d\n%H:%M:%S") for time in times]
