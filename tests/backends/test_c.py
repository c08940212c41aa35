"""The C export compiles without a warning, and decides as `predict` does."""

import itertools
import math
import subprocess

import numpy as np
import pytest
from compiled import STRICT_FLAGS, CompiledExport
from helpers import generate_tables, list_states
from hypothesis import given, settings
from hypothesis import strategies as st

import rulepress
from rulepress.backends.c import program
from rulepress.expressions.nodes import Literal, Name, iter_nodes
from rulepress.rules.loader import parse_rules


def iter_threshold_neighbors(rules, states):
    """Each state again, with a feature at and on either side of each of its thresholds."""
    numeric, random = {f.name for f in rules.features if not f.categories}, np.random.default_rng(0)
    for condition in rules.expressions:
        names = [n.name for n in iter_nodes(condition) if isinstance(n, Name) and n.name in numeric]
        for constant in (
            n.value for n in iter_nodes(condition) if names and isinstance(n, Literal)
        ):
            for index in random.integers(len(states), size=3):
                other = states[index][names[1]] if names[1:] else 0
                for threshold in (other + constant, other - constant):
                    for value in (
                        math.nextafter(threshold, -math.inf),
                        threshold,
                        math.nextafter(threshold, math.inf),
                    ):
                        yield states[index] | {names[0]: value}


@settings(max_examples=25)
@given(generate_tables(), st.booleans(), st.booleans())
def test_lists_with_special_characters_in_names(tmp_path, monkeypatch, table, permissive, packed):
    monkeypatch.setattr(program, "MIN_PACKED_CONDITIONS", 1 if packed else 10**9)
    rules, states = rulepress.extract(table, effort=0, permissive=permissive), list_states(table)
    CompiledExport(rules, tmp_path).assert_matches_predict(
        [*states, *iter_threshold_neighbors(rules, states)]
    )


@settings(max_examples=10)
@given(generate_tables())
def test_preferences(tmp_path, table):
    rules = rulepress.extract(
        table, "associations", keep="all", preferences="best,worst,better", max_conditions=1
    )
    CompiledExport(rules, tmp_path).assert_matches_predict(list_states(table))


@pytest.mark.parametrize("name", ["wlan0", "zeroconf", "vehicle"])
def test_real_controllers_on_every_state(shared, tmp_path, name):
    table = rulepress.read(shared / "controllers" / f"{name}.csv.gz")
    rules, states = rulepress.extract(table, effort=0), list_states(table)
    compiled = CompiledExport(rules, tmp_path)
    assert ("rp_rules" in compiled.source) == (rules.conditions >= program.MIN_PACKED_CONDITIONS)
    compiled.assert_matches_predict([*states, *iter_threshold_neighbors(rules, states)])
    if name != "vehicle":
        CompiledExport(rules, tmp_path, "-DRULEPRESS_NUMBER=int").assert_matches_predict(
            states[:2000]
        )


def test_taxi_with_integers_and_an_unseen_category(taxi, taxi_rules, tmp_path):
    states = list_states(rulepress.read(taxi))
    states += [state | {"passenger": "lost"} for state in states]
    CompiledExport(
        rulepress.load(taxi_rules), tmp_path, "-DRULEPRESS_NUMBER=int"
    ).assert_matches_predict(states)


@pytest.mark.parametrize("actions", [True, False])
def test_patterns(tmp_path, actions):
    q = np.random.default_rng(0).integers(1, 4, (4, 4, 3, 3)) / 3
    cells = np.array(list(np.ndindex(q.shape)))
    table = rulepress.Table.from_q(q) if actions else rulepress.Table.from_values(cells, q.ravel())
    rules = rulepress.extract(table, "clusters", k=12)
    unseen = [dict(zip(table.states.names, row, strict=False)) for row in (cells + 1).tolist()]
    CompiledExport(rules, tmp_path).assert_matches_predict(list_states(table) + unseen)


@pytest.mark.parametrize(
    "expression",
    [
        "a // b", "a % b", "a / b", "1 / 2 + a", "-a - -2", "-(-3) * a", "abs(a) * sign(b)",
        "min(a, b, 1) - max(a, 0.3)", "(a > b) + (not a == b)", "a + 0.1 * b", "2000000000 + 2000000000 + a",
        "(a in {1, 0.5}) - (b not in {1, 7})", "(a == a) + (a < b or b > 1 and a > 0)", "1e300 * a // b",
    ],
)  # fmt: skip
def test_arithmetic_is_exact(tmp_path, expression):
    numbers = [-7, -2.5, -1, -0.1, 0.1, 0.3, 0.5, 1, 3, 7, 1e15 + 0.5, 1e-9]
    states = [{"a": a, "b": b} for a, b in itertools.product(numbers, repeat=2)]
    header = f"rulepress 1\nfeature a, b, expected: float\ndefine actual = {expression}\n"
    rules = parse_rules(header + "if actual == expected then same\nelse other\n")
    expected = (
        rules.bind_states([state | {"expected": 0} for state in states])
        .evaluate(Name("actual"))
        .tolist()
    )
    compiled = CompiledExport(rules, tmp_path, "-ffp-contract=fast", "-march=native")
    for state, value in zip(states, expected, strict=True):
        assert (
            not math.isfinite(value) or compiled.predict(state | {"expected": value}) == "same"
        ), state


