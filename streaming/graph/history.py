"""The graph as it was when a result was handed out, without a copy at that time."""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.streaming.graph.editing import Edits
from warmcut.streaming.graph.growing import Changes, GrowingGraph, PackedGraph
from warmcut.streaming.graph.storage import joined, selected

# What a batch's own arrays and their headers take, in edits.
_BATCH_OVERHEAD = 32


class _Era:
    """The changes since some results were handed out. It lives only as long as one of them."""

    def __init__(self) -> None:
        self.log: list[Changes] = []
        self.length = 0
        self.end: PackedGraph | None = None  # a copy of the graph after the last change in the log


class History:
    """Logs changes while anyone holds a result, and undoes them if a result needs its graph.

    A log that has outgrown the graph is closed with one copy, which all its results share.
    """

    def __init__(self, graph: GrowingGraph, lock: AbstractContextManager[object]) -> None:
        self._graph, self._lock = graph, lock
        self._era: Callable[[], _Era | None] = lambda: None

    def record(self, changes: Changes) -> None:
        if (era := self._era()) is None:
            return
        era.log.append(changes)
        era.length += len(changes.source) + _BATCH_OVERHEAD
        if era.length > self._graph.edges + len(self._graph.degree):
            era.end, self._era = self._graph.pack(), lambda: None

    def mark(self, nodes: Indices) -> Callable[[], Adjacency]:
        """A function that returns the present graph on `nodes`, whenever it is called."""
        era = self._era() or _Era()
        self._era, first = weakref.ref(era), len(era.log)

        def rewound() -> Adjacency:
            with self._lock:
                later = era.log[first:]
                if not later:
                    return self._graph.as_given.subgraph(nodes)
                packed = era.end or self._graph.pack()
            graph = GrowingGraph()
            graph.unpack(packed)
            undo = selected(joined(later), np.arange(sum(len(part.source) for part in later))[::-1])
            graph.apply(
                Edits(undo.source, undo.target, undo.before, np.ones(len(undo.source), np.bool_))
            )
            return graph.as_given.subgraph(nodes)

        return rewound
