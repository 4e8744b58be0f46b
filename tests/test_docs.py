"""What the docs and the docstrings show is what happens."""

import doctest
import importlib
import pkgutil
import re
import tomllib
from pathlib import Path

import networkx
import pytest

import warmcut

ROOT = Path(__file__).parents[1]


def text(name):
    return (ROOT / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", text(name), re.DOTALL)


@pytest.mark.parametrize(
    "package", tomllib.loads(text("pyproject.toml"))["tool"]["setuptools"]["packages"]
)
def test_the_examples_in_docstrings(package):
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = [f"{package}.{m.name}" for m in found if not m.ispkg and m.name != "__main__"]
    for name in package, *names:
        assert doctest.testmod(importlib.import_module(name)).failed == 0


def test_the_summary_in_the_docs():
    (block,) = blocks("docs/results.md", "pycon")
    names = {"warmcut": warmcut, "networkx": networkx}
    session = doctest.DocTestParser().get_doctest(block, names, "results.md", None, 0)
    assert doctest.DocTestRunner().run(session) == (0, 2)


def test_the_first_example_prints_what_its_comments_say(capsys):
    example = blocks("README.md", "python")[0]
    exec(example, {})
    promised = re.findall(r"^print\(.*\)  # (.*)$", example, re.MULTILINE)
    lines = [line for line in capsys.readouterr().out.splitlines() if not line.startswith(" ")]
    assert [line[: len(start)] for line, start in zip(lines, promised, strict=True)] == promised
    assert "Proven the minimum ratio cut" in promised


def test_the_reference_names_every_public_name():
    public = set(re.findall(r" as (\w+)", text("plugin/__init__.pyi")))
    assert set(warmcut.__all__) <= public
    assert public - set(re.findall(r"`(\w+)", text("docs/api.md"))) == set()
    assert [name for name in public if not getattr(warmcut, name).__doc__] == []
