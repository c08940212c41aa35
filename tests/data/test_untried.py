"""Untried and illegal actions, and experience logs."""

import re

import numpy as np
import pytest
from helpers import get_best_actions, list_states, load_python_export

import rulepress
from rulepress.rules.loader import parse_rules

Q = np.array([[0, -1.2345], [2.3456, 0], [0, -0.5678], [0, 0]])
COUNTS = np.array([[0, 3], [4, 0], [2, 2], [1, 0]])
COUNTED = {(0,): {1}, (1,): {0}, (2,): {0}, (3,): {0}}


def test_zeros_that_beat_learned_values_are_ambiguous(cli, tmp_path):
    np.save(tmp_path / "q.npy", Q)
    result = cli("extract", tmp_path / "q.npy")
    assert result.code == 2
    assert "in 2 of 3 visited states" in result.err
    assert "--zeros untried or --zeros learned" in result.err
    assert rulepress.extract(Q, zeros="learned").predict([0, 1, 2]).tolist() == [0, 0, 0]
    assert rulepress.extract(Q, zeros="untried").predict([0, 1, 2]).tolist() == [1, 0, 1]
    assert rulepress.extract(np.round(Q * 4) / 4).predict([0, 1, 2]).tolist() == [0, 0, 0]


def test_visits_and_masks_from_every_source(write, tmp_path):
    np.savez(tmp_path / "both.npz", q=Q, visits=COUNTS)
    np.save(tmp_path / "n.npy", COUNTS)
    long = "s,action,q,n\n" + "".join(
        f"{s},{a},{Q[s, a]},{COUNTS[s, a]}\n" for s, a in np.ndindex(4, 2)
    )
    wide = "s,q_0,q_1,visits_0,visits_1\n" + "".join(
        f"{s},{Q[s, 0]},{Q[s, 1]},{COUNTS[s, 0]},{COUNTS[s, 1]}\n" for s in range(4)
    )
    for table in (
        rulepress.read(Q, visits=COUNTS),
        rulepress.read(Q, visits=tmp_path / "n.npy"),
        rulepress.read(
            dict(enumerate(Q)), visits={(s, a): n for (s, a), n in np.ndenumerate(COUNTS) if n}
        ),
        rulepress.read(tmp_path / "both.npz"),
        rulepress.read(write(long)),
        rulepress.read(write(wide)),
    ):
        assert get_best_actions(table) == COUNTED
        assert table.weights.tolist() == [3, 4, 4, 1]
        assert rulepress.extract(table).predict(range(4)).tolist() == [1, 0, 0, 0]
    assert rulepress.extract(Q, mask=COUNTS > 0).predict(range(4)).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_rules": 2},
        {"permissive": True},
        {"method": "patterns"},
        {"method": "associations"},
    ],
)
def test_legality_is_saved_and_exported(options):
    boards, random = list(np.ndindex(3, 3, 3, 3)), np.random.default_rng(0)
    q = {
        board: (np.array(board) == 0) * (-np.arange(1, 5) - random.random(4) * 1.2)
        for board in boards[::2]
    }
    rules = parse_rules(str(rulepress.extract(q, legal="cell[action] == 0", **options)))
    states = [dict(zip(["x0", "x1", "x2", "x3"], board, strict=True)) for board in boards]
    chosen = rules.predict(states).tolist()
    assert chosen == list(map(load_python_export(rules)["act"], states))
    for board, choice in zip(boards, chosen, strict=True):
        assert choice is None or not any(np.take(board, choice).flat)
        assert (choice is None) == all(board) or options.get("method") == "associations"
    assert (
        rulepress.verify(rules, q).wrong == 0
        or "max_rules" in options
        or options["method"] == "patterns"
    )
    assert "undecided" in rules.explain(states[-1])


def test_a_log_of_returns_gives_their_means(write):
    table = rulepress.read(
        write("episode,x,action,reward,return\n0,0,a,9,1\n0,1,a,0,-4\n1,0,a,0,3\n1,0,b,0,1.5\n")
    )
    assert table.states.names == ["x"]
    np.testing.assert_array_equal(table.q, [[2, 1.5], [-4, np.nan]])
    assert table.visits.tolist() == [[2, 1], [1, 0]]


@pytest.mark.parametrize(
    "text",
    [
        "state,action,reward,next_state,done\n0,go,0,1,False\n0,go,0,0,False\n0,quit,1,0,True\n1,go,10,,True\n",
        's,a,r,s2,terminated\n"(0,)",go,0,"(1,)",0\n"(0,)",go,0,"(0,)",0\n"(0,)",quit,1,None,1\n"(1,)",go,10,None,1\n',
    ],
)
def test_a_log_of_transitions_is_solved(write, text):
    table = rulepress.read(write(text), discount=0.5)
    # Q(0, go) = 0.5 * (10 + Q(0, go)) / 2
    np.testing.assert_allclose(table.q, [[10 / 3, 1], [10, np.nan]])
    assert [list(state.values()) for state in list_states(table)] == [[0], [1]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,action,reward,next_x\n0,a,1,1\n", {}, "does not say where episodes end"),
        ("x,y,action,reward,next_x,done\n0,0,a,1,1,1\n", {}, "no next value for 'y'"),
        ("x,action,reward,next_x,done\n0,a,1,0,0\n", {"discount": 2}, "from 0 up to 1"),
        ("x,up,down\n0,1,2\n", {"legal": "y > 0"}, "legal: unknown feature 'y'"),
        ("x,up,down\n0,1,2\n", {"legal": "x > 0"}, "leaves no action in any state"),
        ("x,up,down\n0,1,2\n", {"legal": "cell[action] == 0"}, "has an index outside 0 to 0"),
        ("x,up,down\n0,1,2\n", {"zeros": "maybe"}, "must be one of learned, untried"),
    ],
)
def test_bad_input(write, text, options, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.read(write(text), **options)
