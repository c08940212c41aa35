"""Exception rules: `better` rules of confidence 1 that eliminate a wrongly chosen action."""

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.association.preferences import Preferences
from rulepress.induction.conditions.terms import Terms
from rulepress.rules.rule import Evidence, Preference, Rule


def create_exception_rule(
    wrong: Array, choices: Array, terms: Terms, preferences: Preferences
) -> Rule:
    """Grow a rule from the first wrong state's values, to correct as many states as possible."""
    seed = int(wrong.argmax())
    wrong_action, targets = int(choices[seed]), wrong & (choices == choices[seed])
    acceptable_actions = np.flatnonzero(preferences.acceptable[seed])
    correct_action = int(
        acceptable_actions[
            preferences.acceptable[targets][:, acceptable_actions].sum(axis=0).argmax()
        ]
    )
    holds = (
        preferences.get_mask("better", correct_action, wrong_action)
        | preferences.acceptable[:, correct_action]
    )
    holds &= ~preferences.acceptable[:, wrong_action]
    matches_seed = np.array([codes == codes[seed] for codes in terms.rows.codes])

    selected, gains, losses = [], matches_seed[:, targets & holds], matches_seed[:, ~holds]
    counterexamples = losses
    while losses.shape[1]:
        gained, lost = gains.sum(axis=1), losses.sum(axis=1)
        foil_gains = gained * np.log(
            gained / (gained + lost) * (1 + losses.shape[1] / gains.shape[1])
        )
        term = int(np.where(lost < losses.shape[1], foil_gains, -np.inf).argmax())
        selected.append(term)
        gains, losses = gains[:, gains[term]], losses[:, losses[term]]
    for term in list(selected):
        if not counterexamples[[other for other in selected if other != term]].all(axis=0).any():
            selected.remove(term)

    match_count = int(matches_seed[selected].all(axis=0).sum())
    evidence = Evidence.from_counts(match_count, match_count, int(holds.sum()), terms.row_count)
    seed_codes = {index: int(terms.rows.codes[index][seed]) for index in sorted(selected)}
    conditions = tuple(
        condition
        for index, code in seed_codes.items()
        for condition in terms.make_range(index, code, code)
    )
    better = Preference(
        "better", preferences.actions[correct_action], preferences.actions[wrong_action]
    )
    return Rule(conditions, better, f"{evidence}; an exception", evidence)
