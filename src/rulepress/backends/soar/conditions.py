"""Rewrite generated conditions as a Soar programmer would: one condition for each object."""

from collections.abc import Iterable, Mapping, Sequence

from rulepress.productions.nodes import (
    Condition,
    Negation,
    Pattern,
    Slot,
    Tests,
    format_condition,
    iter_tests,
)
from rulepress.productions.parser import parse_productions


def parse_conditions(text: str) -> tuple[Condition, ...]:
    """Text after the conditions is dropped, so it cannot become an action or a command."""
    production, *_ = parse_productions("sp {record (state <s>) " + text + "\n--> }")
    return production.conditions[1:]


def merge_conditions(conditions: Iterable[str]) -> list[str]:
    """Return equivalent conditions without repeated tests. Each subject must be a variable."""
    return list(map(format_condition, _merge_level(parse_conditions(" ".join(conditions)), {})))


def _merge_level(
    conditions: Sequence[Condition], outer_slots: Mapping[Tests, list[Slot]]
) -> list[Condition]:
    """`outer_slots` are the tests, by subject, that the enclosing levels already make."""
    patterns = [condition for condition in conditions if isinstance(condition, Pattern)]
    kinds = {pattern.subject: pattern.kind for pattern in patterns if pattern.kind}
    slots = {subject: list(known) for subject, known in outer_slots.items()}
    for pattern in patterns:
        known = slots.setdefault(pattern.subject, [])
        known += [slot for slot in dict.fromkeys(pattern.slots) if slot not in known]
    negations, bound_tests = [], set(iter_tests(patterns))
    for negation in (condition for condition in conditions if isinstance(condition, Negation)):
        match _merge_level(negation.conditions, slots):
            case [Pattern("", subject, (slot,))] if subject[0] in bound_tests and not slot.negated:
                slots.setdefault(subject, []).append(slot._replace(negated=True))
            case merged:
                negations.append(Negation(tuple(merged)) if merged else negation)
    new_slots = {s: tuple(known[len(outer_slots.get(s, ())) :]) for s, known in slots.items()}
    return [*(Pattern(kinds.get(s, ""), s, new) for s, new in new_slots.items() if new), *negations]
