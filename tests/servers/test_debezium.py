"""Random changes to PostgreSQL tables, through Debezium's default settings, against a SELECT."""

import json
import random
import shutil
import uuid
from collections import Counter
from contextlib import closing

import pytest
from brokers import Stream, eventually
from servers import Connect, Postgres

from warmcut import LiveClustering
from warmcut.streaming.service.records.layout import Layout
from warmcut.streaming.service.settings import Topics

KEYS = {
    "plain": {"id": "bigint"},
    "composite": {"tenant": "integer", "id": "integer"},
    "uuids": {"link": "uuid"},
    "decimals": {"id": "numeric(12, 2)"},
    "pairs": {"a": "numeric(12)", "b": "integer"},
}
COLUMNS = {"a": "numeric(12)", "b": "integer", "weight": "numeric(6, 2)", "state": "text"}
FIELDS = {"source": "a", "target": "b"}
FLATTEN = {
    "transforms": "flat",
    "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
}
BY_SOURCE = {"message.key.columns": "public.early:a;public.late:a"}
SELECTED = "state = 'on'"


class Table:
    def __init__(self, postgres, name, seed):
        self.sql, self.name, self.key = postgres.sql, name, KEYS[name]
        self.rng, self.columns = random.Random(seed), COLUMNS | self.key
        declared = ", ".join(f"{column} {kind}" for column, kind in self.columns.items())
        self.sql(f"CREATE TABLE {name} ({declared}, PRIMARY KEY ({', '.join(self.key)}))")
        self.marks = 0

    def value(self, column):
        rng = self.rng
        if column in self.key:
            number = rng.randrange(round(80 ** (1 / len(self.key))))
            spelled = {"uuids": f"'{uuid.UUID(int=number)}'", "decimals": number / 4}
            return spelled.get(self.name, number)
        if rng.random() < 0.1:
            return "NULL"
        choices = {"weight": [0.25, 1, 2.5, 300], "state": ["'on'", "'on'", "'off'"]}
        return rng.choice(choices.get(column, range(-3, 20)))

    def change(self, count=150):
        """Inserts, updates (also of the key) and deletes; and last, a row that is easy to spot."""
        statements = [self.statement() for _ in range(count)]
        self.marks += 1
        number = 1000 + self.marks
        key = f"'{uuid.UUID(int=number)}'" if self.name == "uuids" else number
        row = {"a": 0, "b": number, "weight": 1, "state": "'on'"} | dict.fromkeys(self.key, key)
        self.sql(";".join([*statements, self.insert(row | {"a": 0})]))

    def insert(self, row):
        values = ", ".join(map(str, row.values()))
        return (
            f"INSERT INTO {self.name} ({', '.join(row)}) VALUES ({values}) ON CONFLICT DO NOTHING"
        )

    def statement(self):
        def row_with(key):
            return " AND ".join(f"{column} = {value}" for column, value in key.items())

        row, kind = {column: self.value(column) for column in self.columns}, self.rng.random()
        chosen = row_with({column: self.value(column) for column in self.key})
        if kind < 0.45:
            return self.insert(row)
        if kind < 0.6:
            return f"DELETE FROM {self.name} WHERE {chosen}"
        if kind < 0.7:
            new = {column: row[column] for column in self.key}
            changed = ", ".join(f"{column} = {value}" for column, value in new.items())
            is_free = f"NOT EXISTS (SELECT FROM {self.name} WHERE {row_with(new)})"
            return f"UPDATE {self.name} SET {changed} WHERE {chosen} AND {is_free}"
        column = self.rng.choice([column for column in self.columns if column not in self.key])
        return f"UPDATE {self.name} SET {column} = {row[column]} WHERE {chosen}"

    def await_events(self, stream):
        mark = f'"b":{1000 + self.marks}'.encode()
        eventually(
            lambda: any(mark in (r.value or b"") for r in stream.records(stream.topics.edges))
        )

    def pairs(self):
        return select_pairs(self.sql, self.name, SELECTED)


def select_pairs(sql, table, condition):
    rows = sql(
        f"SELECT least(a, b), greatest(a, b), sum(coalesce(weight, 1)) FROM {table} "
        f"WHERE {condition} AND a <> b GROUP BY 1, 2"
    )
    cells = (line.split("|") for line in rows.split())
    return {(int(a), int(b)): float(weight) for a, b, weight in cells}


def saved_pairs(stream):
    rows = LiveClustering.load(stream.folder / "state/checkpoint").graph().to_arrow().to_pylist()
    return {tuple(sorted([row["source"], row["target"]])): row["weight"] for row in rows}


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def tables(kafka, postgres):
    """Tables that have rows before Debezium starts, so that it begins with a snapshot."""
    made = {name: Table(postgres, name, seed) for seed, name in enumerate(KEYS)}
    for table in made.values():
        table.change()
    postgres.sql(
        "CREATE TABLE visits (id serial PRIMARY KEY, a integer, b integer, weight numeric, "
        "day date, at timestamp, zoned timestamptz, tags text[]);"
        "ALTER TABLE visits ALTER tags SET STORAGE EXTERNAL;"
        "INSERT INTO visits (a, b, weight, day, at, zoned, tags) "
        "SELECT 0, n, n / 8.0, now() - age, now() - age, now() - age, "
        "ARRAY[CASE WHEN n % 4 = 0 THEN 'far' ELSE 'close' END, repeat('x', 9000)] "
        "FROM generate_series(2, 20, 2) n, make_interval(days => 20 - n) age ORDER BY n"
    )
    for name, more in {"early": ", (1, 5)", "late": "", "emptied": ""}.items():
        postgres.sql(
            f"CREATE TABLE {name} (id serial PRIMARY KEY, a integer, b integer);"
            f"INSERT INTO {name} (a, b) VALUES (1, 2), (3, 4){more}"
        )
    with Connect(kafka.address) as connect:
        for name, settings in ("shop", {}), ("flat", FLATTEN), ("keyed", BY_SOURCE):
            connect.capture(postgres, name, settings)
            streaming = f"SELECT 1 FROM pg_replication_slots WHERE slot_name = '{name}' AND active"
            connect.wait(lambda streaming=streaming: postgres.sql(streaming))
        yield made


