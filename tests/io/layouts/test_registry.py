"""Each layout needs evidence. An ambiguous table is refused with the option that resolves it."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import get_best_actions

import rulepress

AB = {(0,): {"b"}, (1,): {"a"}}
NUMBERED = {(0,): {1}, (1,): {0}}
GRID = [(x, y) for x in range(4) for y in range(4)]


def format_rows(header, create_row):
    return "\n".join([header, *(",".join(map(str, create_row(*s))) for s in GRID)]).lstrip()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,Cost(a),Cost(b)\n0,2.5,1.5\n1,1.5,inf\n", AB),
        ("x,a_cost,b_cost\n0,2,1\n1,1,2\n", AB),
        ("x,action,ExpectedCost\n0,a,2\n0,b,1\n1,a,1\n1,b,2\n", AB),
        ("x,action,cost\n0,a,2\n0,b,1\n1,a,1\n1,b,2\n", AB),
        ("x,action,probability\n0,a,.2\n0,b,.8\n1,a,1\n", AB),
        ("Q Value,Action,x\n1,a,0\n2,b,0\n2,a,1\n1,b,1\n", AB),
        ("x,action,reward,next_x,q\n0,a,0,1,1\n0,b,0,0,2\n1,a,0,1,2\n1,b,0,0,1\n", AB),
        ("q_a,q_b,x\n1.5,2.5,0\n2.5,1.5,1\n", AB),
        ("q_a,x,q_b\n1,0,2\n2,1,1\n", AB),
        ("x,q_a,q_b,updated\n0,1.5,2.5,monday\n1,2.5,1.5,monday\n", AB),
        ("x,q_a,q_b\n0,?,-2.5\n1,-2.5,--\n", AB),
        ("x,q_a,q_b\n0,tensor(1.5),tensor(2.)\n1,np.float32(2.5),np.float64(nan)\n", AB),
        ("x,q\n0,\"{'a': np.float64(1.5), 'b': 2}\"\n1,\"{'a': 0.5}\"\n", AB),
        ("action,s0,s1\na,1.5,2.5\nb,2.5,1.5\n", {("s0",): {"b"}, ("s1",): {"a"}}),
        ("Action,0,1\na,1.5,2.5\nb,2.5,1.5\n", AB),
        ("state,values\n0,[1. 2.]\n1,[2. 1.]\n", NUMBERED),
        ('x,q\n0,"tensor([1.5, 2.5])"\n1,"array([2.5, 1.5], dtype=float32)"\n', NUMBERED),
        ("state,up,down\n0,1.5,2.5\n1,2.5,1.5\nterminal,0,0\n", {(0,): {"down"}, (1,): {"up"}}),
        (
            "x,action_gas,action_wheel\n0,on,left\n1,off,left\n",
            {(0,): {"on|left"}, (1,): {"off|left"}},
        ),
        ("x,cost_to_go_a,cost_to_go_b\n0,2,1\n1,1,2\n", AB),
        ("x,action,action_name\n0,1,b\n1,0,a\n", AB),
        ("seen,x,action\n2026-01-01 10:00:00,0,b\n2026-01-01 10:00:01,1,a\n", AB),
        ("cost,action\n0,b\n1,a\n", AB),
        ("step,x,action\n0,0,a\n1,0,b\n", {(0, 0): {"a"}, (1, 0): {"b"}}),
        ("piece,next_piece,h,action\n0,1,0,a\n0,0,0,b\n", {(0, 1, 0): {"a"}, (0, 0, 0): {"b"}}),
        ("state,q_a,q_b\n0|dry,1,2\n1|wet,2,1\n", {(0, "dry"): {"b"}, (1, "wet"): {"a"}}),
        ("x,action\n0011,a\n011,b\n11,c\n", {("0011",): {"a"}, ("011",): {"b"}, ("11",): {"c"}}),
        ("x,action\n1.1,a\n1.10,b\n", {("1.1",): {"a"}, ("1.10",): {"b"}}),
        ("x,action\n1.1,a\n1.10,a\n2,b\n", {(1.1,): {"a"}, (2,): {"b"}}),
        ("x,action\nabc,a\nABC,b\n", {("abc",): {"a"}, ("ABC",): {"b"}}),
        ("x,q_a,q_b\nabc,2,1\nABC,1,2\n", {("abc",): {"a"}, ("ABC",): {"b"}}),
        ("x,action\n0,bxc4\n1,Bxc4\n", {(0,): {"bxc4"}, (1,): {"Bxc4"}}),
        ("x,q_a,q_b\n0,2000000.5,2000001\n1,-1e9,-1000000000.5\n", AB),
    ],
)
def test_layouts_with_evidence(write, text, expected):
    assert get_best_actions(rulepress.read(write(text))) == expected


SUM_POLICY = {(x, y): {(x + y) % 3} for x, y in GRID}
JOINT_POLICY = {(x, y): {f"{x % 2}|{y % 3 - 1}"} for x, y in GRID}
MATRIX = "".join(f"{x},{','.join(str((x + y) % 3) for y in range(4))}\n" for x in range(4))
SCORED = "".join(f"{x},{a},{(x + a) % 3}\n" for x in range(4) for a in range(3))
SCORED_BEST = {(x,): {(2 - x) % 3} for x in range(4)}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("stock,0,1,2,3\n" + MATRIX, {"layout": "chart"}, SUM_POLICY),
        (",0,1,2,3\n" + MATRIX, {"layout": "chart"}, SUM_POLICY),
        ("stock,d=0,d=1,d=2,d=3\n" + MATRIX, {"layout": "chart"}, SUM_POLICY),
        *(
            (
                format_rows(header, lambda x, y: (x, y, x % 2, y % 3 - 1)),
                {"action_column": names},
                JOINT_POLICY,
            )
            for header, names in [
                ("x,y,fan,flap", "fan,flap"),
                ("x,y,u1,u2", "u1,u2"),
                ("x,y,action_0,action_1", "action_0,action_1"),
                ("", "3,4"),
            ]
        ),
        ("".join(line[2:] for line in MATRIX.splitlines(True)), {"layout": "chart"}, SUM_POLICY),
        ("x,J_a,J_b\n0,2.5,1.5\n1,1.5,2.5\n", {"minimize": True}, {(0,): {"J_b"}, (1,): {"J_a"}}),
        ("x,action,points\n" + SCORED, {"value_column": "points"}, SCORED_BEST),
        (
            "x,gain,action\n"
            + "".join(f"{x},{x + (x + a) % 3 / 7},{a}\n" for x in range(4) for a in range(3)),
            {"value_column": "gain"},
            SCORED_BEST,
        ),
        (
            "action,sun,rain\na,1.5,2.5\nb,2.5,1.5\n",
            {"layout": "transposed"},
            {("sun",): {"b"}, ("rain",): {"a"}},
        ),
        ("x,action\n0,b\n1,a\n?,a\n", {"missing_values": "?"}, AB),
        ("x,q_a,q_b\n0,ERR,-2.5\n1,-2.5,ERR\n", {"missing_values": "ERR"}, AB),
    ],
)
def test_an_ambiguous_table_names_the_option(write, text, options, expected):
    with pytest.raises(rulepress.InputError, match=next(iter(options))):
        rulepress.read(write(text))
    assert get_best_actions(rulepress.read(write(text), **options)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,action\nabc,a\nabc,b\nABC,c\n", "could be one value or two"),
        ("state,q_a,q_b\n[0 0 ... 0 1],1,2\n[0 1 ... 0 1],2,1\n", "abbreviated"),
    ],
)
def test_lost_distinctions_are_refused(write, text, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.read(write(text))


def test_minimize_applies_to_every_container():
    costs = np.array([[2.0, 1.0], [1.0, np.inf]])
    nested = {state: dict(enumerate(row)) for state, row in enumerate(costs)}
    for source in (costs, dict(enumerate(costs)), nested, pd.DataFrame(costs).add_prefix("q_")):
        assert get_best_actions(rulepress.read(source, minimize=True)) == NUMBERED


def test_members_beside_a_matrix_give_its_states_and_direction():
    content = {
        "states": np.array([[1], [0]]),
        "costs": np.array([[1.5, 2.5], [2.5, 1.5]]),
        "gamma": 0.9,
    }
    assert get_best_actions(rulepress.read(content, key="costs")) == NUMBERED


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (
            format_rows("x,y,left_motor,right_motor", lambda x, y: (x, y, x / 3, y / 7)),
            "action_column",
        ),
        (format_rows("x,y,kp,ki", lambda x, y: (x, y, x / 3, y * 70.5)), "action_column"),
        (format_rows("x,y,brine,lime", lambda x, y: (x, y, x / 3, y / 7)), "action_column"),
        (format_rows("x,y,v,action", lambda x, y: (x, y, x / 3 - y, y % 2)), "ignore_columns"),
        (format_rows("episode,x,up,down", lambda x, y: (x, y, x / 3, y / 7)), "snapshots"),
        (
            "\n".join(" ".join(map(str, row)) for row in np.arange(60).reshape(3, 20) / 7),
            "transposed",
        ),
        (format_rows("x,y,action,visits", lambda x, y: (x, y, x % 2, x * y)), "state_columns"),
        (format_rows("x,score,action", lambda x, y: (x, y // 2, y % 2)), "value_column"),
        (pd.DataFrame(np.arange(36).reshape(3, 12) / 7).to_csv(), "transposed"),
        (pd.DataFrame(np.arange(36).reshape(6, 6) * 5).rename_axis("stock").to_csv(), "chart"),
    ],
)
def test_lookalikes_are_not_read_by_default(write, text, option):
    with pytest.raises(rulepress.InputError, match=option):
        rulepress.read(write(text))


def test_masked_entries_are_missing():
    q = np.ma.array([[9.0, 1.0], [1.0, 9.0]], mask=[[True, False], [False, True]])
    for table in (rulepress.read(q), rulepress.read(dict(enumerate(q))), rulepress.Table.from_q(q)):
        assert get_best_actions(table) == NUMBERED


def test_an_integer_array_may_be_a_policy():
    policy = np.add.outer(range(4), range(4)) % 3
    for array in (policy, policy + 1.0):
        with pytest.raises(rulepress.InputError, match="entries='actions'"):
            rulepress.read(array)
    assert get_best_actions(rulepress.read(policy, entries="actions")) == SUM_POLICY


def test_an_array_with_a_short_first_axis_may_be_transposed():
    q = np.random.default_rng(0).normal(size=(3, 40))
    with pytest.raises(rulepress.InputError, match="transposed=True"):
        rulepress.read(q)
    assert [rulepress.read(q, transposed=flag).q.shape for flag in (True, False)] == [
        (40, 3),
        (3, 40),
    ]


def test_integral_floats_stay_floats(write):
    frame = pd.DataFrame(
        {"x": [10.0, 20.0, 40.0], "n": [1, 2, 3], "flag": [0.0, 1.0, 1.0], "action": list("aab")}
    )
    for source in (frame, write(frame.to_csv(index=False))):
        assert [f.kind for f in rulepress.read(source).features] == ["float", "int", "int"]
    assert (
        rulepress.read(write("0.0,1.5,2.5\n1.0,2.5,1.5\n2.0,1.5,0.5\n")).features[0].kind == "int"
    )


def test_strings_and_float32_in_memory():
    frame = pd.DataFrame({"code": ["07", "7"], "action": np.array([0.1, 0.7], np.float32)})
    assert get_best_actions(rulepress.read(frame)) == {("07",): {0.1}, ("7",): {0.7}}


@pytest.mark.parametrize(("value", "full_rows"), [(10, 3), (0.5, 1), (9999, 0), (1, 0)])
def test_an_initial_value_is_not_taken_as_learned(value, full_rows):
    q = -np.random.default_rng(0).random((20, 3))
    is_untried = np.eye(20, 3) + (value == 1) * np.eye(20, 3, -3) == 1
    learned = np.where(is_untried, -np.inf, q)[: 20 - full_rows]
    q[is_untried] = q[20 - full_rows :] = value
    with pytest.raises(rulepress.InputError, match=f"initial_value={value}"):
        rulepress.extract(q)
    expected = {(state,): {int(row.argmax())} for state, row in enumerate(learned)}
    assert get_best_actions(rulepress.read(q, initial_value=value)) == expected


def test_a_sparse_table_is_inspected_without_a_dense_array(monkeypatch):
    frame = pd.DataFrame({"x": np.arange(600) // 2, "action": np.arange(600) % 400, "value": 1.5})
    expected = rulepress.inspect(frame, zeros="learned")
    monkeypatch.setattr(rulepress._utils.limits, "MAX_CELLS", 10_000)
    assert rulepress.inspect(frame) == expected
    assert (expected.ties, expected.missing) == (300, 300 * 400 - 600)


def test_rules_for_a_very_sparse_table_need_no_dense_values(monkeypatch):
    rows = np.arange(600)
    frame = pd.DataFrame({"x": rows // 2, "action": rows % 300, "value": 1.5 + rows % 2})
    monkeypatch.setattr(rulepress.data.table, "MIN_SPARSE_CELLS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(rulepress.Table, "to_dense", lambda _: pytest.fail("q was allocated"))
        rules = rulepress.extract(frame, effort="low")
    assert rulepress.verify(rules, frame).exact
