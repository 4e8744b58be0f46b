"""Keeps a graph, its features and its labels in step."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from warmcut.adapters.graph import Graph
from warmcut.adapters.results.clustering import Clustering
from warmcut.core.base.arrays import Flags, Indices, Offsets
from warmcut.core.base.interrupts import uninterrupted
from warmcut.streaming.graph.growing import Changes
from warmcut.streaming.graph.history import History
from warmcut.streaming.graph.settings import Settings
from warmcut.streaming.graph.storage import Stored
from warmcut.streaming.graph.store import EdgeStore
from warmcut.streaming.labels.membership import Membership
from warmcut.streaming.labels.published import Handouts
from warmcut.streaming.labels.reclusterer import Reviewer
from warmcut.streaming.labels.warm import WarmFeatures


class Engine(Stored):
    """The whole state of a `LiveClustering`. Its caller holds `lock`."""

    def __init__(self, settings: Settings, lock: AbstractContextManager[object]) -> None:
        self._settings = settings
        self.store = EdgeStore(settings)
        graph = self._graph = self.store.graph
        self._history = History(graph, lock)
        self.features = WarmFeatures(graph, settings.k, settings.seed)
        self.members = Membership(graph, settings.k, settings.resolution)
        self.reviewer = Reviewer(graph, self.features, self.members, settings)
        self.handouts = Handouts(self.store, self.members)
        self.epoch = 0
        self.moved, self.churn = 0, 0.0
        self.events: list[dict[str, Any]] = []
        self.stale = False  # the graph has changed since the last epoch
        self.reviewed = True  # its edges have not, since the labels were last reviewed
        self._grow()

    def change(self, edit: Callable[[EdgeStore], Changes]) -> None:
        """Edit the graph, and bring the features and the labels up to date.

        The long steps come last. If one is interrupted, a later call makes up for it.
        """
        members, features, first_new = self.members, self.features, 0
        try:
            with uninterrupted():
                first_new = self._follow(edit(self.store))
            if refilter := features.needs_refiltering():
                features.refilter(self.store.nodes.keys)
            # Until the first epoch there are no settled nodes, whose labels new ones could follow.
            if self.epoch == 0 and (refilter or not self.reviewer.has_wanted_count()):
                labels = self.reviewer.fresh_labels()
                with uninterrupted():
                    members.replace(labels)
                    self.reviewed = True
        finally:
            members.name_new_clusters(first_new)

    def recluster(self) -> None:
        labels = self.members.labels
        if self.features.needs_refiltering():  # after an interrupt
            self.features.refilter(self.store.nodes.keys)
        if not self.reviewed:
            self.features.catch_up(self.store.nodes.keys, labels)
            labels = self.reviewer.improved_labels()
        with uninterrupted():
            events, self.moved = self.members.settle(labels)
            self.churn = self.moved / max(self.members.members, 1)
            self.epoch += 1
            self.events = [{"type": event["type"], "epoch": self.epoch} | event for event in events]
            self.stale, self.reviewed = False, True

    def clustering(self) -> Clustering:
        """The labels as they are now, with the means to recover the graph as it is now."""
        slots = np.flatnonzero(self._graph.present()).astype(np.int32)
        ids, adjacency = self.store.nodes.ids(slots), self._history.mark(slots)
        ignored = self.store.nodes.ids(slots[self.store.barred[slots] > 0])
        return Clustering(
            self.members.names(slots),
            lambda: Graph(adjacency(), ids.to_column(), ignored.to_list()),
            nodes=ids.to_column,
            events=[] if self.stale else self.events,
        )

    def adopt(self, slots: Indices, clusters: Offsets, provisional: Flags, settled: bool) -> None:
        """Take on labels that were published earlier, and label the other nodes by them."""
        self._grow()
        self.handouts.adopt(slots, clusters, provisional)
        usable = (clusters >= 0) & (self._graph.degree[slots] > 0)
        unplaced = self.members.adopt(slots[usable], clusters[usable], provisional[usable])
        self.members.name_new_clusters(self.members.place(unplaced, unplaced[:0]))
        complete = not len(unplaced) and not provisional.any() and (usable | (clusters < 0)).all()
        self.reviewed = settled and bool(complete) and self.reviewer.has_wanted_count()
        self.stale = not self.reviewed
        self.events, self.moved, self.churn = [], 0, 0.0

    def _follow(self, changes: Changes) -> int:
        """The local steps. Returns the number of the first cluster that may have no id yet."""
        members, features, nodes = self.members, self.features, self.store.nodes
        self._history.record(changes)
        self._grow()
        effective = changes.before != changes.after
        self.stale |= bool(effective.any())
        self.reviewed &= not (effective & (changes.source != changes.target)).any()
        due, arrived = features.note(changes), members.note(changes)
        first_new = members.place(arrived, due)
        self.handouts.note(arrived)
        if not features.needs_refiltering():
            features.update(due, arrived, nodes.keys, members.labels)
        if nodes.needs_sweep:
            known = self.handouts.outstanding() | (self.store.barred > 0)
            nodes.sweep(self._graph.present() | known)
        return first_new

    def _grow(self) -> None:
        if self.store.nodes.slots > len(self.members.labels):
            for part in self.features, self.members, self.handouts:
                part.grow(self.store.nodes.slots)
