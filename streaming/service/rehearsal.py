"""Running an epoch's kernels before they are needed."""

import numpy as np

from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.live import LiveClustering

_NODES, _GROUPS = 2_000, 4


def rehearse(settings: LiveSettings) -> None:
    """A replica makes no epoch until it takes over, which is no time to compile their kernels."""
    k, rng = settings.method.k and _GROUPS, np.random.default_rng(0)
    live = LiveClustering(k, text_ids=True, hierarchical=settings.hierarchical)
    for edges in 10 * _NODES, 1, _NODES:  # a first review, a local one and a whole one
        source, target = rng.integers(_NODES + live.epoch, size=(2, edges))
        live.add_edges(source, target - target % _GROUPS + source % _GROUPS)
        live.arrivals()
        live.recluster()
        live.changes()
