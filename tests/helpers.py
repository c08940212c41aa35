"""Hypothesis strategies and helpers that several test files use."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import rulepress
from rulepress.data.columns import Column, RawTable

ROOT = Path(__file__).parents[1]
SPECIAL_NAMES = [
    "class", "a b", '"); x = (', "if", "then", "action", "action.dx", "x`y", "back\\slash", "#1",
    "new\nline", "naïve", "state", "float", "_0", "_1", "{a}", "it's", "a.b", "K", "\u212a", "True",
]  # fmt: skip
name_strategy = st.sampled_from(SPECIAL_NAMES) | st.text(
    "abc_ #\"'`\\é\u2028(,", min_size=1, max_size=4
).filter(lambda text: text == text.strip())


@st.composite
def generate_tables(draw):
    """Small tables of allowed actions, with features of every kind and names that need quoting."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    names = draw(st.lists(name_strategy, min_size=1, max_size=4, unique_by=str.casefold))
    actions = draw(st.lists(name_strategy, min_size=1, max_size=4, unique=True))
    row_count, categories = (
        draw(st.integers(1, 80)),
        draw(st.lists(name_strategy, min_size=2, max_size=4)),
    )
    column_generators = [
        lambda: random.integers(-3, 4, row_count),
        lambda: random.integers(-8, 8, row_count) * 0.1,
        lambda: random.normal(size=row_count) * 10.0 ** random.integers(-12, 12),
        lambda: 1 + random.integers(4, size=row_count) * 2.0**-52,
        lambda: [
            f"c{categories[index]}" for index in random.integers(len(categories), size=row_count)
        ],
        lambda: [names[index] + "s" for index in random.integers(len(names), size=row_count)],
    ]
    columns = [
        Column.from_values(name, draw(st.sampled_from(column_generators))()) for name in names
    ]
    action_column = Column.from_values(
        "chosen!", [actions[index] for index in random.integers(len(actions), size=row_count)]
    )
    return rulepress.read(
        RawTable([*columns, action_column]),
        state_columns=names,
        action_column="chosen!",
        layout="allowed",
    )


def list_states(table):
    return [table.states.get_row(index) for index in range(len(table))]


def get_best_actions(table):
    """Map each visited state to its set of acceptable actions."""
    acceptable = table.get_acceptable_actions()
    return {
        tuple(table.states.get_row(index).values()): {
            table.actions[a] for a in np.flatnonzero(acceptable[index])
        }
        for index in np.flatnonzero(table.visited)
    }


def load_python_export(rules):
    """Execute the Python export, and return its namespace."""
    source = rulepress.export(rules, to="python")
    namespace = {}
    exec(source, namespace)
    return namespace
