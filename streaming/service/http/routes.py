"""The read-only HTTP port. Node ids are text in every answer."""

import ipaddress
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST

from warmcut.core.base.errors import Option
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.http import queries
from warmcut.streaming.service.http.metrics import Monitor
from warmcut.streaming.service.http.page import status_page
from warmcut.streaming.service.http.queries import Query, QueryError

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
}


class _Answer(NamedTuple):
    body: bytes
    content_type: str
    status: int = HTTPStatus.OK


def _json(value: object, status: int = HTTPStatus.OK) -> _Answer:
    return _Answer(msgspec.json.encode(value) + b"\n", "application/json", status)


def _ready(monitor: Monitor, _: Query) -> _Answer:
    ready = monitor.is_ready
    return _json({"ready": ready}, HTTPStatus.OK if ready else HTTPStatus.SERVICE_UNAVAILABLE)


def _status(monitor: Monitor, _: Query) -> _Answer:
    now: dict[str, object] = {
        "ready": monitor.is_ready,
        "lag": monitor.lag,
        "sizes": monitor.live.sizes(),
    }
    now |= {"role": monitor.role} if monitor.role else {}
    recent = {"epochs": list(monitor.epochs), "events": monitor.events.top()}
    recent["changes"] = monitor.changes.top()
    return _json(asdict(monitor.live.stats()) | now | recent)


_ROUTES: dict[str, Callable[[Monitor, Query], _Answer]] = {
    "/": lambda monitor, query: _Answer(status_page(monitor, query), "text/html; charset=utf-8"),
    "/health": lambda *_: _json({"healthy": True}),
    "/ready": _ready,
    "/metrics": lambda monitor, _: _Answer(monitor.metrics(), CONTENT_TYPE_LATEST),
    "/status": _status,
    "/label": lambda monitor, query: _json(queries.label(monitor.live, query)),
    "/similar": lambda monitor, query: _json(queries.similar(monitor.live, query)),
    "/features": lambda monitor, query: _json(queries.features(monitor.live, query)),
    "/members": lambda monitor, query: _json(queries.members(monitor.live, query)),
}


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, monitor: Monitor) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.monitor = monitor
        self.is_local = _is_loopback(str(self.server_address[0]))


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        answer = self._answer()
        with suppress(ConnectionError):
            self.send_response(answer.status)
            sized = {"Content-Type": answer.content_type, "Content-Length": str(len(answer.body))}
            for name, value in (_HEADERS | sized).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

    def _answer(self) -> _Answer:
        try:
            # A web page could otherwise read a loopback port, under a name that it resolves there.
            host = urlsplit("//" + self.headers.get("Host", "localhost")).hostname
            if self.server.is_local and not _is_loopback(host or ""):
                advice = f"ask for localhost, or see {Option('http_host').flag}"
                raise QueryError(HTTPStatus.FORBIDDEN, advice)
            url = urlsplit(self.path)
            if url.path not in _ROUTES:
                raise QueryError(HTTPStatus.NOT_FOUND, f"the paths are {', '.join(_ROUTES)}")
            return _ROUTES[url.path](self.server.monitor, dict(parse_qsl(url.query)))
        except QueryError as error:
            return _json({"error": str(error)}, error.status)
        except ValueError as error:
            return _json({"error": str(error)}, HTTPStatus.BAD_REQUEST)

    def log_message(self, format: str, *args: object) -> None:
        """Probes and scrapes would fill the log."""


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@contextmanager
def serving_http(host: str, port: int, monitor: Monitor) -> Iterator[int]:
    """Answer on other threads, and give the port, which the system chooses if it is 0."""
    try:
        server = _Server(host, port, monitor)
    except OSError as error:
        raise ServiceError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
