"""HDF5 files. External links and external storage are never followed."""

import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.extras import import_extra
from rulepress.io.formats.base import (
    Document,
    FormatReader,
    SourceFile,
    Specificity,
    create_document,
    translate_library_errors,
)
from rulepress.io.formats.numpy_files import convert_record_array
from rulepress.io.formats.source import validate_inflated_size
from rulepress.io.options import ReadOptions

_UNDEFINED_ADDRESS = 2**64 - 1
_MAX_DEFLATE_RATIO = 1032


class _GroupLoader:
    """Loads groups as nested dicts, within limits on the total size."""

    def __init__(self, convert_dataset: Callable[[Any], Any], file_size: int) -> None:
        self.convert_dataset, self.file_size = convert_dataset, file_size
        self.object_count = self.number_count = self.byte_count = 0

    def load_group(self, group: Any, depth: int = 0) -> dict[str, Any]:
        limits.require_at_most(depth, limits.MAX_NESTING, "levels of nesting")
        if "pandas_type" in group.attrs:
            raise InputError(
                "this is a pandas HDFStore, which may contain pickles; "
                "save the frame with to_parquet or to_csv"
            )
        members = {}
        for name in group:
            self.object_count += 1
            limits.require_at_most(self.object_count, limits.MAX_HDF5_OBJECTS, "HDF5 objects")
            if not name.startswith("#"):  # MATLAB's internal groups
                try:
                    member = group[name]
                except TypeError as error:
                    if "'NoneType' has no len" not in str(error):
                        raise
                    continue  # pyfive cannot open a dataset that has no shape, and so no values
                is_dataset = hasattr(member, "dtype")
                members[name] = (
                    self.load_dataset(member) if is_dataset else self.load_group(member, depth + 1)
                )
        return members

    def load_dataset(self, dataset: Any) -> Any:
        if 0 in dataset.shape:
            return []
        size = max(math.prod(dataset.shape), math.prod(dataset.chunks or ()))
        self.number_count += size
        self.byte_count += size * dataset.dtype.itemsize
        limits.require_at_most(self.number_count, limits.MAX_CELLS, "numbers")
        limits.require_at_most(self.byte_count, limits.MAX_TABLE_BYTES, "bytes after decompression")
        storage = dataset.id
        if getattr(storage, "data_offset", 0) == _UNDEFINED_ADDRESS:
            raise InputError(
                f"the dataset {quote_value(dataset.name)} was never written, or is stored in "
                "another file; save its values in this file"
            )
        if (
            dataset.compression == "gzip"
            and self.file_size * _MAX_DEFLATE_RATIO > limits.MAX_TABLE_BYTES
        ):
            # A chunk may inflate to more than its declared shape.
            offsets = (
                storage.get_chunk_info(i).chunk_offset for i in range(storage.get_num_chunks())
            )
            validate_inflated_size(storage.read_direct_chunk(offset)[1] for offset in offsets)
        return self.convert_dataset(dataset)


def load_hdf5(source: SourceFile, convert_dataset: Callable[[Any], Any]) -> dict[str, Any]:
    """Return the file's groups as dicts of `convert_dataset(dataset)`."""
    pyfive = import_extra("pyfive", "formats", "reading an HDF5 file")
    # Given a real file, pyfive 1.3 ignores the offset of a user block, which every MAT-file has.
    file = io.BytesIO(source.path.read_bytes())
    with translate_library_errors("HDF5"), pyfive.File(file) as root:
        return _GroupLoader(convert_dataset, source.path.stat().st_size).load_group(root)


def _convert_dataset(dataset: Any) -> Any:
    array = np.asarray(dataset[...])
    if array.dtype.kind in "SO":
        texts = [item.decode() if isinstance(item, bytes) else str(item) for item in array.flat]
        return np.array(texts, object).reshape(array.shape).tolist()
    return convert_record_array(array) if array.ndim else array.item()


def _read_hdf5(source: SourceFile, options: ReadOptions) -> Document:
    return create_document(load_hdf5(source, _convert_dataset), options)


READER = FormatReader(
    name="HDF5",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: source.prefix.startswith(b"\x89HDF\r\n\x1a\n"),
    read_table=_read_hdf5,
    max_bytes=limits.MAX_TABLE_BYTES,
)
