"""`warmcut neo4j`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from warmcut.cli.modes import add_modes, selection_options

if TYPE_CHECKING:
    from warmcut.databases.projection import Projection


@contextmanager
def _open(
    _writing: bool, url: str, user: str, password: str | None, **options: Any
) -> Iterator["Projection"]:
    from warmcut.neo4j import project
    from warmcut.neo4j.client import connected

    if options.get("outbox") and click.get_current_context().params["every"] is None:
        raise click.UsageError(
            "--outbox needs --every, as a process's first round reads everything"
        )
    with connected(url, user, password, options["database"]) as driver:
        yield project(driver, **options)


def _setting(name: str, *aliases: str, **options: Any) -> Any:
    variable = f"WARMCUT_NEO4J_{name.upper()}"
    return click.option(f"--{name}", *aliases, name, envvar=variable, show_envvar=True, **options)


@click.group("neo4j")
def command() -> None:
    """Cluster a graph in Neo4j.

    \b
    Examples:
      export WARMCUT_NEO4J_URL=neo4j://localhost:7687 WARMCUT_NEO4J_PASSWORD=...
      warmcut neo4j estimate --relationship KNOWS
      warmcut neo4j write --relationship KNOWS --label Person --key id --property community
      warmcut neo4j sync --relationship KNOWS --label Person --key id --every 10
    """


add_modes(
    command,
    _open,
    _setting(
        "url", "--uri", default="neo4j://localhost:7687", show_default=True, help="The server."
    ),
    _setting("user", default="neo4j", show_default=True, help="Who logs in."),
    _setting("password", help="Put it in the environment, where other users cannot see it."),
    _setting("database", help="[default: the user's home database]"),
    *selection_options,
    sync_options=[
        click.option(
            "--outbox", is_flag=True, help="Read only what an APOC trigger notes as changed."
        )
    ],
)
