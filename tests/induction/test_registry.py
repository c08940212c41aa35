import subprocess
import sys

import pytest

from rulepress.induction.registry import create_learner


def test_registry_imports_no_numpy():
    code = (
        "import sys; from rulepress.induction.registry import get_all_parameters;"
        "assert set(get_all_parameters()['max_rules']) == {'lists', 'patterns'};"
        "assert not {'numpy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_parameters_are_normalized():
    assert create_learner("lists", effort="HIGH", max_rules=None, k=None).effort == 20
    assert create_learner("patterns", permissive=False, max_error=1).max_error == 1
    learner = create_learner("associations", min_support="12", preferences="Best, worst")
    assert (learner.min_support, learner.preferences) == (12, ("best", "worst"))


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("list", {}, "did you mean 'lists'"),
        ("lists", {"k": 3}, "k is for method='clusters', not lists"),
        ("lists", {"max_rules": 0}, "max_rules is 0, but must be an integer from 1"),
        ("lists", {"max_rules": 2.5}, "must be an integer"),
        ("lists", {"permissive": "no"}, "must be a boolean"),
        ("lists", {"effort": "nan"}, "effort is 'nan'"),
        ("lists", {"max_rule": 3}, "did you mean 'max_rules'"),
        ("associations", {"min_support": 1.5}, "min_support is 1.5"),
        ("clusters", {"init": "far"}, "one of farthest, random"),
    ],
)
def test_invalid_parameters_are_rejected(method, parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        create_learner(method, **parameters)
