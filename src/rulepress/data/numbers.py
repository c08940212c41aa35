"""Parse numbers in the spellings of locales, spreadsheets, NumPy and PyTorch."""

import math
import re
import unicodedata
from collections.abc import Iterable

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import validate_number

MAX_CODE_DECIMALS = 3  # of a number whose spelling may matter, such as the version 1.10
MISSING_MARKERS = frozenset(
    {"", "nan", "-nan", "na", "n/a", "#n/a", "n.a.", "null", "none", "nil", "<na>", "missing"}
    | {"-", "--", "?", "\u2013", "\u2014", "\\n"}
)
_BOOLEANS = {"true": 1.0, "false": 0.0, "np.true_": 1.0, "np.false_": 0.0}
PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WRAPPED = re.compile(
    r"(?:(?:np|numpy)\.(?:u?int|float)\w*|tensor|array)\(([^,\[\]()]+)(?:, ?\w+=.*)?\)"
)
_INFINITE = re.compile(r"[-+]?inf(?:inity)?", re.IGNORECASE)
_GROUP_SEPARATORS = r" \u00a0\u202f'\u2019"
_GROUPED = {
    ".": re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:[,{_GROUP_SEPARATORS}][0-9]{{3}})+(?:\.[0-9]*)?"),
    ",": re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:[.{_GROUP_SEPARATORS}][0-9]{{3}})+(?:,[0-9]*)?"),
}
_FRACTION = {
    decimal_mark: re.compile(
        rf"[-+\u2212]?(?:[0-9][0-9{other}{_GROUP_SEPARATORS}]*)?\{decimal_mark}[0-9]+(?:[eE][-+]?[0-9]+)?"
    )
    for decimal_mark, other in (".,", ",.")
}


def parse_number(text: str, decimal_mark: str = ".") -> float | None:
    """Parse a cell with the decimal `decimal_mark`. Return NaN if it is missing, None if it is text."""
    text = (
        text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    ).strip()
    if decimal_mark == "." and PLAIN_NUMBER.fullmatch(text):
        return float(text)
    if (lower := text.lower()) in MISSING_MARKERS:
        return math.nan
    if text[0] in "([<":
        return None
    if wrapped := _WRAPPED.fullmatch(text):
        return parse_number(wrapped[1])
    if _GROUPED[decimal_mark].fullmatch(text):
        text = re.sub(rf"[^-0-9{decimal_mark}]", "", text)
    text = text.replace(decimal_mark, ".")
    return (
        float(text)
        if PLAIN_NUMBER.fullmatch(text) or _INFINITE.fullmatch(text)
        else _BOOLEANS.get(lower)
    )


def could_be_number(text: str) -> bool:
    return parse_number(text) is not None or parse_number(text, ",") is not None


def detect_decimal_mark(cells: Iterable[str], separator: str = "") -> str:
    """Tell a decimal comma from a thousands comma, using the unambiguous cells."""
    ambiguous_cell, comma = None, False
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        cell = cell.strip()
        grouped = any(pattern.fullmatch(cell.lstrip("\u2212")) for pattern in _GROUPED.values())
        if grouped and sum(character in ".," for character in cell) == 1 and cell[-4] in ".,":
            ambiguous_cell = cell if "," in cell else ambiguous_cell
        elif _FRACTION["."].fullmatch(cell):
            return "."
        elif _FRACTION[","].fullmatch(cell):
            comma = True
    if ambiguous_cell and not comma and separator not in (",", ";"):
        raise InputError(
            f"the comma in {quote_value(ambiguous_cell)} could mark decimals or thousands; "
            "save the numbers with a decimal point and without grouping"
        )
    return "," if comma or (ambiguous_cell and separator == ";") else "."


def to_python_number(value: float) -> int | float:
    """An integer where the value is one, so that it prints without a fraction."""
    return int(value) if float(value).is_integer() and abs(value) < 1e16 else float(value)


def validate_discount(discount: float) -> float:
    return validate_number("discount", discount, 0, 1)
