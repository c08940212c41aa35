"""The one rule for where a threshold lies between two values of a numeric term."""

import math
from decimal import Decimal

import numpy as np

from rulepress.data.features import States
from rulepress.data.numbers import to_python_number
from rulepress.expressions.nodes import Expression, Literal, Name, Operation, make_operation

MARGIN = 1 / 64  # of the gap, kept free at each end


def find_shortest_decimal(minimum: float, maximum: float) -> int | float:
    """Return the most central of the numbers in [minimum, maximum] with the fewest digits."""
    if minimum <= 0 <= maximum:
        return 0
    middle = Decimal(minimum) / 2 + Decimal(maximum) / 2
    for exponent in range(middle.adjusted() + 1, middle.adjusted() - 18, -1):
        rounded = float(middle.scaleb(-exponent).to_integral_value().scaleb(exponent))
        if minimum <= rounded <= maximum:
            return to_python_number(rounded)
    return to_python_number(minimum)


def find_threshold(low: float, high: float) -> int | float:
    """Return a short decimal `t` with `low < t < high`, also after rounding both to float32.

    If float32 cannot separate the values, only float64 does. For adjacent floats, `t` is `low`.
    """
    with np.errstate(over="ignore"):
        low32, high32 = np.array([low, high]).astype(np.float32).tolist()
    if max(low, low32) < min(high, high32):
        low, high = max(low, low32), min(high, high32)
    margin = high * MARGIN - low * MARGIN
    minimum = max(low + margin, math.nextafter(low, math.inf))
    maximum = min(high - margin, math.nextafter(high, -math.inf))
    return find_shortest_decimal(minimum, maximum) if minimum <= maximum else to_python_number(low)


def find_cell_border(low: float, high: float, cell_width: float) -> int | float:
    """Return the middle cell border between the cell centers `low` and `high`."""
    border = low + ((round((high - low) / cell_width) - 1) // 2 + 0.5) * cell_width
    rounding_error = 1e-13 * max(abs(low), abs(high), cell_width)
    return find_shortest_decimal(border - rounding_error, border + rounding_error)


def make_bound_condition(
    states: States, feature: int, last_below: int, *, upper: bool, term: Expression | None = None
) -> Operation:
    """Return the upper or lower bound between the levels `last_below` and `last_below + 1`.

    `term` is the expression whose values `feature` holds; by default, the feature's name.
    """
    low, high = states.levels[feature][last_below : last_below + 2].tolist()
    description = states.features[feature]
    if description.cell_width is not None:  # a border belongs to the cell above it
        operator, value = (
            "<" if upper else ">=",
            find_cell_border(low, high, description.cell_width),
        )
    elif description.kind != "int":
        operator, value = "<=" if upper else ">", find_threshold(low, high)
    elif high - low > 1:
        operator, value = "<=" if upper else ">", find_shortest_decimal(low + 1, high - 1)
    else:
        operator, value = ("<=", int(low)) if upper else (">=", int(high))
    return make_operation(operator, term or Name(description.name), Literal(value))


def make_interval_condition(
    states: States, feature: int, low: int, high: int, term: Expression
) -> Expression:
    """Return one condition that admits the levels `low` to `high` of a float term, and no others.

    It is a bound, or `abs(term - center) <= radius`, for methods that need a single condition.
    """
    levels, cell_width = states.levels[feature], states.features[feature].cell_width
    if low == 0 and high == len(levels) - 1:
        spread = max(abs(levels[0]), abs(levels[-1]), 1.0) / 2
        return make_operation("<=", term, Literal(find_threshold(levels[-1], levels[-1] + spread)))
    if low == 0 or high == len(levels) - 1:
        last_below = high if low == 0 else low - 1
        return make_bound_condition(states, feature, last_below, upper=low == 0, term=term)
    below, first, last, above = levels[[low - 1, low, high, high + 1]].tolist()
    if cell_width is None:
        start, stop = below / 2 + first / 2, last / 2 + above / 2
        tolerance = min(first - below, above - last) / 16
    else:
        start, stop = first - cell_width / 2, last + cell_width / 2
        tolerance = 1e-13 * max(abs(start), abs(stop))
    center = start / 2 + stop / 2
    radius = stop / 2 - start / 2
    center, radius = (find_shortest_decimal(x - tolerance, x + tolerance) for x in (center, radius))
    distances = np.abs(np.array([below, first, last, above]) - center)
    if (distances <= radius).tolist() != [False, True, True, False]:  # adjacent floats
        center = first / 2 + last / 2
        radius = max(center - first, last - center)
    shifted = make_operation(
        "-" if center > 0 else "+", term, Literal(to_python_number(abs(center)))
    )
    distance = make_operation("abs", shifted if center else term)
    return make_operation("<=", distance, Literal(to_python_number(radius)))
