import json
import re
from collections import Counter
from fractions import Fraction
from itertools import combinations, permutations

import numpy as np
import pytest
from helpers import generate_tables, list_states, load_python_export
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress._utils import limits, parallel
from rulepress._utils.bitsets import pack_bits
from rulepress.induction.association.preference_counts import Assertion, PreferenceCounts
from rulepress.rules.loader import parse_rules
from rulepress.rules.rule import Preference


def create_random_table(seed, states, sizes, actions=3):
    random = np.random.default_rng(seed)
    keys = {tuple(int(random.integers(size)) for size in sizes) for _ in range(states)}
    table = rulepress.Table.from_q(
        {
            k: 1.0 + random.integers(2, size=actions) + np.eye(actions)[k[0] % actions]
            for k in sorted(keys)
        }
    )
    return rulepress.read(table, zeros="learned")


def iter_preferences(values):
    if min(values) < max(values):
        yield from (Preference("best", a) for a, value in enumerate(values) if value == max(values))
        yield from (
            Preference("worst", a) for a, value in enumerate(values) if value == min(values)
        )
    yield from (
        Preference("better", a, b)
        for a, b in permutations(range(len(values)), 2)
        if values[a] > values[b]
    )


def mine_reference(table, support, confidence, interest, max_length):
    bodies, heads, both, total = Counter(), Counter(), Counter(), len(table)
    for state, values in zip(list_states(table), table.q.tolist(), strict=True):
        held = list(iter_preferences(values))
        heads.update(held)
        for body in (
            c for size in range(1, max_length + 1) for c in combinations(state.items(), size)
        ):
            bodies[frozenset(body)] += 1
            both.update((frozenset(body), head) for head in held)
    return {
        (body, head): (count, count / bodies[body])
        for (body, head), count in both.items()
        if (
            count >= support
            if isinstance(support, int)
            else Fraction(count, total) >= Fraction(str(support))
        )
        and Fraction(count, bodies[body]) >= Fraction(str(confidence))
        and Fraction(count * total - bodies[body] * heads[head], total**2)
        >= Fraction(str(interest))
    }


def mine_table(table, support, confidence, interest, max_length, keep="all"):
    thresholds = {"min_support": support, "min_confidence": confidence, "min_interest": interest}
    rules = rulepress.extract(
        table, "associations", max_conditions=max_length, keep=keep, **thresholds
    )
    found = {
        (
            frozenset((c.operands[0].name, c.operands[1].value) for c in r.conditions),
            r.conclusion,
        ): (r.evidence.cases, r.confidence)
        for r in rules.rules
    }
    assert len(found) == len(rules)
    assert rules.conditions == sum(len(body) for body, _ in found)
    return found


thresholds = st.tuples(
    st.sampled_from([1, 3, 0.1, 0.25, 0.07]),
    st.sampled_from([0, 0.5, 0.6, 0.75, 0.8, 1]),
    st.sampled_from([-1, 0, 0.01, 0.0625]),
    st.integers(1, 5),
)
small_tables = st.builds(
    create_random_table,
    st.integers(0, 999),
    st.integers(1, 60),
    st.lists(st.integers(1, 4), min_size=1, max_size=5),
)


@given(small_tables, thresholds)
def test_all_rules_are_those_of_brute_force(table, given):
    assert mine_table(table, *given) == mine_reference(table, *given)


@pytest.mark.parametrize(
    ("sizes", "actions"), [([30, 25, 20, 4], 3), ([3, 3, 3, 4, 5, 6, 7], 2), ([8, 9, 40], 9)]
)
def test_deep_searches_in_compacted_frames(monkeypatch, sizes, actions):
    table = create_random_table(0, 5000, sizes, actions)
    found = mine_table(table, 4, 0.7, 0, 4)
    assert found == mine_reference(table, 4, 0.7, 0, 4)
    monkeypatch.setattr(parallel, "get_core_count", lambda: 1)
    assert list(mine_table(table, 4, 0.7, 0, 4)) == list(found)


@given(small_tables, thresholds)
def test_general_rules_are_the_undominated_ones(table, given):
    all_rules = mine_reference(table, *given)

    def is_dominated(body, head):
        subsets = (
            frozenset(part) for size in range(len(body)) for part in combinations(body, size)
        )
        return any(
            all_rules.get((part, head), (0, -1))[1] >= all_rules[body, head][1] for part in subsets
        )

    assert set(mine_table(table, *given, keep="general")) == {
        rule for rule in all_rules if not is_dominated(*rule)
    }


@given(
    small_tables | generate_tables(),
    st.booleans(),
    st.sampled_from([0.3, 0.8]),
    st.sampled_from([None, "best,worst,better"]),
)
def test_a_cover_is_never_wrong(table, comparisons, confidence, kinds):
    try:
        rules = rulepress.extract(
            table,
            "associations",
            comparisons=comparisons,
            min_confidence=confidence,
            preferences=kinds,
        )
    except rulepress.InputError as error:
        assert "no mined rule helps" in str(error)
        return
    assert parse_rules(str(rules)) == rules
    chosen, acceptable = rules.predict(table).tolist(), table.get_acceptable_actions()
    assert all(
        acceptable[index, table.actions.index(a)] for index, a in enumerate(chosen) if a is not None
    )
    assert rulepress.verify(rules, table).undecided == chosen.count(None)
    assert list(map(load_python_export(rules)["act"], list_states(table))) == chosen


