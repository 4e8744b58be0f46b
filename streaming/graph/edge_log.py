"""The rows behind each pair's weight, kept so that they can expire or be replaced by their id."""

from collections.abc import Iterator
from operator import call
from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.base.compiled import bare_kernel
from warmcut.streaming.graph.editing import Edits
from warmcut.streaming.graph.hashing import new_table, with_room
from warmcut.streaming.graph.heap import EXPIRY, count_until
from warmcut.streaming.graph.journal import Once
from warmcut.streaming.graph.log_records import (
    ABSENT,
    ARRIVALS,
    EDITS,
    EXPIRED,
    FREE,
    IS_ALONE,
    IS_HEAD,
    PAIRS,
    RECORD,
    RECORDS,
    ROWS,
    TIMED,
    USED,
    Log,
    Posted,
    SlotBatch,
    close_pair,
    ends,
    link,
    open_pair,
    post,
    prefetch_pair,
    row_of,
    schedule,
)
from warmcut.streaming.graph.storage import grown, joined, selected

_PART = 1 << 16


class PackedLog(NamedTuple):
    """Five columns of pairs, and four of their rows: pair after pair, and oldest first."""

    source: Indices
    target: Indices
    lengths: Indices
    total: Floats
    peak: Floats
    weight: Floats
    time: Floats
    arrival: Indices
    edge: Indices
    next_arrival: int


class EdgeLog:
    """Turns rows into the weights that their pairs should now have."""

    def __init__(self) -> None:
        records, record_of = np.zeros(0, RECORD), np.zeros(0, np.int32)
        self._log = Log(records, new_table(), record_of, np.zeros(0, EXPIRY), np.zeros(6, np.int64))
        self._log.counts[FREE] = -1

    def grow(self, edge_slots: int) -> None:
        self._log = self._log._replace(record_of=grown(self._log.record_of, edge_slots, fill=-1))

    def holds(self, slots: slice = slice(None)) -> Flags:
        """For the slot of each edge id, whether a row has that id."""
        return self._log.record_of[slots] >= 0

    def has(self, slots: Indices) -> Flags:
        """`holds`, for some slots. That of an unknown id is -1."""
        known = slots >= 0
        known[known] = self._log.record_of[slots[known]] >= 0
        return known

    def rows_of(self, source: int, target: int) -> Iterator[tuple[float, float, int]]:
        """The weight, the time and the id's slot of each row of a pair, oldest first."""
        records = self._log.records
        place = head = _find_pair(self._log, source, target)
        if head >= 0 and records[head]["head"] == IS_ALONE:
            yield records[head][["weight", "time", "edge"]].item()
            return
        while head >= 0 and (place := records[place]["newer"]) != head:
            yield records[place][["weight", "time", "edge"]].item()

    def expiring(self, cutoff: float) -> int:
        return count_until(self._log.expiry_heap, int(self._log.counts[TIMED]), cutoff)

    def post(self, rows: SlotBatch, replace: bool, once: Once = call) -> tuple[Edits, int, int]:
        """Enter `rows`. With `replace`, one without an id supersedes all others of its pair.

        Also returns the numbers of deletes that found nothing, and of rows that expired.
        """
        counts, count = np.zeros(4, np.int64), len(rows.op)
        parts: list[Edits] = []
        # In parts, as no one knows beforehand how many records will expire, or pairs be new.
        most = min(count, _PART)
        room = 2 * most + 64
        while not parts or counts[ROWS] < count:
            self._make_room(most, most)
            out, done = once(Posted.with_room, room), counts[ROWS]
            post(self._log, selected(rows, slice(done, done + most)), replace, out)
            parts.append(selected(out.edits, slice(out.counts[EDITS])))
            counts += out.counts
            room = min(2 * room, 4 * _PART)
        return joined(parts), int(counts[ABSENT]), int(counts[EXPIRED])

    def drop_stale_expiries(self, share: float) -> None:
        """Rebuild the heap if its entries for rows that are gone exceed this share of the rest."""
        if self._log.counts[TIMED] > (1 + share) * self._log.counts[RECORDS] + 1024:
            _refill_heap(self._log)

    def pack(self) -> PackedLog:
        counts = self._log.counts
        pairs = counts[PAIRS]
        rows = np.count_nonzero(self._log.records["head"][: counts[USED]] >= IS_ALONE)
        columns: list[Any] = [np.empty(pairs, kind) for kind in "iiidd"]
        columns += [np.empty(rows, kind) for kind in "ddii"]
        packed = PackedLog._make([*columns, int(counts[ARRIVALS])])
        _pack(self._log, packed)
        return packed

    def unpack(self, packed: PackedLog) -> None:
        """Fill an empty log."""
        self.grow(int(packed.edge.max(initial=-1)) + 1)
        self._make_room(len(packed.source), len(packed.edge))
        _unpack(self._log, packed)

    def _make_room(self, pairs: int, rows: int) -> None:
        log, counts = self._log, self._log.counts
        self._log = Log(
            grown(log.records, int(counts[RECORDS]) + pairs + rows + 2),
            with_room(log.heads, int(counts[PAIRS]) + pairs),
            log.record_of,
            grown(log.expiry_heap, int(counts[TIMED]) + rows),
            counts,
        )


@bare_kernel
def _find_pair(log: Log, source: int, target: int) -> int:
    row = row_of(log, source, target)
    return int(log.heads[row, 1]) if log.heads[row, 0] else -1


@bare_kernel
def _refill_heap(log: Log) -> None:
    log.counts[TIMED] = 0
    for place in range(log.counts[USED]):
        if log.records[place]["head"] >= IS_ALONE and log.records[place]["time"] < np.inf:
            schedule(log, place)


@bare_kernel
def _pack(log: Log, out: PackedLog) -> None:
    pair = row = 0
    for place in range(log.counts[USED]):
        head = log.records[place]
        if head["head"] not in (IS_HEAD, IS_ALONE):
            continue
        is_alone = head["head"] == IS_ALONE
        out.source[pair], out.target[pair] = ends(log, place)
        out.total[pair], out.peak[pair] = (
            head["weight"],
            head["weight"] if is_alone else head["time"],
        )
        first, at = row, place if is_alone else head["newer"]
        while row == first or at != place:
            record = log.records[at]
            out.weight[row], out.time[row] = record["weight"], record["time"]
            out.arrival[row], out.edge[row] = record["source"], record["edge"]
            row, at = row + 1, place if is_alone else record["newer"]
        out.lengths[pair], pair = row - first, pair + 1


@bare_kernel
def _unpack(log: Log, packed: PackedLog) -> None:
    first, log.counts[ARRIVALS] = 0, packed.next_arrival
    for pair in range(len(packed.source)):
        prefetch_pair(log, packed.source, packed.target, pair)
        head = open_pair(log, packed.source[pair], packed.target[pair])
        log.records[head]["weight"] = packed.total[pair]
        log.records[head]["time"] = packed.peak[pair]
        for row in range(first, first + packed.lengths[pair]):
            place = link(log, head, packed.edge[row], False)
            record = log.records[place]
            record["weight"], record["time"] = packed.weight[row], packed.time[row]
            record["source"] = packed.arrival[row]
            if packed.time[row] < np.inf:
                schedule(log, place)
        close_pair(log, head)
        first += packed.lengths[pair]
