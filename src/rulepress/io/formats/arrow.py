"""Feather files, and Arrow IPC files and streams."""

from pathlib import Path

import numpy as np

from rulepress._utils import limits
from rulepress._utils.extras import import_extra
from rulepress.data.columns import RawTable
from rulepress.io.formats._pandas_metadata import restore_index
from rulepress.io.formats.base import (
    FormatReader,
    SourceFile,
    Specificity,
    list_action_columns,
    translate_library_errors,
)
from rulepress.io.options import ReadOptions
lazy from rulepress.io.formats import _duckdb

_STREAM_MAGIC = b"\xff\xff\xff\xff"
_LZ4_MAGIC, _ZSTD_MAGIC = 0x184D2204, 0xFD2FB528


def _count_decompressed_bytes(path: Path) -> int:
    """Sum the lengths that Arrow writes, 8-byte aligned, before each compressed buffer.

    PyArrow allocates these lengths, and has no way to query or limit them.
    """
    words = np.memmap(path, "<u4", "r", shape=(path.stat().st_size // 8, 2))
    is_frame = (words[1:, 0] == _LZ4_MAGIC) | (words[1:, 0] == _ZSTD_MAGIC)
    lengths = np.array(words[:-1][is_frame]).view("<u8")
    return sum(lengths[lengths < 1 << 48].tolist())  # larger ones are data, or fail to allocate


def _read_arrow(source: SourceFile, options: ReadOptions) -> RawTable:
    feather = import_extra("pyarrow.feather", "formats", "reading an Arrow file")
    ipc = import_extra("pyarrow.ipc", "formats", "reading an Arrow file")
    with translate_library_errors("Arrow"), source.path.open("rb") as file:
        byte_count = _count_decompressed_bytes(source.path)
        limits.require_at_most(byte_count, limits.MAX_TABLE_BYTES, "bytes after decompression")
        is_stream = source.prefix.startswith(_STREAM_MAGIC)
        table = ipc.open_stream(file).read_all() if is_stream else feather.read_table(file)
        limits.require_at_most(table.num_rows * table.num_columns, limits.MAX_CELLS, "cells")
        table.validate(full=True)  # PyArrow does not check offsets when it reads
    with _duckdb.open_connection("Arrow") as connection:
        connection.register("arrow_table", table)
        fields = _duckdb.list_fields(connection, "arrow_table", list_action_columns(options))
        columns = _duckdb.fetch_fields(connection, fields, "arrow_table", table.num_rows)
    return RawTable(restore_index(columns, (table.schema.metadata or {}).get(b"pandas")))


READER = FormatReader(
    name="Arrow",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: source.prefix.startswith((b"ARROW1\0", b"FEA1\0", _STREAM_MAGIC)),
    read_table=_read_arrow,
    max_bytes=limits.MAX_TABLE_BYTES,
)
