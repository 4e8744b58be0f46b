"""The subcommands that each database has: stream, write, stats, estimate and sync."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from warmcut.adapters.options import ColumnNames, GraphOptions
from warmcut.cli.options import (
    Command,
    Decorator,
    bundle,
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


@dataclass(frozen=True)
class Place(ABC):
    """The options that say where the graph is, and what its relationships mean."""

    columns: ColumnNames
    meaning: GraphOptions

    @abstractmethod
    def open(self, writing: bool) -> "AbstractContextManager[Projection]": ...

    def keywords(self) -> dict[str, Any]:
        """The arguments of `project` that every database has."""
        names = "repeats", "ignore_nodes", "max_degree"
        return {"weight": self.columns.weight} | {name: vars(self.meaning)[name] for name in names}


edge_options = [
    bundle(
        "columns",
        ColumnNames,
        click.option("--weight", metavar="PROPERTY", default="weight", help="The weight property."),
        click.option("--no-weight", is_flag=True, help="Give every relationship the weight 1."),
    ),
    bundle("meaning", GraphOptions, repeats_option, ignore_node_option, max_degree_option),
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


def add_modes(group: click.Group, place_options: Decorator) -> None:
    """`place_options` hands a command its parameter `place`."""
    modes: list[tuple[Command, list[Decorator]]] = [
        (stream, [output_option, method_options]),
        (write, [_property_option, method_options]),
        (stats, [method_options]),
        (estimate, []),
        (sync, [_state_option, _property_option, live_method_options]),
    ]
    for mode, options in modes:
        command = _fresh(mode)
        for option in reversed([place_options, *options, quiet_option]):
            command = option(command)
        group.command(mode.__name__, help=mode.__doc__)(command)


def stream(place: Place, output: str | None, method: MethodOptions) -> None:
    """Print each node's cluster, or write it to a file."""
    from warmcut.adapters.files.write import write_table

    with _opened(place, writing=False) as projection:
        graph = projection.read()
        say(f"Read {graph.n:,} nodes, {graph.edges:,} edges")
        result = cluster_with(method, graph)
    write_table(result.to_arrow(), output)
    say(f"Found {result.describe()}")


def write(place: Place, property: str, method: MethodOptions) -> None:
    """Store each node's cluster in a property."""
    with _opened(place, writing=True) as projection:
        report = projection.run(partial(cluster_with, method), property)
    _print(asdict(report))


def stats(place: Place, method: MethodOptions) -> None:
    """Print the figures of a run, and store nothing."""
    with _opened(place, writing=False) as projection:
        report = projection.run(partial(cluster_with, method))
    _print(asdict(report))


def estimate(place: Place) -> None:
    """Print the memory that a run would need."""
    with _opened(place, writing=False) as projection:
        needs = projection.estimate()
    _print(asdict(needs) | {"fits": needs.fits})


def sync(place: Place, state: str, property: str, method: MethodOptions) -> None:
    """Update the clusters warm, and store the labels that changed."""
    from warmcut.databases.attachment import Attachment
    from warmcut.streaming.sync import Mirror

    if not os.path.isdir(folder := os.path.dirname(state) or "."):
        raise InputError(f"there is no folder {folder} to keep the state in")
    with _opened(place, writing=True) as projection:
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


@contextmanager
def _opened(place: Place, writing: bool) -> Iterator["Projection"]:
    with progress_bar(), place.open(writing) as projection:
        yield projection


def _fresh(mode: Command) -> Command:
    """click keeps options on a function, so each database needs a function of its own."""
    return lambda **values: mode(**values)


def _print(figures: dict[str, Any]) -> None:
    click.echo(json.dumps(figures, indent=2))
