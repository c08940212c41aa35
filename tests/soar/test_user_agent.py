"""`soar learn`, and the export of rules from a dump, on small Soar-RL agents."""

import json
import re
from pathlib import Path

import pytest

import rulepress
from rulepress import soar
from rulepress.productions.kernel import Soar
from rulepress.productions.parser import parse_productions

CORRIDOR = (Path(__file__).parents[2] / "examples/corridor.soar").read_text()
# Each parcel must go into the bin of its color. The RL rules come from a template.
PARCELS = """
rl --set learning on
sp {propose*init (state <s> ^superstate nil -^name) --> (<s> ^operator.name init)}
sp {apply*init (state <s> ^operator.name init) -->
    (<s> ^name depot ^parcel <p> <q> <r> ^bin <a> <b> <c>)
    (<p> ^label first ^color COLOR1) (<q> ^label second ^color COLOR2) (<r> ^label third ^color COLOR3)
    (<a> ^color COLOR1) (<b> ^color COLOR2) (<c> ^color COLOR3)}
sp {propose*put (state <s> ^parcel <p> ^bin <b>) (<p> -^in)
    --> (<s> ^operator <o>) (<o> ^name put ^item <p> ^target <b>)}
sp {apply*put (state <s> ^operator <o>) (<o> ^item <p> ^target <b>) --> (<p> ^in <b>)}
sp {unsorted (state <s> ^parcel <p>) (<p> ^color <c> ^in.color <> <c>) --> (<s> ^unsorted <p>)}
sp {finish (state <s> ^name depot) -{(<s> ^parcel <p>) (<p> -^in)} --> (<s> ^finished true)}
sp {succeed (state <s> ^finished true -^unsorted ^reward-link <r>) --> (<r> ^reward.value 1) (halt)}
sp {fail (state <s> ^finished true ^unsorted) --> (halt)}
sp {value :template (state <s> ^operator <o> +) (<o> ^item.label <l> ^target.color <c>)
    -(<s> ^parcel.in.label absent) --> (<s> ^operator <o> = 0)}
"""


def create_parcel_agent(*colors):
    return (
        PARCELS.replace("COLOR1", colors[0])
        .replace("COLOR2", colors[1])
        .replace("COLOR3", colors[2])
    )


def run_agent(*sources):
    """Return whether the agent halts, its decision count, and its state."""
    with Soar() as agent:
        for source in sources:
            agent.execute(source)
        assert not agent.execute("print --rl").strip()
        agent.execute("run 100")
        return agent.has_halted, agent.decision_count, agent.execute("print S1")


def test_the_command_replaces_the_rl_rules(cli, tmp_path):
    (directory := tmp_path / "my {agents}").mkdir()
    (directory / "main.soar").write_text("source corridor.soar\n")
    (directory / "corridor.soar").write_text(CORRIDOR)
    result = cli("soar", "learn", directory / "main.soar", "-o", tmp_path / "policy.soar", "--json")
    summary = json.loads(result.out)
    assert (summary["rl_rules"], summary["productions"], "runs its commands" in result.err) == (
        20,
        2,
        True,
    )
    assert summary["replayed"]["mean_decisions"] == 6 < summary["untrained"]["mean_decisions"]
    assert run_agent(CORRIDOR, (tmp_path / "policy.soar").read_text())[:2] == (True, 6)
    result = cli("soar", "learn", directory / "main.soar", "-o", directory / "corridor.soar")
    assert (result.code, (directory / "corridor.soar").read_text()) == (2, CORRIDOR)


def test_rules_have_variables_and_transfer_to_other_objects(write):
    policy = soar.learn(write(create_parcel_agent("red", "green", "blue"), "agent.soar"))
    assert policy.productions == len(parse_productions(policy.source)) == 2
    has_halted, decision_count, state = run_agent(
        create_parcel_agent("cyan", "pink", "gray"), policy.source
    )
    assert (has_halted, decision_count, "^unsorted" in state) == (True, 4, False)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (CORRIDOR.replace("(halt)", ""), {"max_decisions": 300}, "never halts"),
        (CORRIDOR.replace("^name corridor ^position 1", "^name corridor"), {}, "state no-change"),
        (CORRIDOR.partition("gp {")[0], {}, "no RL rules"),
        (
            CORRIDOR.replace("^position > 0)", "^position > 0"),
            {},
            r"could not source.*propose\*left",
        ),
        (CORRIDOR.replace("(halt)", "") + "run\n", {"timeout": 1}, "took over 1 s"),
    ],
    ids=["no halt", "impasse", "no RL rules", "syntax", "timeout"],
)
def test_an_unusable_agent_gets_its_cause(source, options, message, write, tmp_path):
    with pytest.raises(rulepress.InputError, match=message):
        soar.learn(write(source, "agent.soar"), tmp_path / "policy.soar", **options)
    assert not (tmp_path / "policy.soar").exists()


