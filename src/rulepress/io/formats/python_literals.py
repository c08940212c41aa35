"""Dicts, lists and arrays as Python prints them. The text is parsed, and never evaluated."""

import math
import re
from typing import Any
lazy import ast

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import read_text
from rulepress.io.formats.base import Document, FormatReader, SourceFile, Specificity
from rulepress.io.formats.json_documents import build_mapping
from rulepress.io.options import ReadOptions

# A dict whose first key is not valid JSON, or a list of such dicts or of (key, values) pairs.
_LITERAL_START = re.compile(
    r"\s*(\w+ *= *)?((\[\s*)?\{\s*([('<\d-]|b'|np\.|True|False|\w+\()"
    r"|(defaultdict|OrderedDict|Counter|frozendict)\(|(array|tensor)\(\[|"
    r"\[\s*\(\s*\([^()]*\)\s*,\s*([\[{]|array))"
)
# NumPy's `print` separates numbers, and rows, with whitespace only.
_PRINTED_ARRAY_START = re.compile(r"\s*\[\[+ *[-\w.+]+ +[-\w.]")
_ARRAY_SEPARATOR = re.compile(r"(?<=[\w.\]])(?=\s+[-\w.\[])")
_DEFAULT_FACTORY = re.compile(
    r"defaultdict\(((<|functools\.partial\()[^\n]{0,300}?[>)]|None|\.\.\.),\s*(?=\{)"
)
_ENUM_MEMBER = re.compile(r"<\w+\.(\w+): [^<>]*>")
# Calls that stand for their first argument.
_WRAPPER = re.compile(
    r"array|tensor|defaultdict|OrderedDict|Counter|frozendict|(u?int|float|bool|str)[\d_]*"
)
_CONSTANTS = {"inf": math.inf, "nan": math.nan}


def _convert_node(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=bool() | int() | float() | str() | None as value):
            return value
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.Attribute(attr="True_" | "False_" as name):
            return name == "True_"
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_convert_node(operand)
        case ast.List(elts=items):
            return list(map(_convert_node, items))
        case ast.Tuple(elts=items):
            return tuple(map(_convert_node, items))
        case ast.Dict(keys=keys, values=values):
            pairs = zip(map(_convert_node, keys), map(_convert_node, values), strict=True)
            return build_mapping(list(pairs))
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[argument, *_]) if (
            _WRAPPER.fullmatch(name)
        ):
            return _convert_node(argument)
        case ast.Call(func=ast.Name(), args=[], keywords=[_, *_] as fields):  # a named tuple
            return tuple(_convert_node(field.value) for field in fields)
        case ast.Constant(value=value) if value is ...:
            raise InputError(
                f"line {node.lineno}: values were abbreviated to '...' when they were printed; "
                "save the table with json or pickle"
            )
        case ast.expr():
            raise InputError(
                f"line {node.lineno}: {quote_value(ast.unparse(node))} is not a plain value, "
                "and rulepress runs no code from a file; save the table with json or pickle"
            )
    raise TypeError


def _read_literals(source: SourceFile, _: ReadOptions) -> Document:
    text = _DEFAULT_FACTORY.sub("defaultdict(", read_text(source.path))
    if _PRINTED_ARRAY_START.match(text):
        text = _ARRAY_SEPARATOR.sub(",", text)
    try:
        statements = ast.parse(_ENUM_MEMBER.sub(r"'\1'", text).lstrip(" ")).body
        values = [_convert_node(getattr(statement, "value", None)) for statement in statements]
    except InputError:
        raise
    except SyntaxError as error:
        raise InputError(
            f"line {error.lineno}: this printed Python dict is truncated or invalid ({error.msg})"
        ) from None
    except TypeError, ValueError, RecursionError:
        raise InputError("this printed Python dict contains more than plain values") from None
    # Several dicts, one to a line, are records.
    return Document(values[0] if len(values) == 1 else values)


READER = FormatReader(
    name="printed Python objects",
    specificity=Specificity.RECORD_SYNTAX,
    detect_format=lambda source: any(
        pattern.match(source.text_prefix) for pattern in (_LITERAL_START, _PRINTED_ARRAY_START)
    ),
    read_table=_read_literals,
    max_bytes=limits.MAX_PRINTED_BYTES,
)
