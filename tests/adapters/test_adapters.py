"""One contract for every entry point, and then what is particular to each."""

import json
import math
from decimal import Decimal

import duckdb
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
import synthetic

import warmcut
from warmcut import InputError, to_graph

NAMES = "source", "target", "weight"


def columns(rows):
    return dict(zip(NAMES, map(list, zip(*rows, strict=True)), strict=True))


def in_networkx(kind):
    def build(rows, _):
        graph = kind()
        for u, v, weight in rows:
            if graph.has_edge(u, v) and not graph.is_multigraph():
                weight += graph[u][v]["weight"]
            graph.add_edge(u, v, weight=weight)
        return graph

    return build


def in_csv(rows, folder):
    pd.DataFrame(columns(rows)).to_csv(folder / "edges.csv", index=False)
    return folder / "edges.csv"


def in_parquet(rows, folder):
    pq.write_table(pa.table(columns(rows)), folder / "edges.parquet")
    return str(folder / "edges.parquet")


def in_json_lines(rows, folder):
    lines = (json.dumps(dict(zip(NAMES, row, strict=True))) for row in rows)
    (folder / "edges.jsonl").write_text("\n".join(lines))
    return folder / "edges.jsonl"


def in_chunks(rows, _):
    table = pa.table(columns([rows[0], *rows]))
    return pa.concat_tables([table[1:2], table[:0], table[2:]])


def in_categories(rows, _):
    return pd.DataFrame(columns(rows)).astype({"source": "category", "target": "category"})


ENTRY_POINTS = {
    "tuples": lambda rows, _: rows,
    "generator": lambda rows, _: ((u, v, {"weight": weight}) for u, v, weight in rows),
    "dict": lambda rows, _: columns(rows),
    "arrow": lambda rows, _: pa.table(columns(rows)),
    "arrow chunks": in_chunks,
    "arrow batch": lambda rows, _: pa.record_batch(columns(rows)),
    "arrow stream": lambda rows, _: pa.table(columns(rows)).to_reader(2),
    "pandas": lambda rows, _: pd.DataFrame(columns(rows), index=np.arange(len(rows)) * 3),
    "pandas categories": in_categories,
    "polars": lambda rows, _: pl.from_arrow(pa.table(columns(rows))),
    "duckdb": lambda rows, _: duckdb.from_arrow(pa.table(columns(rows))),
    **{
        kind.__name__: in_networkx(kind)
        for kind in (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)
    },
    "igraph": lambda rows, _: igraph.Graph.TupleList(rows, weights=True),
    "igraph directed": lambda rows, _: igraph.Graph.TupleList(rows, directed=True, weights=True),
    "csv": in_csv,
    "parquet": in_parquet,
    "json lines": in_json_lines,
}
AWKWARD = {
    "repeats": [(0, 1, 1.0), (1, 0, 2.0), (0, 1, 0.5), (2, 1, 4.0)],
    "loops and zeros": [(0, 0, 5.0), (1, 2, 0.0), (2, 3, 1.0), (3, 3, 1.0)],
    "no edges": [(1, 1, 1.0), (0, 0, 1.0)],
    "gaps and signs": [(-3, 10, 1.0), (10, 7, 2.0), (0, -3, 1.0)],
    "64 bits": [(2**63 - 1, -(2**63), 1.0), (2**53 + 1, 2**53, 2.0)],
    "names": [
        ("007", "7", 1.0),
        ("NA", "null", 2.0),
        ("é😀", 'a,"b"', 3.0),
        ("2024-01-01", "7", 1.0),
    ],
    "dates as names": [("2024-01-01", "2024-01-02", 1.0), ("2024-01-03", "2024-01-01", 1.0)],
    "extreme weights": [(0, 1, 1e-300), (2, 3, 1e300)],
}


def pairs(graph):
    entries = sp.triu(graph.to_scipy()).todok().items()
    return {frozenset((graph.nodes[u], graph.nodes[v])): weight for (u, v), weight in entries}


def model(rows):
    weights = {}
    for u, v, weight in rows:
        if u != v and weight:
            weights[frozenset((u, v))] = weights.get(frozenset((u, v)), 0) + weight
    return weights


