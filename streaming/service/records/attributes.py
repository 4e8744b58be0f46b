"""Records that set nodes' attributes: `{"node": 17, "attributes": [0.3, 1.2]}`."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array

from warmcut.adapters.attributes import from_columns
from warmcut.adapters.options import node_text
from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.errors import RecordError, ServiceError
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.records.arrow import STREAM_START, check_ids, open_table
from warmcut.streaming.service.records.edge import MAX_ID_LENGTH, MAX_RECORD_BYTES, Id
from warmcut.streaming.service.records.rejections import Rejection

MAX_WIDTH = 1 << 24  # of a sparse row
_FIELDS = {"node", "attributes"}
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[dict[str, msgspec.Raw]]).decode


class _Sparse(msgspec.Struct):
    size: Annotated[int, msgspec.Meta(ge=1, le=MAX_WIDTH)]
    indices: list[Annotated[int, msgspec.Meta(ge=0, lt=MAX_WIDTH)]]
    values: list[float]


class _Message(msgspec.Struct):
    # Not a tuple, which in a union with constraints crashes msgspec 0.23.
    node: Id | Annotated[list[Id], msgspec.Meta(min_length=2, max_length=2)]
    attributes: list[float] | _Sparse | None


_decode = msgspec.json.Decoder(_Message | list[_Message]).decode


class Described(NamedTuple):
    """A record, with its nodes' rows."""

    record: Record
    rows: dict[Any, Any]

    def keyed(self) -> "Described":
        """Raises `ServiceError` unless compaction can replace it only by its node's next record."""
        if [self.record.key] != [f"attributes:{node_text(node)}".encode() for node in self.rows]:
            raise ServiceError(
                "the edges topic is compacted, so its record at partition "
                f"{self.record.partition}, offset {self.record.offset} must hold the attributes "
                "of one node, and the key attributes:NODE. To go on all the same, give ",
                Option("allow_gap", True),
            )
        return self


def read_described(record: Record, types: tuple[str, str] | None, end: str) -> Described | None:
    """None for any other record, such as one with the field of an edge's `end`."""
    value = record.value or b""
    if b"attributes" not in value or len(value) > MAX_RECORD_BYTES:
        return None
    is_arrow, names = value.startswith(STREAM_START), set[str]()
    with suppress(ValueError, IndexError, OSError, RecursionError, pa.ArrowException):
        found: Any = pa.ipc.open_stream(value).schema.names if is_arrow else _decode_fields(value)
        names = set(found[0] if isinstance(found, list) and not is_arrow else found)
    if not names >= _FIELDS or names & {end, end.partition(".")[0]}:
        return None
    try:
        pairs = _from_arrow(open_table(value)) if is_arrow else _from_json(value)
        return Described(record, {_node(node, types): row for node, row in pairs})
    except (OSError, struct.error) as error:
        raise RecordError(f"broken Arrow stream: {error}") from None


def apply_described(live: LiveClustering, records: list[Described]) -> Iterator[Rejection]:
    """Apply them in order, and yield those that the graph refuses, as for a wrong width."""
    try:
        live.set_attributes({node: row for each in records for node, row in each.rows.items()})
    except InputError as error:
        if len(records) == 1:
            yield Rejection.of(records[0].record, error)
        else:
            yield from apply_described(live, records[: len(records) // 2])
            yield from apply_described(live, records[len(records) // 2 :])


def _from_arrow(table: pa.Table) -> Iterator[tuple[Any, Any]]:
    check_ids("node", table["node"])
    read = from_columns(None, {"": table["attributes"]})
    for node, row, given in zip(table["node"].to_pylist(), read.rows, read.given, strict=True):
        yield node, row if given else None


def _from_json(value: bytes) -> Iterator[tuple[Any, Any]]:
    found = _decode(value)
    for message in found if isinstance(found, list) else [found]:
        row: Any = message.attributes
        if isinstance(row, _Sparse):
            if len(row.indices) != len(row.values) or max(row.indices, default=0) >= row.size:
                raise RecordError("sparse attributes need a value for each index, below their size")
            row = coo_array((row.values, [np.array(row.indices, np.int32)]), (row.size,))
        yield message.node, row


def _node(node: Any, types: tuple[str, str] | None) -> Any:
    """As a label has it, or its key."""
    if types and isinstance(node, str) and ":" in node:
        node = node.split(":", 1)
    kind, name = node if isinstance(node, list) else (None, node)
    if kind not in (types or [None]):
        wanted = f"[type, id], of the type {' or '.join(types)}" if types else "one id"
        raise RecordError(f"the node {node!r:.60} is not {wanted}")
    name = int(name) if isinstance(name, float) else name
    if name is None or len(str(name)) > MAX_ID_LENGTH:
        raise RecordError(f"the node is missing, or longer than {MAX_ID_LENGTH} characters")
    return name if kind is None else (kind, name)
