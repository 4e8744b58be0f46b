"""Runs on Dask, with worker processes on loopback. The local run is the oracle."""

import os
import signal
import subprocess
import sys

import dask
import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from synthetic import blocks

import warmcut
from warmcut.adapters.dask import features
from warmcut.adapters.dask.load import load
from warmcut.adapters.dask.workers import Workers
from warmcut.adapters.options import ColumnNames, GraphOptions
from warmcut.cli import main
from warmcut.core.spectral.features import regularizer, sketch
from warmcut.core.spectral.laplacian import Laplacian

TRIANGLES = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)]


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield client


@pytest.fixture(scope="module")
def planted():
    source, target, truth = blocks(16_000, 10, mixing=0.3)
    return pd.DataFrame({"source": source, "target": target}), truth


def frame(rows):
    return pd.DataFrame(rows, columns=["source", "target", "weight"][: len(rows[0])])


def cluster(edges, k=None, *, blocks=2, partitions=3, settings=(), **options):
    with dask.config.set({"warmcut.blocks": blocks, **dict(settings)}):
        return warmcut.cluster(dd.from_pandas(edges, npartitions=partitions), k, **options)


def loaded(edges, blocks, repeats="sum"):
    with dask.config.set({"warmcut.blocks": blocks}):
        spread = dd.from_pandas(edges, npartitions=3)
        return load(Workers(), spread, ColumnNames(), GraphOptions(repeats))[0]


def random_rows():
    """With repeats in both directions, self loops and zeros."""
    rng = np.random.default_rng(0)
    source, target = rng.integers(-40, 40, (2, 1500)) * 1000
    weight = rng.random(1500) * (rng.random(1500) > 0.1)
    return pd.DataFrame({"source": source, "target": target, "weight": weight})


@pytest.mark.parametrize("repeats", ["sum", "last"])
def test_blocks_are_the_rows_of_the_local_graph(client, repeats):
    whole = warmcut.to_graph(random_rows(), repeats=repeats).adjacency
    rows = [block.rows for block in client.gather(loaded(random_rows(), 3, repeats).blocks)]
    for field in "neighbours", "weights", "degree":
        joined = np.concatenate([getattr(each, field) for each in rows])
        assert np.array_equal(joined, getattr(whole, field))
    assert max(each.entries for each in rows) < 0.45 * whole.entries


def test_features_are_the_local_ones(client):
    whole = warmcut.to_graph(random_rows()).adjacency
    local = sketch(Laplacian.normalized(whole, regularizer(whole)), 5, 7)
    spread = features.sketch(loaded(random_rows(), 3), 5, 7)
    assert np.array_equal(np.concatenate(client.gather(spread)), local.features)


def test_planted_clusters_are_found_and_the_client_sees_little(client, planted, monkeypatch):
    edges, truth = planted
    fetched, fetch = [], Workers.fetch

    def watched(workers, held):
        fetched.append(fetch(workers, held))
        return fetched[-1]

    monkeypatch.setattr(Workers, "fetch", watched)
    result = cluster(edges, 10, settings={"warmcut.client-edges": 5000})
    assert "16,000 nodes in 10 clusters" in repr(result)
    # The sample is 2,000 rows of 64 bytes. Features would take 1 MB, and edges 2 MB.
    assert sum(map(dask.sizeof.sizeof, fetched)) < 400_000
    assert "labels" not in vars(result)
    assert adjusted_rand_score(truth, result.labels) > 0.99


def test_the_search_matches_the_local_one_however_the_graph_is_split(client):
    graph = nx.disjoint_union(nx.random_geometric_graph(600, 0.07, seed=1), nx.path_graph(3))
    edges, small_client = frame(list(graph.edges)), {"warmcut.client-edges": 1500}
    result = cluster(edges, settings=small_client)
    communities = result.communities()
    assert all(nx.is_connected(graph.subgraph(each)) for each in communities)
    whole = graph.subgraph(result.nodes)
    assert result.modularity == pytest.approx(nx.community.modularity(whole, communities))
    assert result.modularity > 0.99 * warmcut.cluster(edges).modularity

    scaled = edges.assign(weight=1e-30).iloc[::-1].reset_index(drop=True)
    again = cluster(scaled, blocks=1, partitions=2, settings=small_client)
    assert np.array_equal(again.labels, result.labels)


