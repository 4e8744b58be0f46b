"""GraphML and GML through igraph, GEXF through NetworkX, and Pajek.

Each library refuses or misreads some of what other programs write, so the text is mended first.
"""

import codecs
import html
import io
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from warmcut.adapters.files.records import Network, Record, as_columns
from warmcut.adapters.matrices import matrix_edges
from warmcut.core.base.memory import require_room

_NAMESPACE = rb"""\sxmlns=["'][^"']*["']"""
# A comment, a run of what igraph reads exactly, or else a key with its value.
_GML_EXACT = r"[A-Za-z][A-Za-z\d_]*+\s++(?:\[|-?(?=[\d.]{1,15}[\s\]])\d++(?:\.\d++)?(?!\.))|\]"
_GML = re.compile(rf'#.*|(?:(?:{_GML_EXACT})\s*+)++|([^\s\[\]"]++)\s*+(?:"([^"]*)"|([^\s\[\]"]++))')
_PAJEK_VERTEX = re.compile(r'(\d+)\s*(?:"(.*?)"(?!\S)|(\S*))')
_PAJEK_EDGE = re.compile(r"(?:\d+:\s*)?(\d+)\s+(\d+)(?:\s+([-+.\d]\S*|(?i:nan|inf)\b))?")


def _graphml(data: bytes) -> Network:
    """igraph drops keys that are untyped, undeclared or for all, so each is declared as text."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = re.sub(r"^<\?xml.*?\?>", "", data.decode("utf-16")).encode()
    root, graph = (re.search(rb"<%b(?:\s[^>]*)?>" % tag, data) for tag in (b"graphml", b"graph"))
    if not root or not graph or re.search(rb"<hyperedge\b|</graph>\s*<graph\b", data):
        raise ValueError("it must hold one graph, with no hyperedges")
    keys = ElementTree.fromstring(data[: graph.start()] + b"</graphml>").findall("{*}key")
    body = re.sub(rb"<graph\b[^>]*/>|</graph>\s*</node>", b"", data[graph.end() :])
    body = re.sub(rb"<graph\b[^>]*>", b"</node>", body)  # nested nodes join the outer graph
    used = dict.fromkeys(re.findall(rb"""<data\s[^>]*?key=["']([^"']*)""", body))
    form = b'<key id="%b" for="%b" attr.name="@%b" attr.type="string"/>'
    declared = b"".join(form % (key, scope, key) for key in used for scope in (b"node", b"edge"))
    head = re.sub(_NAMESPACE, b"", data[: root.end()])
    read = _igraph("GraphML", head + declared + graph[0] + body)

    def attributes(items: Any, scope: str) -> dict[str, list[Any]]:
        own = {key.get("id"): key for key in keys if key.get("for", "all") in (scope, "all")}
        columns: dict[str, list[Any]] = {}
        for name in (name for name in items.attributes() if name[0] == "@" and any(items[name])):
            title = own[name[1:]].get("attr.name", name[1:]) if name[1:] in own else name[1:]
            # NetworkX writes a key for each type that an attribute has.
            earlier = columns.get(title, [""] * len(items))
            columns[title] = [old or new for old, new in zip(earlier, items[name], strict=True)]
        for key in own.values():
            if default := key.findtext("{*}default"):
                title = key.get("attr.name", "")
                columns[title] = [x or default for x in columns.get(title, [""] * len(items))]
        return columns

    ids = [node.replace("&#38;", "&") for node in read.vs["id"]]
    # igraph numbers its vertices n0, n1, ... and keeps their names aside. APOC's ids are Neo4j's.
    named = ids == [f"n{place}" for place in range(len(ids))] and b' labels="' not in data
    nodes, edges = attributes(read.vs, "node"), attributes(read.es, "edge")
    return _network(read, ids, nodes, edges)._replace(labels=["name"] * named)


def _gml(data: bytes) -> Network:
    """igraph holds numbers as floats and wants them for ids, so other ids get a stand-in."""
    text, stand_ins = data.decode(), dict[str, int]()
    if len(re.findall(r"(?m)^graph\s*\[", text)) > 1:
        raise ValueError("it holds several graphs")
    if 'Creator "Gephi"' in text[:100]:  # it quotes no id, though it has spaces
        text = re.sub(r'(?m)^([ \t]*(?:id|source|target)) ([^"\n]+)$', r'\1 "\2"', text)

    def mended(match: re.Match[str]) -> str:
        key, value = match[1], match[2] or match[3] or ""
        if not key:  # igraph knows comments only at the start of a line
            return "" if match[0][0] == "#" else match[0]
        if key not in ("id", "source", "target"):
            return f'{re.sub("[^A-Za-z0-9]", "_", key)} "{value}"'
        plain = re.fullmatch(r"-?\d{1,15}", value)
        return f"{key} {value if plain else stand_ins.setdefault(value, 10**15 + len(stand_ins))}"

    read = _igraph("GML", _GML.sub(mended, text).replace("&", "&amp;").encode())
    originals = {number: name for name, number in stand_ins.items()}
    ids = [_text(originals.get(node["id"], node["id"])) for node in read.vs]
    nodes, edges = (
        {name: [*map(_text, items[name])] for name in items.attributes() if name != "id"}
        for items in (read.vs, read.es)
    )
    labels = ["name", "label"] if 'Creator "igraph' in text[:100] else ["label", "name"]
    return _network(read, ids, nodes, edges)._replace(labels=labels, weight="value")


def _gexf(data: bytes) -> Network:
    """NetworkX knows few namespaces and types, and keeps edges by their id, in no order."""
    import networkx as nx

    data, places = re.sub(_NAMESPACE + rb'|\s(?:defaultedge)?type="\w*"', b"", data), count()
    data = data.replace(b"<gexf", b'<gexf xmlns="http://www.gexf.net/1.2draft"', 1)
    data = re.sub(rb"<attribute\b", b'<attribute type="string"', data)
    edge = rb"""<edge\b(?:([^>]*?)\sid=(?:"[^"]*"|'[^']*'))?"""
    data = re.sub(edge, lambda tag: b'<edge id="%d"%b' % (next(places), tag[1] or b""), data)
    try:
        graph = nx.read_gexf(io.BytesIO(data))
    except nx.NetworkXError as error:
        raise ValueError(error) from None
    edges = [given | {"source": u, "target": v} for u, v, given in graph.edges(data=True)]
    edges.sort(key=lambda edge: int(edge["id"]))
    return Network(dict(graph.nodes(data=True)), as_columns(edges))


def _pajek(data: bytes) -> Network:
    """Parsed here: igraph and NetworkX each drop or invent edges in files that Pajek reads."""
    nodes: dict[str, Record] = {}
    edges: list[Any] = []
    for heading, lines in _sections(data.decode()):
        kind, *sizes = heading.lower().split()
        if kind in ("*partition", "*vector", "*cluster", "*permutation", "*hierarchy"):
            if nodes:  # the rest of a project file
                break
        elif kind == "*vertices" and not nodes:
            require_room(int(sizes[0]), 0)
            for number, quoted, bare in _parsed(_PAJEK_VERTEX, lines):
                nodes[number] = {"label": _text(quoted or bare or "")}
            if len(nodes) < int(sizes[0]):
                nodes = {str(node + 1): {} for node in range(int(sizes[0]))} | nodes
            mode = int(sizes[1]) if sizes[1:] else 0  # the first of two kinds of vertex
        elif kind in ("*edges", "*arcs", "*links"):
            edges += _parsed(_PAJEK_EDGE, lines)
        elif kind in ("*edgeslist", "*arcslist"):
            edges += [(row[0], end, None) for row in map(str.split, lines) for end in row[1:]]
        elif kind == "*matrix" and nodes:
            cells = np.array([*chain(*map(str.split, lines))], float)
            matrix = cells.reshape(mode or len(nodes), len(nodes) - mode)
            entries: Any = matrix_edges(matrix, True, mode > 0, 1)
            edges += [(str(u + 1), str(v + mode + 1), w) for u, v, w in zip(*entries, strict=True)]
        elif kind != "*network" or nodes:
            raise ValueError(f"the section {heading!r:.60} is unknown, or begins a second network")
    source, target, weight = ([edge[place] for edge in edges] for place in range(3))
    if unlisted := {*source, *target} - nodes.keys():
        raise ValueError(f"an edge has the end {min(unlisted)}, which is no vertex")
    columns = {"source": source, "target": target} | ({"weight": weight} if any(weight) else {})
    return Network(nodes, columns, ["label"])


def _igraph(form: str, data: bytes) -> Any:
    import igraph

    # It reads only real files, and warns of every feature that it passes over.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        (path := Path(folder, "graph")).write_bytes(data)
        try:
            return getattr(igraph.Graph, f"Read_{form}")(str(path))
        except (igraph.InternalError, NotImplementedError) as error:
            raise ValueError(re.sub(r"^Error at \S+ ", "", " ".join(str(error).split()))) from None


def _network(graph: Any, ids: list[str], nodes: Record, edges: Record) -> Network:
    """From the columns of attributes of an igraph graph's nodes and edges."""
    pairs = graph.get_edgelist()
    ends = {"source": [ids[u] for u, _ in pairs], "target": [ids[v] for _, v in pairs]}
    records = {key: {name: nodes[name][at] for name in nodes} for at, key in enumerate(ids)}
    return Network(records, edges | ends)


def _sections(text: str) -> Iterator[tuple[str, list[str]]]:
    for section in re.split(r"\n[ \t]*(?=\*[a-zA-Z])", "\n" + text)[1:]:
        heading, *lines = map(str.strip, section.split("\n"))
        yield heading, [line for line in lines if line and not line.startswith(("%", "#", "/*"))]


def _parsed(pattern: re.Pattern[str], lines: list[str]) -> Iterator[tuple[Any, ...]]:
    for line in lines:
        if not (match := pattern.match(line)):
            raise ValueError(f"the line {line!r:.60} does not begin with the numbers of vertices")
        yield match.groups()


def _text(value: str | float) -> str:
    """Without escapes. igraph's NaN is a value that was not given."""
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return re.sub(r"&#?\w+;", lambda name: html.unescape(name[0]), value) if "&" in value else value


PARSERS: dict[str, Callable[[bytes], Network]]
PARSERS = {"graphml": _graphml, "gexf": _gexf, "gml": _gml, "pajek": _pajek}
