"""Extending the last epoch to the edges that came while it was computed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warmcut.streaming.live import LiveClustering


def amend_epoch(live: LiveClustering) -> None:
    """`live.recluster`, but the last epoch keeps its number, and gains these events and changes."""
    engine = live._engine
    with engine.lock:
        epoch, events, table, moved = (
            engine.epoch,
            engine.events,
            engine.changed_clusters,
            engine.moved,
        )
        engine.recluster()
        engine.epoch, engine.moved = epoch, moved + engine.moved
        engine.events = events + [event | {"epoch": epoch} for event in engine.events]
        engine.changed_clusters = _combined(table, engine.changed_clusters)
        engine.churn = min(engine.moved / max(engine.members.members, 1), 1.0)


def _combined(earlier: NDArray[Any], later: NDArray[Any]) -> NDArray[Any]:
    """Two tables of changes as one, with a row for each cluster that is in either."""
    both = np.concatenate([later, earlier])
    _, latest, rows = np.unique(both["cluster"], return_index=True, return_inverse=True)
    table = both[latest]
    for name in "joined", "left", "weight_change":
        table[name] = np.bincount(rows, both[name], len(table))
    return table[np.argsort(table["level"], kind="stable")]
