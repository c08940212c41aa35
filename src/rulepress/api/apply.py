"""Explain and export rules."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from rulepress._utils.exceptions import InputError, quote_value, suggest_name
from rulepress._utils.files import PathLike, write_text
from rulepress._utils.parameters import format_parameter
from rulepress._utils.public import public_function
from rulepress.api.docstrings import document_parameters
from rulepress.rules.loader import resolve_rules
from rulepress.rules.ruleset import RuleSet

# For each target: its module in `backends`, and the function from a RuleSet to text.
EXPORTS = {
    "python": ("python", "generate_python_source"),
    "c": ("c.program", "generate_c_source"),
    "javascript": ("javascript", "generate_javascript_source"),
    "soar": ("soar.export", "generate_soar_source"),
    "patterns": ("notation", "format_pattern_notation"),
}


@document_parameters
@public_function
def explain(rules: RuleSet | PathLike, state: Mapping[str, Any]) -> str:
    """Explain which rule decides one state, and why earlier rules do not.

    Parameters
    ----------
    state : mapping
        The value of each feature that the rules use. A name that is not a feature is refused.

    Returns
    -------
    str
        The explanation, with one line for each rule considered.
    """
    rules = resolve_rules(rules)
    names = [feature.name for feature in rules.features]
    for name in state:
        if name.casefold() not in map(str.casefold, names):
            raise InputError(f"unknown feature {quote_value(name)}; {suggest_name(name, names)}")
    given_names = set(map(str.casefold, state))
    if missing_names := [
        name for name in names if name in rules.used_names and name.casefold() not in given_names
    ]:
        raise InputError(
            f"the rules also need {', '.join(f'{name}=...' for name in missing_names)}"
        )
    return rules.explain(state)


@document_parameters
@public_function
def export(
    rules: RuleSet | PathLike,
    to: str = "python",
    output: PathLike | None = None,
    *,
    prefix: str | None = None,
) -> str:
    """Generate a program that decides as the rules do, and needs no library.

    Parameters
    ----------
    to : str
        "python", "c", "javascript", "soar", or "patterns" for the notation `(100,1,*):-2`.
    prefix : str, optional
        For C: replaces `rulepress` in the names, so that several exports fit in one program.

    Returns
    -------
    str
        The source code.

    Examples
    --------
    >>> rules = rulepress.extract({0: [1.0, 2.0], 1: [3.0, 1.0]})
    >>> "def act(" in rulepress.export(rules, "python")
    True
    """
    if to.lower() not in EXPORTS:
        raise InputError(f"cannot export to {quote_value(to)}; {suggest_name(to, EXPORTS)}")
    module, function = EXPORTS[to.lower()]
    if prefix is not None and to.lower() != "c":
        raise InputError(f"{format_parameter('prefix')} requires {format_parameter('to', 'c')}")
    rules = resolve_rules(rules)
    if rules.outputs and to.lower() == "soar":
        raise InputError("Soar's operators are discrete; export numeric actions to python or c")
    generate = getattr(import_module(f"rulepress.backends.{module}"), function)
    source = generate(rules, **({} if prefix is None else {"prefix": prefix}))
    if output is not None:
        write_text(output, source)
    return source
