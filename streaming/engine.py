"""Keeps a graph, its features and its labels in step."""

import threading
from collections.abc import Callable

from warmcut.core.base.arrays import Flags, Offsets
from warmcut.core.base.interrupts import uninterrupted
from warmcut.core.community.scores import cluster_totals
from warmcut.streaming.graph.growing import Changes
from warmcut.streaming.graph.history import History
from warmcut.streaming.graph.ids import Ids
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.graph.store import EdgeStore
from warmcut.streaming.labels.membership import Membership
from warmcut.streaming.labels.overlap import Event
from warmcut.streaming.labels.published import PublishedLabels
from warmcut.streaming.labels.reclusterer import Reclusterer
from warmcut.streaming.labels.warm import WarmFeatures


class Engine:
    """The whole state of a `LiveClustering`. Whoever reads its parts holds `lock`."""

    def __init__(self, settings: LiveSettings) -> None:
        self.settings, self.lock, method = settings, threading.RLock(), settings.method
        self.store = EdgeStore(settings)
        graph = self._graph = self.store.graph
        self.history = History(graph, self.lock)
        self.features = WarmFeatures(graph, method.k, method.seed)
        self.members = Membership(graph, method.k, method.resolution)
        self.reclusterer = Reclusterer(graph, self.features, self.members, method)
        self.published = PublishedLabels(self.store, self.members)
        self.epoch = 0
        self.moved, self.churn = 0, 0.0
        self.events: list[Event] = []
        self.stale = False  # the graph has changed since the last epoch
        self.reviewed = True  # its edges have not, since the labels were last reviewed
        self._modularity = (-1, 0.0)  # when it was measured, and its value
        self.grow()

    def change(self, edit: Callable[[EdgeStore], Changes]) -> None:
        """Edit the graph, and bring the features and the labels up to date.

        The long steps come last. If one is interrupted, a later call makes up for it.
        """
        with self.lock:
            first_new = 0
            try:
                with uninterrupted():
                    first_new = self._follow(edit(self.store))
                if refilter := self.features.needs_refiltering():
                    self.refilter()
                # Until the first epoch there are no settled nodes for new ones to follow.
                if self.epoch == 0 and (refilter or not self.reclusterer.has_wanted_count()):
                    labels = self.reclusterer.fresh_labels()
                    with uninterrupted():
                        self.members.replace(labels)
                        self.reviewed = True
            finally:
                self.members.name_new_clusters(first_new)

    def refilter(self) -> None:
        with self.lock:
            self.features.refilter(self.store.nodes.keys)

    def recluster(self) -> None:
        with self.lock:
            labels = self.members.labels
            if self.features.needs_refiltering():  # after an interrupt
                self.refilter()
            if not self.reviewed:
                self.features.catch_up(self.store.nodes.keys, labels)
                labels = self.reclusterer.improved_labels()
            labels = self.reclusterer.without_small_clusters(labels)
            with uninterrupted():
                events, self.moved = self.members.commit_epoch(labels)
                self.churn = self.moved / max(self.members.members, 1)
                self.epoch += 1
                self.events = [
                    {"type": each["type"], "epoch": self.epoch} | each for each in events
                ]
                self.stale, self.reviewed = False, True

    def adopt(
        self,
        ids: Ids,
        clusters: Offsets,
        provisional: Flags,
        epoch: int,
        next_cluster: int,
        settled: bool,
    ) -> None:
        """Take on labels that were published earlier, and label the other nodes by them."""
        with self.lock, uninterrupted():
            members, slots = self.members, self.store.add_nodes(ids)
            self.grow()
            self.published.adopt(slots, clusters, provisional)
            usable = (clusters >= 0) & (self._graph.degree[slots] > 0)
            next_id = max(next_cluster, int(clusters.max(initial=-1)) + 1)
            unplaced = members.adopt(slots[usable], clusters[usable], provisional[usable], next_id)
            members.name_new_clusters(members.place(unplaced, unplaced[:0]))
            complete = not (len(unplaced) or provisional.any() or (clusters[~usable] >= 0).any())
            self.reviewed = settled and complete and self.reclusterer.has_wanted_count()
            self.stale = not self.reviewed
            self.epoch, self.events, self.moved, self.churn = epoch, [], 0, 0.0

    def modularity(self) -> float:
        """Of the labels, as of the first call since they were last reviewed."""
        if self._modularity[0] != (when := self.epoch + self.reclusterer.reviews):
            totals = cluster_totals(self._graph.adjacency, self.members.labels)
            self._modularity = when, totals.modularity()
        return self._modularity[1]

    def grow(self) -> None:
        """Give every part a row for each node."""
        for part in self.features, self.members, self.published:
            part.grow(self.store.nodes.slots)

    def _follow(self, changes: Changes) -> int:
        """The local steps. Returns the number of the first cluster that may have no id yet."""
        members, features, nodes = self.members, self.features, self.store.nodes
        self.history.record(changes)
        self.grow()
        self.stale |= bool((changes.before != changes.after).any())
        changes = self._graph.in_own_units(changes)
        is_edge = changes.source != changes.target
        self.reviewed &= not (is_edge & (changes.before != changes.after)).any()
        due, arrived = features.note(changes), members.note(changes)
        first_new = members.place(arrived, due)
        self.published.note(arrived)
        if not features.needs_refiltering():
            features.update(due, arrived, nodes.keys, members.labels)
        if nodes.needs_sweep:
            known = self.published.outstanding() | (self.store.excluded > 0)
            nodes.sweep(self._graph.present() | known)
        return first_new