def test_a_rule_of_confidence_below_one_gets_its_exception():
    q = {(x, y): [1, 2] if x == 0 and y else [2, 1] for x in range(2) for y in range(10)}
    rules = rulepress.extract(q, "associations", min_support=5, preferences="best")
    assert [rules.selector.format_rule(rule) for rule in rules.rules] == [
        "if x0 == 1 then best 0",
        "if x0 == 0 then best 1",
        "if x1 == 0 then 0 better than 1",
    ]
    assert (rules.rules[1].support, rules.rules[1].confidence, rules.rules[1].interest) == (
        0.45,
        0.9,
        0.225,
    )
    assert parse_rules(str(rules)).rules[1].evidence == rules.rules[1].evidence
    assert rulepress.verify(rules, q).exact


@pytest.mark.parametrize("q", [[[1.0], [2.0], [3.0]], [[2.0, 1.0], [3.0, 1.0], [4.0, 4.0]]])
def test_an_action_that_is_always_acceptable_is_chosen(q):
    rules = rulepress.extract(rulepress.Table.from_q(q), "associations")
    assert (len(rules), rules.predict([0, 1, 2, 9]).tolist()) == (1, [0] * 4)


def test_comparisons_add_thresholds():
    q = {(x, y): [1, 2] if x < y or x > 6 else [2, 1] for x in range(9) for y in range(9)}
    without_comparisons, with_comparisons = (
        rulepress.extract(q, "associations", comparisons=on) for on in (False, True)
    )
    assert rulepress.verify(with_comparisons, q).exact
    assert len(with_comparisons) <= 5 < len(without_comparisons)
    general = rulepress.extract(
        q, "associations", comparisons=True, keep="general", min_confidence=1
    )
    assert "if x0 >= 7 then best 1" in str(general)


@pytest.mark.parametrize(
    ("conclusions", "chosen"),
    [
        (["best a"], "a"),
        (["best a", "best b"], None),
        (["best a", "best b", "worst a"], "b"),
        (["best a", "worst a"], "a"),
        (["worst a", "worst b"], "c"),
        (["worst a", "worst b", "worst c"], None),
        (["best a", "b better than a"], None),
        (["best a", "b better than a", "worst c"], "b"),
        (["best a", "a better than b", "b better than a"], "c"),
        (["a better than b", "b better than c", "c better than a"], None),
    ],
)
def test_preferences_resolve_in_soars_order(conclusions, chosen):
    format_lines = "".join(f"if x == 0 then {conclusion}\n" for conclusion in conclusions)
    rules = parse_rules(
        f"rulepress 1\nfeature x: int\nactions a, b, c\nselect preference\n{format_lines}"
    )
    assert rules.predict([0, 1]).tolist() == [chosen, None]
    assert load_python_export(rules)["act"]({"x": 0}) == chosen
    assert (
        rules.explain({"x": 0})
        .splitlines()[-1]
        .startswith(f"action: {chosen}" if chosen else "undecided")
    )
    counts = PreferenceCounts(np.ones((1, 3), bool), None)
    for rule in rules.rules:
        kind, target = (
            ["best", "worst", "better"].index(rule.conclusion.kind),
            rule.conclusion.than or rule.subject,
        )
        counts.add_rule([Assertion(pack_bits(np.ones(1, bool)), kind, "abc".index(target))], 1)
    assert counts.choices[0] == ("abc".index(chosen) if chosen else -1)


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_MINED_RULES", 500), ("MAX_MINING_OPERATIONS", 20_000)]
)
def test_mining_stops_at_its_limits(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(rulepress.InputError, match="raise min_support or lower max_conditions"):
        mine_table(create_random_table(0, 3000, [3] * 12), 1, 0, -1, 12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 1.5}, "from 0 up to 1"),
        ({"min_confidence": 80}, "from 0 up to 1"),
        ({"preferences": "good"}, "some of best,worst,better"),
        ({"keep": "few"}, "one of cover, general, all"),
        ({"max_conditions": 0}, "an integer from 1"),
    ],
)
def test_invalid_options_are_rejected(taxi, options, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.extract(taxi, "associations", **options)


def test_cli_commands(cli, taxi, tmp_path, write):
    rules = tmp_path / "t.rules"
    assert cli("extract", taxi, "--method", "associations", "-o", rules).code == 0
    figures = json.loads(cli("verify", rules, taxi, "--json").out)
    assert figures["wrong"] == 0 < figures["undecided"] < 100
    result = cli("predict", rules, write("row,col,passenger,destination\n9,9,new,new\n"))
    assert result.out.endswith("new,new,\n")
    assert "no action in 1 state" in result.err
    counts = [
        cli(
            "extract",
            taxi,
            "--method",
            "associations",
            "--keep",
            "all",
            "--min-support",
            s,
            "--json",
        )
        for s in ("4", "0.01")
    ]
    assert json.loads(counts[0].out)["rules"] == json.loads(counts[1].out)["rules"] > 100
