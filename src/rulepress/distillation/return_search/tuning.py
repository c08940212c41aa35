"""Raise the return of a list that a size limit keeps below the target, without adding symbols."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from rulepress._utils import progress
from rulepress.distillation.return_search.objective import Candidate, ReturnObjective
from rulepress.expressions.nodes import Expression, Literal, Name, Operation
from rulepress.induction.definitions import define_repeated_terms
from rulepress.rules.rule import Rule
from rulepress.rules.ruleset import RuleSet

MAX_TUNED_CONDITIONS = 12
MAX_ROUNDS = 6
MAX_SUBSTITUTES = 4  # for one operand
_OTHER_STRICTNESS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}


def tune_list(objective: ReturnObjective, best: Candidate, effort: float) -> Candidate:
    """Climb to the best neighboring list while that is significantly better."""
    for _ in range(MAX_ROUNDS if best.rules.conditions <= MAX_TUNED_CONDITIONS else 0):
        if best.meets_target or objective.has_exhausted_steps(effort):
            break
        progress.set_status(f"Raising the return of {best.rules.symbols:,} symbols")
        neighbors: dict[bytes, RuleSet] = {}  # one for each policy
        for edited in _iter_neighbors(objective, tuple(best.rules)):
            rules = replace(best.rules, rules=edited)
            if define_repeated_terms(rules).symbols > define_repeated_terms(best.rules).symbols:
                continue
            actions = objective.create_policy(rules).select_actions(objective.table)
            neighbors.setdefault(actions.tobytes(), rules)
        neighbors.pop(best.actions.tobytes(), None)
        better = objective.find_better_candidate(best, list(neighbors.values()))
        if better is None:
            break
        best = better
    return best


def _iter_neighbors(
    objective: ReturnObjective, rules: tuple[Rule, ...]
) -> Iterator[tuple[Rule, ...]]:
    integers = [
        Name(feature.name)
        for feature in objective.table.features
        if feature.kind == "int" and feature.name not in objective.evaluator.env.bins
    ]
    for index, (first, second) in enumerate(pairwise(rules[:-1])):
        yield (*rules[:index], second, first, *rules[index + 2 :])
    for index, rule in enumerate(rules):
        for position, condition in enumerate(rule.conditions):
            for variant in _iter_variants(condition, integers):
                edited = *rule.conditions[:position], variant, *rule.conditions[position + 1 :]
                yield (*rules[:index], replace(rule, conditions=edited), *rules[index + 1 :])


def _iter_variants(condition: Expression, integers: list[Name]) -> Iterator[Expression]:
    """Yield comparisons of an integer feature with a neighboring constant or another feature."""
    match condition:
        case Operation(operator, (Name() as left, right)) if left in integers:
            operators = ["<=", ">="] if operator in ("==", "!=") else [operator]
        case _:
            return
    if operator in _OTHER_STRICTNESS and not isinstance(right, Literal):
        yield Operation(_OTHER_STRICTNESS[operator], (left, right))
    match right:
        case Literal(int() as value):
            operands: list[Expression] = [Literal(value - 1), Literal(value + 1)]
        case Operation("+" | "-" as sign, (other, Literal(int() as value))):
            operands = [Operation(sign, (other, Literal(value + 1)))]
            operands += [Operation(sign, (other, Literal(value - 1))) if value > 1 else other]
        case Name():
            operands = []
        case _:
            return
    # Among many features, few comparisons are meaningful, and the learner has tried those.
    if len(integers) <= MAX_SUBSTITUTES + 1:
        operands += [name for name in integers if name not in (left, right)]
    if operator not in ("in", "not in"):
        yield from (Operation(name, (left, operand)) for name in operators for operand in operands)
