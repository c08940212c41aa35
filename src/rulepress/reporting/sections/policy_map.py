"""The policy map: its axes, and the states that it marks."""

import math
from collections import Counter
from typing import Any

import numpy as np

from rulepress.expressions.nodes import iter_names
from rulepress.reporting.embedding import embed_exceptions
from rulepress.reporting.inputs import ReportInputs
from rulepress.reporting.ticks import MIN_DIGITS
from rulepress.rules.display import get_action_color

COORDINATE_NAMES = (("col", "row"), ("column", "row"), ("x", "y"))
MAX_FEATURES_FOR_COORDINATES = 6


def create_section(inputs: ReportInputs) -> dict[str, Any]:
    rules = inputs.rules
    states = (
        embed_exceptions(rules) if inputs.table is None or rules.outputs else inputs.embedded_table
    )
    digits = {column["feature"]: column["digits"] for column in states["columns"]}
    features = [
        {"name": feature.name, "ticks": ticks, "digits": digits.get(index, MIN_DIGITS)}
        for index, (feature, ticks) in enumerate(
            zip(rules.features, inputs.sample.ticks, strict=True)
        )
    ]
    return {
        "data": {
            "select": rules.select,
            "actions": list(map(str, rules.actions)),
            "outputs": [output.name for output in rules.outputs],
            "colors": list(map(get_action_color, range(len(rules.actions)))),
            "neutralColor": get_action_color(None),
            "features": features,
            "axes": _choose_axes(inputs),
            "states": states,
        }
    }


def _choose_axes(inputs: ReportInputs) -> list[int]:
    """Return the x and y features: a pair named like coordinates, else the two most used."""
    rules, sample = inputs.rules, inputs.sample
    names = [feature.name.casefold() for feature in rules.features]
    if len(names) <= (MAX_FEATURES_FOR_COORDINATES if sample.source else 2):
        for pair in COORDINATE_NAMES:
            if set(pair) <= set(names):
                return list(map(names.index, pair))
    nodes = [*rules.expressions, *rules.definitions.values()]
    use_counts = Counter(name for node in nodes for name in iter_names(node))
    scores = [
        (use_counts[feature.name] + (feature.name in rules.used_names)) * math.log(len(ticks))
        for feature, ticks in zip(rules.features, sample.ticks, strict=True)
    ]
    selected = sorted(np.argsort(np.negative(scores), kind="stable")[:2].tolist())
    return [selected[0], selected[-1]]
