"""Asking a schema registry, and waiting for one that is away."""

import math
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.service.controls import backoff
from warmcut.streaming.service.errors import RecordError, ServiceError, Stopped
from warmcut.streaming.service.kafka.broker import Broker, on_thread
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.records.registry.values import Source

T = TypeVar("T")

_URL = re.compile(r"https?://([^/]*@)?([\w.-]+|\[[0-9A-Fa-f:.]+\])(:(?P<port>[0-9]{1,5}))?(/.*)?")
_GLANCE = 0.1
_NEW_SCHEMA_SECONDS = 5.0  # that a schema may take to reach all of a registry's servers


def client_of(options: Mapping[str, str]) -> Any:
    """A client that has not connected yet. Raises `InputError`, which repeats no password."""
    for url in options.get("url", "").split(","):
        found = _URL.fullmatch(url.strip())
        if not (found and 0 < int(found["port"] or 1) < 2**16):
            raise InputError(Option("registry"), " needs url=http://HOST:PORT, or https")
    try:
        own = {"timeout": float(options.get("timeout", 10)), "max.retries": 0}
        return SchemaRegistryClient({**options, **own})
    except (ValueError, TypeError, OSError) as error:
        raise InputError(Option("registry"), f": {error}") from None


class Registry:
    """Waits for as long as `broker` is in use; if not `patient`, raises `ServiceError` instead."""

    def __init__(self, options: Mapping[str, str], broker: Broker, patient: bool = True) -> None:
        self._client, self._broker, self._patient = client_of(options), broker, patient

    def source(self, name: int | UUID, written: float) -> Source:
        """The schema of a record from the Unix time `written`. Raises `RecordError` if none."""
        sure_at = min(written, time.time()) + _NEW_SCHEMA_SECONDS
        while not (found := self._patiently(partial(self._source, name))):
            if time.time() >= sure_at:
                raise RecordError(f"the registry has no schema {name}")
            self._pause(0.5)
        return found

    def _source(self, name: int | UUID) -> Source | None:
        client = self._client
        get = client.get_schema if isinstance(name, int) else client.get_schema_by_guid
        get = partial(get, name if isinstance(name, int) else str(name))
        try:
            schema, form = get(), None
            if schema.schema_type == "PROTOBUF":  # older registries refuse a format for the others
                client.clear_caches()
                schema = get(fmt=(form := "serialized"))
            references: dict[str, str] = {}
            self._add_references(schema, form, references)
        except SchemaRegistryError as error:
            if error.http_status_code != 404:
                raise
            client.get_schema_types()  # which fails if a proxy or another server has answered
            return None
        return Source(schema.schema_type or "AVRO", schema.schema_str, references)

    def _add_references(self, schema: Any, form: str | None, texts: dict[str, str]) -> None:
        for reference in schema.references or ():
            if reference.name not in texts:
                found = self._client.get_version(reference.subject, reference.version, True, form)
                self._add_references(found.schema, form, texts)
                texts[reference.name] = found.schema.schema_str

    def _patiently(self, question: Callable[[], T]) -> T:
        pauses = backoff()
        while True:
            self._pause(math.inf, until=(answer := on_thread(question)))
            if (error := answer.exception()) is None:
                return answer.result()
            status = getattr(error, "http_status_code", None)
            if status in (401, 403):
                raise ServiceError(f"the schema registry refused us (HTTP {status})")
            cause = f"HTTP {status}" if status else f"{type(error).__name__}: {error}"
            if not self._patient:
                raise ServiceError(f"the schema registry gives no answer ({cause})")
            pause = next(pauses)
            log.warning("the schema registry gives no answer (%s); waiting %.1f s", cause, pause)
            self._pause(pause)

    def _pause(self, seconds: float, until: Any = None) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if until is None:
                time.sleep(_GLANCE)
            elif wait([until], _GLANCE).done:
                return
            if self._broker.interruption or self._broker.controls.stop:
                raise self._broker.interruption or Stopped()
