"""`warmcut hierarchy`."""

import click

from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.options import GraphOptions
from warmcut.cli.options import (
    check_apart,
    file_argument,
    file_options,
    graph_options,
    load_graph,
    max_cluster_size_option,
    output_option,
    plot_option,
    quiet_option,
    seed_option,
)
from warmcut.cli.progress import say


@click.command()
@file_argument
@output_option
@max_cluster_size_option
@seed_option
@plot_option("the levels")
@graph_options
@file_options
@quiet_option
def command(
    file: str,
    output: str | None,
    max_cluster_size: int | None,
    seed: int,
    plot: str | None,
    meaning: GraphOptions,
    reading: FileOptions,
) -> None:
    """Find nested communities in FILE, and write each node's cluster at each level.

    FILE is read as `warmcut cluster` reads it. Level 0 is the coarsest.

    \b
    Examples:
      warmcut hierarchy edges.csv -o tree.csv
      warmcut hierarchy edges.parquet --max-cluster-size 10 --plot tree.png
    """
    from warmcut.adapters.files.write import write_table
    from warmcut.nesting import hierarchy

    check_apart(file, output, plot)
    tree = hierarchy(load_graph(file, reading, meaning), max_cluster_size, seed=seed)
    write_table(tree.to_arrow(), output)
    say(f"Found {tree.describe()}")
    if plot:
        tree.plot(plot)
