"""Logins of managed clusters. tests/servers has them against a broker."""

import sys
from types import SimpleNamespace

import pytest
from kafka.errors import KafkaConnectionError, SaslAuthenticationFailedError
from oauth import SECRET, TokenServer

from warmcut.core.base.errors import InputError, MissingExtraError
from warmcut.streaming.service.kafka import tokens
from warmcut.streaming.service.kafka.clients import checked_options
from warmcut.streaming.service.logs import Secrets


@pytest.fixture
def server():
    with TokenServer(life=100) as server:
        yield server


def provider(login):
    return checked_options(login)["sasl_oauth_token_provider"]


def test_a_token_is_shared_renewed_and_outlasts_its_server(server, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(tokens, "time", clock)
    more = {"sasl_oauthbearer_scope": "a b", "sasl_oauthbearer_extensions": "pool=p-1, cluster=c"}
    source, now = provider(server.login() | more), 0
    first, now = source.token(), 49
    assert source.token() == first
    assert server.forms == [{"grant_type": ["client_credentials"], "scope": ["a b"]}]
    assert source.extensions() == {"pool": "p-1", "cluster": "c"}
    now = 51
    assert (second := source.token()) != first
    server.is_away, now = True, 150
    assert source.token() == second
    now = 152
    with pytest.raises(KafkaConnectionError, match="503"):
        source.token()


def test_a_refusal_gives_its_cause_and_the_secret_is_hidden(server):
    with pytest.raises(SaslAuthenticationFailedError, match="refused the client: invalid_client"):
        provider(server.login(secret="wrong")).token()
    assert Secrets(checked_options(server.login())).hide(f"a {SECRET} b") == "a *** b"


@pytest.mark.parametrize(
    "url",
    ["http://login.example/token", "file:///token", "https://", "https://a:b@c/", "https://a:x"],
)
def test_the_secret_goes_only_where_it_is_safe(url):
    with pytest.raises(InputError, match="must be https://"):
        tokens._checked_url(url)


def test_client_credentials_mean_tls_and_must_be_whole(server):
    login = server.login()
    del login["security_protocol"]
    found = checked_options(login)
    assert (found["security_protocol"], found["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    del login["sasl_oauthbearer_client_id"]
    with pytest.raises(InputError, match="sasl_oauthbearer_client_id"):
        checked_options(login)


def test_msk_iam_names_its_extra(monkeypatch):
    """Only the settings are checked: a login would look for credentials on the network."""
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(InputError, match="SASL_SSL"):
        checked_options({"sasl_mechanism": "AWS_MSK_IAM"})
    with pytest.raises(MissingExtraError, match=r"\[msk\]"):
        checked_options({"sasl_mechanism": "AWS_MSK_IAM", "security_protocol": "SASL_SSL"})
