"""A lost disk: backups, their failures, and the way back."""

import logging
import shutil
import threading

import pytest
from brokers import clique, eventually, groups
from prometheus_client.parser import text_string_to_metric_families

from warmcut.core.base.errors import InputError, with_flags
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service import backups
from warmcut.streaming.service.backups import BackupFolder
from warmcut.streaming.service.settings import check_backup_uri

A, B, C = range(5), range(10, 15), range(20, 25)


def metric(service, name):
    families = text_string_to_metric_families(service.service.monitor.metrics().decode())
    return next(s.value for f in families for s in f.samples if s.name == f"warmcut_{name}")


@pytest.fixture
def copies(tmp_path):
    """A folder after five backups, each of a graph with one more node, and its files."""
    folder, live = BackupFolder((tmp_path / "far away").as_uri(), "labels"), LiveClustering()
    for node in range(1, 6):
        live.add_edges([0], [node])
        live.save(tmp_path / "saved")
        folder.add(tmp_path / "saved")
    return folder, sorted((tmp_path / "far away/labels").iterdir())


def test_the_newest_whole_copy_is_restored(copies, tmp_path):
    folder, files = copies
    assert len(files) == 3
    assert folder.fetch(tmp_path / "new") == files[2].name
    assert len(LiveClustering.load(tmp_path / "new")) == 6
    files[2].write_bytes(files[2].read_bytes()[:-40])
    files[1].write_bytes(files[1].read_bytes().replace(b"version", b"versoin"))
    assert folder.fetch(tmp_path / "older") == files[0].name
    assert len(LiveClustering.load(tmp_path / "older")) == 4
    files[0].write_bytes(b"")
    assert folder.fetch(tmp_path / "none") is None
    assert not list(tmp_path.glob("*none*"))


def test_a_failed_copy_costs_no_older_one_and_other_files_stay(copies, tmp_path, monkeypatch):
    folder, files = copies
    (notes := files[0].with_name("notes.txt")).write_text("mine")

    def disk_full(_, copy, __):
        copy.write(b"half")
        raise OSError("no space left")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", disk_full)
        with pytest.raises(OSError, match="no space"):
            folder.add(tmp_path / "saved")
    assert sorted(notes.parent.iterdir()) == [*files, notes]
    folder.add(tmp_path / "saved")
    assert notes.exists()


@pytest.mark.parametrize("uri", ["", "backups", "/backups", "file://backups", "s3://", "ftp://a/b"])
def test_a_location_is_checked_before_any_client_sees_it(uri):
    with pytest.raises(InputError, match="file:///PATH"):
        check_backup_uri(uri)


def test_a_lost_disk_costs_neither_edges_nor_ids(stream, tmp_path):
    """The first clique was never in this state's part of the topic, so no rebuild could give it."""
    live, backup = LiveClustering(text_ids=True), (tmp_path / "backup").as_uri()
    live.add_edges(*zip(*((edge["source"], edge["target"]) for edge in clique(A)), strict=True))
    stream.create().send([clique(B)])
    service = stream.serve(live, backup=backup, start_from="earliest")
    before = stream.labels(first := stream.epoch(nodes=10))
    service.stop()
    shutil.rmtree(tmp_path / "state")
    stream.send([clique(C)])
    stream.serve(backup=backup)
    after = stream.labels(stream.epoch(first["epoch"], total_weight=30))
    assert groups(after) == [set(A), set(B), set(C)]
    assert before.items() <= after.items()


def test_a_store_that_fails_shows_and_is_caught_up_with(stream, tmp_path, caplog):
    stream.create().send([clique(A)])
    (tmp_path / "disk").mkdir()
    (tmp_path / "backup").symlink_to(tmp_path / "disk")
    service = stream.serve(backup=(tmp_path / "backup").as_uri(), backup_interval=0.1)
    stream.epoch(nodes=5)
    eventually(lambda: metric(service, "backup_timestamp_seconds"))
    eventually(lambda: not metric(service, "backup_lag_seconds"))
    (tmp_path / "file").write_text("in the way")
    (tmp_path / "file").replace(tmp_path / "backup")
    stream.send([clique(B)])
    stream.epoch(nodes=10)
    eventually(lambda: metric(service, "backup_failures_total"))
    assert metric(service, "backup_lag_seconds") > 0
    eventually(lambda: "the backup to file://" in caplog.text)
    (tmp_path / "backup").unlink()
    eventually(lambda: not metric(service, "backup_lag_seconds"))


def test_a_store_that_hangs_holds_up_no_epoch(stream, tmp_path, monkeypatch, caplog):
    answers = threading.Event()
    monkeypatch.setattr(BackupFolder, "add", lambda *_: answers.wait())
    monkeypatch.setattr(backups, "_RETRY_SECONDS", 0.1)
    stream.create().serve(backup=tmp_path.as_uri(), backup_interval=0.1).ready()
    try:
        for count, nodes in enumerate([A, B], 1):
            stream.send([clique(nodes)])
            stream.epoch(nodes=5 * count)
        eventually(lambda: "is stale" in caplog.text)
    finally:
        answers.set()


def test_an_empty_folder_does_not_start_afresh_while_the_store_fails(stream, tmp_path, monkeypatch):
    def away(*_):
        raise OSError("the store is away")

    monkeypatch.setattr(BackupFolder, "_names", away)
    failure = stream.create().serve(backup=tmp_path.as_uri()).failure()
    assert "store is away. To start without the backup, leave out --backup" in with_flags(failure)
    assert not stream.partitions(stream.topics.labels)


@pytest.mark.parametrize(
    ("retention", "has_backup", "warns"),
    [("172800000", False, True), ("172800000", True, False), ("-1", False, False)],
)
def test_a_start_says_if_the_disk_is_the_only_copy(
    stream, tmp_path, caplog, retention, has_backup, warns
):
    caplog.set_level(logging.WARNING)
    stream.create(configs={"retention.ms": retention, "cleanup.policy": "delete"})
    stream.serve(backup=tmp_path.as_uri() if has_backup else None).ready()
    assert ("keeps 2 days of records" in caplog.text) == warns
