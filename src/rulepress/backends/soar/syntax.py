"""Text fragments of generated productions.

Productions name the top state <s>, its input link <i>, and a candidate action <a>.
"""

from collections.abc import Iterable, Sequence

from rulepress._utils.types import Constant
from rulepress.productions.nodes import format_symbol

TOP = "(state <s> ^superstate nil ^io.input-link <i>)"
OUTPUT = "(<s> ^io.output-link <out>)"
EXCISE_RL_RULES = "rl --set learning off\nproduction excise --rl --templates"


def make_production(
    name: str, conditions: Iterable[str], actions: Iterable[str], flag: str = ""
) -> str:
    lines = [f"sp {{rulepress*{name} {flag}".rstrip(), *conditions, "-->", *actions]
    return "\n   ".join(lines) + "}"


def make_absence_test(conditions: Iterable[str]) -> str:
    return f"-{{ {' '.join(conditions)} }}"


def format_equal_symbols(value: Constant) -> list[str]:
    """Return the Soar symbols equal to `value`. An integral number may be an integer or a float."""
    if isinstance(value, str):
        return [format_symbol(value)]
    is_integer = float(value).is_integer() and abs(value) <= 2**53
    return [*[format_symbol(int(value))] * is_integer, format_symbol(float(value))]


def format_membership_test(values: Iterable[Constant]) -> str:
    symbols = (symbol for value in values for symbol in format_equal_symbols(value))
    return format_disjunction([*dict.fromkeys(symbols)])


def format_disjunction(symbols: Sequence[str]) -> str:
    return symbols[0] if len(symbols) == 1 else f"<< {' '.join(symbols)} >>"


# Without it, an idle agent accumulates substates until it halts.
WAIT = make_production(
    "wait",
    ["(state <sub> ^attribute state ^choices none -^operator.name wait)"],
    ["(<sub> ^operator <o>) (<o> ^name wait)"],
)
