"""From a Dask DataFrame of edge rows to row blocks, under the rules of every other entry point.

Nodes are numbered in the order of their ids, as a local table's are. Each shard owns a range
of ids, so no process needs them all.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from dask.delayed import delayed

from warmcut.adapters.columns import Column, RowError, take
from warmcut.adapters.dask.graph import Edges, ShardedLevel, build_blocks, deal_edges, transpose
from warmcut.adapters.dask.workers import Future, Workers, on_worker
from warmcut.adapters.edges import EdgeTable, choose_roles
from warmcut.adapters.numbering import number_nodes, sorting_order
from warmcut.adapters.options import ColumnNames, GraphOptions
from warmcut.core.base.arrays import Indices
from warmcut.core.base.errors import ClusterError, InputError, TooLargeError
from warmcut.core.base.progress import report

_SAMPLED_ENDS = 512  # from each partition, to find ranges of ids with equal numbers of edges
_UNORDERED = "on Dask, ids must be all numbers or all text: cast both columns to one type"


class Shard(NamedTuple):
    """The ids of the nodes from `first` to `last`."""

    kind: str | None
    first: int
    last: int
    ids: Future


class _Part(NamedTuple):
    """A partition's distinct ids for each type of node, and its rows as places among them."""

    ids: list[Column]
    edges: Edges
    digest: tuple[int, ...]


def load(
    workers: Workers, frame: Any, asked: ColumnNames, meaning: GraphOptions
) -> tuple[ShardedLevel, list[Shard]]:
    """The graph of `frame`, with the nodes to ignore still in it."""
    report("reading edges", 0.0)
    kinds: list[str | None] = list(dict.fromkeys(meaning.types or [None]))
    roles = choose_roles(list(frame.columns), asked, stream=False)
    _digest_of_changes(frame, roles).refuse_change_log(asked, meaning.repeats)
    roles.pop("id", None)
    wanted = frame[list(dict.fromkeys(roles.values()))]
    read = delayed(partial(on_worker, _read_part))
    parts = workers.client.compute(
        [read(rows, at, roles, len(kinds) == 2) for at, rows in enumerate(wanted.to_delayed())]
    )
    digests, samples = zip(
        *workers.fetch([workers.run(_describe, part, at=None) for part in parts]), strict=True
    )
    sizes = [digest[0] for digest in digests]
    count = workers.block_count(sum(sizes))

    cuts = [_cuts([each[kind] for each in samples], sizes, count) for kind in range(len(kinds))]
    shards, places = _number(workers, parts, digests, cuts, kinds)
    bounds = [0, *(shard.last for shard in shards)][:: len(kinds)]
    if bounds[-1] >= 2**31:
        raise TooLargeError(f"{bounds[-1]:,} nodes are over the limit of {2**31 - 1:,}")

    report("reading edges", 0.5)
    firsts = [shard.first for shard in shards]
    dealt = [
        workers.run(_deal_part, *each, firsts, bounds, at=None)
        for each in zip(parts, digests, places, strict=True)
    ]
    blocks = build_blocks(workers, dealt, bounds, meaning.repeats)
    del parts, places, dealt  # each may go as soon as it has been used
    level = ShardedLevel.of(workers, bounds, blocks)
    if math.isinf(level.volume):
        raise InputError("the weights add up to more than a float holds; scale them down")
    return level, shards


