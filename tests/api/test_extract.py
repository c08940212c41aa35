import json
import subprocess
import sys
from dataclasses import replace

import pytest

import rulepress
from rulepress.induction.learners.lists import ListLearner
from rulepress.rules.loader import parse_rules


def test_result_has_the_agreement_and_the_return(taxi):
    rules = rulepress.extract(taxi, env="Taxi-v4")
    assert (rules.result.agreement, rules.result.table.visited) == (1, 400)
    assert rules.result.mean_return == rules.result.table_return == pytest.approx(7.93)
    assert replace(rules, rules=rules.rules[-1:]).result is None
    constant, table = rulepress.extract(taxi, max_rules=1), rulepress.read(taxi)
    is_acceptable = table.get_acceptable_actions()[
        :, table.actions.index(constant.rules[0].subject)
    ]
    assert constant.result.agreement == pytest.approx(is_acceptable.sum() / 400)


def test_wrong_rules_are_not_returned_saved_or_stored(cli, write, tmp_path, monkeypatch):
    wrong_rules = parse_rules("rulepress 1\nfeature x: int\nactions left, right\nelse left\n")
    monkeypatch.setattr(ListLearner, "fit", lambda self, problem: wrong_rules)
    table = write("x,left,right\n0,1,2\n1,3,1\n")
    with pytest.raises(rulepress.CheckError, match="x=0: the rules give left"):
        rulepress.extract(table, "lists", output=tmp_path / "q.rules", store=tmp_path / "s.db")
    assert cli("extract", table, "--method", "lists", "-o", tmp_path / "q.rules").code == 1
    assert list(tmp_path.iterdir()) == [table]


def test_summary_leads_with_symbols(cli, write):
    result = cli("extract", write("x,left,right\n0,1,2\n1,3,1\n"), "--json")
    assert json.loads(result.out)["symbols"] == 4  # x, a constant and two actions
    assert result.err.splitlines()[-1].startswith("4 symbols, 2 rules, 1 condition. Exact")


def test_a_small_extraction_imports_only_what_it_needs(taxi):
    program = "import sys, rulepress; rulepress.extract(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, taxi], text=True).split()
    unused = {"gymnasium", "duckdb", "jinja2", "joblib", "openpyxl", "pandas", "rich", "sqlite3"}
    assert unused.isdisjoint(modules)
