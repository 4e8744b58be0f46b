"""Any sequence of calls leaves the graph that a plain dictionary would, and a valid partition."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from warmcut import LiveClustering
from warmcut.core.community.scores import cluster_totals
from warmcut.streaming.labels import reclusterer

NODES = st.sampled_from([0, 1, 2, 3, -4, 2**70, "0", "a", "é", ("user", 1), (1, 2), 0.5])
WEIGHTS = st.sampled_from([None, None, 0, 0.25, 1, 3, 1024])
IDS = st.sampled_from([None, None, None, 1, 2, "x"])
OPS = st.sampled_from([None] * 7 + ["delete", "delete", "delete_node"])
ROWS = st.tuples(NODES, NODES, WEIGHTS, st.integers(-6, 2), IDS, OPS)


class Model:
    """Each pair's rows as [weight, time, id], oldest first. A self loop only keeps its node."""

    def __init__(self, window, repeats):
        self.window, self.repeats = window, repeats
        self.pairs, self.clock = {}, -np.inf

    def apply(self, source, target, weight, time, edge, op):
        self.clock = max(self.clock, time)
        cutoff = self.clock - self.window if self.window else -np.inf
        self.keep(lambda pair, row: row[1] > cutoff)
        pair = frozenset([source, target])
        if op == "delete_node":
            self.keep(lambda pair, row: source not in pair)
        elif op == "delete" and edge is not None:
            self.keep(lambda pair, row: row[2] != edge)
        elif op == "delete":
            self.subtract(pair, np.inf if weight is None or len(pair) == 1 else weight)
        elif time > cutoff:
            self.insert(pair, 1 if weight is None else weight, time, edge)
            for node in pair if weight == 0 else ():
                self.insert(frozenset([node]), 1, time, None)
        elif edge is not None:  # a late upsert, which expires at once
            self.keep(lambda pair, row: row[2] != edge)

    def insert(self, pair, weight, time, edge):
        rows = self.pairs.get(pair, [])
        if edge is not None and (same := [row for row in rows if row[2] == edge]):
            same[0][:2] = weight, time
            return
        if edge is not None:
            self.keep(lambda pair, row: row[2] != edge)
        elif self.repeats == "last":
            time = max([time] + [row[1] for row in self.pairs.pop(pair, [])])
        elif weight == 0:
            return
        rows = self.pairs.setdefault(pair, [])
        rows.insert(0 if edge is None and not self.window else len(rows), [weight, time, edge])

    def subtract(self, pair, weight):
        for row in list(self.pairs.get(pair, [])):
            if weight > 0:
                weight, row[0] = weight - row[0], row[0] - weight
                if row[0] <= 0:
                    self.pairs[pair].remove(row)

    def keep(self, test):
        self.pairs = {p: [row for row in rows if test(p, row)] for p, rows in self.pairs.items()}

    def graph(self):
        graph = nx.Graph()
        for pair, rows in self.pairs.items():
            if weight := sum(row[0] for row in rows):
                graph.add_nodes_from(pair)
                if len(pair) == 2:
                    graph.add_edge(*pair, weight=weight)
        return graph


def assert_same_graph(graph, expected):
    nodes, (source, target, weights) = graph.nodes, graph.pairs()
    found = {
        frozenset([nodes[u], nodes[v]]): w for u, v, w in zip(source, target, weights, strict=True)
    }
    assert found == {frozenset([u, v]): w for u, v, w in expected.edges(data="weight")}
    assert len(nodes) == len(expected)
    assert set(nodes) == set(expected)


