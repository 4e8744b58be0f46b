"""The multi-level search, with its large levels on the workers and the rest on the client."""

from dataclasses import dataclass

import numpy as np

from warmcut.adapters.dask.coarsen import fetch_quotient, quotient, refine
from warmcut.adapters.dask.graph import ShardedLevel
from warmcut.adapters.dask.moves import local_moves
from warmcut.adapters.dask.workers import Future, setting
from warmcut.core.base.arrays import Indices
from warmcut.core.base.groups import lift
from warmcut.core.community.coarsen import Level
from warmcut.core.community.moves import Rules
from warmcut.core.spectral.cells import Sample

_CLIENT_EDGES = 1 << 21
# The client needs some choice in making k clusters, so it is left this many groups for each.
_GROUPS_PER_CLUSTER = 8
# A round that removes no more than this share of the nodes with edges has run out of groups.
_STALLED = 0.1


@dataclass(frozen=True)
class Pyramid:
    """Ever smaller quotients of a graph. The smallest, `top`, is on the client."""

    below: list[tuple[ShardedLevel, Future]]  # each level, and the groups that make the next
    top: Level
    labels: Indices  # those that it was built inside, on `top`
    sample: Sample  # with the nodes of `top` that hold the sampled ones

    @classmethod
    def of_clusters(cls, level: ShardedLevel, labels: Future, sample: Sample) -> "Pyramid":
        """One step, to a node for each cluster."""
        return cls._topped([(level, labels)], labels, sample)

    @classmethod
    def inside(
        cls,
        level: ShardedLevel,
        labels: Future,
        sample: Sample,
        penalty: float,
        k: int,
        rng: np.random.Generator,
    ) -> "Pyramid":
        """Unite nodes of the same cluster, round by round, until the client can take the graph."""
        workers, below = level.workers, []
        while True:
            groups = refine(level, labels, penalty, int(rng.integers(2**63)))
            count = workers.ask(label_count, groups)
            stalled = level.linked - count <= _STALLED * level.with_edges
            if stalled or count < _GROUPS_PER_CLUSTER * k:
                below.append((level, workers.run(singletons, labels)))
                break
            below.append((level, groups))
            # A quotient has no more edges than the graph, so this one need not be built to fit.
            if level.entries <= 2 * setting("client-edges", _CLIENT_EDGES):
                break
            level, labels = quotient(level, groups), workers.run(_lift, labels, groups)
        return cls._topped(below, labels, sample)

    @classmethod
    def _topped(
        cls, below: list[tuple[ShardedLevel, Future]], labels: Future, sample: Sample
    ) -> "Pyramid":
        level, groups = below[-1]
        workers, nodes = level.workers, sample.nodes
        for _, each in below:
            nodes = workers.run(np.take, each, nodes)
        lifted = workers.run(_lift, labels, groups)
        top = fetch_quotient(level, groups)
        lifted, nodes = workers.fetch([lifted, nodes])
        return cls(below, top, lifted, Sample(nodes, sample.points))

    def descend(self, labels: Indices, rules: Rules) -> Future:
        """Hand labels of the top down to the nodes, with local moves on each level."""
        held: Future = labels
        for level, groups in reversed(self.below):
            held = local_moves(level, level.workers.run(spread, held, groups), rules)
        return held


def label_count(labels: Indices) -> int:
    return int(labels.max(initial=-1)) + 1


def singletons(labels: Indices) -> Indices:
    """A group for each node that has a label."""
    return np.where(labels < 0, labels, np.cumsum(labels >= 0, dtype=np.int32) - 1)


def spread(labels: Indices, groups: Indices) -> Indices:
    """Each node's label, from that of its group."""
    return np.append(labels, np.int32(-1))[groups]


def _lift(labels: Indices, groups: Indices) -> Indices:
    return lift(labels[groups >= 0], groups[groups >= 0])
