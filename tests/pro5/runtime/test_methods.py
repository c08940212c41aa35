"""The syntax and execution of methods."""

from itertools import pairwise

import pytest

from rulepress import InputError, pro5

WALK = """
link(Here(x), Here(y), find(Door(x, y)), 1);
rule(w(find(Via(Here(y), Here(x)))), w(a(Here(y))), steps(get(Here(x)), do(Go(y))), -2);
"""


class Ring:
    """Six rooms in a ring, with coins in two. `Jump` reaches any room at a cost of 7."""

    def __init__(self, goal=("Here", 5)):
        self.goal = goal

    def reset(self, seed):
        self.room, self.coins = 1, {3, 6}
        return self.goal

    def facts(self):
        doors = [pair for edge in pairwise([1, 2, 3, 4, 5, 6, 1]) for pair in (edge, edge[::-1])]
        coins = [("Coin" if room in self.coins else "Taken", room) for room in (3, 6)]
        return [("Here", self.room), *(("Door", *door) for door in doors), *coins]

    def actions(self):
        return [(verb, room) for verb in ("Go", "Jump", "Take") for room in range(1, 7)]

    def step(self, action):
        verb, room = action
        if verb == "Take":
            self.coins -= {room} & {self.room}
        elif verb == "Jump" or ("Door", self.room, room) in self.facts():
            self.room = room
        return -7 if verb == "Jump" else None


def run_ring(text, **keywords):
    return pro5.run(pro5.parse(text), env=Ring(**keywords), max_steps=100)


def test_recursion_along_a_link_takes_the_shortest_route():
    proof = run_ring(WALK)
    assert proof.moves == ["Go(6)", "Go(5)"] and proof.conclusion == "a(Here(5))"


@pytest.mark.parametrize(("value", "move_count"), [(-1, 1), (-3, 2)])
def test_method_of_highest_value_is_selected(value, move_count):
    jump = f"rule(w(), w(a(Here(y))), steps(do(Jump(y))), {value});"
    assert len(run_ring(WALK + jump).moves) == len(run_ring(jump + WALK).moves) == move_count


def test_training_learns_method_values_from_rewards():
    program = pro5.parse(WALK + "rule(w(), w(a(Here(y))), steps(do(Jump(y))));")
    trained = pro5.train(program, env=Ring, episodes=200, alpha=0.1).program
    assert trained.rules[0].value == pytest.approx(-1.5, abs=0.01)
    assert pro5.evaluate(program, Ring, tasks=1).mean_return == -7
    assert pro5.evaluate(trained, Ring, tasks=1).mean_return == -2


def test_reflex_fires_between_actions():
    reflex = "rule(w(find(Here(x), Coin(x))), w(), steps(do(Take(x))));"
    assert run_ring(WALK + reflex).moves == ["Go(6)", "Take(6)", "Go(5)"]


def test_list_of_goals_is_pursued_nearest_first():
    methods = """
    rule(w(find(Pending(Taken(x)), Nearest(Here(x)))), w(a(AllGoals)), steps(get(Taken(x))));
    rule(w(), w(a(Taken(x))), steps(get(Here(x)), do(Take(x))));
    """
    proof = run_ring(WALK + methods, goal=[("Taken", 3), ("Taken", 6)])
    assert proof and proof.moves[:2] == ["Go(6)", "Take(6)"] and len(proof.moves) == 6


def test_plain_rule_calls_a_method():
    rules = """
    rule(w(), w(a(Rested)), call(a(Here(2))));
    rule(w(a(Here(2))), w(a(Rested)), set(a(Rested)));
    """
    proof = run_ring(WALK + rules, goal=("Rested",))
    assert proof and proof.moves == ["Go(2)"]


@pytest.mark.parametrize("steps", ["get(Here(y))", "do(Take(y))", "get(Unknown)"])
def test_method_without_progress_fails(steps):
    proof = run_ring(f"rule(w(), w(a(Here(y))), steps({steps}));")
    assert not proof and proof.restarts > 3


def test_methods_round_trip():
    text = (
        WALK
        + """
    link(at-van(v, x), at-van(v, y), find(length(x, y, n), Is(town(y))), n);
    // A comment.
    rule(w(find(Not(Pending(Not(dusty(p)))), Goal(on(p, q)), Not("="(p, q)), Not(Needed(free())),
                Can(Put(p, __)), Goal(p), "Not"(p), "a b"("c d", -3), Reachable(Here(q)), Power)),
         w(a(Not(wide(p, u, v, w, x)))),
         steps(get(Not(holding(__))), find(fuel(f)), do(act(p, q, f, u, v, "kitchen"))), -0.25);
    """
    )
    program = pro5.parse(text)
    assert pro5.parse(str(program)) == program and "// A comment." in str(program)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule(w(), w(a(P(x))), steps(do(Go(y))));", "column 32: 'y' has no value here"),
        ("rule(w(find(Not(Q(y)))), w(a(P)), steps(get(Q(y))));", "'y' has no value here"),
        ("rule(w(), w(a(P)), steps(call(a(Q))));", "expected get(FACT), find(FACT, ...) or do"),
        ("rule(w(), w(a(P)), steps());", "expected at least one step"),
        ("rule(w(), w(), steps(get(P)));", "a method without a goal has exactly one step"),
        ("rule(w(), w(a(P)), steps(get(Goal(Q()))));", "'Goal' is allowed only in find"),
        ("rule(w(find(Via(P(x)))), w(a(P)), steps(do(Q)));", "expected Via(FACT, FACT)"),
        ("link(P(x), Q(y), find(R(x, y)), 1);", "two different facts of one predicate"),
        ("link(P(x), P(y), find(R(x, y)), -1);", "must not be negative"),
    ],
)
def test_syntax_errors(text, message):
    with pytest.raises(InputError) as raised:
        pro5.parse(text)
    assert message in str(raised.value)
