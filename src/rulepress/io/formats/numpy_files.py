"""NumPy's `.npy` and `.npz` files. Object arrays go through the non-executing unpickler."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
lazy import zipfile

import numpy as np
from numpy.lib import format as npy

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, prefix_errors
from rulepress._utils.types import Array
from rulepress.data.columns import Column, RawTable
from rulepress.io.formats.base import Document, FormatReader, SourceFile, Specificity
from rulepress.io.formats.pickles import load_pickle
from rulepress.io.options import ReadOptions

NPY_MAGIC, ZIP_MAGIC = b"\x93NUMPY", b"PK\x03\x04"


@contextmanager
def open_zip_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
            limits.require_at_most(byte_count, limits.MAX_TABLE_BYTES, "bytes after decompression")
            yield archive
    except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError:
        raise InputError(
            "this archive is truncated, damaged or encrypted; copy or save it again"
        ) from None


def load_npz(archive: zipfile.ZipFile) -> dict[str, Any]:
    arrays = {}
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            with archive.open(member) as file, prefix_errors(member.filename):
                arrays[member.filename.removesuffix(".npy")] = _read_array(file, member.file_size)
    if not arrays:
        raise InputError(
            "this archive contains neither NumPy arrays nor an xlsx workbook; "
            "extract the table from it, or save the table as .npy, .xlsx or CSV"
        )
    return arrays


def convert_record_array(array: Array) -> Array | RawTable:
    """Return a structured array as a raw table, and any other array unchanged."""
    if not array.dtype.names:
        return array
    records = array.ravel()
    fields = ((name, records[name]) for name in array.dtype.names)
    return RawTable(
        [
            Column.from_values(name, np.strings.decode(field) if field.dtype.kind == "S" else field)
            for name, field in fields
        ]
    )


def _read_array(file: IO[bytes], byte_count: int) -> Any:
    try:
        version = npy.read_magic(file)
        # Version 3 differs from 2 only in the encoding of field names, which are not used here.
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            limits.require_at_most(byte_count, limits.MAX_DOCUMENT_BYTES, "bytes")
            content = load_pickle(file.read())
            if isinstance(content, np.ndarray):
                return convert_record_array(content) if content.dtype.names else content.tolist()
            return content
        if (
            min(shape, default=0) < 0
            or math.prod(shape) * dtype.itemsize > byte_count - file.tell()
        ):
            raise InputError(
                f"the file is truncated: it is too short for an array of shape {shape}"
            )
        limits.require_at_most(math.prod(shape), limits.MAX_CELLS, "numbers in one array")
        file.seek(0)
        return convert_record_array(npy.read_array(file, allow_pickle=False))
    except InputError:
        raise
    except ValueError, TokenError, SyntaxError, TypeError:
        raise InputError("the header of this .npy file is truncated or damaged") from None


def _read_numpy(source: SourceFile, _: ReadOptions) -> Document | RawTable:
    if source.prefix.startswith(ZIP_MAGIC):
        with open_zip_archive(source.path) as archive:
            return Document(load_npz(archive))
    with source.path.open("rb") as file:
        content = _read_array(file, source.path.stat().st_size)
    return content if isinstance(content, RawTable) else Document(content)


def is_workbook(source: SourceFile) -> bool:
    if not source.prefix.startswith(ZIP_MAGIC):
        return False
    with open_zip_archive(source.path) as archive:
        return "xl/workbook.xml" in archive.namelist()


READER = FormatReader(
    name="NumPy data",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: (
        source.prefix.startswith((NPY_MAGIC, ZIP_MAGIC)) and not is_workbook(source)
    ),
    read_table=_read_numpy,
    max_bytes=limits.MAX_TABLE_BYTES,
)