class LiveMachine(RuleBasedStateMachine):
    @initialize(
        k=st.sampled_from([None, 1, 3]),
        window=st.sampled_from([None, None, 5]),
        repeats=st.sampled_from(["sum", "last"]),
        pins=st.sampled_from([{}, {}, {0: 50, "a": 50, 1: 51}]),
        is_large=st.booleans(),
    )
    def start(self, k, window, repeats, pins, is_large):
        # As if the graph were large, an epoch does only local work, and mends what that breaks.
        large = patch.multiple(reclusterer, _LARGE=1, _WHOLE_AT=9, _GATHERED_AT=9, _CLUSTER_AT=9)
        if is_large:
            large.start()
        self.pins = pins = {} if k == 1 else pins
        # The twin has the same calls, but is never saved.
        self.live, self.twin = (
            LiveClustering(k, window=window, repeats=repeats, pinned=pins) for _ in "ab"
        )
        self.model, self.k, self.now = Model(window, repeats), k, 0
        self.held, self.published, self.retired, self.alive = [], {}, set(), set()

    @rule(rows=st.lists(ROWS, min_size=1, max_size=12), with_ids=st.booleans())
    def apply(self, rows, with_ids):
        self.now += 1
        rows = [(u, v, w, self.now + t, e if with_ids else None, op) for u, v, w, t, e, op in rows]
        columns = [list(column) for column in zip(*rows, strict=True)]
        columns[4] = columns[4] if with_ids else None
        for live in self.live, self.twin:
            live.apply(live.batch(*columns))
        for row in rows:
            self.model.apply(*row)

    @rule()
    def recluster(self):
        result, graph = self.live.recluster(), self.model.graph()
        self.twin.recluster()
        if self.k:
            linked = {self.pins.get(node, node) for node in graph if graph.degree(node)}
            assert result.k == min(self.k, len(linked))
            components = list(nx.connected_components(graph))
            if sum(len(nodes) > 1 for nodes in components) == self.k and not self.pins:
                assert all(set(nodes) in components for nodes in result.communities())
        else:
            for nodes in result.communities():
                pieces = list(nx.connected_components(graph.subgraph(nodes)))
                assert len(pieces) == 1 or all(piece & self.pins.keys() for piece in pieces)
        assert (
            self.live.recluster().to_dict() == self.twin.recluster().to_dict() == result.to_dict()
        )

    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            self.live.save(Path(folder, "state"))
            self.live = LiveClustering.load(Path(folder, "state"))

    @rule()
    def hold_a_result(self):
        labels = {node: self.live.labels([node])[0] for node in self.model.graph()}
        self.held.append((self.live.clustering(), self.model.graph(), labels))

    @rule(everything=st.booleans())
    def publish(self, everything):
        changes = self.live.changes() if everything else self.live.arrivals()
        self.twin.changes() if everything else self.twin.arrivals()
        for node, cluster, confirmed in zip(
            changes.nodes, changes.clusters, changes.confirmed, strict=True
        ):
            assert confirmed == (self.published.get(node) == cluster)
            self.published[node] = cluster
        for node in changes.gone:
            del self.published[node]
        labels = self.live.clustering().to_dict()
        assert {node for node in labels if labels[node] >= 0} <= self.published.keys()
        assert not everything or self.published == labels

    @invariant()
    def agrees_with_the_model(self):
        graph, result, stats = self.model.graph(), self.live.clustering(), self.live.stats()
        assert_same_graph(result.graph, graph)
        assert (stats.nodes, stats.edges) == (len(graph), graph.number_of_edges())
        assert stats.total_weight == pytest.approx(graph.size("weight"))
        has_edges = [graph.degree(node) > 0 for node in result.nodes]
        assert (result.labels >= 0).tolist() == has_edges
        assert self.live.sizes() == result.sizes
        # The running sums are exact, but of weights that are rounded to 24 bits.
        engine = self.live._engine
        rounded = cluster_totals(engine.store.graph.adjacency, engine.members.labels)
        assert stats.modularity == pytest.approx(rounded.modularity(), abs=1e-9)
        assert stats.modularity == pytest.approx(result.modularity, abs=2**-23)
        for node, cluster in self.pins.items():
            assert self.live.labels([node])[0] in (cluster, -1)
        assert stats.k == result.k <= (self.k or len(graph)) + len(self.pins)
        features = self.live.features(result.nodes)
        assert np.linalg.norm(features, axis=1) == pytest.approx(
            np.array(has_edges, float), abs=1e-5
        )
        assert np.array_equal(features, self.twin.features(result.nodes))
        assert np.array_equal(result.labels, self.twin.labels(result.nodes))

    @invariant()
    def never_reuses_a_cluster_id(self):
        alive = set(self.live.sizes()) - set(self.pins.values())
        assert not alive & self.retired
        self.retired, self.alive = self.retired | (self.alive - alive), alive

    def teardown(self):
        patch.stopall()
        for result, graph, labels in getattr(self, "held", []):
            assert result.to_dict() == labels
            assert_same_graph(result.graph, graph)


TestLiveMachine = LiveMachine.TestCase
TestLiveMachine.settings = settings(
    max_examples=40, stateful_step_count=25, phases=[Phase.generate]
)
