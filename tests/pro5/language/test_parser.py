"""Pro5Lang text: parsing, printing and syntax errors."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulepress import InputError, pro5
from rulepress.pro5.language.terms import (
    ANY,
    ANY_PATTERN,
    PLS,
    REGISTERS,
    Action,
    Rule,
    SemanticFact,
    Variable,
    make_clause,
    make_simple_proposition,
    replace_register,
)

EXAMPLES = Path(__file__).parents[3] / "examples"
SPECIAL_STRINGS = [
    "PLS",
    "__",
    "x",
    "c",
    "do",
    "Not",
    "Can",
    "have",
    "a b",
    '"); k(',
    "0",
    "",
    "é",
    "猫",
    "//",
    "new\nline",
    "\\",
    "Simple",
    "Anytime",
]
constants = st.sampled_from([0, 0, 1, -7, "A", *SPECIAL_STRINGS]) | st.text(max_size=3)
terms = constants | st.sampled_from([ANY, PLS, Variable("x"), Variable("c"), Variable("have")])
clauses = st.tuples(*[terms] * 6) | st.builds(
    make_clause, terms, st.lists(terms, max_size=3), st.sampled_from(["Anytime", "Not", "Can"])
)
propositions = clauses.map(make_simple_proposition) | st.builds(
    lambda k, c, d: (k, *c, *d), terms, clauses, clauses
)


@st.composite
def patterns(draw):
    pattern = ANY_PATTERN
    for register in draw(st.lists(st.sampled_from(REGISTERS), max_size=2)):
        pattern = replace_register(register, draw(propositions), pattern)
    return pattern


@st.composite
def rules(draw):
    state, goal = draw(patterns()), draw(patterns())
    verb, register = draw(
        st.sampled_from(
            [
                ("call", "b"),
                ("set", "s"),
                ("exit", "a"),
                ("recall", "e"),
                ("look", "a"),
                ("do", "a"),
                ("fail", "a"),
            ]
        )
    )
    given = () if verb == "fail" else draw(clauses if verb == "do" else propositions)
    bound = tuple(0 if type(t) is Variable and t not in state + goal else t for t in given)
    value, comment = draw(st.floats(-1e50, 1e50)), draw(st.text("a\n\r\u2028*/;", max_size=4))
    return Rule(state, goal, Action(verb, register, bound), value, comment)


@given(st.lists(rules(), max_size=3), st.lists(propositions.map(SemanticFact), max_size=2))
def test_printing_round_trips(rules, facts):
    program = pro5.Program(tuple(rules), tuple(facts))
    assert pro5.parse(str(program)) == program


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.pro5")), ids=lambda path: path.stem)
def test_examples_keep_their_meaning_and_comments(path):
    program = pro5.load(path)
    reparsed = pro5.parse(str(program))
    assert reparsed == program and str(reparsed) == str(program)
    assert str(program).count("//") == path.read_text().count("//")


@given(st.data())
def test_corrupted_text_parses_or_reports_a_location(data):
    text = (EXAMPLES / "pro5_socrates.pro5").read_text()
    offset = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.text('(),;="/*_+-.x0A \n', max_size=3))
    try:
        program = pro5.parse(text[:offset] + patch + text[offset + data.draw(st.integers(0, 4)) :])
    except InputError as error:
        assert str(error).startswith("line ") and ", column " in str(error)
    else:
        assert pro5.parse(str(program)) == program


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("Rain", "Anytime, Anywhere, 0, Rain, 0, 0"),
        ("Ann, Tall", "Anytime, Anywhere, Ann, Tall, 0, 0"),
        ("c(Ann, Tall)", "Anytime, Anywhere, Ann, Tall, 0, 0"),
        ('has(Ann, "red cup")', 'Anytime, Anywhere, Ann, "has", "red cup", 0'),
        ("Not(Open(+))", "Not, Anywhere, PLS, Open, 0, 0"),
    ],
)
def test_short_clauses(short, full):
    assert pro5.parse(f"k(e({short}));") == pro5.parse(f"k(e(Simple, c({full}), c(0,0,0,0,0,0)));")


def test_macros_stand_for_any_part_and_serve_goals():
    program = pro5.parse(
        "who = Ann; tall = who, Tall; g = w(a(tall)); it = set(a(tall)); rule(w(), g, it);"
    )
    assert program == pro5.parse("rule(w(), w(a(Ann, Tall)), set(a(Ann, Tall)));")
    assert pro5.run(program, "g") and pro5.run(program, "a(tall)")


def test_a_file_saved_on_windows(write):
    text = (EXAMPLES / "pro5_chocolate.pro5").read_text()
    saved = pro5.load(write("\ufeff" + text.replace("\n", "\r\n").replace(", ", ",\u00a0")))
    assert saved == pro5.parse(text) and saved.rules[0].line == pro5.parse(text).rules[0].line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k(e(A))\nk(e(B));", "line 1, column 8: a ';' is missing"),
        ("\n  k(e(A);", "line 2, column 9: found ';', but expected ',' or ')'"),
        ("k(e(A, B, C));", "line 1, column 3: this clause has 3 terms"),
        ("k(a(A));", "line 1, column 3: found 'a(...)', but expected e(...)"),
        ("rule(w(), w(), set(a(y)));", "line 1, column 22: the variable 'y' is in neither"),
        (
            "rule(w(), w(), recal(e(A)));",
            "column 16: unknown action 'recal'; did you mean 'recall'",
        ),
        ("rule(w(a(A), a(B)), w(), fail);", "column 14: the register a is named twice"),
        ("rule(w(), a(A), fail);", "column 11: found 'a(...)', but expected a pattern"),
        ("rule(w(), w(), fail, nan);", "column 22: found 'nan', but expected the rule's value"),
        ("rule(w(), w());", "column 1: a rule is written"),
        ("k(e(p));\np = Rain;", "line 2, column 1: 'p' is used before this definition"),
        ("# note", "a comment starts with //"),
        ('k(e("open));', "column 5: found '\"', but expected a term; a quote is not closed"),
        ("k(e(_));", "expected a Symbol, a variable, an integer, PLS or __"),
        ("k(e(" + "9" * 5000 + "));", "too many digits"),
        ("k(" + "c(" * 5000, "too many levels of brackets"),
        ("m0 = A;" + "".join(f"m{n + 1} = m{n}, m{n};" for n in range(60)), "too many terms"),
        (
            "m0 = A;" + "".join(f"m{n + 1} = c(m{n});" for n in range(900)) + "k(e(m900));",
            "too many levels",
        ),
        ("/* " * 100_000, "line 1, column 1: this comment is not closed"),
    ],
    ids=lambda text: text[:30],
)
def test_syntax_errors(text, message):
    with pytest.raises(InputError) as raised:
        pro5.parse(text)
    assert message in str(raised.value)


def test_generality_counts_distinct_variables_and_wildcards():
    (rule,) = pro5.parse("rule(w(e(Now, __, x, P, x, PLS)), w(a(y, Q)), fail);").rules
    assert rule.generality == 6 * 13 + 4
