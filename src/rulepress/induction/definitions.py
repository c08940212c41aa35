"""Name the terms that a RuleSet repeats, and write its other sums as plain comparisons."""

import re
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Lookup,
    Name,
    Operation,
    count_symbols,
    get_children,
    iter_names,
    iter_nodes,
    replace_children,
)
from rulepress.expressions.operators import COMPARISONS
from rulepress.induction.linear_forms import has_both_signs, make_comparison
from rulepress.rules.ruleset import RuleSet

MAX_NAME_LENGTH = 32
_INFIX_WORDS = {"+": "plus", "-": "minus", "*": "times", "%": "mod", "//": "div", "/": "over"}
_NEGATIONS = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_NOUNS = {"+": "sum", "-": "sum", "*": "product", "%": "remainder", "//": "quotient"}


def define_repeated_terms(rules: RuleSet, generated: Sequence[str] = ()) -> RuleSet:
    """Return equivalent rules in which each compound term that occurs twice is a definition.

    `generated` names the last definitions of `rules`, in order, whose terms count like the rules'.
    """
    rules = _map_conditions(rules, lambda condition: _rearrange(condition, only_differences=True))
    new_names = list(generated)
    while (term := _find_repeated_term(rules, new_names)) is not None:
        name = _create_name(term, rules.symbol_table.types)

        def substitute(node: Expression, term: Expression = term, name: str = name) -> Expression:
            if node == term:
                return Name(name)
            return replace_children(node, tuple(map(substitute, get_children(node))))

        # Larger terms are defined first, so that a new definition goes before the other new ones.
        definitions = {n: body for n, body in rules.definitions.items() if n not in new_names}
        definitions |= {name: term} | {n: substitute(rules.definitions[n]) for n in new_names}
        new_names.insert(0, name)
        rules = _map_conditions(replace(rules, definitions=definitions), substitute)
    return _map_conditions(rules, lambda condition: _rearrange(condition, only_differences=False))


def _map_conditions(rules: RuleSet, function: Callable[[Expression], Expression]) -> RuleSet:
    converted = {condition: function(condition) for condition in rules.expressions}
    mapped = (
        replace(rule, conditions=tuple(converted[condition] for condition in rule.conditions))
        for rule in rules
    )
    return replace(rules, rules=tuple(mapped))


def _rearrange(condition: Expression, *, only_differences: bool) -> Expression:
    """Rewrite `a - b <= 2` as `a <= b + 2`, and `not a <= b` as `a > b`."""
    match condition:
        case Operation("not", (Operation(operator, operands),)) if operator in COMPARISONS:
            negated = Operation(_NEGATIONS[operator], operands)
            return _rearrange(negated, only_differences=only_differences)
        case Operation(operator, (term, Literal(int() | float() as value))) if (
            operator in COMPARISONS
        ):
            is_difference = count_symbols(term) == 2 and not value
            if has_both_signs(term) and (is_difference or not only_differences):
                return make_comparison(term, operator, value)
    return condition


def _find_repeated_term(rules: RuleSet, new_names: list[str]) -> Expression | None:
    """Return the largest term that is compared with a constant twice, or whose name saves symbols."""
    occurrences, tested = Counter[Expression](), Counter[Expression]()
    bodies = {rules.definitions[name]: 1 for name in new_names}
    for expression, count in (*rules.expressions.items(), *bodies.items()):
        for node in iter_nodes(expression):
            for child in get_children(node):
                if _is_compound_number(child):
                    occurrences[child] += count
    for rule in rules:
        tested.update(
            dict.fromkeys((c.operands[0] for c in rule.conditions if isinstance(c, Operation)), 1)
        )
    repeated = [
        term
        for term, count in occurrences.items()
        if (tested[term] > 1 and not (isinstance(term, Lookup) and term.family))
        or count * count_symbols(term) >= count + count_symbols(term) + 1
    ]
    return max(repeated, key=count_symbols, default=None)


def _is_compound_number(node: Expression) -> bool:
    if isinstance(node, Operation) and node.operator in (*_INFIX_WORDS, "abs", "min", "max"):
        # An offset, as in `x < y + 2`, belongs to its comparison.
        return not (node.operator in ("+", "-") and isinstance(node.operands[1], Literal))
    return isinstance(node, Lookup)


def _create_name(term: Expression, taken: Container[str]) -> str:
    stem = _describe(term)
    if len(stem) > MAX_NAME_LENGTH:
        names = list(dict.fromkeys(iter_names(term)))
        noun = _NOUNS.get(term.operator, term.operator) if isinstance(term, Operation) else "lookup"
        stem = f"{(_find_common_part(names) or '_'.join(names[:2]))[:MAX_NAME_LENGTH]}_{noun}"
    stem = re.sub(r"\W+", "_", stem).strip("_")
    stem = stem if stem.isidentifier() else f"term_{stem}"
    names = [stem, *(f"{stem}_{number}" for number in range(2, 1000))]
    return next(name for name in names if name not in taken)


def _describe(node: Expression) -> str:
    match node:
        case Name(name):
            return name
        case Literal(value):
            return str(value)
        case CandidateAction(attribute):
            return attribute or "action"
        case Lookup(family, index, members):
            stem = family or _find_common_part(list(members)) or "_or_".join(members)
            return f"{stem}_{'at' if family else 'by'}_{_describe(index)}"
        case Operation("*", (left, right)) if left == right:
            return f"{_describe(left)}_squared"
        case Operation(operator, (left, right)) if operator in _INFIX_WORDS:
            return f"{_describe(left)}_{_INFIX_WORDS[operator]}_{_describe(right)}"
    assert isinstance(node, Operation)
    return "_".join([node.operator, *map(_describe, node.operands)])


def _find_common_part(names: list[str]) -> str:
    """Return the words that all `names` share, such as `worn` in worn0 and worn1."""
    first, *others = (re.findall(r"[^\W\d_]+", name) for name in names)
    return "_".join(word for word in first if all(word in other for other in others))