@pytest.fixture(params=ENTRY_POINTS)
def enter(request, tmp_path):
    return lambda rows: ENTRY_POINTS[request.param](rows, tmp_path)


def test_the_same_edges_give_the_same_graph(enter):
    for name, rows in AWKWARD.items():
        graph, expected = to_graph(enter(rows)), model(rows)
        nodes = {node for row in rows for node in row[:2]}
        assert sorted(map(repr, graph.nodes)) == sorted(map(repr, nodes)), name
        assert pairs(graph) == expected, name
        assert (graph.edges, graph.total_weight) == (len(expected), sum(expected.values())), name


def test_the_same_edges_give_the_same_labels(enter):
    source, target, _ = synthetic.blocks(120, 4, degree=6, mixing=0.6)
    rows = [(f"n{u}", f"n{v}", 1.0) for u, v in zip(source, target, strict=True)]
    assert warmcut.cluster(enter(rows), 4).to_dict() == warmcut.cluster(rows[::-1], 4).to_dict()


@pytest.mark.parametrize("weight", [-1.0, math.inf, math.nan])
def test_a_bad_weight_names_its_edge(enter, weight):
    with pytest.raises(InputError, match=r"edge \('b', 'c'\)|line 2: JSON"):
        to_graph(enter([("a", "b", 1.0), ("b", "c", weight)]))


def test_weights_can_be_left_out(enter):
    graph = to_graph(enter([("a", "b", 5.0), ("b", "c", -1.0)]), weight=None)
    assert pairs(graph) == model([("a", "b", 1), ("b", "c", 1)])


def test_a_mistyped_weight_is_an_error(enter):
    given = enter([("a", "b", 5.0)])
    with pytest.raises(InputError, match="wieght"):
        to_graph(given, weight="wieght")


def test_the_last_row_can_set_the_weight():
    rows = [(0, 1, 5.0), (1, 0, 2.0), (1, 2, 1.0), (2, 1, 0.0)]
    assert pairs(to_graph(rows, repeats="last")) == {frozenset((0, 1)): 2.0}
    with pytest.raises(InputError, match="'sum', 'last'"):
        to_graph(rows, repeats="first")


def test_weights_that_overflow_are_refused():
    with pytest.raises(InputError, match="scale them down"):
        to_graph([(0, 1, 1e308), (1, 0, 1e308)])


@pytest.mark.parametrize(
    "thing", [None, 7, b"edges", [1, 2], [[0, 1], [1, 0]], nx.MultiGraph([(0, 1)]).edges, {0: [1]}]
)
def test_what_is_no_graph_is_refused(thing):
    with pytest.raises(InputError):
        to_graph(thing)


@pytest.mark.parametrize(
    ("source", "target", "nodes"),
    [
        (pa.array([2**64 - 1, 1], pa.uint64()), pa.array([1, 2], pa.uint64()), [1, 2, 2**64 - 1]),
        (pa.array([2**64 - 1], pa.uint64()), [-1], [-1, 2**64 - 1]),
        (pa.array([1, 2], pa.int8()), pa.array([2.0, 3.0]), [1, 2, 3]),
        ([0.5, 1.5], [1.5, 2.5], [0.5, 1.5, 2.5]),
        (pa.array(["b"], pa.string_view()), pa.array(["a"]).dictionary_encode(), ["a", "b"]),
        ([b"\xff"], pa.array([b"\0"], pa.binary_view()), [b"\0", b"\xff"]),
        (pa.array([Decimal(10**30)]), pa.array([Decimal(1)]), [1, 10**30]),
        ([1, 2], ["x", "y"], [1, 2, "x", "y"]),
    ],
)
def test_arrow_ids_come_back_as_they_went_in(source, target, nodes):
    graph = to_graph(pa.table({"source": source, "target": target}))
    assert list(map(repr, graph.nodes)) == list(map(repr, nodes))
    assert graph.edges == len(source)


