"""The symbol table, and the type checker that resolves names against it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, prefix_errors, quote_value, suggest_name
from rulepress.expressions import families
from rulepress.expressions.nodes import (
    CandidateAction,
    Constant,
    Expression,
    Literal,
    Lookup,
    Name,
    Operation,
    Word,
    find_mentioned_names,
    get_children,
    iter_names,
    iter_nodes,
    replace_children,
)
from rulepress.expressions.operators import MEMBERSHIPS, OPERATORS
from rulepress.expressions.printer import format_conjunct, format_expression
from rulepress.expressions.quoting import format_constant

_EQUALITY_OPERATORS = [
    name for name, operator in OPERATORS.items() if operator.operand_kind is None
]


class UnknownNameError(InputError):
    """An expression has a word that denotes nothing. `name` is that word."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class Type(NamedTuple):
    kind: str  # "number", "text" or "truth"; a truth also counts as the number 1 or 0
    categories: frozenset[str] = frozenset()


NUMBER, TRUTH = Type("number"), Type("truth")


def infer_constant_type(values: Iterable[Constant]) -> Type:
    values = list(values)
    if any(isinstance(value, str) for value in values):
        return Type("text", frozenset(map(str, values)))
    return NUMBER


@dataclass(frozen=True)
class SymbolTable:
    """Features, actions with their attributes, and checked definitions in order of dependence."""

    features: Mapping[str, Type]
    actions: tuple[Constant, ...] = ()
    attributes: Mapping[str, tuple[Constant, ...]] = field(default_factory=dict)  # one an action
    definitions: Mapping[str, Expression] = field(default_factory=dict)

    @cached_property
    def types(self) -> dict[str, Type]:
        types = dict(self.features)
        for name, body in self.definitions.items():
            types[name] = _Checker(self, types).check(body)[1]
        return types

    @cached_property
    def action_definitions(self) -> frozenset[str]:
        """The definitions whose value depends on the candidate action."""
        names: set[str] = set()
        for name, body in self.definitions.items():
            if _depends_on_action(body, names):
                names.add(name)
        return frozenset(names)

    def mentions_action(self, node: Expression) -> bool:
        return _depends_on_action(node, self.action_definitions)

    def get_action_values(self, node: CandidateAction) -> tuple[Constant, ...]:
        """Return the value of `node` for each action. If one is text, all are."""
        values = self.actions if node.attribute is None else self.attributes[node.attribute]
        return tuple(map(str, values)) if any(isinstance(v, str) for v in values) else values

    def is_indexed_by_position(self, node: Lookup) -> bool:
        """Return whether the index is the action's position, and not its numeric value."""
        return node.index == CandidateAction() and (
            not node.family
            or any(isinstance(action, str) for action in self.actions)
            or [*node.members]
            == families.find_named_members(node.family, self.features, self.actions)
        )

    def find_action_families(self) -> dict[str, tuple[str, ...]]:
        """Return each `family` for which `family[action]` has one member an action, in order."""
        result = {}
        for family in families.list_family_names(self.features, self.actions):
            members = tuple(families.find_action_members(family, self.features, self.actions))
            is_valid = self.is_indexed_by_position(Lookup(family, CandidateAction(), members))
            kinds = {self.features[name].kind for name in members}
            if is_valid and len(members) == len(self.actions) and len(kinds) == 1:
                result[family] = members
        return result

    def infer_type(self, node: Expression) -> Type:
        return _Checker(self, self.types).check(node)[1]

    def check_expression(self, node: Expression) -> Expression:
        return _Checker(self, self.types).check(node)[0]

    def check_condition(self, node: Expression) -> Expression:
        """A parsed expression with its words resolved. It must be true or false."""
        return _Checker(self, self.types).expect(node, "truth")

    def add_definitions(
        self, parsed: Mapping[str, Expression], locations: Mapping[str, str]
    ) -> SymbolTable:
        """Add parsed definitions, given in any order. `locations` has each one's source location."""
        types, definitions, depths = dict(self.types), dict(self.definitions), dict[str, int]()

        def define(name: str, path: tuple[str, ...]) -> None:
            if name in path:
                cycle = " -> ".join((*path[path.index(name) :], name))
                raise InputError(f"{locations[name]}: the definitions form a cycle: {cycle}")
            if name in depths:
                return
            needed = sorted(find_mentioned_names(parsed[name]).intersection(parsed))
            for used in needed if len(path) <= limits.MAX_NESTING else ():
                define(used, (*path, name))
            with prefix_errors(locations[name]):
                depths[name] = 1 + max(
                    (depths.get(n, limits.MAX_NESTING) for n in needed), default=0
                )
                limits.require_at_most(depths[name], limits.MAX_NESTING, "definitions in one chain")
                definitions[name], types[name] = _Checker(self, types).check(parsed[name])

        for name in parsed:
            if name in self.types:
                raise InputError(
                    f"{locations[name]}: {quote_value(name)} is already a feature or a definition; rename it"
                )
        for name in parsed:
            define(name, ())
        return SymbolTable(self.features, self.actions, self.attributes, definitions)

    def find_dependencies(self, nodes: Iterable[Expression]) -> set[str]:
        """The features and definitions that the expressions use, directly or not."""
        needed = {name for node in nodes for name in iter_names(node)}
        for name in reversed(list(self.definitions)):
            if name in needed:
                needed.update(iter_names(self.definitions[name]))
        return needed

    def format(self, node: Expression, *, conjunct: bool = False) -> str:
        """Text that parses and checks back to the same expression."""
        return (format_conjunct if conjunct else format_expression)(self._unquote_categories(node))

    def _unquote_categories(self, node: Expression) -> Expression:
        parts = [self._unquote_categories(part) for part in get_children(node)]
        if isinstance(node, Operation) and node.operator in _EQUALITY_OPERATORS:
            for index, part in enumerate(parts[1:], 1):
                if (
                    isinstance(part, Literal)
                    and isinstance(part.value, str)
                    and part.value in self.infer_type(node.operands[0]).categories
                    and format_constant(part.value, self.types) == part.value
                ):
                    parts[index] = Word(part.value)
        return replace_children(node, tuple(parts))


