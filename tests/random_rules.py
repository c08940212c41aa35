"""Random rule sets over a domain that brute force covers, beside every threshold."""

import itertools
import math

import numpy as np
from helpers import load_python_export

from rulepress.rules.loader import parse_rules

HEADER = """rulepress 2
feature x, y: int from -1 to 2
feature v: float from -1 to 1
feature color: {red, green, blue}
actions a, b, c
action a: step = -1
action b: step = 0
action c: step = 1
define gap = x - y
"""
THRESHOLDS = [-0.1, 0.3]
SPEEDS = [math.nextafter(t, limit) for t in THRESHOLDS for limit in (-1, t, 1)]
STATES = [
    dict(zip(("x", "y", "v", "color"), values, strict=True))
    for values in itertools.product(range(-1, 3), range(-1, 3), SPEEDS, ["red", "green", "blue"])
]


def create_condition(generator, *other_terms):
    operator = generator.choice(["<", "<=", ">", ">=", "==", "!="])
    terms = ["x", "y", "gap", "abs(gap)", "(x + y) % 2", "min(x, y)", "[x, y][x > 0]", *other_terms]
    return generator.choice(
        [
            *[f"{generator.choice(terms)} {operator} {generator.randint(0, 1)}"] * 3,
            f"v {operator} {generator.choice(THRESHOLDS)}",
            f"color {generator.choice(['== red', '!= green', 'in {green, blue}'])}",
        ]
    )


def create_rules(generator, selector):
    """`selector` may also be "legal", for a list with legality."""
    consequents = {
        "preference": ["best a", "best action", "worst b", "worst action", "c better than a"],
        "specific": ["1", "2", "4", "0.1", "0.2"],
    }.get(selector, ["a", "b", "c", "action", "{a, c}"])
    lines = ["legal x + action.step <= 1"] * (selector != "first")
    lines += [f"select {selector}"] * (selector in ("preference", "specific"))
    for _ in range(5):
        consequent = generator.choice(consequents)
        terms = ["x // y"] + ["y + action.step", "action.step"] * 4 * ("{" not in consequent)
        conditions = [create_condition(generator, *terms) for _ in range(generator.randint(1, 3))]
        lines.append(f"if {' and '.join(conditions)} then {consequent}")
    if selector in ("first", "legal"):
        lines += ["else b", "key x, color", "except (2, red) then c", "except (0, blue) then a"]
    return parse_rules(HEADER + "\n".join(lines))


def decide_all(rules, states=STATES):
    """Return the Python export's decisions, which are None in an invalid state."""
    return list(map(load_python_export(rules)["act"], states))


def evaluate_condition(text, states=STATES):
    rules = parse_rules(f"{HEADER}if {text} then a\nelse b")
    return np.array([decision == "a" for decision in decide_all(rules, states)])
