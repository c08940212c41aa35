"""The agent's loop, on the real kernel."""

import json
import random
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from sokoban_reference import DIRECTIONS, compute_reference_step

import rulepress
from rulepress import Store, soar
from rulepress.envs.sokoban.env import SokobanEnv
from rulepress.rules.loader import parse_rules
from rulepress.soar import knowledge_base
from rulepress.soar.decision_engine import DecisionEngine
from rulepress.soar.experience import concatenate_states
from rulepress.soar.policy import PreferencePolicy

sys.path.insert(0, str(Path(__file__).parents[2] / "experiments"))
import sokoban_levels
import sokoban_paper

UNSOLVABLE = "#####\n#$ .#\n# @ #\n#####"
CORRIDOR = "######\n#@$ .#\n######"


def generate_levels(seed, count, **options):
    return list(islice(sokoban_levels.generate_levels(seed, **options), count))


def create_random_room(seed, box_count):
    """The level need not be solvable."""
    cells = "".join(random.Random(seed).sample(("@" + "$." * box_count).ljust(25), 25))
    return "\n".join(
        ["#" * 7, *(f"#{cells[start : start + 5]}#" for start in range(0, 25, 5)), "#" * 7]
    )


def is_solution(level, moves):
    state = level.player, level.boxes
    for letter in moves:
        state = compute_reference_step(level, *state, DIRECTIONS["udlr".index(letter)])
    return state[1] == level.goals


def parse_sokoban_rules(*lines):
    names = ", ".join(SokobanEnv.feature_names)
    head = f"rulepress 1\nfeature {names}: int\nactions up, down, left, right\nselect preference\n"
    return parse_rules(head + soar.KNOWLEDGE.read_text() + "\n".join(lines))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    store = tmp_path_factory.mktemp("agent") / "agent.db"
    assert soar.train(generate_levels(1, 12), store).solved == 12
    return store


@pytest.fixture
def store(trained, tmp_path):
    return Path(shutil.copy(trained, tmp_path))


def test_a_replay_has_no_impasse_and_no_longer_paths(trained):
    report = soar.solve(generate_levels(1, 12), trained, learning=False)
    assert (report.impasses, sum(outcome.substates for outcome in report.levels)) == (0, 0)
    for level, outcome in zip(generate_levels(1, 12), report.levels, strict=True):
        assert is_solution(level, outcome.moves)
        assert outcome.steps == len(outcome.moves) == -soar.q_table(level).q[0].max()
    unchunked = soar.solve(generate_levels(1, 12), trained, learning=False, chunking=False)
    assert [outcome.moves for outcome in unchunked.levels] == [o.moves for o in report.levels]
    assert all(outcome.substates for outcome in unchunked.levels)


def test_rules_transfer_to_new_boards(trained, tmp_path):
    others, before = generate_levels(2, 20), trained.read_bytes()
    assert soar.solve(others, trained, learning=False).solved >= 14
    report, untrained = (soar.solve(others, s, frozen=True) for s in (trained, tmp_path / "new.db"))
    assert all(
        is_solution(level, o.moves)
        for r in (report, untrained)
        for level, o in zip(others, r.levels, strict=True)
    )
    assert report.median_steps * 10 <= untrained.median_steps
    assert trained.read_bytes() == before
    assert Store(tmp_path / "new.db").rulesets() == []
    assert soar.solve(others[::-1], trained, frozen=True).levels == report.levels[::-1]


def test_results_are_independent_of_jobs(trained):
    baseline, parallel = (
        soar.solve(generate_levels(3, 3), trained, frozen=True, jobs=jobs) for jobs in (1, 2)
    )
    assert baseline == parallel


