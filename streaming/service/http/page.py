"""The status page. It has no script, and every text on it is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any
from urllib.parse import urlencode

from warmcut.streaming.labels.events import Event
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.http import queries
from warmcut.streaming.service.http.metrics import Monitor
from warmcut.streaming.service.http.queries import Query, QueryError

_TEMPLATE = Template((files(__package__) / "status.html").read_text("utf-8"))
_CLUSTERS_SHOWN = 20
_MEMBERS_SHOWN = 100
_WIDTH, _HEIGHT = 400, 90
_CHANGE_HEADS = "Epoch", "Cluster", "Nodes", "Joined", "Left", "Weight inside"


def status_page(monitor: Monitor, query: Query) -> bytes:
    stats, epochs = monitor.live.stats(), list(monitor.epochs)
    figures = {
        "epoch": stats.epoch,
        "nodes": stats.nodes,
        "edges": stats.edges,
        "clusters": stats.k,
        "edges a second": round(monitor.edges_per_second),
        "lag": monitor.lag,
        "rejected": monitor.counts["rejected_records"],
    }
    return _TEMPLATE.substitute(
        refresh="" if query else '<meta http-equiv="refresh" content="10">',
        state="ready" if monitor.is_ready else "not ready",
        role=f' <span class="role">{monitor.role}</span>' if monitor.role else "",
        figures="".join(
            f"<div><b>{'?' if n is None else f'{n:,}'}</b>{name}</div>"
            for name, n in figures.items()
        ),
        asked=escape(query.get("node", "")),
        answer=_answer(monitor.live, query),
        quality=_chart(epochs, "modularity", ".3f"),
        churn=_chart(epochs, "churn", ".1%"),
        sizes=_sizes(monitor.live.sizes()),
        events=_table(["Epoch", "Event", "Nodes", "Moved"], map(_event, monitor.events.top())),
        changes=_table(_CHANGE_HEADS, map(_change, monitor.changes.top())),
    ).encode()


def _answer(live: LiveClustering, query: Query) -> str:
    try:
        if "node" in query:
            found = queries.label(live, query)
            rows = map(_similar_row, queries.similar(live, query)["similar"])
            node, cluster = _link("node", found["node"]), _link("cluster", found["cluster"])
            table = _table(["Similar node", "Cluster", "Similarity"], rows)
            return f"<p>{node} is in cluster {cluster}{_within(found)}.</p>{table}"
        if "cluster" in query:
            found = queries.members(live, {"limit": str(_MEMBERS_SHOWN), **query})
            nodes = ", ".join(_link("node", node) for node in found["members"])
            more = ", …" if found["size"] > len(found["members"]) else ""
            name = f"Cluster {found['cluster']}{_within(found)}"
            return f"<p>{name} has {found['size']:,} nodes: {nodes}{more}</p>"
    except QueryError as error:
        return f"<p>{escape(str(error))}</p>"
    return ""


def _within(found: dict[str, Any]) -> str:
    return "".join(f" in {_link('cluster', above)}" for above in found.get("path", [])[-2::-1])


def _similar_row(near: dict[str, Any]) -> list[str]:
    return [*(_link(kind, near[kind]) for kind in ("node", "cluster")), f"{near['similarity']:.3f}"]


def _chart(epochs: Sequence[Event], name: str, style: str) -> str:
    if not epochs:
        return "<p>No epoch yet.</p>"
    values = [epoch[name] for epoch in epochs]
    low, high = min(0, *values), max(values)
    step, scale = _WIDTH / max(1, len(values) - 1), _HEIGHT / ((high - low) or 1)
    line = values * 2 if len(values) == 1 else values
    points = " ".join(
        f"{i * step:.1f},{(high - y) * scale if high else _HEIGHT:.1f}" for i, y in enumerate(line)
    )
    return (
        f'<svg viewBox="-2 -4 {_WIDTH + 4} {_HEIGHT + 8}" role="img" aria-label="{name} by epoch">'
        f'<path d="M0,0H{_WIDTH}M0,{_HEIGHT}H{_WIDTH}"/><polyline points="{points}"/></svg>'
        f"<small>Epochs {epochs[0]['epoch']} to {epochs[-1]['epoch']}, on a scale from "
        f"{low:{style}} to {high:{style}}. Now <b>{values[-1]:{style}}</b>.</small>"
    )


def _sizes(sizes: dict[int, int]) -> str:
    largest = sorted(sizes.items(), key=lambda item: -item[1])[:_CLUSTERS_SHOWN]
    bar = '<i style="width:{:.1%}"></i>'.format
    rows = ([_link("cluster", name), f"{n:,}", bar(n / largest[0][1])] for name, n in largest)
    hidden = len(sizes) - len(largest)
    more = f"<small>And {hidden:,} smaller.</small>" if hidden else ""
    return _table(["Cluster", "Nodes", ""], rows) + more


def _event(event: Event) -> list[str]:
    what = f"{event['type']}: cluster {_link('cluster', event['cluster'])}"
    for word in event.keys() & {"from", "into"}:
        others = (_link("cluster", cluster) for cluster in event[word][:_CLUSTERS_SHOWN])
        what += f" {word} {', '.join(others)}"
    return [str(event["epoch"]), what, f"{event['size']:,}", f"{event['moved']:,}"]


def _change(row: Event) -> list[str]:
    counts = (f"{row[name]:,}" for name in ("size", "joined", "left"))
    cluster = _link("cluster", row["cluster"])
    return [str(row["epoch"]), cluster, *counts, f"{row['weight_change']:+,.6g}"]


def _link(kind: str, name: object) -> str:
    return f'<a href="/?{urlencode({kind: name})}"><bdi>{escape(str(name))}</bdi></a>'


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows)
    return f"<table><tr><th>{'<th>'.join(heads)}{body}</table>" if body else "<p>None yet.</p>"
