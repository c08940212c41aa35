"""MATLAB's MAT-files: versions 5 to 7 through SciPy, and 7.3, which is HDF5."""

import math
import re
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.extras import import_extra
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.io.formats.base import (
    Document,
    FormatReader,
    SourceFile,
    Specificity,
    create_document,
    translate_library_errors,
)
from rulepress.io.formats.hdf5 import load_hdf5
from rulepress.io.formats.source import validate_inflated_size
from rulepress.io.options import ReadOptions

_MATRIX_ELEMENT, _COMPRESSED_ELEMENT = 14, 15
_CONTAINER_CLASSES, _SPARSE_CLASS = (1, 2, 3), 5  # cell array, struct and object
_SHAPE_TYPES = (5, 6)  # int32 and uint32; an opaque object has no shape
_Q_NAME = re.compile(r"q_?(table|values?|matrix)?", re.IGNORECASE)
_UNSUPPORTED = object()  # replaces a variable that cannot be converted


def _iter_elements(data: memoryview, byte_order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield the type and the payload of each data element."""
    offset = 0
    while offset + 8 <= len(data):
        element_type, byte_count = struct.unpack_from(f"{byte_order}II", data, offset)
        if element_type >> 16:  # a small element, whose payload is inside its tag
            yield element_type & 0xFFFF, data[offset + 4 : offset + 8]
            offset += 8
        else:
            yield element_type, data[offset + 8 : offset + 8 + byte_count]
            offset += (
                8 + byte_count + (0 if element_type == _COMPRESSED_ELEMENT else -byte_count % 8)
            )


def _count_declared_cells(data: memoryview, byte_order: str, depth: int = 0) -> int:
    """Validate the dimensions of nested arrays, which SciPy allocates before it reads them."""
    limits.require_at_most(depth, limits.MAX_NESTING, "levels of nesting")
    count = 0
    for element_type, payload in _iter_elements(data, byte_order):
        if element_type == _COMPRESSED_ELEMENT:
            count += _count_declared_cells(
                memoryview(zlib.decompress(payload)), byte_order, depth + 1
            )
        elif element_type == _MATRIX_ELEMENT and len(payload):
            (_, flags), (shape_type, shape) = islice(_iter_elements(payload, byte_order), 2)
            array_class = struct.unpack_from(f"{byte_order}I", flags)[0] & 0xFF
            if array_class != _SPARSE_CLASS and shape_type in _SHAPE_TYPES:
                size = math.prod(np.frombuffer(shape, f"{byte_order}u4").tolist())
                limits.require_at_most(size, limits.MAX_CELLS, "numbers in one array")
                count += size if array_class in _CONTAINER_CLASSES else 0
            count += _count_declared_cells(payload, byte_order, depth + 1)
        limits.require_at_most(count, limits.MAX_ENTRIES, "entries")
    return count


def _validate_sizes(data: memoryview, byte_order: str) -> None:
    elements = _iter_elements(data, byte_order)
    validate_inflated_size(bytes(part) for kind, part in elements if kind == _COMPRESSED_ELEMENT)
    _count_declared_cells(data, byte_order)


def _squeeze_matrix(array: Array) -> Any:
    """MATLAB stores scalars and vectors as matrices."""
    if array.size == 1:
        return array.item()
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array


def _convert_variable(value: Any) -> Any:
    if hasattr(value, "toarray"):  # a sparse matrix
        limits.require_at_most(math.prod(value.shape), limits.MAX_CELLS, "numbers in one array")
        value = value.toarray()
    if type(value) is not np.ndarray:
        return _UNSUPPORTED
    if value.dtype.names:
        records = [
            {n: _convert_variable(item[n]) for n in value.dtype.names} for item in value.flat
        ]
        return records[0] if len(records) == 1 else records
    if value.dtype.kind == "O":  # a cell array
        cells = np.frompyfunc(_convert_variable, 1, 1)(value)
        return (cells.ravel() if 1 in cells.shape else cells).tolist()
    limits.require_at_most(value.size, limits.MAX_CELLS, "numbers in one array")
    return _squeeze_matrix(value)


def _convert_dataset(dataset: Any) -> Any:
    matlab_class = dataset.attrs.get("MATLAB_class")
    if matlab_class in (None, b"cell") or "MATLAB_object_decode" in dataset.attrs:
        return _UNSUPPORTED
    if dataset.attrs.get("MATLAB_empty"):
        return []
    array = np.asarray(dataset[...]).T  # MATLAB is column-major
    if matlab_class == b"char":
        return "".join(map(chr, array.ravel().tolist()))
    return _squeeze_matrix(array)


def _load_version_5(source: SourceFile, byte_order: str) -> dict[str, Any]:
    scipy_io = import_extra("scipy.io", "formats", "reading a MAT-file")
    with translate_library_errors("MATLAB"), source.path.open("rb") as file:
        _validate_sizes(memoryview(source.path.read_bytes())[128:], byte_order)
        variables = scipy_io.loadmat(file, spmatrix=False).items()
        return {name: _convert_variable(v) for name, v in variables if not name.startswith("__")}


def _iter_leaves(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        yield from _iter_leaves(value) if isinstance(value, dict) else [(name, value)]


def _read_matlab(source: SourceFile, options: ReadOptions) -> Document:
    byte_order = "<" if source.prefix[126:128] == b"IM" else ">"
    is_hdf5 = struct.unpack(f"{byte_order}H", source.prefix[124:126]) == (0x0200,)
    variables = (
        load_hdf5(source, _convert_dataset) if is_hdf5 else _load_version_5(source, byte_order)
    )
    # An unsupported variable may be ignored only if another one is known to be the table.
    leaves = list(
        _iter_leaves({options.key: variables.get(options.key)} if options.key else variables)
    )
    unsupported = [name for name, value in leaves if value is _UNSUPPORTED]
    if unsupported and not any(
        _Q_NAME.fullmatch(name) and isinstance(value, np.ndarray) for name, value in leaves
    ):
        raise InputError(
            "this MAT-file contains an object such as a table, or in version 7.3 a cell array or "
            f"a sparse matrix; save a full numeric matrix, or select one with {format_parameter('key')}"
        )
    return create_document(variables, options)


READER = FormatReader(
    name="MATLAB data",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: (
        source.prefix[124:128] in (b"\0\1IM", b"\0\2IM", b"\1\0MI", b"\2\0MI")
    ),
    read_table=_read_matlab,
    max_bytes=limits.MAX_TABLE_BYTES,
)
