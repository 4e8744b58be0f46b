"""The certificate against exhaustive enumeration in exact arithmetic, and its interfaces."""

from fractions import Fraction
from itertools import combinations

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from synthetic import adjacency, blocks

import warmcut
from warmcut.cli import main
from warmcut.core.spectral.connectivity import batches
from warmcut.core.spectral.optimality import PROVABLE_SIZE

BARBELL = nx.barbell_graph(5, 0)
HALVES = [set(range(5)), set(range(5, 10))]


def partitions(n, k, labels=()):
    used = len(set(labels))
    if len(labels) == n:
        yield from [labels] * (used == k)
    elif used + n - len(labels) >= k:
        for label in range(min(used + 1, k)):
            yield from partitions(n, k, (*labels, label))


def ratio_cut(edges, labels):
    share = [Fraction(1, labels.count(label)) for label in labels]
    return sum(Fraction(w) * (share[u] + share[v]) for u, v, w in edges if labels[u] != labels[v])


def leak_and_connectivity(graph, labels):
    leak = max(
        sum(data.get("weight", 1) for v, data in graph[u].items() if labels[u] != labels[v])
        for u in graph
    )
    clusters = [[node for node in graph if labels[node] == label] for label in set(labels)]
    inner = (nx.laplacian_matrix(graph.subgraph(nodes)) for nodes in clusters if len(nodes) > 1)
    return leak, min(np.linalg.eigvalsh(matrix.toarray())[1] for matrix in inner)


@st.composite
def partitioned_graphs(draw, weights):
    """Up to 7 nodes, with the crossing edges scaled down by a drawn factor."""
    labels = draw(st.lists(st.integers(0, 2), min_size=3, max_size=7))
    crossing = draw(st.sampled_from([1, 1 / 2, 1 / 4, 1 / 16, 1e-6, 1e-40]))
    edges = [
        (u, v, draw(weights) * (1 if labels[u] == labels[v] else crossing))
        for u, v in combinations(range(len(labels)), 2)
        if draw(st.integers(0, 9)) < (9 if labels[u] == labels[v] else 4)
    ]
    assume(len({end for edge in edges for end in edge[:2]}) == len(labels))
    return edges, labels


