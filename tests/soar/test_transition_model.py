"""The tabular model, against hand arithmetic."""

import numpy as np

from rulepress.soar.transition_model import TERMINAL, TransitionModel, TransitionTotals


def create_model(*transitions):
    model = TransitionModel()
    for state in range(3):
        model.add_state(state, 2)
    for state, action, successor, reward in transitions:
        model.add_transition(state, action, successor, TransitionTotals(1, reward, 1))
    return model


def test_regrets_average_the_outcomes():
    model = create_model(
        (0, 0, 1, 0), (0, 1, TERMINAL, 1), (0, 1, TERMINAL, 0), (1, 0, TERMINAL, 1)
    )
    assert not model.is_deterministic
    np.testing.assert_allclose(
        model.compute_regrets(0.9), [[0, 0.4], [0, np.nan], [np.nan, np.nan]]
    )


def test_exploration_leads_to_the_nearest_untried_pair():
    model = create_model(
        (0, 0, 0, 0), (0, 1, 1, 0), (1, 0, 2, 0), (1, 1, 0, 0), (2, 0, TERMINAL, 0)
    )
    assert [model.plan_exploration(state, 1, lambda _: (0, 1)) for state in range(3)] == [1, 0, 1]
    assert model.plan_exploration(0, 1, lambda _: (0,)) is None
