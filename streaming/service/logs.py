"""The service's log, kept free of secrets."""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from urllib.parse import unquote

log = logging.getLogger("warmcut.service")
log.addHandler(logging.NullHandler())

_SECRET_NAME = re.compile(r"password|secret|token$|user.info$")
_NEXT_URL = re.compile(r",(?=\s*\w+://)")
_URL_PASSWORD = re.compile(r"://[^:/]*:(.+)@")


class Secrets:
    """The passwords among some settings, so that they can be taken out of any text."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        found = {secret for item in settings.items() for secret in _secrets_in(*item) if secret}
        self._longest_first = sorted(found, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for secret in self._longest_first:
            text = text.replace(secret, "***")
        return text


def _secrets_in(name: str, value: object) -> Iterable[str]:
    if _SECRET_NAME.search(name):
        return [str(value), repr(value).strip("'\"")]
    in_urls = filter(None, map(_URL_PASSWORD.search, _NEXT_URL.split(str(value))))
    return [form for found in in_urls for form in (found[1], unquote(found[1]))]


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.hide(super().format(record))


class _JsonFormatter(_Formatter):
    """One object a line. The figures of an epoch are fields of their own as well."""

    def format(self, record: logging.LogRecord) -> str:
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": self._secrets.hide(f"{record.getMessage()}\n{trace}".strip()),
        }
        figures = record.args if isinstance(record.args, Mapping) else {}
        named = {name: figures[name] for name in re.findall(r"%\((\w+)\)", str(record.msg))}
        return json.dumps(named | line)


LEVELS = "debug", "info", "warning", "error"
FORMATTERS = {"text": _Formatter, "json": _JsonFormatter}


def log_to_stderr(secrets: Secrets, level: str, format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(FORMATTERS[format](secrets))
    log.addHandler(handler)
    log.setLevel(level.upper())
