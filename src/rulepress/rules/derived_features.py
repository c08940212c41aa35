"""Features derived by Soar productions. Outside Soar they are external inputs."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import product

import numpy as np

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import format_list
from rulepress.data.columns import Column
from rulepress.data.features import States, encode_feature, group_rows
from rulepress.expressions.nodes import (
    CandidateAction,
    Constant,
    Expression,
    Literal,
    Lookup,
    make_operation,
)
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.productions.elaborations import get_created_attributes
from rulepress.productions.interpreter import DerivedValues, Interpreter
from rulepress.productions.lexer import normalize_unquoted
from rulepress.productions.nodes import Production, iter_constants, iter_tests

_BOOLEAN_VALUES: dict[object, int] = {"true": 1, "yes": 1, "false": 0, "no": 0}


def format_feature_name(action: int | None, attribute: str) -> str:
    return attribute if action is None else f"{_format_family_name(attribute)}_{action}"


def _format_family_name(attribute: str) -> str:
    return "op_" + re.sub(r"\W", "_", attribute)


def encode_working_memory(values: Sequence[Constant], *, as_number: bool) -> Constant:
    """Return the feature value for an attribute that has `values` in one state."""
    if not as_number:
        return " ".join(sorted(map(str, values))) or "none"
    return max((_BOOLEAN_VALUES.get(v, 0) if isinstance(v, str) else v for v in values), default=0)


def add_derived_features(states: States, interpreter: Interpreter) -> States:
    """Append the derived features. An existing feature of the same name takes precedence."""
    input_indices = [
        index for index, name in enumerate(states.names) if name in interpreter.inputs.values()
    ]
    groups = np.zeros(len(states), np.int64)
    if input_indices:
        groups = group_rows(
            [states.codes[index] for index in input_indices],
            [len(states.levels[index]) for index in input_indices],
        )[1]
    representative_rows = np.unique(groups, return_index=True)[1].tolist()
    inputs = [
        {
            states.features[index].name: states.get_value(index, states.codes[index][row])
            for index in input_indices
        }
        for row in representative_rows
    ]
    _warn_about_unquoted_names(states, interpreter)
    derived = list(interpreter.derive_values(inputs))
    attributes = sorted({(action is not None, name) for entry in derived for action, name in entry})
    limits.require_at_most(len(attributes), limits.MAX_FEATURES, "derived features")
    if not attributes:
        progress.warn(
            "The productions derive no feature in these states. Their input link has: "
            f"{format_list(states.names)}."
        )
    added = []
    for is_per_action, name in attributes:
        owners = range(len(interpreter.actions)) if is_per_action else [None]
        as_number = _is_numeric(derived, owners, name)
        for owner in (o for o in owners if format_feature_name(o, name) not in states.names):
            values = [
                encode_working_memory(entry.get((owner, name), ()), as_number=as_number)
                for entry in derived
            ]
            column = Column.from_values(format_feature_name(owner, name), values)
            column = (
                column
                if as_number
                else Column(column.name, column.cells, column.labels, categorical=True)
            )
            added.append(encode_feature(column.take(groups)))
    features, levels, codes = zip(*added, strict=True) if added else ((), (), ())
    return States(states.features + features, states.levels + levels, states.codes + codes)


def _warn_about_unquoted_names(states: States, interpreter: Interpreter) -> None:
    """Warn if a production tests `a1`, which Soar reads as `A1`, and the table has only `a1`."""
    conditions = (c for production in interpreter.productions for c in production.conditions)
    tested = set(iter_constants(iter_tests(conditions)))
    names = {c for feature in states.features for c in feature.categories or ()}
    names.update(map(str, interpreter.actions))
    for name in sorted(names):
        if (parsed := normalize_unquoted(name)) in tested and parsed not in names:
            progress.warn(
                f"Soar reads an unquoted {name} as {parsed}, which matches nothing; write |{name}|."
            )


def _is_numeric(derived: list[DerivedValues], owners: Iterable[int | None], name: str) -> bool:
    """Return whether the attribute is boolean, or has exactly one numeric value in every state."""
    value_lists = [entry.get((owner, name), ()) for entry, owner in product(derived, owners)]
    return all(value in _BOOLEAN_VALUES for values in value_lists for value in values) or all(
        len(values) == 1 and not isinstance(values[0], str) for values in value_lists
    )


def add_operator_features(
    symbol_table: SymbolTable, productions: Collection[Production]
) -> SymbolTable:
    """Define each derived operator attribute as a lookup by the candidate action."""
    definitions: dict[str, Expression] = {}
    for name, values in get_created_attributes(productions).items():
        if format_feature_name(0, name) in symbol_table.features and name not in symbol_table.types:
            value = Lookup(_format_family_name(name), CandidateAction())
            is_boolean = all(entry in _BOOLEAN_VALUES for entry in values)
            definitions[name] = make_operation("==", value, Literal(1)) if is_boolean else value
    return symbol_table.add_definitions(
        definitions, {name: f"the derived attribute {name}" for name in definitions}
    )
