"""Files as their real writers make them: the right graph, or a refusal whose advice gives it."""

import gzip
import json
import pickle
import random
import uuid
from datetime import datetime

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from click.testing import CliRunner

import warmcut
from warmcut import FileOptions, InputError, to_graph
from warmcut.adapters.columns import time_column
from warmcut.adapters.files.labels import read_labels
from warmcut.adapters.files.read import read_edges
from warmcut.cli import main
from warmcut.core.base.errors import Option, WarmcutError

NAMES = ["Zoë", "ann lee", "R&D <x>", "東京", "#5", "n0", "[a]", "it's"]
WEIGHTS = [1, 2.5, 1e-05, 3e20, 12345678901, 0.25]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "edges"


def pairs(graph):
    if isinstance(graph, nx.Graph):
        summed = nx.to_pandas_adjacency(nx.MultiGraph(graph))
        return {frozenset((u, v)): summed.loc[u, v] for u, v in graph.edges() if u != v}
    return {frozenset(row[:2]): row[2] for row in graph.to_arrow().to_pandas().itertuples(False)}


def advice(error):
    """The options of the first way out that an error names."""
    parts = [error]
    while any(isinstance(part, WarmcutError) for part in parts):
        parts = [
            x for part in parts for x in (part.parts if isinstance(part, WarmcutError) else [part])
        ]
    options = {}
    for part in parts:
        if isinstance(part, Option):
            options[part.name] = part.value
        elif options and part.strip():
            break
    return options


def followed(path):
    with pytest.raises(InputError) as refusal:
        to_graph(path)
    return to_graph(path, **advice(refusal.value))


def named_graph(kind=nx.Graph):
    graph = kind()
    graph.add_nodes_from(NAMES, colour="dark red")
    for place, weight in enumerate(WEIGHTS):
        graph.add_edge(NAMES[place], NAMES[place + 1], weight=weight, kind="old road")
    graph.add_edge(NAMES[0], NAMES[1], weight=4)
    return graph


def random_graph(seed, first=0):
    rng = random.Random(seed)
    graph = nx.gnm_random_graph(n := rng.choice([8, 30, 300]), 2 * n + 1, seed)
    graph = nx.convert_node_labels_to_integers(graph.edge_subgraph(graph.edges), first)
    nx.set_edge_attributes(graph, {edge: rng.randint(1, 9) for edge in graph.edges}, "weight")
    return graph


def unweighted(graph):
    return dict.fromkeys(pairs(graph), 1)


def as_json(convert):
    return lambda graph, path: path.write_text(json.dumps(convert(graph)))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph])
@pytest.mark.parametrize(
    "write",
    [
        *(nx.write_graphml, nx.write_gml, nx.write_pajek, nx.write_gexf),
        *map(as_json, [nx.cytoscape_data, lambda graph: nx.node_link_data(graph, edges="links")]),
    ],
)
def test_what_networkx_writes(path, write, kind):
    write(graph := named_graph(kind), path)
    assert (to_graph(path).nodes, pairs(to_graph(path))) == (sorted(NAMES), pairs(graph))


@pytest.mark.parametrize("form", ["graphml", "graphmlz", "gml", "pajek"])
def test_what_igraph_writes(path, form):
    graph = named_graph(nx.MultiGraph)
    host = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    host.vs["size"] = [float("inf"), float("nan")] * 4
    del host.es["_nx_multiedge_key"]
    host.write(str(path), form)
    assert (to_graph(path).nodes, pairs(to_graph(path))) == (sorted(NAMES), pairs(graph))


GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
ENDS = '<node id="a"/><node id="b"/><node id="c"/>'
VERTICES = '*Vertices 3\n1 "a" 0.1 0.2 0.5 ic Red\n2 b\n\n3 "c" box\n'
PATH_OF_2_AND_1 = {
    "APOC": GRAPHML.format(
        f'<graph>{ENDS}<edge source="a" target="b" label="K"><data key="label">K</data>'
        '<data key="weight">2</data></edge><edge source="b" target="c"/></graph>'
    ),
    "a default for all": GRAPHML.format(
        '<key id="w" for="all" attr.name="weight"><default>2</default></key>'
        f'<graph>{ENDS}<edge source="a" target="b"/>'
        '<edge source="b" target="c"><data key="w">1</data></edge></graph>'
    ),
    "nested": GRAPHML.format(
        '<graph><node id="a"><graph><node id="b"/><node id="c"/><edge source="b" target="c"/>'
        '</graph></node><edge source="a" target="b"/><edge source="b" target="a"/></graph>'
    ),
    "yEd's groups, another namespace": '<graphml xmlns="urn:x"><graph><node id="a"><graph/></node>'
    '<edge source="a" target="b"><data key="weight"> 2 </data></edge><edge source="c" target="b"/>'
    "</graph></graphml>",
    "Gephi's GEXF": '<gexf xmlns="http://www.gexf.net/1.3"><graph defaultedgetype="undirected">'
    '<attributes class="edge"><attribute id="0" title="n" type="biginteger"/></attributes>'
    f'<nodes>{ENDS}</nodes><edges><edge id="0" source="a" target="b" type="directed"/>'
    '<edge source="a" id="0" target="b"/><edge source="c" target="b"><attvalues>'
    '<attvalue for="0" value="3"/></attvalues></edge></edges></graph></gexf>',
    "Gephi's GML": 'graph\n[\n Creator "Gephi"\n node\n [\n  id x y\n  label "a"\n'
    '  größe(in) 2 graphics [ x -1.5E-4 y .5 ] # a "note\n ]\n node [ id 1 label "&#x62;" ]\n'
    ' node [ id 812345678901234561 label "c" ]\n edge\n [\n  source x y\n  target 1\n'
    "  value 2.0\n ]\n edge [ source 1 target 812345678901234561 ]\n]\n",
    "Pajek, a preamble": f"# by us\n*Network x\n{VERTICES}\n*Edges\n1 2 2 c Red\n\n% x\n2 3 c Red",
    "Pajek, relations": f'{VERTICES}*Arcs :1 "sells"\n1 2 2\n*Arcs\n2: 3 2\n*Edges\n',
    "Pajek, links": f"{VERTICES}*Links\n1 2 2\n2 3 1 [1-5]\n*Partition x\n*Vertices 3\n1\n1\n2\n",
    "Pajek, lists": f"{VERTICES}*Arcslist\n1 2\n2 1 3\n",
    "Pajek, a matrix": f"{VERTICES}*Matrix\n0 2 0\n2 0 1\n0 1 0\n",
    "Pajek, two modes": "*Vertices 3 1\n1 b\n2 a\n3 c\n*Matrix\n2 1\n",
    "D3": '{"nodes": [{"name": "c"}, {"name": "b"}, {"name": "a"}],'
    ' "links": [{"source": 2, "target": 1, "weight": "2"}, {"source": 0, "target": 1}]}',
    "D3 with ids": '{"nodes": [{"id": "c"}, {"id": "b"}, {"id": "a"}],'
    ' "links": [{"source": 2, "target": 1, "weight": 2}, {"source": 0, "target": 1}]}',
    "columns": '{"src": ["a", "b"], "dst": ["b", "c"], "weight": [2, 1]}',
    "STRING": "#node1\tnode2\tnode1_id\tnode2_id\tweight\na\tb\t9.a\t9.b\t2\nb\tc\t9.b\t9.c\t1\n",
    "colons": "a::b::2\nb::c::1\n",
    "quoted commas": 'a b 2 "x, y"\nb c 1 "y, z"\n',
}


@pytest.mark.parametrize("form", PATH_OF_2_AND_1)
def test_what_the_formats_allow(path, form):
    path.write_text(PATH_OF_2_AND_1[form])
    assert pairs(to_graph(path)) == {frozenset("ab"): 2, frozenset("bc"): 1}


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gml, nx.write_pajek, nx.write_gexf])
def test_the_last_edge_in_the_file_is_the_last(path, write):
    write(nx.DiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": 3})]), path)
    assert to_graph(path, repeats="last").total_weight == 3


def test_graphml_names_its_own_encoding(tmp_path):
    for encoding in "utf-16", "latin1":
        nx.write_graphml(nx.path_graph("aé"), tmp_path / "g.graphml", encoding)
        assert to_graph(tmp_path / "g.graphml").nodes == [*"aé"]


def test_the_value_of_a_gml_edge_is_its_weight(path):
    nx.write_gml(nx.Graph([(0, 1, {"value": 4})]), path)
    assert [to_graph(path, weight=x).total_weight for x in ("weight", "value", None)] == [4, 4, 1]


def test_an_attribute_can_name_the_nodes(path):
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, dict(enumerate("xyz")), "code")
    nx.set_node_attributes(graph, "same", "colour")
    nx.write_graphml(graph, path)
    assert (to_graph(path).nodes, to_graph(path, node_id="code").nodes) == ([0, 1, 2], [*"xyz"])
    with pytest.raises(InputError, match="node_id='colour' does not tell"):
        to_graph(path, node_id="colour")


