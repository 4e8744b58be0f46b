"""What an epoch did to the clusters."""

from collections import defaultdict
from typing import Any

import numpy as np

from warmcut.core.base.arrays import Flags, Indices, Offsets

Event = dict[str, Any]


def events_between(
    ids: Offsets, before: Indices, after: Indices, left: Indices, joined: Indices, renewed: Flags
) -> list[Event]:
    """From each cluster's size `before` and `after`, and the clusters that nodes moved between.

    An id that is gone has merged if most of its nodes are now in one cluster, and else died. An
    id that is new has split off if most of its nodes were in one cluster, and else was born.
    """
    gone, fresh = (before > 0) & (after == 0), (before == 0) & (after > 0)
    pairs, shared = np.unique(left.astype(np.int64) << 32 | joined, return_counts=True)
    old, new = pairs >> 32, pairs & 0xFFFFFFFF
    merged = gone[old] & (2 * shared > before[old])
    parted = fresh[new] & (2 * shared > after[new])

    def event(kind: str, sizes: Indices, cluster: int) -> Event:
        return {"type": kind, "cluster": int(ids[cluster]), "size": int(sizes[cluster])}

    events = []
    for cluster, sources in _grouped(new[merged], ids[old[merged]]).items():
        own = [] if fresh[cluster] else [int(ids[cluster])]
        events.append(event("merge", after, cluster) | {"from": own + sources})
    for cluster, parts in _grouped(old[parted], ids[new[parted]]).items():
        own = [] if gone[cluster] else [int(ids[cluster])]
        events.append(event("split", before, cluster) | {"into": own + parts})
    gone[old[merged | parted]] = fresh[new[merged | parted]] = False
    others = ("death", before, gone), ("birth", after, fresh), ("turnover", after, renewed)
    for kind, sizes, clusters in others:
        events += [event(kind, sizes, cluster) for cluster in np.flatnonzero(clusters).tolist()]
    return events


def _grouped(clusters: Offsets, ids: Offsets) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for cluster, other in sorted(zip(clusters.tolist(), ids.tolist(), strict=True)):
        groups[cluster].append(other)
    return groups
