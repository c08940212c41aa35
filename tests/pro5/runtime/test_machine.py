"""Running programs: matching, selection, memory, the published tests, and rule values."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulepress import InputError, pro5
from rulepress.pro5.language.terms import ANY, ANY_PATTERN, PLS, Action, Rule, Variable
from rulepress.pro5.runtime.matching import Matcher
from rulepress.pro5.runtime.memory import Memory, unify_query

EXAMPLES = Path(__file__).parents[3] / "examples"
SOCRATES = EXAMPLES / "pro5_socrates.pro5"
TODAY = "a(Today, Cupboard, PLS, Exists, 0, 0)"
X, Y = Variable("x"), Variable("y")


def load_example(name):
    return pro5.load(EXAMPLES / f"pro5_{name}.pro5")


def run_seeds(program, goal, count, **options):
    return [pro5.run(program, goal, seed=seed, **options) for seed in range(count)]


def test_conjunction_needs_both_premises():
    program = load_example("conjunction")
    assert pro5.run(program, "a(Wet)").conclusion == "a(Wet)"
    for fact in program.facts:
        proof = pro5.run(pro5.Program(program.rules, (fact,)), "a(Wet)", max_steps=200)
        assert not proof and not any("Wet" in (step.result or ()) for step in proof.trace)


def test_chocolate_is_always_the_answer_and_half_the_attempts_restart():
    proofs = run_seeds(load_example("chocolate"), TODAY, 400)
    assert {proof.conclusion for proof in proofs} == {TODAY.replace("PLS", "Chocolate")}
    assert mean(proof.restarts == 0 for proof in proofs) == pytest.approx(1 / 2, abs=0.07)


def test_socrates_takes_six_firings_and_one_attempt_in_four_succeeds():
    proofs = run_seeds(load_example("socrates"), "a(Socrates, Mortal)", 400)
    assert all(proofs)
    direct = [proof for proof in proofs if not proof.restarts]
    assert len(direct) / len(proofs) == pytest.approx(1 / 4, abs=0.06)
    assert {sum(step.rule is not None for step in proof.trace) for proof in direct} == {6}


names, predicates = st.sampled_from(["Ann", "Bob"]), st.sampled_from(["P", "Q", "R", "S"])


@given(
    st.sets(st.tuples(names, predicates), max_size=3),
    st.sets(st.tuples(predicates, predicates), max_size=4),
)
def test_nothing_false_is_ever_proved(facts, implications):
    known = pro5.parse(
        "".join(f"k(e({subject}, {predicate}));" for subject, predicate in sorted(facts))
        + "".join(f"k(e(If, c(x, {p}), c(x, {q})));" for p, q in sorted(implications))
    )
    program, true = pro5.Program(load_example("socrates").rules, known.facts), set(facts)
    for _ in implications:
        true |= {
            (subject, q) for subject, predicate in true for p, q in implications if p == predicate
        }
    for subject, predicate in product(["Ann", "Bob"], "PQRS"):
        is_true, is_cyclic = (subject, predicate) in true, any(p >= q for p, q in implications)
        must_terminate = is_true and not is_cyclic  # cycles may recurse indefinitely
        proof = pro5.run(
            program, f"a({subject}, {predicate})", max_steps=20_000 if must_terminate else 100
        )
        assert proof.proved == is_true or (is_true and is_cyclic)
        claims = [step.result for step in proof.trace if step.action.verb == "set"]
        assert all((claim[3], claim[4]) in true for claim in claims)


def test_most_specific_rule_wins_regardless_of_value_and_position():
    cases = {"3, 3": "4", "x, 3": "3", "x, x": "2", "x, y": "1"}
    lines = [
        f"rule(w(), w(a(Now, {xy}, Cell, PLS, 0)), exit(b({value})), -{value}00);"
        for xy, value in cases.items()
    ]
    for program in map(pro5.parse, ("".join(lines), "".join(reversed(lines)))):
        for x, y in product(range(5), repeat=2):
            (step,) = pro5.run(program, f"a(Now, {x}, {y}, Cell, PLS, 0)").trace
            assert step.result[4] == (4 if x == y == 3 else 3 if y == 3 else 2 if x == y else 1)


def test_equally_specific_rules_are_drawn_by_value():
    program = pro5.parse(
        "rule(w(), w(), set(a(Ann, In)), -1); rule(w(), w(), set(a(Bob, In)), -2);"
    )
    for beta, fraction in ((1, 0.731), (0, 0.5), (50, 1)):
        proofs = run_seeds(program, "a(PLS, In)", 600, beta=beta)
        assert mean("Ann" in proof.conclusion for proof in proofs) == pytest.approx(
            fraction, abs=0.05
        )


def match_reference(pattern, registers):
    bound = {}
    for term, value in zip(pattern, registers, strict=True):
        if type(term) is Variable:
            if value is ANY:
                continue
            if term not in bound:
                bound[term] = value
                continue
            term = bound[term]
        if term is not ANY and not (value != 0 if term is PLS else value == term):
            return None
    return bound


@given(
    st.lists(st.tuples(*[st.sampled_from([0, "A", "B", ANY, ANY, PLS, X, Y])] * 4), max_size=30),
    st.lists(st.tuples(*[st.sampled_from([0, "A", "B", ANY, PLS])] * 4), min_size=5, max_size=10),
)
def test_discrimination_tree_matches_a_linear_scan(patterns, goals):
    rules = [Rule(ANY_PATTERN, pattern + ANY_PATTERN[4:], Action("fail")) for pattern in patterns]
    matcher = Matcher(rules)
    for goal in goals:
        found = [(index, match_reference(pattern, goal)) for index, pattern in enumerate(patterns)]
        found = [(index, bound) for index, bound in found if bound is not None]
        lowest = min((rules[index].generality for index, _ in found), default=0)
        expected = [(index, bound) for index, bound in found if rules[index].generality == lowest]
        assert matcher.find_most_specific((0,) * 52 + goal + ANY_PATTERN[4:]) == expected


@pytest.mark.parametrize(
    ("query", "stored", "expected"),
    [
        ((0, ANY), ("A", "B"), ("A", "B")),
        ((PLS, "B"), (0, "B"), None),
        (("A", "B"), (0, "B"), None),
        ((ANY, "B"), (X, X), ("B", "B")),
        (("A", "B"), (X, X), None),
        ((ANY, "B"), (X, "B"), (0, "B")),
        ((PLS, "B"), (X, "B"), None),
    ],
)
def test_recall(query, stored, expected):
    assert unify_query(query, stored) == expected


@given(
    st.lists(st.tuples(*[st.sampled_from([0, "A", "B", X, ANY])] * 3), unique=True),
    st.tuples(*[st.sampled_from([0, "A", "B", ANY, PLS])] * 3),
)
def test_indexed_memory_agrees_with_a_scan(stored, query):
    scanned = filter(None, (unify_query(query, proposition) for proposition in stored))
    assert sorted(Memory(stored).find_answers(query), key=repr) == sorted(scanned, key=repr)


def test_failing_clears_registers_and_stack_but_not_episodic_memory():
    program = pro5.parse("""
        rule(w(), w(a(Goal)), call(a(Inner)));
        rule(w(), w(a(Goal)), recall(e(Seen)));
        rule(w(), w(a(Inner)), set(a(Seen)));
        rule(w(a(Seen)), w(a(Inner)), fail);
        rule(w(e(Seen)), w(a(Goal)), set(a(Goal)));
    """)
    for proof in run_seeds(program, "a(Goal)", 10):
        assert proof and proof.restarts
        after = [
            now for before, now in zip(proof.trace, proof.trace[1:], strict=False) if before.failed
        ]
        assert all(step.depth == 0 and step.rule in (0, 1) for step in after)


def test_wildcard_is_written_as_unknown_and_proves_nothing():
    assert not pro5.run(
        pro5.parse("rule(w(), w(a(x, P)), set(a(x, P)));"), "a(PLS, P)", max_steps=9
    )


def test_a_variable_that_met_only_a_wildcard_is_an_error():
    with pytest.raises(InputError, match="line 2: the variable 'x' met only __"):
        pro5.run(pro5.parse("\nrule(w(), w(a(x, P)), set(a(x, P)));"), "a(__, P)")


def test_three_routes_have_equal_values_and_sarsa_is_biased():
    for method, expected in (("monte-carlo", [-3.5] * 3), ("sarsa", [-3, -4, -3.5])):
        learned = pro5.train(
            load_example("routes"), "a(Home)", beta=0, episodes=5_000, method=method
        )
        assert [rule.value for rule in learned.program.rules[:3]] == pytest.approx(
            expected, abs=0.08
        )


def test_a_shared_subroutine_has_one_value():
    both = pro5.train(load_example("sharing"), ["a(Served)", "a(Drunk)"], episodes=3_000)
    assert both.references == pytest.approx({0: -4, 1: -2, 2: -2}, abs=0.01)
    for goal in ("a(Served)", "a(Drunk)"):
        single_task = pro5.train(load_example("sharing"), goal, episodes=2_000)
        assert single_task.references[2] == pytest.approx(-2, abs=0.01)
        assert single_task.program.rules[2].value == pytest.approx(-6, abs=0.01)


@pytest.mark.parametrize(
    "wrong", ["recall(e(Unknown))", "set(a(Other))", "call(a(Hopeless))", "fail"]
)
def test_the_wrong_one_of_two_equally_specific_rules_loses_its_value(wrong):
    program = pro5.parse(f"rule(w(), w(a(P)), {wrong}); rule(w(), w(a(P)), set(a(P)));")
    worse, better = pro5.train(program, "a(P)", episodes=2_000).program.rules
    assert better.value == pytest.approx(-1, abs=0.01) and worse.value < -2


@pytest.mark.parametrize("seed", range(3))
def test_training_does_not_diverge_where_both_tied_rules_are_needed(seed):
    learned = pro5.train(SOCRATES, "a(Socrates, Mortal)", seed=seed, episodes=500)
    assert learned.proved == 500 and learned.mean_steps < 20


def test_run_shows_the_proof(cli):
    completed = cli("pro5", "run", SOCRATES, "--goal", "a(Socrates, Mortal)")
    payload = json.loads(cli("pro5", "run", SOCRATES, "--goal", "a(Socrates,Mortal)", "--json").out)
    assert completed.code == 0 and "call a(Human(Socrates))" in completed.out
    assert (
        payload["proved"]
        and payload["steps"] == len(payload["trace"]) == completed.out.count("\n") - 2
    )


@pytest.mark.parametrize("text", ["k(e(Q));", "rule(w(), w(a(P)), call(a(P)));"])
def test_an_unproved_goal_and_runaway_recursion_exit_1_at_the_limit(cli, write, text):
    completed = cli("pro5", "run", write(text), "--goal", "a(P)")
    assert (
        completed.code == 1
        and "limit (--max-steps) of 10,000 steps" in completed.out
        and len(completed.out) < 5_000
    )
    payload = json.loads(
        cli("pro5", "run", write(text), "--goal", "a(P)", "--max-steps", 7, "--json").out
    )
    assert (payload["proved"], payload["steps"]) == (False, 7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--goal", "a(P"], "the goal: line 1, column 4: the text ends here"),
        (["--goal", "a(x, Mortal)"], "'x' is a variable, which a goal cannot hold"),
        (["--goal", "a(claim)"], "the goal: line 1, column 3: 't2' is a variable"),
        (["--goal", "w()"], "it asks for nothing"),
        ([], "give a goal"),
        (["--goal", "a(P)", "--max-steps", 0], "--max-steps is 0"),
        (["--goal", "a(P)", "--beta", "nan"], "--beta is nan"),
        (["--env", "errand"], "did you mean 'errands'"),
    ],
)
def test_bad_input_exits_2(cli, arguments, message):
    completed = cli("pro5", "run", SOCRATES, *arguments)
    assert completed.code == 2 and message in completed.err and not completed.out


def test_train_saves_values_and_never_loses_a_file(cli, write):
    program, output = write(SOCRATES.read_text(), "in.pro5"), write("kept", "out.pro5")
    train = ("pro5", "train", program, "--episodes", 20, "--max-steps", 200, "--goal")
    assert cli(*train, "a(Socrates, Mortal)", "-o", program).code == 2
    assert cli(*train, "a(Plato, Mortal)", "-o", output).code == 1 and output.read_text() == "kept"
    assert cli(*train, "a(Socrates, Mortal)", "-o", output).code == 0
    assert all(rule.value < 0 for rule in pro5.load(output).rules)


def test_running_loads_no_numpy():
    code = "import sys; from rulepress import pro5; pro5.run; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
