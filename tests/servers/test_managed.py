"""A broker as a cloud sets it up: logins by token that expire, and permissions by ACL."""

import json
from contextlib import closing

import pytest
from brokers import Stream, clique, eventually
from click.testing import CliRunner
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from oauth import TokenServer
from servers import Kafka

from warmcut.cli import main
from warmcut.streaming.service.kafka.clients import checked_options

A, B = range(5), range(10, 15)
LOGIN = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
SETTINGS = {
    "listener.name.sasl.sasl.enabled.mechanisms": "OAUTHBEARER",
    "listener.name.sasl.oauthbearer.sasl.jaas.config": f"{LOGIN} unsecuredLoginStringClaim_sub=a;",
    "connections.max.reauth.ms": 3_600_000,
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS;User:warmcut",
}


@pytest.fixture(scope="module")
def cloud():
    with Kafka(settings=SETTINGS) as kafka:
        yield kafka


@pytest.fixture
def stream(cloud, tmp_path):
    with closing(Stream(cloud.address, tmp_path)) as stream:
        stream.create().send([clique(A)])
        yield stream


def allow(stream, user, kind, names, *operations):
    everywhere, allowed = "*", ACLPermissionType.ALLOW
    acls = [
        ACL(f"User:{user}", everywhere, ACLOperation[op], allowed, ResourcePattern(kind, name))
        for name in names
        for op in operations
    ]
    assert not stream.admin.create_acls(acls)["failed"]


def problems(stream, cloud, login):
    flags = [f"--kafka={name}={value}" for name, value in login.items()]
    flags += ["--bootstrap", cloud.sasl_address, "--json"]
    result = CliRunner().invoke(main, ["status", *stream.flags(), *flags], catch_exceptions=False)
    found = [f["text"] for f in json.loads(result.stdout)["findings"] if f["level"] == "problem"]
    assert result.exit_code == bool(found)
    return found


def test_the_service_outlives_its_tokens_and_an_outage_of_their_server(stream, cloud):
    with TokenServer(life=4) as tokens:
        service = stream.serve(address=cloud.sasl_address, options=checked_options(tokens.login()))
        stream.epoch(nodes=5)
        tokens.is_away = True
        eventually(lambda: not service.service.monitor.is_ready)
        stream.send([clique(B)])
        tokens.is_away = False
        stream.epoch(nodes=10, total_weight=20)
        service.stop()


def test_a_wrong_secret_ends_the_start_with_the_cause(stream, cloud):
    with TokenServer() as tokens:
        login = checked_options(tokens.login(secret="wrong"))
        failure = stream.serve(address=cloud.sasl_address, options=login).failure()
    assert "refused the client: invalid_client" in str(failure)


def test_status_names_what_a_login_lacks_until_the_service_can_run(stream, cloud):
    topics, user = stream.topics, "tenant"
    for topic in topics.outputs:
        stream.create(topic)
    with TokenServer() as tokens:
        login = tokens.login(user)
        assert len(problems(stream, cloud, login)) == 7
        allow(stream, user, ResourceType.TOPIC, [topics.edges, topics.labels], "READ")
        allow(stream, user, ResourceType.TOPIC, topics.outputs, "WRITE")
        allow(stream, user, ResourceType.GROUP, [topics.writer], "READ")
        allow(stream, user, ResourceType.TRANSACTIONAL_ID, [topics.writer], "WRITE")
        lacking = [f"this login lacks READ on {topics.progress!r}"]
        eventually(lambda: problems(stream, cloud, login) == lacking)
        allow(stream, user, ResourceType.TOPIC, [topics.progress], "READ")
        eventually(lambda: not problems(stream, cloud, login))
        # It may see the topics' settings, which are wrong, but the broker refuses a change.
        allow(stream, user, ResourceType.TOPIC, topics.outputs, "DESCRIBE_CONFIGS")
        eventually(lambda: "and needs compact" in "".join(problems(stream, cloud, login)))
        service = stream.serve(address=cloud.sasl_address, options=checked_options(login))
        stream.epoch(nodes=5)
        service.stop()
    assert stream.setting(topics.labels, "cleanup.policy") == "delete"
