"""`warmcut falkordb`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from warmcut.cli.modes import Place, add_modes, edge_options
from warmcut.cli.options import bundle

if TYPE_CHECKING:
    from warmcut.databases.projection import Projection


@dataclass(frozen=True)
class FalkorDBPlace(Place):
    graph: str
    url: str
    relationships: tuple[str, ...]
    labels: tuple[str, ...]
    key: str | None
    query: str | None

    @contextmanager
    def open(self, writing: bool) -> Iterator["Projection"]:
        from warmcut.databases.database import checked_name
        from warmcut.falkordb import project
        from warmcut.falkordb.client import connect

        with closing(connect(self.url)) as client:
            yield project(
                client.select_graph(checked_name(self.graph)),
                self.relationships,
                label=self.labels,
                key=self.key,
                query=self.query,
                **self.keywords(),
            )


@click.group("falkordb")
def command() -> None:
    """Cluster a graph of a FalkorDB server.

    \b
    Examples:
      warmcut falkordb estimate social
      warmcut falkordb stream social --relationship KNOWS --label Person --key name
      warmcut falkordb write social --relationship KNOWS -k 8 --property community
      warmcut falkordb sync social --relationship KNOWS --state knows.warmcut
    """


add_modes(
    command,
    bundle(
        "place",
        FalkorDBPlace,
        click.argument("graph"),
        click.option(
            "--url",
            default="falkor://localhost:6379",
            show_default=True,
            envvar="WARMCUT_FALKORDB_URL",
            show_envvar=True,
            help="The server. Put a URL with a password in the environment.",
        ),
        click.option(
            "--relationship",
            "relationships",
            multiple=True,
            metavar="TYPE",
            help="A relationship type. May be repeated.  [default: all]",
        ),
        click.option(
            "--label",
            "labels",
            multiple=True,
            metavar="LABEL",
            help="A node label. May be repeated.  [default: all]",
        ),
        click.option("--key", metavar="PROPERTY", help="What names a node.  [default: its ID]"),
        click.option("--query", metavar="CYPHER", help="Returns source, target and maybe weight."),
        *edge_options,
    ),
)
