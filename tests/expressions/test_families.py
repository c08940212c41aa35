"""The members that a lookup selects from."""

import pytest

import rulepress
from rulepress.rules.loader import parse_rules


def create_rules(features, actions, condition="risk[action] == 1"):
    header = f"rulepress 2\nfeature {features}: int\nactions {actions}\n"
    return parse_rules(f"{header}if {condition} then action\nelse action")


@pytest.mark.parametrize(
    ("features", "actions", "expected"),
    [
        ("risk_up, risk_down", "up, down", "down"),
        ("Up_risk, DOWN_risk", "up, down", "down"),
        ("risk1, risk2", "up, down", "down"),
        ("risk1, risk2", "1, 2", 2),
        ("risk_0, risk_4", "0, 4", 4),
        ("risk0, risk1", "1, 0", 1),
    ],
)
def test_members_follow_the_actions(features, actions, expected):
    rules = create_rules(features, actions)
    assert rules.predict((0, 1)) == expected
    assert set(rules.symbol_table.find_action_families()["risk"]) == set(features.split(", "))


def test_listed_members_are_indexed_by_the_position_of_the_action():
    rules = create_rules("a, b", "-5, 5", "[b, a][action] == 1")
    assert rules.predict([(1, 0), (0, 1)]).tolist() == [5, -5]
    assert "if [b, a][action] == 1 then action" in str(rules)


def test_an_incomplete_family_is_refused():
    with pytest.raises(rulepress.InputError, match=r"risk\[...\] needs features named"):
        create_rules("risk_up, other", "up, down")
