"""`warmcut ladybug`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from warmcut.cli.modes import Place, add_modes, edge_options
from warmcut.cli.options import bundle

if TYPE_CHECKING:
    from warmcut.databases.projection import Projection


@dataclass(frozen=True)
class LadybugPlace(Place):
    database: str
    table: str

    @contextmanager
    def open(self, writing: bool) -> Iterator["Projection"]:
        from warmcut.databases.database import DatabaseError
        from warmcut.ladybug import project

        import ladybug  # isort: skip  # after warmcut's module, which names a missing extra

        try:
            database = ladybug.Database(self.database, read_only=not writing)
        except RuntimeError as error:
            raise DatabaseError(f"Ladybug: {' '.join(str(error).split())}") from error
        with database, ladybug.Connection(database) as connection:
            yield project(connection, self.table, **self.keywords())


@click.group("ladybug")
def command() -> None:
    """Cluster a relationship table of a Ladybug database.

    While another process has the database open for writing, use warmcut.ladybug inside it.

    \b
    Examples:
      warmcut ladybug estimate shop.lbug Bought
      warmcut ladybug stream shop.lbug Bought -k 8 -o labels.parquet
      warmcut ladybug write shop.lbug Bought --property segment --weight amount
      warmcut ladybug sync shop.lbug Bought --state bought.warmcut
    """


add_modes(
    command,
    bundle(
        "place",
        LadybugPlace,
        click.argument("database", type=click.Path(exists=True, dir_okay=False)),
        click.argument("table"),
        *edge_options,
    ),
)