def test_the_edge_rule_is_learned_and_speeds_up_more_boxes(trained):
    learned = Store(trained).rules(1)[0]
    assert sokoban_paper.EDGE_RULE in str(learned)
    worst = tuple(rule for rule in learned.rules if rule.conclusion.kind == "worst")
    boards = generate_levels(4, 5, boxes=2)
    without, with_worst_rules = (
        soar.solve(boards, rules=replace(learned, rules=rules), frozen=True)
        for rules in ((), worst)
    )
    assert with_worst_rules.solved == 5
    assert with_worst_rules.steps * 2 <= without.steps
    assert soar.solve(boards, trained, frozen=True).steps * 2 <= with_worst_rules.steps


def test_experience_overrides_rules_and_counts_errors(store):
    others = generate_levels(2, 40)
    baseline = soar.solve(others, store, learning=False)
    failed = [
        level for level, outcome in zip(others, baseline.levels, strict=True) if not outcome.solved
    ]
    assert {outcome.ending for outcome in baseline.levels} >= {"solved", "loop"}
    assert soar.solve(failed, store).solved == len(failed)
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("SELECT sum(count) FROM faults").fetchone()[0] >= 1
    replayed = soar.solve(failed, store, learning=False)
    assert (replayed.solved, replayed.impasses) == (len(failed), 0)


def test_a_rule_with_errors_is_demoted(store):
    def get_first_rule():
        lines = str(soar.learned_rules(store)).split("\n")
        return next(line for line in lines if line.startswith("if ")).partition("#")[0].strip()

    rules, before = Store(store).rules(1)[0], get_first_rule()
    line = next(rules.selector.format_rule(r) for r in rules.rules if r.conclusion.kind == "best")
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("REPLACE INTO faults VALUES ('sokoban pushes', ?, 100)", (line,))
        database.execute("UPDATE agents SET basis = ''")
    assert get_first_rule() != before


@pytest.mark.parametrize(
    ("rule", "ending"),
    [
        ("if not pushes then best action", "loop"),
        ("if pushes and not nears_goal then best action\nif has_aim then best action", None),
        ("if pushes then worst action", "undecided"),
    ],
)
def test_a_wrong_rule_makes_no_level_unsolvable(rule, ending):
    rules, boards = parse_sokoban_rules(rule), generate_levels(5, 4)
    baseline = soar.solve(boards, rules=rules, learning=False)
    assert baseline.solved < 4
    assert ending in (None, baseline.levels[0].ending)
    report = soar.solve(boards, rules=rules, frozen=True)
    assert all(is_solution(level, o.moves) for level, o in zip(boards, report.levels, strict=True))


@pytest.mark.parametrize("seed", range(8))
def test_chunks_never_change_a_decision(seed):
    choose = random.Random(seed).choice
    tests = [
        "x < 2",
        "x == y",
        "y != 1",
        "z in {0, 3}",
        "x + action.d > z",
        "not near",
        "z % 2 == 0",
    ]
    lines = [
        f"if {' and '.join(choose(tests) for _ in range(choose([1, 2, 3])))} then "
        f"{choose(['best', 'best', 'worst'])} {choose(['a', 'b', 'c', 'action'])}"
        for _ in range(25)
    ]
    rules = parse_rules(
        "rulepress 1\nfeature x, y, z: int\nactions a, b, c\naction a: d = 1\naction b: d = -1\n"
        "action c: d = 0\ndefine near = abs(x - y * action.d) <= 1\nlegal action != c or z > 0\n"
        "select preference\n" + "\n".join(lines)
    )
    states = [{name: choose(range(4)) for name in "xyz"} for _ in range(150)]
    columns = {name: np.array([state[name] for state in states]) for name in "xyz"}
    expected = PreferencePolicy(rules).select_actions(concatenate_states([columns])).tolist()

    def run_decisions(engine):
        decisions = [engine.decide([state]) for state in states]
        assert [decision.action if decision else -1 for decision in decisions] == expected
        return [decision for decision in decisions if decision]

    unchunked_decisions, chunking = (
        run_decisions(DecisionEngine(rules, chunking=False)),
        DecisionEngine(rules, chunking=True),
    )
    assert all(decision.in_substate for decision in unchunked_decisions)
    run_decisions(chunking)
    assert chunking.get_chunked_rules() == {decision.rule for decision in unchunked_decisions}
    for engine in (
        chunking,
        DecisionEngine(rules, chunking=True, chunks=chunking.serialize_chunks()),
    ):
        assert run_decisions(engine) == [
            decision._replace(in_substate=False) for decision in unchunked_decisions
        ]


