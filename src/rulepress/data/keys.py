"""Split keys such as `(3, 4)`, `12_-3_4` or a board into features."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress.data.columns import Column
from rulepress.data.features import cast_indices
from rulepress.data.number_keys import NumberKeys
from rulepress.data.numbers import PLAIN_NUMBER

# A column with such a name holds the whole state, so its parts are x0, x1, ...
FULL_STATE = re.compile(
    r"|(current[ _-]?)?states?([ _-]?(key|tuple|str))?|s|key|obs|observations?|index|unnamed: ?\d+",
    re.IGNORECASE,
)
_BOARD_NAME = re.compile(
    r"(?:.*[ _-])?(?:board|grid|cells?)(?:[ _-]?(?:state|key|str|string))?", re.IGNORECASE
)
_STATE_PREFIX = re.compile(r"^\s*(?:state|obs)[ :=]+(?=[(\[])", re.IGNORECASE)
_BRACKETED = re.compile(r"\s*(?:[\w.]*\(.*\)|\[.*\]|<.*>)\s*", re.DOTALL)
_WRAPPING = re.compile(r"\b[\w.]+(?=\()|,?\s*dtype=[\w.'\"<>]+|\b\w+=")
_PART = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;()\[\]<>]+)""")
_ENDING = re.compile(
    r"""(?P<state>[(\[<].*?),\s*(?P<action>[\w.]*\([^()]*\)|\[[^\[\]]*\]|'[^']*'|"[^"]*"|[^,()\[\]'"]+)(?P<end>[)\]>])"""
)
_SUFFIX = re.compile(r"(?P<state>.*[\d)\]>])[_,;|: ]+(?P<action>-?\w+)")
_NAMED_SUFFIX = re.compile(r"(?P<state>.+?)\s*(?:\||::|->)\s*(?P<action>[^\W\d_][^|]*)")
_SPACED_SUFFIX = re.compile(r"(?P<state>[^a-zA-Z]*[\d)\]>])[_,;: ]+(?P<action>[^\W\d_][\w -]*)")
_SEPARATORS = "_,;| :/"


def split_key(key: str) -> list[str] | None:
    """The parts of a bracketed key, flattened; None for any other text."""
    if not _BRACKETED.fullmatch(key):
        return None
    if "'" not in key and '"' not in key:
        return [part for _, _, part in _PART.findall(_WRAPPING.sub("", key))]
    segments = re.split(r"""('[^']*'|"[^"]*")""", re.sub(r"dtype=['\"][^'\"]*['\"]", "", key))
    segments[::2] = [_WRAPPING.sub("", segment) for segment in segments[::2]]
    return ["".join(groups) for groups in _PART.findall("".join(segments))]


def split_key_column(column: Column, *, is_only_column: bool) -> list[Column]:
    """The features in a column of keys, or the column itself. If `is_only_column` and it is named
    like a state, the parts are x0, x1, ...; otherwise they are named after the column."""
    if column.labels is None or column.categorical or _holds_plain_numbers(column):
        return [column]
    is_full_state = is_only_column and FULL_STATE.fullmatch(column.name.strip()) is not None
    stem = "x" if is_full_state else column.name
    if _STATE_PREFIX.match(column.labels[0]):
        labels = [_STATE_PREFIX.sub("", label) for label in column.labels]
        return split_key_column(column.relabel(labels), is_only_column=is_only_column)
    if (numbers := NumberKeys.parse(column.labels)) is not None:
        first_key = split_key(column.labels[0]) or []
        return [
            cast_indices(
                Column(
                    f"{stem}{index}",
                    part[column.cells],
                    locate=column.locate,
                    is_float_typed="." in first_key[index] or part.dtype == np.float32,
                )
            )
            for index, part in enumerate(numbers.parts)
        ]
    parts = _split_bracketed(column) or _split_joined_numbers(column.labels)
    if parts is None and (is_full_state or _BOARD_NAME.fullmatch(column.name)):
        parts, stem = _split_boards(column.labels), "cell" if is_only_column else column.name
    if parts is None and is_full_state:
        parts, stem = _split_words(column.labels), "x"
    if parts is None:
        return [column]
    column.reject_rows(
        np.array(["..." in key_parts for key_parts in parts])[column.cells],
        "is abbreviated with '...'; save the array in full, for example with tolist()",
    )
    limits.require_at_most(len(parts[0]), limits.MAX_FEATURES, "features")
    columns = []
    for index, texts in enumerate(zip(*parts, strict=True)):
        part = replace(column, name=f"{stem}{index}", decimal_mark=".").relabel(texts)
        columns.append(cast_indices(part))
    if len(columns) == 1 and not _BOARD_NAME.fullmatch(stem):
        return columns if is_full_state else [replace(columns[0], name=column.name)]
    return _unify_cell_kinds(columns) if stem == "cell" else columns


