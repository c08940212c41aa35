"""Choose the values on an axis, and the digits with which a feature is printed."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array, Constant
from rulepress.data.features import Feature
from rulepress.data.numbers import to_python_number
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import Literal, Name, Operation, iter_names, iter_nodes
from rulepress.expressions.operators import COMPARISONS, MEMBERSHIPS
from rulepress.rules.ruleset import RuleSet

MAX_TICKS = 41  # on one axis of the map, before the rules' constants are inserted
MIN_DIGITS, MAX_DIGITS = 6, 17


class FeatureConstants(NamedTuple):
    """The numbers that the rules compare with one feature, each with its number of uses."""

    direct: Counter[float]  # with the feature itself
    equal: Counter[float]  # those of `direct` in equality and membership tests
    indirect: Counter[float]  # with an expression that contains it


def create_round_ticks(low: float, high: float, interval_count: int) -> list[float]:
    """Return at least two multiples of 1, 2 or 5 times a power of ten that span `low` to `high`."""
    minimum_step = ((high - low) or abs(high) or 1) / interval_count
    exponent = math.floor(math.log10(minimum_step))
    mantissa = next(m for m in (1, 2, 5, 10, 20) if m * 10.0**exponent >= minimum_step)
    step = mantissa * 10.0**exponent
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    indices = range(first - (first == last), last + 1)
    return [float(f"{index * mantissa}e{exponent}") for index in indices]


def count_digits(levels: Array) -> int:
    """Return enough significant digits to keep the ascending `levels` distinct."""
    magnitudes = np.maximum(np.abs(levels[1:]), np.abs(levels[:-1]))
    ratio = (magnitudes / np.diff(levels)).max(initial=1)
    return min(max(math.ceil(math.log10(ratio)) + 2, MIN_DIGITS), MAX_DIGITS)


def choose_ticks(rules: RuleSet, context: EvaluationContext | None) -> list[list[Constant]]:
    """Return each feature's values on the map: from the states, else around the rules' constants."""
    constants, ticks = _collect_constants(rules), list[list[Constant]]()
    exception_levels = {c.feature.name: c.levels for c in rules.exceptions.columns}
    columns, texts = ({}, []) if context is None else (context.columns, list(context.texts))
    for feature in rules.features:
        column, own = columns.get(feature.name), constants[feature.name]
        if feature.kind == "category":
            observed = [] if column is None else [texts[int(code)] for code in np.unique(column)]
            tested = rules.referenced_texts.get(feature.name, set())
            ticks.append(_choose_categories([*feature.categories, *observed], tested))
            continue
        if column is None:
            column = _create_levels(feature, own, exception_levels.get(feature.name, np.empty(0)))
        ticks.append(list(map(to_python_number, _choose_numbers(feature, column, own))))
    return ticks


def _choose_categories(categories: list[str], tested: set[str]) -> list[Constant]:
    distinct = list(dict.fromkeys([*categories, *sorted(tested)])) or ["other"]
    if len(distinct) > MAX_TICKS:
        distinct.sort(key=lambda text: text not in tested)
    return list(distinct[:MAX_TICKS])


def _choose_numbers(feature: Feature, column: Array, constants: FeatureConstants) -> list[float]:
    levels = np.unique(column)
    if len(levels) <= MAX_TICKS:
        return sorted({*levels.tolist(), *_select_most_used(constants.equal)})
    if feature.kind == "int" or 2 * len(levels) <= len(column):  # a grid: use its own values
        ticks = levels[np.linspace(0, len(levels) - 1, MAX_TICKS).round().astype(int)]
    else:
        low, high = np.quantile(levels, [0.002, 0.998])
        ticks = np.array(create_round_ticks(low, high, MAX_TICKS - 2))
    inserted = _select_most_used(constants.direct)
    if feature.kind == "int":  # the nearest levels put the cell borders where the decision changes
        inserted = [v for v in inserted if float(v).is_integer()]
        if 3 * len(inserted) <= MAX_TICKS:
            inserted += np.intersect1d(levels, np.add.outer(inserted, [-1, 1])).tolist()
    replaced = {int(np.abs(ticks - value).argmin()) for value in inserted} - {0, len(ticks) - 1}
    return sorted({*np.delete(ticks, list(replaced)).tolist(), *inserted})


def _select_most_used(constants: Counter[float]) -> list[float]:
    return [value for value, _ in constants.most_common(MAX_TICKS)]


def _create_levels(feature: Feature, constants: FeatureConstants, exception_levels: Array) -> Array:
    """Return values around the constants and exceptions, for a feature that has no states."""
    values = [*(constants.direct or constants.indirect), *exception_levels.tolist()] or [0]
    low, high = min(values), max(values)
    if feature.kind == "int":
        levels = np.linspace(min(0, low - (low < 0)), high + 1, 1000).round()
        return np.union1d(levels, exception_levels)
    margin = (high - low) / 4 or 2 * abs(high) or 1
    return np.linspace(low - margin, high + margin, 1000)


def _collect_constants(rules: RuleSet) -> dict[str, FeatureConstants]:
    constants = defaultdict[str, FeatureConstants](
        lambda: FeatureConstants(Counter(), Counter(), Counter())
    )
    roots = [*rules.root_expressions, *rules.definitions.values()]
    for node in (node for root in roots for node in iter_nodes(root)):
        if not isinstance(node, Operation) or node.operator not in (*COMPARISONS, *MEMBERSHIPS):
            continue
        literals = (operand.value for operand in node.operands if isinstance(operand, Literal))
        numbers = [value for value in literals if not isinstance(value, str)]
        for operand in node.operands:
            if isinstance(operand, Name) and operand.name not in rules.definitions:
                constants[operand.name].direct.update(numbers)
                if node.operator in ("==", "!=", *MEMBERSHIPS):
                    constants[operand.name].equal.update(numbers)
            elif numbers and any(iter_names(operand)):
                for name in rules.symbol_table.find_dependencies([operand]):
                    constants[name].indirect.update(numbers)
    return constants
