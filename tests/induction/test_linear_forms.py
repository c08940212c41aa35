"""A sum and a comparison keep their meaning when they are rearranged."""

from hypothesis import given
from hypothesis import strategies as st

from rulepress.expressions.nodes import Name
from rulepress.expressions.printer import format_expression
from rulepress.induction.linear_forms import MIRRORED, make_comparison, make_sum, split_sum

forms = st.dictionaries(
    st.sampled_from("abc").map(Name), st.integers(-4, 4).filter(bool), min_size=1
)
states = st.fixed_dictionaries(dict.fromkeys("abc", st.integers(-3, 3)))


@given(forms, st.integers(-3, 3), st.sampled_from(list(MIRRORED)), states)
def test_sums_and_comparisons_keep_their_value(form, constant, operator, state):
    total = sum(weight * state[name.name] for name, weight in form.items())
    assert eval(format_expression(make_sum(form, constant)), state) == total + constant
    comparison = format_expression(make_comparison(make_sum(form), operator, constant))
    assert eval(comparison, state) == eval(f"{total} {operator} {constant}")


@given(forms.filter(lambda form: max(form.values()) > 0))
def test_a_sum_splits_into_its_form(form):
    assert split_sum(make_sum(form)) == form