def _depends_on_action(node: Expression, names: set[str] | frozenset[str]) -> bool:
    has_action = any(isinstance(part, CandidateAction) for part in iter_nodes(node))
    return has_action or (bool(names) and not names.isdisjoint(iter_names(node)))


class _Checker:
    def __init__(self, symbol_table: SymbolTable, types: Mapping[str, Type]) -> None:
        self.symbol_table, self.types = symbol_table, types

    def expect(self, node: Expression, kind: str) -> Expression:
        checked, actual = self.check(node)
        if actual.kind != kind and (actual.kind, kind) != ("truth", "number"):
            if kind == "truth":
                raise InputError(
                    f"{quote_value(format_expression(node))} is not a condition; compare it with something"
                )
            raise InputError(
                f"{quote_value(format_expression(node))} is text, so it takes only ==, !=, in and not in"
            )
        return checked

    def check(self, node: Expression) -> tuple[Expression, Type]:
        match node:
            case Literal(value):
                return node, Type("text") if isinstance(value, str) else NUMBER
            case Word(text) if text.partition(".")[0] == "action":
                return self.check(CandidateAction(text.partition(".")[2] or None))
            case Word(name) | Name(name):
                if name not in self.types:
                    raise UnknownNameError(
                        f"unknown feature {quote_value(name)}; {suggest_name(name, self.types)}",
                        name,
                    )
                return Name(name), self.types[name]
            case CandidateAction(attribute):
                return node, self._infer_action_type(attribute)
            case Lookup():
                return self._check_lookup(node)
            case Operation(operator, operands) if operator in _EQUALITY_OPERATORS:
                return Operation(
                    operator, self._check_equality_operands(operands, operator in MEMBERSHIPS)
                ), TRUTH
        assert isinstance(node, Operation)
        entry = OPERATORS[node.operator]
        kind = entry.operand_kind or "number"
        checked = Operation(node.operator, tuple(self.expect(part, kind) for part in node.operands))
        return checked, Type(entry.result_kind)

    def _infer_action_type(self, attribute: str | None) -> Type:
        actions, attributes = self.symbol_table.actions, self.symbol_table.attributes
        if not actions:
            raise UnknownNameError("'action' is used, but no actions are known here", "action")
        if attribute is not None and attribute not in attributes:
            raise UnknownNameError(
                f"actions have no attribute {quote_value(attribute)}; {suggest_name(attribute, attributes)}"
                f" (give one with a line such as: action {format_constant(actions[0])}: {attribute} = 1)",
                f"action.{attribute}",
            )
        return infer_constant_type(actions if attribute is None else attributes[attribute])

    def _check_lookup(self, node: Lookup) -> tuple[Expression, Type]:
        index = self.check(node.index)[0]
        if index != CandidateAction():  # a named action stands for its position
            index = self.expect(node.index, "number")
        members = self._find_members(node.family, index) if node.family else node.members
        types = [self.check(Name(name))[1] for name in members]
        if len({member_type.kind == "text" for member_type in types}) > 1:
            raise InputError(f"{quote_value(format_expression(node))} mixes numbers and text")
        categories = frozenset().union(*(member_type.categories for member_type in types))
        result_type = Type("text", categories) if types[0].kind == "text" else NUMBER
        return Lookup(node.family, index, members), result_type

    def _find_members(self, family: str, index: Expression) -> tuple[str, ...]:
        features, actions = self.symbol_table.features, self.symbol_table.actions
        members = families.find_numbered_members(family, features)
        if index == CandidateAction():
            members = families.find_action_members(family, features, actions)
        if not members and family != families.STATE_FAMILY:
            names = [*families.list_family_names(features, actions), families.STATE_FAMILY]
            raise UnknownNameError(
                f"{family}[...] needs features named {family}0, {family}1 and so on, or named after "
                f"the actions; {suggest_name(family, sorted(set(names) - {family}))}",
                family,
            )
        return tuple(members or features)

    def _check_equality_operands(
        self, operands: tuple[Expression, ...], is_set: bool
    ) -> tuple[Expression, ...]:
        """Check values that are compared for equality; here a bare word may be a category."""
        first = operands[0]
        if not is_set and (self._is_unknown(first) or isinstance(first, Literal)):
            anchor = 0 if self._is_unknown(operands[1]) else 1
        else:
            anchor = 0
        checked, expected = self.check(operands[anchor])
        results = []
        for index, operand in enumerate(operands):
            if index == anchor:
                results.append(checked)
            elif expected.kind == "text":
                results.append(
                    self._check_text(operand, expected, is_set, format_expression(checked))
                )
            elif (
                isinstance(operand, Word)
                and operand.text.lower() in ("true", "false")
                and (is_set or self._is_unknown(operand))
            ):
                results.append(Literal(int(operand.text.lower() == "true")))
            else:
                result, actual = self.check(operand)
                if actual.kind == "text" or (is_set and not isinstance(result, Literal)):
                    raise InputError(
                        f"{quote_value(format_expression(checked))} is a number, and "
                        f"{quote_value(format_expression(operand))} is not"
                    )
                results.append(result)
        return tuple(results)

    def _is_unknown(self, node: Expression) -> bool:
        return (
            isinstance(node, Word)
            and node.text not in self.types
            and node.text.partition(".")[0] != "action"
        )

    def _check_text(self, node: Expression, expected: Type, is_set: bool, other: str) -> Expression:
        if isinstance(node, Literal) and isinstance(node.value, str):
            return node
        if isinstance(node, Literal) or (
            isinstance(node, Word) and (is_set or self._is_unknown(node))
        ):
            text = format_expression(node)
            if text not in expected.categories:
                suggestion = suggest_name(text, sorted(expected.categories))
                raise UnknownNameError(
                    f"{quote_value(text)} is not a value of {other}; {suggestion}", text
                )
            return Literal(text)
        checked, actual = self.check(node)
        if actual.kind != "text":
            raise InputError(
                f"{quote_value(other)} is text, and {quote_value(format_expression(node))} is not"
            )
        return checked
