"""Acquisition in environments whose dynamics the agent must learn."""

import copy
import json
import os
import re
import subprocess
import sys
from random import Random

import pro5_worlds
import pytest
from helpers import ROOT

from rulepress import InputError, pro5
from rulepress.pro5.acquisition.transitions import Transition, TransitionHistory
from rulepress.pro5.runtime.world import World

BLOCKS = f"{ROOT / 'examples/pro5_blocks.py'}:Blocks"


@pytest.fixture(scope="module")
def errands():
    return pro5.acquire("errands", seed=3, tasks=300)


def test_errands_are_learned_for_unseen_people_and_objects(errands):
    assert errands.settled and len(errands.program) <= 30
    assert errands.unseen.achieved == 1 and errands.unseen.worst_path_ratio == 1
    assert "w(a(Has(y, x))),\n     steps(get(Holding(x)), get(Here(z)), do(Hand(x, y)))," in str(
        errands.program
    )


def test_the_unseen_world_is_four_times_larger_and_shares_no_name():
    small = pro5.Errands()
    known, new = (
        {t for fact in env.actions() for t in fact[1:]} for env in (small, small.unseen())
    )
    assert (len(small.people), len(small.objects)) == (5, 5)
    assert len(new) == 4 * len(known) and not known & new


def test_acquisition_code_names_no_predicate_of_any_environment():
    predicates = {
        fact[0]
        for env in map(World, ("errands", BLOCKS))
        if env.reset(0)
        for fact in env.observation.facts | env.actions.facts
    }
    for path in (ROOT / "src/rulepress/pro5/acquisition").glob("*.py"):
        code = re.sub(r'""".*?"""', "", path.read_text(), flags=re.DOTALL)
        assert not predicates.intersection(re.findall(r'"(\w+)"', code)) and "envs." not in code


def count_minimum_moves(env, goal):
    """Return the length of a shortest plan, by breadth-first search."""
    level, visited = [env], {frozenset(env.facts())}
    for moves in range(1, 99):
        previous, level = level, []
        for state in previous:
            for action in state.actions():
                successor = copy.copy(state)
                vars(successor).update(
                    {k: v.copy() for k, v in vars(state).items() if isinstance(v, dict | set)}
                )
                successor.step(action)
                if goal in (facts := frozenset(successor.facts())):
                    return moves
                if facts not in visited:
                    visited.add(facts)
                    level.append(successor)


@pytest.mark.parametrize("name", ["errands", "blocks"])
def test_shortest_plans_work_and_none_is_shorter(name):
    env = pro5.Errands(1, 1, 2, 2) if name == "errands" else type(World(BLOCKS).environment)("ABCD")
    lengths = set()
    for seed in range(40):
        goal = env.reset(seed)
        plan = env.shortest()
        assert len(plan) == count_minimum_moves(env, goal)
        for action in plan:
            env.step(action)
        assert goal in env.facts()
        lengths.add(len(plan))
    assert min(lengths) <= 2 and max(lengths) >= 6


def test_the_saved_program_runs_from_the_command_line(cli, errands, tmp_path):
    errands.program.save(path := tmp_path / "errands.pro5")
    run = ("pro5", "run", path, "--json", "--goal", "a(Has(Person7, Object19))")
    payload = json.loads(cli(*run, "--env", "errands-large", "--facts").out)
    assert payload["proved"] and payload["moves"][-1] == "Hand(Object19, Person7)"
    assert "Has(Person7, Object19)" not in payload["facts"]
    assert "needs a world; name one with --env" in cli(*run).err
    mismatched = cli(*run, "--env", "errands")
    assert mismatched.code == 1 and "This world has no 'Person7'" in mismatched.err
    assert (
        "achieved 20 of 20 goals"
        in cli("pro5", "evaluate", path, "--env", "errands", "--tasks", 20).out
    )


def test_a_goal_that_already_holds_takes_no_move(errands):
    env = pro5.Errands()
    (room,) = (fact[1] for fact in env.facts() if fact[0] == "Here")
    assert pro5.run(errands.program, f"a(Here({room}))", env=env).steps == 1


def test_a_program_that_only_claims_success_achieves_nothing():
    program = pro5.parse("rule(w(), w(a(t, p, s, v, o, q)), set(a(t, p, s, v, o, q)));")
    assert pro5.evaluate(program, "errands", tasks=20).achieved == 0


@pytest.mark.parametrize(
    ("action", "report"),
    [
        ("look(a(Has(PLS, TinKey)))", "a(Has(Dia, TinKey))"),
        ("look(a(Has(Ann, TinKey)))", "a(Failed, Has(Ann, TinKey), c(0, 0, 0, 0, 0, 0))"),
        ("look(a(Not(Has(PLS, TinKey))))", "a(Failed, Not(Has(Dia, TinKey)), c(0, 0, 0, 0, 0, 0))"),
        ("look(a(Not(Inside(TinKey, PLS))))", "a(Not(Inside(TinKey, Anything)))"),
        ("look(a(Can(Wave(Ann))))", "a(Can(Wave(Ann)))"),
        ("look(a(Past, Anywhere, Dia, Has, TinKey, 0))", "a(Failed, c(Past,"),
        ("do(Go(Hall))", "a(Done, Go(Hall),"),
        ("do(Wave(Ann))", "a(Failed, Wave(Ann),"),
        ("do(Fly(Moon))", "a(Failed, Fly(Moon),"),
    ],
)
def test_primitives_report_in_a(action, report):
    proof = pro5.run(
        pro5.parse(f"rule(w(), w(), {action});"), "a(Never)", env="errands", max_steps=1
    )
    assert proof.to_json()["trace"][0]["result"].startswith(report)


