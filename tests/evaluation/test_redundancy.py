"""Dead rules and redundant conditions."""

import json
import random
import sys
from dataclasses import replace

import pytest
from random_rules import create_rules, decide_all

import rulepress
from rulepress.evaluation.redundancy import find_redundancy
from rulepress.rules.loader import parse_rules

TEXT = """rulepress 2
feature x, y: int
if x > 5 then a
if x > 7 then b
if x <= 5 and y > 1 and y > 2 then b
if x < -100 and y != 0 and x / y > 1 then b
else a
"""
TABLE = "x,y,action\n6,0,a\n0,3,b\n0,0,a\n"


@pytest.fixture(autouse=True)
def extend_timeout(monkeypatch):
    monkeypatch.setattr("rulepress.evaluation.redundancy.TIMEOUT", 60)


@pytest.mark.parametrize("selector", ["first", "legal", "preference"])
@pytest.mark.parametrize("seed", range(5))
def test_deleting_the_findings_changes_no_decision(selector, seed):
    rules = create_rules(random.Random(seed), selector)
    redundancy, kept = find_redundancy(rules), []
    for number, rule in enumerate(rules, 1):
        conditions = list(rule.conditions)
        for entry in (e for e in redundancy.redundant_conditions if e.rule == number):
            del conditions[[*map(rules.symbol_table.format, conditions)].index(entry.condition)]
        kept += [replace(rule, conditions=tuple(conditions))] * (
            number not in redundancy.dead_rules
        )
    assert decide_all(replace(rules, rules=tuple(kept))) == decide_all(rules)


def test_a_dead_pattern_is_found():
    rules = parse_rules(
        "rulepress 2\nfeature x: int from 0 to 1\nselect specific\nif x == 0 then 1\nif x == 1 then 2\nelse 3"
    )
    assert find_redundancy(rules).dead_rules == (3,)


def test_verify_and_the_report_show_them(cli, write, tmp_path):
    rules, table = write(TEXT, "a.rules"), write(TABLE)
    lines = [
        "Rule 2 is dead: it applies in no state.",
        "Rule 3 has a redundant condition: x <= 5",
        "Rule 3 has a redundant condition: y > 1",
    ]
    result = cli("verify", rules, table)
    assert (result.code, result.out.splitlines()[1:]) == (0, lines)
    assert json.loads(cli("verify", rules, table, "--json").out)["redundancy"]["dead_rules"] == [2]
    assert cli("report", rules, "-o", tmp_path / "a.html").code == 0
    assert lines[0] in (tmp_path / "a.html").read_text()


def test_verify_does_not_need_the_extra(monkeypatch, write):
    monkeypatch.setitem(sys.modules, "z3", None)
    result = rulepress.verify(parse_rules(TEXT), write(TABLE), redundancy=True)
    assert (result.exact, result.redundancy) == (True, rulepress.Redundancy())
    minimal = parse_rules("rulepress 2\nfeature x, y: int\nif y > 2 then b\nelse a")
    assert rulepress.verify(minimal, write(TABLE), redundancy=True).redundancy.is_complete
    with pytest.raises(ImportError, match=r"\[prove\]"):
        rulepress.prove(minimal, "x > 0")