def stream_of(kafka, topic, folder):
    stream = Stream(kafka.address, folder)
    stream.topics = Topics(topic, stream.topics.labels)
    eventually(lambda: stream.records(topic))
    return closing(stream)


@pytest.mark.parametrize(
    ("connector", "name"),
    [*(("shop", name) for name in KEYS), ("flat", "plain"), ("flat", "composite")],
)
def test_the_graph_is_the_table_through_restarts_and_compaction(
    kafka, tables, tmp_path, connector, name
):
    def check(service):
        table.await_events(stream)
        stream.caught_up()
        service.stop()
        assert saved_pairs(stream) == table.pairs()
        assert not stream.rejected()

    table, layout = tables[name], Layout("debezium", FIELDS, {"state": ["on"]})
    with stream_of(kafka, f"{connector}.public.{name}", tmp_path) as stream:
        service = stream.serve(layout=layout).ready()
        table.change()
        check(service)
        table.change()
        table.await_events(stream)
        stream.compact(stream.topics.edges)
        keys = Counter(record.key for record in stream.records(stream.topics.edges))
        assert sum(count > 1 for count in keys.values()) <= 1
        service = stream.serve(layout=layout).ready()
        table.change()
        check(service)
        shutil.rmtree(tmp_path / "state")
        service = stream.serve(layout=layout).ready()
        table.change()
        check(service)


@pytest.mark.parametrize(("name", "key"), [("pairs", ""), ("composite", "tenant,id")])
def test_an_export_is_followed_by_later_changes(kafka, tables, tmp_path, name, key):
    table = tables[name]
    with stream_of(kafka, f"shop.public.{name}", tmp_path) as stream:
        table.await_events(stream)
        start = stream.records(stream.topics.edges)[-1].offset + 1
        table.change(20)  # both the export and the topic have these
        columns = ", ".join(["a", "b", "coalesce(weight, 1) AS weight", *filter(None, [key])])
        rows = f"SELECT {columns} FROM {name} WHERE {SELECTED} AND a + b IS NOT NULL"
        (export := tmp_path / "export.csv").write_text(
            table.sql(f"COPY ({rows}) TO STDOUT CSV HEADER")
        )
        table.change()
        table.await_events(stream)
        flags = ["--format=debezium", "--where=state=on", "--initial", export]
        flags += [f"--start-from=0:{start}", f"--initial-column=id={key}"]
        for role, column in FIELDS.items():
            flags += [f"--field={role}={column}", f"--initial-column={role}={column}"]
        with stream.process(*flags):
            stream.caught_up()
        assert saved_pairs(stream) == table.pairs()


def test_a_snapshot_of_rows_that_share_a_key_is_refused(kafka, tables, tmp_path):
    with stream_of(kafka, "keyed.public.early", tmp_path) as stream:
        eventually(lambda: len(stream.records(stream.topics.edges)) == 3)
        failure = stream.serve(layout=Layout("debezium", FIELDS)).failure()
        assert 'two rows have the key ["1"]' in str(failure)
        assert not stream.labels()


@pytest.mark.parametrize(
    ("topic", "before"),
    [("keyed.public.late", ""), ("shop.public.emptied", "TRUNCATE emptied RESTART IDENTITY")],
)
def test_a_later_row_with_the_key_of_another_stops_every_start(
    kafka, postgres, tables, tmp_path, topic, before
):
    layout = Layout("debezium", FIELDS)
    with stream_of(kafka, topic, tmp_path) as stream:
        service = stream.serve(layout=layout)
        stream.epoch(edges=2)
        service.stop()
        service = stream.serve(layout=layout).ready()
        postgres.sql(f"{before}; INSERT INTO {topic.split('.')[-1]} (a, b) VALUES (1, 5)")
        assert "two rows have the key" in str(service.failure())
        assert "two rows have the key" in str(stream.serve(layout=layout).failure())
        stream.serve(layout=layout, allow_gap=True)
        assert stream.labels(stream.caught_up()).keys() == set("1345")


@pytest.mark.parametrize("column", ["day", "at", "zoned"])
def test_times_of_each_type_and_a_long_column_that_updates_leave_out(
    kafka, postgres, tables, tmp_path, column
):
    layout = Layout("debezium", FIELDS | {"time": column}, {"tags": ["close"]})
    with stream_of(kafka, "shop.public.visits", tmp_path) as stream:
        before = len(stream.records(stream.topics.edges))
        postgres.sql("UPDATE visits SET weight = weight * 2")
        eventually(lambda: len(stream.records(stream.topics.edges)) == max(before, 10) + 10)
        last = json.loads(stream.records(stream.topics.edges)[-1].value)
        assert last["payload"]["after"]["tags"] == ["__debezium_unavailable_value"]
        service = stream.serve(LiveClustering(window="9d", text_ids=True), layout=layout)
        stream.caught_up()
        service.stop()
        recent = select_pairs(postgres.sql, "visits", "'close' = ANY(tags) AND b >= 10")
        assert saved_pairs(stream) == recent
        assert len(recent) == 3
