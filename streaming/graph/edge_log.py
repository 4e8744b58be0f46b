"""The rows behind each pair's weight, kept so that they can expire or be replaced by their id."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.simd import prefetch
from warmcut.streaming.graph.batch import DELETE, INSERT, Operations
from warmcut.streaming.graph.growing import RESIDUE, Edits
from warmcut.streaming.graph.hashing import (
    Table,
    erase,
    home,
    new_table,
    pair_key,
    probe,
    with_room,
)
from warmcut.streaming.graph.heap import ALARM, Alarms, pop, push
from warmcut.streaming.graph.storage import Stored, grown, joined, selected

# A pair's records form a ring, oldest first, around a head. The head's weight is their sum, and
# its `time` is the largest that the sum has been since it was last added up afresh.
_RECORD = np.dtype(
    [
        ("weight", np.float64),
        ("time", np.float64),
        ("source", np.int32),
        ("target", np.int32),
        ("head", np.int32),  # -1 in a head, and in a free record
        ("older", np.int32),
        ("newer", np.int32),  # in a free record, the next free one
        ("edge", np.int32),  # the slot of its id, or -1
    ]
)
_USED, _FREE, _RECORDS, _PAIRS, _ALARMS, _EDITS, _ABSENT, _EXPIRED = range(8)
_AHEAD = 8


class Rows(NamedTuple):
    """A batch with slots for its ids. A row that never expires has an infinite time."""

    source: Indices
    target: Indices
    weight: Floats  # NaN: all of it, in a delete
    time: Floats
    edge: Indices
    op: Operations
    cutoff: Floats  # what is no later than this has expired before the row applies


class _Book(NamedTuple):
    records: NDArray[np.void]
    heads: Table
    record_of: Indices
    alarms: Alarms
    counts: NDArray[np.int64]


class Ledger(Stored):
    """Turns rows into the weights that their pairs should now have."""

    def __init__(self) -> None:
        self.records = np.zeros(0, _RECORD)
        self.heads = new_table()
        self.record_of = np.zeros(0, np.int32)  # by the slot of an edge id
        self.alarms = np.zeros(0, ALARM)
        self.counts = np.zeros(8, np.int64)
        self.counts[_FREE] = -1

    @property
    def absent_deletes(self) -> int:
        return int(self.counts[_ABSENT])

    @property
    def expired_rows(self) -> int:
        return int(self.counts[_EXPIRED])

    def post(self, rows: Rows, edge_slots: int, replace: bool) -> Edits:
        """Enter `rows`. With `replace`, one without an id supersedes all others of its pair."""
        self._make_room(len(rows.op), edge_slots)
        book = _Book(self.records, self.heads, self.record_of, self.alarms, self.counts)
        parts: list[Edits] = []
        done, room = 0, 2 * len(rows.op) + 64
        # In parts, as no one knows beforehand how many records will expire.
        while not parts or done < len(rows.op):
            ends = np.empty(room, np.int32), np.empty(room, np.int32)
            edits = Edits(*ends, np.empty(room), np.ones(room, np.bool_))
            self.counts[_EDITS] = 0
            done = _post(book, rows, done, replace, edits)
            parts.append(selected(edits, slice(self.counts[_EDITS])))
            room *= 2
        return joined(parts)

    def _make_room(self, rows: int, edge_slots: int) -> None:
        counts = self.counts
        if counts[_ALARMS] > 2 * counts[_RECORDS] + 1024:
            self._reset_alarms()
        self.records = grown(self.records, int(counts[_RECORDS]) + 2 * rows)
        self.heads = with_room(self.heads, int(counts[_PAIRS]) + rows)
        self.record_of = grown(self.record_of, edge_slots, fill=-1)
        self.alarms = grown(self.alarms, int(counts[_ALARMS]) + rows)

    def _reset_alarms(self) -> None:
        """Drop the alarms of records that were replaced or deleted. Sorted, the rest is a heap."""
        records = self.records[: self.counts[_USED]]
        timed = np.flatnonzero((records["head"] >= 0) & (records["time"] < np.inf))
        timed = timed[np.argsort(records["time"][timed], kind="stable")]
        self.alarms["time"][: len(timed)] = records["time"][timed]
        self.alarms["record"][: len(timed)] = timed
        self.counts[_ALARMS] = len(timed)


@bare_kernel
def _post(book: _Book, rows: Rows, first: int, replace: bool, edits: Edits) -> int:
    """Enter rows from `first` on. Returns the one at which `edits` ran out of room."""
    counts, room = book.counts, len(edits.source) - 2
    for at in range(first, len(rows.op)):
        ahead = min(at + _AHEAD, len(rows.op) - 1)
        prefetch(book.heads, 2 * home(book.heads, _key(rows.source[ahead], rows.target[ahead])))
        while (
            counts[_ALARMS] and book.alarms[0]["time"] <= rows.cutoff[at] and counts[_EDITS] < room
        ):
            record = pop(book.alarms, counts[_ALARMS])
            counts[_ALARMS] -= 1
            head = book.records[record]["head"]
            if head >= 0 and book.records[record]["time"] <= rows.cutoff[at]:
                counts[_EXPIRED] += book.records[head]["source"] != book.records[head]["target"]
                _strike(book, record)
                _settle(book, head, edits)
        if counts[_EDITS] >= room:
            return at
        if rows.op[at] == INSERT:
            _insert(book, rows, at, replace, edits)
        elif rows.op[at] == DELETE:
            _delete(book, rows, at, edits)
    return len(rows.op)


@inlined
def _insert(book: _Book, rows: Rows, at: int, replace: bool, edits: Edits) -> None:
    records, edge, weight, time = book.records, rows.edge[at], rows.weight[at], rows.time[at]
    head = _open_pair(book, rows.source[at], rows.target[at])
    record = book.record_of[edge] if edge >= 0 else -1
    if record >= 0 and records[record]["head"] != head:  # the edge has moved to another pair
        left = records[record]["head"]
        _strike(book, record)
        _settle(book, left, edits)
        record = -1
    oldest = records[head]["newer"]
    if edge < 0 and replace:
        while records[head]["newer"] != head:
            if records[records[head]["newer"]]["time"] < np.inf:
                time = max(time, records[records[head]["newer"]]["time"])
            _strike(book, records[head]["newer"])
    elif edge < 0 and time == np.inf and oldest != head and _is_plain(book, oldest):
        record, weight = oldest, weight + records[oldest]["weight"]
    if record < 0:
        record = _link(book, head, edge, at_front=edge < 0 and time == np.inf)
    _reweigh(book, record, weight)
    if time < np.inf and time != records[record]["time"]:
        push(book.alarms, book.counts[_ALARMS], time, record)
        book.counts[_ALARMS] += 1
    records[record]["time"] = time
    _settle(book, head, edits)


@inlined
def _delete(book: _Book, rows: Rows, at: int, edits: Edits) -> None:
    records, head = book.records, -1
    if rows.edge[at] >= 0:
        record = book.record_of[rows.edge[at]]
        if record >= 0:
            head = records[record]["head"]
            _strike(book, record)
    else:
        row = probe(book.heads, _key(rows.source[at], rows.target[at]))
        if book.heads[row, 0]:
            head = book.heads[row, 1]
            _take_from_oldest(book, head, np.inf if np.isnan(rows.weight[at]) else rows.weight[at])
    if head >= 0:
        _settle(book, head, edits)
    else:
        book.counts[_ABSENT] += 1


@inlined
def _take_from_oldest(book: _Book, head: int, weight: float) -> None:
    residue = min(weight, book.records[head]["weight"]) * RESIDUE
    while weight > residue and book.records[head]["newer"] != head:
        oldest = book.records[head]["newer"]
        weight -= book.records[oldest]["weight"]
        if weight >= -residue:
            _strike(book, oldest)
        else:
            _reweigh(book, oldest, -weight)


@inlined
def _key(source: int, target: int) -> int:
    return pair_key(min(source, target), max(source, target))


@inlined
def _is_plain(book: _Book, record: int) -> bool:
    """Whether nothing can single out this record, so that others of its kind may join it."""
    return bool(book.records[record]["edge"] < 0 and book.records[record]["time"] == np.inf)


@inlined
def _allocate(book: _Book) -> int:
    record = book.counts[_FREE]
    if record >= 0:
        book.counts[_FREE] = book.records[record]["newer"]
    else:
        record = book.counts[_USED]
        book.counts[_USED] += 1
    book.counts[_RECORDS] += 1
    book.records[record]["weight"] = 0.0
    return int(record)


@inlined
def _release(book: _Book, record: int) -> None:
    book.records[record]["head"], book.records[record]["newer"] = -1, book.counts[_FREE]
    book.counts[_FREE] = record
    book.counts[_RECORDS] -= 1


@inlined
def _open_pair(book: _Book, source: int, target: int) -> int:
    """The head of the pair, which is made if need be."""
    row = probe(book.heads, _key(source, target))
    if not book.heads[row, 0]:
        place = _allocate(book)
        head = book.records[place]
        head["source"], head["target"], head["head"], head["time"] = source, target, -1, 0.0
        head["older"] = head["newer"] = place
        book.heads[row, 0], book.heads[row, 1] = _key(source, target), place
        book.counts[_PAIRS] += 1
    return int(book.heads[row, 1])


@inlined
def _link(book: _Book, head: int, edge: int, at_front: bool) -> int:
    """A new record without weight, as the pair's newest or else its oldest."""
    records, place = book.records, _allocate(book)
    older = head if at_front else records[head]["older"]
    newer, record = records[older]["newer"], records[place]
    record["head"], record["older"], record["newer"] = head, older, newer
    record["edge"], record["time"] = edge, np.inf
    records[older]["newer"] = records[newer]["older"] = place
    if edge >= 0:
        book.record_of[edge] = place
    return place


