"""Every kind of file gives the same table, and what cannot be read is refused by its cause."""

import functools
import gzip
import io
import json
import os
import pickle
import re
import resource
import subprocess
import sys
import zipfile
from collections import OrderedDict, defaultdict, namedtuple

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import get_best_actions
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress._utils import limits

Q = np.random.default_rng(0).normal(size=(3, 4, 3))
BEST = {state: {int(Q[state].argmax())} for state in np.ndindex(3, 4)}
ROWS = {state: Q[state] for state in BEST}
LISTS = {state: Q[state].tolist() for state in BEST}
ACTIONS = ["left", "stay", "right"]
FRAME = pd.DataFrame([[*state, *row] for state, row in LISTS.items()], columns=["x", "y", *ACTIONS])
INDEXED = FRAME.set_index(FRAME.apply(lambda r: f"({r.x:.0f}, {r.y:.0f})", axis=1))[ACTIONS]


Position = namedtuple("Position", "x y")


def create_row():
    raise AssertionError("the author's function was run")


def save_to_bytes(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def format_keyed_json(format_key):
    return json.dumps({format_key(*state): row for state, row in LISTS.items()})


def get_best_action_indices(table):
    order = {name: index for index, name in enumerate(ACTIONS)}
    return {
        state: {order.get(action, action) for action in best}
        for state, best in get_best_actions(table).items()
    }


FILES = {
    "npy": save_to_bytes(np.save, Q),
    "npy, Fortran order": save_to_bytes(np.save, np.asfortranarray(Q.astype(">f4"))),
    "npy of a dict": save_to_bytes(np.save, ROWS),
    "npy of records": save_to_bytes(np.save, FRAME.to_records(index=False)),
    "npz": save_to_bytes(np.savez_compressed, Q),
    "npz with settings": save_to_bytes(np.savez, policy_q=Q, gamma=0.9, rewards=np.arange(500.0)),
    "xlsx": save_to_bytes(lambda file: FRAME.to_excel(file, startrow=2, startcol=1)),
    "parquet": save_to_bytes(pl.DataFrame(FRAME.to_dict("list")).write_parquet),
    "parquet of lists": save_to_bytes(
        pl.DataFrame(
            {"state": list(map(list, LISTS)), "q_values": list(LISTS.values())}
        ).write_parquet
    ),
    **{f"pickle {p}": pickle.dumps(ROWS, p) for p in range(6)},
    **{f"pickled array {p}": pickle.dumps(np.asfortranarray(Q), p) for p in (0, 2, 5)},
    "own factory": pickle.dumps(defaultdict(create_row, ROWS)),
    "partial factory": pickle.dumps(defaultdict(functools.partial(np.zeros, 3), ROWS)),
    "ordered, NumPy keys": pickle.dumps(
        OrderedDict((tuple(map(np.int64, s)), row) for s, row in ROWS.items())
    ),
    "state and action keys": pickle.dumps(
        {(s, a): v for s, row in ROWS.items() for a, v in zip(ACTIONS, row, strict=True)}
    ),
    "nested states": pickle.dumps({x: {y: LISTS[x, y] for y in range(4)} for x in range(3)}),
    "beside a number": pickle.dumps((ROWS, 0.05)),
    "gzipped pickle": gzip.compress(pickle.dumps({"Q": Q, "bins": [1, 2]})),
    "json lists": json.dumps(Q.tolist()),
    "json wrapped": json.dumps(
        {
            "settings": {"alpha": 0.1, "gamma": 0.9},
            "seed": 1,
            "agent": json.loads(format_keyed_json("{}_{}".format)),
        }
    ),
    "json records": FRAME.to_json(orient="records"),
    "json columns": json.dumps(FRAME.to_dict("list")),
    "json split": INDEXED.to_json(orient="split"),
    "json by action": INDEXED.to_json(),
    "json by state": INDEXED.to_json(orient="index"),
    "json table": INDEXED.to_json(orient="table"),
    "json pairs": json.dumps(list(LISTS.items())),
    "key, then action": json.dumps(
        {f"{s}_{a}": v for s, row in LISTS.items() for a, v in enumerate(row)}
    ),
    "csv of items": "".join(f'"{state}","{row}"\n' for state, row in ROWS.items()),
    "csv of keyed values": "".join(
        f'"{(s, a)}",{v}\n' for s, row in LISTS.items() for a, v in zip(ACTIONS, row, strict=True)
    ),
    "unquoted keys": "".join(f"{s},{','.join(map(str, row))}\n" for s, row in LISTS.items()),
    "printed frame": INDEXED.to_string(),
    "printed array": str(Q),
    "array repr": repr(Q),
    "printed states": "".join(f"State {state}: {row}\n" for state, row in LISTS.items()),
    "printed entries": "".join(
        f"Q[{i[:2]}, {ACTIONS[i[2]]}] = {Q[i]}\n" for i in np.ndindex(Q.shape)
    ),
    "printed indices": "".join(
        "Q[{}][{}][{}] = {}\n".format(*i, Q[i]) for i in np.ndindex(Q.shape)
    ),
    "named tuple keys": pickle.dumps({Position(*state): row for state, row in ROWS.items()}),
    "rounded state values": FRAME.assign(V=Q.max(axis=2).ravel().round(1))[
        ["x", "y", "V", *ACTIONS]
    ].to_csv(index=False),
    **{
        f"policy with {columns}": FRAME.assign(
            action=Q.argmax(axis=2).ravel(), V=FRAME.left, value=FRAME.left
        )[["x", "y", *columns]].to_csv(index=False)
        for columns in [("V", "action"), ("action", "V"), ("action", "value")]
    },
    "states as columns": INDEXED.T.to_csv(),
    "merged cells": save_to_bytes(FRAME.set_index(["x", "y"]).to_excel),
    "summaries": FRAME.assign(
        V=Q.max(axis=2).ravel(), policy=Q.argmax(axis=2).ravel(), count=50
    ).to_csv(index=False),
    "long with extras": FRAME.melt(["x", "y"], var_name="move", value_name="q_value")
    .assign(updates=range(36))
    .to_csv(index_label="id"),
    "values first": FRAME[[*ACTIONS, "x", "y"]].to_csv(index=False),
    "remarks": FRAME.assign(Remarks=["seen", ""] * 6).to_csv(index=False),
    "chart": "x,0,1,2,3\n"
    + "".join(f"{x},{','.join(ACTIONS[a] for a in Q[x].argmax(axis=1))}\n" for x in range(3)),
    **{
        f"keys {form}": format_keyed_json(form.format)
        for form in [
            "({}, {})",
            "[{} {}]",
            "<{},{}>",
            "{},{}",
            "{}|{}",
            "(({},), np.int64({}))",
            "array([{}, {}], dtype=int32)",
            "State(x={}, y={})",
        ]
    },
}


@pytest.mark.parametrize("form", FILES)
def test_every_kind_gives_the_same_table(write, form):
    assert get_best_action_indices(rulepress.read(write(FILES[form], "table"))) == BEST


@pytest.mark.parametrize(
    "source",
    [
        Q,
        Q.tolist(),
        ROWS,
        FRAME,
        FRAME.set_index(["x", "y"]),
        INDEXED,
        pl.DataFrame(FRAME.to_dict("list")),
    ],
)
def test_objects_in_memory(source):
    assert get_best_action_indices(rulepress.read(source)) == BEST


@given(st.sampled_from([form for form in FILES if form != "xlsx"]), st.data())
def test_a_damaged_file_is_read_or_refused(write, form, data):
    content = bytearray(FILES[form] if isinstance(FILES[form], bytes) else FILES[form].encode())
    index = data.draw(st.integers(0, len(content) - 1))
    content[index : data.draw(st.sampled_from([index + 1, None]))] = data.draw(
        st.binary(max_size=1)
    )
    try:
        assert len(rulepress.read(write(bytes(content), "table")))
    except rulepress.InputError as error:
        assert "\n" not in str(error)


def test_keys_of_boards_and_booleans():
    table = rulepress.read({"X |0 ": [1, 2], "  |0X": [2, 1], "0X|  ": [1, 2], "00|XX": [1, 2]})
    assert table.states.names == ["cell0", "cell1", "cell2", "cell3"]
    assert get_best_actions(table)[" ", " ", "0", "X"] == {0}
    assert get_best_actions(rulepress.read({"(np.int64(3), True, 'a, b')": [1, 2]})) == {
        (3, 1, "a, b"): {1}
    }
    assert get_best_actions(rulepress.read({"0010": [1, 2], "1000": [2, 1], "0101": [2, 1]}))[
        0, 0, 1, 0
    ] == {1}
    assert list(get_best_actions(rulepress.read({"far_left": [1, 2], "top_left": [2, 1]}))) == [
        ("far_left",),
        ("top_left",),
    ]


def test_what_a_dict_with_one_entry_a_key_means():
    for q in (
        {(0, 0): {(0, 1): 0.5, (1, 0): 0.9}},
        {((0, 0), (0, 1)): 0.5, ((0, 0), (1, 0)): 0.9},
        {"((0, 0), (0, 1))": 0.5, "((0, 0), (1, 0))": 0.9},
    ):
        assert get_best_actions(rulepress.read(q)) == {(0, 0): {"(1, 0)"}}
    assert get_best_actions(rulepress.read({"(0, 0)": "up"})) == {(0, 0): {"up"}}
    assert rulepress.read({7: -2.5, 8: 1.5}).values.tolist() == [-2.5, 1.5]
    policy = {state: min(best) for state, best in BEST.items()}
    for ambiguous in (policy, {(12, True): 0.5, (12, False): 0.1}):
        with pytest.raises(rulepress.InputError, match="entries="):
            rulepress.read(ambiguous)
    assert get_best_actions(rulepress.read(policy, entries="actions")) == BEST


def test_a_parquet_file_keeps_its_pandas_index(tmp_path):
    metadata = json.dumps(
        {"index_columns": [{"kind": "range", "name": "stock", "start": 10, "stop": 30, "step": 10}]}
    )
    pl.DataFrame({"up": [0.1, 0.9], "down": [0.5, 0.5]}).write_parquet(
        tmp_path / "q", metadata={"pandas": metadata}
    )
    assert get_best_actions(rulepress.read(tmp_path / "q")) == {(10,): {"down"}, (20,): {"up"}}


def test_options_give_what_a_file_lacks(write):
    flat = " ".join(map(str, Q.ravel()))
    for text in (flat, flat.replace(" ", "\n")):
        assert get_best_actions(rulepress.read(write(text), shape="3,4,3")) == BEST
    assert get_best_actions(rulepress.read(Q.reshape(12, 3), shape=(3, 4))) == BEST
    assert get_best_actions(rulepress.read(np.moveaxis(Q, -1, 0), transposed=True)) == BEST
    assert (
        get_best_actions(rulepress.read(write(save_to_bytes(np.savez, a=-Q, b=Q)), key="b")) == BEST
    )
    assert get_best_actions(rulepress.read(write("x,0,1\n0,2,1\n1,,1\n"), chart=True)) == {
        (0, 0): {2},
        (0, 1): {1},
        (1, 1): {1},
    }


def test_words_in_another_letter_case_are_one_value(write):
    table = rulepress.read(write("c,k,action\nRed,R,down\nred,r,Down\nred,R,down\n"))
    assert get_best_actions(table) == {("red", "R"): {"down"}, ("red", "r"): {"down"}}


def test_controller_dumps(write):
    grid = "#VECTOR:ETA\n#BEGIN:2\n0.1\n1\n#END\n"
    grid += (
        "#VECTOR:LOWER_LEFT\n#BEGIN:2\n0.1\n-1\n#END\n#VECTOR:UPPER_RIGHT\n#BEGIN:2\n0.3\n0\n#END\n"
    )
    scots = f"#SCOTS:v0.2\n{grid}{grid}#MATRIX:DATA\n#BEGIN:6 6\n2 0 4 \n3 5\n#END\n"
    assert get_best_actions(rulepress.read(write(scots))) == {
        (0.3, -1): {"0.1|-1.0", "0.2|0.0"},
        (0.1, 0): {"0.3|0.0"},
    }
    dtcontrol = "#PERMISSIVE\n#BEGIN 2 2\n0.5,1,2.0,0\n0.5,1,3.0,0\n1.5,1,2.0,1\n"
    assert get_best_actions(rulepress.read(write(dtcontrol))) == {
        (0.5, 1): {"2.0|0", "3.0|0"},
        (1.5, 1): {"2.0|1"},
    }
    assert get_best_actions(rulepress.read(write("#NON-PERMISSIVE\n#BEGIN 1 1\n4,7\n"))) == {
        (4,): {7}
    }
    write("(x,on)\n0:(1,true)\n1:(2,false)\n2:(3,false)\n", "m_states.prism")
    assert get_best_actions(rulepress.read(write("0:go\n2:stop\n", "m.prism"))) == {
        (1, 1): {"go"},
        (3, 0): {"stop"},
    }
    storm = [
        {"s": {"x": x}, "c": [{"origin": {"action-label": "ab"[x]}} if x < 2 else {}]}
        for x in range(3)
    ]
    assert get_best_actions(rulepress.read(write(json.dumps(storm)))) == {(0,): {"a"}, (1,): {"b"}}


class Exploit:
    def __reduce__(self):
        return os.mkdir, ("made-by-the-pickle",)


class Agent:
    pass


def create_nested_references(levels, kind):
    return functools.reduce(lambda inner, _: kind([inner] * 10), range(levels), kind([1.0]))


CYCLE = []
CYCLE.append(CYCLE)
REFUSED = {
    "runs no code": pickle.dumps({"q": Q, "x": Exploit()}),
    "mkdir": save_to_bytes(np.save, np.array([Exploit()], object)),
    "Agent": pickle.dumps(Agent()),
    "Agent'": pickle.dumps(Agent(), 0),
    "create_row": pickle.dumps({"q": Q, "f": create_row}),
    "DataFrame": pickle.dumps(FRAME),
    "pickle is truncated": pickle.dumps(ROWS)[:-40],
    "JSON is truncated": FILES["json lists"][:-40],
    "archive is truncated": FILES["npz"][:-40],
    "Parquet file is truncated": FILES["parquet"][:-40],
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "flat list of 3 numbers": "1.5 2.5 3.5",
    "could be any of a, b; choose one with key": save_to_bytes(np.savez, a=Q, b=Q),
    "occurs twice": '{"(0, 0)": [1, 2], "(0, 0)": [2, 1]}',
    "does not have 2 parts": '{"(0, 0)": [1, 2], "(0, 1)": [1, 2], "(0, 0, 1)": [2, 1]}',
    "between 1 and 2 values": '{"(0, 0)": [1, 2], "(0, 1)": [1]}',
    "'x' is not a number": '{"(0, 0)": [1, 2], "(0, 1)": [1, "x"]}',
    "transposed=True": pd.DataFrame(np.ones((40, 2))).to_json(),
    "transposed=False": pd.DataFrame(np.ones((6, 4))).to_json(),
    "is not a choice of a PRISM": "(0,1)=east,seen\n(1,1)=west,new\n",
    "not a choice of a PRISM": "1)=east,(0\n1)=west,(1\n",
    "unmatched bracket": "(0,1.5,up\n(1,2.5,down\n",
    "not one state's values": save_to_bytes(np.savez, seen=Q, did=np.arange(3), got=Q),
    "needs its states": "0:go\n1:stop\n",
    "levels of nesting": "[" * 100_000,
    "levels of nesting:": pickle.dumps(CYCLE),
    "levels of nesting: the": b"\x80\x04}N" + b"\x85" * 500_000 + b"Ns.",
    "too many entries": pickle.dumps(create_nested_references(12, list)),
    "too many entries:": pickle.dumps(create_nested_references(12, tuple)),
    "is truncated or": b"\x80\x05\x96" + (2**40).to_bytes(8, "little"),
    "too short for an array": FILES["npy"].replace(
        b"(3, 4, 3), }         ", b"(3, 4, 3000000000), }"
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(write, tmp_path, monkeypatch, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.read(write(REFUSED[message], "table"))
    assert os.listdir(tmp_path) == ["table"]  # noqa: PTH208


@pytest.mark.parametrize("kind", ["gzip", "zip", "parquet"])
def test_a_decompression_bomb_is_refused_under_a_memory_limit(tmp_path, kind):
    path, block = tmp_path / "bomb", bytes(1 << 24)
    if kind == "gzip":
        path.write_bytes(gzip.compress(b"0,0\n" * (1 << 22)) * 200)
    elif kind == "zip":
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("q.npy", "w", force_zip64=True) as member,
        ):
            for _ in range(limits.MAX_TABLE_BYTES // len(block) + 1):
                member.write(block)
    else:
        duckdb.execute(
            f"COPY (SELECT 0 a, 0 b, 0 c, 0 d, 0 e FROM range(41000000)) TO '{path}' (FORMAT parquet)"
        )
    set_memory_limit = functools.partial(
        resource.setrlimit, resource.RLIMIT_DATA, (1 << 30, 1 << 30)
    )
    result = subprocess.run(
        [sys.executable, "-m", "rulepress", "inspect", path],
        capture_output=True,
        text=True,
        preexec_fn=set_memory_limit,
    )
    assert result.returncode == 2
    assert "the limit is" in result.stderr


def test_visits_may_have_one_count_for_each_state(tmp_path, write):
    counts = np.arange(12).reshape(3, 4)
    np.save(tmp_path / "counts.npy", counts)
    table = write("x,up,down\n5,0.3,0.1\n7,0.2,0.4\n")
    for source, visits, expected in [
        (Q, counts.tolist(), range(12)),
        (Q, counts.ravel().tolist(), range(12)),
        (Q, tmp_path / "counts.npy", range(12)),
        (ROWS, {state: int(counts[state]) for state in reversed(ROWS)}, range(12)),
        (table, write("x,visits\n7,2\n5,9\n", "counts.csv"), [9, 2]),
    ]:
        assert rulepress.read(source, visits=visits).visits.tolist() == [[n] for n in expected]
    for source, visits in [(Q, np.arange(5)), (table, [9, 2])]:
        with pytest.raises(rulepress.InputError, match=r"for each of its \d+ states") as error:
            rulepress.read(source, visits=visits)
        assert "shape" not in str(error.value)
