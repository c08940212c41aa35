"""Reading PDDL, and replaying plans."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulepress import InputError
from rulepress._utils.exceptions import CheckError
from rulepress.envs.pddl.domain import parse_domain
from rulepress.envs.pddl.plans import replay_plan
from rulepress.envs.pddl.problem import parse_problem
from rulepress.relations.operators import Simulator

DOMAIN = """(define (domain Roads) ; a comment (
  (:requirements :typing :equality :negative-preconditions :action-costs)
  (:types van bike - vehicle town)
  (:constants Home - town)
  (:predicates (at ?v - vehicle ?t - town) (closed ?t - town))
  (:functions (toll ?a ?b - town) - number (total-cost))
  (:action DRIVE :parameters (?v - van ?a ?b - town)
    :precondition (and (at ?v ?a) (not (= ?a ?b)) (not (closed ?b)))
    :effect (and (at ?v ?b) (not (at ?v ?a)) (increase (total-cost) (toll ?a ?b))))
  (:action return :parameters (?v - (either van bike) ?a - town)
    :precondition (at ?v ?a)
    :effect (and (not (at ?v ?a)) (at ?v home) (increase (total-cost) 0.5))))
"""
PROBLEM = """(define (problem one) (:domain roads)
  (:objects v - van b - bike x y z - town)
  (:init (at v home) (at b x) (closed y) (= (total-cost) 0)
         (= (toll home x) 3) (= (toll home y) 1) (= (toll home home) 1))
  (:goal (and (at v x) (not (at b x))))
  (:metric minimize (total-cost)))
"""


def read_task(domain_text=DOMAIN, problem_text=PROBLEM):
    domain = parse_domain(domain_text)
    return domain, parse_problem(problem_text, domain)


def test_replay_and_simulator_agree_on_the_cost():
    domain, task = read_task()
    plan = [("return", "v", "home"), ("drive", "v", "home", "x"), ("return", "b", "x")]
    simulator = Simulator(domain.operators.values())
    simulator.start_task(task)
    assert [simulator.step(action) for action in plan] == [-0.5, -3, -0.5]
    assert replay_plan(domain, task, plan) == 4 and simulator.state.unmet_count == 0


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("drive v home y", "requires (not (closed y))"),
        ("drive v home home", "requires (not (= home home))"),
        ("drive b x home", "requires (van b)"),
        ("drive v home z", "requires (toll home z"),
        ("drive v x home", "requires (at v x)"),
        ("fly v", "is not an action of the domain"),
    ],
)
def test_replay_and_simulator_reject_an_inapplicable_action(action, message):
    domain, task = read_task()
    with pytest.raises(CheckError) as raised:
        replay_plan(domain, task, [tuple(action.split())])
    assert message in str(raised.value)
    simulator = Simulator(domain.operators.values())
    simulator.start_task(task)
    simulator.step(tuple(action.split()))
    assert not simulator.plan


def test_replay_rejects_an_unmet_goal():
    with pytest.raises(CheckError, match=r"does not achieve \(not \(at b x\)\)"):
        replay_plan(*read_task(), [("drive", "v", "home", "x")])


def test_case_line_endings_and_layout_do_not_matter():
    texts = (t.upper().replace("\n", "\r\n").replace(" (AT", "\t(\nAT") for t in (DOMAIN, PROBLEM))
    assert read_task(*texts) == read_task()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (":equality", ":adl", "line 2: the requirement ':adl' is not supported"),
        ("(not (closed ?b))", "(or (closed ?b))", "line 8: 'or' needs :disjunctive-preconditions"),
        ("(at ?v home)", "(when (closed ?a) (at ?v home))", "line 12: 'when' needs :conditional"),
        ("(total-cost) 0.5", "(toll ?a ?a) 1", "line 12: 'increase' needs :numeric-fluents"),
        ("(total-cost) 0.5", "(total-cost) -1", "line 12: expected a non-negative number"),
        ("(:action return", "(:durative-action return", "line 10: the section ':durative-action'"),
        ("(closed ?b)", "(closd ?b)", "line 8: unknown predicate 'closd'; did you mean 'closed'"),
        ("(closed ?b)", "(closed ?c)", "line 8: '?c' is not declared"),
        ("(closed y)", "(closed x y)", "line 3: 'closed' takes 1 argument, not 2"),
        ("b - bike", "b - boat", "line 2: unknown type 'boat'"),
        ("(:domain roads)", "(:domain rails)", "line 1: the problem is for the domain 'rails'"),
        ("minimize", "maximize", "line 6: the only supported metric"),
        ("(at b x))))", "(at v x))))", "line 5: this goal is contradictory"),
        ("0.5))))", "0.5)))", "line 1: a '(' on this line is never closed"),
        ("0.5))))", "0.5)))))", "line 12: this ')' has no matching '('"),
        ("(closed y)", "(" * 100, "line 3: too many nested lists"),
    ],
)
def test_error_reports_its_line(old, new, message):
    with pytest.raises(InputError) as raised:
        read_task(DOMAIN.replace(old, new), PROBLEM.replace(old, new))
    assert message in str(raised.value)


@given(st.booleans(), st.data())
def test_corrupted_text_is_read_or_reports_a_line(is_domain, data):
    texts = [DOMAIN, PROBLEM]
    text = texts[not is_domain]
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(
        st.sampled_from(["", "()", "-", " - ", "?", "(and)", "(not)", "(=)", ")(", "1"])
    )
    texts[not is_domain] = text[:start] + patch + text[start + data.draw(st.integers(0, 12)) :]
    try:
        assert read_task(*texts)[0].name
    except InputError as error:
        assert str(error).startswith("line ")
