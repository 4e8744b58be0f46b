"""Asking a server for columns, in pages that are cut to fit its limits.

Every query aggregates its rows into one, which moves many times faster than a record for each.
"""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.progress import report
from warmcut.databases.database import DatabaseError, EdgeRows

Result = TypeVar("Result")
Parameters = dict[str, Any]
Returning = Callable[[str], list[Any]]
"""Completes a query with aggregates, and gives their columns: one cell for each page."""

BATCH = 5_000  # nodes in a page or a write, during which other writers may wait
_READERS = 2  # pages in flight: the server works on one while another is sent and decoded


class OverLimitError(DatabaseError):
    """A query that the server stopped for its time or memory. A write is rolled back."""


class Client(ABC):
    """One graph of a server, and that server's dialect of Cypher."""

    @abstractmethod
    def quote(self, name: str) -> str:
        """A label, type or property as an identifier."""

    @abstractmethod
    def ask(self, query: str, parameters: Parameters, *, write: bool = False) -> list[Any]:
        """The cells of a query's one row. Raises `DatabaseError`."""

    @abstractmethod
    def pages(self, labels: Sequence[str]) -> "Pages":
        """The nodes that have one of these labels, or all nodes."""

    @abstractmethod
    def require_graph(self) -> None:
        """Raise `InputError` if a write would create the graph, as its name is mistyped."""

    @abstractmethod
    def values(self, cells: Iterable[Any]) -> list[Any]:
        """The values of a plain `collect`."""

    @abstractmethod
    def packed(self, expression: str) -> str:
        """The quickest aggregate for numbers."""

    @abstractmethod
    def unpacked(self, cell: Any) -> list[Any]:
        """The values of `packed`. It may raise ValueError if they are not finite numbers."""

    def numbers(self, cells: Iterable[Any], kind: str = "q") -> NDArray[Any]:
        """A `packed` column of integers, or of floats for "d". Raises ValueError or TypeError."""
        return np.concatenate([np.asarray(array(kind, self.unpacked(cell))) for cell in cells])

    def names(self, procedure: str, column: str) -> list[str]:
        """The labels, relationship types or properties that the graph knows of."""
        query = f"CALL {procedure}() YIELD {column} RETURN collect({column})"
        return self.values(self.ask(query, {}))

    def once_had(self, pattern: str) -> bool:
        """Whether a label or type that `names` leaves out was in use before."""
        return False

    def has_label(self, labels: Sequence[str]) -> str:
        """The condition that the node `n` has one of these labels, if any are given."""
        return f"({' OR '.join(f'n:{self.quote(label)}' for label in labels) or 'true'})"

    def edges(self, returning: Returning, weight: str | None, order: str | None = None) -> EdgeRows:
        """The rows of a query that binds the nodes `source` and `target`. A null weight is 1.

        With `order`, there is one row for each value of that, and they are sorted by it.
        """
        columns = ", ".join(map(self.packed, filter(None, ["id(source)", "id(target)", order])))
        weights = None
        if weight is None:
            found = returning(columns)
        else:
            *found, cells = returning(f"{columns}, {self.packed(f'coalesce({weight}, 1)')}")
            try:
                weights = self.numbers(cells, "d")
            except (TypeError, ValueError):  # as they are, so that the error can name the edge
                *found, cells = returning(f"{columns}, collect(coalesce({weight}, 1))")
                weights = np.fromiter(self.values(cells), object)
        source, target, *ranks = map(self.numbers, found)
        rows = np.unique(ranks[0], return_index=True)[1] if ranks else slice(None)
        return EdgeRows(source[rows], target[rows], None if weights is None else weights[rows])


@dataclass(frozen=True)
class Pages:
    """`match` binds `n` to each node of a page, given the parameters `bounds(span)`.

    Paging by id costs nothing for the pages before, as SKIP does, and misses no row when others
    are deleted meanwhile.
    """

    client: Client
    match: str
    spans: Sequence[range]
    bounds: Callable[[range], Parameters]

    def returning(self, aggregates: str) -> list[Any]:
        return self.columns(f"{self.match} RETURN {aggregates}", {})

    def columns(self, query: str, parameters: Parameters) -> list[Any]:
        """Run a query on each page. Each column has one cell a page."""

        def page(span: range) -> list[Any]:
            return self.client.ask(query, parameters | self.bounds(span))

        rows: list[list[Any]] = []
        with ThreadPoolExecutor(_READERS) as pool:
            for done, answers in enumerate(pool.map(partial(in_halves, page), self.spans), 1):
                rows += answers
                report("reading", done / len(self.spans))
        return list(zip(*rows, strict=True))


def first_and_last(span: range) -> Parameters:
    return {"first": span.start, "last": span.stop}


def flattened(cells: Iterable[Any]) -> list[Any]:
    return list(chain.from_iterable(cells))


def in_halves(work: Callable[[range], Result], span: range) -> list[Result]:
    """The result of `work` on `span`, or on as many parts of it as the server's limits demand."""
    try:
        return [work(span)]
    except OverLimitError:
        if len(span) <= 1:
            raise
    middle = len(span) // 2
    return in_halves(work, span[:middle]) + in_halves(work, span[middle:])


def batches(count: int) -> list[range]:
    return [range(first, min(first + BATCH, count)) for first in range(0, count, BATCH)]
