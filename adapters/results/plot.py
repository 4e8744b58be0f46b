"""A picture of a clustering, whose cost grows with the edges and whose size does not."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from warmcut.adapters.files.atomic import atomic_write
from warmcut.adapters.files.write import check_folder
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.errors import InputError
from warmcut.core.base.extras import needs_extra
from warmcut.core.community.scores import Labels, Totals, ids_and_places
from warmcut.core.spectral.laplacian import Laplacian
from warmcut.core.spectral.spectrum import estimate_spectrum

with needs_extra("plot"):
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle
    from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLUE, _ORANGE = "#2a6fb0", "#d9541e"
_PIXELS = 300
_MOST_BARS = 30
_MOST_EXACT = 1200  # nodes whose eigenvalues take well under a second
_KINDS = ".png", ".svg", ".pdf", ".jpg", ".jpeg"


class Picture(Figure):
    """A figure that a notebook shows without pyplot, which would keep it alive for ever."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def check_picture(path: str | os.PathLike[str]) -> None:
    """Fail before the work, if its picture could not be written to `path`."""
    if Path(path).suffix.lower() not in _KINDS:
        raise InputError(f"cannot draw {path}: the extension must be one of {', '.join(_KINDS)}")
    check_folder(path)


def plot(
    adjacency: Adjacency, labels: Labels, totals: Totals, path: str | os.PathLike[str] | None
) -> Figure:
    figure = Picture(figsize=(13, 4.3), dpi=120, layout="constrained")
    k, by_size = len(totals.ids), np.argsort(-totals.size, kind="stable")
    figure.suptitle(
        f"{adjacency.n:,} nodes, {adjacency.entries // 2:,} edges, {k:,} cluster{'s' * (k != 1)}, "
        f"modularity {totals.modularity():.3f}"
    )
    if k and adjacency.entries:
        sizes, matrix, spectrum = figure.subplots(
            1, 3, width_ratios=[1, 1.15, 1], gridspec_kw={"wspace": 0.08}
        )
        _draw_sizes(sizes, totals.ids[by_size], totals.size[by_size])
        places = ids_and_places(labels)[1]
        nodes = np.flatnonzero(places >= 0)
        nodes = nodes[np.argsort(np.argsort(by_size)[places[nodes]], kind="stable")]
        _draw_matrix(matrix, adjacency, nodes, totals.size[by_size])
        _draw_spectrum(spectrum, adjacency, k)
    save(figure, path)
    return figure


def save(figure: Figure, path: str | os.PathLike[str] | None) -> None:
    if path is not None:
        check_picture(path)
        with atomic_write(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower())


def _draw_sizes(axes: "Axes", ids: Offsets, sizes: Offsets) -> None:
    axes.set(title="Cluster sizes", ylabel="nodes")
    axes.spines[["top", "right"]].set_visible(False)
    if len(ids) <= _MOST_BARS:
        axes.bar(list(map(str, ids)), sizes, color=_BLUE)
        axes.tick_params("x", labelrotation=90 * (sum(len(str(name)) + 1 for name in ids) > 40))
        axes.set_xlabel("cluster")
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    else:
        steps = np.flatnonzero(np.diff(sizes, prepend=0))  # one for each distinct size
        axes.stairs(sizes[steps], np.append(steps, len(sizes)) + 1, fill=True, color=_BLUE)
        axes.set(xlabel="clusters, largest first", xlim=(1, len(sizes) + 1))
        if sizes[0] > 30 * np.median(sizes):
            axes.set(xscale="log", yscale="log", ylim=(0.8, None))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_matrix(axes: "Axes", adjacency: Adjacency, nodes: Offsets, sizes: Offsets) -> None:
    count, pixels = len(nodes), min(len(nodes), _PIXELS)
    pixel = np.full(adjacency.n, pixels, np.int32)  # a spare row takes the unclustered nodes
    pixel[nodes] = np.arange(count) * pixels // count
    image = np.zeros((pixels + 1, pixels + 1))
    _add_up(adjacency, pixel, image)
    # Pixels hold unequal numbers of nodes, which would show as a grid.
    held = np.bincount(pixel[nodes]) * (pixels / count)
    image = image[:-1, :-1] / np.outer(held, held)
    lit = image[image > 0] if image.any() else np.ones(1)
    high = np.quantile(lit, 0.999)
    scale = LogNorm(min(np.quantile(lit, 0.01) / 2, high / 4), high)
    shown = axes.imshow(image, "Blues", scale, extent=(0, count, count, 0), interpolation="nearest")
    bar = axes.figure.colorbar(shown, label="weight in a pixel", shrink=0.8, format="%g")
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    for first, size in zip(sizes.cumsum() - sizes, sizes[sizes * 60 >= count], strict=False):
        axes.add_patch(Rectangle((first, first), size, size, fill=False, color=_ORANGE, lw=0.7))
    axes.set(title="Adjacency matrix", xlabel="nodes, by cluster")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(5, integer=True))
        axis.set_major_formatter(EngFormatter(sep=""))


def _draw_spectrum(axes: "Axes", adjacency: Adjacency, k: int) -> None:
    linked = np.flatnonzero(adjacency.degree > 0).astype(np.int32)
    graph = adjacency if len(linked) == adjacency.n else adjacency.subgraph(linked)
    ranks: NDArray[Any]
    if graph.n <= _MOST_EXACT:
        scale = graph.degree**-0.5
        ranks = np.arange(1, graph.n + 1)
        values = 1 - np.linalg.eigvalsh(scale[:, None] * graph.to_scipy().toarray() * scale)[::-1]
        axes.plot(ranks, values, ".", color=_BLUE)
    else:
        spectrum = estimate_spectrum(Laplacian.normalized(graph))
        ranks = np.unique(np.geomspace(2, graph.n, 400).round())
        # The first eigenvalue is known to be 0.
        axes.plot([1, *ranks], [0, *map(spectrum.kth, ranks)], color=_BLUE, label="estimated")
    axes.axvline(k + 0.5, color=_ORANGE, linestyle="--", linewidth=1, label=f"cut at k = {k:,}")
    axes.set(title="Normalized Laplacian", xlabel="rank", ylabel="eigenvalue", xscale="log")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_ylim(bottom=-0.03)
    axes.legend(loc="upper left", framealpha=1, edgecolor="none")


@bare_kernel
def _add_up(graph: Adjacency, pixel: Indices, image: Floats) -> None:
    for node in range(len(graph.start)):
        for edge in range(graph.start[node], graph.end[node]):
            image[pixel[node], pixel[graph.neighbours[edge]]] += graph.weights[edge]
