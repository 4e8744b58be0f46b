"""Copies of the checkpoint on another machine, and the way back from them."""

import re
import secrets
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from warmcut.adapters.files.atomic import atomic_write
from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.logs import log
from warmcut.streaming.snapshot import Snapshot

# Copies are numbered, since the clocks of the machines that write them may disagree.
_NAME = re.compile(r"checkpoint-(\d{12})-[\w-]+")
_KEPT = 3
_STALE_INTERVALS = 3
_RETRY_SECONDS = 15.0
_CLOSING_SECONDS = 10.0
_CHUNK_BYTES = 8 << 20


class BackupFolder:
    """The copies for one labels topic. Each method raises `OSError` if the store fails."""

    def __init__(self, uri: str, labels_topic: str) -> None:
        self._uri, self._topic = uri, labels_topic

    def __str__(self) -> str:
        return self._uri

    def add(self, checkpoint: Path) -> None:
        """Copy the file, and only then remove copies that are no longer needed."""
        store, folder = self._open()
        older = self._names(store, folder)
        number = int(older[0].split("-")[1]) + 1 if older else 1
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        path = f"{folder}/checkpoint-{number:012}-{stamp}-{secrets.token_hex(4)}"
        if store.type_name == "local":  # an object store needs no folders, and may allow none
            store.create_dir(folder)
        try:
            with open(checkpoint, "rb") as source, store.open_output_stream(path) as copy:
                shutil.copyfileobj(source, copy, _CHUNK_BYTES)
        except OSError:
            with suppress(OSError):
                store.delete_file(path)
            raise
        for name in older[_KEPT - 1 :]:
            with suppress(FileNotFoundError):  # another replica was quicker
                store.delete_file(f"{folder}/{name}")

    def fetch(self, checkpoint: Path) -> str | None:
        """Put the newest whole copy at `checkpoint`, and give its name, if there is one."""
        store, folder = self._open()
        for name in self._names(store, folder):
            try:
                with store.open_input_stream(f"{folder}/{name}") as copy:
                    _write_if_whole(copy, checkpoint)
            except InputError as error:
                log.warning("passing over the backup %s: %s", name, error)
            else:
                return name
        return None

    def _open(self) -> tuple[Any, str]:
        from pyarrow.fs import FileSystem

        try:
            store, root = FileSystem.from_uri(self._uri)
        except ValueError as error:
            raise OSError(str(error)) from None
        return store, f"{root.rstrip('/')}/{self._topic}"

    def _names(self, store: Any, folder: str) -> list[str]:
        """Newest first."""
        from pyarrow.fs import FileSelector

        found = store.get_file_info(FileSelector(folder, allow_not_found=True))
        return sorted((f.base_name for f in found if _NAME.fullmatch(f.base_name)), reverse=True)


def _write_if_whole(copy: Any, checkpoint: Path) -> None:
    with atomic_write(checkpoint) as draft:
        shutil.copyfileobj(copy, draft, _CHUNK_BYTES)
        draft.flush()
        Snapshot.read(draft.name)


class Backups:
    """Copies the latest checkpoint on a thread, at most once an `interval`, and at the end."""

    def __init__(self, folder: BackupFolder, checkpoint: Path, interval: float) -> None:
        self._folder, self._checkpoint, self._interval = folder, checkpoint, interval
        self._changed = threading.Condition()
        self._waiting: list[float] = []  # when the checkpoints that no copy covers were written
        self._is_closing = False
        self._warned = time.monotonic()
        self._thread = threading.Thread(target=self._keep_up, name="backup", daemon=True)
        self.failures = 0
        self.written_at: float | None = None

    def __enter__(self) -> Self:
        if not self._checkpoint.exists():
            self._restore()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join(_CLOSING_SECONDS)
        if self._waiting:
            log.warning("the last checkpoint was not backed up to %s", self._folder)

    @property
    def lag(self) -> float:
        """The seconds for which a checkpoint has been waiting for its copy."""
        return max((time.monotonic() - since for since in self._waiting[:1]), default=0.0)

    def note_checkpoint(self) -> None:
        with self._changed:
            self._waiting.append(time.monotonic())
            self._changed.notify()

    def warn_if_stale(self) -> None:
        """For the service's thread, since the one that copies may hang."""
        patience = max(_STALE_INTERVALS * self._interval, _RETRY_SECONDS)
        if min(self.lag, time.monotonic() - self._warned) > patience:
            self._warned = time.monotonic()
            log.warning("the backup at %s is stale: it is %.0f s behind", self._folder, self.lag)

    def _restore(self) -> None:
        try:
            name = self._folder.fetch(self._checkpoint)
        except OSError as error:
            raise ServiceError(
                f"the state folder is empty, and restoring from {self._folder} failed: {error}. "
                "To start without the backup, leave out ",
                Option("backup"),
            ) from None
        if name:
            rebuild = "to rebuild instead, empty the state folder and name a new backup location"
            log.info("restored %s from %s; %s", name, self._folder, rebuild)
        else:
            log.info("there is no backup at %s to restore", self._folder)

    def _keep_up(self) -> None:
        is_last = False
        while not is_last:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closing)
                is_last, covered = self._is_closing, len(self._waiting)
            is_copied = bool(covered) and self._copy()
            with self._changed:
                del self._waiting[: covered * is_copied]
                pause = self._interval if is_copied else min(self._interval, _RETRY_SECONDS)
                self._changed.wait_for(lambda: self._is_closing, pause)

    def _copy(self) -> bool:
        try:
            self._folder.add(self._checkpoint)
        except Exception as error:  # whatever the store raises, the next copy must be tried
            self.failures += 1
            log.warning("the backup to %s failed: %s", self._folder, error)
            return False
        self.written_at = time.time()
        return True
