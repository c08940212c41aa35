"""Generalise one state to a short conjunction of the rules' own comparisons."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rulepress._utils.exceptions import InputError
from rulepress.evaluation.decisions import State
from rulepress.evaluation.merging import MergedScope
from rulepress.evaluation.smt.encoding import ExpressionEncoder
from rulepress.evaluation.smt.script import FALSE
from rulepress.evaluation.smt.solver import MAX_REFINEMENTS, StateSolver
from rulepress.expressions.logic import FALSE as NEVER
from rulepress.expressions.logic import make_not
from rulepress.expressions.nodes import (
    Expression,
    Literal,
    Name,
    Operation,
    get_children,
    make_operation,
)
from rulepress.expressions.printer import join_conjuncts
from rulepress.rules.flat import make_comparison
from rulepress.rules.lowering import ProgramBuilder
from rulepress.rules.states import bind_states

MAX_MINIMIZATION_STEPS = 30
_NEGATIONS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class RegionBuilder:
    def __init__(self, solver: StateSolver, scope: MergedScope) -> None:
        self.solver, self.scope, self.symbol_table = solver, scope, scope.rules.symbol_table
        space, self.lowering = solver.space, ProgramBuilder(scope.rules)
        self.encoder = ExpressionEncoder(space, space.variables, self.symbol_table.definitions)

    def generalize_state(
        self, state: State, key_names: Sequence[str], premises: Sequence[str], max_size: float
    ) -> list[Expression] | None:
        """Return conditions that hold in `state` and contradict `premises`.

        The features in `key_names` may be compared with their values in `state`. Return None if
        there are no such conditions, or if the solver's first choice exceeds `max_size`.
        """
        literals = dict.fromkeys([*self._iter_literals(state), *make_equalities(state, key_names)])
        codes: dict[str, Expression] = {}
        for node in sorted(literals, key=lambda node: -_get_distance(node, state)):
            codes.setdefault(self.encoder.encode(node).code, node)
        conflict = self.solver.find_conflict([*premises, *codes], MAX_REFINEMENTS)
        if conflict is None or len(core := [c for c in codes if c in conflict]) > max_size:
            return None
        smaller = self._minimize_core(core, codes, premises)
        if self.solver.find_conflict([*premises, *smaller]) is not None:
            core = smaller
        conditions = [codes[code] for code in core]
        for failure in (self.lowering.build_failure([node], 0) for node in tuple(conditions)):
            query = [self.encoder.encode_conjunction(conditions), self.encoder.encode(failure).code]
            if failure != NEVER and self.solver.find_conflict(query) is None:
                conditions.insert(0, _negate_failure(failure))
        return conditions

    def _minimize_core(
        self, core: list[str], codes: Mapping[str, Expression], premises: Sequence[str]
    ) -> list[str]:
        """Drop each condition, or replace it by weaker thresholds. Real arithmetic is much faster."""

        def find_core(selected: Sequence[str]) -> list[str] | None:
            conflict = self.solver.find_conflict([*premises, *selected], for_reals=True)
            return (
                None if conflict is None else [c for c in dict.fromkeys(selected) if c in conflict]
            )

        pending = list(core)
        for _ in range(MAX_MINIMIZATION_STEPS):
            if not (pending := [code for code in pending if code in core]):
                break
            code = pending.pop()
            others = [other for other in core if other != code]
            weaker = [c for c, node in codes.items() if _is_weaker(node, codes[code])]
            smaller = find_core(others)
            if smaller is None and weaker:
                smaller = find_core([*others, *weaker])
            if smaller is not None:
                pending += [other for other in smaller if other not in core]
                core = smaller
        return core

    def _iter_literals(self, state: State) -> Iterator[Expression]:
        """Yield each atom that is defined in `state`, or its negation, whichever holds."""
        context = bind_states(self.symbol_table, state, state)
        for atom in self.scope.atoms:
            try:
                is_true = context.evaluate(atom)[0]
            except InputError:
                continue
            if not isinstance(atom, Operation):
                yield atom if is_true else make_not(atom)
                continue
            left, right = atom.operands
            if isinstance(left, Literal):
                left, right, operator = right, left, make_comparison(left, atom.operator, right)[1]
            else:
                operator = atom.operator
            can_be_nan = any(self.encoder.encode(node).is_nan != FALSE for node in (left, right))
            if is_true or (can_be_nan and operator not in ("==", "!=")):
                node = make_operation(operator, left, right)
                yield node if is_true else make_not(node)
            else:
                yield make_operation(_NEGATIONS[operator], left, right)


def _negate_failure(failure: Expression) -> Expression:
    is_equality = isinstance(failure, Operation) and failure.operator == "=="
    return make_operation("!=", *get_children(failure)) if is_equality else make_not(failure)


def make_equalities(state: State, names: Sequence[str]) -> list[Expression]:
    return [make_operation("==", Name(name), Literal(state[name])) for name in names]


class _Bound(NamedTuple):
    term: Expression
    direction: int  # 1 for an upper bound, -1 for a lower one, 0 for an equality
    limit: tuple[float, bool]  # increases as the bound gets weaker


def _parse_bound(node: Expression) -> _Bound | None:
    match node:
        case Operation(operator, (term, Literal(int() | float() as value))) if operator != "!=":
            direction = {"<": 1, ">": -1, "=": 0}[operator[0]]
            return _Bound(term, direction, (direction * value, operator.endswith("=")))
    return None


def _is_weaker(node: Expression, other: Expression) -> bool:
    """For two conditions that hold in one state, return whether `other` implies `node`."""
    if not (isinstance(node, Operation) and isinstance(other, Operation)):
        return False
    if node.operands[0] != other.operands[0]:
        return False
    if other.operator == "==" and isinstance(other.operands[1], Literal):
        return node.operator in ("<", "<=", ">", ">=") and isinstance(node.operands[1], Literal)
    bound, other_bound = _parse_bound(node), _parse_bound(other)
    if bound is None or other_bound is None:
        return False
    return bound.direction == other_bound.direction and bound.limit > other_bound.limit


def _get_distance(node: Expression, state: State) -> float:
    """Return how far a threshold is from `state`. The solver prefers the conditions given first."""
    match node:
        case Operation("<" | "<=" | ">" | ">=", (Name(name), Literal(value))) if name in state:
            return abs(float(state[name]) - float(value))
    return 0


def format_region(conditions: Sequence[Expression], lowering: ProgramBuilder) -> str:
    """Join the conditions on each term, as a range or a set. Guards precede divisions."""
    groups = defaultdict[Expression, list[Operation]](list)
    symbol_table = lowering.symbol_table
    merged: list[Expression] = [node for node in conditions if not isinstance(node, Operation)]
    for node in conditions:
        if isinstance(node, Operation):
            groups[node.operands[0]].append(node)
    order: dict[Expression, int] = {
        Name(name): index for index, name in enumerate(symbol_table.types)
    }
    for term in sorted(groups, key=lambda term: order.get(term, len(order))):
        excluded = [
            n for n in groups[term] if n.operator == "!=" and isinstance(n.operands[1], Literal)
        ]
        nodes = [n for n in groups[term] if n not in excluded or len(excluded) == 1]
        match sorted(nodes, key=lambda n: (type(n.operands[-1]) is Literal, n.operator))[::-1]:
            case [
                Operation(">" | ">=" as lower, (Name(), Literal() as low)),
                Operation("<" | "<=", (_, Literal())) as upper,
                *others,
            ]:
                nodes = [make_operation(lower.replace(">", "<"), low, term), upper, *others]
        merged += nodes
        if len(excluded) > 1:
            merged.append(make_operation("not in", term, *(node.operands[1] for node in excluded)))
    merged.sort(key=lowering.is_partial)
    texts = [symbol_table.format(node, conjunct=True) for node in merged]
    return join_conjuncts(merged, texts) or "0 == 0"