@pytest.mark.parametrize(
    "rules",
    [
        "select first\nif good and cell[action] == 0 then action\nif action.dx > x then left\nelse right",
        "select first\nif word == action then action\nif cell[x] == 1 then stay\nelse action",
        "select specific\nif good then 2\nif action == stay and x == 1 then 3\nif word == left then -1",
        "select preference\nif good then best action\nif x == 0 then left better than right\n"
        "if word == stay then worst left\nif far then right better than left",
    ],
)
@pytest.mark.parametrize("legal", ["", "legal cell[action] != 1 or far"])
def test_knowledge_and_legality(tmp_path, rules, legal):
    header = """rulepress 1
feature x, cell0, cell1, cell2: int
feature word: {left, stay, other}
actions left, stay, right
action left: dx = -1
action stay: dx = 0
action right: dx = 1
define far = x > 1
define good = x + action.dx == 1 and not far
"""
    rows = itertools.product(range(3), *[range(2)] * 3, ["left", "stay", "other"])
    states = [dict(zip(["x", "cell0", "cell1", "cell2", "word"], row, strict=True)) for row in rows]
    CompiledExport(parse_rules(f"{header}{legal}\n{rules}\n"), tmp_path).assert_matches_predict(
        states
    )


def test_names_stay_text(tmp_path):
    special_names = [
        "*/ int x; /*",
        "??/",
        "a b",
        "a_b",
        "A",
        "a",
        "é",
        "日本",
        "\\",
        "int",
        "-1",
        "1",
    ]
    rules = rulepress.extract({(f"{name}.",): dict.fromkeys([name], 1.0) for name in special_names})
    compiled = CompiledExport(rules, tmp_path)
    assert compiled.source.isascii()
    compiled.assert_matches_predict(
        [{rules.features[0].name: name} for name in rules.features[0].categories]
    )


@pytest.mark.parametrize("padding", [0, 100])
@pytest.mark.parametrize(
    ("number_type", "x", "y"),
    [("signed char", 90, 100), ("int", 2**31 - 1, 2**31 - 1), ("float", 2**26 + 48, 2**26)],
)
@pytest.mark.parametrize("condition", ["x <= y + 50", "x - 200 < y + y"])
def test_narrow_number_types_do_not_overflow(tmp_path, padding, number_type, x, y, condition):
    lines = "".join(f"if x == {-1 - index} then no\n" for index in range(padding))
    rules = parse_rules(
        f"rulepress 1\nfeature x, y: int\n{lines}if x >= y + 49 then no\nif {condition} then yes\nelse no"
    )
    assert rules.predict((x, y)) == "yes"
    main = f"RULEPRESS_NUMBER x[] = {{{x}, {y}}}; return rulepress_act(x) != A_yes;"
    source = f"#define RULEPRESS_NUMBER {number_type}\n{rulepress.export(rules, 'c')}"
    assert run_main(tmp_path, source, main) == 0


def test_an_unsigned_number_type_is_a_compile_error(tmp_path):
    rules = parse_rules("rulepress 1\nfeature x: int\nif x > -1 then yes\nelse no")
    source = f"#define RULEPRESS_NUMBER unsigned\n{rulepress.export(rules, 'c')}"
    with pytest.raises(subprocess.CalledProcessError):
        run_main(tmp_path, source, "return 0;", flags=[])


def test_prefixes_let_exports_share_a_program(cli, write, tmp_path):
    text = "rulepress 2\nfeature x: int\nfeature c: {{rp_red}}\nif x % 2 == {} and c == rp_red then a\nelse b"
    text += "\nkey x\nexcept (9) then b"
    source = cli("export", write(text.format(0), "even.rules"), "--to", "c", "--prefix", "even").out
    source += rulepress.export(parse_rules(text.format(1)), "c", prefix="odd")
    assert '{"rp_red"}' in source
    main = "double x[ODD_FEATURES] = {3, ODD_V_rp_red}; "
    main += "return odd_act(x) != ODD_A_a || even_act(x) != EVEN_A_b;"
    assert run_main(tmp_path, source, main) == 0
    for options in ({"to": "c", "prefix": "a b"}, {"to": "python", "prefix": "a"}):
        with pytest.raises(rulepress.InputError, match="prefix"):
            rulepress.export(parse_rules(text.format(1)), **options)


def run_main(directory, source, body, flags=STRICT_FLAGS):
    (path := directory / "main.c").write_text(f"{source}\nint main(void) {{ {body} }}\n")
    subprocess.run(["cc", *flags, path, "-o", directory / "main"], check=True)
    return subprocess.run([directory / "main"]).returncode
