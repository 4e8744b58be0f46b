"""OAuth tokens for the broker, by the client credentials grant (RFC 6749, section 4.4)."""

import threading
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode, urlsplit
from urllib.request import Request, urlopen

import msgspec
from kafka import errors

from warmcut.core.base.errors import InputError
from warmcut.streaming.service.kafka.compat import AbstractTokenProvider
from warmcut.streaming.service.logs import log

# librdkafka's names for them.
URL = "sasl_oauthbearer_token_endpoint_url"
_ID, _SECRET = "sasl_oauthbearer_client_id", "sasl_oauthbearer_client_secret"
_SCOPE, _EXTENSIONS = "sasl_oauthbearer_scope", "sasl_oauthbearer_extensions"
SETTINGS = URL, _ID, _SECRET, _SCOPE, _EXTENSIONS

_TIMEOUT_SECONDS = 5.0
# A broker ends a session when its token does, so half of a token's life is kept in hand.
_USED_SHARE = 0.5
_PASSING = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0.0  # a token whose life is not told serves one connection


class _Refusal(msgspec.Struct):
    error: str


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    """One token for all connections, fetched again when half of its life is over."""

    def __init__(self, options: Mapping[str, str]) -> None:
        if missing := [name for name in (URL, _ID, _SECRET) if not options.get(name)]:
            raise InputError(f"a login by client credentials needs the Kafka setting {missing[0]}")
        self._url = _checked_url(options[URL])
        self._login = f"{quote_plus(options[_ID])}:{quote_plus(options[_SECRET])}".encode()
        self._scope = {"scope": options[_SCOPE]} if options.get(_SCOPE) else {}
        pairs = [pair.strip().partition("=") for pair in options.get(_EXTENSIONS, "").split(",")]
        self._extensions = {name: value for name, _, value in pairs if name}
        if not all(name.isalpha() and value for name, value in self._extensions.items()):
            raise InputError(f"the Kafka setting {_EXTENSIONS} must be NAME=VALUE,NAME=VALUE")
        self._lock = threading.Lock()
        self._token, self._due, self._expiry = "", 0.0, 0.0

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def token(self) -> str:
        """Raises a final error if the server refuses us, and a passing one if it is away."""
        with self._lock:
            if (now := time.monotonic()) < self._due:
                return self._token
            try:
                grant = self._ask()
            except errors.KafkaConnectionError as error:
                if time.monotonic() >= self._expiry:
                    raise
                log.warning("%s; using the token that we have", error)
                self._due = min(time.monotonic() + _TIMEOUT_SECONDS, self._expiry)
            else:
                self._token, self._expiry = grant.access_token, now + grant.expires_in
                self._due = now + _USED_SHARE * grant.expires_in
            return self._token

    def _ask(self) -> _Grant:
        form = urlencode({"grant_type": "client_credentials", **self._scope})
        request = Request(self._url, form.encode(), {"Accept": "application/json"})
        request.add_unredirected_header("Authorization", f"Basic {b64encode(self._login).decode()}")
        server = f"the token server {self._url}"
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as answer:
                return msgspec.json.decode(answer.read(), type=_Grant, strict=False)
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code < 500 and error.code not in _PASSING:
                refused = f"{server} refused the client: {_reason(error)}"
                raise errors.SaslAuthenticationFailedError(refused) from None
            raise errors.KafkaConnectionError(f"{server} does not answer: {error}") from None
        except ValueError as error:
            raise errors.KafkaConnectionError(f"{server} gave no token: {error}") from None


def _reason(error: HTTPError) -> str:
    with suppress(OSError, HTTPException, ValueError):
        return f"{msgspec.json.decode(error.read(), type=_Refusal).error:.100}"
    return str(error)


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
        is_plain = parts.hostname and parts.port != 0 and parts.username is None
        if is_plain and (parts.scheme == "https" or is_local):
            return url
    raise InputError(f"the Kafka setting {URL} must be https://HOST/PATH: the secret is sent to it")