@inlined
def _reweigh(book: _Book, place: int, weight: float) -> None:
    record = book.records[place]
    head = book.records[record["head"]]
    head["weight"] += weight - record["weight"]
    head["time"] = max(head["time"], head["weight"])
    record["weight"] = weight


@inlined
def _strike(book: _Book, place: int) -> None:
    record = book.records[place]
    _reweigh(book, place, 0.0)
    book.records[record["older"]]["newer"] = record["newer"]
    book.records[record["newer"]]["older"] = record["older"]
    if record["edge"] >= 0:
        book.record_of[record["edge"]] = -1
    _release(book, place)


@inlined
def _settle(book: _Book, place: int, edits: Edits) -> None:
    """Report the pair's weight, and close the pair if it has no records left."""
    head = book.records[place]
    if head["weight"] < head["time"] * 1e-4 or head["newer"] == head["older"]:
        head["weight"], record = 0.0, head["newer"]
        while record != place:
            head["weight"] += book.records[record]["weight"]
            record = book.records[record]["newer"]
        head["time"] = head["weight"]
    at = book.counts[_EDITS]
    edits.source[at], edits.target[at] = head["source"], head["target"]
    edits.weight[at] = head["weight"]
    book.counts[_EDITS] += 1
    if head["newer"] == place:
        erase(book.heads, probe(book.heads, _key(head["source"], head["target"])))
        book.counts[_PAIRS] -= 1
        _release(book, place)
