"""`warmcut ladybug`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from warmcut.cli.modes import add_modes

if TYPE_CHECKING:
    from warmcut.databases.projection import Projection


@contextmanager
def _open(
    writing: bool, file: str, tables: tuple[str, ...], **options: Any
) -> Iterator["Projection"]:
    from warmcut.databases.database import DatabaseError
    from warmcut.ladybug import project

    import ladybug  # isort: skip  # after warmcut's module, which names a missing extra

    try:
        opened = ladybug.Database(file, read_only=not writing)
    except RuntimeError as error:
        raise DatabaseError(f"Ladybug: {' '.join(str(error).split())}") from error
    with opened, ladybug.Connection(opened) as connection:
        yield project(connection, tables, **options)


@click.group("ladybug")
def command() -> None:
    """Cluster relationship tables of a Ladybug database.

    While another process has the database open for writing, use warmcut.ladybug inside it.

    \b
    Examples:
      warmcut ladybug estimate shop.lbug Bought
      warmcut ladybug stream shop.lbug Bought -k 8 -o labels.parquet
      warmcut ladybug write shop.lbug Bought --property segment --weight amount
      warmcut ladybug sync shop.lbug Bought Viewed --every 10
    """


add_modes(
    command,
    _open,
    click.argument("file", metavar="DATABASE", type=click.Path(exists=True, dir_okay=False)),
    click.argument("tables", metavar="TABLE...", nargs=-1, required=True),
)
