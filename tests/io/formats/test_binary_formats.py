"""One Q-table, written by each binary format's own library."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import sqlite3
import struct
import zipfile
from compression import zstd
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rdata
import safetensors.numpy
import scipy.io
import scipy.sparse
from helpers import get_best_actions
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress._utils import limits

HDF5_DIRECTORY = Path(__file__).parents[2] / "fixtures/hdf5"
Q = np.random.default_rng(0).normal(size=(3, 4, 3))
ACTIONS = ["left", "stay", "right"]
ROWS = {state: Q[state] for state in np.ndindex(3, 4)}
EXPECTED = {state: {int(row.argmax())} for state, row in ROWS.items()}
FRAME = pd.DataFrame([[*state, *row] for state, row in ROWS.items()], columns=["x", "y", *ACTIONS])
TRANSPOSED = np.ascontiguousarray(Q.transpose(2, 0, 1)).transpose(1, 2, 0)


def read_action_indices(path, **options):
    return {
        state: {ACTIONS.index(action) if action in ACTIONS else action for action in actions}
        for state, actions in get_best_actions(rulepress.read(path, **options)).items()
    }


def write_database(path, *statements):
    with closing(sqlite3.connect(path)) as database:
        FRAME.to_sql('my "table"', database, index=False)
        database.executescript(";".join(statements))


def write_npy_version_3(path):
    with path.open("wb") as file:
        records = FRAME.rename(columns={"x": "位置"}).to_records(index=False)
        np.lib.format.write_array(file, records, version=(3, 0))


def write_parquet_parts(path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    FRAME[:5].to_parquet(path / "part-2.parquet", index=False)
    FRAME[5:][FRAME.columns[::-1]].to_parquet(path / "part-10.parquet", index=False)


def write_bfloat16(path):
    data = (Q.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
    header = {"q": {"dtype": "BF16", "shape": Q.shape, "data_offsets": [0, len(data)]}}
    encoded = json.dumps(header).encode()
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)


def copy_fixture(name):
    return lambda path: (HDF5_DIRECTORY / name).copy(path)


def save_matlab(variables, **options):
    return lambda path: scipy.io.savemat(path, variables, appendmat=False, **options)


WRITERS = {
    "mat": save_matlab({"Q": Q}),
    "mat, compressed workspace": save_matlab(
        {"Q": Q, "gamma": 0.9, "name": "run 7", "rewards": np.arange(50.0)}, do_compression=True
    ),
    "mat, struct": save_matlab({"agent": {"Q": Q, "alpha": 0.1}}),
    "mat 7.3": copy_fixture("version_7_3.mat"),
    "mat 7.3, compressed": copy_fixture("compressed_7_3.mat"),
    "hdf5, compressed": copy_fixture("compressed.h5"),
    "hdf5, latest": copy_fixture("latest.h5"),
    "hdf5, empty datasets": copy_fixture("empty_dataset.h5"),
    "hdf5, records": copy_fixture("records.h5"),
    "sqlite": lambda path: write_database(path, "CREATE TABLE runs (id)"),
    "feather": FRAME.to_feather,
    "feather, MultiIndex": FRAME.set_index(["x", "y"]).to_feather,
    "arrow, zstd": lambda path: pl.from_pandas(FRAME).write_ipc(path, compression="zstd"),
    "arrow stream": pl.from_pandas(FRAME).write_ipc_stream,
    "parquet, MultiIndex": FRAME.set_index(["x", "y"]).to_parquet,
    "parquet, unnamed MultiIndex": FRAME.set_index(["x", "y"]).rename_axis([None] * 2).to_parquet,
    "parquet, column levels": pd.concat({"q": FRAME.set_index(["x", "y"])}, axis=1).to_parquet,
    "parquet, struct": pl.from_pandas(FRAME)
    .select(pl.struct("x", "y").alias("state"), *ACTIONS)
    .write_parquet,
    "parquet, parts": write_parquet_parts,
    "parquet, partitions": lambda path: FRAME.to_parquet(path, partition_cols=["x"], index=False),
    "npy 3.0": write_npy_version_3,
    "pickle, transposed": lambda path: path.write_bytes(pickle.dumps(TRANSPOSED, 5)),
    "pickle, frozendict": lambda path: path.write_bytes(pickle.dumps(frozendict(ROWS))),
    "joblib, dict of arrays": lambda path: joblib.dump(ROWS, path),
    "joblib, Fortran order": lambda path: joblib.dump(np.asfortranarray(Q), path),
    "joblib, transposed": lambda path: joblib.dump(
        {"q": TRANSPOSED, "names": np.array(["a"], object)}, path
    ),
    **{
        f"joblib, {codec} {level}": lambda path, c=(codec, level): joblib.dump(Q, path, compress=c)
        for codec, level in [
            ("zlib", 1),
            ("zlib", 3),
            ("zlib", 9),
            ("gzip", 3),
            ("bz2", 3),
            ("xz", 3),
            ("lzma", 3),
        ]
    },
    "rds, array": lambda path: rdata.write_rds(path, Q),
    "rds, data frame": lambda path: rdata.write_rds(
        path, FRAME.set_axis(pd.RangeIndex(1, 13)), compression="xz"
    ),
    "rds, ascii": lambda path: rdata.write_rds(path, Q, file_format="ascii", compression=None),
    "rdata": lambda path: rdata.write_rda(path, {"Q": Q, "gamma": 0.9}),
    "safetensors": lambda path: safetensors.numpy.save_file({"weight": Q.astype("f2")}, path),
    "safetensors, bfloat16": write_bfloat16,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    path = tmp_path / "x=9" / "table"  # a parent directory is not a partition
    path.parent.mkdir()
    WRITERS[name](path)
    assert read_action_indices(path) == EXPECTED


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    for index, write_sample in enumerate(WRITERS.values()):
        write_sample(directory / str(index))
    return [path.read_bytes() for path in sorted(directory.iterdir()) if path.is_file()]


@given(st.data())
def test_a_truncated_file_is_rejected_or_unchanged(samples, write, data):
    content = samples[data.draw(st.integers(0, len(samples) - 1))]
    path = write(content[: data.draw(st.integers(1, len(content) - 1))], "table")
    try:
        assert read_action_indices(path) == EXPECTED
    except rulepress.InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstd])
def test_compressed_text(write, monkeypatch, codec):
    path = write(codec.compress(FRAME.to_csv(index=False).encode()))
    assert read_action_indices(path) == EXPECTED
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 500)
    with pytest.raises(rulepress.InputError, match="bytes after decompression"):
        rulepress.read(path)


def test_a_header_that_starts_like_zlib_is_text(write):
    assert get_best_actions(rulepress.read(write("x^2,action\n4,go\n"))) == {(4,): {"go"}}


@pytest.mark.parametrize(
    "write_zeros",
    [
        save_matlab({"Q": np.zeros((20_000, 2))}, do_compression=True),
        pd.DataFrame({"left": np.zeros(20_000), "right": 0.0}).to_feather,
        lambda path: pa.feather.write_feather(pa.table({"a": ["x" * 300_000]}), path, "zstd"),
        lambda path: joblib.dump(np.zeros((20_000, 2)), path, compress=3),
    ],
)
def test_the_size_limit_applies_after_decompression(tmp_path, monkeypatch, write_zeros):
    write_zeros(tmp_path / "table")
    assert (tmp_path / "table").stat().st_size < 100_000
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 100_000)
    with pytest.raises(rulepress.InputError, match="bytes after decompression"):
        rulepress.read(tmp_path / "table")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("oversized.h5", "too many numbers"),
        ("cycle.h5", "levels of nesting"),
        ("external_link.h5", "unsupported feature"),
        ("external_storage.h5", "stored in another file"),
    ],
)
def test_hdf5_reads_only_bounded_data_in_the_file(monkeypatch, name, message):
    monkeypatch.chdir(HDF5_DIRECTORY)
    with pytest.raises(rulepress.InputError, match=message):
        rulepress.read(name)


def test_a_sparse_matlab_matrix(tmp_path):
    save_matlab({"Q": scipy.sparse.csc_array([[0, 2.5], [1.5, 0]])})(tmp_path / "q")
    assert read_action_indices(tmp_path / "q") == {(0,): {1}, (1,): {0}}


def test_an_r_matrix_with_dimnames(write):
    def format_texts(*texts):
        return f"16 {len(texts)} " + " ".join(f"262153 {len(text)} {text}" for text in texts)

    tokens = (
        "A 2 262400 131840 526 4 1 4 2 3 1026 1 262153 3 dim 13 2 2 2 1026 1 262153 8 dimnames "
        f"19 2 {format_texts('wet', 'dry')} {format_texts('up', 'down')} 254"
    )
    table = rulepress.read(write("\n".join(tokens.split()) + "\n"))
    assert get_best_actions(table) == {("wet",): {"down"}, ("dry",): {"up"}}


def test_sqlite_evaluates_no_sql_from_the_file(tmp_path):
    path = tmp_path / "q ?#.db"
    write_database(
        path,
        "CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT i FROM n",
        'ALTER TABLE "my ""table""" ADD COLUMN generated AS (x + 100)',
    )
    content = path.read_bytes()
    assert read_action_indices(path) == EXPECTED
    with pytest.raises(rulepress.InputError, match="there is no table 'endless'"):
        rulepress.read(path, key="endless")
    assert path.read_bytes() == content


