"""The fields of a saved live graph, in format 2. docs/live.md describes the file.

A field's name, type and meaning are fixed, while the attribute that it stands for may move.
Nothing that can be derived is saved, such as hash tables, heaps, free lists and slack.

To add a field, add a line with `optional=True`: a state that lacks it leaves the attribute as it
is in an empty graph. To retire one, delete its line. Raise `VERSION`, with a migration, only if
a field changes its meaning or an older warmcut must not pass over it.
"""

from copy import deepcopy
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.engine import Engine
from warmcut.streaming.graph.edge_log import PackedLog
from warmcut.streaming.graph.growing import PackedGraph
from warmcut.streaming.graph.id_table import PackedIds
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.graph.storage import copied
from warmcut.streaming.labels.events import CHANGE

VERSION = 2

State = dict[str, Any]
"""Arrays and JSON values by the names in `FIELDS`, `settings`, and the number of `levels`."""


class Field(NamedTuple):
    attribute: str  # a path from the engine, or from one of `_PACKED`
    dtype: Any = None  # of an array; other fields are JSON
    optional: bool = False


FIELDS = {
    # Ids by slot. An id's form is one of `graph.ids`, and an empty slot has the form 0.
    "node.form": Field("nodes.form", "u1"),
    "node.number": Field("nodes.number", "<i8"),  # an integer, or the number of an object
    "node.text_length": Field("nodes.length", "<i4"),
    "nodes.text": Field("nodes.text", "u1"),
    "nodes.objects": Field("nodes.objects"),
    "nodes.next_object": Field("nodes.next_serial"),
    "nodes.sweep_at": Field("nodes.sweep_at"),
    "edge_id.form": Field("edge_ids.form", "u1"),
    "edge_id.number": Field("edge_ids.number", "<i8"),
    "edge_id.text_length": Field("edge_ids.length", "<i4"),
    "edge_ids.text": Field("edge_ids.text", "u1"),
    "edge_ids.objects": Field("edge_ids.objects"),
    "edge_ids.next_object": Field("edge_ids.next_serial"),
    "edge_ids.sweep_at": Field("edge_ids.sweep_at"),
    # The graph, row after row. Only `entry.weight` and `graph.weight` are in the user's unit.
    "node.neighbour_count": Field("graph.lengths", "<i4"),
    "node.kept": Field("graph.kept", "?"),  # it stays without edges
    "node.excluded": Field("engine.store.excluded", "u1"),  # 1 if ignored, 2 if a hub
    "entry.neighbour": Field("graph.neighbours", "<i4"),
    "entry.weight": Field("graph.weights", "<f8"),
    "graph.weight": Field("graph.given_weight"),
    "graph.unit": Field("graph.unit"),
    # Running sums, whose last bits decide ties. They are added up afresh if they are missing.
    "node.degree": Field("graph.degree", "<f8", optional=True),
    "graph.weight_in_units": Field("graph.total_weight", optional=True),
    # The edge log: each pair's rows, oldest first.
    "log.in_use": Field("engine.store.uses_log"),
    "log.next_arrival": Field("log.next_arrival"),
    "pair.source": Field("log.source", "<i4"),
    "pair.target": Field("log.target", "<i4"),
    "pair.weight": Field("log.total", "<f8"),
    "pair.peak_weight": Field("log.peak", "<f8"),
    "pair.row_count": Field("log.lengths", "<i4"),
    "row.weight": Field("log.weight", "<f8"),
    "row.time": Field("log.time", "<f8"),  # infinite if it never expires
    "row.arrival": Field("log.arrival", "<i4"),  # rows of one time expire in this order
    "row.edge_id": Field("log.edge", "<i4"),  # a slot, or -1
    "stream.clock": Field("engine.store.clock"),
    "stream.rows": Field("engine.store.counts.rows"),
    "stream.absent_deletes": Field("engine.store.counts.absent_deletes"),
    "stream.late_rows": Field("engine.store.counts.late_rows"),
    "stream.ignored_rows": Field("engine.store.counts.ignored_rows"),
    "stream.expired_rows": Field("engine.store.counts.expired_rows"),
    # Labels, and what a subscriber has been told.
    "node.cluster": Field("engine.members.labels", "<i4"),  # a place in `cluster.id`, or -1
    "node.cluster_at_epoch": Field("engine.members.settled", "<i4"),  # -2 if it was not there
    "node.provisional": Field("engine.members.provisional", "?"),
    "node.published_cluster": Field("engine.published.cluster", "<i8"),  # an id; -2 is never
    "node.published_ancestors": Field("engine.published.ancestors", "<u8", optional=True),
    "node.published_provisional": Field("engine.published.provisional", "?"),
    "node.given_cluster": Field("engine.members.given", "<i8", optional=True),  # an id, or -1
    "node.pinned": Field("engine.members.pinned", "?", optional=True),
    "node.founder": Field("engine.members.founder", "?"),
    "cluster.id": Field("engine.members.ids", "<i8"),
    "cluster.volume": Field("engine.members.mass", "<f8"),
    "cluster.inner_weight": Field("engine.members.inside", "<f8", optional=True),
    "cluster.size_at_epoch": Field("engine.members.settled_size", "<i4"),
    "cluster.inner_weight_at_epoch": Field("engine.members.settled_inside", "<f8", optional=True),
    "clusters.next_id": Field("engine.members.next_id"),
    "epoch.number": Field("engine.epoch"),
    "epoch.events": Field("engine.events"),
    "epoch.changed_clusters": Field("engine.changed_clusters", CHANGE, optional=True),
    "epoch.moved": Field("engine.moved"),
    "epoch.churn": Field("engine.churn"),
    "epoch.stale": Field("engine.stale"),
    # Features, and what their last full filtering found.
    "node.signals": Field("engine.features.base", "<f4"),
    "filter.count": Field("engine.features.refilterings"),
    "filter.weight": Field("engine.features.last.weight"),
    "filter.edges": Field("engine.features.last.edges"),
    "filter.rank": Field("engine.features.last.rank"),
    "filter.regularizer": Field("engine.features.last.tau"),
    "filter.typical_mass": Field("engine.features.last.typical_mass"),
    "filter.rayleigh_quotient": Field("engine.features.last.theta"),
    "filter.gain": Field("engine.features.last.gain"),
    "filter.longest_row": Field("engine.features.last.longest"),
    # Attributes, as rows one after another. Some rows are out of use.
    "node.attribute_row": Field("engine.attributes.table.row", "<i4", optional=True),  # or -1
    "attributes.values": Field("engine.attributes.table.values", "<f4", optional=True),
    "attributes.columns": Field("engine.attributes.table.columns", "<i8", optional=True),
    "attributes.offsets": Field("engine.attributes.table.offsets", "<i8", optional=True),
    "attributes.width": Field("engine.attributes.table.width", optional=True),
    "attributes.sparse": Field("engine.attributes.table.is_sparse", optional=True),
    "attributes.rows": Field("engine.attributes.table.count", optional=True),
    "attributes.unused_values": Field("engine.attributes.table.unused", optional=True),
    "attributes.changed_rows": Field("engine.attributes.changed_rows", optional=True),
    # Their sketch, and what the last whole review found.
    "node.sketch": Field("engine.attributes.sketch", "<f4", optional=True),
    "node.smoothed_sketch": Field("engine.attributes.smoothed", "<f4", optional=True),
    "sketch.columns": Field("engine.attributes.projection.columns", "<i8", optional=True),
    "sketch.centre": Field("engine.attributes.projection.centre", "<f8", optional=True),
    "sketch.weights": Field("engine.attributes.projection.weights", "<f8", optional=True),
    "sketch.basis": Field("engine.attributes.projection.basis", "<f4", optional=True),
    "sketch.offset": Field("engine.attributes.projection.offset", "<f4", optional=True),
    "sketch.floor": Field("engine.attributes.projection.floor", optional=True),
    "sketch.rows": Field("engine.attributes.fitted_rows", optional=True),
    "model.trust": Field("engine.attributes.verdict", optional=True),
    "model.local": Field("engine.attributes.is_local", optional=True),
    "model.loop_weight": Field("engine.attributes.loop", optional=True),
    "model.profiles": Field("engine.attributes.profiles", "<f4", optional=True),
    "model.cluster_ids": Field("engine.attributes.profile_ids", "<i8", optional=True),
    # What has changed since, which decides what is filtered and clustered again.
    "node.changed_weight": Field("engine.features.changed", "<f8"),
    "node.unsettled": Field("engine.features.unsettled", "?"),
    "node.unreviewed_weight": Field("engine.members.unseen", "<f8"),
    "cluster.unreviewed_weight": Field("engine.members.drift", "<f8"),
    "node.touched": Field("engine.members.touched", "u1"),  # 1 if changed, 3 if it lost an edge
    "drift.weight": Field("engine.features.last.changed_weight"),
    "drift.edges": Field("engine.features.last.changed_edges"),
    "drift.edits": Field("engine.features.last.edits"),
    "drift.unsettled_volume": Field("engine.features.last.unsettled_volume"),
    "drift.unsettled_change": Field("engine.features.last.unsettled_change"),
    "drift.refreshed_at": Field("engine.features.last.refreshed_at"),
    "drift.inspected_at": Field("engine.features.last.inspected_at"),
    "drift.refresh_waits": Field("engine.features.last.refresh_waits", optional=True),
    "drift.overdue": Field("engine.features.last.overdue", optional=True),
    "review.settings_changed": Field("engine.has_new_settings", optional=True),
    "review.done": Field("engine.reviewed"),
    "review.changed_weight": Field("engine.members.changed"),
    "epoch.changed_weight": Field("engine.members.lately", optional=True),
    "review.gathered_weight": Field("engine.members.gathered", optional=True),
    "components.count": Field("engine.reclusterer.components.count", optional=True),
    "components.closed_clusters": Field("engine.reclusterer.components.closed", optional=True),
    "components.touched_nodes": Field("engine.reclusterer.components.touched", optional=True),
    "components.new_islands": Field("engine.reclusterer.components.islands", optional=True),
    "review.resolution": Field("engine.members.resolution"),
}