def test_the_papers_experiment():
    figures, _ = sokoban_paper.measure_stages(*soar.read_levels(sokoban_paper.BOARD), "all")
    assert figures["(b)"] >= 8 * figures["(c)"]
    assert 2 * figures["after chunking"] <= figures["tree leaves"]
    assert figures["solved in the fewest moves"] == figures["solvable starts"]


def test_pruning_keeps_the_moves(store):
    before = soar.solve(generate_levels(1, 3), store, learning=False)
    pruned = soar.train(generate_levels(1, 3), store, prune=True)
    assert (pruned.impasses, pruned.rules < before.rules) == (0, True)
    assert soar.solve(generate_levels(1, 3), store, learning=False).levels == before.levels


def test_the_decision_list_matches_the_agent(trained):
    rules, boards = parse_rules(str(soar.learned_rules(trained))), generate_levels(6, 5)
    for level, outcome in zip(
        boards, soar.solve(boards, trained, learning=False).levels, strict=True
    ):
        env = SokobanEnv(level)
        (row,) = env.describe_boxes(env.position)  # the agent decides before it walks to the box
        for letter in outcome.moves:
            boxes = env.position[1:].tolist()
            env.step("udlr".index(letter))
            if env.position[1:].tolist() != boxes:
                assert rules.predict(row)[0] == letter
                (row,) = env.describe_boxes(env.position)


def test_the_agent_uses_the_users_productions(tmp_path):
    store = Store(tmp_path / "s.db")
    soar.solve(CORRIDOR, store.path, learning=False)
    store.remove(*(entry.name for entry in store.knowledge()))
    store.add(
        "sp {course (state <s> ^operator <o> +) (<o> ^gain 1 ^room 1) --> (<o> ^on-course true)}"
    )
    soar.train(generate_levels(1, 3), store.path)
    assert "if `on-course` then action" in str(soar.learned_rules(store.path))
    assert soar.solve(generate_levels(1, 3), store.path, learning=False).solved == 3
    assert soar.solve(generate_levels(7, 6), store.path, learning=False).solved >= 3


def test_with_no_knowledge_experience_still_solves(tmp_path):
    store = Store(tmp_path / "s.db")
    soar.train(generate_levels(1, 2), store.path)
    store.remove(*(entry.name for entry in store.knowledge()))
    assert soar.solve(generate_levels(1, 3), store.path).solved == 3


def test_the_commands(cli, write, tmp_path):
    path, store = (
        write(f"{CORRIDOR}\n\n{UNSOLVABLE}\n\n{generate_levels(1, 1)[0]}"),
        tmp_path / "s.db",
    )
    result = cli("soar", "solve", path, "--store", store, "--json")
    assert (result.code, "unsolvable: level 2 (line 5)" in result.err) == (2, True)
    first, second, third = json.loads(result.out)["levels"]
    assert (first["solved"], first["moves"], second["solved"]) == (True, "rr", False)
    assert third["steps"] > len(third["moves"])
    assert third["impasses"] == 1
    result = cli(
        "soar",
        "solve",
        write(str(generate_levels(2, 1)[0])),
        "--store",
        tmp_path / "n.db",
        "--max-steps",
        20,
    )
    assert (result.code, "not solved (step limit)" in result.out, "20 steps" in result.out) == (
        0,
        True,
        True,
    )
    assert "define pushes" in cli("knowledge", "list", "--store", tmp_path / "n.db").out
    for arguments in ([], [path, "--env", "Taxi"], [path, "--jobs", 2], [path, "--episodes", 2]):
        assert cli("soar", "solve", *arguments, "--store", store).code == 2


