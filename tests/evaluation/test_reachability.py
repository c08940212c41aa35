"""Closed-loop safety on a model."""

import gymnasium
import numpy as np
import pytest

import rulepress
from rulepress.rules.loader import parse_rules

RULES = parse_rules(
    "rulepress 2\nfeature row, col: int\nactions left, down, right, up\n"
    "if col < 2 then right\nif row < 3 then down\nelse right"
)
HOLE = "row == 1 and col == 1"


def test_only_reachable_states_count():
    options = {"env": "FrozenLake-v1", "env_args": {"is_slippery": False}}
    assert not rulepress.prove(RULES, HOLE)
    result = rulepress.prove(RULES, HOLE, **options)
    assert (result.status, result.probability, result.reachable_states) == ("proved", 0, 7)
    assert rulepress.prove(RULES, "row == 3 and col == 3 and action == right", **options)
    assert rulepress.prove(RULES, "row == 3", max_steps=4, **options)
    assert rulepress.prove(RULES, "row == 3", max_steps=5, **options).probability == 1
    with pytest.raises(rulepress.InputError, match="no reachable state"):
        rulepress.prove(RULES, "row > 0", assume=HOLE, **options)


@pytest.mark.parametrize("max_steps", [2, 7, 100])
def test_the_probability_matches_a_matrix_power(max_steps):
    matrix = np.zeros((16, 16))
    for state, actions in gymnasium.make("FrozenLake-v1").unwrapped.P.items():
        action = RULES.actions.index(RULES.predict(divmod(state, 4)))
        for probability, target, *_ in actions[action]:
            matrix[state, target] += probability
    result = rulepress.prove(RULES, HOLE, env="FrozenLake-v1", max_steps=max_steps)
    assert result.probability == pytest.approx(np.linalg.matrix_power(matrix, max_steps)[0, 5])
    assert [step.action for step in result.trace] == ["right", "right", None]
    assert result.trace[-1].state == result.counterexample == {"row": 1, "col": 1}


def test_the_command_prints_a_trace(cli, write):
    path = write(str(RULES), "lake.rules")
    result = cli("prove", path, "--never", "action == down", "--env", "FrozenLake-v1")
    assert (result.code, result.out.splitlines()[-1]) == (1, "  row=0 col=2: down")
    result = cli("prove", path, "--never", HOLE, "--env", "Blackjack-v1")
    assert (result.code, "no transition table" in result.err) == (2, True)
