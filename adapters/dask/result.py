"""A Clustering whose labels stay on the workers until they are asked for."""

import os
from functools import cached_property
from itertools import chain, groupby
from typing import Any

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.core import url_to_fs  # type: ignore[import-untyped]

from warmcut.adapters.columns import Column, as_list, column_to_arrow
from warmcut.adapters.dask.graph import Block, ShardedLevel
from warmcut.adapters.dask.load import Shard
from warmcut.adapters.dask.workers import Future
from warmcut.adapters.graph import Graph
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.results.clustering import Clustering
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.cuts import weight_leaving
from warmcut.core.base.errors import InputError, WarmcutError
from warmcut.core.base.groups import group_sums, label_count
from warmcut.core.community.scores import Totals


class ShardedClustering(Clustering):
    """`k`, `sizes` and the scores are on the client. `labels` and `nodes` are fetched on first
    use, and `to_parquet` and `to_dask` leave them on the workers."""

    def __init__(self, level: ShardedLevel, shards: list[Shard], labels: Future) -> None:
        self.events, self._graph = [], None
        self._workers, self._labels, self._n = level.workers, labels, level.n
        self._shards = [shard for shard in shards if shard.last > shard.first] or shards[:1]
        cuts = level.map(_cuts, labels)
        self.totals = self._workers.ask(_totals, labels, level.mass, cuts)
        self.sizes = dict(enumerate(self.totals.size.tolist()))

    @cached_property
    def labels(self) -> Indices:
        return np.asarray(self._workers.fetch(self._labels))

    @cached_property
    def ids(self) -> NodeIds:
        fetched = self._workers.fetch([shard.ids for shard in self._shards])
        by_kind = groupby(zip(self._shards, fetched, strict=True), lambda pair: pair[0].kind)
        ids = NodeIds([], in_order=True)
        ids.columns = {kind: _joined([column for _, column in run]) for kind, run in by_kind}
        return ids

    @cached_property
    def graph(self) -> Graph:
        raise WarmcutError(
            "this needs the whole graph in one process, and a run on Dask never has it there"
        )

    def to_dask(self) -> Any:
        """The columns of `to_arrow()` as a Dask DataFrame."""
        frames = [self._workers.run(_to_pandas, table, at=None) for table in self._tables()]
        return dd.from_delayed(frames)

    def to_parquet(self, folder: str | os.PathLike[str]) -> None:
        """Have the workers write `to_arrow()` into a new or empty folder that they all reach."""
        url = check_folder(folder)
        workers, tables = self._workers, enumerate(self._tables())
        parts = [workers.run(_write_part, table, url, at, at=None) for at, table in tables]
        files, _ = url_to_fs(url)
        files.invalidate_cache()
        if not all(map(files.exists, workers.fetch(parts))):
            raise InputError(f"the workers wrote to a {url} of their own: name a shared folder")

    def __len__(self) -> int:
        return self._n

    def _tables(self) -> list[Future]:
        workers = self._workers
        workers.wait([self._labels])
        # The parts of a table need one type of id, though each shard has chosen its own.
        types = [workers.run(_id_types, shard.ids, at=None) for shard in self._shards]
        common = min(set.intersection(*workers.fetch(types)), key=str, default=pa.large_string())
        tables = []
        for at, (kind, first, last, ids) in enumerate(self._shards):
            own = workers.run(_between, self._labels, first, last)
            tables.append(workers.run(_table, kind, ids, own, common, at=at))
        return tables


def check_folder(folder: str | os.PathLike[str]) -> str:
    """The folder as the workers must name it. Old parts in it would pass for new ones."""
    url = os.fspath(folder)
    files, path = url_to_fs(url)
    if files.isfile(path) or (files.exists(path) and files.ls(path)):
        raise InputError(f"cannot write the labels to {url}: it must be a new or empty folder")
    return url if "://" in url else str(path)


def _cuts(block: Block, labels: Indices) -> Floats:
    """The weight that leaves each cluster from the block's rows."""
    leaving = weight_leaving(block.rows, labels, block.first)
    return group_sums(labels[block.span], leaving, label_count(labels))


def _totals(labels: Indices, degree: Floats, cuts: list[Floats]) -> Totals:
    sizes = group_sums(labels).astype(np.int64)
    return Totals(np.arange(len(sizes)), sizes, group_sums(labels, degree), np.sum(cuts, axis=0))


def _joined(columns: list[Any]) -> Column:
    if all(isinstance(column, np.ndarray) for column in columns):
        return np.concatenate(columns)
    if all(isinstance(column, pa.Array) for column in columns):
        return pa.concat_arrays(columns)
    return list(chain(*map(as_list, columns)))


def _between(labels: Indices, first: int, last: int) -> Indices:
    return labels[first:last]


def _id_types(ids: Column) -> set[pa.DataType]:
    """The types that hold a shard's ids exactly, text aside."""
    column = column_to_arrow(ids)
    unsigned = column.type == pa.int64() and len(column) and column[0].as_py() >= 0
    return {column.type, pa.uint64()} if unsigned else {column.type}


def _table(kind: str | None, ids: Column, labels: Indices, id_type: pa.DataType) -> pa.Table:
    column = column_to_arrow(ids).cast(id_type)
    nodes = NodeIds(column) if kind is None else NodeIds.typed({kind: column})
    return Clustering(labels, nodes=nodes).to_arrow()


def _to_pandas(table: pa.Table) -> Any:
    return table.to_pandas()


def _write_part(table: pa.Table, url: str, number: int) -> str:
    """Readers skip a name that starts with a dot, so they never meet half a part."""
    files, folder = url_to_fs(url)
    files.makedirs(folder, exist_ok=True)
    draft, final = f"{folder}/.part.{number:05}.tmp", f"{folder}/part.{number:05}.parquet"
    with files.open(draft, "wb") as file:
        pq.write_table(table, file)
    files.mv(draft, final)
    return final
