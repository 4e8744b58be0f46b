"""Talking to Neo4j: quoted names, errors in one line, and transactions that the driver repeats."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from warmcut.core.base.arrays import Offsets
from warmcut.core.base.errors import InputError
from warmcut.core.base.extras import needs_extra
from warmcut.databases.database import DatabaseError, checked_name
from warmcut.databases.remote.client import (
    Client,
    OverLimitError,
    Pages,
    Parameters,
    batches,
    first_and_last,
    flattened,
)

with needs_extra("neo4j"):
    import neo4j
    from neo4j.exceptions import DriverError, Neo4jError

# The labels of the outbox's own nodes, which are no part of any graph.
READER, CHANGE = "WarmcutReader", "WarmcutChange"

_SCHEMES = [f"{scheme}{tls}" for scheme in ("neo4j", "bolt") for tls in ("", "+s", "+ssc")]
_SHARES = 1024
_CONNECT_SECONDS = 10

# The driver logs every warning, and this query's is only the answer to a question.
_ASKS_FOR_WARNING = "RETURN 1 AS warmcut"
logging.getLogger("neo4j.notifications").addFilter(
    lambda record: _ASKS_FOR_WARNING not in record.getMessage()
)


def quote(name: str) -> str:
    """A label, type or property as an identifier.

    Neo4j decodes \\uXXXX before it parses, so a backslash could spell the closing backtick.
    """
    return "`" + checked_name(name).replace("\\", "\\u005C").replace("`", "``") + "`"


def check_url(url: str) -> None:
    """The driver would guess a missing host, ignore a database, and show a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_bare = parts.path in ("", "/") and "@" not in url and "password" not in parts.query
        if parts.scheme in _SCHEMES and parts.hostname and parts.port != 0 and is_bare:
            return
    raise InputError(
        f"Neo4j's URL must be SCHEME://HOST[:PORT], with no user, password or database, and with "
        f"one of the schemes {', '.join(_SCHEMES)}"
    )


def open_driver(url: str, user: str, password: str | None) -> neo4j.Driver:
    """It connects when it is first used. Without a password, it does not log in."""
    check_url(url)
    with plain_errors():
        return neo4j.GraphDatabase.driver(
            url,
            auth=None if password is None else (user, password),
            connection_timeout=_CONNECT_SECONDS,
            telemetry_disabled=True,
        )


@contextmanager
def connected(url: str, user: str, password: str | None, database: str | None) -> Iterator[Any]:
    """A driver that has reached the server. A transaction would try that for 30 s."""
    with open_driver(url, user, password) as driver:
        Neo4jClient(driver, database).ping()
        yield driver


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (Neo4jError, DriverError) as error:
        raise _plain(error) from error


def _plain(error: Neo4jError | DriverError) -> DatabaseError:
    if isinstance(error, DriverError):
        cause: BaseException = error
        while isinstance(group := cause.__cause__, BaseExceptionGroup):  # one for each address
            cause = group.exceptions[-1]
        return DatabaseError(f"Neo4j: {' '.join(str(cause).split())}")
    if "missing key `scheme`" in str(error.message):
        return DatabaseError(f"Neo4j asks for a password, and none was given ({error.code})")
    is_over = any(word in str(error.code) for word in ("Memory", "TransactionTimedOut"))
    text = f"Neo4j: {' '.join(str(error.message).split())} ({error.code})"
    return (OverLimitError if is_over else DatabaseError)(text)


