"""Running an epoch's kernels before they are needed."""

from functools import cache

import numpy as np

from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.live import LiveClustering

_NODES, _GROUPS = 2_000, 4


def rehearse(settings: LiveSettings) -> None:
    """Loading a kernel stalls every thread, and compiling one would stall a takeover."""
    _rehearse(settings.method.k and _GROUPS, settings.hierarchical)


@cache
def _rehearse(k: int | None, hierarchical: bool) -> None:
    live, rng = (
        LiveClustering(k, text_ids=True, hierarchical=hierarchical),
        np.random.default_rng(0),
    )
    for edges in 10 * _NODES, 1, _NODES:  # a first review, a local one and a whole one
        source, target = rng.integers(_NODES + live.epoch, size=(2, edges))
        live.add_edges(source, target - target % _GROUPS + source % _GROUPS)
        live.arrivals()
        live.recluster()
        live.changes()
