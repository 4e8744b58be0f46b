"""`warmcut certify`."""

import click

from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.options import GraphOptions
from warmcut.cli.options import (
    file_argument,
    file_options,
    graph_options,
    load_graph,
    quiet_option,
)
from warmcut.cli.progress import progress_bar

_NOT_PROVEN = 3  # 1 is an error, and 2 a wrong use of the command


@click.command()
@file_argument
@click.argument("labels", type=click.Path(exists=True, allow_dash=True))
@click.option("--node-column", metavar="COLUMN", help="In LABELS: a name, or a number from 1.")
@click.option("--cluster-column", metavar="COLUMN", help="In LABELS: a name, or a number from 1.")
@click.option("--bound", is_flag=True, help="Compute the lower bound even for a large graph.")
@click.option("--eigenmap", is_flag=True, help="Say which roundings must find this partition.")
@click.option("--check", is_flag=True, help=f"Exit with status {_NOT_PROVEN} if there is no proof.")
@graph_options
@file_options
@quiet_option
def command(
    file: str,
    labels: str,
    node_column: str | None,
    cluster_column: str | None,
    bound: bool,
    eigenmap: bool,
    check: bool,
    meaning: GraphOptions,
    reading: FileOptions,
) -> None:
    """Prove a partition the minimum ratio cut, or say why not.

    FILE is the graph. LABELS has the columns node and cluster, as `warmcut cluster` writes them,
    or just two columns in that order. Having no proof says nothing against a partition.

    \b
    Examples:
      warmcut certify edges.csv labels.csv
      warmcut cluster edges.csv -k 4 --objective ratio | warmcut certify edges.csv -
      warmcut certify edges.csv gephi.csv --node-column Id --cluster-column modularity_class
    """
    from warmcut.adapters.files.labels import read_labels
    from warmcut.certificate import Certificate

    if file == labels == "-":
        raise click.UsageError("only one of FILE and LABELS can be standard input")
    with progress_bar():
        graph = load_graph(file, reading, meaning)
        labelling = read_labels(graph, labels, node_column, cluster_column, reading.encoding)
        certificate = Certificate(graph, labelling)
        report = certificate.report(bound=bound, eigenmap=eigenmap)
    click.echo(report)
    if check and not certificate.optimal:
        raise SystemExit(_NOT_PROVEN)
