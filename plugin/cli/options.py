"""Options that several commands share, and reading the file that they describe.

Nothing heavy is imported until a command runs, so that `--help` is quick.
"""

import dataclasses
import functools
import os
from collections.abc import Callable
from itertools import combinations
from typing import TYPE_CHECKING, Any, get_args

import click

from warmcut.adapters.files.options import FORMATS, FileOptions
from warmcut.adapters.options import REPEATS, GraphOptions, node_text
from warmcut.adapters.times import duration
from warmcut.cli.progress import say
from warmcut.core.base.choices import MethodName, ObjectiveName, Rounding
from warmcut.core.base.errors import InputError
from warmcut.core.methods.options import MethodOptions

if TYPE_CHECKING:
    from warmcut.adapters.edges import EdgeTable
    from warmcut.adapters.graph import Graph
    from warmcut.adapters.results.clustering import Clustering

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def bundle(parameter: str, kind: type, *options: Decorator) -> Decorator:
    """Add `options` to a command, and hand it their values as one dataclass.

    A field that has no option keeps its default, and an option may itself be a bundle.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(*args: Any, **values: Any) -> Any:
            names = [field.name for field in dataclasses.fields(kind) if field.name in values]
            fields = {name: values.pop(name) for name in names}
            for name, unread in ("weight", None), ("id", False):
                if name in fields and values.pop(f"no_{name}"):
                    fields[name] = unread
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


def span(_context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value is not None:
        duration(value, str(option.name))
    return value


def checked_output(
    _context: click.Context, _option: click.Parameter, path: str | None
) -> str | None:
    if path is not None:
        from warmcut.adapters.files.write import check_output

        check_output(path)
    return path


def _picture(_context: click.Context, _option: click.Parameter, path: str | None) -> str | None:
    if path:
        from warmcut.adapters.results.plot import check_picture

        check_picture(path)
    return path


def plot_option(what: str) -> Decorator:
    help = f"Draw {what} in a .png, .svg or .pdf file."
    return click.option("--plot", type=click.Path(dir_okay=False), callback=_picture, help=help)


def hierarchy_options(command: Command) -> Command:
    help = "Keep nested communities. The labels are then those of the smallest."
    return click.option("--hierarchical", is_flag=True, help=help)(max_cluster_size_option(command))


def _quiet(context: click.Context, _option: click.Parameter, value: bool) -> None:
    context.meta["warmcut.quiet"] = value


file_argument = click.argument("file", type=click.Path(exists=True, allow_dash=True))
k_option = click.option(
    "-k", type=int, metavar="K", help="The number of clusters.  [default: chosen]"
)
seed_option = click.option("--seed", default=0, show_default=True, help="Seeds the random choices.")
repeats_option = click.option(
    "--repeats",
    type=click.Choice(REPEATS),
    default="sum",
    show_default=True,
    help="Whether the rows of one pair add up, or the last one counts.",
)
ignore_node_option = click.option(
    "--ignore-node",
    "ignore_nodes",
    multiple=True,
    callback=lambda _context, _option, nodes: list(nodes),  # a tuple could be one node
    metavar="ID",
    help="Leave out this node's edges. May be repeated.",
)
max_degree_option = click.option(
    "--max-degree",
    type=int,
    metavar="N",
    help="Leave out the edges of nodes with over N neighbours.",
)
max_cluster_size_option = click.option(
    "--max-cluster-size", type=int, metavar="N", help="No leaf of the hierarchy has more nodes."
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    callback=checked_output,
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
    click.option("--id", metavar="COLUMN", help="The edges' ids: a row replaces one with its id."),
    click.option("--no-id", is_flag=True, help="Count every row, whatever a column id holds."),
    click.option("--format", type=click.Choice(FORMATS), help="[default: as the file begins]"),
    click.option("--delimiter", callback=_delimiter, help="Such as ';', '::', 'tab' or 'space'."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option(
        "--comments/--no-comments", default=None, help="Whether #, % and // begin comments."
    ),
    click.option(
        "--node-id", metavar="ATTRIBUTE", help="The nodes' attribute to take for their ids."
    ),
    click.option(
        "--one-kind", is_flag=True, help="The ends share their ids, whatever their names."
    ),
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
_shared_method_options = (
    k_option,
    click.option("--resolution", default=1.0, help="Above 1 gives more and smaller clusters."),
    click.option("--min-cluster-size", default=1, metavar="N", help="Merge smaller clusters."),
    click.option("--iterations", type=int, metavar="N", help="More give a higher modularity."),
    seed_option,
)
live_method_options = bundle("method", MethodOptions, *_shared_method_options)
method_options = bundle(
    "method",
    MethodOptions,
    *_shared_method_options,
    click.option(
        "--objective",
        type=click.Choice(get_args(ObjectiveName)),
        default="normalized",
        show_default=True,
    ),
    click.option(
        "--method",
        type=click.Choice(get_args(MethodName)),
        default="compressive",
        show_default=True,
    ),
    click.option("--sample", callback=_sample, metavar="N|all", help="The nodes given to k-means."),
    click.option(
        "--rounding",
        type=click.Choice(get_args(Rounding)),
        help="How the exact method rounds eigenvectors.",
    ),
)


def check_apart(*paths: str | None, held: str = "the edges") -> None:
    """Refuse to write over the input, which comes first, or to write one file twice."""
    files = [path for path in paths if path and path != "-"]
    for first, second in combinations(files, 2):
        if os.path.exists(first) and os.path.exists(second):
            same = os.path.isfile(first) and os.path.samefile(first, second)
        else:
            same = os.path.realpath(first) == os.path.realpath(second)
        if same:
            held = held if first == paths[0] else "another output"
            raise InputError(f"{second} would replace {held}; give each a file of its own")


def label_options(command: Command) -> Command:
    path = click.Path(exists=True)
    pinned = click.option(
        "--pinned", type=path, help="Keep the nodes in this file in their clusters."
    )
    initial = click.option(
        "--initial", type=path, help="Start from these labels, and keep their ids."
    )
    return initial(pinned(command))


def cluster_with(method: MethodOptions, graph: "Graph", **labels: Any) -> "Clustering":
    from warmcut.api import cluster

    return cluster(graph, **vars(method), **labels)


def load_edges(file: str, reading: FileOptions, meaning: GraphOptions | None = None) -> "EdgeTable":
    """A file's edge rows. Says what was read on standard error.

    Give `meaning` if the file is a graph's only source of rows.
    """
    from warmcut.adapters.files.read import file_name, naming, read_edges

    edges = read_edges(file, reading, meaning or GraphOptions())
    with naming(file):
        edges.refuse_unasked_ids(reading, meaning.repeats if meaning else None)
        if meaning:
            edges.refuse_two_kinds(reading, meaning)
    say(f"Read {file_name(file)}: {len(edges):,} rows ({'; '.join(edges.notes)})")
    return edges


def load_graph(file: str, reading: FileOptions, meaning: GraphOptions) -> "Graph":
    """A file's graph. Says what was read on standard error."""
    from warmcut.adapters.files.id_warnings import id_warnings
    from warmcut.adapters.files.read import file_name, read_graph

    whole = dataclasses.replace(meaning, ignore_nodes=(), max_degree=None)
    graph, note = read_graph(file, reading, whole)
    say(f"Read {file_name(file)}: {graph.n:,} nodes, {graph.edges:,} edges ({note})")
    for warning in id_warnings(graph.ids):
        say(f"Warning: {warning}")
    graph = graph.without(meaning.ignore_nodes, meaning.max_degree)
    if ignored := graph.ignored:
        named = ", ".join(map(node_text, ignored[:5]))
        more = f" and {len(ignored) - 5:,} more" if len(ignored) > 5 else ""
        say(f"Left out the edges of {named}{more}; {graph.edges:,} edges remain")
    return graph
