"""Dumps of Soar-RL agents, most of them printed by the real kernel."""

import random
import re

import numpy as np
import pytest
from helpers import list_states

import rulepress
from rulepress.productions.kernel import Soar

CORRIDOR = """
sp {propose (state <s> ^superstate nil ^io.input-link.step <t> ^dir <d>)
    --> (<s> ^operator <o> +) (<o> ^name move ^dir <d>)}
sp {dirs (state <s> ^superstate nil) --> (<s> ^dir left right)}
sp {act :i-support (state <s> ^operator.dir <d> ^io.output-link <out>) --> (<out> ^go <d>)}
sp {reward (state <s> ^reward-link <r> ^io.input-link.x 3) --> (<r> ^reward.value 1)}
gp {walk (state <s> ^operator <o> + ^io.input-link <i>) (<i> ^x [0 1 2 3 4 5 6 9] ^lamp [on off])
    (<o> ^name move ^dir [left right]) --> (<s> ^operator <o> = 0)}
"""


def write_dump(source, tmp_path, options="--full"):
    with Soar() as soar:
        soar.execute(source)
        soar.execute(f"output command-to-file {{{tmp_path / 'dump'}}} print --rl {options}")
    return tmp_path / "dump"


def get_q_values(table):
    return {
        (*state.values(), action): value
        for state, row in zip(list_states(table), table.q.tolist(), strict=True)
        for action, value in zip(table.actions, row, strict=True)
        if not np.isnan(value)
    }


@pytest.mark.parametrize("meta", ["on", "off"])
def test_what_an_agent_learned_becomes_rules(tmp_path, meta):
    choose, x = random.Random(0).choice, 0
    with Soar() as soar:
        soar.execute(f"decide set-random-seed 1\nrl --set learning on\nrl --set meta {meta}")
        soar.execute(f"decide indifferent-selection --epsilon-greedy\n{CORRIDOR}")
        soar.execute("decide indifferent-selection --epsilon 1")
        for step in range(6000):
            soar.set_inputs({"step": step, "x": x, "lamp": choose(["on", "off"])})
            x = min(6, max(0, x + {"left": -1, "right": 1}[soar.run_decision()["go"][0]]))
        soar.execute(f"output command-to-file {{{tmp_path / 'dump'}}} print --rl --full")
    table = rulepress.read(tmp_path / "dump")
    assert (table.states.names, table.actions) == (["lamp", "x"], ("left", "right"))
    assert (len(table), table.visited.sum(), table.zeros_known) == (16, 14, meta == "on")
    rules = rulepress.extract(table)
    chosen = rules.predict([{"x": x, "lamp": "on"} for x in (1, 2, 4, 5)])
    assert chosen.tolist() == ["right", "right", "left", "left"]


@pytest.mark.parametrize("options", ["--full", "--full --internal"])
def test_objects_of_one_attribute_are_distinguished(tmp_path, options):
    rule = """sp {{jug*{name}*{small}*{large}*{which}
        (state <s> ^name water-jug ^operator <o> + ^jug <j3> {{ <> <j3> <j5> }})
        (<j3> ^volume 3 ^contents {small}) (<j5> ^volume 5 ^contents {large})
        (<o> ^name {name} ^jug <j{which}>) --> (<s> ^operator <o> = {value})}}"""
    expected = {
        (small, large, f"{name}_{which}"): small - large / 4 + which + len(name)
        for small in (0, 3)
        for large in (0, 3, 5)
        for name, which in (("fill", 3), ("fill", 5), ("empty", 3))
    }
    source = "\n".join(
        rule.format(small=s, large=b, name=a[:-2], which=a[-1], value=value)
        for (s, b, a), value in expected.items()
    )
    table = rulepress.read(write_dump(source, tmp_path, options))
    assert table.states.names == ["jug_3.contents", "jug_5.contents"]
    assert get_q_values(table) == expected


def test_objects_with_nested_names(tmp_path):
    source = """gp {stack (state <s> ^operator <o> + ^on <p> { <> <p> <q> })
        (<p> ^upper.name lid ^lower.name [box floor]) (<q> ^upper.name box ^lower.name [lid floor])
        (<o> ^name put ^what.name [lid box] ^where.name floor) --> (<s> ^operator <o> = 1)}"""
    table = rulepress.read(write_dump(source, tmp_path))
    assert table.states.names == ["on_box.lower.name", "on_lid.lower.name"]
    assert (len(table), table.actions) == (4, ("box", "lid"))


def format_rules(*rows):
    return "\n".join(
        f"sp {{rule*{index} (state <s> ^operator <o> + {tests}) (<o> ^name {name})\n"
        f" --> (<s> ^operator <o> = {value})}}"
        for index, (tests, name, value) in enumerate(rows)
    )


def test_overlapping_rules_add_up(write):
    text = format_rules(
        ("^x 0", "a", 1), ("^x 1", "a", 2), ("^y << p q >>", "a", 10), ("^y q", "b", -1.5)
    )
    assert get_q_values(rulepress.read(write(text, "q.txt"))) == {
        (0, "p", "a"): 11, (0, "q", "a"): 11, (1, "p", "a"): 12, (1, "q", "a"): 12,
        (0, "q", "b"): -1.5, (1, "q", "b"): -1.5,
    }  # fmt: skip