def test_a_pandas_column_may_hold_any_hashable():
    frame = pd.DataFrame({"source": [1, "1", (2, 3)], "target": [10**30, 1, "1"]})
    assert pairs(to_graph(frame)) == model([(1, 10**30, 1), ("1", 1, 1), ((2, 3), "1", 1)])
    frame = pd.DataFrame({"source": [(0, 0), (0, 1)], "target": [(0, 1), (1, 1)]})
    assert to_graph(frame).nodes == [(0, 0), (0, 1), (1, 1)]


def test_unused_categories_are_no_nodes():
    frame = pl.DataFrame({"source": ["a", "x"], "target": ["b", "y"]}).cast(pl.Categorical)
    assert to_graph(frame.head(1)).nodes == ["a", "b"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pa.table({"source": [1, None], "target": [2, 3]}), "row 1: the source is missing"),
        (pd.DataFrame({"source": [1, 2], "target": [np.nan, 3]}), "row 0: the target is missing"),
        (pd.DataFrame({"source": [1, "a"], "target": [(), pd.NA]}), "row 1: the target is missing"),
        (pa.table({"source": [2.0**60], "target": [1.0]}), "too large to tell ids apart"),
        (pa.table({"source": [1, 2], "target": ["2", "x"]}), "the number 2 and the other the text"),
        (pa.table({"source": [1], "target": [2], "weight": ["3"]}), "'3', which is text"),
        (pa.table({"x": [1], "y": [2], "z": [3]}), "among 'x', 'y', 'z'"),
        ({"source": [[1]], "target": [2]}, "not hashable"),
        ({"source": [1, 2], "target": [2]}, "2 sources but 1 targets"),
        (pa.table({"source": [1], "target": [2], "op": ["delete"]}), "change log"),
    ],
)
def test_a_bad_table_names_the_cause(table, message):
    with pytest.raises(InputError, match=message):
        to_graph(table)


@pytest.mark.parametrize(
    "ends", ["SRC DST", "From To", "source_id target_id", "from_user to_user", "id1 id2", "x y"]
)
def test_usual_column_names_are_found(ends):
    source, target = ends.split()
    extra = {"note": ["n"]} if source != "x" else {}
    table = pa.table({**extra, "Weight": [3], source: ["a"], target: ["b"]})
    graph = to_graph(table, bipartite=True)
    assert (graph.nodes, graph.total_weight) == ([("source", "a"), ("target", "b")], 3)


def test_columns_can_be_chosen():
    table = pa.table(
        {"source": [0], "target": [1], "p": ["a"], "q": ["b"], "w": [2], "weight": [9]}
    )
    assert pairs(to_graph(table, source="p", target="q", weight="w")) == model([("a", "b", 2)])


def test_hosts_keep_their_order_their_lone_nodes_and_any_hashable():
    graph = nx.Graph([((1, 2), "x", {"weight": 2}), ("x", frozenset([3]))])
    graph.add_node(10**30)
    expected = model([((1, 2), "x", 2), ("x", frozenset([3]), 1)])
    assert (to_graph(graph).nodes, pairs(to_graph(graph))) == (list(graph), expected)
    assert to_graph(igraph.Graph.from_networkx(graph)).total_weight == 3
    assert to_graph(igraph.Graph(3, vertex_attrs={"name": list("aab")})).nodes == [0, 1, 2]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_views(kind):
    graph = kind(nx.karate_club_graph())
    views = [graph.subgraph(range(3, 12)), graph.subgraph(range(30))]
    for view in [*views, graph.to_directed(as_view=True), graph.to_undirected(as_view=True)]:
        assert pairs(to_graph(view)) == model(view.edges(data="weight"))


MATRIX_KINDS = [np.array, sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_array, sp.lil_array]


@pytest.mark.parametrize("kind", [*MATRIX_KINDS, sp.dok_array, sp.dia_array, sp.bsr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, bool])
def test_a_symmetric_matrix_is_taken_as_it_is_and_another_is_directed(kind, dtype):
    symmetric = np.array([[0, 200, 0], [200, 0, 1], [0, 1, 0]], dtype)
    directed = np.array([[0, 200, 0], [200, 0, 1], [0, 0, 0]], dtype).astype(float)
    for dense, expected in [
        (symmetric, symmetric),
        (symmetric + np.eye(3, dtype=dtype), symmetric),
        (directed.astype(dtype), directed + directed.T),
    ]:
        np.testing.assert_array_equal(to_graph(kind(dense)).to_scipy().toarray(), expected)
    assert to_graph(kind(symmetric), weight=None).total_weight == 2


