"""The service's log, kept free of secrets."""

import logging
import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

log = logging.getLogger("warmcut.service")
log.addHandler(logging.NullHandler())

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
    if "password" in name:
        return [str(value), repr(value).strip("'\"")]
    in_url = _URL_PASSWORD.search(str(value))
    return [in_url[1], unquote(in_url[1])] if in_url else []


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.hide(super().format(record))


def log_to_stderr(secrets: Secrets) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(secrets))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
