"""Convert an encoded list to conditions, and its shared conjunctions to definitions."""

from itertools import chain

from rulepress.expressions.nodes import (
    Expression,
    Name,
    Operation,
    count_symbols,
    iter_names,
    make_conjunction,
    make_operation,
)
from rulepress.induction.conditions.decoding import ConditionDecoder, Test
from rulepress.induction.conditions.terms import Terms
from rulepress.induction.decision_list.encoding import CONJUNCTION, Conditions, EncodedRuleList
from rulepress.induction.decision_list.naming import create_conjunction_name

type DecodedRule = tuple[tuple[Expression, ...], int]  # conditions, and the index of a consequent

_NEGATIONS = {"==": "!=", "!=": "==", "in": "not in", "not in": "in"}


def decode_list(
    rule_list: EncodedRuleList, terms: Terms
) -> tuple[list[DecodedRule], dict[str, Expression]]:
    """Return the rules and their new definitions. A conjunction is named if that is shorter."""
    decoder, conjunctions = ConditionDecoder(terms), rule_list.find_used_conjunctions()
    rules = rule_list.get_conditions()
    use_counts = rule_list.count_uses()
    negated_tests = {test for test, negated in chain(*rules, *conjunctions.values()) if negated}
    decoded: dict[Test, tuple[Expression, ...]] = {}
    definitions: dict[str, Expression] = {}
    features: dict[str, list[str]] = {}  # that each definition depends on
    taken = set(terms.symbol_table.types)

    def decode_conditions(conditions: Conditions) -> tuple[Expression, ...]:
        shared = (
            (_negate(decoded[test]),) if negated else decoded[test]
            for test, negated in conditions
            if test[2] == CONJUNCTION
        )
        simple = (literal for literal in conditions if literal[0][2] != CONJUNCTION)
        return *chain.from_iterable(shared), *decoder.decode_conjunction(simple)

    for test, body in conjunctions.items():
        decoded[test] = parts = decode_conditions(body)
        size = sum(map(count_symbols, parts))
        if use_counts[test] * (size - 1) > size + 1:
            names = (name for part in parts for name in iter_names(part))
            used = list(dict.fromkeys(chain.from_iterable(features.get(n, [n]) for n in names)))
            name = create_conjunction_name(parts, used, taken, is_negated=test in negated_tests)
            taken.add(name)
            definitions[name], features[name] = make_conjunction(parts), used
            decoded[test] = (Name(name),)
    actions = rule_list.actions.tolist()
    return list(zip(map(decode_conditions, rules), actions, strict=True)), definitions


def _negate(conditions: tuple[Expression, ...]) -> Expression:
    match conditions:
        case (Operation(operator, operands),) if operator in _NEGATIONS:
            return Operation(_NEGATIONS[operator], operands)
    return make_operation("not", make_conjunction(conditions))
