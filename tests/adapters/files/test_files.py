import bz2
import gzip
import io
import json
import lzma
import pickle
import re

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from warmcut import InputError, TooLargeError, WarmcutError, to_graph
from warmcut.adapters.files import body
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.files.read import read_edges, read_graph
from warmcut.core.base.errors import with_flags

CLEAN = "source,target,weight\n1,2,0.5\n2,3,1250\n3,1,2\n"
ROWS = [(1, 2, 0.5), (2, 3, 1250.0), (3, 1, 2.0)]
TABLE = pa.table(dict(zip(["source", "target", "weight"], zip(*ROWS, strict=True), strict=True)))


@pytest.fixture
def save(tmp_path):
    def write(contents, name="edges"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write


def rows(path, **options):
    return list(
        zip(*read_edges(path, FileOptions(**options)).to_arrow().to_pydict().values(), strict=True)
    )


def written(write, *args, **options):
    buffer = io.BytesIO()
    write(*args, buffer, **options)
    return buffer.getvalue()


SAME_ROWS = {
    "clean": CLEAN,
    "no last newline": CLEAN.strip(),
    "byte-order mark": "\ufeff" + CLEAN,
    **{f"newline {end!r}": CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n")},
    **{f"parted by {gap!r}": CLEAN.replace(",", gap) for gap in [*";\t| ", ", ", " ; ", " \t  "]},
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": "1 2 0,5\n2 3 1250\n3 1 2\n",
    "thousands": 'source,target,weight\n1,2,0.5\n2,3,"1,250.0"\n3,1,2\n',
    "thousands with points": "source;target;weight\n1;2;0,5\n2;3;1.250\n3;1;2\n",
    "thousands with spaces": "source;target;weight\n1;2;0,5\n2;3;1\u202f250,0\n3;1;2\n",
    "upper case": CLEAN.upper(),
    "other names": CLEAN.replace("source,target", "From,To"),
    "unknown names": CLEAN.replace("source,target", "left,right"),
    "other order": "Id,weight:float,dst,src\n,0.5,2,1\n,1250,3,2\n,2,1,3\n".replace("Id", "x"),
    "pandas index": ",source,target,weight\n0,1,2,0.5\n1,2,3,1250\n2,3,1,2\n",
    "pandas floats": "source,target,weight\n1,2.0,0.5\n2,3.0,1250\n3,1.0,2\n",
    "numpy.savetxt": written(lambda values, file: np.savetxt(file, values), ROWS),
    "no header": CLEAN.partition("\n")[2],
    "quoted": '"source", "target", "weight"\n"1", "2", "0.5"\n"2", "3", 1250\n3, 1, 2\n',
    "comments": "# edges, as of today\n" + CLEAN.replace("\n3", "\n# 9,9,9\n% note\n3") + "# end",
    "commented header": "# target source weight\n2 1 0.5\n3 2 1250\n1 3 2\n",
    "title": "Edges from source to target\nExported,2024-01-01,\n,,\n" + CLEAN,
    "title, no header": "My list of edges\n\n1 2 0.5\n2 3 1250\n3 1 2\n",
    "blank rows": CLEAN.replace("\n2", "\n,,\n  \n2") + ",,\n",
    "trailing delimiters": "source,target,weight\n1,2,0.5,\n2,3,1250,\n3,1,2\n",
    "short rows": "source,target,weight,note\n1,2,0.5\n2,3,1250,ok\n3,1,2\n",
    "two files joined": CLEAN.replace("\n3", "\nsource,target,weight\n3"),
    "Excel's hint": "sep=:\n" + CLEAN.replace(",", ":"),
    "tabs and spaces": "1 2\t0.5\n2 3\t1250\n3 1\t2\n",
    "aligned": "  1   2     0.5 \n  2   3  1250\n  3   1     2\n",
    "NetworkX": "1 2 {'weight': 0.5}\n2 3 {'a': 1, 'weight': 1250}\n3 1 {'weight': 2, 'b': 0}\n",
    "NetworkX, CSV": "# note\n1,2,{'weight': 0.5}\n2,3,{'weight': 1250}\n3,1,{'weight': 2}\n",
    "u, v, w": CLEAN.replace("source,target,weight", "u,v,w"),
    "another name for weights": CLEAN.replace("weight", "Edge Weight"),
    "R's row names": '"from" "to" "weight"\n"1" 1 2 0.5\n"2" 2 3 1250\n"5" 3 1 2\n',
    "R's row names, other ends": '"V1" "V2" "weight"\n"1" 1 2 0.5\n"2" 2 3 1250\n"5" 3 1 2\n',
    "psql": " src | dst | weight\n---+---+---\n 1 | 2 | 0.5\n 2 | 3 | 1250\n 3 | 1 | 2\n(3 rows)\n",
    "sqlcmd": CLEAN.replace("\n1", "\n------,------,------\n1") + "\n(3 rows affected)\n",
    "remarks": "1 2 0.5 # the first one\n2 3 1250\n3 1 2 # last\n",
    "a mark inside": "\ufeff1,2,0.5\n2,3,1250\n\ufeff3,1,2\n",
    "JSON columns": TABLE.to_pandas().to_json(),
    "JSON Lines of rows": "\n".join(map(json.dumps, ROWS)),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "Parquet": written(pq.write_table, TABLE),
    "Arrow": written(pa.feather.write_feather, TABLE),
    "JSON Lines": "\n".join(map(json.dumps, TABLE.to_pylist())),
    "JSON array": json.dumps(TABLE.to_pylist(), indent=1),
    "JSON rows": json.dumps(ROWS),
}


@pytest.mark.parametrize("form", SAME_ROWS)
def test_a_file_as_people_save_it(save, form):
    assert repr(rows(save(SAME_ROWS[form]))) == repr(ROWS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7,007\n-0,+7\n", [("7", "007"), ("-0", "+7")]),
        ("1,0x1F\n2,3\n", [("1", "0x1F"), ("2", "3")]),
        ("0,-3\n-10,0\n", [(0, -3), (-10, 0)]),
        ("1,18446744073709551616\n", [("1", "18446744073709551616")]),
        ("src,dst\n1.1,1.10\n", [("1.1", "1.10")]),
        ("src,dst\n#a,#b\n# a note\n#b,%c\n", [("#a", "#b"), ("#b", "%c")]),
        ('src,dst\n"a, b","c\nd"\n', [("a, b", "c\nd")]),
        ("ann lee,bo li\nbo li,cy\n", [("ann lee", "bo li"), ("bo li", "cy")]),
        ("a b 0,5\nb c 1,5\n", [("a", "b", 0.5), ("b", "c", 1.5)]),
        ("u1,i1\nu2,i2\n", [("u1", "i1"), ("u2", "i2")]),
        ("user,item\nu1,i1\n", [("u1", "i1")]),
        ("column_0,column_1\nann,E1\n", [("ann", "E1")]),
        ("_c0,_c1\nu1,i1\n", [("u1", "i1")]),
        ("a b\nb c\n#\nc d\n", [("a", "b"), ("b", "c"), ("c", "d")]),
        ("name1,name2\nann,bo\n", [("ann", "bo")]),
        ("go,to\nfrom,to\nto,be\n", [("go", "to"), ("from", "to"), ("to", "be")]),
        ("id1,id2\nab12,cd34\n", [("ab12", "cd34")]),
        ("user1,user2\nuser3,user4\n", [("user1", "user2"), ("user3", "user4")]),
        ("1,#a\n#a,2\n", [("1", "#a"), ("#a", "2")]),
        ("#Made by a script\na b\nb c\nc a\n", [("a", "b"), ("b", "c"), ("c", "a")]),
        ("#\tsource\ttarget\n1\t5\t6\n", [(5, 6)]),
        ("flat 1\t5\nflat 2\t5\n", [("flat 1", "5"), ("flat 2", "5")]),
        ("from,to\n99999,1e+05\n100000,2\n", [(99999, 100000), (100000, 2)]),
        ("0,1\nann,bo\nbo,cy\n", [("ann", "bo"), ("bo", "cy")]),
        ("Friends, as of today\nfrom,to\nann,bo\n", [("ann", "bo")]),
        ("# node1 node2 year\n1 2 1999\n", [(1, 2)]),
        ("src;dst;weight\n1;2;1.250\n2;3;2.000\n", [(1, 2, 1.25), (2, 3, 2)]),
        ("1000, 0\n1001, 0\n", [(1000, 0), (1001, 0)]),
        ("1,2,friend\n2,3,foe\n", [(1, 2), (2, 3)]),
        ('{"src": 1, "dst": "1"}\n{"src": "a", "dst": 2}', [("1", "1"), ("a", "2")]),
        ('{"src": 1, "dst": 2, "weight": 3}\n{"src": 2, "dst": 3}', [(1, 2, 3), (2, 3, 1)]),
        ('{"src": 1.0, "dst": 18446744073709551615}', [("1", "18446744073709551615")]),
    ],
)
def test_ids_stay_as_they_were_written(save, text, expected):
    assert rows(save(text)) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("ann,bo\ncy,di\n", "--header or --no-header", {"header": True}, ("cy", "di")),
        ("ann,bo\ncy,di\n", "--header or --no-header", {"header": False}, ("ann", "bo")),
        ("src;dst;weight\n1;2;1,250\n", "line 2.*--decimal", {"decimal": ","}, (1, 2, 1.25)),
        ("src;dst;weight\n1;2;1,250\n", "line 2.*--decimal", {"decimal": "."}, (1, 2, 1250)),
        ("1 2 1700000000\n", "--time 3", {"time": "3"}, (1, 2, 1.7e9)),
        ("1700000000 1 2\n", "--source 2", {"source": "2", "target": "3"}, (1, 2)),
        ("a is b\nb has a\n", "--source 1", {"source": "1", "target": "3"}, ("a", "b")),
        ("x,y,z\n1,2,3\n", "--source and --target", {"source": "z", "target": "X"}, (3, 1)),
        ("src;dst;weight\n1;2;1.250\n2;3;980\n", "--decimal", {"decimal": ","}, (1, 2, 1250)),
        ("Friends 2024\n1 2\n2 3\n", "--header", {"header": True}, (1, 2)),
        ("team a,team b\nteam c,team d\n", "--no-header", {"header": False}, ("team a", "team b")),
        ("from to\n1 a b\n2 b c\n", "--source 2", {"source": "2", "target": "3"}, ("a", "b")),
        ("0,a,b\n1,b,c\n", "--source 2", {"source": "2", "target": "3"}, ("a", "b")),
        ("1 -> 2\n2 -> 3\n", "--source 1", {"source": "1", "target": "3"}, (1, 2)),
        ("V1,V2,V3\n5,6,7\n", "--source", {"source": "V1", "target": "V2"}, (5, 6)),
        ("1:2\n", "--delimiter", {"delimiter": ":"}, (1, 2)),
        ("1,2,-1\n", "line 1.*--no-weight", {"weight": None}, (1, 2)),
        ("src,dst\né,b".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, ("é", "b")),
        ("src,dst\né,b".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, ("é", "b")),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(save, text, message, options, expected):
    with pytest.raises(InputError) as refusal:
        rows(save(text))
    assert re.search(message, with_flags(pickle.loads(pickle.dumps(refusal.value))))
    assert "--" not in str(refusal.value)
    assert all(f"{name}=" in str(refusal.value) for name in options)
    assert rows(save(text), **options)[0] == expected


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "it is empty"),
        ("source,target\n", "no edges"),
        ("# note\n\nsrc,dst\n1,2\n# note\n\n3,\n", "line 7: the target is missing"),
        ("src,dst\n1,2\n3\n", "line 3: the target is missing"),
        ("src,dst\na,b\na,b\nLee, Ann,b\n", "line 4 has 3 columns where others have 2"),
        ('src,dst,note\n1,2,"open\n2,3,x\n', "line 2 has a quote that is not closed"),
        (
            'src,dst,weight\n"a\nb",c,1\nc,d,n/a\n',
            r"line 4: edge \('c', 'd'\) has the weight 'n/a'",
        ),
        ("src,dst,weight\n1,2,\n", r"line 2: edge \(1, 2\) has no weight"),
        ("src,dst\n1.23457E+11,2\n", "line 2: the id 1.23457E.11 was rounded"),
        ('{"src": 1, "dst": 2}\n{"src": 1,\n', "line 2"),
        ('{"src": 1, "dst": 2}\n{"src": 1}\n', "record 2: the target is missing"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (written(pq.write_table, TABLE)[:-9], "Parquet"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 2\n1 2\n", "Matrix Market"),
        (",a,b,c\na,0,1,1\nb,1,0,1\nc,1,1,0\n", "it is a matrix"),
        ("(1, 2)\n(2, 3)\n", "part of a tuple"),
        ("1 2\n2 3 5\n3 4\n", "line 2 has 3 columns"),
        ("1 2 {}\n2 3 {'weight': -1}\n", "line 2: edge"),
        ("src,dst,OP\n1,2,\n1,2,DELETE\n", "change log"),
        ('{"nodes": [{"id": 1}], "edges": [{"from": [1], "to": 1}]}', "an id .* is a list"),
        ("<graphml><graph><node", "cannot be read as graphml"),
    ],
)
def test_a_bad_file_names_itself_and_the_cause(save, contents, message):
    with pytest.raises(InputError, match=f"edges: .*{message}"):
        to_graph(save(contents))


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'12a,,;\t "#.-\n\n\n', "src", "dst", "weight"]), max_size=30))
def test_any_text_gives_a_graph_or_a_message(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any-text"
    path.write_text("".join(pieces))
    try:
        outcome = to_graph(path).n
    except WarmcutError as error:
        outcome = str(error).startswith(f"{path}: ")
    assert outcome


def test_a_name_far_down_a_file_of_numbers(save):
    text = "".join(f"{n},{n + 1}\n" for n in range(150_000)) + "07,0\n"
    graph = to_graph(save(text))
    assert (graph.n, graph.nodes[:3]) == (150_002, ["0", "07", "1"])


@pytest.mark.parametrize("part_bytes", [1, 40])
def test_a_file_that_is_repaired_in_parts_keeps_its_rows_and_lines(save, monkeypatch, part_bytes):
    monkeypatch.setattr(body, "_PART_BYTES", part_bytes)
    for contents in SAME_ROWS.values():
        assert rows(save(contents)) == ROWS
    text = "src,dst,weight\n" + '"a\nb",c,1\n\n# note\nc,d,2\n' * 200
    assert rows(save(text)) == [("a\nb", "c", 1), ("c", "d", 2)] * 200
    for last in "d,e,-1", "d,e,1,1", "d", '"d,e,1':
        with pytest.raises(InputError, match="line 1002"):
            rows(save(text + last))


def test_gml_labels_come_back_as_networkx_had_them(save):
    names = ["Zoë", 'a "b" & c', "東京"]
    assert to_graph(save(written(nx.write_gml, nx.path_graph(names)))).nodes == sorted(names)


def test_a_stream_keeps_its_times_ids_and_operations(save):
    path = save(
        "id,op,source,target,weight,time\ne1,,a,b,2,1970-01-02\ne1,delete,a,b,,1970-01-03\n"
    )
    assert rows(path) == [
        ("a", "b", 2, 86400, "e1", None),
        ("a", "b", None, 172800, "e1", "delete"),
    ]
    with pytest.raises(InputError, match="change log"):
        to_graph(path)


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("% bip unweighted\n1 1\n", ("source", "target")),
        (":START_ID(User),:END_ID(Film)\n1,1\n", ("User", "Film")),
    ],
)
def test_a_file_can_declare_its_node_types(save, text, types):
    assert read_edges(save(text)).types == types
    assert to_graph(save(text)).nodes == [(types[0], 1), (types[1], 1)]


