"""What `warmcut.hierarchy` promises. Planted communities and NetworkX are the oracles."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pyarrow.csv
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix
from synthetic import drawn

import warmcut
from warmcut.cli import main


def agreement(truth, level):
    return adjusted_rand_score(truth[level.nodes], level.labels)


def check(graph, tree, most=None):
    ids = [cluster for level in tree.levels for cluster in level.sizes]
    assert len(ids) == len(set(ids))
    for level in tree.levels:
        assert all(nx.is_connected(graph.subgraph(part)) for part in level.communities())
    for upper, lower in pairwise(tree.levels):
        assert upper.k < lower.k
        for cluster in upper.sizes:
            below = [node for child in tree.children(cluster) for node in tree.members(child)]
            assert sorted(below) == sorted(tree.members(cluster))
    assert max(tree.leaves.sizes.values(), default=0) <= (most or len(graph))


@pytest.mark.parametrize("mixing", [0.2, 0.5])
def test_the_leaves_are_communities_too_small_for_modularity(mixing):
    sizes = (10 * 10 ** np.random.default_rng(0).random(300)).astype(int)
    truth = np.repeat(range(300), sizes)
    tree = warmcut.hierarchy(drawn((truth, 30 * (1 - mixing)), (truth * 0, 20 * mixing)))
    assert agreement(truth, tree.leaves) > 0.98


@pytest.mark.parametrize("chords", [0, 3])
def test_small_rings_on_shared_hubs_come_apart(chords):
    rng, nodes = np.random.default_rng(0), np.arange(20_000)
    inside, tied = drawn((nodes // 10, chords)), rng.choice(nodes, 4000)
    source = np.r_[nodes, inside["source"], tied]
    around, hubs = nodes // 10 * 10 + (nodes + 1) % 10, 20_000 + rng.integers(40, size=4000)
    tree = warmcut.hierarchy({"source": source, "target": np.r_[around, inside["target"], hubs]})
    (_, wrong), (missed, right) = pair_confusion_matrix(nodes // 10, tree.leaves.labels[:20_000])
    assert right / (right + max(wrong, missed)) > 0.95


@pytest.mark.parametrize(("groups", "blocks"), [(4, 4), (8, 5), (20, 3)])
def test_nested_blocks_come_out_at_both_levels(groups, blocks):
    fine = np.arange(groups * blocks * 80) // 80
    top, leaves = warmcut.hierarchy(drawn((fine, 12), (fine // blocks, 4), (fine * 0, 1))).levels
    assert agreement(fine // blocks, top) > 0.99 < agreement(fine, leaves)


@pytest.mark.parametrize(("nodes", "degree"), [(40, 10), (300, 6), (5000, 6), (2000, 30)])
def test_a_random_block_is_not_split(nodes, degree):
    (level,) = warmcut.hierarchy(drawn((np.zeros(nodes, int), degree))).levels
    assert level.k == 1


@pytest.mark.parametrize("most", [None, 1, 7])
@pytest.mark.parametrize(
    "graph",
    [
        nx.complete_graph(30),
        nx.star_graph(50),
        nx.path_graph(300),
        nx.les_miserables_graph(),
        nx.random_geometric_graph(600, 0.05, seed=0),
        nx.empty_graph(3),
    ],
)
def test_levels_are_nested_connected_and_capped(graph, most):
    check(graph, warmcut.hierarchy(graph, most), most)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@given(
    st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25), st.floats(1e-30, 1e30)), min_size=1),
    st.none() | st.integers(1, 6),
)
def test_any_graph_has_a_hierarchy(edges, most):
    check(nx.Graph(edge[:2] for edge in edges), warmcut.hierarchy(edges, most), most)


def test_a_clique_over_the_cap_is_cut_evenly():
    assert list(warmcut.hierarchy(nx.complete_graph(12), 10).leaves.sizes.values()) == [6, 6]


def test_look_ups_agree_with_the_table():
    graph = nx.les_miserables_graph()
    graph.add_node("nobody")
    tree = warmcut.hierarchy(graph, 8)
    rows = tree.to_arrow().to_pylist()
    assert len(rows) == len(graph) * len(tree.levels) > len(graph)
    for row in (row for row in rows if row["node"] != "nobody"):
        assert tree.path(row["node"])[row["level"]] == row["cluster"]
        assert tree.level(row["cluster"]) == row["level"]
        assert tree.parent(row["cluster"]) == (row["parent"] if row["level"] else None)
    assert tree.path("nobody") == tree.children(tree.leaves["Valjean"]) == []
    with pytest.raises(warmcut.InputError, match="no level has a cluster -1"):
        tree.parent(-1)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = nx.relabel_nodes(nx.les_miserables_graph(), {"Valjean": r"$\x$"})
    nx.to_pandas_edgelist(graph).to_csv("edges.csv", index=False)
    command = "hierarchy edges.csv -o tree.csv --plot tree.svg --max-cluster-size "
    assert CliRunner().invoke(main, command + "8").exit_code == 0
    expected = warmcut.hierarchy("edges.csv", 8).to_arrow()
    assert pyarrow.csv.read_csv("tree.csv").to_pydict() == expected.to_pydict()
    assert r"$\x$" in (tmp_path / "tree.svg").read_text()
    assert "--max-cluster-size must be" in CliRunner().invoke(main, command + "0").stderr