def test_faint_structure_is_found_as_it_is_locally(client):
    source, target, truth = blocks(6000, 6, degree=14, mixing=0.58)
    edges, stages = pd.DataFrame({"source": source, "target": target}), set()
    result = cluster(edges, progress=lambda stage, _: stages.add(stage))
    assert "filtering" in stages
    local = adjusted_rand_score(truth, warmcut.cluster(edges).labels)
    assert adjusted_rand_score(truth, result.labels) > local - 0.05 > 0.6


@pytest.mark.parametrize("apart", [8, 100])
def test_a_small_clear_group_is_kept(client, apart):
    points, truth = make_blobs([5000, 100], centers=[[0, 0], [apart, 0]], random_state=0)
    edges = warmcut.knn_graph(points).to_arrow().to_pandas()
    assert adjusted_rand_score(truth, cluster(edges, 2).labels) > 0.95


@pytest.mark.parametrize("k", [1, 2, 11, 12])
def test_exactly_k_and_nodes_without_edges(client, k):
    rows = [(u + shift, v + shift, 1.0) for u, v in TRIANGLES for shift in (0, 10)]
    result = cluster(frame([*rows, (7, 7, 1.0), (-8, 0, 0.0)]), k, blocks=1)
    labels = result.to_dict()
    assert (labels.pop(7), labels.pop(-8)) == (-1, -1)
    assert set(labels.values()) == set(range(k)) == set(result.sizes)


def test_small_clusters_join_a_neighbour(client):
    result = cluster(frame([*TRIANGLES, (8, 9)]), min_cluster_size=4, blocks=1)
    assert result.communities() == [{0, 1, 2, 3, 4, 5}, {8, 9}]


def test_graphs_without_edges(client):
    assert cluster(frame([("a", "a")])).to_dict() == {"a": -1}
    assert cluster(frame(TRIANGLES)[:0]).to_dict() == {}
    with pytest.raises(warmcut.InputError, match="only 6 nodes have edges"):
        cluster(frame(TRIANGLES), 7)


@pytest.mark.parametrize(
    ("ids", "dtype"),
    [
        (["007", "7", "NA", "é", "", "名"], "str"),
        ([-(2**63), -1, 0, 2**53 + 1, 2**53, 2**63 - 1], "int64"),
        ([1, 2, 3, 2**63, 2**63 + 1, 2**64 - 1], "uint64"),
    ],
)
def test_ids_come_back_as_they_went_in(client, tmp_path, ids, dtype):
    ends = np.array(ids, object)[np.array(TRIANGLES)]
    edges = pd.DataFrame(ends, columns=["source", "target"]).astype(dtype)
    result = cluster(edges, 6, blocks=3)
    assert result.nodes == sorted(ids)
    result.to_parquet(tmp_path)
    for table in pd.read_parquet(tmp_path), result.to_dask().compute():
        assert dict(zip(table.node, table.cluster, strict=True)) == result.to_dict()
    with pytest.raises(warmcut.InputError, match="new or empty folder"):
        result.to_parquet(tmp_path)


def test_typed_nodes_are_told_apart(client):
    edges = frame([(user, item) for user in range(6) for item in range(6) if user % 2 != item % 2])
    types = {"source_type": "user", "target_type": "item"}
    result, local = cluster(edges, 2, **types), warmcut.cluster(edges, 2, **types)
    assert result.to_dict() == local.to_dict()
    assert result.to_dask().compute().to_dict("list") == local.to_arrow().to_pydict()


