"""What the files in format1/ are asked, by the release that wrote them and by the tests alike.

Only documented calls are used. The answers are on record, so the questions must not change.
"""

import json
from dataclasses import asdict
from pathlib import Path

FOLDER = Path(__file__).with_name("format1")


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def name_of(node):
    return f"frozenset({sorted(node)})" if isinstance(node, frozenset) else repr(node)


def contents(live):
    """The graph and its counts, which no method of clustering may change."""
    graph, stats = live.graph(), asdict(live.stats())
    names = [name_of(node) for node in graph.nodes]
    pairs = zip(*(column.tolist() for column in graph.pairs()), strict=True)
    counts = "nodes edges clock epoch rows absent_deletes late_rows ignored_rows expired_rows"
    return {
        "nodes": sorted(names),
        "weights": {" ".join(sorted([names[u], names[v]])): weight for u, v, weight in pairs},
        "edge_ids": sorted(map(name_of, live.edge_ids())),
        "hubs": sorted(map(name_of, live.hubs())),
        "ignored": sorted(map(name_of, graph.ignored)),
        "counts": {name: stats[name] for name in counts.split()},
    }


def clusters(live):
    """The labels and what goes with them. This hands out the changes."""
    labels, stats = live.clustering().to_dict(), asdict(live.stats())
    return {
        "labels": {name_of(node): label for node, label in labels.items()},
        "figures": {name: stats[name] for name in ("k", "refilterings", "moved", "churn")},
        "stale": live.stale,
        "next_cluster": live.next_cluster,
        "events": live.events,
        "arrivals": _handed_out(live.arrivals()),
        "changes": _handed_out(live.changes()),
    }


def measures(live):
    """Numbers that may differ in their last digits."""
    stats, nodes = live.stats(), live.clustering().nodes
    return {
        "figures": [stats.total_weight, stats.modularity, stats.drift],
        "features": live.features(sorted(nodes, key=name_of))[:, ::8].ravel().tolist(),
    }


def _handed_out(changes):
    found = zip(changes.nodes, changes.clusters.tolist(), changes.confirmed.tolist(), strict=True)
    given = sorted([name_of(node), cluster, confirmed] for node, cluster, confirmed in found)
    return {"nodes": given, "gone": sorted(map(name_of, changes.gone))}


def go_on(live):
    """Change the graph in every way, and yield its contents after each step."""
    now = live.stats().clock or 0
    for edge in sorted(live.edge_ids(), key=name_of)[::3]:
        live.remove_edges(id=[edge])
    yield contents(live)
    live.add_edges([0, 1, 99, 77, 50], [1, 10, 2, 3, 0], weight=0.75, time=now + 1)
    live.add_edges([2, 3], [11, 4], weight=2, time=now - 1, id=[1, "e2"])
    live.remove_edges([0, 1, 500], [1, 2, 501], weight=1.25)
    yield contents(live)
    for later in 8, 25:
        live.advance(now + later)
        yield contents(live)
