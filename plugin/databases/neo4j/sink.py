"""A label property in Neo4j that follows the service's labels."""

from typing import Any

from warmcut.databases.database import DatabaseError
from warmcut.databases.remote.client import Parameters
from warmcut.databases.remote.sink import ANSWER_SECONDS, PropertySink
from warmcut.neo4j.client import Neo4jClient, open_driver, quote


class Neo4jSink(PropertySink):
    _client: Neo4jClient

    def __init__(
        self,
        url: str,
        user: str = "neo4j",
        password: str | None = None,
        database: str | None = None,
        *,
        label: str | None = None,
        key: str = "id",
        property: str = "cluster",
    ) -> None:
        super().__init__(quote, label, key, property)
        self._client = Neo4jClient(open_driver(url, user, password), database)
        self._outages = 0

    def close(self) -> None:
        self._client.driver.close()

    def _connect(self) -> int:
        try:
            self._client.ping()
        except DatabaseError:
            self._outages += 1
            raise
        return self._outages

    def _index(self, label: str) -> None:
        query = (
            "SHOW RANGE INDEXES YIELD name, entityType, labelsOrTypes, properties "
            "WHERE entityType = 'NODE' AND labelsOrTypes = [$label] AND properties = [$key] "
            "RETURN name"
        )
        with self._client.session() as session:
            while not (names := session.run(query, label=label, key=self._key).value()):
                index = f"CREATE INDEX IF NOT EXISTS FOR (n:{quote(label)}) ON ({self._node_key})"
                session.run(index).consume()
            wait = "CALL db.awaitIndex($name, $seconds)"
            session.run(wait, name=names[0], seconds=ANSWER_SECONDS).consume()

    def _finding(self, label: str, keys: list[Any]) -> tuple[str, Parameters]:
        return f"MATCH (n:{quote(label)}) WHERE {self._node_key} = $keys[row]", {}
