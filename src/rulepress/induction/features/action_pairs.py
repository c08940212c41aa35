"""Anti-unify rules that test a different pair of features for each action, as on a board.

`if x1 == 1 and x2 == 1 then 0` and `if x0 == 1 and x2 == 1 then 1` become
`if [x1, x0][action] == 1 and [x2, x2][action] == 1 then action`. All actions then share their evidence.
"""

from collections.abc import Iterator

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.nodes import CandidateAction, Lookup
from rulepress.induction.features.action_rules import MAX_ACTIONS, Conjunction
from rulepress.induction.features.families import MAX_CATEGORY_VALUES, get_name, group_by_kind
from rulepress.induction.regret_list.model import (
    Condition,
    Consequent,
    ListRule,
    Term,
    compute_list_size,
)
from rulepress.induction.regret_list.sample import Sample

MIN_ACTIONS = 5  # with fewer, a rule for each action is as short
MAX_FEATURES = 128
MAX_PAIRS = 4  # for each action
MIN_Z_SCORE = 4.0


def propose_pair_list(
    sample: Sample,
    features: list[Term],
    consequents: list[Consequent],
    weights: Array,
    penalty: float,
) -> list[ListRule]:
    """Return a whole list, or nothing.

    Its rules refine the best of `consequents` that tries every action, such as `cell[action] == 0`.
    """
    costs = sample.problem.costs
    if not MIN_ACTIONS <= costs.shape[1] <= MAX_ACTIONS:
        return []

    def compute_objective(rules: list[ListRule]) -> float:
        regret = weights @ costs[np.arange(len(costs)), sample.select_actions(rules)]
        return float(regret + penalty * compute_list_size(rules))

    default = ListRule((), int((weights @ costs).argmin()))
    tail = min(([ListRule((), c), default] for c in consequents), key=compute_objective)
    base = () if isinstance(tail[0].consequent, int) else tail[0].consequent
    advantages = _compute_advantages(costs, sample.match_actions(base) & (weights > 0)[:, None])
    discrete = [t for t in features if len(sample.get_encoding(t).levels) <= MAX_CATEGORY_VALUES]
    rules = [
        ListRule((), (*base, *conditions))
        for group in group_by_kind(sample, discrete)
        if MIN_ACTIONS <= len(group) <= MAX_FEATURES
        for conditions in _iter_pair_conditions(sample, group, advantages)
    ]
    return sorted(rules, key=lambda rule: compute_objective([rule, *tail])) + tail if rules else []


def _compute_advantages(costs: Array, eligible: Array) -> Array:
    """[state, action]: centered and scaled over each action's eligible states, and 0 in others."""
    means = (costs * eligible).sum(axis=1) / np.maximum(eligible.sum(axis=1), 1)
    advantages = (means[:, None] - costs) * eligible
    advantages /= np.maximum(np.abs(advantages).max(axis=1, keepdims=True), 1e-300)
    advantages -= eligible * advantages.sum(axis=0) / np.maximum(eligible.sum(axis=0), 1)
    variances = (advantages**2).sum(axis=0) / np.maximum(eligible.sum(axis=0), 1)
    return advantages / np.sqrt(np.maximum(variances, 1e-300))


def _iter_pair_conditions(
    sample: Sample, group: list[Term], advantages: Array
) -> Iterator[Conjunction]:
    values = np.array(list(map(sample.get_values, group)))
    levels, pairs = np.unique(values), np.array(np.triu_indices(len(group), 1))
    # [level, action, pair]: the evidence that the action is good where both have that level.
    z_scores = np.array(
        [
            [
                ((holds * column) @ holds.T / np.sqrt(1 + (holds * (column != 0)) @ holds.T))[
                    *pairs
                ]
                for column in advantages.T
            ]
            for holds in (values == levels[:, None, None]).astype(np.float64)
        ]
    ).clip(0)
    strengths, actions = np.linalg.norm(z_scores, axis=0), np.arange(advantages.shape[1])
    ranked = np.argsort(-strengths, axis=1, kind="stable")
    for selected in ranked.T[:MAX_PAIRS]:
        is_significant = strengths[actions, selected] >= MIN_Z_SCORE
        if 2 * is_significant.sum() < len(actions):
            return
        selected = np.where(is_significant, selected, ranked[:, 0])  # a repeated pair does no harm
        lookups = [
            sample.create_term(
                Lookup("", CandidateAction(), tuple(get_name(group[i]) for i in side))
            )
            for side in pairs[:, selected].tolist()
        ]
        for level, scores in zip(levels.tolist(), z_scores[:, actions, selected], strict=True):
            if np.median(scores) >= MIN_Z_SCORE / 2:
                yield tuple(Condition(lookup, "==", level) for lookup in lookups)
