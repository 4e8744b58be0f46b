"""A live clustering that follows a part of a graph database."""

import os
from typing import TYPE_CHECKING, Self

from warmcut.core.base.errors import InputError
from warmcut.databases.database import Contents, Cursor
from warmcut.databases.options import RunOptions
from warmcut.databases.reports import Stopwatch, SyncReport
from warmcut.streaming.snapshot import Snapshot
from warmcut.streaming.state import restore
from warmcut.streaming.sync import Difference, Mirror

if TYPE_CHECKING:
    from warmcut.databases.projection import Projection


class Attachment:
    """Made by `Projection.attach` or `resume`. Ask `live` for labels and similar nodes."""

    def __init__(
        self,
        projection: "Projection",
        property: str | None,
        options: RunOptions,
        mirror: Mirror | None = None,
    ) -> None:
        self._mirror = mirror or options.mirror()
        self.projection, self.live, self.property = projection, self._mirror.live, property
        self.options, self._cursor = options, Cursor()

    def sync(self) -> SyncReport:
        """Take in what has changed, update the clusters, and write the labels that differ.

        Returns the counts of all that. After a `DatabaseError`, call it again: it writes whatever
        is still missing.
        """
        watch, live, mirror = Stopwatch(), self.live, self._mirror
        with self.projection.holding_ids(self.property) as held:
            contents = held.contents(self.options, self.property, self._cursor)
            watch.lap()
            epoch, difference = live.epoch, self.take_in(contents)
            labels = mirror.labels_of(contents.graph)
            watch.lap()
            written = held.database.write_changes(self.property, contents, labels)
        watch.lap()
        size = contents.graph.n, mirror.edges, len(live.sizes())
        events = live.events if live.epoch > epoch else []
        return SyncReport(live.epoch, *size, *difference, written, events, *watch.laps)

    def take_in(self, contents: Contents) -> Difference:
        """Bring the clusters up to date with a reading. The first starts from its labels."""
        held, self._cursor.held = self._cursor.held, None  # after a failure, read everything
        difference = self.options.epoch(self._mirror, contents)
        self._cursor.held = held if self.live.epoch else None
        return difference

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state atomically, for `Projection.resume`."""
        names = {"property": self.property, "attributes": list(self.options.attributes)}
        self.live.snapshot(names | {"selection": self.projection.database.selection()}).write(path)

    @classmethod
    def load(cls, projection: "Projection", path: str | os.PathLike[str]) -> Self:
        snapshot = Snapshot.read(path)
        if "selection" not in snapshot.metadata:
            raise InputError(f"{path} is a live graph that was not attached to a database")
        saved, wanted = snapshot.metadata["selection"], projection.database.selection()
        if saved != wanted:
            raise InputError(f"{path} was saved for {saved}, not for {wanted}")
        mirror = Mirror(restore(snapshot.state))
        options = RunOptions(mirror.live.settings, tuple(snapshot.metadata.get("attributes", ())))
        return cls(projection, snapshot.metadata["property"], options, mirror)

    def __repr__(self) -> str:
        return f"<Attachment: {self.live!r} on {self.projection!r}>"
