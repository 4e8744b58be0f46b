"""Local moves on row blocks.

Each block proposes moves against the labels as they stand. One worker then makes them in the
order of the nodes, against true cluster masses. No outcome depends on where the blocks divide.
"""

import copy
from typing import NamedTuple

import numpy as np

from warmcut.adapters.dask.graph import Block, ShardedLevel
from warmcut.adapters.dask.workers import Future
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.groups import renumber
from warmcut.core.base.noise import mix
from warmcut.core.base.threads import over_blocks
from warmcut.core.community.coarsen import Tally, scratch_work
from warmcut.core.community.level import Level
from warmcut.core.community.moves import Partition, Rules, best_cluster, is_anchored

# Two neighbours that move at once could swap for ever, so the nodes take turns in random parts.
_TURNS = 2
# Moves against stale labels make about half the headway, so a sweep goes round twice.
_ROUNDS = 2


class _Moves(NamedTuple):
    nodes: Indices
    targets: Indices
    links: Floats  # the weight to the target, less that to the node's own cluster
    gain: float


def local_moves(level: ShardedLevel, labels: Future, rules: Rules, salt: int) -> Future:
    """New labels 0..k−1, after moves that raise modularity."""
    workers, sweeps = level.workers, rules.sweeps * _ROUNDS
    partition = workers.run(_partition, labels, level.mass, rules)
    for sweep in range(sweeps):
        moves = []
        for turn in range(_TURNS):
            moves += level.map(_propose, level.mass, partition, rules, salt + sweep, turn)
            latest = moves[-len(level.blocks) :]
            partition = workers.run(_make_moves, partition, level.mass, rules, latest)
        if sweep < sweeps - 1 and workers.ask(_total_gain, moves) <= rules.tolerance:
            break
    return workers.run(_labels, partition)


def _partition(labels: Indices, mass: Floats, rules: Rules) -> Partition:
    # Under modularity, the totals need no edges.
    return Partition.of(Level(None, mass), labels, rules.objective)  # type: ignore[arg-type]


def _labels(partition: Partition) -> Indices:
    return renumber(partition.labels)


def _total_gain(moves: list[_Moves]) -> float:
    return sum(each.gain for each in moves)


def _propose(
    block: Block, mass: Floats, partition: Partition, rules: Rules, salt: int, turn: int
) -> _Moves:
    level, count, clusters = Level(block.among(mass), mass), block.rows.n, len(partition.totals)
    found = np.empty(count, np.int32), np.empty(count), np.zeros(count)

    def screen(first: int, last: int) -> None:
        lot, tally = (np.uint64(salt), turn), Tally.of(clusters, len(mass))
        _screen(first, last, block.first, level, partition, rules, lot, tally, *found)

    over_blocks(screen, count, scratch_work(len(block.rows.neighbours), clusters))
    targets, links, gains = found
    moving = np.flatnonzero(gains > 0).astype(np.int32)
    return _Moves(moving + block.first, targets[moving], links[moving], float(gains[moving].sum()))


def _make_moves(partition: Partition, mass: Floats, rules: Rules, moves: list[_Moves]) -> Partition:
    partition = copy.deepcopy(partition)
    for each in moves:
        _move(partition, mass, rules, each)
    return partition


@bare_kernel
def _screen(
    first: int,
    last: int,
    base: int,
    level: Level,
    partition: Partition,
    rules: Rules,
    lot: tuple[np.uint64, int],
    tally: Tally,
    targets: Indices,
    links: Floats,
    gains: Floats,
) -> None:
    for row in range(first, last):
        node = base + row
        turn = np.int64(mix(mix(lot[0]) ^ np.uint64(node)) % np.uint64(_TURNS))
        if partition.labels[node] < 0 or turn != lot[1]:
            continue
        if is_anchored(level, partition, rules.objective.penalty, node):
            continue
        best, gain, stay = best_cluster(level, partition, rules, node, tally)
        targets[row], gains[row] = best, gain - stay
        links[row] = gain - stay + _price(partition, level.mass, rules, node, best)


@inlined
def _price(partition: Partition, mass: Floats, rules: Rules, node: int, target: int) -> float:
    """The weight that a node must gain by a move, for modularity to stay as it is."""
    growth = partition.totals[target].mass - partition.totals[partition.labels[node]].mass
    return float(rules.objective.penalty * mass[node] * (growth + mass[node]))


@bare_kernel
def _move(partition: Partition, mass: Floats, rules: Rules, moves: _Moves) -> None:
    labels, totals, _ = partition
    for at, node in enumerate(moves.nodes):
        own, target = totals[labels[node]], totals[moves.targets[at]]
        price = _price(partition, mass, rules, node, moves.targets[at])
        if moves.links[at] > price and target.size and (rules.may_empty or own.size > 1):
            labels[node] = moves.targets[at]
            own.size -= 1
            own.mass -= mass[node]
            target.size += 1
            target.mass += mass[node]
