"""What the service assumes of kafka-python, and the settings that it hands to it."""

import inspect
import re
import socket
import zlib
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.record import MemoryRecordsBuilder

from warmcut.core.base.errors import InputError
from warmcut.streaming.service.kafka.clients import checked_options
from warmcut.streaming.service.kafka.compat import _fill
from warmcut.streaming.service.settings import BrokerSettings

# The checksum of the source that compat.py was written against. When one fails, read the new
# source, bring compat.py in line, run `make test-servers`, and only then change the number.
INTERNALS = {
    "admin.client:KafkaAdminClient._send_request_to_controller": 1709030332,
    "cluster:ClusterMetadata": 3220419146,
    "consumer.fetcher:Fetcher.PartitionRecords": 206841393,
    "coordinator.assignors.abstract:AbstractPartitionAssignor": 3489359750,
    "net.compat:KafkaNetClient": 1550733423,
    "net.connection:KafkaConnection": 3499234478,
    "net.manager:KafkaConnectionManager": 2980894529,
    "net.selector:NetworkSelector.close": 1985294715,
    "net.transport:KafkaSSLTransport": 588224615,
    "net.transport:KafkaTCPTransport": 1875667290,
    "producer.kafka:KafkaProducer.send": 3987022291,
    "producer.producer_batch:ProducerBatch": 2756893471,
    "producer.record_accumulator:RecordAccumulator": 368281644,
    "producer.sender:Sender._maybe_send_pending_request": 3081913432,
    "producer.transaction_manager:InitProducerIdHandler": 3454044450,
    "record.default_records:DefaultRecordBatchBuilder": 1858729905,
    "record.memory_records:MemoryRecordsBuilder": 1583664409,
}


@pytest.mark.parametrize(("name", "checksum"), INTERNALS.items())
def test_the_internals_of_the_client_are_as_they_were(name, checksum):
    assert zlib.crc32(inspect.getsource(resolve_name(f"kafka.{name}")).encode()) == checksum


@pytest.mark.parametrize("size", [70, 500, 20_000, 1 << 20])
def test_a_batch_is_filled_byte_for_byte_as_the_client_would(size):
    parts = [None, b"", b"%b", b"k" * 64, b"v" * 9000]
    messages = [(key, value) for key in parts for value in parts] * 4
    ours, theirs = (MemoryRecordsBuilder(2, 0, size) for _ in range(2))
    for records in ours, theirs:
        records.append(5, b"first", None)
    left_over = next((m for m in messages if theirs.append(5, *m) is None), None)
    assert _fill(ours, iter(messages), size) == left_over
    for records in ours, theirs:
        records.close()
    assert (ours.buffer(), ours.next_offset()) == (theirs.buffer(), theirs.next_offset())


@pytest.mark.parametrize("kind", [KafkaTCPTransport, KafkaSSLTransport])
def test_a_last_answer_is_read_before_the_hang_up(kind):
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            theirs.sendall(b"refused")
        transport = SimpleNamespace(_sock=ours)
        assert kind._sock_recv(transport) == (b"refused", None)
        assert "disconnected" in str(kind._sock_recv(transport)[1])


def test_one_module_holds_every_use_of_the_internals():
    inner_import = r"^ *(from|import) kafka\.(?!(errors|admin|partitioner) )"
    inner_attribute = r"(producer|consumer|admin)\._"
    root = Path(__file__).parents[3]
    files = [*(root / "streaming").rglob("*.py"), *(root / "plugin").rglob("*.py")]
    use = re.compile(f"{inner_import}|{inner_attribute}", re.MULTILINE)
    assert [file.name for file in files if use.search(file.read_text("utf-8"))] == ["compat.py"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        " ",
        ":9092",
        "a:",
        "a:0",
        "a:65536",
        "a:1,",
        ",a:1",
        "a:1,,b:1",
        "a:x",
        "a:1 b:1",
        "a:-1",
    ],
)
def test_a_bad_address_is_refused_before_any_client_sees_it(text):
    with pytest.raises(InputError, match="must be HOST:PORT"):
        BrokerSettings(text)


def test_good_addresses_and_no_password_in_a_refusal():
    addresses = ["kafka-1.internal:9092", "SSL://b:65535", "[::1]:1", "kafka_2"]
    assert BrokerSettings(", ".join(addresses)).addresses == addresses
    with pytest.raises(InputError, match=r"holds 'a:1'$"):
        BrokerSettings("user:secret@a:1")


class Tokens(AbstractTokenProvider):
    def token(self):
        return "token"


def test_a_token_provider_is_named_as_a_class():
    login, name = {"sasl_mechanism": "oauthbearer"}, "sasl_oauth_token_provider"
    assert isinstance(checked_options(login | {name: f"{__name__}:Tokens"})[name], Tokens)
    for given in {}, {name: "no.such:Class"}:
        with pytest.raises(InputError, match="MODULE:CLASS"):
            checked_options(login | given)
