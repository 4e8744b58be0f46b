"""A live clustering that follows a part of a graph database."""

import os
from typing import TYPE_CHECKING, Self

from warmcut.core.base.errors import InputError
from warmcut.databases.database import write_changes
from warmcut.databases.reports import Stopwatch, SyncReport
from warmcut.streaming.snapshot import Snapshot
from warmcut.streaming.state import restore
from warmcut.streaming.sync import Mirror

if TYPE_CHECKING:
    from warmcut.databases.projection import Projection


class Attachment:
    """Made by `Projection.attach` or `resume`. Ask `live` for labels and similar nodes."""

    def __init__(self, projection: "Projection", mirror: Mirror, property: str | None) -> None:
        self.projection, self.live, self.property = projection, mirror.live, property
        self._mirror = mirror

    def sync(self) -> SyncReport:
        """Take in what has changed, update the clusters, and write the labels that differ.

        Returns the counts of all that. After a `DatabaseError`, call it again: it writes whatever
        is still missing.
        """
        watch, live = Stopwatch(), self.live
        contents = self.projection.contents(self.property)
        watch.lap()
        difference = self._mirror.take_in(contents.graph)
        events = live.recluster().events if live.stale else []
        labels = self._mirror.labels_of(contents.graph)
        watch.lap()
        written = write_changes(self.projection.database, self.property, contents, labels)
        watch.lap()
        size = contents.graph.n, contents.graph.edges, len(live.sizes())
        return SyncReport(live.epoch, *size, *difference, written, events, *watch.laps)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state atomically, for `Projection.resume`."""
        selection = self.projection.database.selection()
        self.live.snapshot({"selection": selection, "property": self.property}).write(path)

    @classmethod
    def load(cls, projection: "Projection", path: str | os.PathLike[str]) -> Self:
        snapshot = Snapshot.read(path)
        if "selection" not in snapshot.metadata:
            raise InputError(f"{path} is a live graph that was not attached to a database")
        saved, wanted = snapshot.metadata["selection"], projection.database.selection()
        if saved != wanted:
            raise InputError(f"{path} was saved for {saved}, not for {wanted}")
        return cls(projection, Mirror(restore(snapshot.state)), snapshot.metadata["property"])

    def __repr__(self) -> str:
        return f"<Attachment: {self.live!r} on {self.projection!r}>"
