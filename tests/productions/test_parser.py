"""The production parser against the kernel's: both must load the same conditions and actions."""

import random
import re

import pytest

import rulepress
from rulepress.api.knowledge import apply_productions
from rulepress.productions.kernel import Soar
from rulepress.productions.parser import parse_productions

CONDITIONS = """
-^a.b 1 2 | -^a 1 2 | ^a.b 1 + 2 | ^a.b.c 1 2 | -^a.b 1 | ^x a1 | ^a1 1 | ^x A01 | ^x << a1 b >>
^x @+ | ^x { @- <y> } | ^x @ <s> | ^x !@ <s> | ^x @5 | ^x @+a | ^x $ 1 | ^x $$ 1 | ^x a@b$
^x 1 ; foo | ^x 5. | ^x 1.e5 | ^x -5. | ^x 1e5 | ^x +.5 | ^x 1.5e | ^x 1.5.5 | ^x << >>
^a.5 1 | ^a.1.5 1 | ^1 . 5 1 | ^5.b 1 | ^a .5 1 | ^<v>.5 1 | ^1.5a 1 | ^a1.5 1 | ^x <a<b>
^x (^z 1) | ^x (<y> ^z 1) + | -^x (^z 1) 2 | ^x (^y (^z 1 2)) | ^x () | ^a.b (^z 1) 2
^x (-^z 1 2) | ^x <y>) (<y> -^z 1 2 | ^x <node*1> ^a.b 1 2 | ^x -9223372036854775808
"""
ACTIONS = """
^a.b 1 2 | ^a.b.c 1 2 ^a.d 3 | ^a a1 | ^a1 5. | ^a 1, 2 | ^a 1 + - | ^a.b 1 + - | ^a 1 ; ^b 2
^operator <s> = 1.e5 | ^operator <s> > , < | ^operator <s> , + | ^1 . 5 2 | ^a (+ 1 .5) 3
"""
TOKENS = "^a ^b.c -^a -^b.c . 1 2. .5 e5 a1 <x> <s> > <> + - ; @ @+ $ { } << >> ( ) ^ , |a|".split()  # noqa: SIM905


def split_cases(text):
    return re.split(r" \| |\n", text.strip())


def make_production(condition="", action="^r 1"):
    return f"sp {{p (state <s> ^q 0 {condition}) --> (<s> {action})}}"


def load_in_kernel(text):
    """Return what the kernel loads, independent of order and variable names; None on a warning."""
    with Soar() as soar:
        try:
            if soar.execute(text).strip("*\n"):
                return None
        except rulepress.InputError:
            return None
        printed = soar.execute("print --internal p")
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    variable = re.compile(r"(?<![^ (^])<(?!=?>[ )]|<? )\S*>")
    # Label each variable by the lines that it occurs in, refined twice.
    labels = dict.fromkeys(variable.findall(" ".join(lines)), 0)

    def relabel(line, own=None):
        line = variable.sub(
            lambda match: "OWN" if match[0] == own else f"V{labels[match[0]]}", line
        )
        return tuple(sorted(re.findall(r"[^\s(){}]+", line.replace("-{", "")))), line.startswith(
            "-("
        )

    for _ in range(2):
        labels = {
            name: hash(tuple(sorted(relabel(line, name) for line in lines if name in line)))
            for name in labels
        }
    negations = sorted(block.count("(") for block in re.findall(r"(?s)-\{.*?\)\}", printed))
    return sorted(map(relabel, lines)), negations


@pytest.mark.parametrize(
    "text",
    [make_production(condition=case) for case in split_cases(CONDITIONS)]
    + [make_production(action=case) for case in split_cases(ACTIONS)],
)
def test_syntax_matches_the_kernel(text):
    expected = load_in_kernel(text)
    assert expected is not None
    assert load_in_kernel(str(*parse_productions(text))) == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [("-^a 1 2", "-^a 1 -^a 2"), ("^a.b 1 2", "^a.b 1 ^a.b 2"), ("^a a1", "^a |a1|")],
)
def test_the_comparison_detects_differences(first, second):
    assert load_in_kernel(make_production(first)) != load_in_kernel(make_production(second))


def test_random_syntax_matches_the_kernel():
    rng, loaded_count = random.Random(0), 0
    for _ in range(500):
        tokens = rng.choices(TOKENS, k=rng.randint(1, 4))
        fragment = "^x " + "".join(token + rng.choice(["", " ", " "]) for token in tokens)
        text = make_production(**{rng.choice(["condition", "condition", "action"]): fragment})
        if (expected := load_in_kernel(text)) is None:
            continue
        loaded_count += 1
        assert load_in_kernel(str(*parse_productions(text))) == expected, text
    assert loaded_count > 50


def test_unquoted_non_ascii_text_is_rejected():
    with pytest.raises(rulepress.InputError, match="only inside"):
        parse_productions(make_production("^x café"))


def test_an_unquoted_action_name_gives_a_warning():
    table = rulepress.Table.from_q([[1, 2], [2, 1]], action_names="a0,a1")
    text = "sp {p (state <s> ^operator <o> +) (<o> ^name a1) --> (<o> ^good true)}"
    with pytest.warns(Warning) as records:
        apply_productions(table, text, None)
    assert "write |a1|" in str(records[0].message)
