"""Merging of generated Soar conditions."""

import pytest

from rulepress.backends.soar.conditions import merge_conditions


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ("(<s> ^a <x>) (<x> ^b 1) (<s> ^a <x>) (<x> ^c 2)", ["(<s> ^a <x>)", "(<x> ^b 1 ^c 2)"]),
        ("(<s> ^a <x>) -{ (<s> ^a <x>) (<x> ^b 1) }", ["(<s> ^a <x>)", "(<x> -^b 1)"]),
        ("(<s> ^a 1) -{ (<s> ^b <x>) (<x> ^c 1) }", ["(<s> ^a 1)", "-{ (<s> ^b <x>) (<x> ^c 1) }"]),
        ("(<s> ^a 1) -{ (<s> ^a 1) }", ["(<s> ^a 1)", "-{ (<s> ^a 1) }"]),
    ],
    ids=["repeated", "negated test", "local object", "contradiction"],
)
def test_conditions_are_merged_by_object(conditions, expected):
    assert merge_conditions([conditions]) == expected
