"""The steps of the search on row blocks. Quotients come to the client once they are small."""

from collections.abc import Callable
from typing import Any

import numpy as np

from warmcut.adapters.dask import coarsen, features
from warmcut.adapters.dask.graph import Block, ShardedLevel
from warmcut.adapters.dask.moves import local_moves
from warmcut.adapters.dask.workers import Future, setting
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.groups import label_count, lift
from warmcut.core.community.level import AnyLevel, Labels, Level, Random
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective

_CLIENT_EDGES = 1 << 21


class DaskLevel(ShardedLevel):
    """An `AnyLevel` whose labels stay on the workers. A node without edges has the label −1."""

    @property
    def cut_share(self) -> float:
        return float(sum(self.workers.fetch(self.map(_weight)))) / self.volume

    def singletons(self) -> Future:
        return self.run(_singletons, self.mass)

    def move(self, labels: Future, rules: Rules, rng: Random | None = None) -> Future:
        return local_moves(self, labels, rules, int(rng.integers(2**63)) if rng else 0)

    def refine(self, labels: Future, objective: Objective, rng: Random) -> Future:
        return coarsen.refine(self, labels, objective.penalty, int(rng.integers(2**63)))

    def components_within(self, labels: Future) -> Future:
        return coarsen.components_within(self, labels)

    def cells(self, rank: int, rng: Random) -> Future:
        return features.find_cells(self, rank, rng)

    def contract(self, groups: Future, labels: Future) -> tuple[AnyLevel, Labels]:
        lifted, room = self.run(lift, labels, groups), 2 * setting("client-edges", _CLIENT_EDGES)
        if self.entries <= room or self.ask(label_count, groups) ** 2 <= room:
            return self.quotient(groups), self.workers.fetch(lifted)
        coarse = coarsen.quotient(self, groups)
        if coarse.entries > room:
            return coarse, lifted
        return coarse.quotient(coarse.singletons()), self.workers.fetch(lifted)

    def quotient(self, labels: Future) -> Level:
        return coarsen.fetch_quotient(self, labels)

    def run(self, function: Callable[..., Indices], *arguments: Any) -> Future:
        return self.workers.run(function, *arguments)

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.workers.ask(function, *arguments)


def _weight(block: Block) -> float:
    return float(block.rows.degree.sum())


def _singletons(mass: Floats) -> Indices:
    return np.where(mass > 0, np.cumsum(mass > 0, dtype=np.int32) - 1, np.int32(-1))