def node_link(graph, file):
    file.write(json.dumps(nx.node_link_data(graph, edges="links")).encode())


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gml, nx.write_pajek, node_link])
def test_graph_formats_keep_names_lone_nodes_and_default_weights(save, write):
    graph = nx.Graph([("ann", "bo", {"weight": 2.5}), ("bo", "cy")])
    graph.add_node("di")
    read = to_graph(save(written(write, graph)))
    assert read.nodes == list(graph)
    np.testing.assert_array_equal(read.to_scipy().toarray(), nx.to_numpy_array(graph))


def test_labels_that_repeat_are_no_ids(save):
    assert to_graph(save('*Vertices 3\n1 "x"\n2 "x"\n3 "y"\n*Edges\n1 2\n')).nodes == [1, 2, 3]


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market(save, symmetry):
    dense = np.array([[0, 2, 0], [2, 0, 0], [0, 0, 0]])
    text = written(lambda m, file: scipy.io.mmwrite(file, m, symmetry=symmetry), dense)
    for contents in text, text[1:].replace(b"\n", b"\r"):
        graph = to_graph(save(contents))
        assert (graph.nodes, graph.total_weight) == ([1, 2, 3], 2)


def test_a_rectangular_matrix_market_file_is_bipartite(save):
    path = save("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 1\n")
    with pytest.raises(InputError, match="bipartite=True"):
        to_graph(path)
    graph = to_graph(path, bipartite=True)
    assert (graph.n, graph.edges) == (5, 1)


def test_a_size_that_cannot_fit_is_refused_before_it_is_allocated(save):
    size = 10**13
    for text in f"%%MatrixMarket matrix coordinate real general\n9 9 {size}", f"*Vertices {size}":
        with pytest.raises(TooLargeError, match="GB is needed"):
            to_graph(save(text))


def test_a_folder_of_parquet_files(tmp_path):
    pq.write_table(TABLE[:1], tmp_path / "a.parquet")
    pq.write_table(TABLE[1:], tmp_path / "b.parquet")
    assert rows(tmp_path) == ROWS


def test_the_note_says_what_was_used(save):
    with pytest.warns(UserWarning, match="weight='count'"):
        _, note = read_graph(save("Report\nFrom,To,count\n# a note\n1,2,3\n\nFrom,To,count\n"))
    lines = "lines: 1 edge, 2 headers, 1 title, 1 comment"
    assert note == f"source=From, target=To; no weights; not used: count; {lines}"