@pytest.mark.parametrize("orient", ["records", "columns", "split", "index", "table", "values"])
def test_what_pandas_writes_as_json(path, orient):
    nx.to_pandas_edgelist(graph := random_graph(0)).to_json(path, orient=orient)
    assert pairs(to_graph(path)) == pairs(graph)


@pytest.mark.parametrize("seed", range(12))
def test_the_advice_gives_the_right_graph(path, seed):
    graph = random_graph(seed, first=1)
    frame, size = nx.to_pandas_edgelist(graph), f"{len(graph)} {len(graph.edges)}"
    ends, bare = frame[["source", "target"]], {"header": False, "index": False}
    weighted_lines, lines = (each.to_csv(sep=" ", **bare) for each in (frame, ends))
    triples = ends.assign(relation=[f"r{n % 3}" for n in frame.index]).iloc[:, [0, 2, 1]]
    matrix = nx.to_pandas_adjacency(graph)
    weighted = [
        f"{size}\n{weighted_lines}",
        pd.DataFrame(frame.to_numpy()).to_csv(index=False),
        frame.to_csv(header=False),
        *(matrix.to_csv(), matrix.to_csv(index=False), matrix.to_csv(sep=" ", **bare)),
    ]
    plain = [
        *(f"{size}\n{lines}", f"{len(graph)} {size}\n{lines}"),
        pd.DataFrame(ends.to_numpy()).to_csv(index=False),
        *(ends.to_csv(header=False), triples.to_csv(sep="\t", **bare)),
    ]
    for texts, expected in (weighted, pairs(graph)), (plain, unweighted(graph)):
        for text in texts:
            path.write_text(text)
            assert pairs(followed(path)) == expected, text[:80]


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("0,1\n0,4\n0,1\n1,5\n", 3),
        ("0,0,1\n1,0,2\n2,0,3\n", 3),
        ("V1,V2\nu1,i1\nu1,i2\n", 2),
        ("3 3\n1 2\n1 3\n2 3\n", 3),
    ],
)
def test_a_first_line_like_the_edges_below_it(path, text, edges):
    path.write_text(text)
    assert followed(path).total_weight == edges


@pytest.mark.parametrize("seed", range(30))
def test_plain_edge_lists_raise_no_doubt(path, seed):
    graph = random_graph(seed, first=1)
    for gap in " ,\t":
        nx.write_weighted_edgelist(graph, path, delimiter=gap)
        assert pairs(to_graph(path)) == pairs(graph)
        nx.write_edgelist(graph, path, delimiter=gap, data=False)
        assert pairs(to_graph(path)) == unweighted(graph)


@pytest.mark.parametrize(
    ("text", "line", "edges"),
    [
        ("source,target\n1,2\n#N/A,3\n", 3, 2),
        ("#REF!,#N/A\n1,2\n2,3\n", 1, 3),
        ("1 2\n#3 4\n2 3\n", 2, 3),
        ("source,target\n% Cocoa,mill\nmill,dairy\n", 2, 2),
        ("a b 1\nb c 2\n% of 7\n", 3, 3),
    ],
)
def test_a_line_that_could_be_an_edge_is_no_comment(path, text, line, edges):
    path.write_text(text)
    with pytest.raises(InputError, match=f"line {line}, .* comments=True or comments=False"):
        to_graph(path)
    header = text.startswith("source")
    kept, dropped = (to_graph(path, header=header, comments=x).edges for x in (False, True))
    assert (kept, dropped) == (edges, edges - 1)


@pytest.mark.parametrize("gap", ",;\t ")
def test_a_point_may_mark_thousands_under_any_delimiter(path, gap):
    path.write_text("1 2 980\n2 3 1.250\n".replace(" ", gap))
    assert followed(path).total_weight == 2230


def metis(graph, path):
    rows = [" ".join(map(str, graph[node])) for node in sorted(graph)]
    path.write_text("\n".join([f"% by hand\n{len(graph)} {len(graph.edges)}", *rows]))


def by_igraph(form):
    return lambda graph, path: igraph.Graph.TupleList(
        [(f"v{u}", f"v{v}", w) for u, v, w in graph.edges(data="weight")], weights=True
    ).write(str(path), form)