def test_rounding_does_not_make_a_matrix_directed():
    assert to_graph(np.array([[0, 0.3], [0.1 + 0.2, 0]])).total_weight == 0.3


def test_a_users_matrix_is_neither_changed_nor_shared():
    arrays = np.array([1.0, 0.0, 2.0, 3.0]), np.array([1, 0, 1, 0]), np.array([0, 3, 4])
    matrix = sp.csr_array(tuple(array.copy() for array in arrays), shape=(2, 2))
    assert to_graph(matrix).total_weight == 3
    for now, before in zip((matrix.data, matrix.indices, matrix.indptr), arrays, strict=True):
        np.testing.assert_array_equal(now, before)
    matrix = sp.csr_array([[0.0, 1], [1, 0]])
    assert not np.shares_memory(to_graph(matrix).adjacency.weights, matrix.data)


@pytest.mark.parametrize(
    ("array", "place", "value"),
    [
        ("indices", 0, 3),
        ("indices", 1, -1),
        ("indptr", 1, 99),
        ("indptr", 3, 99),
        ("indptr", 0, -1),
    ],
)
def test_damaged_index_arrays_are_refused(array, place, value):
    matrix = sp.csr_array(1 - np.eye(3))
    getattr(matrix, array)[place] = value
    with pytest.raises(InputError, match="damaged"):
        to_graph(matrix)


def test_bad_matrices_name_the_cause():
    with pytest.raises(InputError, match=r"2 × 3, not square.*bipartite=True"):
        to_graph(np.ones((2, 3)))
    with pytest.raises(InputError, match=r"edge \(0, 1\) has the weight -1"):
        to_graph(sp.csr_array([[0, -1], [-1, 0]]))
    with pytest.raises(InputError, match="real numbers"):
        to_graph(np.eye(2) * 1j)


def test_laplacians_match_networkx():
    graph = nx.les_miserables_graph()
    graph.add_node("alone")
    for ours, theirs in [
        (warmcut.laplacian, nx.laplacian_matrix),
        (warmcut.normalized_laplacian, nx.normalized_laplacian_matrix),
    ]:
        for weight in "weight", None:
            expected = theirs(graph, weight=weight).toarray()
            np.testing.assert_allclose(ours(graph, weight=weight).toarray(), expected, atol=1e-12)


def test_numbered_columns_are_no_pair_of_ends():
    frame = pd.DataFrame([(0, 1, 5), (1, 2, 5)])
    with pytest.raises(InputError, match="cannot tell which columns"):
        to_graph(frame)
    assert to_graph(frame[[0, 1]]).edges == 2


def test_a_square_frame_is_a_matrix_with_names():
    for host in nx.les_miserables_graph(), nx.karate_club_graph():
        graph = to_graph(nx.to_pandas_adjacency(host))
        assert (graph.nodes, pairs(graph)) == (list(host), pairs(to_graph(host)))


def test_numbers_beside_the_same_numbers_as_objects_of_text_are_refused():
    with pytest.raises(InputError, match="Cast both"):
        to_graph(pd.DataFrame({"source": [1, 2], "target": pd.Series(["2", "3"], dtype=object)}))


def test_one_node_of_any_kind_can_be_ignored():
    assert to_graph(nx.grid_2d_graph(3, 3), ignore_nodes=(1, 1)).ignored == [(1, 1)]
    assert to_graph([(0.5, 1), (1, 2)], ignore_nodes=0.5).ignored == [0.5]


def test_repeats_is_checked_even_where_nothing_repeats():
    with pytest.raises(InputError, match="repeats must be"):
        to_graph(nx.to_scipy_sparse_array(nx.path_graph(3)), repeats="max")
