"""What is refused before any connection to Neo4j. tests/servers has the tests with one."""

import pytest

from warmcut import InputError
from warmcut.neo4j import project
from warmcut.neo4j.client import check_url


@pytest.mark.parametrize(
    "url",
    [
        "",
        "neo4j://",
        "neo4j://:7687",
        "localhost:7687",
        "http://localhost:7474",
        "bolt://localhost:0",
        "bolt://localhost:99999",
        "bolt://[::1",
        "neo4j://neo4j:hunter2@localhost",
        "neo4j://neo4j:hunter2/@localhost",
        "neo4j://neo4j:hunter2",
        "bolt://localhost?password=hunter2",
        "neo4j://localhost:7687/people",
    ],
)
def test_a_bad_url_is_refused_and_not_shown(url):
    with pytest.raises(InputError, match="Neo4j's URL must") as caught:
        check_url(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["neo4j+s://localhost", "bolt://[::1]:7687", "neo4j://localhost?a=b"]
)
def test_a_good_url_passes(url):
    assert check_url(url) is None


def test_arguments_that_do_not_fit():
    with pytest.raises(InputError, match="driver, not a NoneType"):
        project(None)
    with pytest.raises(InputError, match="outbox cannot tell what has changed"):
        project(None, outbox=True, max_degree=5)
