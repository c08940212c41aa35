"""Formats that are not read, but are identified so that the error can say what to do."""

import re
from typing import Never

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress.io.formats.base import FormatReader, SourceFile, Specificity
from rulepress.io.options import ReadOptions

_CONVERT_UPPAAL = "which rulepress does not read; convert it to a CSV file of states and actions"
_MESSAGES = {
    rb"\Aversion https://git-lfs\.": (
        "this is a Git LFS pointer, not the table; fetch that with 'git lfs pull'"
    ),
    rb"\A\xd0\xcf\x11\xe0": "this is an .xls or encrypted workbook; save it as plain .xlsx or CSV",
    rb"\A\x04\x22\x4d\x18": "this file is LZ4-compressed; save it uncompressed, or with gzip",
    rb"(?s)\A.{8}DUCK[^\n]\x00": "this is a DuckDB database; export the table as Parquet",
    rb'"type"\s*:\s*"state->regressor"': f"this is a UPPAAL Stratego strategy, {_CONVERT_UPPAAL}",
    rb"(?m)^(Initial state:\s*\(|Strategy to (win|avoid losing)|State: +\( *[\w()]+\.\w)": (
        f"this is a UPPAAL TIGA strategy, {_CONVERT_UPPAAL}"
    ),
}


def _find_message(source: SourceFile) -> str | None:
    matches = (text for pattern, text in _MESSAGES.items() if re.search(pattern, source.prefix))
    return next(matches, None)


def _reject_file(source: SourceFile, _: ReadOptions) -> Never:
    raise InputError(_find_message(source))


READER = FormatReader(
    name="an unsupported format",
    specificity=Specificity.BINARY_SIGNATURE,
    detect_format=lambda source: _find_message(source) is not None,
    read_table=_reject_file,
    max_bytes=limits.MAX_STREAM_BYTES,
)
