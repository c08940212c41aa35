"""Acquiring a program from PDDL problems, and solving larger ones with it."""

import json
import runpy

import pytest
from helpers import ROOT

from rulepress import pro5

DOMAIN, LARGE = ROOT / "examples/pddl/domain.pddl", ROOT / "examples/pddl/large.pddl"
GENERATORS = runpy.run_path(str(ROOT / "benchmarks/pddl_generators.py"))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    result = pro5.acquire(DOMAIN, problems=DOMAIN.parent / "training")
    assert result.familiar.achieved == 1 and all(rule.comment for rule in result.program.rules)
    result.program.save(path := tmp_path_factory.mktemp("programs") / "delivery.pro5")
    return path


def acquire_and_solve(name, directory, **keywords):
    domain = GENERATORS["DOMAIN_DIRECTORY"] / f"{name}.pddl"
    problems = GENERATORS["write_problems"](name, directory, [1, 2, 3, 4, 4, 5, 5, 6, 6, 7, 40])
    program = pro5.acquire(domain, problems=problems[:-1], **keywords).program
    return pro5.solve(program, domain, problems[-1], max_steps=20_000)


@pytest.mark.parametrize("name", ["gripper", "visitall", "flights", "logistics"])
def test_program_solves_a_larger_problem(name, tmp_path):
    assert acquire_and_solve(name, tmp_path)


def test_goal_order_costs_and_resources_are_learned(tmp_path):
    solution = acquire_and_solve("workshop", tmp_path)
    verbs = {action.split()[0] for action in solution.plan}
    assert solution and "(brush" in verbs and "(spray" not in verbs


def test_random_grouping_loses_to_compression(tmp_path):
    assert acquire_and_solve("delivery", tmp_path, without="practice")
    assert not acquire_and_solve("delivery", tmp_path, without="compression,practice")


def test_solve_writes_a_standard_plan(cli, program, tmp_path):
    completed = cli("pro5", "solve", program, DOMAIN, LARGE, "-o", tmp_path / "plan", "--json")
    payload, lines = json.loads(completed.out), (tmp_path / "plan").read_text().splitlines()
    assert completed.code == 0 and lines[:-1] == payload["plan"]
    assert lines[-1] == f"; cost = {payload['cost']:g} (general cost)"


@pytest.mark.parametrize("option", [("--max-steps", 20), ("--time-limit", 0)])
def test_limit_exits_1_with_the_goal_and_keeps_the_output(cli, program, write, option):
    output = write("kept", "plan")
    completed = cli("pro5", "solve", program, DOMAIN, LARGE, "-o", output, *option)
    assert completed.code == 1 and output.read_text() == "kept"
    assert (
        option[0] in completed.err and "It stopped at the goal (parcel-at parcel" in completed.err
    )


def test_unreachable_goal_is_named(program, write):
    text = LARGE.read_text().replace("(:objects", "(:objects island - town lost - parcel")
    problem = write(text.replace("(:goal (and", "(:goal (and (parcel-at lost island)"), "p.pddl")
    solution = pro5.solve(program, DOMAIN, problem)
    assert not solution and solution.active_goal == "(parcel-at lost island)" and not solution.plan


def test_empty_program_solves_nothing():
    solution = pro5.solve(pro5.Program(), DOMAIN, LARGE)
    assert not solution and solution.unmet_goals > 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["acquire", DOMAIN], "--problems, a directory of small problems"),
        (["acquire", DOMAIN, "--problems", ROOT / "docs"], "--problems has no .pddl problem files"),
        (["acquire", LARGE, "--problems", LARGE], "large.pddl: line 1: expected (define (domain"),
        (["solve", ROOT / "examples/pro5_socrates.pro5", DOMAIN, LARGE], "solve runs methods"),
    ],
)
def test_bad_input_exits_2(cli, arguments, message):
    completed = cli("pro5", *arguments)
    assert completed.code == 2 and message in completed.err


def test_program_of_another_domain_is_refused(cli, program):
    domain = GENERATORS["DOMAIN_DIRECTORY"] / "gripper.pddl"
    assert "the domain 'gripper' has no action" in cli("pro5", "solve", program, domain, LARGE).err
