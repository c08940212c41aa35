"""The examples in the docs run, and give the documented results."""

import re
import subprocess
from pathlib import Path

import pytest
from compiled import STRICT_FLAGS
from documentation import get_code_blocks, run_commands
from helpers import ROOT

import rulepress
from rulepress import pro5
from rulepress.rules.loader import parse_rules


@pytest.fixture(autouse=True)
def enter_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")


@pytest.mark.parametrize("page", ["commands", "learners", "environments", "distilling", "pro5"])
def test_python_examples(page):
    for block in get_code_blocks(f"docs/{page}.md", "python"):
        exec(block, {})


def test_each_layout_is_read_as_described(write):
    expected_layouts = [
        "a column for each",
        "a column for each",
        "a row for each",
        "allowed",
        "demonstrations",
        "values",
        "chart",
        "grid",
        "a column for each",
        "returns",
        "transitions",
    ]
    for block, layout in zip(
        get_code_blocks("docs/tables.md", "csv"), expected_layouts, strict=True
    ):
        assert layout in rulepress.read(write(block)).layout


def test_the_sample_rules_load():
    discrete, *others = map(parse_rules, get_code_blocks("docs/rule-format.md", "rules"))
    assert discrete.predict([[2, 1, "R"]]) == ["west"]
    assert all(rules.symbols for rules in others)


def test_the_knowledge_commands_run(cli):
    assert "if nears then action" in run_commands(cli, "docs/learners.md#Knowledge")


def test_the_environment_and_report_commands_run(cli):
    run_commands(cli, "docs/environments.md")
    run_commands(cli, "docs/commands.md#report")
    assert "Policy map" in Path("taxi.html").read_text()


def test_the_pro5_page(cli):
    for block in get_code_blocks("docs/pro5.md", "pro5"):
        assert pro5.parse(block).rules
    output = run_commands(cli, "docs/pro5.md")
    shown = "".join(get_code_blocks("docs/pro5.md", "text")).splitlines()
    assert [line for line in shown if line.strip() not in output] == []


def test_the_proving_page(cli):
    [text] = get_code_blocks("docs/proving.md", "rules")
    Path("car.rules").write_text(text)
    Path("edited.rules").write_text(text.replace("gap < 5", "gap < 8"))
    output = run_commands(cli, "docs/proving.md")
    assert output.count("in float64 arithmetic") == 2
    assert "Where 5 <= gap < 8 and gap >= 2 * speed:" in output


def test_the_tutorial(cli):
    output = run_commands(cli, "docs/tutorial.md")
    assert "They differ in 0% of the expected steps.\nThe return is 7.93 against 7.93." in output
    Path("main.c").write_text(*get_code_blocks("docs/tutorial.md", "c"))
    subprocess.run(["cc", *STRICT_FLAGS, "main.c", "-o", "main"], check=True)
    subprocess.run(["./main"], check=True)


def test_the_readme_shows_what_its_commands_print(cli):
    printed = run_commands(cli, "README.md#Example").splitlines()
    shown = get_code_blocks("README.md#Example", "text")[0].splitlines()
    assert [line for line in shown if line not in printed and not line.startswith("# and")] == []


def test_links_resolve():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert not anchor or anchor in slugs, (page.name, file, anchor)
