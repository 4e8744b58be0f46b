"""Quotients, moves and merges, against NetworkX and dense algebra."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import adjacency

from warmcut.core.base.groups import components_within, renumber
from warmcut.core.community.leiden import leiden_iteration
from warmcut.core.community.level import Level
from warmcut.core.community.merge import merge_down
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective


@st.composite
def labelled_graphs(draw):
    """A weighted graph in which every node has edges, and any labels for it."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(2, 16))
    source = np.concatenate([np.arange(n), rng.integers(n, size=draw(st.integers(0, 20)))])
    target = (source + rng.integers(1, n, len(source))) % n
    labels = rng.integers(draw(st.integers(1, n)), size=n, dtype=np.int32)
    return adjacency(source, target, rng.integers(1, 5, len(source))), renumber(labels)


def sets(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels)}


def score(graph, labels, ratio=False):
    peer = nx.from_scipy_sparse_array(graph.to_scipy())
    if ratio:
        return -sum(nx.cut_size(peer, part, weight="weight") / len(part) for part in sets(labels))
    return nx.community.modularity(peer, sets(labels))


@given(labelled_graphs())
def test_the_quotient_sums_the_weights_between_clusters(case):
    graph, labels = case
    member = np.eye(labels.max() + 1)[labels]
    expected = member.T @ graph.to_scipy().toarray() @ member
    coarse = Level.by_volume(graph).quotient(labels)
    np.testing.assert_allclose(coarse.mass, expected.sum(axis=1))
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(coarse.graph.to_scipy().toarray(), expected)


@given(labelled_graphs())
def test_pieces_are_the_components_of_each_cluster(case):
    graph, labels = case
    peer = nx.from_scipy_sparse_array(graph.to_scipy())
    components = (c for part in sets(labels) for c in nx.connected_components(peer.subgraph(part)))
    assert sets(components_within(graph, labels)) == set(map(frozenset, components))


@pytest.mark.parametrize("ratio", [False, True])
@given(labelled_graphs())
def test_moves_only_gain_and_can_keep_every_cluster(ratio, case):
    graph, labels = case
    level = Level(graph, np.ones(graph.n) if ratio else graph.degree)
    objective = Objective.ratio_cut() if ratio else Objective.modularity(graph.degree.sum())
    moved = level.move(labels, Rules(objective, may_empty=False))
    assert moved.max() == labels.max()
    assert score(graph, moved, ratio) >= score(graph, labels, ratio) - 1e-12


@given(labelled_graphs())
def test_a_cycle_only_gains(case):
    graph, labels = case
    rules = Rules(Objective.modularity(graph.degree.sum()), may_found=True)
    moved = leiden_iteration(Level.by_volume(graph), labels, rules, np.random.default_rng(0))
    assert score(graph, moved) >= score(graph, labels) - 1e-12


@given(labelled_graphs())
def test_merges_end_at_exactly_k(case):
    graph, labels = case
    k = int(labels.max()) + 1
    merged = merge_down(Level.by_volume(graph), k, Objective.modularity(graph.degree.sum()))
    assert set(merged) == set(range(k))