def split_state_action_keys(column: Column) -> tuple[Column, Column] | None:
    """Split keys before their last part, as in `((0, 0), 'up')`, `(0, 0)_1` or `3_4_up`."""
    matches = (
        _ENDING.fullmatch(key)
        or _NAMED_SUFFIX.fullmatch(key)
        or _SPACED_SUFFIX.fullmatch(key)
        or _SUFFIX.fullmatch(key)
        for key in map(str.strip, column.labels or ())
    )
    matched = list(takewhile(bool, matches))
    if not matched or len(matched) < len(column.labels or ()) or column.is_numeric:
        return None
    groups = [match.groupdict("") for match in matched if match]
    actions = [part["action"].strip("'\"") for part in groups]
    actions = [
        (split_key(action) or [action])[0] if action.startswith(("np.", "numpy.")) else action
        for action in actions
    ]
    states = column.relabel([part["state"] + part.get("end", "") for part in groups])
    return states, column.relabel(actions).rename("action")


def _holds_plain_numbers(column: Column) -> bool:
    """Digits of one width with leading zeros are a board, however numeric they look."""
    labels = column.labels or ()
    if not all(label.isdigit() and len(label) == len(labels[0]) > 3 for label in labels):
        return (
            Column("", column.cells, labels[:64], column.decimal_mark).is_numeric
            and column.is_numeric
        )
    return not any(label.startswith("0") for label in labels)


def _split_bracketed(column: Column) -> list[list[str]] | None:
    assert column.labels is not None
    if not any(map(split_key, column.labels[:8])):
        return None
    parts = [split_key(label) or [] for label in column.labels]
    widths = np.array([len(part) for part in parts])
    if (widths > 0).mean() < 0.5 or (widths.max() == 1 and not widths.all()):
        return None
    part_count = np.bincount(widths[widths > 0]).argmax()
    if (is_irregular := widths != part_count).any():
        row = int(is_irregular[column.cells].argmax())
        raise InputError(
            f"{column.locate(row)}: the state {quote_value(column.labels[column.cells[row]])} does not "
            f"have {part_count} parts, as the others do; correct it or drop it"
        )
    return parts


def _split_joined_numbers(labels: Sequence[str]) -> list[list[str]] | None:
    """Split numbers joined by one separator. Words are not split: `far_left` is one value."""

    def split_numbers(label: str, separator: str, count: int) -> list[str] | None:
        parts = [
            part.strip() for part in label.strip().split(None if separator == " " else separator)
        ]
        numeric = all(
            PLAIN_NUMBER.fullmatch(part) or part.lower() in ("true", "false") for part in parts
        )
        return parts if numeric and len(parts) > 1 and count in (0, len(parts)) else None

    for separator in _SEPARATORS:
        if first := split_numbers(labels[0], separator, 0):
            rows = [split_numbers(label, separator, len(first)) for label in labels]
            if all(rows) and not (
                separator == "|"
                and len(first[0]) > 1
                and _split_boards(labels)
                and _has_board_rows(labels)
            ):
                return [row for row in rows if row]
    return None


def _split_words(labels: Sequence[str]) -> list[list[str]] | None:
    """Split keys such as `0, dry, clear`. An underscore separates only after a leading number."""
    for separator in ",|;_":
        rows = [[part.strip(" '\"") for part in label.split(separator)] for label in labels]
        if (
            len(rows[0]) > 1
            and all(len(row) == len(rows[0]) and all(row) for row in rows)
            and (separator != "_" or all(PLAIN_NUMBER.fullmatch(row[0]) for row in rows))
        ):
            return rows
    return None


def _has_board_rows(labels: Sequence[str]) -> bool:
    """Rows of a board between bars, as in `010|200|001`."""
    return any(
        part.startswith("0") and len(part) > 1 for label in labels for part in label.split("|")
    )


def _split_boards(labels: Sequence[str]) -> list[list[str]] | None:
    """Texts of one length over a small alphabet, one character a cell, without constant separators."""
    width, alphabet = len(labels[0]), set("".join(labels))
    if width < 4 or any(len(label) != width for label in labels):
        return None
    if len(alphabet) > 10 or len(labels) < len(alphabet):
        return None
    constant = [len({label[index] for label in labels}) == 1 for index in range(width)]
    kept = [
        index for index in range(width) if not (constant[index] and labels[0][index] in "|/,;\n")
    ]
    if 2 * sum(constant[index] for index in kept) > len(kept):  # numbered names, such as s001
        return None
    return [[label[index] for index in kept] for label in labels]


def _unify_cell_kinds(cells: list[Column]) -> list[Column]:
    """If any cell of a board holds text, the digits in all of them are text too."""
    if all(label.isdigit() for cell in cells for label in cell.labels or ()):
        return cells
    return [replace(cell, categorical=True) for cell in cells]
