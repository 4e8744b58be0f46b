"""Reading a FalkorDB graph in pages: ranges of node ids, each answered in one row."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.progress import report
from warmcut.databases.database import EdgeRows
from warmcut.falkordb.client import BATCH, ask, decoded, in_halves

_READERS = 2  # pages in flight: the server works on one while another is sent and decoded


class Pages:
    """Paging by id costs nothing for the pages before, as SKIP does, and misses no row when
    others are deleted meanwhile."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph

    def columns(self, query: str, parameters: dict[str, Any] | None = None) -> list[Any]:
        """Run a query on each range `$first <= id < $last`. Each column has one value a page."""

        def page(ids: range) -> list[Any]:
            bounds = {"first": ids.start, "last": ids.stop}
            return ask(self._graph, query, (parameters or {}) | bounds)

        rows: list[list[Any]] = []
        with ThreadPoolExecutor(_READERS) as pool:
            for done, answers in enumerate(pool.map(partial(in_halves, page), self._ranges), 1):
                rows += answers
                report("reading", done / len(self._ranges))
        return list(zip(*rows, strict=True))

    @cached_property
    def _ranges(self) -> list[range]:
        """Ranges that cover all nodes, and skip the gaps that deletes have left."""
        query = "MATCH (n) WHERE id(n) >= $first WITH id(n) AS next LIMIT 1 RETURN min(next)"
        ranges = [range(BATCH)]
        while (first := ask(self._graph, query, {"first": ranges[-1].stop})[0]) is not None:
            ranges.append(range(first, first + BATCH))
        return ranges


def within(variable: str) -> str:
    """The condition that a node is on the page."""
    return f"id({variable}) >= $first AND id({variable}) < $last"


def packed(expression: str) -> str:
    """Numbers as one JSON text, which moves several times faster than a list does.

    Text cannot travel this way: the server's `toJSON` does not escape it.
    """
    return f"toJSON(collect({expression}))"


def unpacked(pages: Any, kind: type = int) -> NDArray[Any]:
    """Raises msgspec.DecodeError unless all the packed values are finite numbers of that kind."""
    lists = map(msgspec.json.Decoder(list[kind]).decode, pages)  # type: ignore[valid-type]
    return np.concatenate([np.fromiter(each, np.dtype(kind), len(each)) for each in lists])


def read_edges(
    returning: Callable[[str], list[Any]], weight: str | None = None, order: str | None = None
) -> EdgeRows:
    """The rows of a query that binds the nodes `source` and `target`. A null weight is 1.

    `returning` completes that query with aggregates, and gives their columns. Weighted rows are
    sorted by `order`.
    """
    ends = f"{packed('id(source)')}, {packed('id(target)')}"
    if weight is None:
        return EdgeRows(*map(unpacked, returning(ends)))
    numbers = f"{ends}, {packed(order)}" if order else ends
    *columns, pages = returning(f"{numbers}, {packed(f'coalesce({weight}, 1)')}")
    try:
        weights = unpacked(pages, float)
    except msgspec.DecodeError:  # read them as they are, so that the error can name the edge
        *columns, pages = returning(f"{numbers}, collect(coalesce({weight}, 1))")
        weights = np.fromiter(values(pages), object)
    source, target, *ranks = map(unpacked, columns)
    rows = np.argsort(ranks[0]) if ranks else slice(None)
    return EdgeRows(source[rows], target[rows], weights[rows])


def values(pages: Any) -> list[Any]:
    """The values of a plain `collect`."""
    return decoded(list(chain(*pages)))
