"""R's serialization formats: `saveRDS` and `save`. Functions in them are not evaluated."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.extras import import_extra
from rulepress.data.columns import RawTable
from rulepress.io.formats.base import (
    Document,
    FormatReader,
    SourceFile,
    Specificity,
    create_document,
    translate_library_errors,
)
from rulepress.io.options import ReadOptions

_R_START = re.compile(rb"(RD[XA][23]\r?\n)?(X\n\0\0\0[\2\3]|A\r?\n[23]\r?\n\d{6}\r?\n)")


def _convert_object(value: Any) -> Any:
    if hasattr(value, "dims"):  # an array with dimnames
        if value.ndim == 1:
            return value.to_series().to_dict()
        labels = value[value.dims[-1]].values
        frame = value.to_series().unstack(sort=False)[labels].rename_axis([None] * (value.ndim - 1))
        return RawTable.from_frame(frame)
    if hasattr(value, "iloc"):
        # A data frame's automatic row names, 1 to n, identify nothing.
        is_automatic = np.array_equal(value.index, np.arange(1, len(value) + 1))
        return RawTable.from_frame(value.reset_index(drop=True) if is_automatic else value)
    if isinstance(value, dict):
        return {str(name): _convert_object(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_convert_object, value))
    if np.ma.is_masked(value) and value.dtype.kind in "biuf":
        return value.astype(np.float64).filled(np.nan)
    return value.item() if isinstance(value, np.ndarray) and value.shape == (1,) else value


def _read_r_data(source: SourceFile, options: ReadOptions) -> Document:
    rdata = import_extra("rdata", "formats", "reading an R file")
    number_count = 0

    def expand_sequence(constructor: Callable[[Any], Any], state: Any) -> Any:
        """R stores a sequence such as 1:n as its length, start and step."""
        nonlocal number_count
        number_count += abs(int(state.value[0]))
        limits.require_at_most(number_count, limits.MAX_ENTRIES, "entries")
        return constructor(state)

    constructors = {
        name: partial(expand_sequence, constructor) if name.startswith(b"compact_") else constructor
        for name, constructor in rdata.parser.DEFAULT_ALTREP_MAP.items()
    }
    with translate_library_errors("R"):
        parsed = rdata.parser.parse_data(
            source.path.read_bytes(), altrep_constructor_dict=constructors
        )
        content = _convert_object(rdata.conversion.convert(parsed, default_encoding="utf-8"))
    return (
        create_document(content, options) if source.prefix.startswith(b"RD") else Document(content)
    )


READER = FormatReader(
    name="R data",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: _R_START.match(source.prefix) is not None,
    read_table=_read_r_data,
)
