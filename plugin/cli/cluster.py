"""`warmcut cluster`."""

from typing import TYPE_CHECKING

import click

from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.options import GraphOptions
from warmcut.cli.options import (
    check_apart,
    cluster_with,
    file_options,
    graph_options,
    label_options,
    load_graph,
    method_options,
    output_option,
    plot_option,
    quiet_option,
)
from warmcut.cli.progress import progress_bar, say
from warmcut.core.base.errors import InputError
from warmcut.core.methods.options import MethodOptions

if TYPE_CHECKING:
    from warmcut.adapters.results.clustering import Clustering


def _file(context: click.Context, argument: click.Parameter, path: str) -> object:
    """With a scheduler, FILE may be a pattern or a URL."""
    if context.params["scheduler"]:
        return path
    return click.Path(exists=True, allow_dash=True).convert(path, argument, context)


@click.command()
@click.argument("file", callback=_file)
@output_option
@method_options
@label_options
@click.option(
    "--attributes",
    type=click.Path(exists=True, dir_okay=False),
    help="Also cluster by the nodes' numbers in this table, or in this .npy or .npz matrix.",
)
@click.option("--confidence", is_flag=True, help="Add each node's confidence, from 0 to 1.")
@click.option("--summary", is_flag=True, help="Print a table of the clusters on standard error.")
@plot_option("the sizes, the matrix and the spectrum")
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    is_eager=True,
    help="Run on this Dask cluster. FILE is then Parquet: a file, a folder or a quoted pattern.",
)
@click.option(
    "--output-folder", metavar="FOLDER", help="Have the Dask workers write the labels as Parquet."
)
@graph_options
@file_options
@quiet_option
def command(
    file: str,
    output: str | None,
    method: MethodOptions,
    initial: str | None,
    pinned: str | None,
    attributes: str | None,
    confidence: bool,
    summary: bool,
    plot: str | None,
    scheduler: str | None,
    output_folder: str | None,
    meaning: GraphOptions,
    reading: FileOptions,
) -> None:
    """Cluster the graph in FILE, and write each node's cluster.

    FILE is an edge list (CSV and its kin, Parquet, Arrow, JSON Lines) or a Matrix Market, GraphML,
    GML or Pajek file. It may be compressed, and - is standard input. A node without edges gets
    the cluster -1.

    \b
    Examples:
      warmcut cluster edges.csv
      warmcut cluster edges.parquet -k 8 -o labels.parquet --plot clusters.png
      warmcut cluster today.csv --initial labels.csv -o labels.csv
      warmcut cluster citations.csv -k 7 --attributes words.npz
      warmcut cluster orders.csv --source user --target item --bipartite
      zcat links.txt.gz | warmcut cluster - --max-degree 1000 --summary
      warmcut cluster 'parts/*.parquet' --scheduler tcp://10.0.0.5:8786 --output-folder labels
    """
    from warmcut.adapters.files.write import write_table

    check_apart(file, output, plot)
    check_apart(pinned or file, output, plot)
    if attributes:
        check_apart(attributes, output, plot, held="the attributes")
    if output_folder and (output or not scheduler):
        raise InputError("--output-folder goes with --scheduler, and in place of --output")
    if scheduler:
        if initial or pinned or attributes:
            raise InputError("--attributes, --initial and --pinned need the graph on one machine")
        if confidence or summary or plot:
            raise InputError("--confidence, --summary and --plot need the graph on one machine")
        from warmcut.cli.on_dask import cluster_files

        cluster_files(file, scheduler, output, output_folder, method, meaning, reading)
        return
    with progress_bar():
        graph = load_graph(file, reading, meaning)
        result = cluster_with(method, graph, initial=initial, pinned=pinned, attributes=attributes)
        labels = result.to_arrow(confidence=confidence)
    write_table(labels, output)
    _describe(result)
    if summary:
        click.echo(result.summary(), err=True)
    if plot:
        result.plot(plot)


def _describe(result: "Clustering") -> None:
    from warmcut.adapters.results.summary import describe_hubs

    say(f"Found {result.describe()}")
    if result.hubs:
        say(describe_hubs(result.hubs[:3]))
