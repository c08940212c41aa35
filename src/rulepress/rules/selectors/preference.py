"""`select preference`: every matching rule fires, and preferences are resolved in Soar's order.

1. An action is removed if a candidate is better than it; two that dominate each other both are.
2. If any remaining action is best, the others are removed.
3. The worst are removed, unless all remaining actions are worst.

One remaining action is selected. Several are a tie and none is a conflict; neither selects one.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.quoting import format_constant
from rulepress.rules.consequents import parse_preference
from rulepress.rules.matcher import Matches, find_first_matches, iter_chunks
from rulepress.rules.rule import Outcome, Preference
from rulepress.rules.selectors.base import Selector

PREFERENCE_KINDS = ("best", "worst", "better")


class PreferenceSelector(Selector):
    parse_consequent = staticmethod(parse_preference)

    def select_outcomes(self, context: EvaluationContext) -> tuple[Sequence[Outcome], Array]:
        indices = []
        for chunk in iter_chunks(context):
            remaining = self._filter_candidates(self.rules.match_states(chunk))[-1]
            has_any, has_several = np.zeros((2, remaining.shape[1]), np.uint8)
            for bits in remaining:
                has_several |= has_any & bits
                has_any |= bits
            indices.append(find_first_matches(remaining & ~has_several, len(remaining), chunk.size))
        return self.rules.actions, np.concatenate(indices)

    def _filter_candidates(self, matches: Matches) -> list[Array]:
        """Return each action's bitset of states in which it remains: initially, and after each step."""
        legal = np.array([matches.match_legal(a) for a in range(len(self.rules.actions))])
        best, worst, dominated = np.zeros((3, *legal.shape), np.uint8)
        for index, rule in enumerate(self.rules):
            preference = rule.conclusion
            assert isinstance(preference, Preference)
            for action in self.get_subject_indices(rule):
                bits = matches.match_rule(index, action)
                if preference.than is None:
                    (best if preference.kind == "best" else worst)[action] |= bits
                else:
                    dominated[self.action_indices[preference.than]] |= bits & legal[action]
        stages = [legal, legal & ~dominated]
        for preferred in (best, ~worst):
            kept = stages[-1] & preferred
            stages.append(kept | (stages[-1] & ~np.bitwise_or.reduce(kept)))
        return stages

    def explain(self, context: EvaluationContext) -> Iterator[str]:
        matches = self.rules.match_states(context)
        names = list(map(format_constant, self.rules.actions))
        for index, rule in enumerate(self.rules):
            subjects = self.get_subject_indices(rule)
            if fired := [names[a] for a in subjects if matches.match_rule(index, a).any()]:
                suffix = "" if rule.subject in self.action_indices else f" for {', '.join(fired)}"
                yield f"rule {index + 1} fires{suffix}: {self.format_rule(rule)}"
        stages = [
            [names[action] for action in np.flatnonzero(stage[:, 0] & 1)]
            for stage in self._filter_candidates(matches)
        ]
        steps = ("better", "best", "worst")
        for step, previous, remaining in zip(steps, stages, stages[1:], strict=False):
            if remaining != previous:
                yield f"'{step}' leaves: {', '.join(remaining) or 'nothing'}"
        if len(stages[-1]) == 1:
            yield f"action: {stages[-1][0]}"
        elif stages[-1]:
            yield f"undecided: a tie between {', '.join(stages[-1])}"
        else:
            yield f"undecided: {'a conflict' if stages[0] else 'no action is legal'}"
