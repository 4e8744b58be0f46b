"""`ignore_nodes` and `max_degree`: nodes that stay, without their edges."""

from collections.abc import Hashable

import numpy as np

from warmcut.adapters.columns import Column
from warmcut.adapters.dask.graph import Block, ShardedLevel
from warmcut.adapters.dask.load import Shard
from warmcut.adapters.graph import find_nodes, warn_of_absent
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.options import GraphOptions
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags


def without(level: ShardedLevel, shards: list[Shard], options: GraphOptions) -> ShardedLevel:
    workers = level.workers
    if options.ignore_nodes:
        found = workers.fetch([workers.run(_find, *shard, options, at=None) for shard in shards])
        warn_of_absent(options.absent(set().union(*found)))
        ignored = [at for each in found for places in each.values() for at in places]
        dropped = workers.run(_flagged, level.n, ignored)
        level = ShardedLevel.of(workers, level.bounds, level.map(_without, dropped))
    if options.max_degree is not None:
        dropped = workers.run(np.concatenate, level.map(_hubs, options.max_degree))
        level = ShardedLevel.of(workers, level.bounds, level.map(_without, dropped))
    return level


def _find(
    kind: str | None, first: int, last: int, ids: Column, options: GraphOptions
) -> dict[Hashable, list[int]]:
    nodes = NodeIds(ids) if kind is None else NodeIds.typed({kind: ids})
    position = dict(zip(nodes.to_list(), range(first, last), strict=True))
    return find_nodes(options.ignore_nodes, position)


def _hubs(block: Block, max_degree: int) -> Flags:
    return block.rows.end - block.rows.start > max_degree


def _flagged(n: int, ignored: list[int]) -> Flags:
    dropped = np.zeros(n, np.bool_)
    dropped[ignored] = True
    return dropped


def _without(block: Block, dropped: Flags) -> Block:
    owners, (_, _, neighbours, weights, _) = block.owners(), block.rows
    kept = ~(dropped[owners] | dropped[neighbours])
    offsets = np.searchsorted(owners[kept], np.arange(block.span.start, block.span.stop + 1))
    return Block(block.first, Adjacency.from_csr(offsets, neighbours[kept], weights[kept]))
