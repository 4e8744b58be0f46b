"""Formats whose fields have names: Parquet, Arrow, JSON, and records of nodes and edges."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from warmcut.adapters.arrow import from_strings, is_text
from warmcut.adapters.columns import unwrap
from warmcut.adapters.edges import EdgeTable, choose_roles
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.headers import known_ends, paired_ends
from warmcut.core.base.errors import InputError, Option
from warmcut.core.base.memory import require_room

Record = dict[str, Any]


class Network(NamedTuple):
    nodes: dict[Any, Record]  # by the key that edges know them by
    edges: Mapping[str, Iterable[Any]]  # columns
    labels: Sequence[str] = ()  # the attributes that are better ids than the keys, best first
    weight: str | None = None  # the format's own name for a weight, if none is called weight


def as_columns(records: list[Record]) -> dict[str, Iterable[Any]]:
    names = dict.fromkeys(chain.from_iterable(records)) or ["source", "target"]
    return {name: map(methodcaller("get", name), records) for name in names}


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
    """JSON Lines, an array of edges, columns, or a node-link document."""
    rows = _typed_lines(data, options, stream)
    if rows is None:
        try:
            rows = network_edges(_json_network(data, options), options, stream)
        except TypeError as error:
            raise InputError(f"an id or a name is a list or an object ({error})") from None
        for end in "source", "target":
            rows.columns[end] = list(map(_whole, rows.columns[end]))
        return rows
    weights = rows.columns.get("weight")
    if weights is not None and weights.null_count and "op" not in rows.columns:
        rows.columns["weight"] = weights.cast(pa.float64(), safe=False).fill_null(1.0)
    return replace(rows, locate=lambda row: f"record {row + 1}")


def network_edges(
    network: Network, options: FileOptions, stream: bool, untyped: bool = False
) -> EdgeTable:
    """An absent weight is 1. In an `untyped` format, ids may be integers written as text."""
    names = list(network.edges)
    if options.weight == "weight" and network.weight in names and "weight" not in names:
        options = replace(options, weight=network.weight)
    roles = choose_roles(names, options, stream)
    table = {name: list(network.edges[name]) for name in roles.values()}
    rows = replace(_rows(table, names, roles), locate=lambda row: f"record {row + 1}")
    columns = rows.columns
    if network.nodes or untyped:
        linked = {*columns["source"], *columns["target"]} - {None}
        nodes: dict[Any, Record] = network.nodes | {key: {} for key in linked - {*network.nodes}}
        named_by, ids = _node_ids(nodes, network.labels, options.node_id)
        if untyped and ids:
            from warmcut.adapters.files.cells import parse_ids  # Parquet needs no pyarrow.compute

            ids = unwrap(parse_ids(pa.chunked_array([from_strings(ids)]), "id"), "id").tolist()
        lone = [key for key in nodes if key not in linked and "time" not in roles]
        known = dict(zip(nodes, ids, strict=True))
        for role, cells in columns.items():  # a self loop keeps a node that has no edges
            is_end = role in ("source", "target")
            cells[:] = map(known.get, cells + lone) if is_end else cells + [None] * len(lone)
        rows.notes.insert(0, f"nodes by {named_by}")
    if "weight" in columns:
        absent = None if "op" in columns else 1.0
        columns["weight"] = [absent if x in (None, "") else _number(x) for x in columns["weight"]]
    return rows


def _node_ids(
    nodes: dict[Any, Record], labels: Sequence[str], asked: str | None
) -> tuple[str, list[Any]]:
    """The attribute that was asked for, or a label that tells all nodes apart, or the keys."""
    for name in [asked] if asked else labels:
        ids = [node.get(name, key if asked == "id" else None) for key, node in nodes.items()]
        if len({str(node).strip() for node in ids if node is not None} - {""}) == len(ids):
            return name, ids
    if asked:
        raise InputError(Option("node_id", asked), " does not tell all the nodes apart")
    return "id", list(nodes)


def _number(weight: Any) -> Any:
    try:
        return float(weight) if isinstance(weight, str) else weight
    except ValueError:
        return weight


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


def _json_network(data: bytes, options: FileOptions) -> Network:
    document, nodes = decode_json(data), []
    if isinstance(document, dict):
        if "nodes" not in document:  # Cytoscape's and the JSON Graph Format's wrappers
            inner = document.get("elements", document.get("graph"))
            document = inner if isinstance(inner, dict) and "edges" in inner else document
        nodes = document.get("nodes", [])
    records = _edge_records(document, options) if isinstance(document, dict) else document
    if not isinstance(records, list) or (not records and not nodes):
        raise InputError(f"there are no {options.ROWS} in it")
    if all(isinstance(record, list) and len(record) in (2, 3) for record in records):
        records = [dict(zip(("source", "target", "weight"), row, strict=False)) for row in records]
    for place, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f"record {place + 1} is not a JSON object: {record!r:.60}")
    nodes = [_unwrapped(node) for node in nodes] if isinstance(nodes, list) else []
    records = list(map(_unwrapped, records))
    ends = [record.get(end) for record in records for end in ("source", "target") if nodes]
    by_id = {node["id"]: node for node in nodes if "id" in node}
    places = {form: place for place in range(len(nodes)) for form in (place, str(place))}
    by_name = {*map(str, map(_whole, ends))} <= {*map(str, by_id)}
    if not by_name and {*ends} <= places.keys():
        for record in records:  # D3's links may count the nodes
            record.update(source=places[record["source"]], target=places[record["target"]])
        return Network(dict(enumerate(nodes)), as_columns(records), ["id", "name", "label"])
    return Network(by_id, as_columns(records))


def _unwrapped(item: Any) -> Record:
    """Cytoscape keeps the fields under `data`, and a node may be just its id."""
    if not isinstance(item, dict):
        return {"id": item}
    inner = item.get("data")
    return inner if isinstance(inner, dict) and not {"id", "source"} & {*item} else item


def _edge_records(document: Record, options: FileOptions) -> Any:
    """The edges of a node-link document, or of a table as pandas or a dict of columns has it."""
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    for name in "edges", "links", "data":
        if isinstance(document.get(name), list):
            return document[name]
    if not document or not all(isinstance(cells, list | dict) for cells in document.values()):
        if "adjacency" not in document:
            return [document] * bool(document)
    elif options.source or known_ends(list(document)) or _are_paired(document):
        columns = {k: v if isinstance(v, dict) else dict(enumerate(v)) for k, v in document.items()}
        rows = dict.fromkeys(chain(*columns.values()))
        return [{name: cells.get(row) for name, cells in columns.items()} for row in rows]
    elif all(isinstance(row, dict) and known_ends(list(row)) for row in document.values()):
        return list(document.values())
    raise InputError(
        "an adjacency list in JSON is not read: save it with networkx.node_link_data. "
        "If it holds columns, name the ends with ",
        *(Option("source", ...), " and ", Option("target", ...)),
    )


def _are_paired(columns: Record) -> bool:
    """`{"u": [...], "v": [...]}` holds edges, unless its keys are among the ids."""
    ends = paired_ends(list(columns))
    return ends is not None and not any(end in columns[other] for end in ends for other in ends)


def decode_json(data: bytes, number: int = 0) -> Any:
    """A document, or else the list of its lines. `number` is that of a line."""
    import msgspec

    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        lines = data.splitlines()
        if number or lines[0].strip()[-1:] not in (b"}", b"]"):
            raise InputError(f"line {number}: " * bool(number), str(error)) from None
        return [decode_json(line, n + 1) for n, line in enumerate(lines) if line.strip()]


READERS = {"parquet": read_parquet, "arrow": read_arrow, "json": read_json}
