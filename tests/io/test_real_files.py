"""The collected real files, against their expected answers."""

import csv
import json
import re

import numpy as np
import pytest
from helpers import get_best_actions

import rulepress

ACTIONS = ["up", "down", "left", "right"]


def test_every_layout_of_the_small_table(shared):
    directory, expected = shared / "qtables/layouts", {}
    for row in csv.DictReader((directory / "expected_actions.csv").read_text().splitlines()):
        expected.setdefault((int(row["row"]), int(row["col"])), set()).add(row["action"])
    for path in sorted(set(directory.iterdir()) - {directory / "lfs_pointer.pkl"}):
        found = {
            state if len(state) == 2 else divmod(state[0], 5): {
                ACTIONS[a] if isinstance(a, int) else a for a in best
            }
            for state, best in get_best_actions(rulepress.read(path)).items()
        }
        assert found.keys() == expected.keys(), path
        assert all(
            found[s] <= best if "chart" in path.name else found[s] == best
            for s, best in expected.items()
        ), path


def test_real_q_tables(shared):
    for expected in json.loads((shared / "qtables/real/expected.json").read_text()):
        shape = "14,20,20,2" if expected["file"] == "flappy_text_named_npy.npy" else None
        legal = "cell[action] == 0" if "masks them" in expected["unvisited"] else None
        table = rulepress.read(shared / "qtables/real" / expected["file"], shape=shape, legal=legal)
        sizes = len(table), len(table.actions), np.count_nonzero(~table.visited)
        assert sizes == (expected["n_states"], expected["n_actions"], expected["all_zero_rows"])
        best = get_best_actions(table)
        for sample in expected["samples"]:
            key = str(sample["state"])
            state = (
                tuple(key.replace("|", ""))
                if "|" in key
                else tuple(map(int, re.findall(r"-?\d+", key)))
            )
            assert best[state] == set(sample["greedy"]), expected["file"]


def test_no_occupied_square_is_played(shared):
    path = shared / "qtables/real/tictactoe_list_string_headerless.csv"
    with pytest.raises(rulepress.InputError, match="zeros='untried'"):
        rulepress.extract(path)
    rules = rulepress.extract(path, legal="cell[action] == 0", effort="low")
    boards = np.random.default_rng(0).integers(3, size=(2000, 9))
    boards = boards[~boards.all(axis=1)]
    assert not boards[np.arange(len(boards)), rules.predict(boards)].any()
    assert rulepress.verify(rules, path).checked == 4206
    assert rulepress.verify(rules, path).exact


@pytest.mark.parametrize("name", ["cartpole.scs", "wlan0.prism", "consensus.storm.json.gz"])
def test_native_dumps_equal_their_tables(shared, name):
    native = rulepress.read(shared / "controllers/native" / name)
    tabular = rulepress.read(shared / "controllers" / f"{name.partition('.')[0]}.csv.gz")
    assert native.features == tabular.features
    assert get_best_actions(native) == get_best_actions(tabular)
