"""Formats whose columns have names and types: Parquet, Arrow and JSON."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from warmcut.adapters.arrow import is_text
from warmcut.adapters.edges import EdgeTable, choose_roles
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.headers import known_ends
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room


def read_parquet(data: bytes | Path, options: FileOptions, stream: bool) -> EdgeTable:
    """A Parquet file, of which only the columns in use are read, or a folder of them."""
    import pyarrow.parquet as pq

    if isinstance(data, Path) and data.is_dir():
        dataset = pq.ParquetDataset(data)
        names, count = dataset.schema.names, sum(part.count_rows() for part in dataset.fragments)
    else:
        dataset = pq.ParquetFile(data if isinstance(data, Path) else pa.BufferReader(data))
        names, count = dataset.schema_arrow.names, dataset.metadata.num_rows
    roles = choose_roles(names, options, stream)
    require_room(0, count)
    return _rows(dataset.read(list(dict.fromkeys(roles.values()))), names, roles)


def read_arrow(data: bytes, options: FileOptions, stream: bool) -> EdgeTable:
    reader = pa.ipc.open_file(data) if data.startswith(b"ARROW1") else pa.ipc.open_stream(data)
    roles = choose_roles(reader.schema.names, options, stream)
    table = reader.read_all()
    for name in roles.values():
        table[name].validate(full=True)  # offsets in the file are otherwise trusted
    return _rows(table, table.column_names, roles)


def read_json(data: bytes, options: FileOptions, stream: bool) -> EdgeTable:
    """JSON Lines, an array of edges, columns, or a node-link document. An absent weight is 1."""
    rows = _typed_lines(data, options, stream) or _any_json(data, options, stream)
    weights = rows.columns.get("weight")
    if weights is not None and "op" not in rows.columns:
        if isinstance(weights, list):
            rows.columns["weight"] = [1.0 if value is None else value for value in weights]
        elif weights.null_count:
            rows.columns["weight"] = weights.cast(pa.float64(), safe=False).fill_null(1.0)
    for end in "source", "target":
        if isinstance(ids := rows.columns[end], list):
            rows.columns[end] = [_whole(node) for node in ids]
    return replace(rows, locate=lambda row: f"record {row + 1}")


def _whole(node: Any) -> Any:
    """JSON has one kind of number, so 7.0 is 7."""
    return int(node) if type(node) is float and node.is_integer() and abs(node) < 2**53 else node


def _rows(table: Any, names: Sequence[str], roles: dict[str, str]) -> EdgeTable:
    return replace(EdgeTable.select(table, names, roles), locate=lambda row: f"row {row + 1}")


def _typed_lines(data: bytes, options: FileOptions, stream: bool) -> EdgeTable | None:
    """JSON Lines by pyarrow, unless it would turn ids into floats or dates, or cannot type them."""
    import pyarrow.json

    with suppress(pa.ArrowException, InputError):
        table = pyarrow.json.read_json(pa.BufferReader(data))
        rows = _rows(table, table.column_names, choose_roles(table.column_names, options, stream))
        kinds = {role: column.type for role, column in rows.columns.items()}
        ids = [kinds[role] for role in ("source", "target", "id") if role in kinds]
        numeric = kinds.get("weight") in (None, pa.int64(), pa.float64())
        if numeric and all(kind == pa.int64() or is_text(kind) for kind in ids):
            return rows
    return None


def _any_json(data: bytes, options: FileOptions, stream: bool) -> EdgeTable:
    records, nodes = _edge_records(data)
    if records and all(isinstance(record, list) and len(record) in (2, 3) for record in records):
        records = [dict(zip(("source", "target", "weight"), row, strict=False)) for row in records]
    for place, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f"record {place + 1} is not a JSON object: {record!r:.60}")
    if not records:
        raise InputError(f"there are no {options.ROWS} in it")
    names = list(dict.fromkeys(name for record in records for name in record))
    roles = choose_roles(names, options, stream)
    ends = roles["source"], roles["target"]
    # A self loop keeps a node that has no edges. D3's links may count nodes instead of naming them.
    if nodes and all(records[0].get(end) in nodes for end in ends):
        records += [dict.fromkeys(ends, node) for node in nodes]
    table = {name: [record.get(name) for record in records] for name in roles.values()}
    return _rows(table, names, roles)


def _edge_records(data: bytes) -> tuple[list[Any], list[Any]]:
    """The edges, and the ids of the nodes if the document lists them."""
    import msgspec

    try:
        document = msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        lines = data.splitlines()
        if lines[0].strip()[-1:] not in (b"}", b"]"):
            raise InputError(str(error)) from None
        return [_decode_line(line, n + 1) for n, line in enumerate(lines) if line.strip()], []
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document], []
    ends = known_ends(list(document)) or ()
    if ends and all(isinstance(document[end], dict) for end in ends):  # columns, as from pandas
        columns = {name: cells for name, cells in document.items() if isinstance(cells, dict)}
        rows = dict.fromkeys(row for cells in columns.values() for row in cells)
        return [{name: cells.get(row) for name, cells in columns.items()} for row in rows], []
    edges, nodes = document.get("edges", document.get("links", [document])), document.get("nodes")
    listed = nodes if isinstance(nodes, list) else []
    ids = [node["id"] for node in listed if isinstance(node, dict) and "id" in node]
    return edges if isinstance(edges, list) else [edges], ids


def _decode_line(line: bytes, number: int) -> Any:
    import msgspec

    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"line {number}: {error}") from None


READERS = {"parquet": read_parquet, "arrow": read_arrow, "json": read_json}
