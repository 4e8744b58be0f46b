"""The subcommands that each database has: stream, write, stats, estimate and sync."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

import click

from warmcut.cli.options import (
    Command,
    Decorator,
    check_apart,
    cluster_with,
    ignore_node_option,
    live_method_options,
    max_degree_option,
    method_options,
    output_option,
    quiet_option,
    repeats_option,
)
from warmcut.cli.progress import progress_bar, say
from warmcut.core.base.errors import InputError
from warmcut.core.methods.options import MethodOptions

if TYPE_CHECKING:
    from warmcut.databases.attachment import Attachment
    from warmcut.databases.projection import Projection

Opener = Callable[..., AbstractContextManager["Projection"]]

_edge_options = [
    click.option("--weight", metavar="PROPERTY", default="weight", help="The weight property."),
    click.option("--no-weight", is_flag=True, help="Give every relationship the weight 1."),
    repeats_option,
    ignore_node_option,
    max_degree_option,
]
_property_option = click.option(
    "--property", default="cluster", show_default=True, help="The node property for the labels."
)
_state_option = click.option(
    "--state",
    required=True,
    type=click.Path(dir_okay=False),
    help="The file that carries the clustering from one run to the next.",
)


def add_modes(group: click.Group, opener: Opener, *place_options: Decorator) -> None:
    """`opener` takes `writing`, the values of `place_options`, and what every `project` takes."""
    modes: list[tuple[Command, list[Decorator]]] = [
        (stream, [output_option, method_options]),
        (write, [_property_option, method_options]),
        (stats, [method_options]),
        (estimate, []),
        (sync, [_state_option, _property_option, live_method_options]),
    ]
    for mode, options in modes:
        command = _command(mode, opener)
        for option in reversed([*place_options, *_edge_options, *options, quiet_option]):
            command = option(command)
        group.command(mode.__name__, help=mode.__doc__)(command)


def stream(opened: Opener, output: str | None, method: MethodOptions) -> None:
    """Print each node's cluster, or write it to a file."""
    from warmcut.adapters.files.write import write_table

    with opened(writing=False) as projection:
        graph = projection.read()
        say(f"Read {graph.n:,} nodes, {graph.edges:,} edges")
        result = cluster_with(method, graph)
    write_table(result.to_arrow(), output)
    say(f"Found {result.describe()}")


def write(opened: Opener, property: str, method: MethodOptions) -> None:
    """Store each node's cluster in a property."""
    with opened(writing=True) as projection:
        report = projection.run(partial(cluster_with, method), property)
    _print(asdict(report))


def stats(opened: Opener, method: MethodOptions) -> None:
    """Print the figures of a run, and store nothing."""
    with opened(writing=False) as projection:
        report = projection.run(partial(cluster_with, method))
    _print(asdict(report))


def estimate(opened: Opener) -> None:
    """Print the memory that a run would need."""
    with opened(writing=False) as projection:
        needs = projection.estimate()
    _print(asdict(needs) | {"fits": needs.fits})


def sync(opened: Opener, state: str, property: str, method: MethodOptions) -> None:
    """Update the clusters warm, and store the labels that changed."""
    from warmcut.adapters.files.write import check_folder
    from warmcut.databases.attachment import Attachment
    from warmcut.streaming.sync import Mirror

    check_folder(state)
    with opened(writing=True) as projection:
        attachment = Attachment(projection, Mirror.empty(method), property)
        if os.path.exists(state):
            attachment = _same_run(attachment, projection.resume(state), state)
        report = attachment.sync()
        attachment.save(state)
    _print(asdict(report))


def _same_run(wanted: "Attachment", saved: "Attachment", state: str) -> "Attachment":
    given, held = (
        each.live.settings.keywords() | {"property": each.property} for each in (wanted, saved)
    )
    for name, value in held.items():
        if value != given[name]:
            raise InputError(
                f"{state} was made with {name}={value!r}, not {given[name]!r}; "
                "repeat its options, or start a new state file"
            )
    return saved


def _command(mode: Command, opener: Opener) -> Command:
    """`mode` gets the values that it names, and the rest say what to open."""

    def command(no_weight: bool, weight: str, **values: Any) -> None:
        own = {name: values.pop(name) for name in signature(mode).parameters if name != "opened"}

        @contextmanager
        def opened(writing: bool) -> Iterator["Projection"]:
            weights = None if no_weight else weight
            with progress_bar(), opener(writing, weight=weights, **values) as projection:
                yield projection

        check_apart(values.get("database"), own.get("output"))
        mode(opened, **own)

    return command


def _print(figures: dict[str, Any]) -> None:
    click.echo(json.dumps(figures, indent=2))
