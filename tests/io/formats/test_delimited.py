import gzip
import re

import numpy as np
import pytest
from helpers import get_best_actions

import rulepress
from rulepress.io.formats import delimited

WIDE = "row,col,up,down\n0,0,1.5,2.5\n0,1,-0.25,-1250.5\n1,0,0,0\n1,1,3.5,3.5\n"
BEST = {(0, 0): {"down"}, (0, 1): {"up"}, (1, 1): {"up", "down"}}
SAVED_AS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", " "),
    "aligned": lambda text: re.sub(r"([^,\n]+),?", lambda cell: f"{cell[1]:>9}", text),
    "padded": lambda text: text.replace(",", ", "),
    "quoted": lambda text: re.sub(r"([^,\n]+)", r'"\1"', text),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "trailing separator below": lambda text: text.replace("\n", ",\n").replace("down,", "down"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "empty first column": lambda text: re.sub(r"(?m)^(?=.)", ",", text),
    "title": lambda text: "Q-table of run 7\n\n" + text,
    "padded titles": lambda text: "Q-table,,,\nExported,2026-05-01,,\n,,,\n" + text,
    "title as wide": lambda text: "Run 7, alpha 0.1, gamma 0.9, seed 3\n" + text,
    "comments": lambda text: "# by hand\n" + text + "# the end\n",
    "savetxt": lambda text: "# " + text.replace(",", " "),
    "excel hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "thousands": lambda text: text.replace("-1250.5", '"-1,250.5"'),
    "spelled numbers": lambda text: (
        text.replace("1.5", "+15E-1").replace("-0.25", "\u2212.25").replace("\n1,1", "\n1.0,1")
    ),
    "numpy reprs": lambda text: text.replace("2.5", "np.float64(2.5)"),
    "pandas index": lambda text: "".join(
        f"{index - 1 if index else ''},{line}\n" for index, line in enumerate(text.split())
    ),
    "greedy column": lambda text: "".join(
        f"{a},{b}\n"
        for a, b in zip(text.split(), ["action", "down", "up", "up", "up"], strict=True)
    ),
    "repeated row": lambda text: text + "0,0,1.5,2.5\n",
}


@pytest.fixture(params=["python", "duckdb"], autouse=True)
def select_parser(request, monkeypatch):
    """Every test runs through both parsers."""
    monkeypatch.setattr(delimited, "MIN_DUCKDB_BYTES", 0 if request.param == "duckdb" else 1 << 60)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_is_saved(write, form):
    table = rulepress.read(write(SAVED_AS[form](WIDE)))
    assert table.states.names == ["row", "col"]
    assert get_best_actions(table) == BEST
    assert table.q[1].tolist() == [-0.25, -1250.5]


