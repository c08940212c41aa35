"""dtControl's CSV format, with the names in its optional `NAME_config.json`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import read_text
from rulepress.data.columns import Column
from rulepress.data.table import Table
from rulepress.io.formats._controllers import build_controller_table, join_action_columns
from rulepress.io.formats._dialect import detect_separator
from rulepress.io.formats._header import Header
from rulepress.io.formats.base import FormatReader, SourceFile, Specificity
from rulepress.io.formats.delimited import DelimitedFile
from rulepress.io.formats.json_documents import load_json
from rulepress.io.formats.source import find_companion_paths, open_decompressed
from rulepress.io.options import ReadOptions

# A spreadsheet that saves the file again may quote these lines and pad them with separators.
_PREAMBLE = re.compile(
    r'(?m)^[ \t"]*#(?:NON-)?PERMISSIVE\b.*\n[\s,;"]*#BEGIN\s+(\d{1,4})\s+(\d{1,4}).*'
)


def _match_preamble(source: SourceFile) -> re.Match[str] | None:
    return _PREAMBLE.search(re.sub(r"\r\n?", "\n", source.text_prefix))


def _list_config_paths(path: Path) -> list[Path]:
    return find_companion_paths(path, ["_config.json"])


def _read_dtcontrol(source: SourceFile, _: ReadOptions) -> Table:
    preamble = _match_preamble(source)
    assert preamble is not None
    feature_count, width = int(preamble[1]), int(preamble[1]) + int(preamble[2])
    if not 0 < feature_count < width:
        raise InputError("#BEGIN must count at least one state column and one action column")
    if not (body := preamble.string[preamble.end() :]).strip():
        raise InputError("the table has no rows")
    # Named columns are kept even if they are blank, so that the counts remain valid.
    names = [str(index + 1) for index in range(width)]
    header = Header(width, width, names, preamble.string.count("\n", 0, preamble.end()) + 1)
    separator = detect_separator(body)
    file = DelimitedFile(source.path, separator, f'{separator} "' in body, header)
    columns = file.read_raw_table(names[feature_count:]).columns
    features = [column.rename("") for column in columns[:feature_count]]
    inputs = columns[feature_count:]
    if len(columns[0]) and (config_paths := _list_config_paths(source.original_path)):
        with open_decompressed(config_paths[0]) as path:
            config = load_json(read_text(path))
            try:
                features = _apply_config(features, config, "x")
                inputs = _apply_config(inputs, config, "y")
            except TypeError, AttributeError, LookupError:
                raise InputError("this is not a valid dtControl config for this table") from None
    return build_controller_table("dtControl", features, join_action_columns(inputs))


def _apply_config(columns: list[Column], config: dict[str, Any], axis: str) -> list[Column]:
    """Apply the names and types that `config` gives for `axis`: x for states, y for actions."""
    names = config.get(f"{axis}_column_names", [column.name for column in columns])
    if len(names) != len(columns):
        raise InputError(f"{axis}_column_names has {len(names)} names for {len(columns)} columns")
    columns = [column.rename(str(name)) for column, name in zip(columns, names, strict=True)]
    for key, categories in config.get(f"{axis}_category_names", {}).items():
        if not key.isdecimal() and key not in names:
            raise InputError(f"{axis}_category_names has the unknown column {quote_value(key)}")
        index = int(key) if key.isdecimal() else names.index(key)
        column = columns[index].to_text()
        by_code = {float(code): str(name) for code, name in enumerate(categories)}
        codes = column.lenient_numbers
        if unnamed := set(codes.tolist()) - by_code.keys():
            raise InputError(
                f"{axis}_category_names has no name for the value {min(unnamed):g} "
                f"of column {quote_value(key)}"
            )
        if len(set(by_code.values())) < len(by_code):
            raise InputError(f"{axis}_category_names repeats a name in column {quote_value(key)}")
        columns[index] = replace(
            column, cells=codes.astype(int), labels=list(by_code.values()), categorical=True
        )
    return columns


READER = FormatReader(
    name="dtControl CSV",
    specificity=Specificity.TOOL_SYNTAX,
    detect_format=lambda source: _match_preamble(source) is not None,
    read_table=_read_dtcontrol,
    max_bytes=limits.MAX_TABLE_BYTES,
    list_companion_paths=_list_config_paths,
)