def test_ignored_nodes_and_hubs_lose_their_edges(client):
    hubs = [(99, node) for node in range(6)] + [(50, 0), (50, 5)]
    for options in {"max_degree": 5, "ignore_nodes": ["50"]}, {"ignore_nodes": [50, 99]}:
        result = cluster(frame(TRIANGLES + hubs), 1, **options)
        assert result.to_dict() == {**dict.fromkeys(range(6), 0), 50: -1, 99: -1}
        assert result.totals.volume.tolist() == [14]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([(1, 2, 1), (2, 3, 1), (3, 4, -1)], {}, r"partition 2, row 0: edge \(3, 4\) has"),
        ([(1, 2), (None, 3)], {}, "source is missing"),
        ([(1, "a"), (2, "b")], {}, "all numbers or all text"),
        (TRIANGLES, {"weight": "cost"}, "no column 'cost'"),
        (TRIANGLES, {"method": "exact"}, "only the default method"),
        (TRIANGLES, {"objective": "ratio"}, "only the default method"),
    ],
)
def test_bad_input_is_named(client, rows, options, message):
    with pytest.raises(warmcut.InputError, match=message):
        cluster(frame(rows), **options)


def test_a_change_log_is_refused_even_where_its_rows_lie_apart(client):
    edges = frame(TRIANGLES)
    for columns in (
        {"op": [False] * 6 + [True]},
        {"Op": [None] * 6 + ["delete_node"]},
        {"op": "upsert", "id": ["e", *[""] * 5, "e"]},
    ):
        with pytest.raises(warmcut.InputError, match="change log"):
            cluster(edges.assign(**columns))
    assert cluster(edges.assign(op="upsert", id=range(7))).totals.volume.sum() == 14


def test_the_command_reads_and_writes_parquet(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame(TRIANGLES[:4]).to_parquet("a.parquet")
    frame(TRIANGLES[4:]).to_parquet("b.parquet")

    def run(files, *options):
        arguments = ["cluster", files, "--scheduler", client.scheduler.address, *options]
        return CliRunner().invoke(main, arguments)

    assert run("*.parquet", "-k", "2").stdout.split()[1:] == [f"{n},{n // 3}" for n in range(6)]
    assert run("*.parquet", "-k", "6", "--output-folder", "out").exit_code == 0
    assert pd.read_parquet("out").cluster.tolist() == list(range(6))
    assert "Parquet files at c*.parquet" in run("c*.parquet").stderr
    assert "one machine" in run("*.parquet", "--summary").stderr


def test_a_local_run_does_not_import_dask():
    script = "import sys, warmcut; warmcut.cluster([(0, 1)]); sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def once_searching(action):
    pending = [action]
    return lambda stage, _: pending.pop()() if stage == "coarsening" and pending else None


def kill_a_worker(client):
    os.kill(max(client.run(os.getpid).values()), signal.SIGKILL)


def test_a_killed_worker_changes_no_label(client, planted):
    expected = cluster(planted[0], 10).labels
    before = set(client.nthreads())
    result = cluster(planted[0], 10, progress=once_searching(lambda: kill_a_worker(client)))
    assert np.array_equal(result.labels, expected)
    assert before - set(client.nthreads())


def test_edges_that_change_under_a_recomputation_are_refused(client, tmp_path):
    client.wait_for_workers(2)
    path = tmp_path / "edges.parquet"
    frame(TRIANGLES).to_parquet(path)
    edges = dd.from_map(pd.read_parquet, [path, path])

    def change_and_kill():
        frame([*TRIANGLES, (5, 600)]).to_parquet(path)
        kill_a_worker(client)

    with pytest.raises(warmcut.ClusterError, match="came back different"):
        warmcut.cluster(edges, 2, progress=once_searching(change_and_kill))


def test_losing_every_worker_or_the_client_is_an_error(client):
    """This ends the cluster, so it comes last."""
    result = cluster(frame(TRIANGLES), 1)
    with pytest.raises(warmcut.WarmcutError, match="whole graph in one process"):
        result.summary()
    ending = once_searching(lambda: client.sync(client.cluster.scale_down, [0, 1]))
    with pytest.raises(warmcut.ClusterError, match="no workers"):
        cluster(frame(TRIANGLES), 2, settings={"warmcut.patience": "0s"}, progress=ending)
    client.close()
    with pytest.raises(warmcut.ClusterError, match="client was closed"):
        result.to_dict()
    with pytest.raises(warmcut.InputError, match="there is no client"):
        cluster(frame(TRIANGLES))
