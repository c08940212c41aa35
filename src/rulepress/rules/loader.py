"""Parse the text of a `.rules` file. Nothing in it is executed or imported."""

import math
import re
from collections import defaultdict
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, prefix_errors, quote_value, suggest_name
from rulepress._utils.files import PathLike, read_text, translate_file_errors
from rulepress._utils.public import public_function
from rulepress.data.features import Feature
from rulepress.expressions.nodes import split_conjunction
from rulepress.expressions.parser import Statement, parse_lines, split_lines
from rulepress.rules.consequents import ActionResolver
from rulepress.rules.exceptions.table import ExceptionTable
from rulepress.rules.exceptions.text import EXCEPTION_START, parse_exception_lines
from rulepress.rules.knowledge import Knowledge
from rulepress.rules.metadata import SECTIONS, parse_metadata_entries
from rulepress.rules.outputs import parse_assignments, parse_outputs
from rulepress.rules.rule import Evidence, Rule
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.selectors.registry import SELECTORS
from rulepress.rules.states import build_symbol_table
from rulepress.rules.writer import FORMAT_VERSION

_METADATA_START = re.compile(rf"\s*({'|'.join(SECTIONS)})\s")
_FEATURE_KINDS: dict[str, Any] = {"int": "int", "float": "float", "text": "category"}


@public_function
def load(path: PathLike) -> RuleSet:
    """Read a `.rules` file of format 1 or 2.

    Parameters
    ----------
    path : str or path-like
        The file. Loading it never executes or imports code.

    Returns
    -------
    RuleSet
    """
    with translate_file_errors(path):
        with Path(path).open("rb") if Path(path).is_file() else BytesIO() as file:
            if b"\0" in (start := file.read(256)) and not start.startswith((b"\xff", b"\xfe")):
                raise InputError("this is not a rules file; 'extract' creates one from a table")
        return parse_rules(read_text(path))


def resolve_rules(rules: RuleSet | PathLike) -> RuleSet:
    return rules if isinstance(rules, RuleSet) else load(rules)


def parse_rules(text: str) -> RuleSet:
    _check_version(text)
    grammar_lines, exception_lines, metadata = {}, {}, dict[str, dict[str, Any]]()
    for number, line in split_lines(text):
        if EXCEPTION_START.match(line):
            exception_lines[number] = line
        elif start := _METADATA_START.match(line):
            with prefix_errors(f"line {number}"):
                limits.require_at_most(len(line), limits.MAX_LINE_BYTES, "characters in one line")
                entries = parse_metadata_entries(line[start.end() :])
            metadata.setdefault(start[1], {}).update(entries)
        else:
            grammar_lines[number] = line
    statements = defaultdict(list)
    for statement in parse_lines(grammar_lines.items()):
        statements[statement.kind].append(statement)
    for kind in ("version", "actions", "select", "legal", "key"):
        if len(statements[kind]) > 1:
            first, second, *_ = statements[kind]
            raise InputError(f"line {second.line} repeats what line {first.line} sets")
    features = _parse_features(statements["feature"])
    select = _parse_selector_name(statements["select"])
    if not statements["rule"] and select != "preference":
        raise InputError("there are no rules: no line starts with 'if' or 'else'")

    resolver = ActionResolver(statements["actions"][0].parts if statements["actions"] else None)
    consequents = []
    if outputs := parse_outputs(statements["output"]):
        conflicts = [*statements["actions"], *statements["legal"], *statements["attributes"]]
        conflicts += statements["select"] * (select != "first")
        if lines := [*(statement.line for statement in conflicts), *exception_lines]:
            raise InputError(f"line {min(lines)} is for discrete actions, not for 'output' lines")
    for statement in statements["rule"] if not outputs else ():
        with prefix_errors(f"line {statement.line}"):
            consequents.append(SELECTORS[select].parse_consequent(statement.parts[1], resolver))
    exceptions = ExceptionTable()
    if exception_lines:
        if select != "first":
            raise InputError(f"line {min(exception_lines)}: exceptions require 'select first'")
        key = _parse_key(statements["key"], features)
        exceptions = parse_exception_lines(exception_lines, key, resolver)
    actions = tuple(resolver.by_text.values())
    knowledge = Knowledge()
    knowledge.add(statements["attributes"] + statements["define"])
    symbol_table = knowledge.extend(build_symbol_table(features.values(), actions))

    for statement in statements["rule"] if outputs else ():
        with prefix_errors(f"line {statement.line}"):
            consequents.append(parse_assignments(statement.parts[1], outputs, symbol_table))

    check_condition, rules = cache(symbol_table.check_condition), []
    for statement, consequent in zip(statements["rule"], consequents, strict=True):
        with prefix_errors(f"line {statement.line}"):
            parts = split_conjunction(statement.parts[0]) if statement.parts[0] else ()
            conditions, comment = tuple(map(check_condition, parts)), statement.comment
            rules.append(Rule(conditions, consequent, comment, Evidence.from_comment(comment)))
    legal = None
    for statement in statements["legal"]:
        with prefix_errors(f"line {statement.line}"):
            legal = check_condition(statement.parts[0])
    ruleset = RuleSet(
        tuple(features.values()),
        actions,
        tuple(rules),
        select,
        dict(symbol_table.definitions),
        dict(symbol_table.attributes),
        legal,
        exceptions,
        metadata,
        outputs=outputs,
    )
    if invalid := ruleset.selector.find_invalid_rule():
        raise InputError(f"line {statements['rule'][invalid[0]].line}: {invalid[1]}")
    return ruleset


