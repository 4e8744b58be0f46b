"""GraphML, GEXF, GML and Pajek, as records of nodes and of edges.

NetworkX and igraph each refuse or misread some of what the other writes, such as the weight
`1e-05` in GML. So nothing is interpreted here: every value stays the text that it was.
"""

import html
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any
from xml.parsers import expat

import numpy as np

from warmcut.adapters.files.records import Network, Record
from warmcut.adapters.matrices import matrix_edges
from warmcut.core.base.memory import require_room

# The end of a list, or a key with a list, a string or a bare value; or else a fault.
_GML = re.compile(r'#.*|(\])|([^\s\[\]"]++)\s*(?:(\[)|"([^"]*)"|([^\s\[\]"]++))|(\S)')
_PAJEK_VERTEX = re.compile(r'(\d+)\s*(?:"(.*?)"(?!\S)|(\S*))')
_PAJEK_EDGE = re.compile(r"(?:\d+:\s*)?(\d+)\s+(\d+)(?:\s+([-+.\d]\S*|(?i:nan|inf)\b))?")


def _xml(data: bytes) -> Network:
    """GraphML declares a `key` and gives `data`; GEXF has an `attribute` and an `attvalue`."""
    network, parser = Network({}, []), expat.ParserCreate()
    titles: dict[tuple[str, str], str] = {}
    defaults: Record = {}
    scope, title = "", ""  # of the node, the edge or the declaration that is open
    record: Record = {}
    text: list[str] = []
    field: tuple[Record, str] | None = None  # where the text goes

    def start(tag: str, given: dict[str, str]) -> None:
        nonlocal scope, title, record, field
        if tag == "edge":
            scope, record = tag, defaults | given
            network.edges.append(record)
        elif tag in ("data", "attvalue") and scope:
            key = given.get("key") or given.get("for") or given["id"]
            name = titles.get((scope, key), key)
            if scope == "node" or name not in ("source", "target"):
                record[name], field = given.get("value"), (record, name) if tag == "data" else None
                text.clear()
        elif tag == "node":
            scope, record = tag, network.nodes.setdefault(given["id"], given)
        elif tag in ("key", "attributes", "attribute"):
            scope = given.get("for", given.get("class", scope if tag == "attribute" else "all"))
            title = given.get("attr.name") or given.get("title") or given.get("id", "")
            for kind in ("node", "edge") if scope == "all" else [scope]:
                titles[kind, given.get("id", "")] = title
        elif tag == "default" and scope in ("edge", "all"):
            field = defaults, title
            text.clear()
        elif tag == "hyperedge" or (tag == "graph" and network.nodes and not scope):
            raise ValueError("it has hyperedges, or several graphs")

    def end(tag: str) -> None:
        nonlocal scope, field
        if field:
            field[0][field[1]], field = "".join(text), None
        elif tag in ("node", "edge", "key"):
            scope = ""

    parser.buffer_text, parser.CharacterDataHandler = True, text.append
    parser.StartElementHandler, parser.EndElementHandler = start, end
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise ValueError(error) from None
    # igraph numbers its vertices n0, n1, ... and keeps their names aside. APOC's ids are Neo4j's.
    numbered = all(node == f"n{place}" for place, node in enumerate(network.nodes))
    return network._replace(labels=["name"] * (numbered and b' labels="' not in data))


def _gml(data: bytes) -> Network:
    text = data.decode()
    if 'Creator "Gephi"' in text[:100]:  # it quotes no id, though it has spaces
        text = re.sub(r'(?m)^([ \t]*(?:id|source|target)) ([^"\n]+)$', r'\1 "\2"', text)
    found: dict[Any, list[Record]] = {("graph", 1): [], ("node", 2): [], ("edge", 2): []}
    stack: list[Record] = [{}]
    for token in _GML.finditer(text):
        closes, key, opens, string, bare, fault = token.groups()
        if opens:
            stack.append({})
            found.get((key, len(stack) - 1), []).append(stack[-1])
        elif key:
            stack[-1][key] = bare or _unescape(string)
        elif fault or (closes and len(stack) == 1):
            line = text.count("\n", 0, token.start()) + 1
            raise ValueError(f"line {line} has {token[0]!r} out of place")
        elif closes:
            stack.pop()
    graphs, nodes, edges = found.values()
    if len(stack) > 1 or len(graphs) != 1:
        raise ValueError("it must hold one whole graph [ ... ]")
    labels = ["name", "label"] if "igraph" in stack[0].get("Creator", "") else ["label", "name"]
    return Network({node["id"]: node for node in nodes}, edges, labels, True, "value")


def _pajek(data: bytes) -> Network:
    network, mode = Network({}, [], ["label"], complete=True), 0
    for heading, lines in _sections(data.decode()):
        kind, *sizes = heading.lower().split()
        if kind in ("*partition", "*vector", "*cluster", "*permutation", "*hierarchy"):
            if network.nodes:  # the rest of a project file
                break
        elif kind == "*vertices" and not network.nodes:
            require_room(int(sizes[0]), 0)
            for number, quoted, bare in _parsed(_PAJEK_VERTEX, lines):
                network.nodes[number] = {"label": _unescape(quoted or bare or "")}
            if len(network.nodes) < int(sizes[0]):
                unlisted = map(str, range(1, int(sizes[0]) + 1))
                network.nodes.update({node: {} for node in unlisted} | network.nodes)
            mode = int(sizes[1]) if sizes[1:] else 0  # the first of two kinds of vertex
        elif kind in ("*edges", "*arcs", "*links"):
            network.edges.extend(_edge(*row) for row in _parsed(_PAJEK_EDGE, lines))
        elif kind in ("*edgeslist", "*arcslist"):
            rows = [line.split() for line in lines]
            network.edges.extend(_edge(row[0], end) for row in rows for end in row[1:])
        elif kind == "*matrix":
            cells = np.array([*chain(*map(str.split, lines))], float)
            matrix = cells.reshape(mode or len(network.nodes), len(network.nodes) - mode)
            for row, column, weight in zip(*matrix_edges(matrix, True, mode > 0, 1), strict=True):  # type: ignore[arg-type]
                network.edges.append(_edge(str(row + 1), str(column + mode + 1), weight))
        elif kind != "*network" or network.nodes:
            raise ValueError(f"the section {heading!r:.60} is unknown, or begins a second network")
    return network


def _sections(text: str) -> Iterator[tuple[str, list[str]]]:
    for section in re.split(r"\n[ \t]*(?=\*[a-zA-Z])", "\n" + text)[1:]:
        heading, *lines = map(str.strip, section.split("\n"))
        yield heading, [line for line in lines if line and not line.startswith(("%", "#", "/*"))]


def _parsed(pattern: re.Pattern[str], lines: list[str]) -> Iterator[tuple[Any, ...]]:
    for line in lines:
        if not (match := pattern.match(line)):
            raise ValueError(f"the line {line!r:.60} does not begin with the numbers of vertices")
        yield match.groups()


def _edge(source: str, target: str, weight: Any = None) -> Record:
    return {"source": source, "target": target} | ({} if weight is None else {"weight": weight})


def _unescape(text: str) -> str:
    return re.sub(r"&#?\w+;", lambda name: html.unescape(name[0]), text) if "&" in text else text


PARSERS: dict[str, Callable[[bytes], Network]] = {
    "graphml": _xml,
    "gexf": _xml,
    "gml": _gml,
    "pajek": _pajek,
}
