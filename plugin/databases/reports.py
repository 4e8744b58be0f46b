"""What a run on a database tells its caller."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.hierarchy import Hierarchy


@dataclass(frozen=True)
class Estimate:
    nodes: int
    relationships: int
    required_bytes: int  # in this process, above what the database itself takes
    attached_bytes: int  # the same for `attach`
    available_bytes: int | None

    @property
    def fits(self) -> bool:
        return self.available_bytes is None or self.required_bytes <= self.available_bytes


@dataclass(frozen=True)
class RunReport:
    """The figures of a run. For a hierarchy, those of the clusters are of its leaves."""

    nodes: int
    edges: int  # pairs of nodes
    total_weight: float
    k: int
    modularity: float
    smallest: int  # these three are sizes of clusters
    median: int
    largest: int
    without_edges: int
    written: int  # the nodes whose stored label changed
    read_seconds: float
    cluster_seconds: float
    write_seconds: float

    @classmethod
    def of(cls, found: Clustering | Hierarchy, written: int, seconds: list[float]) -> "RunReport":
        result = found.leaves if isinstance(found, Hierarchy) else found
        graph, sizes = result.graph, sorted(result.sizes.values()) or [0]
        return cls(
            graph.n,
            graph.edges,
            graph.total_weight,
            result.k,
            result.modularity,
            sizes[0],
            sizes[len(sizes) // 2],
            sizes[-1],
            int(np.count_nonzero(result.labels < 0)),
            written,
            *seconds,
        )


@dataclass(frozen=True)
class SyncReport:
    epoch: int
    nodes: int
    edges: int  # pairs of nodes, as are the three counts of changes
    k: int
    added: int
    removed: int
    reweighted: int
    written: int
    events: list[dict[str, Any]]  # births, deaths, merges and splits of clusters
    read_seconds: float
    cluster_seconds: float
    write_seconds: float


class Stopwatch:
    def __init__(self) -> None:
        self.laps: list[float] = []
        self._last = time.perf_counter()

    def lap(self) -> None:
        began, self._last = self._last, time.perf_counter()
        self.laps.append(round(self._last - began, 4))
