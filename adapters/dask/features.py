"""The local method's features, sample and cells, with the signals kept on the workers."""

import copy
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

import numpy as np

from warmcut.adapters.dask.graph import ShardedLevel, each, transpose
from warmcut.adapters.dask.tiles import Rows, cut_tiles, visit
from warmcut.adapters.dask.workers import Future
from warmcut.core.base.arrays import Floats, Indices, Signals
from warmcut.core.base.groups import renumber
from warmcut.core.spectral.cells import cell_centres, draw_sample
from warmcut.core.spectral.chebyshev import Filter
from warmcut.core.spectral.features import PROBES, SIGNALS, regularizer_for
from warmcut.core.spectral.kmeans import nearest
from warmcut.core.spectral.laplacian import Factors
from warmcut.core.spectral.projector import design_filter
from warmcut.core.spectral.spectrum import subtract_and_dot

Spread = list[Future]
"""Signals, as one array for each block."""


class ShardedLaplacian:
    """The regularized normalized Laplacian, as a grid of tiles."""

    def __init__(self, level: ShardedLevel) -> None:
        self.workers, self.n = level.workers, level.n
        tau = regularizer_for(level.volume, level.linked)
        self.rows = level.map(Rows.of, tau, level.volume / level.n + tau)
        tiles = level.map(cut_tiles, level.bounds)
        self._columns = transpose(self.workers, tiles, len(tiles))
        self._under_way: list[Future] = []

    def map(self, function: Callable[..., Any], *spreads: Iterable[Any]) -> Spread:
        """Start `function` on each block of the `spreads`."""
        blocks = enumerate(zip(*spreads, strict=False))
        return [self.workers.run(function, *held, at=block) for block, held in blocks]

    def signals(self, width: int, seed: int) -> Spread:
        return each(self.workers, Rows.signals, self.rows, width, seed)

    def step(
        self, older: Spread, x: Spread, extra: Spread, factors: Factors, paced: bool = True
    ) -> Spread:
        """a·Lx + b·x + c·extra + d·older. The blocks of x visit the workers one at a time."""
        sums: Spread = [None] * len(x)
        for column, tiles in enumerate(self._columns):
            visitors = self.workers.lend(x[column], column, len(x))
            own = [x, extra, older] if column == len(x) - 1 else []
            sums = self.map(visit, tiles, self.rows, visitors, sums, repeat(factors), *own)
            # One visit is queued behind the running one, and no more, so visitors cannot pile up.
            if paced:
                self.workers.wait(self._under_way)
                self._under_way = sums
        return sums


class ShardedProbes:
    """The `Probes` of a sharded Laplacian."""

    bound = 2.0

    def __init__(self, laplacian: ShardedLaplacian, seed: int, width: int) -> None:
        self.n, self._laplacian = laplacian.n, laplacian
        self._newer = laplacian.signals(width, ~seed)
        self._older = laplacian.map(np.zeros_like, self._newer)

    def advance(self, factors: Factors) -> float:
        # Probes are too narrow to fill a worker, and each step ends in a wait for its product.
        stepped = self._laplacian.step(self._older, self._newer, self._newer, factors, paced=False)
        self._newer, self._older = stepped, self._newer
        return self._product(self._older)

    def orthogonalise(self, amount: float) -> float:
        self._newer = self._laplacian.map(_subtract, self._newer, self._older, repeat(amount))
        return self._product(self._newer)

    def _product(self, other: Spread) -> float:
        parts = self._laplacian.map(_dot, self._newer, other, self._laplacian.rows)
        return float(sum(self._laplacian.workers.fetch(parts)))


def sketch(level: ShardedLevel, rank: int, seed: int) -> Spread:
    """The features that stand for the first `rank` eigenvectors."""
    laplacian = ShardedLaplacian(level)
    low_pass, _ = design_filter(ShardedProbes(laplacian, seed, PROBES), rank)
    signals = laplacian.signals(SIGNALS, seed)
    newer = laplacian.map(_begin, signals, repeat(low_pass))
    older = laplacian.map(np.zeros_like, newer)
    for factors in low_pass.steps():
        newer, older = laplacian.step(older, newer, signals, factors), newer
    return laplacian.map(Filter.finish, newer)


def find_cells(level: ShardedLevel, rank: int, rng: np.random.Generator) -> Future:
    """Each node's cell, or −1 if it has no edges. Only the sample comes to the client."""
    workers, features = level.workers, sketch(level, rank, int(rng.integers(2**63)))
    nodes, rng.bit_generator.state = workers.ask(_draw, level.mass, rank, rng)
    shares = np.split(nodes, np.searchsorted(nodes, level.bounds[1:-1]))
    rows = [
        workers.run(np.take, features[block], share - level.bounds[block], 0, at=block)
        for block, share in enumerate(shares)
    ]
    centres = cell_centres(np.concatenate(workers.fetch(rows)), rank, rng)
    cells = each(workers, _nearest, features, centres)
    return workers.run(_join_cells, cells, level.mass)


def _subtract(x: Signals, y: Signals, amount: float) -> Signals:
    return x - np.float32(amount) * y


def _dot(x: Signals, y: Signals, rows: Rows) -> float:
    return subtract_and_dot(x, x, 0.0, y, rows.mass)


def _begin(signals: Signals, low_pass: Filter) -> Signals:
    return low_pass.begin(signals, compact=True)


def _draw(degree: Floats, rank: int, rng: np.random.Generator) -> tuple[Indices, Any]:
    """The sampled nodes, and the generator's state afterwards."""
    rng = copy.deepcopy(rng)
    return draw_sample(degree, rank, rng), rng.bit_generator.state


def _nearest(features: Signals, centres: Signals) -> Indices:
    return nearest(features, centres)[0]


def _join_cells(cells: list[Indices], degree: Floats) -> Indices:
    return renumber(np.where(degree > 0, np.concatenate(cells), np.int32(-1)))
