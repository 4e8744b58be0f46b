"""A table of the clusters, for people to read."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warmcut.adapters.graph import Graph, Hub
from warmcut.adapters.options import node_text
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.community.scores import Labels, Totals, ids_and_places

_SHOWN = 20
_HEADINGS = "cluster", "size", "conductance", "top members", "neighbours"


class ClusterRow(NamedTuple):
    cluster: int
    size: int
    conductance: float
    top_members: list[Any]  # by their weight inside the cluster
    neighbours: list[int]  # other clusters, by the weight that joins them to this one


@dataclass(frozen=True)
class Summary:
    """`rows` has every cluster, largest first. Printing shows the first twenty."""

    rows: list[ClusterRow]
    hubs: list[Hub]

    def to_arrow(self) -> pa.Table:
        rows = (row._replace(top_members=[*map(node_text, row.top_members)]) for row in self.rows)
        return pa.Table.from_pylist([row._asdict() for row in rows])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: int) -> ClusterRow:
        return self.rows[place]

    def __repr__(self) -> str:
        table = [_HEADINGS, *self._cells()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        pattern = "{:>%d}  {:>%d}  {:>%d}  {:<%d}  {:<%d}" % tuple(widths)  # noqa: UP031
        return "\n".join([*(pattern.format(*cells).rstrip() for cells in table), *self._notes()])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        rows = row("th", _HEADINGS) + "".join(row("td", cells) for cells in self._cells())
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        return f"<table>{rows}</table>{notes}"

    def _cells(self) -> list[tuple[str, ...]]:
        return [
            (
                str(row.cluster),
                f"{row.size:,}",
                f"{row.conductance:.3f}",
                ", ".join(map(_short, row.top_members)),
                ", ".join(map(str, row.neighbours)),
            )
            for row in self.rows[:_SHOWN]
        ]

    def _notes(self) -> list[str]:
        notes = [f"… and {len(self) - _SHOWN:,} more clusters"] if len(self) > _SHOWN else []
        return [*notes, describe_hubs(self.hubs)] if self.hubs else notes


def describe_hubs(hubs: Sequence[Hub]) -> str:
    listed = (f"{_short(hub.node)} ({hub.neighbours:,}, {hub.share:.1%})" for hub in hubs)
    return f"Top hubs (neighbours, share of all nodes): {', '.join(listed)}"


def summarise(graph: Graph, labels: Labels, totals: Totals, top: int) -> Summary:
    from scipy.sparse import csr_array

    k, places = len(totals.ids), ids_and_places(labels)[1]
    nodes = np.flatnonzero(places >= 0)
    member = csr_array((np.ones(len(nodes)), (nodes, places[nodes])), shape=(graph.n, k))
    pull = graph.to_scipy() @ member  # the weight from each node to each cluster
    inside = pull.multiply(member).sum(axis=1)[nodes]
    between = (member.T @ pull).tocoo()
    across = between.row != between.col

    best, member_bounds = _heaviest(places[nodes], inside, k, top)
    members = graph.ids.take(nodes[best])
    best, bounds = _heaviest(between.row[across], between.data[across], k, top)
    neighbours = totals.ids[between.col[across][best]].tolist()
    rows = map(
        ClusterRow,
        totals.ids.tolist(),
        totals.size.tolist(),
        totals.conductance().tolist(),
        (members[first:last] for first, last in pairwise(member_bounds)),
        (neighbours[first:last] for first, last in pairwise(bounds)),
    )
    return Summary(sorted(rows, key=lambda row: -row.size), graph.hubs())


def _heaviest(groups: Indices, weights: Floats, count: int, top: int) -> tuple[Any, list[int]]:
    """The places of each group's `top` largest weights, group by group, and the groups' bounds."""
    order = np.lexsort((-weights, groups))
    sizes = np.bincount(groups, minlength=count)
    rank = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return order[rank < top], [0, *np.minimum(sizes, top).cumsum().tolist()]


def _short(node: Any) -> str:
    text = node_text(node)
    text = text if text.isprintable() else repr(text)
    return text if len(text) <= 24 else text[:23] + "…"