# Running is faster than walking, but on ice it usually ends in a fall. Moves fail at random.
LEDGE = """
sp {propose*init (state <s> ^superstate nil -^name) --> (<s> ^operator.name init)}
sp {apply*init (state <s> ^operator.name init) --> (<s> ^name ledge ^position 0 ^clock 0)}
sp {propose*move (state <s> ^clock <t>) --> (<s> ^operator <a> <b>)
    (<a> ^name walk ^step 1 ^roll (rand-int 9)) (<b> ^name run ^step 2 ^roll (rand-int 9))}
sp {ice (state <s> ^position << 2 3 >>) --> (<s> ^ice yes)}
sp {tick (state <s> ^operator.step ^clock <t>) --> (<s> ^clock <t> - (+ <t> 1))}
sp {move (state <s> ^operator <o> ^position <x>) (<o> ^step <d> ^roll > 1)
    --> (<s> ^position <x> - (+ <x> <d>))}
sp {fall (state <s> ^operator <o> ^ice) (<o> ^name run ^roll < 8) --> (<s> ^fallen yes)}
sp {win (state <s> ^position >= 8 ^reward-link <r>) --> (<r> ^reward.value 10) (halt)}
sp {lose (state <s> ^fallen ^reward-link <r>) --> (<r> ^reward.value -10) (halt)}
gp {value (state <s> ^position [0 1 2 3 4 5 6 7] ^operator <o> +) (<o> ^name [walk run])
    --> (<s> ^operator <o> = 0)}
"""


def test_a_stochastic_agent_gets_rules_over_its_elaborations(write):
    policy = soar.learn(write(LEDGE, "agent.soar"))
    assert (policy.productions <= 3, "^ice" in policy.source) == (True, True)
    assert policy.replayed.mean_return > 4 > 3 > policy.untrained.mean_return


def test_rules_from_a_dump_replace_the_rl_rules(write, tmp_path):
    dump = "\n".join(
        f"sp {{value*{x}*{step + 1} (state <s> ^name corridor ^position {x} ^operator <o> +)"
        f" (<o> ^name move ^step {step}) --> (<s> ^operator <o> = {10 - abs(x + step - 6)})}}"
        for x in range(10)
        for step in (-1, 1)
    )
    rulepress.extract(write(dump, "dump.soar"), output=tmp_path / "agent.rules")
    source = rulepress.export(tmp_path / "agent.rules", "soar")
    assert "input-link" not in source
    assert run_agent(CORRIDOR, source)[:2] == (True, 6)
    assert run_agent(CORRIDOR.replace("^position 1", "^position 9"), source)[:2] == (True, 4)


def test_a_dump_with_objects_absence_and_ranges(write):
    states = {"^position < 6": 1, "^position >= 6": -1}
    dump = "\n".join(
        f"sp {{value*{index}*{step + 1}*{len(lock)} (state <s> {test} ^door <a> <b> ^operator <o> +)"
        f" (<a> ^side east {lock}) (<b> ^side west ^width 2)"
        f" (<o> ^step {step}) --> (<s> ^operator <o> = {1 + (step * sign == best)})}}"
        for index, (test, best) in enumerate(states.items())
        for lock, sign in (("-^lock", 1), ("^lock <l>", -1))
        for step in (-1, 1)
    )
    source = rulepress.export(rulepress.extract(write(dump, "dump.soar")), "soar")
    doors = (
        "sp {doors (state <s> ^name) --> (<s> ^door <a> <b>)"
        " (<a> ^side east LOCK) (<b> ^side west ^width 2)}"
    )
    assert re.search(r"\(<door_east> \^side east", source)
    assert run_agent(CORRIDOR, doors.replace("LOCK", ""), source)[:2] == (True, 6)
    assert not run_agent(CORRIDOR, doors.replace("LOCK", "^lock steel"), source)[0]


def test_a_dump_from_a_template_leaves_no_tie_in_other_states(write):
    dump = "\n".join(
        f"sp {{rl*value*{x}{step + 1} (state <s> ^name corridor ^goal 6 ^position {x} ^operator <o> +)"
        f" (<o> ^name move ^step {step}) --> (<s> ^operator <o> = {2.0 + step})}}"
        for x in range(6)
        for step in (-1, 1)
    )
    source = rulepress.export(rulepress.extract(write(dump, "dump.soar")), "soar")
    other_goal = "decide set-random-seed 1\n" + CORRIDOR.replace("^goal 6", "^goal 0")
    assert run_agent(CORRIDOR, source)[:2] == (True, 6)
    assert run_agent(other_goal, source)[0]


def test_a_recorded_condition_cannot_become_a_command(write):
    text = (
        "rulepress 2\nsoar scope='(<s> ^a 1) --> }\\nexit\\nsp {b (state <s>)', "
        "features={}, operators={'a': ''}\n"
        "feature x: int\nactions a\nelse a\n"
    )
    assert "exit" not in rulepress.export(write(text, "a.rules"), "soar")
    with pytest.raises(rulepress.InputError, match="no entry 'x'"):
        rulepress.export(
            write(text.replace("else a", "if x > 0 then a\nelse a"), "b.rules"), "soar"
        )
