"""The user's own labels, `initial` and `pinned`, through every entry point."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score
from streams import cliques, feed, random_edges
from synthetic import blocks

import warmcut
from warmcut import InputError, LiveClustering
from warmcut.cli import main

FOUR = dict(
    zip(
        ("source", "target"), cliques("abcd", "efgh", "ijkl", "mnop", "ae", "fi", "jm"), strict=True
    )
)


def live(graph, k=None, **options):
    return LiveClustering.from_graph(graph, k, **options).clustering()


def replayed(graph, k=None, **options):
    history = warmcut.replay(graph | {"time": [0] * len(graph["source"])}, k=k, **options).history
    return warmcut.Clustering(history["cluster"].to_numpy(), nodes=history["node"].to_pylist())


everywhere = pytest.mark.parametrize("run", [warmcut.cluster, live, replayed])


@everywhere
@pytest.mark.parametrize("k", [None, 12])
def test_a_few_more_edges_move_few_nodes_and_keep_the_ids(run, k):
    """The graph has next to no structure, so that a fresh run would move most nodes."""
    source, target = random_edges(np.arange(3000), np.arange(3000), 9000)
    first = warmcut.cluster({"source": source[:-9], "target": target[:-9]}, k)
    initial = {node: 100 + 3 * cluster for node, cluster in first.to_dict().items()}
    result = run({"source": source, "target": target}, k, initial=initial)
    assert np.mean([result[node] != initial[node] for node in initial]) <= 0.005


@pytest.mark.parametrize("k", [None, 2, 3, 7, 25])
def test_the_luck_of_another_run_moves_no_one_and_a_new_leaf_only_joins(k):
    """Runs on this graph differ by more modularity than the labels may ever fall behind."""
    graph = nx.random_geometric_graph(600, 0.075, seed=0)
    first = warmcut.cluster(graph, k).to_dict()
    graph.add_edge(0, 600)
    for seed in range(4):
        for run in warmcut.cluster, live:
            assert run(graph, k, initial=first, seed=seed).to_dict() == first | {600: first[0]}


@everywhere
def test_wrong_labels_are_mended_and_new_clusters_get_new_ids(run):
    initial = dict.fromkeys("abce", 7) | dict.fromkeys("fgh", 3) | {"left": 40, "i": None, "j": -1}
    result = run(FOUR, initial=initial)
    assert [result.members(7), result.members(3)] == [list("abcd"), list("efgh")]
    assert sorted(result.sizes.values()) == [4] * 4
    assert min(result["i"], result["m"]) > 40


@everywhere
@pytest.mark.parametrize("count", [1, 6, 40])
@pytest.mark.parametrize("k", [None, 6])
def test_labels_that_mean_nothing_do_not_stick(run, k, count):
    source, target, truth = blocks(600, 6)
    initial = dict(enumerate(np.random.default_rng(0).integers(count, size=600)))
    result = run({"source": source, "target": target}, k, initial=initial)
    assert adjusted_rand_score(truth[result.nodes], result.labels) > 0.97


@everywhere
@pytest.mark.parametrize("k", [None, 3, 4, 7])
def test_pins_hold_against_the_graph(run, k):
    pinned = {"a": 5, "b": 9, "e": 2, "p": 2}
    result = run(FOUR, k, pinned=pinned, initial={"a": 9})
    assert {node: result[node] for node in pinned} == pinned
    assert k in (None, result.k)


@everywhere
@pytest.mark.parametrize("k", [None, 6])
def test_one_pin_names_its_community(run, k):
    source, target, truth = blocks(600, 6)
    pinned = {int(np.argmax(truth == community)): 10 * community for community in range(6)}
    result = run({"source": source, "target": target}, k, pinned=pinned)
    assert np.mean(result.labels == 10 * truth[result.nodes]) > 0.98


@everywhere
@pytest.mark.parametrize("k", [None, 6])
def test_a_pin_into_a_cluster_that_it_has_no_edge_to_moves_no_one_else(run, k):
    source, target, truth = blocks(1200, 6)
    inside = truth[source] == truth[target]
    graph, initial = {"source": source[inside], "target": target[inside]}, dict(enumerate(truth))
    pinned = {0: (truth[0] + 1) % 6}
    assert run(graph, k, initial=initial, pinned=pinned).to_dict() == initial | pinned


@everywhere
def test_ids_may_be_large(run):
    assert sorted(run(FOUR, initial={"a": 2**40}).sizes) == [2**40 + step for step in range(4)]


@everywhere
def test_a_file_without_rows_pins_no_one(run, tmp_path):
    (tmp_path / "pins.csv").write_text("node,cluster\n")
    assert run(FOUR, pinned=tmp_path / "pins.csv").to_dict() == run(FOUR).to_dict()


@everywhere
def test_a_pinned_cluster_is_never_too_small(run):
    result = run(FOUR, pinned={"a": 5, "b": 9}, min_cluster_size=6)
    assert (result["a"], result["b"]) == (5, 9)


@everywhere
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 2, "pinned": {"a": 0, "e": 1, "i": 2}}, "pinned names 3 clusters, but k is 2"),
        ({"pinned": {"a": "red"}}, "pinned gives 'a' the cluster 'red'"),
        ({"initial": {"a": 0.5}}, "initial gives 'a' the cluster 0.5"),
        ({"initial": {"a": -2}}, "a whole number from 0"),
        ({"initial": [0] * 16}, "initial must be a Clustering, a mapping"),
        ({"initial": pd.Series([1, 2], ["a", "a"])}, "puts 'a' in more than one cluster"),
    ],
)
def test_bad_labels_are_named(run, options, message):
    with pytest.raises(InputError, match=message):
        run(FOUR, **options)


def test_unknown_nodes():
    with pytest.raises(InputError, match=r"pinned names 1 node \('z'\) that the graph lacks"):
        warmcut.cluster(FOUR, pinned={"a": 1, "z": 1})
    for run in warmcut.cluster, live:
        with pytest.raises(InputError, match=r"initial names 2 nodes .* like \['a'"):
            run(FOUR, initial={0: 1, 1: 1})
    with pytest.raises(InputError, match="only to the default method"):
        warmcut.cluster(FOUR, 4, method="exact", pinned={"a": 1})


@pytest.mark.parametrize("k", [None, 6])
def test_pins_last_through_epochs_saves_absences_and_restarts(k):
    source, target, _ = blocks(600, 6)
    pinned = {0: 70, 1: 70, 6: 71, "late": 71}  # 0 and 6 are of one community
    graph = LiveClustering(k, pinned=pinned)
    feed(graph, source, target, 20, 2)
    graph.remove_nodes([6])
    graph.recluster()
    graph = LiveClustering.restore(graph.snapshot())
    graph.add_edges([6, "late"], [2, 3])
    assert graph.labels(list(pinned)).tolist() == list(pinned.values())
    graph.adopt(range(600), np.arange(600) % 6, epoch=20, next_cluster=6)
    assert graph.labels(list(pinned)).tolist() == list(pinned.values())
    assert {node: graph.recluster()[node] for node in pinned} == pinned
    graph.pin({1: -1, 5: 70})
    result = graph.recluster()
    assert (result[1], result[5]) == (result[7], 70)


def test_a_node_that_a_file_has_pinned_is_freed_however_it_is_written(tmp_path):
    (tmp_path / "pins.csv").write_text("node,cluster\n0,5\n1,6\n")
    graph = LiveClustering(2, pinned=tmp_path / "pins.csv")
    graph.add_edges(*cliques(range(3), range(3, 6)))
    graph.pin({0: -1, 1: 7, 3: 8})
    graph.add_edges(["0"], [4])
    assert graph.recluster().to_dict() == {0: 7, 1: 7, 2: 7, 3: 8, 4: 8, 5: 8, "0": 8}


@pytest.mark.parametrize("command", ["cluster", "replay"])
def test_the_shell(command, tmp_path):
    source, target = cliques(range(4), range(4, 8), [0, 4])
    edges, labels, pins = (tmp_path / f"{name}.csv" for name in ("edges", "labels", "pins"))
    pd.DataFrame({"source": source, "target": target, "time": 1}).to_csv(edges, index=False)
    labels.write_text("node,cluster\n0,8\n1,8\n2,8\n99,30\n")
    pins.write_text("7;4\n6;4\n")
    arguments = [command, edges, "--initial", labels, "--pinned", pins, "-o", labels]
    run = CliRunner().invoke(main, list(map(str, arguments)))
    assert run.exit_code == 0, run.output
    assert pd.read_csv(labels).sort_values("node")["cluster"].tolist() == [8] * 4 + [4] * 4
