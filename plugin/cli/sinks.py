"""The databases in which `warmcut serve` can keep a label property."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import click

from warmcut.cli.options import Decorator, bundle

if TYPE_CHECKING:
    from warmcut.streaming.service.follower import LabelSink


@dataclass(frozen=True)
class SinkOptions:
    falkordb_url: str | None = field(repr=False)
    falkordb_graph: str | None
    falkordb_label: str | None
    falkordb_key: str | None
    falkordb_property: str
    neo4j_url: str | None = field(repr=False)
    neo4j_user: str
    neo4j_password: str | None = field(repr=False)
    neo4j_database: str | None
    neo4j_label: str | None
    neo4j_key: str | None
    neo4j_property: str

    def secrets(self) -> dict[str, str]:
        names = "falkordb_url", "neo4j_url", "neo4j_password"
        return {name: value for name in names if (value := getattr(self, name))}

    def sinks(self, has_types: bool) -> list["LabelSink"]:
        def place(database: str) -> dict[str, str]:
            label, key, property = (
                getattr(self, f"{database}_{name}") for name in ("label", "key", "property")
            )
            if not (label or has_types):
                raise click.UsageError(f"nodes without types need --{database}-label")
            return {"label": label, "key": "id" if key is None else key, "property": property}

        sinks: list[LabelSink] = []
        if self.falkordb_url or self.falkordb_graph:
            if not (self.falkordb_url and self.falkordb_graph):
                raise click.UsageError("give both --falkordb-url and --falkordb-graph")
            from warmcut.falkordb.sink import FalkorDBSink

            sinks.append(FalkorDBSink(self.falkordb_url, self.falkordb_graph, **place("falkordb")))
        if self.neo4j_url:
            # The URL alone may be in the environment for `warmcut neo4j`, and asks for no writes.
            if not (self.neo4j_label or self.neo4j_key):
                raise click.UsageError("--neo4j-url needs --neo4j-label, or with types --neo4j-key")
            from warmcut.neo4j.sink import Neo4jSink

            login = self.neo4j_user, self.neo4j_password, self.neo4j_database
            sinks.append(Neo4jSink(self.neo4j_url, *login, **place("neo4j")))
        elif self.neo4j_label or self.neo4j_key:
            raise click.UsageError("--neo4j-label and --neo4j-key need --neo4j-url")
        return sinks


def _place_options(database: str) -> list[Decorator]:
    return [
        click.option(
            f"--{database}-label", metavar="LABEL", help="The nodes' label, unless they have types."
        ),
        click.option(
            f"--{database}-key", metavar="NAME", help="The property with the id.  [default: id]"
        ),
        click.option(
            f"--{database}-property", default="cluster", show_default=True, help="The one to write."
        ),
    ]


sink_options = bundle(
    "databases",
    SinkOptions,
    click.option("--falkordb-url", metavar="URL", help="Also write the labels to this FalkorDB."),
    click.option("--falkordb-graph", metavar="NAME", help="The graph in it."),
    *_place_options("falkordb"),
    click.option("--neo4j-url", metavar="URL", help="Also write the labels to this Neo4j."),
    click.option("--neo4j-user", default="neo4j", show_default=True, help="Who logs in."),
    click.option("--neo4j-password", help="Better given as WARMCUT_NEO4J_PASSWORD."),
    click.option("--neo4j-database", metavar="NAME", help="[default: the user's home database]"),
    *_place_options("neo4j"),
)
