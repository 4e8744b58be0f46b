"""The settings of kafka-python's clients: ours, the user's, and those that must not change."""

from collections.abc import Mapping
from difflib import get_close_matches
from importlib import import_module
from os.path import isfile
from pkgutil import resolve_name
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from warmcut.core.base.errors import InputError
from warmcut.core.base.extras import needs_extra
from warmcut.streaming.service.kafka import tokens
from warmcut.streaming.service.settings import BrokerSettings

# The client's own defaults would lose records, count them twice, or create mistyped topics.
_FIXED = {
    "acks": "all",
    "allow_auto_create_topics": False,
    "auto_offset_reset": "none",
    "bootstrap_servers": None,
    "enable_auto_commit": False,
    "enable_idempotence": True,
    "group_id": None,
    "isolation_level": "read_committed",
    "kafka_client": None,
    "key_deserializer": None,
    "transactional_id": None,
    "value_deserializer": None,
}
_PREFERRED = {
    "batch_size": 256 << 10,
    "bootstrap_timeout_ms": 10_000,
    "client_id": "warmcut",
    "fetch_max_wait_ms": 100,
    "linger_ms": 50,
    "max_partition_fetch_bytes": 4 << 20,
    "max_poll_records": 5_000,
    "metadata_max_age_ms": 2_000,  # how soon a broker is known to have left, or to be back
    "metrics_enabled": False,
    "reconnect_backoff_max_ms": 2_000,
    "retry_backoff_ms": 20,
}
_TOKENS = "sasl_oauth_token_provider"
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_DEFAULTS = {
    **KafkaAdminClient.DEFAULT_CONFIG,
    **KafkaConsumer.DEFAULT_CONFIG,
    **KafkaProducer.DEFAULT_CONFIG,
}


def client_config(client: Any, broker: BrokerSettings, **own: object) -> dict[str, object]:
    """The settings that `client`, one of the three client classes, knows."""
    wanted = {**_PREFERRED, **broker.options, **_FIXED, **own}
    return {name: value for name, value in wanted.items() if name in client.DEFAULT_CONFIG}


def checked_options(options: Mapping[str, object]) -> dict[str, object]:
    """The user's settings, each with its proper type. No error repeats a password."""
    for name in options:
        if name in _FIXED:
            raise InputError(f"the Kafka setting {name} is fixed: the guarantees rest on it")
        if name not in (known := [*_DEFAULTS, *tokens.SETTINGS]):
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, 1))
            raise InputError(f"kafka-python has no setting {name!r}{hint}")
        if name.startswith("ssl_") and name.endswith("file") and not isfile(str(options[name])):
            raise InputError(f"the Kafka setting {name} names no file: {options[name]}")
    typed = {name: _typed(name, str(value)) for name, value in options.items()}
    if typed.keys() & tokens.SETTINGS:
        if str(typed.setdefault("sasl_mechanism", "OAUTHBEARER")) != "OAUTHBEARER":
            raise InputError("client credentials need the Kafka setting sasl_mechanism=OAUTHBEARER")
        typed.setdefault("security_protocol", "SASL_SSL")
        typed[_TOKENS] = tokens.ClientCredentials({name: str(v) for name, v in options.items()})
    _check_security(typed)
    return typed


def _check_security(options: Mapping[str, object]) -> None:
    """kafka-python would take a protocol that it does not know for PLAINTEXT."""
    protocol = str(options.get("security_protocol", "PLAINTEXT"))
    if protocol not in _PROTOCOLS:
        known = ", ".join(_PROTOCOLS)
        raise InputError(f"the Kafka setting security_protocol must be one of {known}")
    if protocol.startswith("SASL") and "sasl_mechanism" not in options:
        raise InputError(f"{protocol} needs the Kafka setting sasl_mechanism, such as PLAIN")
    if options.get("sasl_mechanism") == "OAUTHBEARER" and _TOKENS not in options:
        either = f"{tokens.URL}, or {_TOKENS} as MODULE:CLASS"
        raise InputError(f"OAUTHBEARER needs the Kafka setting {either}")
    if options.get("sasl_mechanism") == "AWS_MSK_IAM":
        if protocol != "SASL_SSL":
            raise InputError("AWS_MSK_IAM needs the Kafka setting security_protocol=SASL_SSL")
        with needs_extra("msk"):
            import_module("botocore")


def _token_provider(name: str) -> object:
    try:
        return resolve_name(name)()
    except (ImportError, AttributeError, TypeError, ValueError):
        wanted = "a class that can be imported, and made without arguments, as MODULE:CLASS"
        raise InputError(f"the Kafka setting {_TOKENS} must name {wanted}") from None


def _typed(name: str, text: str) -> object:
    if name == _TOKENS:
        return _token_provider(text)
    default = _DEFAULTS.get(name)
    try:
        if isinstance(default, bool):
            return {"true": True, "false": False}[text.lower()]
        if name in ("security_protocol", "sasl_mechanism"):
            return text.upper()
        if name == "api_version":
            return tuple(map(int, text.split(".")))
        return int(text) if isinstance(default, int | float) or name.endswith("_bytes") else text
    except (KeyError, ValueError):
        wanted = "true or false" if isinstance(default, bool) else "a number"
        raise InputError(f"the Kafka setting {name} must be {wanted}") from None
