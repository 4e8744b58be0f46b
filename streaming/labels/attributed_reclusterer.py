"""An epoch of a graph whose nodes may have attributes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import numpy as np

from warmcut.core.methods.attributed import attributed
from warmcut.core.methods.attributed_search import COST
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.recluster import Start
from warmcut.streaming.graph.growing import GrowingGraph
from warmcut.streaming.labels.attributes import LiveAttributes
from warmcut.streaming.labels.membership import Membership
from warmcut.streaming.labels.reclusterer import Reclusterer

# The share of the rows that must change for this many or more to be reviewed whole. Fewer wait
# less, in proportion.
_WHOLE_AT, _MANY_ROWS = 0.04, 1 << 18
_SWEEPS = 4


class AttributedReclusterer(Reclusterer):
    """A `Reclusterer`, until a whole review finds attributes that deserve trust."""

    def __init__(
        self,
        graph: GrowingGraph,
        members: Membership,
        options: MethodOptions,
        changing: Callable[[], AbstractContextManager[None]],
        attributes: LiveAttributes,
    ) -> None:
        super().__init__(graph, members, options, changing)
        self._attributes = attributes

    def review_all(self, epoch: int) -> None:
        members, attributes = self._members, self._attributes
        if not attributes.table.count:
            super().review_all(epoch)
            return
        graph = self._graph.rows(self._graph.everyone())
        is_labelled = members.labels >= 0
        is_settled, is_pinned = is_labelled & ~members.provisional, is_labelled & members.pinned
        start = Start(np.where(is_settled | is_pinned, members.labels, -1), is_settled, is_pinned)
        options = replace(self._options, k=self.wanted())
        found = attributed(graph, attributes.table.rows, options, start)
        with self._changing():
            attributes.take(found, graph.degree.sum() / graph.entries if graph.entries else 1.0)
        if not attributes.are_trusted:
            with self._by_edges():
                super().review_all(epoch)
            return
        nodes = np.flatnonzero(is_labelled).astype(np.int32)
        # A number that no settled node had is a new cluster's, whoever has it now.
        numbers, places = np.unique(found.labels[nodes], return_inverse=True)
        is_new = ~np.isin(numbers, start.labels)
        numbers[is_new] = len(members.ids) + np.arange(np.count_nonzero(is_new))
        with self._changing():
            members.relabel(nodes, numbers[places])
            if members.next_id:
                members.name_new_clusters()
            members.recount()
            members.drift[:], members.unseen[:], members.changed, members.gathered = 0, 0, 0.0, 0.0
            attributes.fit_clusters()

    def _improve_locally(self, epoch: int) -> bool:
        members, attributes, count = self._members, self._attributes, self._attributes.table.count
        if not count:
            return super()._improve_locally(epoch)
        if not attributes.trust or attributes.changed_share >= _WHOLE_AT * min(
            count / _MANY_ROWS, 1
        ):
            return False
        if not attributes.are_trusted:
            with self._by_edges():
                return super()._improve_locally(epoch)
        nodes = members.changed_nodes()
        with self._changing():
            attributes.extend(nodes)
            for _ in range(_SWEEPS):
                nodes = np.unique(self._graph.rows(attributes.move(nodes, COST)).neighbours)
        return self.has_wanted_count() and not self.too_small().any()

    @contextmanager
    def _by_edges(self) -> Iterator[None]:
        """Modularity has no place for a node without edges, so those step out meanwhile."""
        members = self._members
        nodes = np.flatnonzero((members.labels >= 0) & (self._graph.degree == 0)).astype(np.int32)
        before = members.labels[nodes]
        try:
            members.release(nodes)
            yield
        finally:
            with self._changing():
                self._attributes.admit(nodes, before)