def test_sqlite_asks_which_table_and_rejects_blobs(tmp_path):
    write_database(tmp_path / "q", "CREATE TABLE runs AS SELECT x'00' AS model")
    with pytest.raises(rulepress.InputError, match="runs; choose one with key"):
        rulepress.read(tmp_path / "q")
    assert read_action_indices(tmp_path / "q", key='my "table"') == EXPECTED
    with pytest.raises(rulepress.InputError, match="row 1, column 'model': the value is a BLOB"):
        rulepress.read(tmp_path / "q", key="runs")


def test_parquet_parts_must_share_columns_but_not_types(tmp_path):
    with pytest.raises(rulepress.InputError, match="no Parquet files"):
        rulepress.read(tmp_path)
    pl.DataFrame({"x": [0], "up": [1], "down": [0]}).write_parquet(tmp_path / "a")
    pl.DataFrame({"x": [1], "up": [0.1], "down": [0.2]}).write_parquet(tmp_path / "b")
    assert rulepress.read(tmp_path).q.tolist() == [[1, 0], [0.1, 0.2]]
    pl.DataFrame({"x": [2], "up": [0.1]}).write_parquet(tmp_path / "c")
    with pytest.raises(rulepress.InputError, match="different columns"):
        rulepress.read(tmp_path)


