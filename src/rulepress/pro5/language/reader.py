"""Tokenize program text into syntax trees of `name(child, ...)`, with macros expanded."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from rulepress._utils.exceptions import InputError, quote_value
from rulepress.pro5 import limits
from rulepress.pro5.language.terms import KEYWORDS

_TOKEN = re.compile(
    r"""\s*+(?:
      (?P<comment>//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))
    | (?P<word>[-+]?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?(?!\w)|\w++(?:(?:-\w++)++(?=\())?
        |\+|"(?:\\.|[^"\\\n])*+")
    | (?P<punctuation>.|\Z)
    )""",
    re.VERBOSE,
)
_HINTS = {
    "#": "; a comment starts with //",
    "/": "; a comment starts with //, or stands between /* and */",
    '"': "; a quote is not closed",
    "*": "; the wildcard is __",
    "-": "; put a name with other characters than letters, digits and _ in double quotes",
}


class Node(NamedTuple):
    text: str
    children: tuple[Node, ...] | None  # None without parentheses
    offset: int  # of its first character
    size: int = 1


type Macros = dict[str, tuple[Node, ...]]


class Reader:
    def __init__(self, text: str, macros: Macros | None = None) -> None:
        if len(text) > limits.MAX_PROGRAM_CHARACTERS:
            raise InputError(f"too many characters: the limit is {limits.MAX_PROGRAM_CHARACTERS:,}")
        self.text = re.sub(r"\r\n?", "\n", text)
        self.macros = dict(macros or {})
        self._inherited = bool(macros)
        self._tokens = _TOKEN.finditer(self.text)
        self._comments: list[tuple[int, str]] = []
        self._used_names: set[str] = set()
        self._end = self._offset = 0
        self._token = ""
        self._read_token()

    def get_line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def create_error(self, offset: int, message: str) -> InputError:
        line = self.get_line(offset)
        return InputError(
            f"line {line}, column {offset - self._line_starts[line - 1] + 1}: {message}"
        )

    def read_statements(self) -> Iterator[tuple[Node, str]]:
        """Yield each statement with its preceding and trailing comments."""
        count = 0
        while count <= limits.MAX_STATEMENTS:
            while self._token == ";":
                self._read_token()
            if not self._token:
                return
            name, offset = self._token, self._offset
            if not self._is_word:
                raise self._create_unexpected_token_error("a rule, a fact or a macro")
            self._read_token()
            if self._token == "=":
                self._define_macro(name, offset)
                count += 1
                continue
            nodes = self._finish_node(name, offset, 0)
            self._expect_token(";", "';'")
            # A comment on a later line than this statement's end belongs to the next one.
            attached = [
                c for c in self._comments if self.get_line(c[0]) <= self.get_line(self._end - 1)
            ]
            del self._comments[: len(attached)]
            count += len(nodes)
            for node in nodes:
                yield node, "\n".join(comment for _, comment in attached)
        raise self.create_error(
            self._offset, f"too many statements: the limit is {limits.MAX_STATEMENTS:,}"
        )

    def read_expressions(self) -> tuple[Node, ...]:
        """Read the entire text as a comma-separated list of expressions."""
        nodes = self._read_list(0)
        if self._token == ";":
            self._read_token()
        self._expect_token("", "the end")
        return nodes

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def _read_token(self) -> None:
        self._end = self._offset + len(self._token)
        for match in self._tokens:
            kind = match.lastgroup or "punctuation"
            if kind != "comment":
                self._token, self._offset, self._is_word = (
                    match[kind],
                    match.start(kind),
                    kind == "word",
                )
                return
            if match[kind][1] == "*" and not match[kind][2:].endswith("*/"):
                raise self.create_error(match.start(kind), "this comment is not closed with */")
            text = match[kind][2:] if match[kind][1] == "/" else match[kind][2:-2]
            self._comments.append((match.start(kind), text.strip()))

    def _create_unexpected_token_error(self, expected: str) -> InputError:
        if not self._token:
            return self.create_error(self._end, f"the text ends here, but {expected} is expected")
        if self._is_word and expected == "';'":
            return self.create_error(self._end, "a ';' is missing here")
        hint = _HINTS.get(self._token, "")
        return self.create_error(
            self._offset, f"found {quote_value(self._token)}, but expected {expected}{hint}"
        )

    def _expect_token(self, token: str, expected: str) -> None:
        if self._token != token:
            raise self._create_unexpected_token_error(expected)
        self._read_token()

    def _define_macro(self, name: str, offset: int) -> None:
        if not name.isidentifier() or name in ("__", "PLS"):
            raise self.create_error(offset, f"{quote_value(name)} cannot be the name of a macro")
        if name in self._used_names and name not in self.macros:
            raise self.create_error(
                offset,
                f"{quote_value(name)} is used before this definition; move it up, or rename it",
            )
        self._read_token()
        self.macros[name] = self._read_list(0)
        self._expect_token(";", "';'")

    def _read_list(self, depth: int) -> tuple[Node, ...]:
        nodes: list[Node] = []
        size = 0
        while True:
            text, offset = self._token, self._offset
            if not self._is_word:
                raise self._create_unexpected_token_error("a term")
            self._read_token()
            for node in self._finish_node(text, offset, depth):
                nodes.append(node)
                size += node.size
            if size > limits.MAX_TERMS:
                raise self.create_error(
                    offset,
                    f"too many terms, with macros expanded: the limit is {limits.MAX_TERMS:,}",
                )
            if self._token != ",":
                return tuple(nodes)
            self._read_token()

    def _finish_node(self, text: str, offset: int, depth: int) -> tuple[Node, ...]:
        if self._token != "(":
            if text not in self.macros:
                self._used_names.add(text)
                return (Node(text, None, offset),)
            body = self.macros[text]
            return tuple(_relocate_node(node, offset) for node in body) if self._inherited else body
        if depth >= limits.MAX_NESTING:
            raise self.create_error(
                offset, f"too many levels of brackets: the limit is {limits.MAX_NESTING}"
            )
        if text in self.macros and text not in KEYWORDS:
            raise self.create_error(offset, f"the macro {quote_value(text)} takes no arguments")
        self._read_token()
        children = () if self._token == ")" else self._read_list(depth + 1)
        self._expect_token(")", "',' or ')'")
        return (Node(text, children, offset, 1 + sum([child.size for child in children])),)


def _relocate_node(node: Node, offset: int, depth: int = 0) -> Node:
    """Set the offset of an inherited macro, so that errors refer to the site of use."""
    if node.children is None or depth > limits.MAX_NESTING:
        return node._replace(offset=offset)
    return node._replace(
        offset=offset,
        children=tuple(_relocate_node(child, offset, depth + 1) for child in node.children),
    )
