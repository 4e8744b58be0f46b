"""`ignore_nodes` and `max_degree`: nodes that stay, without their edges."""

from collections.abc import Hashable, Iterable

import numpy as np

from warmcut.adapters.columns import Column
from warmcut.adapters.dask.graph import Block, ShardedLevel
from warmcut.adapters.dask.load import Shard
from warmcut.adapters.graph import nodes_to_ignore, warn_of_absent
from warmcut.adapters.nodes import NodeIds, is_typed, node_text
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags


def without(
    level: ShardedLevel,
    shards: list[Shard],
    ignore_nodes: Iterable[Hashable] | None,
    max_degree: int | None,
) -> ShardedLevel:
    nodes = () if ignore_nodes is None else ignore_nodes
    is_one_node = shards[0].kind is not None and is_typed(nodes)
    wanted = list(map(node_text, nodes_to_ignore(nodes, is_one_node)))
    if not wanted and max_degree is None:
        return level
    workers, found = level.workers, {}
    if wanted:
        searches = [workers.run(_find, *shard, set(wanted), at=None) for shard in shards]
        found = {text: at for each in workers.fetch(searches) for text, at in each.items()}
        warn_of_absent([text for text in wanted if text not in found])
    hubs = level.map(_hubs, max_degree or level.n)
    dropped = workers.run(_dropped, hubs, list(found.values()))
    return ShardedLevel.of(workers, level.bounds, level.map(_without, dropped))


def _find(kind: str | None, first: int, last: int, ids: Column, wanted: set[str]) -> dict[str, int]:
    nodes = NodeIds(ids) if kind is None else NodeIds.typed({kind: ids})
    texts = zip(map(node_text, nodes.to_list()), range(first, last), strict=True)
    return {text: position for text, position in texts if text in wanted}


def _hubs(block: Block, max_degree: int) -> Flags:
    return block.rows.end - block.rows.start > max_degree


def _dropped(hubs: list[Flags], ignored: list[int]) -> Flags:
    dropped = np.concatenate(hubs)
    dropped[ignored] = True
    return dropped


def _without(block: Block, dropped: Flags) -> Block:
    owners, (_, _, neighbours, weights, _) = block.owners(), block.rows
    kept = ~(dropped[owners] | dropped[neighbours])
    offsets = np.searchsorted(owners[kept], np.arange(block.span.start, block.span.stop + 1))
    return Block(block.first, Adjacency.from_csr(offsets, neighbours[kept], weights[kept]))
