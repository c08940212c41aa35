"""A large file's batches contain the same rows as the whole file."""

import numpy as np
import polars as pl
import pytest

import rulepress
from rulepress._utils import limits
from rulepress.io.formats import delimited, json_lines, parquet
from rulepress.io.formats.base import RawTableStream
from rulepress.io.formats.registry import open_file
from rulepress.io.options import ReadOptions

ROW_COUNT = 1200
LOG = pl.DataFrame(
    {
        "x": np.arange(ROW_COUNT),
        "room": ['the "hall",\nnorth', "café", "porch"] * (ROW_COUNT // 3),
        "action": np.arange(ROW_COUNT) % 4,
        "return": np.arange(ROW_COUNT) / 8,
    }
)


def write_parts(log, path):
    path.mkdir()
    for index, part in enumerate(log.iter_slices(100)):
        part.write_parquet(path / f"part-{index}.parquet")


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "windows csv": lambda log, path: log.write_csv(
        path, separator=";", decimal_comma=True, include_bom=True, line_terminator="\r\n"
    ),
    "json lines": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "parquet parts": write_parts,
}


@pytest.fixture(params=["csv module", "duckdb"], autouse=True)
def use_small_batches(request, monkeypatch):
    monkeypatch.setattr(delimited, "MIN_DUCKDB_BYTES", 0 if request.param == "duckdb" else 1 << 60)
    monkeypatch.setattr(delimited, "BATCH_BYTES", 4000)
    monkeypatch.setattr(json_lines, "BATCH_BYTES", 10_000)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1000)


def list_rows(table):
    columns = [
        column.lenient_numbers.tolist()
        if column.is_numeric
        else [column.labels[code] for code in column.cells]
        for column in table.columns
    ]
    return list(zip(*columns, strict=True))


@pytest.mark.parametrize("name", WRITERS)
def test_batches_concatenate_to_the_file(tmp_path, name):
    WRITERS[name](LOG, tmp_path / "log")
    with open_file(tmp_path / "log", ReadOptions()) as stream:
        assert isinstance(stream, RawTableStream)
        batches = [list_rows(batch) for batch in stream.iter_batches()]
        assert max(map(len, batches)) <= ROW_COUNT / 4
        assert [row for batch in batches for row in batch] == LOG.rows()
        assert list_rows(stream.read_all()) == LOG.rows()
        assert list_rows(stream.head) == LOG.rows()[: len(stream.head)]


@pytest.mark.parametrize(
    ("name", "location"),
    [("csv", "line 1536"), ("json lines", "line 1151"), ("parquet parts", "row 1151")],
)
def test_an_error_in_a_late_batch_names_its_location(tmp_path, name, location):
    log = LOG.with_columns(pl.when(pl.col("x") != 1150).then("return"))
    WRITERS[name](log, tmp_path / "log")
    with pytest.raises(rulepress.InputError, match=f"{location}, column 'return'"):
        rulepress.read(tmp_path / "log")


def test_an_oversized_csv_is_rejected_before_it_is_parsed(write, monkeypatch):
    path = write("x,up,down\n" + "0,1.5,2.5\n" * 2000)
    monkeypatch.setattr(limits, "MAX_CELLS", 5000)
    with open_file(path, ReadOptions()) as stream:
        monkeypatch.delattr(delimited, "build_raw_table")
        monkeypatch.delattr(delimited.DelimitedFile, "read_with_duckdb")
        with pytest.raises(rulepress.InputError, match="too many cells"):
            stream.read_all()
