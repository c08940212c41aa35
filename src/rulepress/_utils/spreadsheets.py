"""Escape CSV cells that a spreadsheet would evaluate as formulas."""

import re

_FORMULA_PREFIXES = "=@\uff1d\uff20\uff0b\uff0d"  # with the full-width forms of = @ + -
# A sign starts a formula, unless a number follows in any locale's notation.
_NUMBER = r"(?:[\d.,' \u00a0\u202f]*(?:e[-+]?\d+)?\s?%?|inf|infinity|nan)"
_FORMULA = re.compile(
    rf"\s*(?:[{_FORMULA_PREFIXES}]|[-+](?!{_NUMBER}\s*\Z)).*?\w", re.DOTALL | re.IGNORECASE
)
_SIGN_WITHOUT_NUMBER = re.compile(r"[-+](?![\d.]*+(?:[eE][-+]?\d+)?(?:[,\n]|\Z))")


def escape_formula(cell: str) -> str:
    """Prefix a formula with an apostrophe. Signed numbers and bare punctuation are unchanged."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Invert `escape_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def may_contain_formula(text: str) -> bool:
    """Test unquoted comma-separated lines at once. False means that no cell needs escaping."""
    return any(prefix in text for prefix in _FORMULA_PREFIXES) or bool(
        _SIGN_WITHOUT_NUMBER.search(text)
    )
