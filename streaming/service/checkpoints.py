"""The state folder: one checkpoint with the graph and its input offsets, and a lock."""

import fcntl
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, dataclass, field
from operator import call
from typing import Any, Self

import msgspec

from warmcut.adapters.options import node_text
from warmcut.core.base.errors import Option
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.backups import BackupFolder, Backups
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.start import PartitionOffsets, from_json
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.records.keys import Place, SharedKeyError
from warmcut.streaming.service.records.layout import Layout
from warmcut.streaming.service.settings import ServiceSettings, Topics
from warmcut.streaming.snapshot import Snapshot

CHECKPOINT, REFUSAL = "checkpoint", "refused"
_LONGEST_PERIOD = 60.0
_SHARE_OF_TIME = 1 / 30
_Run = Callable[[Callable[[], Snapshot]], Snapshot]


@dataclass
class Position:
    """How much of which topic a graph holds."""

    offsets: PartitionOffsets = field(default_factory=dict)
    topic_id: str | None = None
    whole_topic: bool = True
    caught_up: float | None = None
    """A Unix time by which no record that is still to be read had been written."""
    earlier_ids: str | None = None
    """The column, other than the record's key, by which the graph may know some rows."""
    is_readable: bool = False
    """Whether the settings have been shown to fit the topic's records."""
    latest_change: Place = field(default_factory=list)
    by_topic: dict[str, "Position"] = field(default_factory=dict)
    """With several topics, each has the last three fields for itself."""

    def __post_init__(self) -> None:
        self.offsets = from_json(self.offsets)

    def of(self, topic: str, topics: Topics) -> "Position":
        return self if topic == topics.edges else self.by_topic.setdefault(topic, Position())


@dataclass
class ServiceState:
    live: LiveClustering
    position: Position = field(default_factory=Position)