def test_program_is_independent_of_the_hash_seed(tmp_path):
    outputs = [tmp_path / "1.pro5", tmp_path / "2.pro5"]
    for output in outputs:
        command = [
            sys.executable,
            "-m",
            "rulepress",
            "pro5",
            "acquire",
            BLOCKS,
            "--json",
            "-o",
            output,
        ]
        completed = subprocess.run(
            command,
            env=os.environ | {"PYTHONHASHSEED": output.stem},
            capture_output=True,
            check=True,
        )
    unseen = json.loads(completed.stdout)["unseen"]
    assert unseen["achieved"] == 1 and unseen["path_ratio"] == 1
    assert outputs[0].read_bytes() == outputs[1].read_bytes()


@pytest.mark.parametrize("name", ["Workshop", "Lockers", "Freight", "Slippery"])
def test_constants_negation_legal_actions_and_noise(name):
    result = pro5.acquire(getattr(pro5_worlds, name), tasks=50)
    assert result.familiar.achieved == result.unseen.achieved == 1


def test_one_demonstration_teaches_what_exploration_misses():
    assert not pro5.acquire(pro5_worlds.Safe, moves=5_000, tasks=5).program
    assert pro5.acquire(pro5_worlds.Safe, teacher=1, moves=5_000, tasks=20).unseen.achieved == 1


def test_a_demonstration_from_a_file_generalises(cli, tmp_path):
    demonstration_path, output = ROOT / "examples/pro5_errands.demo", tmp_path / "shown.pro5"
    options = ("--without", "responses", "--moves", 3_000, "--tasks", 20, "-o", output)
    assert (
        cli("pro5", "acquire", "errands", "--demonstrations", demonstration_path, *options).code
        == 0
    )
    assert pro5.run(output, "a(Has(Person3, Object4))", env="errands-large")


@pytest.mark.parametrize("mechanism", ["responses", "evaluation", "induction", "deduction"])
def test_each_mechanism_is_needed(mechanism):
    result = pro5.acquire("errands", without=mechanism, moves=4_000, tasks=20)
    assert result.moves <= 4_000 and result.unseen.achieved < 0.5


def test_all_mechanisms_together_succeed_within_the_same_move_limit():
    assert pro5.acquire("errands", moves=4_000, tasks=20).unseen.achieved > 0.5


def test_the_history_is_bounded_and_keeps_rare_transitions():
    world, history, random = World("errands"), TransitionHistory(100), Random(0)

    def record_step(action):
        before, reward = world.observation, world.step(action)
        history.add(Transition(before, action, world.observation, reward), False)

    world.reset(0)
    for action in world.get_shortest_plan():
        record_step(action)
    for _ in range(2_000):
        record_step(random.choice([a for a in world.actions.ordered if a[0] != "Unlock"]))
    assert len(history) == len(list(history)) == 100
    assert any(t.action[0] == "Unlock" and t.before is not t.after for t in history)


def test_learning_nothing_exits_1_and_keeps_the_old_file(cli, write):
    output = write("kept", "out.pro5")
    completed = cli(
        "pro5", "acquire", "errands", "--without", "responses", "--tasks", 2, "-o", output
    )
    assert completed.code == 1 and output.read_text() == "kept"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": None}, "this one lacks step"),
        ({"reset": lambda self, seed: None}, "reset gave 'None'"),
        ({"facts": lambda self: [("At", 0)]}, "0 means unknown"),
        ({"facts": lambda self: [("At", 1.5)]}, "each a text or an integer"),
        ({"facts": lambda self: None}, "not a list of tuples"),
        ({"facts": lambda self: (("N", n + 1) for n in range(10**9))}, "gave too many"),
        ({"facts": lambda self: [("N", n + 1) for n in range(3_000)]}, "learn in a smaller world"),
        ({"step": lambda self, action: 1 / 0}, "step raised ZeroDivisionError"),
    ],
)
def test_invalid_environment_is_reported(changes, message):
    with pytest.raises(InputError, match=message):
        pro5.acquire(type("Mine", (pro5.Errands,), changes))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("do(Go(Hall));", "line 1: say first in which world"),
        (
            "world(0);\ndo(Go(Hal));",
            "line 2: Go(Hal) is not an available action here; did you mean 'Go(Hall)'",
        ),
        ("world(0); Go(Hall);", "line 1, column 11: found 'Go(...)'"),
        ("", "holds no demonstration"),
    ],
)
def test_invalid_demonstration_reports_its_line(cli, write, text, message):
    completed = cli("pro5", "acquire", "errands", "--demonstrations", write(text))
    assert completed.code == 2 and message in completed.err