@dataclass(frozen=True)
class Neo4jClient(Client):
    driver: Any
    database: str | None
    before_commit: Callable[[], None] = lambda: None

    quote = staticmethod(quote)

    def __post_init__(self) -> None:
        if not isinstance(self.driver, neo4j.Driver):
            found = type(self.driver).__name__
            raise InputError(f"expected the result of neo4j.GraphDatabase.driver, not a {found}")
        if self.database is not None:
            checked_name(self.database)

    @contextmanager
    def session(self, notify: Any = "OFF") -> Iterator[neo4j.Session]:
        """It sees what the driver's `execute_query` has written, also in a cluster.

        The driver would log notifications, such as of `id` and of a property that is new.
        """
        with (
            plain_errors(),
            self.driver.session(
                database=self.database,
                bookmark_manager=self.driver.execute_query_bookmark_manager,
                notifications_min_severity=notify,
            ) as session,
        ):
            yield session

    def ping(self) -> None:
        """The driver does not repeat this query, so a lost connection raises `DatabaseError`."""
        with self.session() as session:
            session.run("RETURN 1").consume()

    def ask(self, query: str, parameters: Parameters, *, write: bool = False) -> list[Any]:
        def work(transaction: neo4j.ManagedTransaction) -> list[Any]:
            try:
                (row,) = transaction.run(query, parameters).values()
            except Neo4jError as error:
                if isinstance(plain := _plain(error), OverLimitError):
                    raise plain from error  # or the driver would try the same again
                raise
            if write:
                self.before_commit()
            return row

        with self.session() as session:
            return session.execute_write(work) if write else session.execute_read(work)

    def pages(self, labels: Sequence[str]) -> Pages:
        """Neo4j cannot seek a range of ids, so one scan lists them."""
        query = (
            f"MATCH (n) WHERE {self.has_label(labels)} AND {in_share('n')} RETURN collect(id(n))"
        )
        (cells,) = self.shares().columns(query, {})
        return self.pages_of(np.sort(self.numbers(cells)), labels)

    def pages_of(self, ids: Offsets, labels: Sequence[str]) -> Pages:
        """Those of these nodes that are there, and have one of the labels."""
        match = "UNWIND $ids AS wanted MATCH (n) WHERE id(n) = wanted"
        match += f" WITH n WHERE {self.has_label(labels)}"
        spans = batches(len(ids)) or [range(0)]
        return Pages(self, match, spans, lambda span: {"ids": ids[span.start : span.stop].tolist()})

    def shares(self) -> Pages:
        """One page, for a query with `in_share`. It is halved if the server's limits demand."""
        return Pages(self, "", [range(_SHARES)], first_and_last)

    @contextmanager
    def holding_ids(self) -> Iterator["Neo4jClient"]:
        """Neo4j gives out no id again while a transaction that may have seen it is open.

        So one is kept open, and a write commits only if that one has lasted.
        """

        def check() -> None:
            try:
                held.run("RETURN 1").consume()
            except (Neo4jError, DriverError) as error:
                raise DatabaseError(
                    "Neo4j has restarted or timed out since the graph was read, so its ids may "
                    "name other nodes now; run again, or give a key"
                ) from error

        with self.session() as session:
            held = session.begin_transaction()
            try:
                held.run("RETURN 1").consume()
                yield replace(self, before_commit=check)
            finally:
                with suppress(Neo4jError, DriverError):
                    held.close()

    def names(self, procedure: str, column: str) -> list[str]:
        return [name for name in super().names(procedure, column) if name not in (READER, CHANGE)]

    def once_had(self, pattern: str) -> bool:
        """Neo4j lists the names that are in use, and warns of those that it has never seen."""
        with self.session("WARNING") as session:
            summary = session.run(f"EXPLAIN MATCH {pattern} {_ASKS_FOR_WARNING}").consume()
        return not any(status.is_notification for status in summary.gql_status_objects)

    def has_label(self, labels: Sequence[str]) -> str:
        return super().has_label(labels) if labels else f"NOT (n:{READER} OR n:{CHANGE})"

    def require_graph(self) -> None:
        """Neo4j creates no database unasked."""

    def values(self, cells: Iterable[Any]) -> list[Any]:
        return flattened(cells)

    def packed(self, expression: str) -> str:
        return f"collect({expression})"

    def unpacked(self, cell: list[Any]) -> list[Any]:
        return cell


def is_node(value: object) -> bool:
    return isinstance(value, neo4j.graph.Node)


def in_share(node: str) -> str:
    return f"$first <= coalesce(id({node}), 0) % {_SHARES} < $last"
