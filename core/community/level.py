"""What the search needs of a graph, and a graph in this process that provides it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.groups import components_within, label_count, lift, renumber
from warmcut.core.base.noise import shuffled
from warmcut.core.community.coarsen import quotient, refine
from warmcut.core.community.moves import Partition, Rules, move_nodes
from warmcut.core.community.objective import Objective
from warmcut.core.spectral.cells import find_cells

Labels: TypeAlias = Any
"""A label from 0 up for each node of a level: an array, or the future of one on a Dask worker."""

Random = np.random.Generator


class AnyLevel(Protocol):
    """A graph whose nodes may each stand for many, here or on a cluster of machines."""

    @property
    def n(self) -> int: ...

    @property
    def entries(self) -> int: ...

    @property
    def volume(self) -> float: ...

    @property
    def cut_share(self) -> float: ...

    @property
    def mass(self) -> Any:
        """Each node's, kept where its labels are."""

    def singletons(self) -> Labels: ...

    def move(self, labels: Labels, rules: Rules, rng: Random | None = None) -> Labels:
        """The labels after local moves, which go in a random order if there is an `rng`."""

    def refine(self, labels: Labels, objective: Objective, rng: Random) -> Labels:
        """Small connected groups inside the clusters."""

    def components_within(self, labels: Labels) -> Labels:
        """The connected parts of the clusters."""

    def cells(self, rank: int, rng: Random) -> Labels:
        """Groups of nodes whose signals are alike, once filtered down to `rank` eigenvectors."""

    def contract(self, groups: Labels, labels: Labels) -> tuple["AnyLevel", Labels]:
        """The quotient by `groups`, wherever it fits, and the label that each group has."""

    def quotient(self, labels: Labels) -> "Level":
        """The graph whose node c stands for the nodes with label c, in this process."""

    def run(self, function: Callable[..., Indices], *arguments: Any) -> Labels:
        """Make labels from others where they are kept."""

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`run`, for a small result that is needed here."""


class Level(NamedTuple):
    """An `AnyLevel` in this process. Weight inside a node counts only in its mass."""

    graph: Adjacency
    mass: Floats

    @classmethod
    def by_volume(cls, graph: Adjacency) -> "Level":
        return cls(graph, graph.degree)

    @property
    def n(self) -> int:
        return len(self.mass)

    @property
    def entries(self) -> int:
        return self.graph.entries

    @property
    def volume(self) -> float:
        return float(self.mass.sum())

    def singletons(self) -> Indices:
        return np.arange(self.n, dtype=np.int32)

    def move(self, labels: Indices, rules: Rules, rng: Random | None = None) -> Indices:
        count = label_count(labels)
        spare = min(count, self.n - count) if rules.may_found else 0
        partition = Partition.of(self, labels.copy(), rules.objective, spare)
        move_nodes(self, partition, rules, shuffled(self.n, rng) if rng else self.singletons())
        return renumber(partition.labels)

    def refine(self, labels: Indices, objective: Objective, rng: Random) -> Indices:
        return refine(self.graph, self.mass, labels, objective.penalty, shuffled(self.n, rng))

    def components_within(self, labels: Indices) -> Indices:
        return components_within(self.graph, labels)

    def cells(self, rank: int, rng: Random) -> Indices:
        return find_cells(self.graph, rank, rng)

    def contract(self, groups: Indices, labels: Indices) -> tuple["Level", Indices]:
        return self.quotient(groups), lift(labels, groups)

    def quotient(self, labels: Indices) -> "Level":
        return Level(*quotient(self.graph, self.mass, labels))

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    @property
    def cut_share(self) -> float:
        """The share of the weight that runs between nodes, and not inside one."""
        return float(self.graph.degree.sum()) / self.volume

    def relative_cut(self, tie: float = 0.0) -> float:
        """Σ (cut + `tie`) / mass: the normalized cut if mass is volume, the ratio cut if size."""
        return float(((self.graph.degree + tie) / self.mass).sum())

    def modularity(self, objective: Objective) -> float:
        """That of the partition in which each node of this level is a cluster."""
        return 1 - self.cut_share - float((objective.penalty * self.mass) @ self.mass) / self.volume
