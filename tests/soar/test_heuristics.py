"""Productions with operator preferences guide the agent, and experience overrules them."""

import gymnasium
import pytest

import rulepress
from rulepress import Store, soar

OPERATOR = "(state <s> ^operator <o> + ^io.input-link <i>)"
PAIR = f"{OPERATOR} (<s> ^operator <p> +)"


class Corridor(gymnasium.Env):
    action_names = ("wait", "left", "right")
    action_space, observation_space = (
        gymnasium.spaces.Discrete(3),
        gymnasium.spaces.MultiDiscrete([9]),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 4
        return [self.x], {}

    def step(self, action):
        self.x = max(0, self.x + (0, -1, 1)[action])
        return [self.x], 1.0 if self.x == 8 else -0.1, self.x == 8, False, {}

    def features(self, observation):
        x = observation[0]
        return {"x": x, "gain_0": 0, "gain_1": -int(x > 0), "gain_2": 1}


@pytest.fixture
def create_store(tmp_path):
    def create_store(*bodies):
        store = Store(tmp_path / "agent.db")
        store.add("\n".join(f"sp {{advice*{index} {body}}}" for index, body in enumerate(bodies)))
        return store.path

    return create_store


@pytest.mark.parametrize(
    "bodies",
    [
        [f"{OPERATOR} (<o> ^name right) --> (<s> ^operator <o> >)"],
        [f"{OPERATOR} (<o> ^gain <g>) --> (<s> ^operator <o> = <g>)"],
        [f"{PAIR} (<o> ^gain <g>) (<p> ^gain < <g>) --> (<s> ^operator <o> > <p>)"],
        [
            f"{OPERATOR} (<o> ^name <> right) --> (<s> ^operator <o> -)",
            f"{OPERATOR} --> (<s> ^operator <o> =)",
        ],
    ],
    ids=["best", "numeric", "better", "reject"],
)
def test_a_heuristic_plays_without_experience(bodies, create_store):
    report = soar.solve(env=Corridor, store=create_store(*bodies), episodes=1, learning=False)
    assert (report.levels[0].moves, report.impasses) == (["right"] * 4, 0)


@pytest.mark.parametrize(
    "body", ["^name wait) --> (<s> ^operator <o> >)", "^name right) --> (<s> ^operator <o> -)"]
)
def test_experience_overrules_a_heuristic(body, create_store):
    store = create_store(f"{OPERATOR} (<o> {body}")
    assert soar.solve(env=Corridor, store=store, episodes=1).solved == 1
    report = soar.solve(env=Corridor, store=store, episodes=1, learning=False)
    assert (report.levels[0].moves, report.exceptions) == (["right"] * 4, 0)


def test_a_heuristic_shortens_learning(create_store):
    store = create_store(f"{OPERATOR} (<o> ^name left) --> (<s> ^operator <o> <)")
    guided, unguided = (soar.solve(env=Corridor, store=s, episodes=1) for s in (store, None))
    assert (guided.solved, guided.steps * 2 < unguided.steps) == (1, True)


@pytest.mark.parametrize(("name", "max_step_ratio"), [("right", 0.5), ("wait", 1.5)])
def test_a_positive_heuristic_guides_learning(name, max_step_ratio, create_store):
    """It does not match the start, so the agent must learn there."""
    store = create_store(f"{OPERATOR} (<i> ^x > 4) (<o> ^name {name}) --> (<s> ^operator <o> >)")
    guided, unguided = (soar.solve(env=Corridor, store=s, episodes=1) for s in (store, None))
    assert (guided.levels[0].moves, guided.impasses) == (["right"] * 4, 1)
    assert guided.steps < max_step_ratio * unguided.steps


def test_a_positive_heuristic_guides_learning_in_sokoban(create_store):
    store = create_store(f"{OPERATOR} (<o> ^gain 1) --> (<s> ^operator <o> >)")
    level = "8#|#6-#|#-$2-$-#|#2-@3-#|#6-#|#3-.-.#|#6-#|8#"
    guided, unguided = (soar.solve(level, s, frozen=True) for s in (store, None))
    assert (guided.solved, guided.impasses, guided.steps * 3 < unguided.steps) == (1, 1, True)


def test_a_heuristic_prefers_pushes(create_store):
    store = create_store(f"{OPERATOR} (<o> ^goal-ahead 1) --> (<s> ^operator <o> >)")
    level = "#######\n#     #\n# $ . #\n#    @#\n#######"
    assert soar.solve(level, store, learning=False).levels[0].moves.endswith("rr")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(state <s>) --> (<s> ^operator <o> + >) (<o> ^name jump)", "proposes an operator"),
        (f"{OPERATOR} --> (<s> ^operator <o> > 3)", "not a proposed operator"),
        (f"{OPERATOR} --> (<s> ^operator <o> = (cmd stats))", "calls 'cmd'"),
        (f"{OPERATOR} --> (<s> ^operator <o> >) (halt)", "calls 'halt'"),
    ],
)
def test_unsafe_heuristics_are_refused(body, message, create_store):
    with pytest.raises(rulepress.InputError, match=message):
        create_store(body)
