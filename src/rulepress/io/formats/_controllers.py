"""Build tables of allowed actions from the dumps of controller synthesis tools."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
lazy from fractions import Fraction

import numpy as np

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError, format_count, quote_value
from rulepress.data.build import build_allowed_table
from rulepress.data.columns import Column
from rulepress.data.features import group_rows
from rulepress.data.table import Table

UNLABELLED_ACTION = "unlabelled"
CHOICE_INDEX_NOTE = (
    "the actions are choice indices, which the tool numbers separately in each state"
)


def build_controller_table(tool: str, state_columns: Sequence[Column], action: Column) -> Table:
    table = build_allowed_table(state_columns, action)
    return replace(table, layout=f"allowed actions, from {tool}")


def join_action_columns(columns: list[Column]) -> Column:
    """Combine several control inputs into one action, such as `20|0`."""
    texts = [column.to_text() for column in columns]
    group_count, groups = group_rows(
        [text.cells for text in texts], [len(text.labels or ()) for text in texts]
    )
    rows = np.empty(group_count, np.int64)
    rows[groups] = np.arange(len(groups))
    labels = ["|".join((text.labels or ())[text.cells[row]] for text in texts) for row in rows]
    return replace(columns[0], name="action", cells=groups, labels=labels)


def parse_probability(text: str) -> float:
    """Parse a decimal, or a fraction as exact model checking writes it."""
    try:
        return float(Fraction(*map(int, text.split("/"))) if "/" in text else text)
    except ValueError, TypeError, ArithmeticError:
        raise InputError(f"{quote_value(text)} is not a probability") from None


class StrategyBuilder:
    """Collects the choices of a PRISM strategy or a Storm scheduler."""

    def __init__(self) -> None:
        self.states: list[Sequence[str]] = []
        self.memories: list[str | None] = []
        self.actions: list[str] = []
        self.randomized_count = 0

    def add_choice(
        self, state: Sequence[str], memory: str | None, distribution: Iterable[tuple[str, float]]
    ) -> None:
        """Record the most probable actions of `distribution`, a list of (action, probability)."""
        probabilities: dict[str, float] = {}
        for action, probability in distribution:
            probabilities[action] = probabilities.get(action, 0.0) + probability
        self.randomized_count += len(probabilities) > 1
        threshold = max(probabilities.values(), default=0.0) - 1e-9
        for action, probability in probabilities.items():
            if probability >= threshold:
                self.states.append(state)
                self.memories.append(memory)
                self.actions.append(action)

    def build_table(self, tool: str, feature_names: Sequence[str] | None) -> Table:
        """Return the table. The memory state, if any, is its last feature."""
        if not self.states:
            raise InputError(f"this {tool} strategy defines no choice in any state")
        names = feature_names or [f"x{index}" for index in range(len(self.states[0]))]
        limits.require_at_most(len(names), limits.MAX_FEATURES, "features")
        if set(map(len, self.states)) != {len(names)}:
            raise InputError(f"not every state in this {tool} strategy has {len(names)} variables")
        columns = list(map(Column.from_texts, names, zip(*self.states, strict=True), strict=True))
        if any(self.memories):
            if None in self.memories:
                raise InputError(f"only some states in this {tool} strategy have a memory state")
            name = next(name for name in ("m", "memory", "strategy_memory") if name not in names)
            columns.append(Column.from_texts(name, list(map(str, self.memories))))
        table = build_controller_table(tool, columns, Column.from_texts("action", self.actions))
        if not self.randomized_count:
            return table
        note = (
            f"the strategy is randomized in {format_count(self.randomized_count, 'state')}; "
            "only the most probable actions are kept"
        )
        progress.warn(f"{note.capitalize()}.")
        return table.add_notes(note)
