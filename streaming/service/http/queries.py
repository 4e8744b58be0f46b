"""Questions about nodes and clusters, as the HTTP port and its page ask them."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from warmcut.adapters.options import node_text
from warmcut.streaming.live import LiveClustering

Query = Mapping[str, str]

_MOST_SIMILAR = 1_000
_MOST_MEMBERS = 1_000_000


class QueryError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def label(live: LiveClustering, query: Query) -> dict[str, Any]:
    node = _node(live, query)
    (path,) = live.paths([node]).tolist()
    found = {"node": node, "cluster": path[-1], "epoch": live.epoch}
    return found | {"path": path * (path[-1] >= 0)} if live.settings.hierarchical else found


def similar(live: LiveClustering, query: Query) -> dict[str, Any]:
    node = _node(live, query)
    found = live.similar(node, _number(query, "n", 10, 1, _MOST_SIMILAR))
    clusters = live.labels([other for other, _ in found]).tolist()
    nearest = [
        {"node": node_text(other), "similarity": float(cosine), "cluster": cluster}
        for (other, cosine), cluster in zip(found, clusters, strict=True)
    ]
    return {"node": node, "similar": nearest}


def features(live: LiveClustering, query: Query) -> dict[str, Any]:
    node = _node(live, query)
    return {"node": node, "features": live.features([node])[0].tolist()}


def members(live: LiveClustering, query: Query) -> dict[str, Any]:
    cluster = _number(query, "cluster", None, 0, 2**62)
    size = live.sizes(every_level=True).get(cluster)
    if size is None:
        raise QueryError(HTTPStatus.NOT_FOUND, f"there is no cluster {cluster}")
    nodes = live.members(cluster, _number(query, "limit", 1_000, 1, _MOST_MEMBERS))
    found = {"cluster": cluster, "size": size, "members": [node_text(node) for node in nodes]}
    if live.settings.hierarchical:
        path = live.paths(nodes[:1]).ravel().tolist()
        found["path"] = path[: path.index(cluster) + 1] if cluster in path else []  # it just ended
    return found


def _node(live: LiveClustering, query: Query) -> str:
    if "node" not in query:
        raise QueryError(HTTPStatus.BAD_REQUEST, "say which node: ?node=ID")
    if query["node"] not in live:
        raise QueryError(HTTPStatus.NOT_FOUND, f"there is no node {query['node']}")
    return query["node"]


def _number(query: Query, name: str, default: int | None, least: int, most: int) -> int:
    text = query.get(name, str(default))
    if not (text.isdecimal() and least <= int(text) <= most):
        raise QueryError(HTTPStatus.BAD_REQUEST, f"{name} must be a number from {least} to {most}")
    return int(text)