def _number(
    workers: Workers,
    parts: list[Future],
    digests: Sequence[tuple[int, ...]],
    cuts: list[list[Any]],
    kinds: list[str | None],
) -> tuple[list[Shard], list[list[Future]]]:
    """The shards, and for each partition the places that its ids have in each of them."""
    owners = [kind for kind, own in zip(kinds, cuts, strict=True) for _ in range(len(own) + 1)]
    ranges = [
        workers.run(_cut_ids, *each, cuts, at=None) for each in zip(parts, digests, strict=True)
    ]
    merged = [
        workers.run(_merge_ids, shares, at=shard // len(kinds))
        for shard, shares in enumerate(transpose(workers, ranges, len(owners)))
    ]
    *places, ids = transpose(workers, merged, len(parts) + 1)
    ends = accumulate(workers.fetch([workers.run(len, one, at=None) for one in ids]), initial=0)
    spans = zip(owners, pairwise(ends), ids, strict=True)
    return [Shard(kind, first, last, held) for kind, (first, last), held in spans], places


def _digest_of_changes(frame: Any, roles: dict[str, Any]) -> EdgeTable:
    """Enough to tell a change log: each operation, and the commonest ids, twice if they repeat."""
    columns = {}
    if "op" in roles:
        columns["op"] = frame[roles["op"]].dropna().unique().compute()
    if "id" in roles:
        counts = frame[roles["id"]].value_counts().nlargest(2).compute()  # one may be empty text
        columns["id"] = counts.index.repeat(counts.clip(upper=2).to_numpy(int)).tolist()
    return EdgeTable(columns)


def _read_part(rows: Any, number: int, roles: dict[str, Any], two_kinds: bool) -> _Part:
    try:
        table = EdgeTable.select(rows, [], roles).checked()
    except RowError as error:
        raise InputError(f"partition {number}, ", error) from None
    source, target = table.columns["source"], table.columns["target"]
    if two_kinds:
        (sources, left), (targets, right) = number_nodes(source), number_nodes(target)
        ids = [sources, targets]
    else:
        *ids, left, right = number_nodes(source, target)
    if any(isinstance(column, list) and sorting_order(column) is None for column in ids):
        raise InputError(_UNORDERED)
    weights = table.weights()
    edges = Edges(left, right, np.empty(0) if weights is None else weights)
    sums = left.sum(dtype=np.int64), right.sum(dtype=np.int64), edges.weights.view(np.int64).sum()
    return _Part(ids, edges, (len(left), *map(len, ids), *map(int, sums)))


def _describe(part: _Part) -> tuple[tuple[int, ...], list[list[Any]]]:
    """The digest, and a sample of the edges' ends for each type of node."""
    rows = len(part.edges.source)
    picked = np.random.default_rng(0).integers(rows or 1, size=_SAMPLED_ENDS * (rows > 0))
    sources = take(part.ids[0], part.edges.source[picked])
    targets = take(part.ids[-1], part.edges.target[picked])
    return part.digest, [sources, targets] if len(part.ids) == 2 else [sources + targets]


def _cuts(samples: list[list[Any]], sizes: list[int], count: int) -> list[Any]:
    """The ids at which each of `count` shards but the first begins."""
    ids = list(chain(*samples))
    if (order := sorting_order(ids)) is None:
        raise InputError(_UNORDERED)
    if not ids:
        return [0] * (count - 1)
    share = np.cumsum(np.repeat(sizes, list(map(len, samples)))[order])
    return take(ids, order[np.searchsorted(share, share[-1] * np.arange(1, count) / count)])


def _unchanged(part: _Part, digest: tuple[int, ...]) -> _Part:
    """Kernels check no bounds, so rows that are read again must be the rows of the first time."""
    if part.digest != digest:
        raise ClusterError(
            "a worker was lost, and the edges that it held came back different when they were "
            "read again. Write the DataFrame to Parquet, and cluster that"
        )
    return part


def _cut_ids(part: _Part, digest: tuple[int, ...], cuts: list[list[Any]]) -> list[Column]:
    ranges = []
    for ids, own in zip(_unchanged(part, digest).ids, cuts, strict=True):
        for first, last in pairwise([0, *(_rank(ids, cut) for cut in own), len(ids)]):
            # A slice of an Arrow array would take the whole array with it when it travels.
            sliced = ids[first:last]
            ranges.append(pa.concat_arrays([sliced]) if isinstance(ids, pa.Array) else sliced)
    return ranges


def _rank(ids: Column, node: Any) -> int:
    return bisect_left(range(len(ids)), node, key=lambda at: take(ids, [at])[0])


def _merge_ids(shares: list[Column]) -> list[Any]:
    """Each partition's ids as places in the shard, and last the shard's ids."""
    # An empty partition has no type of id, and must not have a say in the shard's.
    ids, *places = number_nodes(*filter(len, shares))
    found = iter(places)
    return [*(next(found) if len(share) else np.empty(0, np.int32) for share in shares), ids]


def _deal_part(
    part: _Part,
    digest: tuple[int, ...],
    places: list[Indices],
    firsts: list[int],
    bounds: list[int],
) -> list[Edges]:
    position = np.concatenate([own + first for own, first in zip(places, firsts, strict=True)])
    targets = position[len(position) - len(_unchanged(part, digest).ids[-1]) :]
    return deal_edges(part.edges, (position, targets), bounds)
