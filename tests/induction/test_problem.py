import numpy as np
import pytest

from rulepress import Table
from rulepress.induction.problem import InductionProblem


def test_costs_are_regrets_and_unvisited_states_are_dropped():
    table = Table.from_q(np.array([[1, 3, 3], [0, 0, 0], [5, 1, np.nan], [2, np.nan, np.nan]]))
    problem = InductionProblem.from_table(table)
    assert problem.states.codes[0].tolist() == [0, 2, 3]
    assert problem.costs.tolist() == [[2, 0, 0], [0, 4, 4], [0, 3, 3]]
    assert np.array_equal(problem.acceptable, problem.costs == 0)
    assert problem.take(np.array([1])).q[0, :2].tolist() == [5, 1]


def test_costs_of_allowed_actions_are_zero_or_one():
    states = Table.from_q(np.ones((2, 2))).states
    table = Table(states, ("a", "b"), allowed=np.array([[True, False], [True, True]]))
    assert InductionProblem.from_table(table).costs.tolist() == [[0, 1], [0, 0]]


def test_value_table_has_no_actions():
    problem = InductionProblem.from_table(Table.from_values([[0], [1]], [2.0, 3.0]))
    assert problem.values.tolist() == [2, 3]
    with pytest.raises(ValueError, match="values but no actions"):
        problem.require_actions()
