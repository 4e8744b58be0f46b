"""Sending a table of edges to the edges topic."""

import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warmcut.adapters.arrow import from_numpy, text_scalar, to_numpy
from warmcut.adapters.edges import DELETE_NODE, EdgeTable, operation
from warmcut.core.base.errors import InputError
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.start import PartitionOffsets
from warmcut.streaming.service.kafka.writer import Writer
from warmcut.streaming.service.records.edge import MAX_ID_LENGTH

_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
_MESSAGE_ROWS = 10_000
_STEP_ROWS = 500_000
_STEPS_A_SECOND = 20


def with_declared_types(rows: EdgeTable) -> pa.Table:
    """Spell ids as `type:id` if their file has two kinds of node, which a topic cannot say."""
    edges = rows.to_arrow()
    for end, kind in zip(("source", "target"), rows.types or (), strict=False):
        ids = edges[end].cast(pa.large_string())
        typed = pc.binary_join_element_wise(text_scalar(kind), ids, text_scalar(":"))
        edges = edges.set_column(edges.column_names.index(end), end, typed)
    return edges


class EdgeProducer:
    """Keeps all rows of one pair, or of one edge id, in one partition and in order."""

    def __init__(self, broker: Broker, topic: str, partitions: int = 1) -> None:
        broker.ensure_topic(topic, _FOR_EVER, partitions)
        self._topic = topic
        self._partitions = len(broker.extent(topic).end)
        self._writer = Writer(broker)
        self.sent = 0
        self.ends: PartitionOffsets = {}

    def send(self, edges: pa.Table, encoding: str = "arrow", rate: float | None = None) -> None:
        """Send Arrow batches, or with "json" one edge a message, at `rate` rows a second."""
        _check_id_lengths(edges)
        if self._partitions > 1 and _deletes_nodes(edges):
            raise InputError("node deletes keep their order only on a topic with one partition")
        edges = edges.replace_schema_metadata()
        step = _STEP_ROWS if rate is None else int(np.clip(rate / _STEPS_A_SECOND, 1, _STEP_ROWS))
        as_arrow = partial(_as_arrow, room=self._writer.room(self._topic))
        began = time.monotonic()
        for first in range(0, len(edges), step):
            if rate is not None:
                time.sleep(max(0.0, began + first / rate - time.monotonic()))
            rows = edges.slice(first, step)
            self._send_rows(rows, _as_json if encoding == "json" else as_arrow)
            self.sent += len(rows)

    def _send_rows(
        self, edges: pa.Table, encode: Callable[[pa.RecordBatch], Iterator[bytes]]
    ) -> None:
        homes = _hashes(edges) % self._partitions if self._partitions > 1 else None
        for partition in range(self._partitions):
            rows = edges if homes is None else edges.filter(from_numpy(homes == partition))
            batches = filter(len, rows.to_batches(_MESSAGE_ROWS))
            messages = ((None, value) for batch in batches for value in encode(batch))
            self.ends |= self._writer.write(self._topic, partition, messages)


def _check_id_lengths(edges: pa.Table) -> None:
    """The service would reject the good rows in a message along with a bad one."""
    for name in {"source", "target", "id"}.intersection(edges.column_names):
        if pa.types.is_large_string(edges[name].type):
            longest = pc.max(pc.utf8_length(edges[name])).as_py() or 0
            if longest > MAX_ID_LENGTH:
                raise InputError(
                    f"an id has {longest} characters, and the limit is {MAX_ID_LENGTH}"
                )


def _deletes_nodes(edges: pa.Table) -> bool:
    return "op" in edges.column_names and DELETE_NODE in map(
        operation, edges["op"].unique().to_pylist()
    )


def _hashes(edges: pa.Table) -> NDArray[np.int64]:
    """A hash of each row's edge id, or else of its pair in either direction."""
    pairs = _text_hashes(edges["source"]) + _text_hashes(edges["target"])
    if "id" not in edges.column_names:
        return pairs
    return np.where(to_numpy(edges["id"].is_valid()), _text_hashes(edges["id"]), pairs)


def _text_hashes(ids: pa.ChunkedArray) -> NDArray[np.int64]:
    coded = ids.combine_chunks().dictionary_encode(null_encoding="encode")
    hashes = [zlib.crc32(str(value).encode()) for value in coded.dictionary.to_pylist()]
    return np.take(np.array(hashes, np.int64), to_numpy(coded.indices))


def _as_arrow(batch: pa.RecordBatch, room: int) -> Iterator[bytes]:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    if sink.tell() <= room or len(batch) == 1:
        yield sink.getvalue().to_pybytes()
    else:
        yield from _as_arrow(batch.slice(0, len(batch) // 2), room)
        yield from _as_arrow(batch.slice(len(batch) // 2), room)


def _as_json(batch: pa.RecordBatch) -> Iterator[bytes]:
    return map(msgspec.json.encode, batch.to_pylist())
