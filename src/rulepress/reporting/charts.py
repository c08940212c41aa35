"""The geometry of a line chart with a logarithmic size axis."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rulepress.reporting.ticks import create_round_ticks

WIDTH, HEIGHT = 440, 220
LEFT, RIGHT, TOP, BOTTOM = 58, 426, 14, 180  # the borders of the plot area
PADDING = 14
MIN_LABEL_DISTANCE = 22


class ChartPoint(NamedTuple):
    size: int
    value: float
    standard_error: float = 0
    is_highlighted: bool = False


class Marker(NamedTuple):
    x: float
    y: float
    error_height: float
    label: str
    is_highlighted: bool


class Chart(NamedTuple):
    title: str
    size_unit: str
    markers: list[Marker]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    reference: tuple[float, str] | None  # a horizontal line's position and label


def create_chart(
    title: str,
    size_unit: str,
    points: Sequence[ChartPoint],
    format_value: Callable[[float], str],
    reference: tuple[float, str] | None = None,
    *,
    includes_zero: bool = False,
) -> Chart:
    """`reference` is the value and the label of a horizontal line."""
    points = sorted(points, key=lambda point: point.size)
    values = [p.value + sign * p.standard_error for p in points for sign in (-1, 1)]
    values += [] if reference is None else [reference[0]]
    values += [0] * includes_zero
    ticks = create_round_ticks(min(values), max(values), 4)
    y_scale = (BOTTOM - TOP) / (ticks[-1] - ticks[0])
    x_scale = (RIGHT - LEFT - 2 * PADDING) / math.log(max(points[-1].size, 2))

    def compute_y(value: float) -> float:
        return round(BOTTOM - (value - ticks[0]) * y_scale, 1)

    markers, x_ticks = list[Marker](), list[tuple[float, str]]()
    for size, value, error, is_highlighted in points:
        x = round(LEFT + PADDING + math.log(max(size, 1)) * x_scale, 1)
        label = f"{format_value(value)} at {size:,}"
        markers.append(
            Marker(x, compute_y(value), round(error * y_scale, 1), label, is_highlighted)
        )
        if not x_ticks or x - x_ticks[-1][0] >= MIN_LABEL_DISTANCE:
            x_ticks.append((x, f"{size:,}"))
    y_ticks = [(compute_y(tick), format_value(tick)) for tick in ticks]
    line = None if reference is None else (compute_y(reference[0]), reference[1])
    return Chart(title, size_unit, markers, x_ticks, y_ticks, line)
