"""Typed nodes and placeholder hubs, as in logs of events."""

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score

import warmcut
from warmcut import InputError, to_graph


def purchases():
    """600 users and 300 items in 6 groups. The same number is in different groups on each side."""
    rng = np.random.default_rng(0)
    user = rng.integers(600, size=7000)
    liked = rng.integers(50, size=7000) + 50 * (user % 6)
    item = np.where(rng.random(7000) < 0.1, rng.integers(300, size=7000), liked)
    return user, item, np.concatenate([np.arange(600) % 6, np.arange(300) // 50])


@pytest.mark.parametrize("k", [6, None])
def test_types_keep_overlapping_ids_apart(k):
    user, item, truth = purchases()
    table = pa.table({"user": user, "item": item})
    result = warmcut.cluster(table, k, source_type="user", target_type="item")
    assert result.nodes == [("user", n) for n in range(600)] + [("item", n) for n in range(300)]
    assert adjusted_rand_score(truth, result.labels) > 0.97


def test_a_bipartite_matrix_is_the_graph_of_its_table():
    user, item, _ = purchases()
    matrix = to_graph(sp.coo_array((np.ones(len(user)), (user, item))), bipartite=True)
    table = to_graph({"source": user, "target": item}, bipartite=True)
    assert matrix.nodes == table.nodes
    assert (matrix.to_scipy() != table.to_scipy()).nnz == 0


def test_one_type_at_both_ends_is_one_set_of_ids():
    graph = to_graph([(1, 2), (2, 3)], source_type="user", target_type="user")
    assert graph.nodes == [("user", 1), ("user", 2), ("user", 3)]
    with pytest.raises(InputError, match="both source_type and target_type"):
        to_graph([(1, 2)], source_type="user")


def test_typed_nodes_have_unique_keys_in_a_table():
    result = warmcut.cluster([(7, "7")], 1, source_type="user", target_type="item")
    assert result.to_arrow().to_pydict() == {
        "node": ["user:7", "item:7"],
        "cluster": [0, 0],
        "type": ["user", "item"],
        "id": ["7", "7"],
    }


@pytest.fixture(scope="module")
def accounts():
    """1,000 groups of four accounts that share a device; 5% also have the device "unknown"."""
    rows = [(account, f"d{account // 4}") for account in range(4000)]
    rows += [(account, "unknown") for account in range(0, 4000, 20)]
    return to_graph(rows, source_type="account", target_type="device")


def test_the_placeholder_is_the_top_hub(accounts):
    hub = warmcut.cluster(accounts).hubs[0]
    assert hub == (("device", "unknown"), 200, 200 / 5000)


@pytest.mark.parametrize(
    "remedy",
    [
        {"ignore_nodes": [("device", "unknown")]},
        {"ignore_nodes": "device:unknown"},
        {"ignore_nodes": ("device", "unknown")},
        {"max_degree": 4},
    ],
)
def test_without_the_placeholder_the_groups_are_found(accounts, remedy):
    result = warmcut.cluster(accounts, **remedy)
    assert adjusted_rand_score(np.arange(4000) // 4, result.labels[:4000]) == 1
    assert result.graph.ignored == [("device", "unknown")]
    assert result.to_dict()["device", "unknown"] == -1


def test_a_node_to_ignore_that_is_absent_is_reported():
    with pytest.warns(UserWarning, match="not in the graph: nul"):
        assert to_graph([("a", "null")], ignore_nodes=["nul"]).edges == 1


def test_ignoring_nothing_makes_no_python_object_for_each_node():
    graph = warmcut.cluster(pa.table({"source": [1, 2], "target": [2, 3]})).graph
    assert not {"nodes", "position"} & vars(graph).keys()
