"""Read a PyTorch state dict, in the zip or the older stream serialization, with NumPy alone."""

import io
import math
import zipfile
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.types import Array
from rulepress.io.formats.object_pickles import Record, load_records

_STORAGE_TYPES = {
    "torch.FloatStorage": "f4",
    "torch.DoubleStorage": "f8",
    "torch.HalfStorage": "f2",
    "torch.LongStorage": "i8",
    "torch.IntStorage": "i4",
    "torch.BoolStorage": "b1",
}
_HEADER_PICKLE_COUNT = 3  # a magic number, a protocol version and system information


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    size = archive.getinfo(name).file_size
    limits.require_at_most(size, limits.MAX_DOCUMENT_BYTES, f"bytes in {quote_value(name)}")
    return archive.read(name)


def read_state_dict(content: bytes) -> dict[str, Array]:
    """Return each tensor by name, as float64."""
    read_storages = _read_zip if content.startswith(b"PK") else _read_stream
    tensors, storages = read_storages(io.BytesIO(content))
    entry_count = sum(math.prod(tensor.arguments[2]) for tensor in tensors.values())
    limits.require_at_most(entry_count, limits.MAX_ENTRIES, "weights in the model")
    return {name: _build_array(tensor, storages) for name, tensor in tensors.items()}


def _get_storage_types(tensors: dict[str, Record]) -> dict[str, str]:
    """Return the dtype of each storage, by its key."""
    types = {}
    for tensor in tensors.values():
        _, storage_type, key, *_ = tensor.arguments[0].arguments
        if storage_type.name not in _STORAGE_TYPES:
            raise InputError(
                f"the weights have the type {quote_value(storage_type.name)}; save them as float32"
            )
        types[key] = _STORAGE_TYPES[storage_type.name]
    return types


def _read_zip(file: io.BytesIO) -> tuple[dict[str, Record], dict[str, Array]]:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        root = names[0].partition("/")[0]
        total_size = sum(member.file_size for member in archive.infolist())
        limits.require_at_most(total_size, limits.MAX_DOCUMENT_BYTES, "bytes of weights")
        tensors = load_records(io.BytesIO(archive.read(f"{root}/data.pkl")))
        is_big_endian = f"{root}/byteorder" in names and archive.read(f"{root}/byteorder") == b"big"
        return tensors, {
            key: np.frombuffer(archive.read(f"{root}/data/{key}"), "<>"[is_big_endian] + dtype)
            for key, dtype in _get_storage_types(tensors).items()
        }


def _read_stream(file: io.BytesIO) -> tuple[dict[str, Record], dict[str, Array]]:
    """After the tensors come the storages' keys, and then each storage's length and elements."""
    *_, tensors, keys = (load_records(file) for _ in range(_HEADER_PICKLE_COUNT + 2))
    types, storages = _get_storage_types(tensors), {}
    for key in keys:
        dtype, count = np.dtype(f"<{types[key]}"), int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return tensors, storages


def _build_array(tensor: Any, storages: dict[str, Array]) -> Array:
    identifier, offset, shape, strides = tensor.arguments[:4]
    storage = storages[identifier.arguments[2]]
    # Unlike `as_strided`, this constructor checks that the view lies inside the buffer.
    view = np.ndarray(
        shape,
        storage.dtype,
        storage.data,
        offset * storage.itemsize,
        [stride * storage.itemsize for stride in strides],
    )
    return view.astype(np.float64)
