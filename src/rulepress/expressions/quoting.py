"""How names and texts are quoted in rules: bare where that is safe, else quoted."""

import re
from collections.abc import Container

KEYWORDS = frozenset({"if", "then", "else", "and", "or", "not", "in", "action"})
_UNCOUNTED_WORDS = (KEYWORDS - {"action"}) | {"define", "legal", ""}
_BARE = re.compile(r"[^\W\d]\w*(\.\w+)*")
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u\{10[0-9a-fA-F]{4}\}|.)")


def count_word_symbols(word: str) -> int:
    """Return the size of a name that cannot be quoted: an attribute, or a lookup's family."""
    return int(word not in _UNCOUNTED_WORDS)


def _is_bare(text: str) -> bool:
    reserved = text.partition(".")[0].lower() in KEYWORDS or text in _UNCOUNTED_WORDS
    return not reserved and text.isprintable() and _BARE.fullmatch(text) is not None


def _quote(text: str, delimiter: str) -> str:
    escaped = text.replace("\\", "\\\\").replace(delimiter, "\\" + delimiter)
    return (
        delimiter
        + "".join(c if c.isprintable() else f"\\u{{{ord(c):x}}}" for c in escaped)
        + delimiter
    )


def format_name(name: str) -> str:
    return name if _is_bare(name) else _quote(name, "`")


def format_constant(value: int | float | str, names: Container[str] | None = ()) -> str:
    """Quote a text if it is one of `names`, or if `names` is None."""
    if not isinstance(value, str):
        return repr(value)
    bare = names is not None and _is_bare(value) and value not in names
    return value if bare else _quote(value, '"')


def unquote_text(quoted: str) -> str:
    def unescape(escape: re.Match[str]) -> str:
        return chr(int(escape[1][2:-1], 16)) if len(escape[1]) > 1 else escape[1]

    return _ESCAPE.sub(unescape, quoted[1:-1])