def test_ranges_and_absences_are_categories(tmp_path):
    text = format_rules(("^v < 0 -^key", "a", 1), ("^v { >= 0 < 2.5 } ^key gold", "b", 2))
    assert get_q_values(rulepress.read(write_dump(text, tmp_path))) == {
        ("none", "< 0", "a"): 1,
        ("gold", ">= 0 and < 2.5", "b"): 2,
    }


def test_commands_in_a_dump_are_not_run(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "# saved\r\noutput log made\r\n" + format_rules(("^x 0", "a", 1)).replace("\n", "\r\n")
    assert get_q_values(rulepress.read(write(text, "agent.soar"))) == {(0, "a"): 1}
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_rules(("^x < 2", "a", 1), ("^x < 3", "a", 1)), "tests on 'x' overlap"),
        (
            format_rules(("^x 1", "a", 1), ("^x <v> ^y > <v>", "a", 1)),
            "line 3: 'rule.1' and the first",
        ),
        (format_rules(("^x 1", "a", 1), ("^x 1", "<any>", 1)), "which operator"),
        (format_rules(("^x 1", "a", 1))[:-9], "line 1: the production ends too early"),
        (CORRIDOR, "'gp' makes rules"),
        ("sp {a (state <s>) --> (<s> ^b c)}", "no production here gives"),
    ],
)
def test_unrepresentable_rules_are_rejected(write, text, message):
    with pytest.raises(rulepress.InputError, match=message):
        rulepress.read(write(text))


def test_a_list_of_names_asks_for_the_full_rules(tmp_path):
    with pytest.raises(rulepress.InputError, match="print --rl --full"):
        rulepress.read(write_dump(CORRIDOR, tmp_path, ""))


ATTRIBUTE_TESTS = [
    "", "^x <v>", "^x", "-^x", "^x none", "^x p", "^x <> p", "^x <> q", "^x << p q >>", "-^x p",
    "^x { <> p <> none }", "^x other",
]  # fmt: skip


@pytest.mark.parametrize("seed", range(40))
def test_values_match_the_kernel(seed, tmp_path):
    rng = random.Random(seed)
    tests = rng.sample(ATTRIBUTE_TESTS, rng.randint(2, 4))
    prefix = rng.choice(["^io.input-link <i>) (<i> ^on 1 {}", "{}"])
    rows = [
        (
            prefix.format(test if "<i>" in prefix else test.replace("^x", "^io.input-link.x")),
            "a",
            2**index,
        )
        for index, test in enumerate(tests)
    ]
    source = format_rules(*rows)
    table = rulepress.read(write_dump(source, tmp_path))
    constants = {word for test in tests for word in test.split()} & {"p", "q", "none", "other"}
    with Soar() as soar:
        soar.execute(source)
        soar.execute("sp {a (state <s> ^superstate nil) --> (<s> ^operator <o>) (<o> ^name a)}")
        soar.execute(
            "sp {b (state <s> ^operator <o> +) --> (<s> ^operator <o> -)}\nsoar wait-snc on"
        )
        for state, (value,) in zip(list_states(table), table.q.tolist(), strict=True):
            level = state["x"]
            is_absent = level not in constants and level.startswith("none")
            soar.set_inputs({"on": 1} if is_absent else {"on": 1, "x": level})
            soar.run_decision()
            preferences = re.findall(r"= +([\d.]+)", soar.execute("preferences s1 operator"))
            assert np.nan_to_num(value) == sum(map(float, preferences)), (tests, level)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("^key <k>", "-^key", {("yes", "a"): 1, ("none", "a"): 2}),
        ("^x none", "-^x", {("none", "a"): 1, ("none_2", "a"): 2}),
        ("^x <> p", "^x <> q", {("q", "a"): 1, ("p", "a"): 2, ("other", "a"): 3}),
        ("^x < 0", "-^x", {("< 0", "a"): 1, ("none", "a"): 2}),
        (
            "^door.open yes",
            "-^door",
            {("yes", "yes", "a"): 1, ("none", "yes", "a"): 2, ("none", "other", "a"): 2},
        ),
    ],
)
def test_presence_absence_and_inequality(tmp_path, first, second, expected):
    source = format_rules((first, "a", 1), (second, "a", 2))
    assert get_q_values(rulepress.read(write_dump(source, tmp_path))) == expected


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("^x <v> ^y > <v> ^z 1", "^x <v> ^y < <v> ^z 2", "differ by"),
        ("^z 1 -^x > 1 < 5", "^z 2 -^x < 1 > 5", "differ by"),
        ("^z 1 ^y <v> -^x <v>", "^z 2 ^y <v> -^x", "differ by"),
        ("^x 1", "^x 1.0", "as an integer and as a float"),
    ],
)
def test_tests_that_no_column_distinguishes_are_rejected(write, first, second, message):
    with pytest.raises(rulepress.InputError, match=message):
        rulepress.read(write(format_rules((first, "a", 1), (second, "a", 2))))


def test_corrupt_template_rules_are_skipped(write):
    """The last rule is as the kernel generates it after `soar init`."""
    text = format_rules(("^robot.x 0", "a", 0.5), ("^robot.x 1", "b", 0.25)) + (
        "\nsp {rl*value*3 (state <r1> ^robot <o1> ^operator <o1> +) (<o1> ^x 2 ^name a)"
        " --> (<r1> ^operator <o1> = 0)}"
    )
    table = rulepress.read(write(text))
    assert get_q_values(table) == {(0, "a"): 0.5, (1, "b"): 0.25}
    assert "skipped 1 never-updated rule" in table.notes[-1]