def test_a_store_cannot_make_the_kernel_run_a_command(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chunks = "output log made\nsp {x*y :chunk (state <s>) --> (<s> ^a (cmd output log made))}"
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE agents SET chunks = ?", (chunks,))
    assert soar.solve(generate_levels(1, 1), store).solved
    with closing(sqlite3.connect(store)) as database, database:
        database.execute(
            "INSERT INTO knowledge VALUES ('sp x', ?, '', '')", (chunks.split("\n")[1],)
        )
    with pytest.raises(rulepress.InputError, match="calls 'cmd'"):
        soar.solve(generate_levels(1, 1), store)
    assert not Path("made").exists()


class StepCounter(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        StepCounter.steps += 1
        return super().step(action)


def test_any_discrete_environment(tmp_path):
    def make_cliff_env():
        return StepCounter(gymnasium.make("CliffWalking-v1"))

    StepCounter.steps = 0
    report = soar.solve(env=make_cliff_env, store=tmp_path / "s.db", episodes=2)
    assert [(o.reward, o.impasses) for o in report.levels] == [(-13, 1), (-13, 0)]
    assert report.steps == StepCounter.steps
    replayed = soar.solve(env=make_cliff_env, store=tmp_path / "s.db", episodes=1, learning=False)
    assert (replayed.solved, replayed.steps) == (1, 13)


def test_stochastic_failures_stop_triggering_learning(tmp_path):
    report = soar.solve(
        env="FrozenLake-v1", store=tmp_path / "s.db", episodes=20, max_steps=110_000
    )
    assert report.solved >= 10
    assert all(outcome.impasses for outcome in report.levels if not outcome.solved)
    assert {outcome.ending for outcome in report.levels} == {"solved", "failed"}


def test_an_exception_in_the_environment_is_a_message():
    class FailingEnvironment(gymnasium.Wrapper):
        def step(self, action):
            raise RuntimeError("step failed")

    with pytest.raises(rulepress.InputError, match=r"RuntimeError.*step failed"):
        soar.solve(env=FailingEnvironment(gymnasium.make("FrozenLake-v1")))


def test_long_training_defers_mining_and_finally_mines_every_task(monkeypatch):
    boards, mined, mine_rules = (
        "\n\n".join(map(str, generate_levels(3, 20, sides=(6, 6), min_moves=3))),
        [],
        knowledge_base.KnowledgeBase.mine_rules,
    )
    monkeypatch.setattr(
        knowledge_base.KnowledgeBase,
        "mine_rules",
        lambda self: mined.append(len(self.serialized_experiences)) or mine_rules(self),
    )
    assert soar.train(boards, None).solved == 20
    assert len(mined) < 18
    assert mined[-1] == 20


def test_the_kernel_selects_the_pushes_that_the_rules_do(trained):
    rules = Store(trained).rules(1)[0]
    policy, engine = (
        PreferencePolicy(rules),
        DecisionEngine(rules, chunking=True, object_name="box"),
    )
    for seed, box_count in enumerate([3, 1, 2, 4, 2] * 8):
        env = SokobanEnv(create_random_room(seed, box_count))
        rows = [policy.compute_inputs(row) for row in env.describe_boxes(env.position)]
        states = concatenate_states(
            [{name: np.array([row[name] for row in rows]) for name in rows[0]}]
        )
        actions = policy.select_actions(states, np.zeros(len(rows), np.int64))
        decision = engine.decide(rows)
        expected = None if actions.max() < 0 else 4 * actions.argmax() + actions.max()
        assert (decision and decision.action) == expected
    assert "^io.input-link.box <i>" in soar.format_productions(trained)


def test_a_new_store_has_no_ranking_feature(trained):
    lines = [entry.line for entry in Store(trained).knowledge()]
    assert not [line for line in lines if "rank[" in line or "top_" in line]
    assert not [
        f.name for f in soar.learned_rules(trained).features if f.name.startswith(("rank", "top_"))
    ]
