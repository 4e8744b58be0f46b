"""Applying the rows whose effect depends on what the graph holds when their turn comes."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from warmcut.adapters.edges import INSERT, operation
from warmcut.adapters.options import node_text
from warmcut.streaming.graph.batch import Batch, BatchReader
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.records.edge import Edge, IfHeld, Renamed, id_by_ends


def apply_rows(live: LiveClustering, batch: Batch, edges: Sequence[Edge]) -> None:
    """Apply `batch`, whose rows are `edges`."""
    renames = [row for row, edge in enumerate(edges) if isinstance(edge, Renamed)]
    for first, end in pairwise([0, *renames, len(edges)]):
        if first < end and isinstance(renamed := edges[first], Renamed):
            first += not _move_edges(live, renamed)
        rows = np.flatnonzero(_applicable(live, edges[first:end]))
        live.apply(batch.take(first + rows))


def _applicable(live: LiveClustering, edges: Sequence[Edge]) -> list[bool]:
    guarded = [edge for edge in edges if isinstance(edge, IfHeld)]
    asked = list({str(name) for edge in guarded for name in (edge.id, edge.now)})
    held = dict(zip(asked, live.has_edges(asked).tolist(), strict=True)) if asked else {}
    flags = []
    for edge in edges:
        applies = True
        if isinstance(edge, IfHeld):
            is_superseded = edge.now is not None and held[str(edge.now)]
            applies = (edge.id is None or held[str(edge.id)]) and not is_superseded
            if edge.needed and not (applies or is_superseded):
                raise ServiceError(
                    f"cannot tell which row of the export has the key {edge.now}: the event does "
                    "not hold its old ends. Start again from an export with the table's key, and "
                    "name that with --initial-column id=COLUMN"
                )
            if applies and edge.now is not None:
                held[str(edge.now)] = True
        if applies and edge.id is not None:
            held[str(edge.id)] = operation(edge.op) == INSERT
        flags.append(applies)
    return flags


def _move_edges(live: LiveClustering, renamed: Renamed) -> bool:
    """Give the old node's edges to the new one, and say if the graph has the old one."""
    is_source, types = renamed.source is not None, live.settings.types
    old, new = renamed.source if is_source else renamed.target, renamed.new
    node, moved = ((types[not is_source], name) if types else name for name in (old, new))
    if node not in live:
        return False
    others: list[Any] = []
    ids, weights, times = [], [], []
    for edge_id, other, weight, time in live.edges_at(node):
        is_loop = node_text(other) == node_text(node)
        others.append(moved if is_loop else other)
        name, after = (end[1] if types else end for end in (other, others[-1]))
        by_ends = {id_by_ends(old, name): id_by_ends(new, after)}
        by_ends[id_by_ends(name, old)] = id_by_ends(after, new)
        was = next(filter(str(edge_id).endswith, by_ends), None)  # perhaps after a topic's name
        ids.append(edge_id.removesuffix(was) + by_ends[was] if was else edge_id)
        weights.append(weight)
        times.append(time)
    if ids:  # the other ends may be of any type
        ends = {"source": [moved] * len(ids), "target": others, "weight": weights, "id": ids}
        columns = ends | {"time": None if math.inf in times else times}
        live.apply(BatchReader(columns, live.settings).read(None))
    return True
