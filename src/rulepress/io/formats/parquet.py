"""Parquet files, and directories of them with optional Hive partitions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
lazy from urllib.parse import unquote

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError
from rulepress.data.columns import RawTable, format_row_number
from rulepress.io.formats._pandas_metadata import restore_index
from rulepress.io.formats.base import (
    HEAD_ROWS,
    FormatReader,
    RawTableStream,
    SourceFile,
    Specificity,
    list_action_columns,
)
from rulepress.io.formats.source import read_prefix
from rulepress.io.options import ReadOptions
lazy from rulepress.io.formats import _duckdb

BATCH_CELLS = 12_000_000
_MAGIC = b"PAR1"


def _list_data_files(path: Path) -> list[Path]:
    """Return `path`, or the files below it in natural order, without writers' marker files."""
    if not path.is_dir():
        return [path]
    paths = []
    for directory, subdirectories, names in path.walk():
        subdirectories[:] = [name for name in subdirectories if "=" in name or name[0] not in "._"]
        files = (directory / name for name in names if name[0] not in "._")
        paths += [
            file
            for file in files
            if file.is_file()
            and (file.suffix == ".parquet" or read_prefix(file).startswith(_MAGIC))
        ]
        limits.require_at_most(len(paths), limits.MAX_PARQUET_FILES, "Parquet files")
    return sorted(paths, key=lambda file: re.sub(r"\d+", lambda run: run[0].zfill(20), str(file)))


def _parse_partitions(path: Path, root: Path) -> dict[str, str]:
    """Return the `name=value` directories between `root` and `path`."""
    parts = (part.partition("=") for part in path.relative_to(root).parts[:-1])
    return {
        unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for name, equals, value in parts
        if equals
    }


def _format_paths(paths: Sequence[Path]) -> str:
    return f"[{', '.join(map(_duckdb.quote_path, paths))}]"


def _format_scan(paths: Sequence[Path]) -> str:
    # DuckDB's own partition detection would also parse the directories above the dataset.
    return (
        f"read_parquet({_format_paths(paths)}, hive_partitioning = false, "
        f"union_by_name = {len(paths) > 1})"
    )


class _Dataset:
    """One or more Parquet files with the same columns."""

    def __init__(self, root: Path, action_columns: Sequence[str], connection: _duckdb.Connection):
        self.paths = _list_data_files(root)
        self.partitions = {path: _parse_partitions(path, root) for path in self.paths}
        files = _format_paths(self.paths)
        self.fields = _duckdb.list_fields(connection, _format_scan(self.paths), action_columns)
        rows = connection.execute(f"SELECT num_rows FROM parquet_file_metadata({files})").fetchall()
        self.row_counts: list[int] = [row_count for (row_count,) in rows]
        stored_names = {field.name for field in self.fields}
        self.partition_names = [n for n in self.partitions[self.paths[0]] if n not in stored_names]
        self.width = len(self.fields) + len(self.partition_names)
        metadata = connection.execute(
            f"SELECT value FROM parquet_kv_metadata({_format_paths(self.paths[:1])}) "
            "WHERE key = 'pandas'"
        ).fetchall()
        self.pandas_metadata: bytes | None = metadata[0][0] if metadata else None
        if len(self.paths) > 1:
            schemas = connection.execute(
                f"SELECT DISTINCT list_sort(list(name)) FROM parquet_schema({files}) "
                "WHERE type IS NOT NULL GROUP BY file_name"
            ).fetchall()
            if len(schemas) > 1 or len({tuple(keys) for keys in self.partitions.values()}) > 1:
                raise InputError(
                    "the Parquet files in this directory have different columns; name one file"
                )

    def read_all(self, connection: _duckdb.Connection) -> RawTable:
        row_count = sum(self.row_counts)
        limits.require_at_most(row_count * self.width, limits.MAX_CELLS, "cells")
        [(value_count, byte_count)] = connection.execute(
            "SELECT sum(num_values), sum(total_uncompressed_size) "
            f"FROM parquet_metadata({_format_paths(self.paths)})"
        ).fetchall()
        limits.require_at_most(value_count or 0, limits.MAX_CELLS, "cells")
        limits.require_at_most(byte_count or 0, limits.MAX_TABLE_BYTES, "bytes after decompression")
        return self._read_rows(connection, self.paths, "", 0, row_count)

    def iter_batches(self, batch_rows: int) -> Iterator[RawTable]:
        offset, total = 0, sum(self.row_counts)
        for path, row_count in zip(self.paths, self.row_counts, strict=True):
            for start in range(0, row_count, batch_rows):
                progress.set_status(f"Reading the log: {offset + start:,} of {total:,} rows")
                where = f" WHERE file_row_number BETWEEN {start} AND {start + batch_rows - 1}"
                with _duckdb.open_connection("Parquet") as connection:
                    batch = self._read_rows(connection, [path], where, offset + start, batch_rows)
                yield batch
            offset += row_count

    def _read_rows(
        self,
        connection: _duckdb.Connection,
        paths: list[Path],
        where: str,
        row_offset: int,
        max_rows: int,
    ) -> RawTable:
        fields = []
        for name in self.partition_names:
            values = ", ".join(_duckdb.quote_text(self.partitions[path][name]) for path in paths)
            fields.append(_duckdb.Field(name, f"[{values}][file_index::BIGINT + 1]", False))
        source = _format_scan(paths) + where
        columns = _duckdb.fetch_fields(connection, fields + self.fields, source, max_rows)
        columns = [
            replace(column, locate=lambda row: format_row_number(row_offset + row))
            for column in columns
        ]
        return RawTable(restore_index(columns, self.pandas_metadata))


def _read_parquet(source: SourceFile, options: ReadOptions) -> RawTable | RawTableStream:
    with _duckdb.open_connection("Parquet") as connection:
        dataset = _Dataset(source.path, list_action_columns(options), connection)
        if sum(dataset.row_counts) * dataset.width <= BATCH_CELLS:
            return dataset.read_all(connection)

    def read_all() -> RawTable:
        with _duckdb.open_connection("Parquet") as connection:
            return dataset.read_all(connection)

    batch_rows = max(1, BATCH_CELLS // dataset.width)
    head = next(dataset.iter_batches(HEAD_ROWS))
    return RawTableStream(head, lambda: dataset.iter_batches(batch_rows), read_all)


READER = FormatReader(
    name="Parquet",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: (
        source.prefix.startswith(_MAGIC)
        or (source.path.is_dir() and bool(_list_data_files(source.path)))
    ),
    read_table=_read_parquet,
    max_bytes=limits.MAX_STREAM_BYTES,
    list_companion_paths=lambda path: _list_data_files(path) if path.is_dir() else [],
)
