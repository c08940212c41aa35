"""JSON documents."""

import re
from typing import Any
lazy import json

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import read_text
from rulepress.io.formats.base import Document, FormatReader, SourceFile, Specificity

_JSON_START = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*[\[{])')


def load_json(text: str, first_line: int = 1) -> Any:
    """Parse `text`, which starts at line `first_line`. Conflicting duplicate keys are an error."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise InputError(f"too many levels of nesting: the limit is {limits.MAX_NESTING}") from None
    except json.JSONDecodeError as error:
        is_truncated = error.pos >= len(text.rstrip()) - 1 or error.msg.startswith("Unterminated")
        cause = "the JSON is truncated" if is_truncated else f"this is not valid JSON ({error.msg})"
        line_number = first_line + error.lineno - 1
        raise InputError(f"line {line_number}, column {error.colno}: {cause}") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("a number in this JSON has too many digits") from None


def build_mapping(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """Return `dict(pairs)`, unless a key occurs with two different values."""
    if len(mapping := dict(pairs)) < len(pairs):
        for key, value in pairs:
            if value is not mapping[key] and value != mapping[key]:
                raise InputError(
                    f"the key {quote_value(key)} occurs twice, with different values; remove one"
                )
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=build_mapping)


def _detect_json(source: SourceFile) -> bool:
    return _JSON_START.match(source.text_prefix) is not None or (
        ".json" in source.original_path.suffixes
        and source.text_prefix.lstrip().startswith(("[", "{"))
    )


READER = FormatReader(
    name="JSON",
    specificity=Specificity.DOCUMENT_SYNTAX,
    detect_format=_detect_json,
    read_table=lambda source, _: Document(load_json(read_text(source.path))),
)