class Checkpoints:
    """Copies the state in the service's thread and writes it in another, one at a time."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._path = settings.state / CHECKPOINT
        self._refusal = settings.state / REFUSAL
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None
        self._held: object = None
        self._due = 0.0
        self.seconds = 0.0
        self.written_at: float | None = None
        self.backups: Backups | None = None
        if settings.backup:
            folder = BackupFolder(settings.backup, settings.topics.labels)
            self.backups = Backups(folder, self._path, settings.backup_interval)

    def __enter__(self) -> Self:
        folder = self._settings.state
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            lock = stack.enter_context(open(folder / "lock", "wb"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                taken = f"another instance is running on the state folder {folder}"
                raise ServiceError(taken) from None
            for draft in folder.glob(f".{CHECKPOINT}.*.tmp"):  # left by a crash while writing
                draft.unlink()
            stack.enter_context(self.backups or nullcontext())
            self._open = stack.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._open:
            self._thread.shutdown()
            # A restart would read only the second of the two rows, and go on with a wrong graph.
            if isinstance(error, SharedKeyError) and self.exists():
                self._refusal.write_text(error.key, "utf-8")

    def exists(self) -> bool:
        return self._path.exists()

    def load(self, empty: LiveClustering) -> ServiceState:
        """The saved state under the settings of `empty`; without a saved state, `empty`."""
        if not self.exists():
            self._refusal.unlink(missing_ok=True)
            return ServiceState(empty)
        if self._refusal.exists() and not self._settings.allow_gap:
            raise SharedKeyError(self._refusal.read_text("utf-8"))
        snapshot = Snapshot.read(self._path)
        # A setting that did not exist yet when the state was saved has its default.
        saved = _flags(asdict(Layout())) | snapshot.metadata.get("settings", {})
        made_with = LiveSettings.from_plain(snapshot.state["settings"])
        saved |= _graph_flags(made_with)
        wanted = self._meaning() | _graph_flags(empty.settings)
        conflicts = empty.settings.conflicts(made_with)
        fixed = [*self._meaning(), *_flags(dict.fromkeys(conflicts))]
        differs = [name for name in wanted if saved.get(name) != wanted[name]]
        differences = [
            f"{name} {saved.get(name)!r}, not {wanted[name]!r}" for name in differs if name in fixed
        ]
        if differences:
            raise ServiceError(
                f"the state in {self._settings.state} was made with {'; '.join(differences)}. "
                "Use those settings, or an empty ",
                Option("state"),
                " folder to rebuild from the edges topic",
            )
        for name in differs:
            log.info("changing %s from %s to %s", name, saved[name], wanted[name])
        keywords = empty.settings.keywords()
        changes = {name: keywords[name] for name in keywords if name.replace("_", "-") in differs}
        live = LiveClustering.restore(snapshot, **changes)
        layout = next(iter(self._settings.inputs.values())).layout
        in_format_1 = {
            "is_readable": live.stats().rows > 0,
            "caught_up": self._path.stat().st_mtime,
            "earlier_ids": layout.paths(timed=False).get("id", ""),
        }
        saved = in_format_1 | snapshot.metadata["position"]
        position = msgspec.convert(saved, Position, str_keys=True)
        return ServiceState(live, position)

    def _meaning(self) -> dict[str, Any]:
        """The service's own settings that decide what the graph is."""
        topics = self._settings.topics
        named = {"edges_topic": topics.edges, "labels_topic": topics.labels}
        meaning = _flags(named)
        for topic, own in self._settings.inputs.items():
            if topic == topics.edges:
                return meaning | _flags(asdict(own.layout))
            flags = _flags(asdict(own.layout) | {"types": own.types})
            meaning |= {f"{topic}.{name}": value for name, value in flags.items()}
        return meaning

    def save_if_due(self, state: ServiceState, run: _Run = call) -> None:
        """Start a checkpoint if the state has changed, and they have not taken too much time.

        `run` is given the work of copying it.
        """
        if self.backups:
            self.backups.warn_if_stale()
        if self._writing and self._writing.done():
            self._finish()
        if not self._writing and time.monotonic() >= self._due:
            self._start(state, run)

    def save(self, state: ServiceState) -> None:
        self._finish()
        self._start(state)
        self._finish()

    def _start(self, state: ServiceState, run: _Run = call) -> None:
        # A quiet topic gets one an hour, or it would seem to have been left unread.
        hour = (state.position.caught_up or 0) // 3600
        held = (state.position.offsets, state.live.epoch, hour)
        if held == self._held:
            return
        began = time.monotonic()
        metadata = {"settings": self._meaning(), "position": asdict(state.position)}
        snapshot = run(lambda: state.live.snapshot(metadata=metadata))
        self._held = held
        self._writing = self._thread.submit(self._write, snapshot, state.live, began)

    def _write(self, snapshot: Snapshot, live: LiveClustering, began: float) -> None:
        snapshot.write(self._path)
        self.written_at = time.time()
        if self.backups:
            self.backups.note_checkpoint()
        if self._settings.export_features:
            live.export_features(self._settings.export_features)
        self.seconds = time.monotonic() - began
        period = min(self._settings.interval, _LONGEST_PERIOD)
        self._due = began + max(period, self.seconds / _SHARE_OF_TIME)

    def _finish(self) -> None:
        writing, self._writing = self._writing, None
        try:
            if writing:
                writing.result()
        except OSError as error:
            raise ServiceError(
                f"cannot write {error.filename or self._path}: {error.strerror or error}. "
                "The last checkpoint is intact"
            ) from None


def _graph_flags(settings: LiveSettings) -> dict[str, Any]:
    # Several names in a tuple are also kept as that tuple, which depends on their order.
    nodes = settings.ignore_nodes
    single = [node for node in nodes if not (isinstance(node, tuple) and nodes.issuperset(node))]
    return _flags(settings.keywords() | {"ignore_nodes": sorted(map(node_text, single))})


def _flags(settings: dict[str, Any]) -> dict[str, Any]:
    """Under the names of their flags, and as JSON gives them back."""
    plain = msgspec.json.decode(msgspec.json.encode(settings))
    return {name.replace("_", "-"): value for name, value in plain.items()}
