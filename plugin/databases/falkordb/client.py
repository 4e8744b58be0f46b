"""Talking to FalkorDB: quoted names, errors in one line, and replies decoded in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec

from warmcut.core.base.errors import InputError
from warmcut.core.base.extras import needs_extra
from warmcut.databases.database import DatabaseError, checked_name
from warmcut.databases.remote import client as remote
from warmcut.databases.remote.client import Client, OverLimitError, Pages, Parameters

with needs_extra("falkordb"):
    import redis
    from falkordb import FalkorDB
    from falkordb.helpers import stringify_param_value

_STRING, _INTEGER, _BOOLEAN, _DOUBLE = range(2, 6)  # the types of a compact reply
_SCHEMES = "falkor://", "falkors://", "redis://", "rediss://", "unix://"
_CONNECT_SECONDS = 10
WITHIN = "id(n) >= $first AND id(n) < $last"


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
        parts = urlsplit(url)
        # The client would take the start of such a password for the port, and guess the host.
        if parts.scheme != "unix" and (not parts.hostname or "@" in parts.path + parts.fragment):
            raise ValueError
        redis.ConnectionPool.from_url(url.replace("falkor", "redis", url.startswith("falkor")))
    except ValueError:
        raise InputError(
            "FalkorDB's URL is malformed; name a host, and percent-encode its password"
        ) from None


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


class FalkorDBClient(Client):
    quote = staticmethod(quote)

    def __init__(self, graph: Any) -> None:
        if not hasattr(graph, "ro_query"):
            found = type(graph).__name__
            raise InputError(f"expected the result of FalkorDB.select_graph, not a {found}")
        self.graph = graph

    def ask(self, query: str, parameters: Parameters, *, write: bool = False) -> list[Any]:
        """No result-set limit can cut one row short.

        The client's own decoding takes longer than the query, so a list stays as the server's
        pairs of a type and a value.
        """
        header = "".join(f"{quote(k)}={stringify_param_value(v)} " for k, v in parameters.items())
        command = "GRAPH.QUERY" if write else "GRAPH.RO_QUERY", self.graph.name
        with plain_errors():
            reply = self.graph.execute_command(*command, f"CYPHER {header}{query}", "--compact")
            if isinstance(reply[-1], redis.RedisError):  # one that arose after the reply had begun
                raise reply[-1]
        if not reply[1]:
            raise DatabaseError("FalkorDB returns no rows at all, as its RESULTSET_SIZE is 0")
        return [value for _, value in reply[1][0]]

    def pages(self, labels: Sequence[str]) -> Pages:
        """Ranges of ids that cover all nodes, and skip the gaps that deletes have left."""
        query = "MATCH (n) WHERE id(n) >= $first WITH id(n) AS next LIMIT 1 RETURN min(next)"
        spans = [range(remote.BATCH)]
        while (first := self.ask(query, {"first": spans[-1].stop})[0]) is not None:
            spans.append(range(first, first + remote.BATCH))
        match = f"MATCH (n) WHERE {WITHIN} WITH n WHERE {self.has_label(labels)}"
        if len(labels) == 1:
            match = f"MATCH (n:{quote(labels[0])}) WHERE {WITHIN}"
        return Pages(self, match, spans, remote.first_and_last)

    def require_graph(self) -> None:
        with plain_errors():
            if not self.graph.execute_command("EXISTS", self.graph.name):
                raise InputError(f"FalkorDB has no graph named {self.graph.name!r}")

    def values(self, cells: Iterable[Any]) -> list[Any]:
        """What is no number, text or truth value stays a pair."""
        return [
            value if kind in (_STRING, _INTEGER) else _other_value(kind, value)
            for kind, value in remote.flattened(cells)
        ]

    def packed(self, expression: str) -> str:
        """One JSON text moves several times faster than a list does.

        Text cannot travel this way: the server's `toJSON` does not escape it.
        """
        return f"toJSON(collect({expression}))"

    def unpacked(self, cell: Any) -> list[Any]:
        return msgspec.json.decode(cell, type=list)


def _other_value(kind: int, value: Any) -> Any:
    if kind == _DOUBLE:
        return float(value)
    return value == "true" if kind == _BOOLEAN else (kind, value)
