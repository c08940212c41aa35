import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulepress._utils.spreadsheets import escape_formula, may_contain_formula, unescape_formula


@pytest.mark.parametrize(
    "cell", ["+A1", "-A1*2", "@A1", "=1+1", "-1+2", " \t=A1", "\uff1dA1", "-x"]
)
def test_formulas_are_escaped(cell):
    assert escape_formula(cell) == f"'{cell}"
    assert unescape_formula(f"'{cell}") == cell


@pytest.mark.parametrize(
    "cell", ["-1.5", "+3", "-1,5", "-2e-3", "-5%", "-inf", "-", "=", "a=b", "'a"]
)
def test_numbers_and_text_are_unchanged(cell):
    assert escape_formula(cell) == unescape_formula(cell) == cell


@given(st.lists(st.text("+-=@1.eA ", max_size=4), max_size=3))
def test_the_bulk_test_misses_no_formula(cells):
    assert may_contain_formula(",".join(cells)) or list(map(escape_formula, cells)) == cells
