"""Keeps a graph, its features and its labels in step.

A batch does only work of its own size. Whatever reads the whole graph waits for an epoch, or for
the first question that needs it.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from warmcut.adapters.attributes import ATTRIBUTES, Attributes
from warmcut.adapters.edges import DELETE_NODE
from warmcut.adapters.options import spellings
from warmcut.adapters.results.given import Given, check_pins
from warmcut.core.base.arrays import Flags, Offsets
from warmcut.core.base.errors import InputError, Option, TooLargeError
from warmcut.core.base.interrupts import uninterrupted
from warmcut.core.base.memory import require_memory, run_bytes
from warmcut.streaming.graph.batch import Batch
from warmcut.streaming.graph.growing import Changes
from warmcut.streaming.graph.ids import Ids
from warmcut.streaming.graph.settings import FLAT_ONLY, HIERARCHICAL, LiveSettings
from warmcut.streaming.graph.storage import addresses_are_free, joined
from warmcut.streaming.graph.store import EdgeStore
from warmcut.streaming.history import History
from warmcut.streaming.labels.attributed_reclusterer import AttributedReclusterer
from warmcut.streaming.labels.attributes import LiveAttributes
from warmcut.streaming.labels.events import CHANGE, Event
from warmcut.streaming.labels.levels import Levels
from warmcut.streaming.labels.membership import ABSENT, Membership
from warmcut.streaming.labels.mending import make_whole
from warmcut.streaming.labels.published import PublishedLabels
from warmcut.streaming.labels.tree import TreeReclusterer
from warmcut.streaming.labels.warm import WarmFeatures

# The peak memory that an edit and a new node take while they are applied.
_EDIT_BYTES, _NODE_BYTES = 250, 400
# Before the first epoch, the graph is clustered afresh when this share of it is new.
_AFRESH_AT = 1 / 3


class _Lock:
    """A reentrant lock, which lets no one at a state that a failure has left half changed."""

    def __init__(self) -> None:
        self._lock, self.failure = threading.RLock(), ""
        self.unfinished: Callable[[], None] | None = None  # a change that the next caller ends

    def __enter__(self) -> None:
        self._lock.acquire()
        if self.failure:
            self._lock.release()
            raise RuntimeError(
                f"a change of this live graph failed halfway ({self.failure}): load its last save"
            )
        if finish := self.unfinished:
            try:
                with uninterrupted():
                    self.unfinished = None
                    finish()
                    finish = None
            except BaseException:
                self.unfinished = finish
                self._lock.release()
                raise

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self, uninterrupted():
            try:
                yield
            except Exception as error:
                self.failure = repr(error)
                raise


class Engine:
    """The whole state of a `LiveClustering`. Whoever reads its parts holds `lock`."""

    def __init__(self, settings: LiveSettings) -> None:
        self.settings, self.lock, method = settings, _Lock(), settings.method
        self.store = EdgeStore(settings)
        graph = self._graph = self.store.graph
        changing = self.lock.changing
        self.features = WarmFeatures(graph, method.k, method.seed)
        self.members = Membership(graph, method.k, method.resolution)
        self.levels = Levels(graph, self.members, settings)
        self.attributes = LiveAttributes(graph, self.members, method.seed)
        self.reclusterer = (
            TreeReclusterer(graph, self.levels, settings.max_cluster_size, method, changing)
            if settings.hierarchical
            else AttributedReclusterer(graph, self.members, method, changing, self.attributes)
        )
        self.history = History(self.store, self.members, self.lock)
        self.published = PublishedLabels(self.store, self.levels)
        self.epoch = 0
        self.moved, self.churn = 0, 0.0
        self.events: list[Event] = []
        self.changed_clusters = np.zeros(0, CHANGE)
        self.stale = False  # the graph has changed since the last epoch
        self.reviewed = True  # its edges have not, since the labels were last reviewed
        self.has_new_settings = False  # no epoch has been made under them yet
        self.grow()

    def change(
        self,
        edit: Callable[[EdgeStore], Changes],
        edits: int,
        nodes: int = 0,
        batch: Batch | None = None,
    ) -> None:
        """Make about this many `edits`, with up to this many new `nodes`, or else none at all.

        Once it has begun it counts as made: if memory runs out, the next call ends it.
        """
        with self.lock:
            self._require_room(edits, nodes)
            resume = self.store.resumable(partial(self._keeping_attributes, edit, batch))
            finish = partial(self._finish, resume)
            with uninterrupted():
                try:
                    self._follow(resume())
                except BaseException as error:
                    self.lock.unfinished = finish
                    if not isinstance(error, MemoryError):
                        raise

    def apply(self, batch: Batch) -> None:
        with self.lock:
            if len(batch):
                self.change(lambda store: store.apply(batch), *self.store.work_of(batch), batch)

    def check_attributes(self, read: Attributes) -> Ids:
        """Returns their nodes. Hold the lock from here to `set_attributes`."""
        if self.settings.hierarchical:
            raise InputError("giving ", ATTRIBUTES, FLAT_ONLY, HIERARCHICAL)
        if read.nodes is None:
            raise InputError("the rows of a bare matrix need their nodes, as the first argument")
        self.attributes.table.check(read.rows, read.given)
        return self.store.ids_of(read.nodes)

    def set_attributes(self, ids: Ids, read: Attributes) -> None:
        def edit(store: EdgeStore) -> Changes:
            slots = store.add_nodes(ids)
            self.grow()
            had_rows[:] = had_rows or [self.attributes.table.row[slots] >= 0]
            self.attributes.set(slots, read.rows, read.given)
            self.stale, self.reviewed = True, False
            has_row = self.attributes.table.row[slots] >= 0
            return store.keep(np.unique(slots[has_row]), np.unique(slots[had_rows[0] & ~has_row]))

        had_rows: list[Flags] = []  # as the first run of the edit found it
        if count := len(read.given):
            self.change(edit, count, count)

    def refilter(self) -> None:
        with self.lock:
            self.features.refilter(self.store.nodes.keys)
            self.attributes.refilter()

    @contextmanager
    def reading_features(self) -> Iterator[None]:
        with self.lock:
            if self.features.is_overdue():
                self.refilter()
            yield

    def catch_up(self, ids: bool = True) -> None:
        """Call this, with the lock, before the clusters are read, perhaps with their `ids`."""
        if self.epoch:
            return
        if self._is_unclustered():
            self.reclusterer.review_all(self.epoch)
            self.reviewed = True
        if ids:
            self._name_first_clusters()

    def recluster(self) -> None:
        with self.lock:
            members = self.members
            if self.has_new_settings:
                members.changed = members.lately = self._graph.total_weight
            if self.has_new_settings or not (self.reviewed or self.epoch):
                self.reclusterer.review_all(self.epoch)
            elif not self.reviewed or self.reclusterer.too_small().any():
                self.reclusterer.improve(self.epoch)
            self.features.catch_up(self.store.nodes.keys, self.levels[-1].labels)
            with self.lock.changing():
                if not self.epoch:
                    self._name_first_clusters()
                    members.given[~members.pinned] = -1
                self.epoch += 1
                self.events, self.changed_clusters, self.moved = self.levels.commit_epoch(
                    self.epoch
                )
                self.churn = self.moved / max(members.members, 1)
                self.stale, self.reviewed, self.has_new_settings = False, True, False
                self._tidy(early=True)

    def follow_settings(self, saved: LiveSettings) -> None:
        """Go on from a state that had those settings. Its clusters last until the next epoch."""
        settings, members, store = self.settings, self.members, self.store
        if settings.hierarchical and members.pinned.any():
            raise InputError(Option("pinned"), FLAT_ONLY, HIERARCHICAL)
        if settings.hierarchical and self.attributes.table.count:
            raise InputError("giving ", ATTRIBUTES, FLAT_ONLY, HIERARCHICAL)
        check_pins(members.given[members.pinned], settings.method.k)
        if settings.nesting != saved.nesting:
            members.name_new_clusters()
            nodes = np.flatnonzero(self._graph.present()).astype(np.int32)
            leaves = members.names(nodes)[:, None]
            self.levels.adopt(nodes, leaves, members.provisional[nodes], members.next_id, False)
        members.resolution = settings.method.resolution
        self.features.last.overdue |= settings.method != saved.method
        self.has_new_settings = self.stale = True
        if settings.window != saved.window and (clock := store.clock) is not None:
            self.change(lambda _: store.advance(clock), store.expiring(clock))

    def start_from(self, initial: Any, pinned: Any) -> None:
        for name, labels in ("initial", initial), ("pinned", pinned):
            if labels is not None:
                self.give(Given.of(labels, name), name == "pinned")

    def give(self, given: Given, pinned: bool) -> None:
        """Take the user's labels. A cluster of -1 sets a pinned node free."""
        if self.settings.hierarchical:
            raise InputError(Option("pinned" if pinned else "initial"), FLAT_ONLY, HIERARCHICAL)
        with self.lock:
            nodes, clusters = self._with_twins(*given.spelled_out())
            members, k, ids = self.members, self.settings.method.k, self.store.ids_of(nodes)
            slots = self.store.nodes.find(ids)
            others = members.pinned.copy()
            others[slots[slots >= 0]] = False
            if pinned:
                check_pins(np.append(members.given[others], clusters), k)
            self._require_room(0, int(np.count_nonzero(slots < 0)))
            with self.lock.changing():
                slots = self.store.add_nodes(ids)
                self.grow()
                members.give(slots, clusters, pinned)
                if self._graph.edges:
                    self.stale, self.reviewed = True, False

    def adopt(
        self,
        ids: Ids,
        clusters: Offsets,
        provisional: Flags,
        epoch: int,
        next_cluster: int,
        settled: bool,
        paths: Offsets | None,
    ) -> None:
        """Take on labels that were published earlier, and label the other nodes by them."""
        with self.lock.changing():
            members, slots = self.members, self.store.add_nodes(ids)
            self.grow()
            if epoch:  # `initial` is for the first alone
                members.given[~members.pinned] = -1
            table = clusters[:, None] if paths is None else paths
            # A label with a path too few or too many is handed out again, as a provisional one is.
            is_other_kind = (paths is None) == self.settings.hierarchical
            self.published.adopt(slots, table, provisional | is_other_kind)
            is_current = 0 < epoch == self.epoch
            complete = self.levels.adopt(slots, table, provisional, next_cluster, is_current)
            self.attributes.admit(self._graph.everyone())
            self.levels.name_new_clusters()
            complete &= not (provisional | (members.names(slots) != clusters)).any()
            if paths is None and self.settings.hierarchical:  # so the next epoch starts afresh
                complete, members.lately = False, self._graph.total_weight
            self.reviewed = settled and complete and self.reclusterer.has_wanted_count()
            self.stale = not self.reviewed or self.has_new_settings
            self.epoch, self.events, self.moved, self.churn = epoch, [], 0, 0.0
            self.changed_clusters = np.zeros(0, CHANGE)

    def grow(self) -> None:
        """Give every part a row for each node."""
        for part in self.features, self.attributes, self.levels, self.published:
            part.grow(self.store.nodes.slots)

    def _with_twins(self, nodes: list[Any], clusters: Offsets) -> tuple[list[Any], Offsets]:
        """A file's pin for 0 is also one for "0". While that has not come, it shares its fate."""
        members, find = self.members, self.store.nodes.find
        if not members.pinned.any():
            return nodes, clusters
        slots = find(self.store.ids_of(nodes))
        rows = np.flatnonzero((slots >= 0) & members.pinned[slots]).tolist()
        pairs = [(row, twin) for row in rows for twin in spellings(nodes[row])[1:]]
        rows, twins = [row for row, _ in pairs], [twin for _, twin in pairs]
        found = find(self.store.ids_of(twins))
        is_twin = (found >= 0) & (members.given[found] == members.given[slots[rows]])
        is_twin &= ~self._graph.present(found)
        return [*compress(twins, is_twin), *nodes], np.append(clusters[rows][is_twin], clusters)

    def _is_unclustered(self) -> bool:
        """Until the first epoch there are no settled nodes for new ones to follow."""
        members = self.members
        if self.reviewed or members.settled_size.any():
            return False
        is_new = 0 < members.changed >= _AFRESH_AT * self._graph.total_weight
        is_new |= self.attributes.changed_share >= _AFRESH_AT
        return is_new or not self.reclusterer.has_wanted_count()

    def _name_first_clusters(self) -> None:
        """Ids are given as late as can be, so that they begin with 0, 1, 2, …"""
        with self.lock.changing():
            if not self.members.next_id:
                for level in self.levels:
                    level.tidy()
            self.levels.name_new_clusters()

    def _require_room(self, edits: int, nodes: int) -> None:
        needed, what = edits * _EDIT_BYTES + nodes * _NODE_BYTES, f"a change of {edits:,} rows"
        # Under a limit on addresses, even one row may make any array move.
        moving = needed + 2 * run_bytes(self.store.nodes.slots, self._graph.edges)
        try:
            np.empty(moving, np.uint8)
        except MemoryError:
            if not addresses_are_free():
                limit = f"about {moving / 1e9:,.2f} GB is needed, over this process's limit"
                raise TooLargeError(f"not enough memory for {what}: {limit}") from None
        require_memory(needed, what)

    def _keeping_attributes(
        self, edit: Callable[[EdgeStore], Changes], batch: Batch | None, store: EdgeStore
    ) -> Changes:
        """`edit`, after which a node with attributes has left only if `batch` deletes it."""
        changes, table = edit(store), self.attributes.table
        if not table.count:
            return changes
        self.grow()
        lost = changes.source[(changes.source == changes.target) & (changes.after == 0)]
        lost = np.unique(lost[table.row[lost] >= 0])
        if len(lost) and batch:
            rows = np.flatnonzero(batch.op == DELETE_NODE)
            deleted = [store.nodes.find(end.take(rows)) for end in (batch.source, batch.target)]
            lost = lost[~np.isin(lost, deleted)]
        return joined([changes, store.keep(lost, lost[:0])]) if len(lost) else changes

    def _finish(self, resume: Callable[[], Changes]) -> None:
        """The labels and features may see a change twice, so their sums are taken afresh."""
        self.store.reindex()
        changes = resume()
        self._graph.recount()
        for level in self.levels:
            make_whole(level, self.store.nodes.slots)
        self.levels.find_parents()
        self.features.last.overdue = True
        self._follow(changes)
        for level in self.levels:
            level.recount()

    def _follow(self, changes: Changes) -> None:
        self.history.record(changes)
        self.grow()
        self.stale |= bool((changes.before != changes.after).any())
        changes = self._graph.in_own_units(changes)
        is_edge = changes.source != changes.target
        self.reviewed &= not (is_edge & (changes.before != changes.after)).any()
        arrived = self.levels.follow(changes)
        self.attributes.follow(changes)
        self.features.follow(changes, arrived, self.store.nodes.keys, self.levels[-1].labels)
        if self.epoch or self.members.next_id:
            self.levels.name_new_clusters()
        self._tidy(early=False)

    def _tidy(self, early: bool) -> None:
        """Let go of what is no longer needed. An epoch does so `early`, to spare the batches."""
        store = self.store
        self.history.trim(1 if early else 2)
        store.log.drop_stale_expiries(0.5 if early else 1)
        if store.nodes.needs_sweep(early):
            known = self.published.outstanding() | (store.excluded > 0) | (self.members.given >= 0)
            store.nodes.sweep(self._graph.present() | known | (self.members.settled > ABSENT))
        store.edge_ids.reclaim(store.log.holds, 1 / 4 if early else 1 / 2)
