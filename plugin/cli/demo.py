"""`warmcut demo`."""

import click

from warmcut.adapters.files.options import FileOptions
from warmcut.cli.options import bundle, check_apart, checked_output, file_options, k_option
from warmcut.core.methods.options import MethodOptions


@click.command("demo")
@click.argument("file", required=False, type=click.Path(exists=True, allow_dash=True))
@bundle("method", MethodOptions, k_option)
@click.option(
    "--stages",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="The parts in which the edges are sent.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False),
    callback=checked_output,
    help="A file for the last labels, such as labels.csv.",
)
@file_options
def command(
    file: str | None, method: MethodOptions, stages: int, output: str | None, reading: FileOptions
) -> None:
    """Stream a growing graph, or the edges of FILE, through the service.

    Starts a local broker and `warmcut serve`, shows each epoch, and cleans up.

    \b
    Examples:
      warmcut demo
      warmcut demo edges.csv -o labels.csv
    """
    from warmcut.demo.run import run_demo

    check_apart(file, output)
    run_demo(file, reading, method.k, stages, output)