# The parts of the store whose layout in memory is not saved: each has `pack` and `unpack`.
_PACKED = {"nodes": PackedIds, "edge_ids": PackedIds, "graph": PackedGraph, "log": PackedLog}
_LEAVES = "engine.members"


def capture(engine: Engine) -> State:
    """A copy, which later changes leave alone."""
    with engine.lock:
        parts = _parts(engine)
        state: State = {"settings": engine.settings.to_plain(), "levels": len(engine.levels)}
        for name, field in _fields(len(engine.levels)).items():
            value = attrgetter(field.attribute)(parts)
            value = value if field.attribute.startswith(tuple(_PACKED)) else deepcopy(value)
            state[name] = np.asarray(value, field.dtype) if field.dtype else value
    return state


def restore(state: State, changes: dict[str, Any] | None = None) -> Engine:
    """An engine that shares nothing with `state`, perhaps with `changes` to its settings."""
    saved = LiveSettings.from_plain(state["settings"])
    kept = saved.keywords() | {"window_in_seconds": saved.window_in_seconds}
    settings = LiveSettings.of(**kept | changes) if changes else saved
    if names := settings.conflicts(saved):
        raise InputError(Option(names[0]), " cannot change so: the stored edges would not fit it")
    engine = Engine(settings)
    levels = state.get("levels", 1) if settings.nesting == saved.nesting else 1
    while len(engine.levels) < levels:
        engine.levels.add_level()
    parts = _parts(engine)
    for name, field in _fields(levels).items():
        if name in state:
            path, _, attribute = field.attribute.rpartition(".")
            owner, value = attrgetter(path)(parts), state[name]
            if field.dtype:
                value = np.ascontiguousarray(value, getattr(owner, attribute).dtype)
            if not field.attribute.startswith(tuple(_PACKED)):
                value = copied(value) if field.dtype else deepcopy(value)
            setattr(owner, attribute, value)
        elif not field.optional:
            raise InputError(f"the saved live graph lacks its field {name!r}: upgrade warmcut")
    for name, packed in _PACKED.items():
        getattr(engine.store, name).unpack(packed(**vars(getattr(parts, name))))
    engine.grow()
    engine.store.recount()
    for level in engine.levels:
        level.recount(weights="cluster.inner_weight" not in state)
    engine.levels.find_parents()
    engine.published.recount()
    if settings != saved:
        engine.follow_settings(saved)
    return engine


def _fields(levels: int) -> dict[str, Field]:
    """Each level above the leaves has the leaves' fields again, as `level1.node.cluster`."""
    return FIELDS | {
        f"{level}.{name}": field._replace(attribute=field.attribute.replace(_LEAVES, level))
        for level in (f"level{height}" for height in range(1, levels))
        for name, field in FIELDS.items()
        if field.attribute.startswith(_LEAVES)
    }


def _parts(engine: Engine) -> SimpleNamespace:
    packed = {name: getattr(engine.store, name).pack()._asdict() for name in _PACKED}
    parts = {name: SimpleNamespace(**fields) for name, fields in packed.items()}
    levels = {f"level{height}": level for height, level in enumerate(engine.levels)}
    return SimpleNamespace(engine=engine, **parts, **levels)
