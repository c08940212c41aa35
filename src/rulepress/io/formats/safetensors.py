"""safetensors files."""

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.extras import import_extra
from rulepress._utils.types import Array
from rulepress.io.formats.base import (
    Document,
    FormatReader,
    SourceFile,
    Specificity,
    create_document,
    translate_library_errors,
)
from rulepress.io.options import ReadOptions


def _decode_tensor(dtype: str, shape: list[int], data: bytes) -> Array:
    if dtype == "BF16":  # the upper half of a float32, which NumPy has no type for
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    code = "?" if dtype == "BOOL" else f"<{dtype[0].lower()}{int(dtype[1:]) // 8}"
    return np.frombuffer(data, code).reshape(shape)


def _read_safetensors(source: SourceFile, options: ReadOptions) -> Document:
    safetensors = import_extra("safetensors", "formats", "reading a safetensors file")
    with translate_library_errors("safetensors"):
        tensors = dict(safetensors.deserialize(source.path.read_bytes()))
        arrays = {name: _decode_tensor(**tensors[name]) for name in sorted(tensors)}
    if options.key is None and any(name.rpartition(".")[2] == "bias" for name in arrays):
        raise InputError(
            "this file contains the weights of a neural network, not a table; "
            "use distill with the network as a policy"
        )
    limits.require_at_most(
        sum(array.size for array in arrays.values()), limits.MAX_CELLS, "numbers"
    )
    return create_document(arrays, options)


READER = FormatReader(
    name="safetensors",
    specificity=Specificity.BINARY_SIGNATURE,
    # The length of the JSON header as 8 bytes, then the header.
    detect_format=lambda source: source.prefix[4:9] == b"\0\0\0\0{",
    read_table=_read_safetensors,
    max_bytes=limits.MAX_TABLE_BYTES,
)
