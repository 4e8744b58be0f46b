"""Slots 0, 1, 2, … for ids that come and go."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.arrays import Flags, Indices, Keys, Offsets
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.noise import mix
from warmcut.core.base.simd import prefetch
from warmcut.streaming.graph.hashing import (
    Table,
    add,
    erase,
    following,
    home,
    new_table,
    short_key,
    with_room,
)
from warmcut.streaming.graph.ids import ENTRY, MISSING, OBJECT, TEXT, Bytes, Entries, Ids
from warmcut.streaming.graph.objects import from_plain, to_plain
from warmcut.streaming.graph.storage import copied, grown

_AHEAD = 16
_SAMPLE = 256
# The slots that `reclaim` looks at for each new id. About one in as many is held in vain.
_LOOKS = 32


class _Index(NamedTuple):
    table: Table
    entries: Entries
    text: Bytes
    by_text: bool  # whether ids with the same text are one, whatever their form


class PackedIds(NamedTuple):
    """The id in each slot. The texts of those that have one follow each other."""

    form: Bytes
    number: Offsets
    length: Indices
    text: Bytes
    objects: list[Any]  # pairs of a serial number and an id as JSON
    next_serial: int
    sweep_at: int


class IdTable:
    """Gives each id a slot, and reuses the slots of ids that are no longer needed."""

    def __init__(self, by_text: bool) -> None:
        self.entries = np.zeros(0, ENTRY)
        self.text = np.zeros(0, np.uint8)
        self.keys = np.zeros(0, np.uint64)  # a hash of each slot's id
        self.table = new_table()
        self.free = np.zeros(0, np.int32)
        self.next_serial = 0
        self.sweep_at = 0  # the ids at which to `sweep`, or the slot at which to `reclaim`
        self._by_text = by_text
        self._taken, self._dead_text = 0, 0
        # Kernels cannot hash other Python objects, so each stands for a serial number.
        self._serials: dict[Hashable, int] = {}
        self._objects: dict[int, Hashable] = {}

    @property
    def slots(self) -> int:
        return len(self.entries)

    def needs_sweep(self, early: bool) -> bool:
        """Whether enough ids have come since the last sweep to pay for another, or half as many."""
        return self.slots - len(self.free) > self.sweep_at - early * (self.slots // 8)

    def all_ids(self) -> Ids:
        """By slot. Later changes to the table leave alone the ids that it holds now."""
        return Ids(self.entries, self.text, self._objects)

    def ids(self, slots: Indices | Offsets) -> Ids:
        return self.all_ids().take(slots)

    def find(self, ids: Ids) -> Indices:
        """The slot of each id, or -1."""
        return self._look_up(self._with_serials(ids), ids.text)[0]

    def new_among(self, *columns: Ids) -> int:
        """About how many distinct ids the table lacks, from a sample of their hashes."""
        sample = []
        for ids in columns:
            slots, keys = self._look_up(self._with_serials(ids), ids.text)
            sample.append(keys[(slots < 0) & (keys < 2**64 // _SAMPLE)])
        return _SAMPLE * len(np.unique(np.concatenate(sample)))

    def add(self, ids: Ids) -> Indices:
        """The slot of each id, which is made if need be; -1 where the id is missing."""
        for value in ids.objects.values():
            if value not in self._serials:
                serial, self.next_serial = self.next_serial, self.next_serial + 1
                self._objects[serial], self._serials[value] = value, serial
        entries = self._with_serials(ids)
        slots, keys = self._look_up(entries, ids.text)
        unknown = np.flatnonzero(slots < 0)
        unknown = unknown[entries["form"][unknown] != MISSING]
        # In pieces, so that an id that repeats does not reserve room each time.
        piece = max(1 << 16, self.slots // 4)
        for first in range(0, len(unknown), piece):
            rows = unknown[first : first + piece]
            slots[rows] = self._insert(entries.take(rows), ids.text, keys[rows])
        return slots

    def sweep(self, needed: Flags) -> None:
        """Forget the ids in all slots but the `needed` ones."""
        gone = np.flatnonzero(~needed & (self.entries["form"] != MISSING)).astype(np.int32)
        if len(gone):
            self.entries, self._objects = copied(self.entries), dict(self._objects)
            self._release(gone)
            self._pack_text(0)
            self.free = np.flatnonzero(~needed).astype(np.int32)
        self.sweep_at = self.slots - len(self.free) + self.slots // 4 + 64

    def reclaim(self, needed: Callable[[slice], Flags], dead_text: float) -> None:
        """Sweep a few slots for each new id, in place, which does not spare `all_ids`.

        The text is packed when that of forgotten ids exceeds the share `dead_text` of it.
        """
        taken, self._taken = self._taken, 0
        if len(self.free) < taken:
            first = self.sweep_at if self.sweep_at < self.slots else 0
            part = slice(first, first + _LOOKS * taken)
            is_gone = ~needed(part) & (self.entries["form"][part] != MISSING)
            self._release(gone := np.flatnonzero(is_gone).astype(np.int32) + np.int32(first))
            self.free, self.sweep_at = np.sort(np.append(self.free, gone)), part.stop
        self._pack_text(dead_text)

    def pack(self) -> PackedIds:
        entries, text, _ = Ids(self.entries, self.text, {}).packed()
        form, length = entries["form"].astype(np.uint8), entries["length"].copy()
        number = np.where(form < TEXT, entries["number"], 0)
        objects = [[serial, to_plain(value)] for serial, value in self._objects.items()]
        return PackedIds(form, number, length, text, objects, self.next_serial, self.sweep_at)

    def unpack(self, packed: PackedIds) -> None:
        form, length = packed.form, packed.length
        self.entries = grown(np.zeros(0, ENTRY), len(form))
        self.entries["form"], self.entries["length"] = form, length
        self.entries["number"] = np.where(form < TEXT, packed.number, np.cumsum(length) - length)
        self.text = copied(packed.text)
        self.next_serial, self.sweep_at = packed.next_serial, packed.sweep_at
        self._objects = {serial: from_plain(plain) for serial, plain in packed.objects}
        self.reindex()

    def reindex(self) -> None:
        """Work out all that follows from the ids themselves."""
        form = self.entries["form"]
        self.keys = grown(np.zeros(0, np.uint64), len(form))
        self.free = np.flatnonzero(form == MISSING).astype(np.int32)
        used = np.flatnonzero(form != MISSING).astype(np.int32)
        self.table = with_room(new_table(), len(used))
        _index_all(self._index(), used, self.keys)
        self._serials = {value: serial for serial, value in self._objects.items()}

    def _release(self, gone: Indices) -> None:
        ids = self.ids(gone)
        _forget(self.table, self.keys, gone)
        self.entries[gone], self.keys[gone] = 0, 0
        self._dead_text += int(ids.entries["length"].sum())
        for serial in ids.objects:
            del self._serials[self._objects.pop(serial)]

    def _pack_text(self, dead: float) -> None:
        if self._dead_text > dead * len(self.text):
            entries, text, _ = self.all_ids().packed()
            self.entries, self.text, self._dead_text = copied(entries), copied(text), 0

    def _with_serials(self, ids: Ids) -> Entries:
        if not ids.objects:
            return ids.entries
        entries = ids.entries.copy()
        rows = np.flatnonzero(entries["form"] == OBJECT)
        values = [ids.objects[number] for number in entries["number"][rows].tolist()]
        entries["number"][rows] = [self._serials.get(value, -1) for value in values]
        return entries

    def _look_up(self, entries: Entries, text: Bytes) -> tuple[Indices, Keys]:
        slots, keys = np.empty(len(entries), np.int32), np.empty(len(entries), np.uint64)
        _look_up(self._index(), entries, text, keys, slots)
        return slots, keys

    def _insert(self, entries: Entries, text: Bytes, keys: Keys) -> Indices:
        count, used, filled = len(entries), self.slots, len(self.text)
        fresh = np.arange(used, used + max(count - len(self.free), 0), dtype=np.int32)
        offered = np.concatenate([self.free[:count], fresh])
        self.table = with_room(self.table, used - len(self.free) + count)
        self.entries = grown(self.entries, used + len(fresh))
        self.keys = grown(self.keys, used + len(fresh))
        self.text = grown(self.text, filled + int(entries["length"].sum()))
        slots = np.empty(count, np.int32)
        taken, filled = _insert(self._index(), entries, text, keys, offered, filled, slots)
        used += max(taken - len(self.free), 0)
        self.entries, self.keys, self.text = (
            self.entries[:used],
            self.keys[:used],
            self.text[:filled],
        )
        self.keys[slots] = keys
        self.free, self._taken = self.free[taken:], self._taken + taken
        return slots

    def _index(self) -> _Index:
        return _Index(self.table, self.entries, self.text, self._by_text)


@inlined
def _hash(entry: Any, text: Bytes, by_text: bool) -> np.uint64:
    word = mix(np.uint64(0 if by_text else entry["form"]))
    if entry["form"] < TEXT:
        return mix(word ^ np.uint64(entry["number"])) | np.uint64(1)
    for at in range(entry["number"], entry["number"] + entry["length"]):
        word = (word ^ np.uint64(text[np.uint64(at)])) * np.uint64(0x100000001B3)
    return mix(word) | np.uint64(1)


@inlined
def _holds(index: _Index, slot: int, entry: Any, text: Bytes) -> bool:
    held = index.entries[slot]
    if held["length"] != entry["length"] or not (index.by_text or held["form"] == entry["form"]):
        return False
    if entry["form"] < TEXT:
        return bool(held["number"] == entry["number"] and held["form"] == entry["form"])
    for offset in range(entry["length"]):
        if index.text[held["number"] + offset] != text[entry["number"] + offset]:
            return False
    return True


@inlined
def _row_of(index: _Index, entry: Any, text: Bytes, key: int) -> int:
    """The row of the table that holds the id, or else the free row where it belongs."""
    table = index.table
    row = home(table, key)
    while table[row, 0] and not (
        table[row, 0] == key and _holds(index, table[row, 1], entry, text)
    ):
        row = following(table, row)
    return row


@bare_kernel
def _look_up(index: _Index, entries: Entries, text: Bytes, keys: Keys, slots: Indices) -> None:
    table, last = index.table, len(entries) - 1
    for at in range(len(entries)):
        keys[at] = _hash(entries[at], text, index.by_text)
    for at in range(len(entries)):
        prefetch(table, 2 * home(table, short_key(keys[min(at + 2 * _AHEAD, last)])))
        prefetch(index.entries, table[home(table, short_key(keys[min(at + _AHEAD, last)])), 1])
        row = _row_of(index, entries[at], text, short_key(keys[at]))
        slots[at] = table[row, 1] if table[row, 0] else -1


@bare_kernel
def _insert(
    index: _Index,
    entries: Entries,
    text: Bytes,
    keys: Keys,
    offered: Indices,
    filled: int,
    slots: Indices,
) -> tuple[int, int]:
    """Returns how many of the offered slots were taken, and how much of the text is filled."""
    table, taken = index.table, 0
    for at, entry in enumerate(entries):
        prefetch(table, 2 * home(table, short_key(keys[min(at + _AHEAD, len(keys) - 1)])))
        row = _row_of(index, entry, text, short_key(keys[at]))
        if not table[row, 0]:
            table[row, 0], table[row, 1] = short_key(keys[at]), offered[taken]
            held = index.entries[offered[taken]]
            held["form"], held["length"] = entry["form"], entry["length"]
            held["number"] = filled if entry["form"] >= TEXT else entry["number"]
            for offset in range(entry["length"]):
                index.text[filled + offset] = text[entry["number"] + offset]
            filled += entry["length"]
            taken += 1
        slots[at] = table[row, 1]
    return taken, filled


@bare_kernel
def _index_all(index: _Index, slots: Indices, keys: Keys) -> None:
    """Hash the ids in `slots`, which all differ, and enter them in the table."""
    for slot in slots:
        keys[slot] = _hash(index.entries[slot], index.text, index.by_text)
    for at, slot in enumerate(slots):
        prefetch(
            index.table,
            2 * home(index.table, short_key(keys[slots[min(at + _AHEAD, len(slots) - 1)]])),
        )
        add(index.table, short_key(keys[slot]), slot)


@bare_kernel
def _forget(table: Table, keys: Keys, slots: Indices) -> None:
    for slot in slots:
        row = home(table, short_key(keys[slot]))
        while table[row, 1] != slot:
            row = following(table, row)
        erase(table, row)
