"""Every form of attributes gives the same labels, and a bad one names its fault."""

import gzip
import json
import pickle

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from scipy import io, sparse
from sklearn.metrics import adjusted_rand_score as ari
from support.attributed import blocks, embedding

import warmcut
from warmcut import InputError
from warmcut.cli import main

MATRIX, TRUTH = blocks(120, 3, 3, 0.5)
ROWS = embedding(TRUTH, 4, 4, seed=1).round(2)
EDGES = list(zip(*(end.tolist() for end in sparse.triu(MATRIX).nonzero()), strict=True))
FRAME = pd.DataFrame(ROWS, columns=list("abcd"))
KEYED = FRAME.rename_axis("node").reset_index().iloc[::-1]
NAMES = [f"n{node:03}" for node in range(120)]


@pytest.fixture(scope="module")
def expected():
    result = warmcut.cluster(MATRIX, 3, attributes=ROWS)
    assert not MATRIX.sum(axis=0).all()  # some nodes are in no edge row
    assert ari(TRUTH, result.labels) > 0.8
    return result.to_dict()


FORMS = {
    "array": ROWS,
    "lists": ROWS.tolist(),
    "sparse": sparse.coo_matrix(ROWS),
    "dict": dict(reversed(list(enumerate(ROWS)))),
    "dict of sparse rows": {node: sparse.csr_matrix(row) for node, row in enumerate(ROWS)},
    "series": pd.Series(list(ROWS)).iloc[::-1],
    "frame": FRAME.iloc[::-1],
    "frame with nodes": KEYED.reset_index(drop=True),
    "frame of vectors": pd.DataFrame({"id": range(120), "a": ROWS[:, 0], "v": list(ROWS[:, 1:])}),
    "polars": pl.from_pandas(KEYED),
    "arrow": pa.table({"node": range(120), "v": pa.array(list(ROWS), pa.list_(pa.float64(), 4))}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("graph", [MATRIX, EDGES], ids=["matrix", "edges"])
def test_every_form(form, graph, expected):
    assert warmcut.cluster(graph, 3, attributes=FORMS[form]).to_dict() == expected


def hosts():
    network = nx.Graph()
    network.add_nodes_from(
        (node, {"v": ROWS[node], **FRAME.loc[node]}) for node in range(120)[::-1]
    )
    network.add_edges_from(EDGES)
    return network, igraph.Graph(
        120, EDGES, vertex_attrs={"v": ROWS.tolist(), **FRAME.to_dict("list")}
    )


@pytest.mark.parametrize("names", ["v", list("abcd")])
def test_a_library_s_own_attributes(names, expected):
    network, graph = hosts()
    assert warmcut.cluster(network, 3, attributes=names).to_dict() == expected
    assert warmcut.community_spectral(graph, 3, attributes=names).membership == [*expected.values()]
    assert len(warmcut.spectral_communities(network, 3, attributes=names)) == 3
    for host in network, graph:
        with pytest.raises(InputError, match=r"no node has the attribute 'x'; they have \['v'"):
            warmcut.cluster(host, 3, attributes="x")


def test_a_library_s_graph_gains_no_nodes():
    part = hosts()[0].subgraph(range(80))
    assert sorted(warmcut.cluster(part, 3, attributes=FRAME).nodes) == list(range(80))


def test_named_and_typed_nodes(expected):
    named = [(NAMES[u], NAMES[v]) for u, v in EDGES]
    result = warmcut.cluster(named, 3, attributes=FRAME.set_axis(NAMES))
    assert [result[name] for name in NAMES] == [*expected.values()]
    for nodes in [("n", i) for i in range(120)], [f"n:{i}" for i in range(120)]:
        rows = dict(zip(nodes, ROWS, strict=True))
        typed = warmcut.cluster(EDGES, 3, attributes=rows, source_type="n", target_type="n")
        assert [typed["n", i] for i in range(120)] == [*expected.values()]


FILES = {
    "a.csv": lambda path: KEYED.to_csv(path, index=False),
    "index.csv": FRAME.to_csv,
    "both.csv": KEYED.to_csv,
    "bare.tsv": lambda path: FRAME.to_csv(path, sep="\t", header=False),
    "spaces.txt": lambda path: FRAME.to_csv(path, sep=" ", header=False),
    "excel.csv": lambda path: KEYED.to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(KEYED.to_csv(index=False).encode())),
    "a.parquet": KEYED.to_parquet,
    "index.parquet": FRAME.iloc[np.argsort(TRUTH)].to_parquet,
    "range.parquet": FRAME.to_parquet,
    "a.arrow": KEYED.reset_index(drop=True).to_feather,
    "a.jsonl": lambda path: KEYED.to_json(path, orient="records", lines=True),
    "a.json": lambda path: path.write_text(json.dumps(dict(enumerate(ROWS.tolist())))),
    "a.npy": lambda path: np.save(path, ROWS),
    "a.npz": lambda path: sparse.save_npz(path, sparse.csr_array(ROWS)),
    "a.mtx": lambda path: io.mmwrite(path, sparse.coo_array(ROWS)),
}


@pytest.mark.parametrize("name", FILES)
def test_every_file(name, expected, tmp_path):
    FILES[name](tmp_path / name)
    assert warmcut.cluster(EDGES, 3, attributes=tmp_path / name).to_dict() == expected


def test_every_way_to_leave_a_row_out(tmp_path):
    rows = embedding(TRUTH, 12, 4)
    rows[:30] = 0
    vectors = [None] * 30 + rows[30:].tolist()
    frame = pd.DataFrame(rows).add_prefix("x")
    frame.mask(frame == 0).to_csv(tmp_path / "a.csv")
    table = pa.table({"node": range(120), "v": vectors})
    forms = rows, sparse.csr_array(rows), vectors, table, frame[30:], tmp_path / "a.csv"
    first, *others = (warmcut.cluster(MATRIX, 3, attributes=form).to_dict() for form in forms)
    assert all(other == first for other in others)


def spoiled(value):
    rows = ROWS.copy()
    rows[7, 2] = value
    return rows


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        (spoiled(np.nan), "of row 7 holds nan"),
        (sparse.csr_array(spoiled(-np.inf)), "of row 7 holds -inf"),
        (spoiled(1e200), r"holds 1e\+200"),
        (np.ma.masked_equal(spoiled(99), 99), "of row 7 holds nan"),
        (pd.DataFrame(spoiled(np.nan), columns=list("abcd")), "'c' of node 7 holds nan"),
        (pa.table({"node": [0, 1], "a": [1, 2], "b": [1, None]}), "'b' of node 1 is missing"),
        (pa.table({"node": [0, 1], "v": [[1, 2], [1, None]]}), "'v' of node 1 holds nan"),
        (pa.table({"node": [0, 1], "v": [[1, 2], [1]]}), "node 1 has 1 numbers, where the first"),
        ({0: [1, 2], 5: [1, 2, 3]}, "node 5 has 3 numbers, where the first has 2"),
        ({0: "red"}, "node 0 is 'red', which is no number"),
        ({0: [[1, 2], [3, 4]]}, "no number or list of numbers"),
        ({0: []}, "rows of no numbers"),
        ({"0": [1]}, r"for nodes like \['0'\], but the graph's are like \[0, 1, 2\]"),
        (pa.table({"node": [3, 3], "a": [1, 2]}), "more than one row for the node 3"),
        (pa.table({"node": [3, None], "a": [1, 2]}), "row 1: the node is missing"),
        (pa.table({"a": [1, 2]}), "needs a column node or id"),
        (pa.table({"node": [1]}), "no column besides the nodes"),
        (ROWS[:-1], "119 rows for 120 nodes"),
        (ROWS.T, "4 rows for 120 nodes"),
        (ROWS[None], "shape"),
        (ROWS * 1j, "no number"),
        ("embedding", "no such file"),
        (7, "must be a matrix"),
    ],
)
def test_bad_attributes(attributes, message):
    with pytest.raises(InputError, match=message):
        warmcut.cluster(MATRIX, 3, attributes=attributes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,a,b\n0,1,2\n1,red,3\n", "'a' of node 1 is 'red'"),
        ("node,a,b\n0,1,2\n1,,3\n", "'a' of node 1 is missing"),
        ("node,a,b\n0,1,2\n1,nan,3\n", "'a' of node 1 holds nan"),
        ("node,a,b\n0,1,2\n1,2,3,4\n2,1,1\n3,1,1\n", "line 3 has 4 columns"),
        ("0.5,1.5\n0.25,2\n", "seems to hold no nodes"),
        ("node,x\n0.5,1.5\n0.25,2\n", "are for nodes like"),
        ("node,a\n", "no attributes in it"),
        ("", "no attributes in it"),
    ],
)
def test_bad_files(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        warmcut.cluster(EDGES, 3, attributes=tmp_path / "a.csv")


def test_a_table_without_a_plain_column_of_nodes(expected, tmp_path):
    frame, path = pd.DataFrame(ROWS), tmp_path / "a.csv"
    for header in True, False:
        frame.to_csv(path, index=False, header=header)
        with pytest.raises(InputError, match="seems to hold no nodes"):
            warmcut.cluster(EDGES, 3, attributes=path)
    with pytest.raises(InputError, match="keyed by 'paper_id'"):
        warmcut.cluster(EDGES, 3, attributes=frame.assign(paper_id=range(120)))
    KEYED.set_index("node").set_axis(range(ROWS.shape[1]), axis=1).to_csv(path, index_label="paper")
    assert warmcut.cluster(EDGES, 3, attributes=path).to_dict() == expected


def test_a_bare_matrix_is_refused_where_its_order_is_in_doubt():
    for graph in hosts()[0], [(u + 1, v + 1) for u, v in [*EDGES, (0, 119)]], [("a", "b")]:
        with pytest.raises(InputError, match="is a bare matrix"):
            warmcut.cluster(graph, 2, attributes=ROWS)


def test_other_methods_and_too_high_a_k_are_refused():
    with pytest.raises(InputError, match="only to the default method"):
        warmcut.cluster(MATRIX, 3, attributes=ROWS, method="exact")
    with pytest.raises(InputError, match="only 120 nodes have edges or attributes"):
        warmcut.cluster(MATRIX, 121, attributes=ROWS)


def test_the_result_is_whole_and_the_input_untouched():
    rows = ROWS.copy()
    result = pickle.loads(pickle.dumps(warmcut.cluster(EDGES, 3, attributes=rows)))
    assert (rows == ROWS).all()
    assert f"attributes {result.trust.attributes:.0%}" in repr(result)
    network = hosts()[0]
    assert result.modularity == pytest.approx(
        nx.community.modularity(network, result.communities())
    )
    assert sum(row.size for row in result.summary().rows) == len(result.confidence) == 120
    assert warmcut.cluster(EDGES, 3).trust is None


def test_the_shell_takes_a_file(expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(EDGES, columns=["source", "target"]).to_csv("edges.csv", index=False)
    KEYED.to_csv("a.csv", index=False)
    command = ["cluster", "edges.csv", "-k", "3", "--attributes", "a.csv", "-o"]
    refused, done = (CliRunner().invoke(main, [*command, out]) for out in ("a.csv", "labels.csv"))
    assert "would replace the attributes" in refused.stderr
    assert "; edges count " in done.stderr
    assert dict(pd.read_csv("labels.csv").to_numpy().tolist()) == expected
