"""Options that several commands share, and reading the file that they describe.

Nothing heavy is imported until a command runs, so that `--help` is quick.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from warmcut.adapters.files.options import FORMATS, FileOptions
from warmcut.cli.progress import say

if TYPE_CHECKING:
    import pyarrow as pa

    from warmcut.adapters.graph import Graph
    from warmcut.adapters.results.clustering import Clustering

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


@dataclasses.dataclass(frozen=True)
class GraphOptions:
    """What the rows mean. The fields are those of `warmcut.to_graph`."""

    repeats: str = "sum"
    source_type: str | None = None
    target_type: str | None = None
    bipartite: bool = False
    ignore_nodes: tuple[str, ...] = ()
    max_degree: int | None = None


@dataclasses.dataclass(frozen=True)
class MethodOptions:
    """How to cluster. The fields are those of `warmcut.cluster`; None leaves its default."""

    k: int | None = None
    objective: str | None = None
    method: str | None = None
    resolution: float | None = None
    min_cluster_size: int | None = None
    sample: int | str | None = None
    rounding: str | None = None
    seed: int = 0

    def cluster(self, graph: Any, reading: dict[str, Any] | None = None) -> "Clustering":
        """`reading` holds the options of `to_graph`, for edges that are not yet a Graph."""
        from warmcut.api import cluster

        given = {name: value for name, value in vars(self).items() if value is not None}
        return cluster(graph, **given, **(reading or {}))


def bundle(parameter: str, kind: type, *options: Decorator) -> Decorator:
    """Add `options` to a command, and hand it their values as one dataclass."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(*args: Any, **values: Any) -> Any:
            fields = {field.name: values.pop(field.name) for field in dataclasses.fields(kind)}
            if kind is FileOptions and values.pop("no_weight"):
                fields["weight"] = None
            return command(*args, **values, **{parameter: kind(**fields)})

        decorated: Command = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _delimiter(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    return value and {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)


def _sample(_context: click.Context, _option: click.Parameter, value: str | None) -> object:
    if value is None or value == "all":
        return value
    if not value.isdecimal():
        raise click.BadParameter("expected a number of nodes, or 'all'")
    return int(value)


def _output(_context: click.Context, _option: click.Parameter, path: str | None) -> str | None:
    if path is not None:
        from warmcut.adapters.files.write import check_output

        check_output(path)
    return path


def _quiet(context: click.Context, _option: click.Parameter, value: bool) -> None:
    context.meta["warmcut.quiet"] = value


file_argument = click.argument("file", type=click.Path(exists=True, allow_dash=True))
k_option = click.option(
    "-k", type=click.IntRange(1), metavar="K", help="The number of clusters.  [default: chosen]"
)
seed_option = click.option("--seed", default=0, show_default=True, help="Seeds the random choices.")
repeats_option = click.option(
    "--repeats",
    type=click.Choice(["sum", "last"]),
    default="sum",
    show_default=True,
    help="Whether the rows of one pair add up, or the last one counts.",
)
ignore_node_option = click.option(
    "--ignore-node",
    "ignore_nodes",
    multiple=True,
    metavar="ID",
    help="Leave out this node's edges. May be repeated.",
)
max_degree_option = click.option(
    "--max-degree",
    type=click.IntRange(1),
    metavar="N",
    help="Leave out the edges of nodes with over N neighbours.",
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    callback=_output,
    help="A .csv, .tsv, .parquet, .arrow, .json or .jsonl file.  [default: CSV on standard output]",
)
quiet_option = click.option(
    "-q", "--quiet", is_flag=True, expose_value=False, callback=_quiet, help="Print only errors."
)

file_options = bundle(
    "reading",
    FileOptions,
    click.option(
        "--source", metavar="COLUMN", help="The source column: a name, or a number from 1."
    ),
    click.option("--target", metavar="COLUMN", help="The target column."),
    click.option("--weight", metavar="COLUMN", default="weight", help="The weight column."),
    click.option("--no-weight", is_flag=True, help="Give every row the weight 1."),
    click.option("--time", metavar="COLUMN", help="The time column."),
    click.option("--format", type=click.Choice(FORMATS), help="[default: as the file begins]"),
    click.option("--delimiter", callback=_delimiter, help="One character, 'tab' or 'space'."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The weights' decimal sign."),
    click.option("--encoding", default="utf-8", show_default=True, help="The text's encoding."),
)
graph_options = bundle(
    "meaning",
    GraphOptions,
    repeats_option,
    click.option("--source-type", metavar="TYPE", help="The type of the sources, such as user."),
    click.option("--target-type", metavar="TYPE", help="The type of the targets, such as item."),
    click.option("--bipartite", is_flag=True, help="Source 17 and target 17 are different nodes."),
    ignore_node_option,
    max_degree_option,
)
method_options = bundle(
    "method",
    MethodOptions,
    k_option,
    click.option(
        "--objective", type=click.Choice(["normalized", "ratio"]), help="[default: normalized]"
    ),
    click.option(
        "--method",
        type=click.Choice(["compressive", "textbook", "exact"]),
        help="[default: compressive]",
    ),
    click.option("--resolution", type=float, help="Above 1 gives more and smaller clusters."),
    click.option(
        "--min-cluster-size", type=click.IntRange(1), metavar="N", help="Merge smaller clusters."
    ),
    click.option("--sample", callback=_sample, metavar="N|all", help="The nodes given to k-means."),
    click.option(
        "--rounding",
        type=click.Choice(["kmeans", "projective", "fiedler", "sdp"]),
        help="How the exact method rounds eigenvectors.",
    ),
    seed_option,
)


def load_edges(file: str, reading: FileOptions) -> "pa.Table":
    """A file's edge rows. Says what was read on standard error."""
    from warmcut.adapters.files.read import file_name, read_edges

    edges = read_edges(file, reading)
    say(f"Read {file_name(file)}: {len(edges):,} rows ({edges.schema.metadata[b'note'].decode()})")
    return edges


def load_graph(file: str, reading: FileOptions, meaning: GraphOptions) -> "Graph":
    """A file's graph. Says what was read on standard error."""
    from warmcut.adapters.files.id_warnings import id_warnings
    from warmcut.adapters.files.read import file_name, read_graph
    from warmcut.adapters.nodes import node_types
    from warmcut.adapters.options import node_text

    types = node_types(meaning.source_type, meaning.target_type, meaning.bipartite)
    graph, note = read_graph(file, reading, types, meaning.repeats)
    say(f"Read {file_name(file)}: {graph.n:,} nodes, {graph.edges:,} edges ({note})")
    for warning in id_warnings(graph.ids):
        say(f"Warning: {warning}")
    graph = graph.without(meaning.ignore_nodes, meaning.max_degree)
    if ignored := graph.ignored:
        named = ", ".join(map(node_text, ignored[:5]))
        more = f" and {len(ignored) - 5:,} more" if len(ignored) > 5 else ""
        say(f"Left out the edges of {named}{more}; {graph.edges:,} edges remain")
    return graph
