"""The preferences that hold in each state of a table."""

from collections.abc import Collection
from itertools import permutations

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.table import compute_tie_margins
from rulepress.induction.problem import InductionProblem
from rulepress.rules.rule import Preference


class Preferences:
    """The preferences of the visited states. Near ties are ties, and a missing entry has none."""

    def __init__(self, problem: InductionProblem) -> None:
        self.problem = problem = problem.filter_states(problem.visited)
        self.states, self.actions = problem.states, problem.actions
        self.acceptable, self.legal, self.q = problem.acceptable, problem.legal, problem.q
        self.tolerance = tolerance = problem.tolerance
        if self.q is None:
            self.best, self.worst = self.acceptable, ~self.acceptable
            return
        minimum = np.fmin.reduce(self.q, axis=1, keepdims=True)
        has_difference = (self.acceptable != ~np.isnan(self.q)).any(axis=1, keepdims=True)
        self.best = self.acceptable & has_difference
        self.worst = (
            self.q <= minimum + compute_tie_margins(minimum, tolerance)
        ) & ~self.acceptable

    def list_preferences(self, kinds: Collection[str]) -> list[Preference]:
        unary = [
            Preference(kind, a) for kind in ("best", "worst") if kind in kinds for a in self.actions
        ]
        pairs = permutations(self.actions, 2) if "better" in kinds else ()
        return unary + [Preference("better", *pair) for pair in pairs]

    def get_mask(self, kind: str, action: int, other: int = 0) -> Array:
        """Return, for each state, whether the preference holds. `other` is the dominated action."""
        if kind != "better":
            return (self.best if kind == "best" else self.worst)[:, action]
        if self.q is None:
            return self.acceptable[:, action] & ~self.acceptable[:, other]
        values = self.q[:, action]
        return self.q[:, other] < values - compute_tie_margins(values, self.tolerance)

    def get_action_indices(self, preference: Preference) -> tuple[int, int]:
        """Return the index of the subject (-1 for any action), and of the action that is affected."""
        action = self.actions.index(preference.action) if preference.action in self.actions else -1
        return action, action if preference.than is None else self.actions.index(preference.than)
