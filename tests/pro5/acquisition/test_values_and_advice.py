"""Rewards, compression, conjunctive goals and advice in acquisition."""

import logging
from random import Random

import pytest

from rulepress import InputError, pro5


class Commute:
    """Reach a town by one taxi ride, or by buying a ticket, boarding and riding a train."""

    def __init__(self, fare, bonus=0):
        self.fare, self.bonus, self.towns = fare, bonus, ["North", "South", "East", "West"]

    def reset(self, seed):
        start, target = Random(seed).sample(self.towns, 2)
        self.town, self.stage, self.goal = start, "Waiting", ("At", target)
        return self.goal

    def facts(self):
        return [("At", self.town), (self.stage,)]

    def actions(self):
        return [("Buy",), ("Board",), *((v, t) for v in ("Taxi", "Ride") for t in self.towns)]

    def step(self, action):
        was_at_goal = self.goal in self.facts()
        match self.stage, action:
            case "Waiting", ("Buy",):
                self.stage = "Ticket"
            case "Ticket", ("Board",):
                self.stage = "Aboard"
            case "Aboard", ("Ride", town):
                self.town, self.stage = town, "Waiting"
            case _, ("Taxi", town):
                self.town = town
        bonus = self.bonus * (self.goal in self.facts() and not was_at_goal)
        return bonus - (self.fare if action[0] == "Taxi" else 1)


@pytest.mark.parametrize(
    ("fare", "bonus", "moves", "expected_return"), [(2, 0, 1, -2), (4, 0, 3, -3), (9, 20, 3, 17)]
)
def test_method_with_the_higher_return_is_taken(fare, bonus, moves, expected_return):
    score = pro5.acquire(Commute(fare, bonus), tasks=20).familiar
    assert (score.achieved, score.mean_moves, score.mean_return) == (1, moves, expected_return)


class Vault:
    """Each lever opens one gate. The wiring is fixed, and is not among the facts."""

    def __init__(self, is_conjunctive=False):
        self.wiring = {f"Lever{n}": f"Gate{(3 * n + 1) % 16}" for n in range(16)}
        self.is_conjunctive = is_conjunctive

    def reset(self, seed):
        goals = [("Open", gate) for gate in Random(seed).sample(list(self.wiring.values()), 3)]
        self.open = set()
        return goals if self.is_conjunctive else goals[0]

    def facts(self):
        return [("Open", gate) for gate in self.open]

    def actions(self):
        return [("Pull", lever) for lever in self.wiring]

    def step(self, action):
        self.open.add(self.wiring[action[1]])


@pytest.mark.parametrize("is_conjunctive", [False, True])
def test_true_facts_are_adopted_and_false_ones_are_not(is_conjunctive):
    env = Vault(is_conjunctive)
    true = pro5.parse("".join(f"k(e(Wired({a}, {b})));" for a, b in env.wiring.items()))
    false = pro5.parse("k(e(Wired(Lever0, Gate0))); k(e(Lucky(Gate9, Gate2)));")
    result = pro5.acquire(env, advice=pro5.Program(facts=false.facts + true.facts), tasks=30)
    assert result.familiar.achieved == 1 and result.program.facts == true.facts
    assert "To make Open(y): find Wired(x, y), then Pull(x)." in result.ways


class Password(Commute):
    """After three knocks, which no fact shows, the taxi is cheap."""

    def reset(self, seed):
        self.knock_count = 0
        return super().reset(seed)

    def actions(self):
        return [*super().actions(), ("Knock",)]

    def step(self, action):
        is_cheap = self.knock_count == 3 and action[0] == "Taxi"
        self.knock_count = self.knock_count + 1 if action == ("Knock",) else 0
        reward = super().step(action)
        return -0.25 if is_cheap or action == ("Knock",) else reward


def test_advised_method_is_adopted_only_if_it_raises_the_return(caplog):
    advice = pro5.parse("""
        rule(w(), w(a(At(x))), steps(do(Board), do(Taxi(x))));
        rule(w(), w(a(At(x))), steps(do(Knock), do(Knock), do(Knock), do(Taxi(x))));
    """)
    assert pro5.acquire(Password(9), tasks=10).familiar.mean_return == -3
    with caplog.at_level(logging.INFO, "rulepress"):
        result = pro5.acquire(Password(9), advice=advice, tasks=10)
    adopted = [rule for rule in result.program.rules if rule.comment.startswith("From advice")]
    assert [rule.steps for rule in adopted] == [advice.rules[1].steps]
    assert result.familiar.mean_return == -1 and "Not adopted" in caplog.text


def test_advice_must_consist_of_methods():
    with pytest.raises(InputError, match="line 1: advice consists of facts and methods"):
        pro5.acquire("errands", advice=pro5.parse("rule(w(), w(), fail);"))


@pytest.mark.parametrize("name", ["Ferry", "FerryAll", "Gripper", "Corridor", "Hanoi"])
def test_relational_worlds(shared, name):
    score = pro5.acquire(f"{shared / 'worlds/relational.py'}:{name}", tasks=30).unseen
    assert score.achieved == 1 and score.path_ratio in (None, 1)
