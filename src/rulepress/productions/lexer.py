"""Split production text into tokens as the Soar 9.6.5 kernel does."""

import math
import re
from typing import NoReturn

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, prefix_errors, quote_value
from rulepress._utils.types import Constant
from rulepress.productions.nodes import Variable, is_soar_integer, validate_text

RELATIONS = frozenset({"=", "<>", "<", ">", "<=", ">=", "<=>", "@", "!@", "$", "$$"})
UNARY_RELATIONS = frozenset({"@+", "@-"})
PREFERENCES = frozenset("+-!~><=")
_PUNCTUATION = RELATIONS | UNARY_RELATIONS | PREFERENCES | {"<<", ">>", "-->", "&"}

_CONSTITUENT = r"[A-Za-z0-9_$%&*+\-/:<=>?@]"
_TOKEN = re.compile(
    rf"""(?:[ \t\n\v\f;]+|\#[^\n]*)*+
    ( (?>(?:[-+]\d*\.|\d+\.|\.\d)\d*(?:[eE][-+]?\d*)?)(?!{_CONSTITUENT})
    | (?:@[-+]|!@)(?!{_CONSTITUENT}) | @ | \$\$?
    | {_CONSTITUENT}+ | \|(?:[^|\\]|\\.)*+\| | "(?:[^"\\]|\\.)*+" | . | $)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_WORD = re.compile(f"{_CONSTITUENT}+")
_INTEGER = re.compile(r"[-+]?[0-9]+")
_FLOAT = re.compile(r"(?!\.$)([-+]?)([0-9]*)\.([0-9]*)(?:[eE]([-+]?)([0-9]*))?")
_IDENTIFIER = re.compile(r"([A-Za-z])0*([0-9]+)")
_MAX_NUMBER_LENGTH = 400


def normalize_unquoted(text: str) -> str:
    """Return the string that the kernel reads for unquoted `text`: `a01` becomes `A1`."""
    match = _IDENTIFIER.fullmatch(text)
    return match[1].upper() + match[2] if match else text


class Lexer:
    """A cursor over one production. `token` is the lookahead, and `end` the offset after it."""

    def __init__(self, text: str, start: int, line: int) -> None:
        self.text, self.start, self.line = text, start, line
        self.token, self.end = "", start
        self.advance()

    def advance(self) -> str:
        """Consume the lookahead token and return it."""
        match = _TOKEN.match(self.text, self.end)
        assert match is not None
        previous, self.token, self.end = self.token, match[1], match.end()
        if self.token[:1] == "." and not self.text[match.start(1) - 1].isspace():
            is_word = _WORD.fullmatch(previous) and previous not in _PUNCTUATION
            is_string = is_word and not (
                _INTEGER.fullmatch(previous) or _IDENTIFIER.fullmatch(previous)
            )
            if previous[:1] == "|" or is_string:
                self.token, self.end = ".", match.start(1) + 1  # ^a.5 is a path, not a float
        if self.end - self.start > limits.MAX_LINE_BYTES:
            raise InputError(
                f"line {self.line}: a production may have {limits.MAX_LINE_BYTES:,} bytes"
            )
        return previous

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.advance())

    def expect(self, token: str, expected: str) -> None:
        if not self.accept(token):
            self.raise_error(expected)

    @property
    def is_at_variable(self) -> bool:
        token = self.token
        return token[:1] == "<" and token[-1] == ">" and token not in _PUNCTUATION

    def read_symbol(self, expected: str) -> Variable | Constant:
        return (
            Variable(self.advance()[1:-1]) if self.is_at_variable else self.read_constant(expected)
        )

    def read_constant(self, expected: str) -> Constant:
        token = self.token
        if len(token) > 1 and token[0] == "|":
            with prefix_errors(f"line {self.line}"):
                return validate_text(re.sub(r"(?s)\\(.)", r"\1", self.advance()[1:-1]))
        value: Constant
        if _INTEGER.fullmatch(token):
            if len(token) > _MAX_NUMBER_LENGTH or not is_soar_integer(value := int(token)):
                self.raise_error("a smaller number")
        elif match := _FLOAT.fullmatch(token):
            value = float("{}0{}.{}0e{}0{}".format(*match.groups("")))
            if math.isinf(value):
                self.raise_error("a smaller number")
        elif (
            token in _PUNCTUATION
            or not _WORD.fullmatch(token)
            or token[0] == "<"
            or token[-1] == ">"
        ):
            # The kernel only warns about `<a` and `a>`, which are nearly always mistyped variables.
            self.raise_error(expected)
        else:
            value = normalize_unquoted(token)
        self.advance()
        return value

    def format_location(self) -> str:
        token_start = self.end - len(self.token) if self.token else self.start
        return f"line {self.line + self.text.count('\n', self.start, token_start)}"

    def raise_error(self, expected: str) -> NoReturn:
        if not self.token:
            problem = "the production ends too early"
        elif self.token in ("|", '"'):
            problem = f"found {quote_value(self.token)}, which is not closed"
        elif not self.token.isascii() and len(self.token) == 1:
            problem = f"found {quote_value(self.token)}, which Soar reads only inside |bars|"
        else:
            problem = f"found {quote_value(self.token)}"
        raise InputError(f"{self.format_location()}: {problem}; expected {expected}")
