"""A broker on this machine for demos and tests: noida-db, which speaks Kafka's protocol."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Self

from warmcut.core.base.extras import needs_extra
from warmcut.streaming.service.errors import ServiceError

OPTIONS = {"receive_message_max_bytes": 2**31 - 1}
"""What its clients need, since it answers a fetch with everything that it has."""

_STARTUP_SECONDS = 30.0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class LocalBroker:
    """Runs between `start` and `stop`, on a free loopback port, with its data in `folder`."""

    def __init__(self, folder: Path) -> None:
        with needs_extra("demo"):
            # Its console script would not pass a signal on to the server.
            self._program = str(files(import_module("noida_db")) / "noida-db")
        self._folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        end_process(self._process, patience=1.0)  # it would save data that no one will read

    def start(self) -> None:
        if not os.access(self._program, os.X_OK):
            os.chmod(self._program, 0o755)
        self._folder.mkdir(parents=True, exist_ok=True)
        options = ["--only", "kafka", "--host", "127.0.0.1", "--kafka-port", str(self.port)]
        with open(self._folder / "log", "wb") as log:
            self._process = subprocess.Popen(
                [self._program, "start", *options, "--data-dir", self._folder / "data"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C stops its clients first
            )
        try:
            self._await_port()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        end_process(self._process)

    def _await_port(self) -> None:
        deadline = time.monotonic() + _STARTUP_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
                return
            time.sleep(0.02)
        output = (self._folder / "log").read_text(errors="replace").strip()
        raise ServiceError(f"the local broker did not start: {output}")


def end_process(process: "subprocess.Popen[bytes]", patience: float = 20.0) -> None:
    """Ask a process to end, and make it if it does not."""
    process.terminate()
    try:
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)
    finally:
        process.kill()
        process.wait()
