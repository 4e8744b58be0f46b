"""Talking to FalkorDB: quoted names, errors in one line, and work cut to fit its time-out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from warmcut.core.base.errors import InputError
from warmcut.core.base.extras import needs_extra
from warmcut.databases.database import DatabaseError, checked_name

with needs_extra("falkordb"):
    import redis
    from falkordb import FalkorDB
    from falkordb.helpers import stringify_param_value

Result = TypeVar("Result")

BATCH = 5_000  # nodes in a page or a write, during which other writers wait

_STRING, _INTEGER, _BOOLEAN, _DOUBLE = range(2, 6)  # the types of a compact reply
_SCHEMES = "falkor://", "falkors://", "redis://", "rediss://", "unix://"
_CONNECT_SECONDS = 10


class OverLimitError(DatabaseError):
    """A query that the server stopped for its time or memory. A write is rolled back."""


def quote(name: str) -> str:
    """A label, type or property as an identifier."""
    if "`" in checked_name(name):
        raise InputError(f"FalkorDB has no way to quote the backtick in the name {name!r}")
    return f"`{name}`"


def check_url(url: str) -> None:
    # The message leaves the URL out, as it may hold a password.
    if not url.startswith(_SCHEMES):
        raise InputError(f"FalkorDB's URL must begin with one of {', '.join(_SCHEMES)}")
    try:
        redis.ConnectionPool.from_url(url.replace("falkor", "redis", url.startswith("falkor")))
    except ValueError:
        raise InputError("FalkorDB's URL is malformed; percent-encode its password") from None


def connect(url: str, answer_seconds: float | None = None) -> Any:
    """A `falkordb.FalkorDB`, which waits `answer_seconds` for each reply."""
    check_url(url)
    with plain_errors():
        return FalkorDB.from_url(
            url,
            socket_connect_timeout=_CONNECT_SECONDS,
            socket_timeout=answer_seconds,
            socket_keepalive=True,
        )


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        over = "Query timed out" in str(error) or "mem consumption exceeded" in str(error)
        raise (OverLimitError if over else DatabaseError)(f"FalkorDB: {error}") from error


def ask(graph: Any, query: str, parameters: dict[str, Any], *, write: bool = False) -> list[Any]:
    """The one row of a query that aggregates, which no result-set limit can cut short.

    The client's own decoding takes longer than the query, so a list stays as the server's
    pairs of a type and a value.
    """
    header = "".join(f"{quote(name)}={stringify_param_value(v)} " for name, v in parameters.items())
    command = "GRAPH.QUERY" if write else "GRAPH.RO_QUERY"
    with plain_errors():
        reply = graph.execute_command(command, graph.name, f"CYPHER {header}{query}", "--compact")
        if isinstance(reply[-1], redis.RedisError):  # one that arose after the reply had begun
            raise reply[-1]
    if not reply[1]:
        raise DatabaseError("FalkorDB returns no rows at all, as its RESULTSET_SIZE is 0")
    return [value for _, value in reply[1][0]]


def decoded(pairs: list[Any]) -> list[Any]:
    """A list from `ask` as Python values. What is no number, text or truth value stays a pair."""
    return [
        value if kind in (_STRING, _INTEGER) else _other_value(kind, value) for kind, value in pairs
    ]


def _other_value(kind: int, value: Any) -> Any:
    if kind == _DOUBLE:
        return float(value)
    return value == "true" if kind == _BOOLEAN else (kind, value)


def require_graph(graph: Any) -> None:
    """A write would create a graph whose name is mistyped."""
    with plain_errors():
        if not graph.execute_command("EXISTS", graph.name):
            raise InputError(f"FalkorDB has no graph named {graph.name!r}")


def names(graph: Any, procedure: str, column: str) -> list[str]:
    """The labels, relationship types or properties that a graph knows of."""
    query = f"CALL {procedure}() YIELD {column} RETURN collect({column})"
    return decoded(ask(graph, query, {})[0])


def in_halves(work: Callable[[range], Result], span: range) -> list[Result]:
    """The result of `work` on `span`, or on as many parts of it as the server's limits demand."""
    try:
        return [work(span)]
    except OverLimitError:
        if len(span) == 1:
            raise
    middle = len(span) // 2
    return in_halves(work, span[:middle]) + in_halves(work, span[middle:])


def batches(count: int) -> list[range]:
    return [range(first, min(first + BATCH, count)) for first in range(0, count, BATCH)]
