"""The export with which a new state begins."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from warmcut.adapters.edges import EdgeTable
from warmcut.adapters.files.options import FileOptions
from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.service.checkpoints import ServiceState
from warmcut.streaming.service.kafka.producing import with_declared_types
from warmcut.streaming.service.records.connect import joined_id
from warmcut.streaming.service.records.edge import id_by_ends, is_far_ahead
from warmcut.streaming.service.records.layout import BY_ENDS, Layout


def load_export(
    state: ServiceState,
    layout: Layout,
    read: Callable[[FileOptions], EdgeTable],
    columns: Mapping[str, str],
) -> None:
    """Add its rows, under ids by which change events will find them.

    `columns` names the column of each role; of the id, several with commas between, or none.
    """
    live, key = state.live, columns["id"].split(",") if "id" in columns else [None]
    names: dict[str, Any] = {role: name or None for role, name in columns.items()}
    options = FileOptions(**names)
    rows, *others = (read(replace(options, id=False if part == "" else part)) for part in key)
    edges = with_declared_types(rows) if live.settings.types is None else rows.to_arrow()
    is_timed = live.settings.window and "time" in edges.column_names
    if is_timed and is_far_ahead(pc.max(edges["time"]).as_py() or 0, time.time()):
        raise InputError("the export has times in the future: give Unix seconds or ISO dates")
    if others:
        parts = (part.columns["id"].to_pylist() for part in (rows, *others))
        ids = pa.array(map(joined_id, zip(*parts, strict=True)), pa.large_string())
        edges = edges.drop_columns("id").append_column("id", ids)
    elif "id" in rows.columns:
        state.position.earlier_ids = key[0] or "id"
    elif layout.format != "plain":
        edges, state.position.earlier_ids = edges.append_column("id", _ids_by_ends(edges)), BY_ENDS
    live.apply(live.batch(**{name: edges[name] for name in edges.column_names}))


def _ids_by_ends(edges: pa.Table) -> pa.Array:
    ends = (edges[end].to_pylist() for end in ("source", "target"))
    ids = pa.array(map(id_by_ends, *ends), pa.large_string())
    if len(ids.unique()) < len(ids):
        raise InputError(
            "the export has several rows with one source and target, which change events could "
            "not tell apart: export the table's key too, and name it with ",
            Option("id", ...),
        )
    return ids
