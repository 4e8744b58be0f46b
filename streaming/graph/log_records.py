"""The kernels of the edge log: each pair's rows, as a ring of records."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.adapters.edges import DELETE, INSERT
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.noise import mix
from warmcut.core.base.simd import prefetch
from warmcut.streaming.graph.batch import SUPERSEDE, Operations
from warmcut.streaming.graph.editing import RESIDUE, Edits
from warmcut.streaming.graph.hashing import Table, erase, following, home, pair_key, short_key
from warmcut.streaming.graph.heap import Heap, pop, push

# A pair's records form a ring, oldest first, around a head. The head's weight is their sum, and
# its `time` is the largest that the sum has been since it was last added up afresh.
# Most pairs have one row. Between edits that is alone, with the ends as `older` and `newer`.
_FIELDS: Any = {
    "weight": (np.float64, 0),
    "time": (np.float64, 8),
    "source": (np.int32, 16),  # in a row, which has no use for it, the number of its arrival
    "target": (np.int32, 20),  # of a head, in the same bytes as a row's `edge`
    "edge": (np.int32, 20),  # the slot of its id, or -1
    "head": (np.int32, 24),  # or IS_ALONE, IS_HEAD or _IS_FREE
    "older": (np.int32, 28),
    "newer": (np.int32, 32),  # in a free record, the next free one
}
RECORD = np.dtype(_FIELDS)
IS_ALONE, IS_HEAD, _IS_FREE = -1, -2, -3
USED, FREE, RECORDS, PAIRS, TIMED, ARRIVALS = range(6)
ROWS, EDITS, ABSENT, EXPIRED = range(4)
_AHEAD = 8


class SlotBatch(NamedTuple):
    """A batch with slots for its ids. A row that never expires has an infinite time."""

    source: Indices
    target: Indices
    weight: Floats  # NaN: all of it, in a delete
    time: Floats
    edge: Indices
    op: Operations
    cutoff: Floats  # what is no later than this has expired before the row applies


class Log(NamedTuple):
    records: NDArray[np.void]
    heads: Table
    record_of: Indices
    expiry_heap: Heap
    counts: NDArray[np.int64]


class Posted(NamedTuple):
    """What `post` has done."""

    edits: Edits
    counts: NDArray[np.int64]

    @classmethod
    def with_room(cls, room: int) -> "Posted":
        pairs = np.empty(room, np.int32), np.empty(room, np.int32)
        return cls(Edits(*pairs, np.empty(room), np.ones(room, np.bool_)), np.zeros(4, np.int64))


@bare_kernel
def post(log: Log, rows: SlotBatch, replace: bool, out: Posted) -> None:
    """Enter the rows that `out` has not counted yet, for as long as it has room."""
    heap, room = log.expiry_heap, len(out.edits.source) - 2
    for at in range(out.counts[ROWS], len(rows.op)):
        prefetch_pair(log, rows.source, rows.target, at)
        while log.counts[TIMED] and heap[0]["time"] <= rows.cutoff[at] and out.counts[EDITS] < room:
            _expire_earliest(log, out)
        if out.counts[EDITS] >= room:
            return
        if rows.op[at] == INSERT:
            _insert(log, rows, at, replace, out)
        elif rows.op[at] in (DELETE, SUPERSEDE):
            _delete(log, rows, at, out)
        out.counts[ROWS] += 1


@inlined
def _expire_earliest(log: Log, out: Posted) -> None:
    heap, top = log.expiry_heap, log.expiry_heap[0]
    time, arrival, place = top["time"], top["arrival"], top["record"]
    pop(heap, log.counts[TIMED])
    log.counts[TIMED] -= 1
    for next_up in range(5):  # the new top, and the children that will follow it
        prefetch(log.records, heap[min(next_up, len(heap) - 1)]["record"])
    record = log.records[place]
    # The entry may be that of a row that has since been replaced or deleted.
    if record["head"] >= IS_ALONE and record["time"] == time and record["source"] == arrival:
        head = _head_of(log, place)
        out.counts[EXPIRED] += log.records[head]["source"] != log.records[head]["target"]
        _strike(log, place)
        _flush_pair(log, head, out)


@inlined
def schedule(log: Log, place: int) -> None:
    record = log.records[place]
    push(log.expiry_heap, log.counts[TIMED], record["time"], record["source"], place)
    log.counts[TIMED] += 1


@inlined
def _insert(log: Log, rows: SlotBatch, at: int, replace: bool, out: Posted) -> None:
    records, edge, weight, time = log.records, rows.edge[at], rows.weight[at], rows.time[at]
    head = open_pair(log, rows.source[at], rows.target[at])
    record = log.record_of[edge] if edge >= 0 else -1
    if record >= 0 and records[record]["head"] != head:  # the edge has moved to another pair
        left = _head_of(log, record)
        _strike(log, record)
        _flush_pair(log, left, out)
        record = -1
    oldest = records[head]["newer"]
    if edge < 0 and replace:
        while records[head]["newer"] != head:
            if records[records[head]["newer"]]["time"] < np.inf:
                time = max(time, records[records[head]["newer"]]["time"])
            _strike(log, records[head]["newer"])
    elif edge < 0 and time == np.inf and oldest != head and _is_plain(log, oldest):
        record, weight = oldest, weight + records[oldest]["weight"]
    if record < 0:
        record = link(log, head, edge, at_front=edge < 0 and time == np.inf)
    _reweigh(log, record, weight)
    if time < np.inf and time != records[record]["time"]:
        # The number may wrap around: any fixed order among rows of one time will do.
        records[record]["time"], records[record]["source"] = time, log.counts[ARRIVALS]
        log.counts[ARRIVALS] += 1
        schedule(log, record)
    records[record]["time"] = time
    _flush_pair(log, head, out)


@inlined
def _delete(log: Log, rows: SlotBatch, at: int, out: Posted) -> None:
    head = -1
    if rows.edge[at] >= 0:
        record = log.record_of[rows.edge[at]]
        if record >= 0:
            head = _head_of(log, record)
            _strike(log, record)
    else:
        if log.heads[row_of(log, rows.source[at], rows.target[at]), 0]:
            head = open_pair(log, rows.source[at], rows.target[at])
            _take_from_oldest(log, head, np.inf if np.isnan(rows.weight[at]) else rows.weight[at])
    if head >= 0:
        _flush_pair(log, head, out)
    else:
        out.counts[ABSENT] += rows.op[at] == DELETE


@inlined
def _take_from_oldest(log: Log, head: int, weight: float) -> None:
    residue = min(weight, log.records[head]["weight"]) * RESIDUE
    while weight > residue and log.records[head]["newer"] != head:
        oldest = log.records[head]["newer"]
        weight -= log.records[oldest]["weight"]
        if weight >= -residue:
            _strike(log, oldest)
        else:
            _reweigh(log, oldest, -weight)


@inlined
def prefetch_pair(log: Log, source: Indices, target: Indices, at: int) -> None:
    ahead = min(at + _AHEAD, len(source) - 1)
    prefetch(log.heads, 2 * home(log.heads, _key(source[ahead], target[ahead])))


@inlined
def _key(source: int, target: int) -> int:
    return short_key(mix(np.uint64(pair_key(min(source, target), max(source, target)))))


@inlined
def row_of(log: Log, source: int, target: int) -> int:
    """The row of `heads` that holds the pair, or else the free row where it belongs."""
    key = _key(source, target)
    row = home(log.heads, key)
    while log.heads[row, 0]:
        if log.heads[row, 0] == key:
            one, other = ends(log, log.heads[row, 1])
            if (one == source and other == target) or (one == target and other == source):
                break
        row = following(log.heads, row)
    return row


@inlined
def ends(log: Log, place: int) -> tuple[int, int]:
    record = log.records[place]
    if record["head"] == IS_ALONE:
        return record["older"], record["newer"]
    return record["source"], record["target"]


@inlined
def _head_of(log: Log, place: int) -> int:
    record = log.records[place]
    if record["head"] == IS_ALONE:
        open_pair(log, record["older"], record["newer"])
    return int(record["head"])


@inlined
def _is_plain(log: Log, record: int) -> bool:
    """Whether nothing can single out this record, so that others of its kind may join it."""
    return bool(log.records[record]["edge"] < 0 and log.records[record]["time"] == np.inf)


@inlined
def _allocate(log: Log) -> int:
    record = log.counts[FREE]
    if record >= 0:
        log.counts[FREE] = log.records[record]["newer"]
    else:
        record = log.counts[USED]
        log.counts[USED] += 1
    log.counts[RECORDS] += 1
    log.records[record]["weight"] = 0.0
    return int(record)


@inlined
def _release(log: Log, record: int) -> None:
    log.records[record]["head"], log.records[record]["newer"] = _IS_FREE, log.counts[FREE]
    log.counts[FREE] = record
    log.counts[RECORDS] -= 1


@inlined
def open_pair(log: Log, source: int, target: int) -> int:
    """The head of the pair, which is made if need be."""
    row = row_of(log, source, target)
    is_new, found = not log.heads[row, 0], log.heads[row, 1]
    if not is_new and log.records[found]["head"] == IS_HEAD:
        return int(found)
    place = _allocate(log)
    head = log.records[place]
    head["source"], head["target"] = (
        (np.int32(source), np.int32(target)) if is_new else ends(log, found)
    )
    head["head"] = IS_HEAD
    head["older"] = head["newer"] = place if is_new else found
    if not is_new:
        only = log.records[found]
        only["head"] = only["older"] = only["newer"] = place
        head["weight"] = only["weight"]
    head["time"] = head["weight"]
    log.heads[row, 0], log.heads[row, 1] = _key(source, target), place
    log.counts[PAIRS] += is_new
    return place


@inlined
def close_pair(log: Log, place: int) -> None:
    """Let go of a head that has no more than one row."""
    head = log.records[place]
    if head["newer"] != head["older"]:
        return
    row = row_of(log, head["source"], head["target"])
    if head["newer"] == place:
        erase(log.heads, row)
        log.counts[PAIRS] -= 1
    else:
        only, log.heads[row, 1] = log.records[head["newer"]], head["newer"]
        only["head"], only["older"], only["newer"] = IS_ALONE, head["source"], head["target"]
    _release(log, place)


@inlined
def link(log: Log, head: int, edge: int, at_front: bool) -> int:
    """A new record without weight, as the pair's newest or else its oldest."""
    records, place = log.records, _allocate(log)
    older = head if at_front else records[head]["older"]
    newer, record = records[older]["newer"], records[place]
    record["head"], record["older"], record["newer"] = head, older, newer
    record["edge"], record["time"], record["source"] = edge, np.inf, 0
    records[older]["newer"] = records[newer]["older"] = place
    if edge >= 0:
        log.record_of[edge] = place
    return place


@inlined
def _reweigh(log: Log, place: int, weight: float) -> None:
    record = log.records[place]
    head = log.records[record["head"]]
    head["weight"] += weight - record["weight"]
    head["time"] = max(head["time"], head["weight"])
    record["weight"] = weight


@inlined
def _strike(log: Log, place: int) -> None:
    record = log.records[place]
    _reweigh(log, place, 0.0)
    log.records[record["older"]]["newer"] = record["newer"]
    log.records[record["newer"]]["older"] = record["older"]
    if record["edge"] >= 0:
        log.record_of[record["edge"]] = -1
    _release(log, place)


@inlined
def _flush_pair(log: Log, place: int, out: Posted) -> None:
    """Report the pair's weight, and close the pair."""
    head = log.records[place]
    if head["weight"] < head["time"] * 1e-4 or head["newer"] == head["older"]:
        head["weight"], record = 0.0, head["newer"]
        while record != place:
            head["weight"] += log.records[record]["weight"]
            record = log.records[record]["newer"]
        head["time"] = head["weight"]
    edits, at = out.edits, out.counts[EDITS]
    edits.source[at], edits.target[at] = head["source"], head["target"]
    edits.weight[at] = head["weight"]
    out.counts[EDITS] += 1
    close_pair(log, place)