WEIGHTS = {
    "whole": st.integers(1, 3),
    "even": st.floats(0.5, 2),
    "wild": st.integers(-25, 25).map(lambda power: 10.0**power),
    "extreme": st.sampled_from([1e-250, 1e-9, 1.0, 1e17, 1e300]),
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_no_partition_beats_a_proven_one_or_the_lower_bound(kind):
    outcomes = []

    @settings(max_examples=80)
    @given(partitioned_graphs(WEIGHTS[kind]))
    def check(case):
        edges, labels = case
        certificate = warmcut.certify(edges, labels)
        best = min(ratio_cut(edges, other) for other in partitions(len(labels), len(set(labels))))
        assert not certificate.optimal or ratio_cut(edges, labels) == best
        assert not certificate.optimal or certificate.r <= 0.5
        assert certificate.optimal or certificate.r > 0.499
        assert certificate.lower_bound.value <= float(best) * (1 + 1e-12)
        assert certificate.ratio_cut == pytest.approx(float(ratio_cut(edges, labels)), 1e-12, 0)
        outcomes.append((certificate.optimal, certificate.r > 0))

    check()
    assert min(outcomes.count((True, True)), outcomes.count((False, True))) >= 10


@pytest.mark.parametrize("size", [40, 400])
def test_r_agrees_with_dense_algebra(size):
    graph = nx.planted_partition_graph(3, size, 16 / size, 0.5 / size, seed=1)
    labels = [node // size for node in graph]
    leak, connectivity = leak_and_connectivity(graph, labels)
    certificate = warmcut.certify(graph, labels)
    assert certificate.r == pytest.approx(leak / connectivity)
    assert certificate.leaks[0].weight == leak
    spectrum = np.linalg.eigvalsh(nx.laplacian_matrix(graph).toarray())
    assert certificate.lower_bound.value == pytest.approx(spectrum[:3].sum())
    assert certificate.lower_bound.certain == (size == 40)


@pytest.mark.parametrize("size", [3, 50, 350])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_proof_stops_at_one_half(size, scale):
    def proven(bridge):
        weights = np.kron(np.eye(2), np.ones((size, size)))
        weights[0, -1] = weights[-1, 0] = bridge
        return warmcut.certify(weights * scale, np.arange(2 * size) // size).optimal

    assert proven(size / 2 * (1 - 1e-7))
    assert not proven(size / 2 * (1 + 1e-13))


def test_the_factorisation_refuses_what_an_estimate_might_let_through():
    ring = adjacency(np.arange(100), (np.arange(100) + 1) % 100)
    (batch,) = batches(np.zeros(100, np.int32))
    connectivity = 4 * np.sin(np.pi / 100) ** 2
    assert batch.proves_above(ring, connectivity * (1 - 1e-6))
    assert not batch.proves_above(ring, connectivity * (1 + 1e-15))


def test_a_tie_is_settled_exactly_on_a_small_graph_and_left_open_on_a_large_one():
    assert warmcut.certify(nx.cycle_graph(4), [0, 0, 1, 1]).r == 0.5
    assert warmcut.certify(nx.cycle_graph(4), [0, 0, 1, 1]).optimal
    large = warmcut.certify(nx.cycle_graph(200), np.arange(200) // 2)
    assert not large.optimal
    assert "rounding" in large.reason


def test_one_huge_weight_does_not_drown_the_others():
    graph = nx.barbell_graph(40, 0)
    graph[0][1]["weight"] = 1e30
    certificate = warmcut.certify(graph, np.arange(80) // 40)
    assert certificate.optimal
    assert certificate.r == pytest.approx(1 / 40, rel=1e-4)


def test_a_disconnected_cluster_is_named_unless_nothing_is_cut():
    split = warmcut.certify(nx.path_graph(5), ["ends", "mid", "mid", "mid", "ends"])
    assert (split.optimal, split.r, split.weakest_cluster) == (False, np.inf, "ends")
    assert not split
    uncut = warmcut.certify([(0, 1), (2, 3), (4, 5)], [{0, 1, 2, 3}, {4, 5}])
    assert (uncut.optimal, uncut.r, uncut.leaks) == (True, 0, [])


def test_nodes_without_edges_are_left_out_whatever_their_label():
    graph = BARBELL.copy()
    graph.add_nodes_from("xyz")
    certificate = warmcut.certify(graph, {**{n: n // 5 for n in range(10)}, "x": -1, "y": 7})
    assert (certificate.optimal, certificate.k) == (True, 2)


def test_a_cluster_over_the_limit_is_not_proven():
    n = PROVABLE_SIZE + 1
    edges = [(0, leaf, 1.0) for leaf in range(1, n)] + [(0, n, 0.01)]
    certificate = warmcut.certify(edges, [set(range(n)), {n}])
    assert not certificate.optimal
    assert certificate.r == pytest.approx(0.01)
    assert "5,000" in certificate.reason


def test_a_large_refuted_graph_reports_r_as_a_bound():
    source, target, truth = blocks(60_000, 2, degree=30)
    certificate = warmcut.certify({"source": source, "target": target}, truth)
    assert certificate.r_is_bound
    assert "r ≥" in certificate.reason


def test_every_form_of_partition_gives_the_same_certificate():
    names = {node: f"n{9 - node}" for node in BARBELL}
    graph = nx.relabel_nodes(BARBELL, names)
    mapping = {names[node]: "ab"[node // 5] for node in reversed(range(10))}
    result = warmcut.cluster([*graph.edges], 2, method="exact")
    host = igraph.Graph.from_networkx(graph)
    for labels in (
        mapping,
        pd.Series(mapping),
        pd.DataFrame({"cluster": mapping.values(), "node": mapping.keys()}),
        ({names[node] for node in half} for half in HALVES),
        np.arange(10) // 5,
        result,
        result.to_arrow(),
        igraph.VertexClustering(host, [0] * 5 + [1] * 5),
    ):
        certificate = warmcut.certify(graph, labels)
        assert certificate.optimal
        assert certificate.r == pytest.approx(0.2)
        assert {leak.node for leak in certificate.leaks} == {"n4", "n5"}


def test_typed_nodes_come_back_from_a_table():
    graph = warmcut.to_graph([(0, 0), (0, 1), (1, 2), (2, 2)], bipartite=True)
    assert warmcut.certify(graph, warmcut.cluster(graph, 2).to_arrow()).optimal


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([set(range(5)), set(range(5, 9))], r"no cluster to 1 node \(9\)"),
        ([set(range(6)), set(range(5, 10))], r"1 node \(5\) in more than one"),
        ([*HALVES, {"ghost"}], "'ghost'.* that the graph lacks"),
        ([-1] * 5 + [1] * 5, "-1 counts as no cluster"),
        ([0.0] * 9 + [np.nan], "no cluster to 1 node"),
        ([0, 1], "2 labels for 10 nodes"),
        ({node: [0] for node in BARBELL}, "number or text"),
        (2, "cannot read labels"),
    ],
)
def test_what_is_no_partition_is_refused(labels, message):
    with pytest.raises(warmcut.InputError, match=message):
        warmcut.certify(BARBELL, labels)


def test_the_guaranteed_roundings_recover_the_partition():
    graph = nx.barbell_graph(12, 0)
    truth = np.arange(24) // 12
    certificate = warmcut.certify(graph, truth)
    vectors = np.linalg.eigh(nx.laplacian_matrix(graph).toarray())[1]
    assert certificate.eigenmap_error == pytest.approx(np.abs(abs(vectors[:, 1]) - 24**-0.5).max())
    assert certificate.guaranteed_roundings == ["fiedler", "sdp"]
    for rounding in certificate.guaranteed_roundings:
        found = warmcut.cluster(graph, 2, method="exact", objective="ratio", rounding=rounding)
        assert np.array_equal(found.labels == found.labels[0], truth == 0)
    assert warmcut.certify(graph, np.arange(24) % 2).guaranteed_roundings == []
    assert warmcut.certify([(0, 1), (2, 3), (4, 5)], [0, 0, 1, 1, 1, 1]).guaranteed_roundings == []


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), **options)


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "parquet", "arrow", "json", "jsonl"])
@pytest.mark.parametrize("types", [[], ["--source-type", "a", "--target-type", "a"]])
def test_the_command_reads_back_what_cluster_wrote(tmp_path, extension, types):
    ids = ["007", "7", "=1+1", "-x", "NA", "#tag", "a,b", 'say "é"', "node", "# note"]
    edges, labels = tmp_path / "edges.parquet", tmp_path / f"labels.{extension}"
    rows = [(ids[u], ids[v]) for u, v in BARBELL.edges] + [("alone", "alone")]
    pd.DataFrame(rows, columns=["source", "target"]).to_parquet(edges)
    written = run("cluster", edges, "-k", 2, "--confidence", "-o", labels, *types)
    assert written.exit_code == 0, written.output
    result = run("certify", edges, labels, *types)
    assert result.stdout.startswith("Proven the minimum ratio cut: r = 0.2,"), result.output


@pytest.fixture
def barbell_file(tmp_path):
    nx.write_edgelist(BARBELL, tmp_path / "edges.txt", data=False)
    return tmp_path / "edges.txt"


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("", "{} {}", []),
        ("Id;Community\r\n", "{};{}\r", []),
        ("cluster,node\n", "c{1},{0}", []),
        ("Id,Label,class\n", "{0},x{0},{1}", ["--node-column", "Id", "--cluster-column", "3"]),
    ],
)
def test_the_command_reads_other_tools_labels(barbell_file, header, row, options):
    text = header + "".join(row.format(node, node // 5) + "\n" for node in BARBELL)
    result = run("certify", barbell_file, "-", "--eigenmap", "--check", *options, input=text)
    assert result.exit_code == 0, result.output
    assert "guaranteed       fiedler" in result.stdout


def test_the_command_explains_a_failure(barbell_file):
    labels = "".join(f"{node},{int(node < 4)}\n" for node in BARBELL)
    result = run("certify", barbell_file, "-", input=labels)
    assert result.exit_code == 0
    for words in "Not proven: r = 4,", "weakest cluster  0,", "leaks    4 (4)", "lower bound":
        assert words in result.stdout
    assert run("certify", barbell_file, "-", "--check", input=labels).exit_code == 3
    missing = run("certify", barbell_file, "-", input=labels.replace("9,0", "9,NA"))
    assert "no cluster to 1 node (9)" in missing.stderr
    dirty = run("certify", barbell_file, "-", input=labels.replace("9,0", "9,#REF!"))
    assert "'#REF!' looks like a mistake" in dirty.stderr
    unclear = run("certify", barbell_file, "-", input="Id,Label,class\n0,a,0\n1,b,0\n")
    assert unclear.exit_code == 1
    assert "--node-column" in unclear.stderr


def test_an_igraph_clustering_is_matched_by_name_where_the_order_differs():
    edges = [(3, 0), (1, 2), (0, 4), (4, 3), (2, 5), (5, 1), (0, 1)]
    host, named = nx.Graph(edges), [(f"n{u}", f"n{v}") for u, v in edges]
    assert warmcut.certify(named, igraph.Graph.TupleList(named).community_multilevel())
    assert warmcut.certify(edges, igraph.Graph.from_networkx(host).community_multilevel())
    with pytest.raises(warmcut.InputError, match="in another order"):
        warmcut.certify(host, igraph.Graph(edges).community_multilevel())


def test_labels_from_arrow():
    table = pa.table({"community": [0, 0, 1, 1], "node": [0, 1, 2, 3]})
    assert warmcut.certify(nx.path_graph(4), table).ratio_cut == 1
    with pytest.raises(warmcut.InputError, match="no cluster to 1 node"):
        warmcut.certify(nx.path_graph(4), pa.array([0, 0, 1, None]))
