"""The graph and its labels as they were when a result was handed out, with no copy at that time."""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np

from warmcut.adapters.columns import Column
from warmcut.adapters.graph import Graph
from warmcut.core.base.arrays import Indices, Offsets
from warmcut.streaming.graph.editing import Edits
from warmcut.streaming.graph.growing import Changes, GrowingGraph, PackedGraph
from warmcut.streaming.graph.storage import grown, joined, selected
from warmcut.streaming.graph.store import EdgeStore
from warmcut.streaming.labels.membership import ABSENT, Membership

# What a batch's own arrays and their headers take, in edits.
_BATCH_OVERHEAD = 32


class _Era:
    """The changes since some results were handed out. It lives only as long as one of them."""

    def __init__(self) -> None:
        self.edits: list[Changes] = []
        self.relabelled: list[tuple[Indices, Offsets]] = []  # nodes, and what they showed before
        self.length = 0
        self.end: tuple[PackedGraph, Offsets] | None = None  # copies, after the last of those


class History:
    """Logs changes while anyone holds a result, and undoes them when a result is read."""

    def __init__(
        self, store: EdgeStore, members: Membership, lock: AbstractContextManager[object]
    ) -> None:
        self.store, self._members, self.lock = store, members, lock
        self.shown = np.zeros(0, np.int64)  # each node's cluster id in the latest result
        self._since_shown = members.watch()
        self._era: Callable[[], _Era | None] = lambda: None

    def record(self, changes: Changes) -> None:
        if era := self._era():
            era.edits.append(changes)
            era.length += len(changes.source) + _BATCH_OVERHEAD

    def trim(self, share: float) -> None:
        """Close a log that has outgrown this share of the graph, with a copy for its results."""
        era, graph = self._era(), self.store.graph
        if era and era.length > share * (graph.edges + len(graph.degree)):
            era.end, self._era = (graph.pack(), self.shown.copy()), lambda: None

    def mark(self, slots: Indices | None = None) -> "Moment":
        """The nodes that are present, or else those in `slots`."""
        era, nodes = self._era() or _Era(), self._since_shown.take()
        self.shown = grown(self.shown, len(self._members.labels), ABSENT)
        now = np.where(self.store.graph.present(nodes), self._members.names(nodes), ABSENT)
        differs = now != self.shown[nodes]
        if len(nodes := nodes[differs]) and self._era():
            era.relabelled.append((nodes, self.shown[nodes]))
            era.length += len(nodes)
        self.shown[nodes], self._era = now[differs], weakref.ref(era)
        return Moment(self, era, slots)


class Moment:
    """The present, for as long as it is held."""

    def __init__(self, history: History, era: _Era, slots: Indices | None) -> None:
        self._history, self._era, self._slots = history, era, slots
        self._edits, self._relabelled = len(era.edits), len(era.relabelled)
        self._ids, self._excluded = history.store.nodes.all_ids(), history.store.excluded_slots

    @cached_property
    def _labelled(self) -> tuple[Indices, Offsets]:
        with self._history.lock:
            shown = (self._era.end[1] if self._era.end else self._history.shown).copy()
            for nodes, before in reversed(self._era.relabelled[self._relabelled :]):
                shown[nodes] = before
        slots = np.flatnonzero(shown != ABSENT) if self._slots is None else self._slots
        slots = slots.astype(np.int32)
        return slots, shown if len(slots) == len(shown) else shown[slots]

    def labels(self) -> Offsets:
        return self._labelled[1]

    def nodes(self) -> Column:
        return self._ids.take(self._labelled[0]).to_column()

    def graph(self) -> Graph:
        slots, graph = self._labelled[0], self._history.store.graph
        ignored = self._ids.take(np.intersect1d(self._excluded, slots)).to_list()
        with self._history.lock:
            if not (later := self._era.edits[self._edits :]) and not self._era.end:
                return Graph(graph.as_given.subgraph(slots), self.nodes(), ignored)
            packed = self._era.end[0] if self._era.end else graph.pack()
        graph = GrowingGraph()
        graph.unpack(packed)
        if later:
            undo = selected(joined(later), np.arange(sum(len(part.source) for part in later))[::-1])
            graph.apply(
                Edits(undo.source, undo.target, undo.before, np.ones(len(undo.source), np.bool_))
            )
        return Graph(graph.as_given.subgraph(slots), self.nodes(), ignored)
