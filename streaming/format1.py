"""Reads the files of warmcut 0.1.0 as format 2. It depends on no class of today's."""

import math
import struct
import zlib
from typing import IO, Any

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype

from warmcut.core.base.arrays import Indices
from warmcut.core.base.compiled import bare_kernel

MAGIC = b"WARMCUT\n"
_PREFIX = struct.Struct("<8sQQ")  # the magic, the version, the length of the header

_RENAMED = {
    "settings": "settings",
    "node.kept": "store.graph.kept",
    "node.excluded": "store.barred",
    "entry.neighbour": "store.graph.neighbours",
    "entry.weight": "store.graph.weights",
    "graph.weight": "store.graph.total_weight",
    "log.in_use": "store.uses_ledger",
    "stream.clock": "store.clock",
    "node.cluster": "members.labels",
    "node.provisional": "members.provisional",
    "node.published_cluster": "handouts.cluster",
    "node.published_provisional": "handouts.provisional",
    "cluster.id": "members.ids",
    "cluster.volume": "members.mass",
    "cluster.size_at_epoch": "members.settled_sizes",
    "clusters.next_id": "members.next_id",
    "epoch.number": "epoch",
    **{f"epoch.{name}": name for name in ("events", "moved", "churn", "stale")},
    "node.signals": "features.base",
    "filter.count": "features.refilterings",
    "filter.regularizer": "features.last.tau",
    "filter.rayleigh_quotient": "features.last.theta",
    "filter.longest_row": "features.last.longest",
    **{
        f"filter.{name}": f"features.last.{name}"
        for name in ("weight", "edges", "rank", "typical_mass", "gain")
    },
    "node.changed_weight": "features.changed",
    "node.unsettled": "features.unsettled",
    "node.unreviewed_weight": "members.unseen",
    "cluster.unreviewed_weight": "members.drift",
    "drift.weight": "features.last.changed_weight",
    "drift.edges": "features.last.changed_edges",
    **{
        f"drift.{name}": f"features.last.{name}"
        for name in [
            "edits",
            "unsettled_volume",
            "unsettled_change",
            "refreshed_at",
            "inspected_at",
        ]
    },
    "review.done": "reviewed",
    "review.resolution": "reviewer.resolution",
}


def read(file: IO[bytes]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The state in format 2, and the caller's metadata and arrays."""
    file.seek(0)
    data = np.fromfile(file, np.uint8).data
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little"):
        raise ValueError("its checksum does not match")
    at = _PREFIX.size + _PREFIX.unpack_from(data)[2]
    header = msgspec.json.decode(data[_PREFIX.size : at])
    values = header["values"]
    for name, (description, shape) in header["arrays"].items():
        at += -at % 8
        array = np.frombuffer(data, descr_to_dtype(description), math.prod(shape), at)
        values[name], at = array.reshape(shape), at + array.nbytes
    old, arrays = (
        {name.removeprefix(part): value for name, value in values.items() if name.startswith(part)}
        for part in ("state.", "arrays.")
    )
    return migrated(old), values["metadata"], arrays


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    """The state in format 2, which it may be in already."""
    if "store.barred" not in old:
        return old
    state = {name: old[was] for name, was in _RENAMED.items()}
    state["node.neighbour_count"] = old["store.graph.end"] - old["store.graph.start"]
    state["graph.unit"] = 1.0 if old["store.graph.edges"] else 0.0
    state |= {f"stream.{name}": count for name, count in old["store.counts"].items()}
    absent, state["stream.expired_rows"] = old["store.ledger.counts"][6:].tolist()
    state["stream.absent_deletes"] += absent
    state["node.founder"] = (state["node.cluster"] >= 0) & ~state["node.provisional"]
    state["node.cluster_at_epoch"] = np.where(state["node.founder"], state["node.cluster"], -2)
    # It kept no list of what had changed, so the next review is of everything.
    state["node.touched"] = state["node.provisional"]
    state["review.changed_weight"] = state["graph.weight"]
    return state | _ids(old, "node") | _ids(old, "edge_id") | _log(old)


def _ids(old: dict[str, Any], kind: str) -> dict[str, Any]:
    entries = old[f"store.{kind}s.entries"]
    form, number, length = entries["form"], entries["number"], entries["length"]
    # The number of an id that has text was the place of that text.
    places = np.repeat(number - (np.cumsum(length) - length), length) + np.arange(length.sum())
    return {
        f"{kind}.form": form,
        f"{kind}.number": np.where(form < 3, number, 0),
        f"{kind}.text_length": length,
        f"{kind}s.text": old[f"store.{kind}s.text"][places],
        f"{kind}s.objects": old[f"store.{kind}s.objects"],
        f"{kind}s.next_object": old[f"store.{kind}s.next_serial"],
        f"{kind}s.sweep_at": old[f"store.{kind}s.sweep_at"],
    }


def _log(old: dict[str, Any]) -> dict[str, Any]:
    """Each pair had a head in a hash table, and its rows formed a ring around that."""
    records, table = old["store.ledger.records"], old["store.ledger.heads"]
    heads = np.sort(table[table[:, 0] != 0, 1]).astype(np.int32)
    lengths = np.zeros(len(heads), np.int32)
    order = np.empty(old["store.ledger.counts"][2] - len(heads), np.int32)
    _walk(heads, records["newer"].copy(), lengths, order)
    pairs, rows = records.take(heads), records.take(order)
    return {
        "log.next_arrival": len(rows),
        **{f"pair.{name}": pairs[name] for name in ("source", "target", "weight")},
        "pair.peak_weight": pairs["time"],
        "pair.row_count": lengths,
        **{f"row.{name}": rows[name] for name in ("weight", "time")},
        "row.arrival": np.arange(len(rows), dtype=np.int32),
        "row.edge_id": rows["edge"],
    }


@bare_kernel
def _walk(heads: Indices, newer: Indices, lengths: Indices, order: Indices) -> None:
    found = 0
    for pair, head in enumerate(heads):
        record = newer[head]
        while record != head:
            order[found], record, found = record, newer[record], found + 1
            lengths[pair] += 1
