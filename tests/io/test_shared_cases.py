"""Every shared case gives its verdict: the expected table, or an error that names an option."""

import csv
import json
from pathlib import Path

import pytest
from helpers import get_best_actions

import rulepress
from rulepress.data.untried import require_unambiguous_entries

MANIFEST = Path(__file__).parents[3] / "shared/cases/cases.json"
CASES = json.loads(MANIFEST.read_text()) if MANIFEST.exists() else []
# For the cases that may be refused: the option that the message names, which gives the table.
ANSWERS = {
    "policy_matrix.csv": ("layout", "chart"),
    "two_action_columns.csv": ("action_column", "throttle,steering"),
    "two_action_columns_bare.csv": ("action_column", "3,4"),
    "optimistic_start.csv": ("initial_value", 10),
    "untried_zeros.csv": ("zeros", "untried"),
    "question_marks.csv": ("missing_values", "?"),
}


def normalize_cell(cell):
    try:
        return float({"true": 1, "false": 0}.get(str(cell).lower(), cell))
    except ValueError:
        return cell


def read_checked(path, **options):
    table = rulepress.read(path, **options)
    require_unambiguous_entries(table)
    return table


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case_gives_its_verdict(shared, case):
    path, options = shared / "cases" / case["file"], {}
    if case["verdict"] == "ask":
        with pytest.raises(rulepress.InputError, match=r"formula|#DIV/0!"):
            read_checked(path)
        return
    if case["file"] in ANSWERS:
        assert case["verdict"] == "read-or-ask"
        options = dict([ANSWERS[case["file"]]])
        with pytest.raises(rulepress.InputError, match=next(iter(options))):
            read_checked(path)
    expected = {}
    _, *rows = csv.reader((shared / "cases" / case["expect"]).read_text().splitlines())
    for *state, action in rows:
        expected.setdefault(tuple(map(normalize_cell, state)), set()).add(normalize_cell(action))
    actual = {
        tuple(map(normalize_cell, state)): set(map(normalize_cell, actions))
        for state, actions in get_best_actions(read_checked(path, **options)).items()
    }
    assert actual.keys() == expected.keys()
    assert len(actual) == case["states"]
    assert {
        state: actions for state, actions in actual.items() if not actions <= expected[state]
    } == {}
    assert all(actual.values())