def _check_version(text: str) -> None:
    first = next((line[1] for line in re.finditer(r"^[ \t]*([^#\s].*)", text, re.MULTILINE)), "")
    version = re.match(r"rulepress\s+([0-9]{1,9})\s*(#|$|\r)", first)
    if not version:
        raise InputError(
            f"this is not a rules file, which starts with the line 'rulepress {FORMAT_VERSION}'"
        )
    if not 1 <= int(version[1]) <= FORMAT_VERSION:
        raise InputError(
            f"these rules have format {version[1]}, but this rulepress reads formats up to "
            f"{FORMAT_VERSION}; upgrade it"
        )


def _parse_features(statements: list[Statement]) -> dict[str, Feature]:
    features: dict[str, Feature] = {}
    for statement in statements:
        names, kind, domain = statement.parts
        with prefix_errors(f"line {statement.line}"):
            if isinstance(kind, str) and kind not in _FEATURE_KINDS:
                raise InputError(
                    f"a feature is int, float or a set in braces, or text; not {quote_value(kind)}"
                )
            if isinstance(kind, str):
                _validate_bounds(kind, *domain)
            for name in names:
                if name in features:
                    raise InputError(f"the feature {quote_value(name)} is declared twice")
                if isinstance(kind, str):
                    features[name] = Feature(name, _FEATURE_KINDS[kind], bounds=domain)
                else:
                    texts = tuple(dict.fromkeys(map(str, kind)))
                    features[name] = Feature(name, "category", texts, has_other_categories=domain)
    return features


def _validate_bounds(kind: str, low: float, high: float) -> None:
    bounds = list(filter(math.isfinite, (low, high)))
    if kind == "text" and bounds:
        raise InputError("only an int or float feature has bounds")
    if kind == "int" and not all(map(float.is_integer, bounds)):
        raise InputError("the bounds of an int feature must be integers")
    if low > high:
        raise InputError(f"the lower bound {low:g} exceeds the upper bound {high:g}")


def _parse_key(statements: list[Statement], features: dict[str, Feature]) -> list[Feature]:
    names = statements[0].parts if statements else features
    for name in names:
        if name not in features:
            raise InputError(
                f"line {statements[0].line}: unknown feature {quote_value(name)}; "
                f"{suggest_name(name, features)}"
            )
    return [features[name] for name in dict.fromkeys(names)]


def _parse_selector_name(statements: list[Statement]) -> str:
    name = statements[0].parts[0] if statements else "first"
    if name not in SELECTORS:
        raise InputError(
            f"line {statements[0].line}: unknown selector {quote_value(name)}; "
            f"{suggest_name(name, SELECTORS)}"
        )
    return name
