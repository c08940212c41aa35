"""Names for the conjunctions that rules share, made from their conditions."""

import re
from collections.abc import Container, Sequence
from itertools import count

from rulepress.expressions.nodes import Expression, Literal, Name, Operation
from rulepress.expressions.printer import find_ranges

MAX_NAME_LENGTH = 32
MAX_STEM_PARTS = 3
_RELATIONS = {"==": "is", "!=": "not", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def create_conjunction_name(
    conditions: Sequence[Expression],
    features: Sequence[str],
    taken: Container[str],
    *,
    is_negated: bool,
) -> str:
    """Return a name such as `door_is_1_and_x_le_4`; if that is too long, `door_x_case_1`.

    `features` are the names that the conditions depend on. A conjunction that `is_negated` somewhere
    gets the second form, because `not a_and_b` would be ambiguous.
    """
    parts = list(map(_describe_condition, conditions))
    if all(parts) and not is_negated and not find_ranges(conditions):
        name = "_and_".join(map(str, parts))
        if len(name) <= MAX_NAME_LENGTH and name.isidentifier() and name not in taken:
            return name
    is_range = len(conditions) == 2 and find_ranges(conditions)
    stem = re.sub(r"\W+", "_", "_".join(features[:MAX_STEM_PARTS]), flags=re.ASCII)
    stem = f"{stem[:MAX_NAME_LENGTH]}_{'range' if is_range else 'case'}".strip("_")
    stem = stem if stem.isidentifier() else "case"
    return next(name for number in count(1) if (name := f"{stem}_{number}") not in taken)


def _describe_condition(condition: Expression) -> str | None:
    match condition:
        case Name(name):
            return name
        case Operation("not", (Name(name),)):
            return f"not_{name}"
        case Operation(operator, (Name(name), Name(other) | Literal(other))) if (
            operator in _RELATIONS
        ):
            return f"{name}_{_RELATIONS[operator]}_{str(other).replace('-', 'minus_')}"
    return None
