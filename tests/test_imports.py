"""Imports point down the layers only."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "plugin/cli plugin/demo",
    "plugin/databases",
    "plugin",
    "streaming/service",
    "streaming",
    "streaming/labels",
    "streaming/graph",
    "adapters/dask",
    "adapters",
    "core/methods",
    "core/community",
    "core/spectral",
    "core/base",
    "core",
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer.split()}
FOLDER_OF = {name: f"plugin/databases/{name}" for name in ("falkordb", "ladybug", "neo4j")}


def depth_of(path):
    return next(DEPTH[str(each)] for each in (path, *path.parents) if str(each) in DEPTH)


def path_of(module):
    _, first, *rest = module.split(".")
    return Path(first if first in DEPTH else FOLDER_OF.get(first, f"plugin/{first}"), *rest)


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_module_imports_from_a_layer_above_it():
    files = [file for top in DEPTH if "/" not in top for file in (ROOT / top).rglob("*.py")]
    upward = [
        f"{file.relative_to(ROOT)} imports {module}"
        for file in files
        if file.name != "__main__.py"
        for module in imported(file.read_text("utf-8"))
        if module.startswith("warmcut.")
        and depth_of(path_of(module)) < depth_of(file.relative_to(ROOT))
    ]
    assert files
    assert upward == []