def test_regular_files_are_parsed_by_duckdb(write):
    assert (
        len(delimited.DelimitedFile.open(path := write(WIDE), None).read_with_duckdb(path, 1)) == 4
    )


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("x,Action,Q\n0,a,1\n0,b,2\n1,a,-1\n", {(0,): {"b"}, (1,): {"a"}}),
        ("x,action,reward,value\n0,a,9,1\n0,b,0,2\n", {(0,): {"b"}}),
        ("x,ACTION\n0,a\n0,b\n1,a\n", {(0,): {"a", "b"}, (1,): {"a"}}),
        ("q,r,action\n0,0,a\n1,0,b\n", {(0, 0): {"a"}, (1, 0): {"b"}}),
        ("q1,q2,action\n0,0,1\n1,0,2\n", {(0, 0): {1}, (1, 0): {2}}),
        ("x,action\n0,T\n1,F\n2,yes\n", {(0,): {"T"}, (1,): {"F"}, (2,): {"yes"}}),
        ("x,action\n0,None\n1,NA\n", {(0,): {"None"}, (1,): {"NA"}}),
        ("x,action\n0,1\n1,1.0\n2,2.5\n", {(0,): {1}, (1,): {1}, (2,): {2.5}}),
        ("x,action\n0,01\n1,1\n", {(0,): {"01"}, (1,): {"1"}}),
        ("x,action\n0,1|2|3\n1,2|2|2\n", {(0,): {"1|2|3"}, (1,): {"2|2|2"}}),
        ("ace,action\nTrue,a\nFALSE,b\n", {(1,): {"a"}, (0,): {"b"}}),
        ("x,action\n-0.0,a\n0,b\n", {(0,): {"a", "b"}}),
        ("0,0,up\n0,1,down\n", {(0, 0): {"up"}, (0, 1): {"down"}}),
        ("0,up,1.5\n0,down,2.5\n", {(0,): {"down"}}),
        (
            "x,up,down\n0,,-1.5\n1,-inf,-2.5\n2,NaN,-3\n",
            {(0,): {"down"}, (1,): {"down"}, (2,): {"down"}},
        ),
        ("x,up,down\n0,1,2\n1,4,3\n", {(0,): {"down"}, (1,): {"up"}}),
        ("x,up,down\n0,0,-2.5\n1,0,3.5\n", {(0,): {"up"}, (1,): {"down"}}),
        ("pos,left,right\n-0.5,1.5,2.5\n0.5,9.5,8.5\n", {(-0.5,): {"right"}, (0.5,): {"left"}}),
        ("p,v,q_a,q_b\n0.3,0.7,1,2\n0.1,0.2,2,1\n", {(0.3, 0.7): {"b"}, (0.1, 0.2): {"a"}}),
        (
            "x,refuel,left,right\n0,1.5,1.4,1.3\n1,2.1,2.2,2.6\n",
            {(0,): {"refuel"}, (1,): {"right"}},
        ),
        ("x,up,down,visits\n0,1.5,2.5,70\n1,2.5,1.5,90\n", {(0,): {"down"}, (1,): {"up"}}),
        ("x,q_-1,q_1\n0,1.5,0.5\n", {(0,): {-1}}),
        ("0,1\n1.5,2.5\n3.5,2.5\n", {(0,): {1}, (1,): {0}}),
        (",0,1\n0,1.5,2.5\n7,3.5,2.5\n", {(0,): {1}, (7,): {0}}),
        ("up,down\ns1,1.5,2.5\ns2,3.5,2.5\n", {("s1",): {"down"}, ("s2",): {"up"}}),
        ("  1.5   2.5\n 13.5   2.5\n", {(0,): {1}, (1,): {0}}),
        ("1,5;2,5\n3,5;2,5\n", {(0,): {1}, (1,): {0}}),
    ],
)
def test_layouts(write, text, best):
    assert get_best_actions(rulepress.read(write(text))) == best


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("\n,,\n", "the file is empty"),
        ("x,action\n", "the table has no rows"),
        (WIDE + "2,2,1.5\n", "line 6 has 3 cells where the table has 4"),
        (WIDE + "2,2,1.5,1,1\n", "line 6 has 5 cells where the table has 4"),
        ("x,y,action\n0,0,a\n1,b\n2,c\n3,d\n", "line 3 has 2 cells"),
        ("x,y,action\n1,b\n2,c\n", "line 1 names 3 columns, but the rows below it have 2"),
        (WIDE.replace("-0.25", "oops"), "line 3, column 'up': 'oops' is not a number"),
        ("0,0,oops,2.5\n0,1,1.5,2.5\n1,1,1.5,2.5\n", "line 1, column '3': 'oops' is not a number"),
        (WIDE.replace("-0.25", "inf"), "line 3, column 'up': 'inf' is infinite"),
        (WIDE.replace("\n1,1,", "\n1,,"), "line 5, column 'col': the cell is blank"),
        (WIDE + "0,0,9.5,2.5\n", "line 2 and line 6 give different values for the same state"),
        (WIDE + '"2,2,1,1\n', "line 6: unexpected end of data"),
        (WIDE.replace("col", "row"), "two features are named 'row'"),
        ("x,y\n0,0\n0,1\n", "no action or value column"),
        ("x,y,z\n0,5,1\n1,3,1\n2,2,7\n", "no action or value column"),
        ("x,move\n0,up\n1,down\n", "if 'move' holds the actions"),
        ("x,action\n0,a\n1,\n", "line 3, column 'action': the cell is blank"),
        ("x,up,down,n\n0,0.1,0.9,12\n1,0.7,0.2,30\n", "'n' could be a feature or an action"),
        ("k,x,action,q\n1,0,a,1\n2,0,b,2\n3,1,a,1\n4,1,b,2\n", "has two actions to compare"),
        ("x,action,reward\n0,a,1\n", "add value_column='reward'"),
        ("x,action,score\n0,a,1.5\n", "add value_column='score'"),
        (
            "x,action\n" + "1,a\n2,b\n" * 5 + "l,a\n",
            "line 12, column 'x': 'l' is text among numbers",
        ),
        ("x,action\n9007199254740993,a\n", "too large to compare exactly"),
        (
            "x,speed,up,down\n0,70.5,1.5,2.5\n1,90.5,2.5,1.5\n",
            "'speed' could be a feature or an action",
        ),
        ("x\tup\tdown\n0\t1,250\t2,500\n", "could mark decimals or thousands"),
        ("x,action\ncafé,a\n".encode("latin-1"), "not UTF-8"),
        (gzip.compress(WIDE.encode())[:-9], "truncated"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_bad_input_is_named(write, text, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.read(write(text))


def test_options_resolve_ambiguity(write):
    path = write("x,speed,up,down\n0,70.5,1.5,2.5\n1,90.5,2.5,1.5\n")
    table = rulepress.read(
        path, state_columns="x,speed", action_names="u,d", feature_names=["a", "b"]
    )
    assert get_best_actions(table) == {(0, 70.5): {"d"}, (1, 90.5): {"u"}}
    assert table.states.names == ["a", "b"]
    table = rulepress.read(write("0,1,5\n0,2,7\n"), action_column="2", value_column="3")
    assert get_best_actions(table) == {(0,): {2}}


@pytest.mark.parametrize("mark", ".,")
def test_fractions_after_many_zero_rows_are_kept(write, mark):
    rows = [f"{index};0;0" for index in range(70_000)] + [f"70000;0{mark}6;1{mark}4"]
    assert rulepress.read(write("\n".join(["x;up;down", *rows]))).q[-1].tolist() == [0.6, 1.4]


@pytest.mark.parametrize(
    ("last", "state"),
    [
        ("(7, -1.5)", (7, -1.5)),
        ("[7,2]", (7, 2)),
        ("(np.int64(7), 2)", (7, 2)),
        ("(7, 2, 1)", None),
        ("(7, )", None),
    ],
)
def test_an_irregular_key_after_the_sample(write, last, state):
    path = write(
        "".join(
            [
                "state,up,down\n",
                *(f'"({index}, 0)",0.5,1\n' for index in range(300)),
                f'"{last}",2,1\n',
            ]
        )
    )
    if state is None:
        with pytest.raises(rulepress.InputError, match=r"line 302.*does not have 2 parts"):
            rulepress.read(path)
    else:
        assert get_best_actions(rulepress.read(path)) == {
            (index, 0): {"down"} for index in range(300)
        } | {state: {"up"}}


def test_an_error_after_the_sample_is_located(write):
    rows = [f"{index},0.5,1" for index in range(3000)]
    with pytest.raises(rulepress.InputError, match="line 3003, column 'up': 'inf'"):
        rulepress.read(write("\n".join(["x,up,down", "", *rows, "3000,inf,1"])))


def test_a_path_is_not_a_glob_pattern(write, tmp_path):
    (tmp_path / "gamma=0.9").mkdir()
    write("x,action\n0,wrong\n", "gamma=0.9/q1'.csv")
    assert get_best_actions(rulepress.read(write(WIDE, "gamma=0.9/q[1]'.csv"))) == BEST


def test_gzip_and_npy(write, tmp_path):
    assert get_best_actions(rulepress.read(write(gzip.compress(WIDE.encode()), "q.csv.gz"))) == BEST
    np.save(tmp_path / "q.npy", np.array([[[1, 2], [0, 0]], [[4, 3], [5, 5]]], np.float32))
    table = rulepress.read(tmp_path / "q.npy")
    assert get_best_actions(table) == {(0, 0): {1}, (1, 0): {0}, (1, 1): {0, 1}}
    assert table.states.names == ["x0", "x1"]
    with pytest.raises(rulepress.InputError, match="truncated"):
        rulepress.read(write((tmp_path / "q.npy").read_bytes()[:-4], "cut.npy"))


@pytest.mark.parametrize(
    ("early", "late"), [("11", "011"), ("1.1", "1.10"), ("1.10", "1.1"), ("1,1", "1,10")]
)
def test_a_second_spelling_after_the_sample_is_another_state(write, early, late):
    rows = "".join(f"{early};{y};a\n" for y in range(delimited.SAMPLE_ROWS + 10))
    best_actions = get_best_actions(rulepress.read(write(f"x;y;action\n{rows}{late};0;b\n")))
    assert (best_actions[early, 0], best_actions[late, 0]) == ({"a"}, {"b"})


@pytest.mark.parametrize("late", ["0.5", "5e-1", "3000000000"])
def test_a_key_after_the_sample_is_not_rounded(write, late):
    rows = "".join(f'"({x}, 0)",1.5,2.5\n' for x in range(delimited.SAMPLE_ROWS + 10))
    table = rulepress.read(write(f'state,up,down\n{rows}"({late}, 1)",2.5,1.5\n'))
    assert get_best_actions(table)[float(late), 1] == {"up"}
