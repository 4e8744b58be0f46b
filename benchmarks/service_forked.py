"""`warmcut serve` in a fork of a process that has loaded the kernels, so that a start is cheap."""

import os

import numpy as np

import warmcut.cli.serving  # noqa: F401
from warmcut import LiveClustering
from warmcut.cli import main
from warmcut.streaming.service import session


def serve(arguments, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    if os.getpid() % 2:  # so that kills also meet first labels that are given during an epoch
        session._LARGE_EDGES = 0
    main(arguments)


def load_kernels():
    live = LiveClustering(text_ids=True)
    for nodes in 300, 310, 900:
        live.add_edges(*np.random.default_rng(0).integers(nodes, size=(2, nodes * 3)).tolist())
        live.arrivals()
        result = live.recluster()
        live.changes()
        live = LiveClustering.restore(live.snapshot())
        live.adopt(result.nodes, result.labels, epoch=live.stats().epoch, next_cluster=0)


load_kernels()