def test_network_weights_are_not_a_table(tmp_path):
    safetensors.numpy.save_file({"fc.weight": Q[0], "fc.bias": Q[0, :, 0].copy()}, tmp_path / "q")
    with pytest.raises(rulepress.InputError, match="neural network"):
        rulepress.read(tmp_path / "q")


def create_workbook(cell, result=b"<v />"):
    """Return an xlsx file whose cell C3 is `cell`, with `result` as a formula's saved value."""
    workbook, original, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in [["x", "up", "down"], [0, 1.5, 2.5], [1, 1.5, cell]]:
        workbook.active.append(row)
    workbook.save(original)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(edited, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb"<v ?/>|<v></v>", result, source.read(name)))
    return edited.getvalue()


def test_a_workbook_needs_the_results_of_its_formulas(write):
    assert rulepress.read(write(create_workbook("=B3*3", b"<v>4.5</v>"))).q[1, 1] == 4.5
    for placeholder in (b"<v />", b"", b"<v>0</v>"):
        with pytest.raises(rulepress.InputError, match="cell C3: the formula has no saved result"):
            rulepress.read(write(create_workbook("=B3*3", placeholder)))
    with pytest.raises(rulepress.InputError, match="'#REF!' is a spreadsheet error"):
        rulepress.read(write(create_workbook("#REF!")))


def test_the_dimensions_of_a_nested_matlab_cell_are_limited(tmp_path):
    outer, path = np.empty((1, 1), object), tmp_path / "q.mat"
    outer[0, 0] = np.zeros((3, 5)).astype(object)
    scipy.io.savemat(path, {"Q": outer})
    path.write_bytes(
        path.read_bytes().replace(struct.pack("=2i", 3, 5), struct.pack("=2i", 9000, 9000))
    )
    with pytest.raises(rulepress.InputError, match="too many entries"):
        rulepress.read(path)


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
@pytest.mark.parametrize("keys", [[], ["(0, 1)"] * 300])
def test_repeated_dictionary_strings_are_limited(tmp_path, monkeypatch, save, keys):
    states = pd.Categorical(keys + ["x" * 1000] * 2000)
    save(pd.DataFrame({"state": states, "action": 1}), tmp_path / "q")
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 1_000_000)
    with pytest.raises(rulepress.InputError, match="bytes after decompression"):
        rulepress.read(tmp_path / "q")


def test_the_name_of_a_sole_variable_is_evidence(tmp_path):
    scipy.io.savemat(path := tmp_path / "q.mat", {"cost_to_go": -Q})
    assert read_action_indices(path) == EXPECTED
    scipy.io.savemat(path, {"J": -Q})
    with pytest.raises(rulepress.InputError, match="minimize"):
        rulepress.read(path)
    policy = np.add.outer(range(4), range(5)) % 3 + 1.0
    scipy.io.savemat(path, {"policy": policy})
    assert read_action_indices(path) == {s: {policy[s]} for s in np.ndindex(4, 5)}
