"""Parse `sp {...}` into syntax trees without the kernel, so that nothing in the text is executed.

Shorthands whose parts share an object (`^a.b 1 2`, `-^a 1 2`, `^a (^b 1)`) are expanded as the
kernel expands them, with generated variables.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress.productions.lexer import PREFERENCES, RELATIONS, UNARY_RELATIONS, Lexer
from rulepress.productions.nodes import (
    Call,
    Condition,
    Make,
    Negation,
    Pattern,
    Production,
    Slot,
    Test,
    Tests,
    Value,
    Variable,
    find_bound_variable,
)

START = re.compile(r"^[ \t]*sp\s*\{", re.MULTILINE)
_START_ON_SAME_LINE = re.compile(r"[ \t;]*sp\s*\{")
_CACHEABLE_CONDITION = re.compile(r"[^()|\"#]{0,500}\)")
_FLAGS = (":o-support", ":i-support", ":chunk", ":default", ":interrupt", ":template", ":monitor")
_SLOT_DELIMITERS = ("^", "-", ")")


def split_productions(text: str) -> Iterator[Production | str]:
    """Yield the productions and the text between them, which keeps their line breaks."""
    text, offset, line = re.sub(r"\r\n?", "\n", text), 0, 1
    parser = _Parser(text)
    while match := _START_ON_SAME_LINE.match(text, offset) or START.search(text, offset):
        line += text.count("\n", offset, match.start())
        production = parser.parse_production(match.end(), line)
        line_count = text.count("\n", match.start(), parser.lexer.end)
        yield text[offset : match.start()] + "\n" * line_count
        yield production
        offset, line = parser.lexer.end, line + line_count
    yield text[offset:]


def parse_productions(text: str) -> list[Production]:
    return [part for part in split_productions(text) if isinstance(part, Production)]


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.depth = text, 0
        self._condition_cache: dict[str, tuple[Condition, ...]] = {}

    def parse_production(self, start: int, line: int) -> Production:
        lexer = self.lexer = Lexer(self.text, start, line)
        self._variable_ids = count(1)
        name_token, name = lexer.token, lexer.read_constant("the production's name")
        has_docstring = len(lexer.token) > 1 and lexer.token[0] == '"'
        docstring = lexer.advance()[1:-1] if has_docstring else ""
        flags = []
        while lexer.token in _FLAGS:
            flags.append(lexer.advance())
        conditions = self._parse_conditions("-->")
        actions: list[Make | Call] = []
        while lexer.token != "}":
            lexer.expect("(", "an action, or the closing '}'")
            actions += self._parse_makes() if lexer.is_at_variable else [self._parse_call()]
        name = str(name) if name_token[0] == "|" else name_token
        return Production(name, conditions, tuple(actions), tuple(flags), docstring, line)

    @cached_property
    def _variable_prefix(self) -> str:
        """A prefix that no variable in the text has."""
        used = set(re.findall(r"<(node\d*\*)", self.text))
        return next(p for index in count() if (p := f"node{index or ''}*") not in used)

    def _create_variable(self) -> Variable:
        return Variable(f"{self._variable_prefix}{next(self._variable_ids)}")

    def _bind_subject(self, subject: Tests) -> tuple[Tests, Tests]:
        """Return `subject` with a variable added if it binds none, and a test for that variable."""
        if variable := find_bound_variable(subject):
            return subject, (Test("=", variable),)
        reference = (Test("=", self._create_variable()),)
        return subject + reference, reference

    @contextmanager
    def _limit_nesting(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > limits.MAX_NESTING:
            location = self.lexer.format_location()
            raise InputError(f"{location}: brackets may nest {limits.MAX_NESTING} deep")
        yield
        self.depth -= 1

    def _parse_conditions(self, terminator: str) -> tuple[Condition, ...]:
        lexer, conditions = self.lexer, list[Condition]()
        with self._limit_nesting():
            while not (conditions and lexer.accept(terminator)):
                is_negated = lexer.accept("-")
                if lexer.accept("{"):
                    group = self._parse_conditions("}")
                elif lexer.token == "(":
                    group = self._parse_cached_pattern()
                else:
                    lexer.raise_error("a condition" + f", or {terminator!r}" * bool(conditions))
                conditions += [Negation(group)] if is_negated else group
        return tuple(conditions)

    def _parse_cached_pattern(self) -> tuple[Condition, ...]:
        """A dump repeats its conditions, so those without generated variables are parsed once."""
        match = _CACHEABLE_CONDITION.match(self.text, self.lexer.end)
        if match and (cached := self._condition_cache.get(match[0])):
            self.lexer.end = match.end()
            self.lexer.advance()
            return cached
        self.lexer.advance()
        _, conditions = self._parse_pattern()
        if match and len(conditions) == 1 and isinstance(conditions[0], Pattern):
            self._condition_cache[match[0]] = conditions
        return conditions

    def _parse_pattern(self, *, is_nested: bool = False) -> tuple[Tests, tuple[Condition, ...]]:
        """Parse up to the closing parenthesis. Return the subject and the expanded conditions."""
        lexer = self.lexer
        kind = lexer.advance() if lexer.token in ("state", "impasse") else ""
        subject = () if lexer.token in _SLOT_DELIMITERS else self._parse_tests()
        slots, expansions = list[Slot](), list[Condition]()
        while not lexer.accept(")"):
            is_negated = lexer.accept("-")
            lexer.expect("^", "'^' and an attribute, or ')'")
            new_slots, nested = self._parse_attribute()
            if not is_negated:
                slots += new_slots
                expansions += nested
            elif len(new_slots) == 1 and not nested:
                slots.append(new_slots[0]._replace(negated=True))
            else:  # the minus sign negates the conjunction
                subject, reference = self._bind_subject(subject)
                expansions.append(Negation((Pattern("", reference, new_slots), *nested)))
        if is_nested:
            subject = self._bind_subject(subject)[0]
        if slots or not expansions:
            return subject, (Pattern(kind, subject, tuple(slots)), *expansions)
        # Only negations remain. A pattern without slots would require some attribute to exist,
        # so the first negation takes over the subject's tests, as in the kernel.
        first, *others = expansions
        assert isinstance(first, Negation)
        head, *tail = first.conditions
        assert isinstance(head, Pattern)
        return subject, (Negation((Pattern(kind, subject, head.slots), *tail)), *others)

    def _parse_attribute(self) -> tuple[tuple[Slot, ...], list[Condition]]:
        lexer, path = self.lexer, [self._parse_tests()]
        while lexer.accept("."):
            path.append(self._parse_tests())
        values, nested = list[tuple[Tests, bool]](), list[Condition]()
        while lexer.token not in _SLOT_DELIMITERS:
            if lexer.accept("("):
                with self._limit_nesting():
                    subject, conditions = self._parse_pattern(is_nested=True)
                tests = self._bind_subject(subject)[1]
                nested += conditions
            else:
                tests = self._parse_tests()
            values.append((tests, lexer.accept("+")))
        if len(path) > 1 and len(values) > 1:  # the values share one parent
            parent = (Test("=", self._create_variable()),)
            nested.append(Pattern("", parent, _make_slots(path[-1:], values)))
            path, values = path[:-1], [(parent, False)]
        return _make_slots(path, values or [((), False)]), nested

    def _parse_tests(self) -> Tests:
        if not self.lexer.accept("{"):
            return (self._parse_test(),)
        tests = [self._parse_test()]
        while not self.lexer.accept("}"):
            tests.append(self._parse_test())
        return tuple(tests)

    def _parse_test(self) -> Test:
        lexer = self.lexer
        if lexer.token in UNARY_RELATIONS:
            return Test(lexer.advance(), ())
        if lexer.accept("<<"):
            members = []
            while not lexer.accept(">>"):
                members.append(lexer.read_constant("a constant, or '>>'"))
            return Test("<<", tuple(members))
        relation = lexer.advance() if lexer.token in RELATIONS else "="
        return Test(relation, lexer.read_symbol("a value, a variable or ')'"))

    def _parse_makes(self) -> Iterator[Make]:
        lexer = self.lexer
        subject = Variable(lexer.advance()[1:-1])
        lexer.expect("^", "'^' and an attribute")
        while True:
            path = [self._parse_value()]
            while lexer.accept("."):
                path.append(self._parse_value())
            entries: list[tuple[Value, str, Value | None]] = []
            while not entries or lexer.token not in ("^", ")"):
                value, preferences = self._parse_value(), self._parse_preferences()
                if path != ["operator"] and ("-", None) in preferences:
                    preferences = [("-", None)]  # on other attributes a reject overrides the rest
                entries += [(value, *preference) for preference in preferences]
            parent = subject
            if len(path) > 1 and len(entries) > 1:  # the values share one new parent
                parent = self._create_variable()
                yield Make(subject, tuple(path[:-1]), parent)
                path = path[-1:]
            yield from (Make(parent, tuple(path), *entry) for entry in entries)
            if lexer.advance() == ")":
                return

    def _parse_preferences(self) -> list[tuple[str, Value | None]]:
        lexer, preferences = self.lexer, list[tuple[str, Value | None]]()
        while not preferences or lexer.token in PREFERENCES:
            kind = lexer.advance() if lexer.token in PREFERENCES else "+"
            is_binary = kind in "<>=" and lexer.token not in PREFERENCES | {",", "^", ")"}
            preferences.append((kind, self._parse_value() if is_binary else None))
            lexer.accept(",")
        return preferences

    def _parse_value(self) -> Value:
        return self._parse_call() if self.lexer.accept("(") else self.lexer.read_symbol("a value")

    def _parse_call(self) -> Call:
        lexer, arguments = self.lexer, list[Value]()
        is_operator = lexer.token in ("+", "-")
        name = lexer.advance() if is_operator else lexer.read_constant("a function name")
        with self._limit_nesting():
            while not lexer.accept(")"):
                arguments.append(self._parse_value())
        return Call(str(name), tuple(arguments))


def _make_slots(path: list[Tests], values: list[tuple[Tests, bool]]) -> tuple[Slot, ...]:
    return tuple(Slot(tuple(path), tests, False, is_acceptable) for tests, is_acceptable in values)
