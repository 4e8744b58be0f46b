import gzip
import io
import os
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from warmcut.cli import main, progress
from warmcut.core.base.progress import report

EDGES = "source,target\na,b\nb,c\nc,a\nc,d\nd,e\ne,f\nf,d\nz,z\n"
GROUPS = [["a", "b", "c"], ["d", "e", "f"], ["z"]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text(EDGES)
    return tmp_path


def run(words, stdin=None):
    return CliRunner().invoke(main, ["cluster", *words.split()], stdin, catch_exceptions=False)


def groups(text):
    header, *rows = (line.split(",") for line in text.splitlines())
    assert header == ["node", "cluster"]
    return sorted([node for node, own in rows if own == label] for label in {r[1] for r in rows})


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-k 2 --seed 5 --objective ratio",
        "-k 2 --method textbook --sample all",
        "-k 2 --method exact --rounding fiedler",
        "--resolution 0.9 --min-cluster-size 2 --repeats last --no-weight",
    ],
)
def test_labels_go_to_standard_output_and_the_rest_to_standard_error(options):
    result = run(f"edges.csv {options}")
    assert groups(result.stdout) == GROUPS
    assert "Read edges.csv: 7 nodes, 7 edges (source=source, target=target" in result.stderr
    assert "Top hubs" in result.stderr


def test_compressed_standard_input():
    result = run("- -k 2 --quiet", gzip.compress(EDGES.encode()))
    assert (groups(result.stdout), result.stderr) == (GROUPS, "")


def test_files_a_summary_and_a_picture(folder):
    result = run("edges.csv -k 2 -o labels.parquet --confidence --summary --plot clusters.svg")
    assert pq.read_table("labels.parquet").column_names == ["node", "cluster", "confidence"]
    assert result.stdout == ""
    assert "conductance" in result.stderr
    assert "<svg" in (folder / "clusters.svg").read_text()


def test_nodes_are_ignored_by_their_text():
    result = run("- --source-type u --target-type i --ignore-node i:0", "1,0\n2,0\n1,1\n2,2\n")
    assert "i:0,-1,i,0" in result.stdout
    assert "Left out the edges of i:0; 2 edges remain" in result.stderr


@pytest.mark.parametrize(
    ("ids", "warning"),
    [
        ("1,2\n2,3\n3,NaN", "nearly all ids are numbers, but 'NaN' is not"),
        ("Zo\u00eb,a\nZoe\u0308,a", "are different nodes"),
        ("ANNA,b\nAnna,b", "'ANNA' and 'Anna' are different nodes"),
    ],
)
def test_ids_that_look_like_mistakes_are_pointed_out(ids, warning):
    numbered = "".join(f"{n},{n + 1}\n" for n in range(20))
    assert warning in run("-", f"src,dst\n{numbered}{ids}").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("edges.csv -k 7", "7"),
        ("edges.csv -k 0", "-k must be an integer of at least 1"),
        ("edges.csv --weight w", "there is no column 'w'"),
        ("edges.csv -o labels.xlsx", "the extension must be"),
        ("edges.csv -o absent/labels.csv", "there is no folder absent"),
        ("edges.csv -o ./edges.csv", "would replace the edges"),
        ("edges.csv --plot picture.doc", "the extension must be"),
        ("edges.csv --delimiter ab", "no line has two columns"),
        ("edges.csv --encoding none", "no encoding called 'none'"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(folder, words, message):
    result = run(f"{words} -q")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
    assert (os.listdir(), (folder / "edges.csv").read_text()) == (["edges.csv"], EDGES)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "warmcut.adapters.results.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.colors", None)
    assert 'pip install ".[plot]"' in run("edges.csv --plot clusters.png").stderr


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_bar(monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    with progress.progress_bar():
        report("filtering", 0.5)
    assert ("filtering" in screen.getvalue()) == terminal


def test_a_run_imports_no_host_library():
    command = [sys.executable, "-X", "importtime", "-m", "warmcut", "cluster", "edges.csv"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numba" in imported
    assert not imported & {"pandas", "networkx", "igraph", "sklearn", "matplotlib", "kafka"}


def test_ctrl_c_ends_a_run_without_a_traceback():
    command = [sys.executable, "-m", "warmcut", "cluster", "-", "-o", "labels.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"1,2\n" * 100_000)  # more than a pipe holds, so it has begun to read
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == b"Aborted!"
    assert (process.returncode, os.listdir()) == (1, ["edges.csv"])
