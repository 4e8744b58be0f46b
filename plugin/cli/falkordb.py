"""`warmcut falkordb`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from warmcut.cli.modes import add_modes, selection_options

if TYPE_CHECKING:
    from warmcut.databases.projection import Projection


@contextmanager
def _open(_writing: bool, graph: str, url: str, **options: Any) -> Iterator["Projection"]:
    from warmcut.databases.database import checked_name
    from warmcut.falkordb import project
    from warmcut.falkordb.client import connect

    with closing(connect(url)) as client:
        yield project(client.select_graph(checked_name(graph)), **options)


@click.group("falkordb")
def command() -> None:
    """Cluster a graph of a FalkorDB server.

    \b
    Examples:
      warmcut falkordb estimate social
      warmcut falkordb stream social --relationship KNOWS --label Person --key name
      warmcut falkordb write social --relationship KNOWS -k 8 --property community
      warmcut falkordb sync social --relationship KNOWS --every 10
    """


add_modes(
    command,
    _open,
    click.argument("graph"),
    click.option(
        "--url",
        default="falkor://localhost:6379",
        show_default=True,
        envvar="WARMCUT_FALKORDB_URL",
        show_envvar=True,
        help="The server. Put a URL with a password in the environment.",
    ),
    *selection_options,
)