def text(contents):
    return lambda _graph, path: path.write_text(contents)


def adjacency(line):
    return lambda graph, path: path.write_text(
        "\n".join(line(u, [*map(str, graph[u])]) for u in graph)
    )


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("METIS", metis),
        ("METIS", text("4 6 1\n2 5 3 5 4 5\n1 5 3 5 4 5\n1 5 2 5 4 5\n1 5 2 5 3 5\n")),
        ("METIS", lambda _graph, path: metis(nx.cycle_graph(range(1, 13)), path)),
        ("adjacency list", nx.write_adjlist),
        ("adjacency list", nx.write_multiline_adjlist),
        (
            "adjacency list",
            lambda graph, path: path.write_text("\n".join(nx.generate_adjlist(graph))),
        ),
        ("adjacency list", adjacency(lambda u, near: f"{u}\t{','.join(near)}")),
        ("adjacency list", adjacency(lambda u, near: f"{u}: {' '.join(near)}")),
        ("adjacency list", adjacency(lambda u, near: ",".join(f"v{v}" for v in [u, *near]))),
        ("adjacency list", as_json(nx.to_dict_of_lists)),
        ("adjacency list", as_json(nx.adjacency_data)),
        ("LGL", by_igraph("lgl")),
        ("DOT", by_igraph("dot")),
        ("LEDA", by_igraph("leda")),
        ("pickle", lambda graph, path: path.write_bytes(pickle.dumps(graph))),
        ("MATLAB", lambda _graph, path: scipy.io.savemat(path, {"A": np.eye(3)}, appendmat=False)),
        ("SIF", text("a pp b c\nb pp c\nd\n")),
        ("DIMACS", text("c a ring\np edge 3 2\ne 1 2\ne 2 3\n")),
        ("UCINET DL", text("DL n=3\nformat = edgelist1\ndata:\n1 2\n2 3\n")),
        ("GDF", text("nodedef>name VARCHAR\na\nb\nedgedef>node1,node2\na,b\n")),
        ("TGF", text("1 First node\n2 Second\n#\n1 2 An edge\n")),
        ("TGF", text("ann Ann\nbo Bo\ncy Cy\n#\nann bo\nbo cy\n")),
        ("TGF", text("1 101\n2 102\n#\n1 2\n")),
    ],
)
@pytest.mark.parametrize("seed", [0, 1, 5])
def test_a_format_that_is_not_read_is_named(path, name, write, seed):
    write(random_graph(seed, first=1), path)
    with pytest.raises(InputError, match=f"{name}.* not read"):
        to_graph(path)


@pytest.mark.parametrize("form", ["csv", "headless.csv", "json"])
def test_a_folder_of_parts(tmp_path, form):
    frame = nx.to_pandas_edgelist(graph := random_graph(0))
    for place, part in enumerate([frame[:5], frame[5:]]):
        lines = part.to_csv(index=False, header=form == "csv")
        lines = part.to_json(orient="records", lines=True) if form == "json" else lines
        name = f"part-0000{place}-{uuid.UUID(int=0xABC * place)}-c000.{form}.gz"
        (tmp_path / name).write_bytes(gzip.compress(lines.encode()))
        (tmp_path / f".{name}.crc").write_bytes(b"crc\0")
    (tmp_path / "_SUCCESS").touch()
    assert pairs(to_graph(tmp_path)) == pairs(graph)
    (tmp_path / "nodes.csv").write_text("1,7\n")
    with pytest.raises(InputError, match="not numbered parts"):
        to_graph(tmp_path)


def test_biogrid_keeps_its_header_behind_a_mark(path):
    path.write_text(
        "#Record\tGene A\tGene B\tSymbol A\tSymbol B\n1\t71\t72\tx\ty\n2\t72\t73\ty\tz\n"
    )
    with pytest.raises(InputError, match=r"among .*'Symbol A'"):
        to_graph(path)
    assert to_graph(path, source="Symbol A", target="Symbol B").nodes == [*"xyz"]


@pytest.mark.parametrize(
    "names",
    ["user_id item_id", "userId movieId", "user hashtag", "from_user to_item", "gene_id drug_id"],
)
def test_two_kinds_of_node_with_the_same_ids(path, names):
    frame = pd.DataFrame([[1, 1, 5], [1, 2, 6]], columns=[*names.split(), "time"])
    frame.to_csv(path, index=False)
    for edges in path, frame:
        assert (followed(edges).n, to_graph(edges, one_kind=True).n) == (3, 2)
        with pytest.raises(InputError, match="bipartite=True"):
            warmcut.replay(edges)


