import csv
import gzip
import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.json
import pyarrow.parquet as pq
import pytest

from warmcut import InputError
from warmcut.adapters.files.atomic import atomic_write
from warmcut.adapters.files.write import write_table

TABLE = pa.table({"node": ["a", 'b,"c"', "é\nf"], "cluster": [0, 1, -1]})
READERS = {
    "csv": pa.csv.read_csv,
    "csv.gz": lambda path: pa.csv.read_csv(gzip.open(path)),  # noqa: SIM115
    "tsv": lambda path: pa.csv.read_csv(path, parse_options=pa.csv.ParseOptions(delimiter="\t")),
    "PARQUET": pq.read_table,
    "arrow": pa.feather.read_table,
    "jsonl": pa.json.read_json,
    "json": lambda path: pa.Table.from_pylist(json.loads(path.read_bytes())),
}


@pytest.mark.parametrize("extension", READERS)
def test_the_extension_chooses_the_format(tmp_path, extension):
    path = tmp_path / f"labels.{extension}"
    write_table(pa.concat_tables([TABLE[:1], TABLE[:0], TABLE[1:]]), path)
    assert READERS[extension](path) == TABLE


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"must be one of \.csv"):
        write_table(TABLE, tmp_path / "labels.xlsx")


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    plain = ["-3", "-1.5e3", "+44", "a=b"]
    write_table(pa.table({"node": formulas + plain}), tmp_path / "labels.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "labels.csv").read_text().splitlines())]
    assert cells == ["node", *(f"'{formula}" for formula in formulas), *plain]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "labels"
    path.write_text("old")

    def interrupted():
        with atomic_write(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_replaced_file_keeps_its_links_and_its_permissions(tmp_path):
    private, link = tmp_path / "private", tmp_path / "link"
    private.touch(0o600)
    link.symlink_to(private)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)