@pytest.mark.parametrize(
    "names",
    ["user_id friend_id", "payer_id payee_id", "item1 item2", "page link", "tweet_id retweet_id"],
)
def test_one_kind_of_node_in_two_parts(names):
    assert to_graph(pd.DataFrame([[1, 2], [2, 3]], columns=names.split())).n == 3


def test_a_name_in_both_columns_is_one_node():
    assert to_graph({"word": ["a", "b"], "context": ["b", "c"]}).n == 3


def test_a_likely_weight_gets_a_hint(path):
    graph = nx.Graph([(0, 1, {"count": 3})])
    frame = nx.to_pandas_edgelist(graph)
    nx.write_graphml(graph, path)
    for edges in graph, igraph.Graph.from_networkx(graph), frame, [*graph.edges(data=True)], path:
        with pytest.warns(UserWarning, match="weight='count'"):
            assert to_graph(edges).total_weight == 1
    nx.write_edgelist(graph, path)
    assert "Pass --weight count" in CliRunner().invoke(main, ["cluster", str(path)]).stderr


@pytest.mark.parametrize(
    "form",
    [
        "%Y/%m/%d",
        "%d %b %Y",
        "%B %d, %Y %H:%M",
        "%d.%m.%Y",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y/%m/%d %H:%M UTC",
    ],
)
def test_dates_in_other_forms(form):
    hour = 15 * ("%M" in form)
    moments = [datetime(2025, 1, 3, hour), datetime(2025, 1, 23)]
    written = pa.array([moment.strftime(form) for moment in moments])
    assert time_column(written).tolist() == time_column(moments).tolist()


@pytest.mark.parametrize("times", [[45300, 45400], [20250103, 20260103], [1.7e12, 1.8e12], [1, 9]])
def test_a_span_in_days_needs_times_in_seconds(times):
    edges = {"source": [1, 2], "target": [2, 3], "time": times}
    for name in "every", "window":
        with pytest.raises(InputError, match=f"not in Unix seconds.* {name} as a plain number"):
            warmcut.replay(edges, **{name: "30d"})
    assert len(set(warmcut.replay(edges, every=5).history["time"].to_pylist())) == 2


def test_seconds_may_count_from_the_start_of_a_recording():
    edges = {"source": [1, 2], "target": [2, 3], "time": [0, 7200]}
    assert len(warmcut.replay(edges, every="1h", window="1d").history) == 5


def test_edge_ids_may_be_uuids(path):
    ids = pa.array([uuid.UUID(int=7).bytes], pa.uuid())
    pq.write_table(pa.table({"source": [1], "target": [2], "id": ids}), path)
    assert read_edges(path, FileOptions(id="id")).columns["id"].to_pylist() == [
        str(uuid.UUID(int=7))
    ]


AWKWARD_IDS = [
    ["", " ", "a", " a", "a ", "node", "cluster", "# x", "% y", "//", "#N/A", "---", "(3 rows)"],
    [
        "=1",
        "'=1",
        "''=1",
        "@a",
        "\t",
        'a"b',
        '"',
        "a,b",
        "a\n\n# b",
        "a\rb",
        "a\r\nb",
        "\0",
        "\ufeff",
    ],
    ["1.23457E+11", "7", "7.0", "007", "NA", "null"],
    ["1.0", "2.0"],
    [1.0, 2.5, 1e22],
    [2**70, -1, 0],
    [(0, 1), (1, 0), ("a", 1)],
    [("user", 1), ("item", 1)],
    [b"a", b"\xff"],
    [datetime(2025, 1, 1), datetime(2025, 1, 2)],
    [uuid.UUID(int=1), uuid.UUID(int=2)],
    [True, False],
]


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "json", "jsonl", "parquet", "arrow"])
def test_every_labels_file_is_read_back(tmp_path, extension):
    for ids in AWKWARD_IDS:
        graph = to_graph(nx.path_graph(ids))
        result = warmcut.cluster(graph, 2)
        result.write(tmp_path / f"labels.{extension}")
        codes, names = read_labels(graph, tmp_path / f"labels.{extension}", None, None, "utf-8")
        assert [int(names[code]) for code in codes] == result.labels.tolist(), ids
