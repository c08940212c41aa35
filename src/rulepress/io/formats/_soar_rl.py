"""Read the output of Soar's `print --rl --full` as a Q-table. No command in it is executed."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_count, quote_value
from rulepress._utils.types import Constant
from rulepress.data.actions import parse_action_labels
from rulepress.data.columns import Column
from rulepress.data.features import States
from rulepress.data.table import Table
from rulepress.io.formats._soar_bindings import describe_feature, describe_operators, describe_scope
from rulepress.io.formats._soar_constraints import AttributeDomain, Constraint
from rulepress.io.formats._soar_graph import (
    ConditionGraph,
    Constraints,
    Cursor,
    Path,
    collect_constraints,
)
from rulepress.productions.nodes import (
    Make,
    Production,
    Variable,
    find_bound_variable,
    iter_patterns,
)
from rulepress.productions.parser import split_productions

MAX_COMBINATIONS = 1_000_000  # of feature values, where rules overlap or match several states
_INSTANCE_PREFIX = "rl*"  # of the rules that a template generates
_DUMP_HINT = "in Soar, run: output command-to-file FILE print --rl --full"


class _Rule(NamedTuple):
    state: Constraints
    action: str
    value: float
    is_tried: bool


def read_soar_rl(text: str) -> Table:
    parts = list(split_productions(text))
    productions = [part for part in parts if isinstance(part, Production)]
    if any(isinstance(part, str) and re.search(r"(?m)^\s*gp\s*\{", part) for part in parts):
        raise InputError(
            f"'gp' makes rules, but does not contain their learned values; {_DUMP_HINT}"
        )
    valued = [(p, make) for p in productions if (make := _find_numeric_preference(p))]
    usable = _drop_corrupt_instances(valued)
    rules = [(ConditionGraph(production), make) for production, make in usable]
    if not rules:
        raise InputError(f"no production here gives an operator a numeric preference; {_DUMP_HINT}")
    for graph, _ in rules:
        if difference := graph.residual ^ rules[0][0].residual:
            name, line = graph.production.name, graph.production.line
            raise InputError(
                f"line {line}: {quote_value(name)} and the first rule differ by {min(difference)}, "
                "which no table column can represent; only tests against constants may differ"
            )
    states = collect_constraints([Cursor(graph, make.subject) for graph, make in rules])
    operators = collect_constraints(
        [Cursor(graph, make.value) for graph, make in rules if isinstance(make.value, Variable)],
        is_operator=True,
    )
    has_counts = any("rl-updates=" in graph.production.docstring for graph, _ in rules)
    actions = _name_actions(operators)
    table = _build_table(
        [
            _Rule(
                state, action, float(str(make.referent)), not has_counts or _is_tried(graph, make)
            )
            for (graph, make), state, action in zip(
                rules, _select_features(states), actions, strict=True
            )
        ]
    )
    descriptions = describe_operators(rules, actions)
    bindings = {
        "scope": describe_scope(states),
        "operators": dict(
            zip(map(str, table.actions), map(descriptions.get, sorted(descriptions)), strict=True)
        ),
    }
    if any(graph.production.name.startswith(_INSTANCE_PREFIX) for graph, _ in rules):
        # A template also applies where the values that its instances share are different.
        problem_space = describe_scope(states, {("name",), ("superstate",), ("impasse",)})
        bindings |= {"template_scope": problem_space} if problem_space != bindings["scope"] else {}
    table = replace(table, soar_bindings={**bindings, **table.soar_bindings})
    if has_counts:
        table = replace(table, zeros_known=True).add_notes("rules with no updates are untried")
    if dropped_count := len(valued) - len(rules):
        table = table.add_notes(
            f"skipped {format_count(dropped_count, 'never-updated rule')} from templates, "
            "which generate corrupt rules after `soar init`"
        )
    if skipped_count := len(productions) - len(valued):
        table = table.add_notes(f"skipped {format_count(skipped_count, 'other production')}")
    return table


def _find_numeric_preference(production: Production) -> Make | None:
    match production.actions:
        case (Make(_, ("operator",), Variable(), "=", int() | float()) as make,):
            return None if ":template" in production.flags else make
    return None


def _drop_corrupt_instances(rules: list[tuple[Production, Make]]) -> list[tuple[Production, Make]]:
    """After `soar init`, templates generate rules with merged variables, which are never updated.

    Only a merged operator is recognizable, so one such rule discards all that were never updated.
    """

    def is_unused_instance(production: Production, make: Make) -> bool:
        return production.name.startswith(_INSTANCE_PREFIX) and repr(make.referent) == "0"

    def has_merged_operator(production: Production, make: Make) -> bool:
        slots = (slot for pattern in iter_patterns(production.conditions) for slot in pattern.slots)
        values = [find_bound_variable(slot.value) for slot in slots if not slot.acceptable]
        return make.value in (make.subject, *values)

    if any(is_unused_instance(*rule) and has_merged_operator(*rule) for rule in rules):
        return [rule for rule in rules if not is_unused_instance(*rule)] or rules
    return rules


def _is_tried(graph: ConditionGraph, make: Make) -> bool:
    """With `rl --set meta on`, a rule gets an update count at its first update."""
    return make.referent != 0 or bool(re.search(r"rl-updates=[1-9]", graph.production.docstring))


def _select_features(rules: list[Constraints]) -> list[Constraints]:
    """Drop paths that no rule tests directly, and tests that all rules share, if others remain."""
    direct = {
        path for rule in rules for path, constraint in rule.items() if not constraint.is_implied
    }
    rules = [
        {
            path: c._replace(is_implied=False) if c.is_implied else c
            for path, c in rule.items()
            if path in direct
        }
        for rule in rules
    ]
    shared = {path for path, c in rules[0].items() if all(rule.get(path) == c for rule in rules)}
    varying = [{path: rule[path] for path in rule if path not in shared} for rule in rules]
    return varying if any(varying) else rules


def _build_domains(rules: list[Constraints]) -> dict[Path, AttributeDomain]:
    by_path: dict[Path, list[Constraint]] = defaultdict(list)
    for rule in rules:
        for path, constraint in rule.items():
            by_path[path].append(constraint)
    limits.require_at_most(len(by_path), limits.MAX_FEATURES, "features")
    return {
        path: AttributeDomain(
            _format_name(path), by_path[path], is_optional=len(by_path[path]) < len(rules)
        )
        for path in sorted(by_path, key=_format_name)
    }


def _format_name(path: Path) -> str:
    return ".".join(path).removeprefix("io.input-link.")


def _name_actions(operators: list[Constraints]) -> list[str]:
    """Join the tested values, `^name` first. Add the attribute names if that is ambiguous."""
    operators = _select_features(
        [{path: c for path, c in operator.items() if not c.is_presence} for operator in operators]
    )
    domains = _build_domains(operators)
    signatures = [
        tuple(sorted(operator.items(), key=lambda item: (item[0] != ("name",), item[0])))
        for operator in operators
    ]
    distinct = set(signatures)
    limits.require_at_most(len(distinct), limits.MAX_ACTIONS, "actions")
    path_sets = {frozenset(path for path, _ in signature) for signature in distinct}
    values: dict[object, list[tuple[Path, Constant]]] = {}
    for signature in distinct:
        subsets = (tuple(item for item in signature if item[0] in paths) for paths in path_sets)
        levels = [(path, domains[path].matching_levels[c]) for path, c in signature]
        if (
            not signature
            or any(subset != signature and subset in distinct for subset in subsets)
            or any(len(matching) != 1 for _, matching in levels)
        ):
            raise InputError(
                "a rule does not determine which operator it values; every rule must test the "
                "operator's name and arguments, each against one value"
            )
        values[signature] = [(path, matching[0]) for path, matching in levels]
    names = {key: "_".join(str(value) for _, value in pairs) for key, pairs in values.items()}
    if len(set(names.values())) < len(set(map(tuple, values.values()))):
        names = {
            key: " ".join(f"{'.'.join(path)}={value}" for path, value in pairs)
            for key, pairs in values.items()
        }
    return [names[signature] for signature in signatures]


def _build_table(rules: list[_Rule]) -> Table:
    """As in Soar, an operator's value is the sum of the rules that match it."""
    domains = _build_domains([rule.state for rule in rules])
    if not domains:
        raise InputError("the rules test nothing about the state")
    paths = tuple(domains)
    # For each set of tested paths, the rules that match each combination of their levels.
    groups: dict[tuple[Path, ...], dict[tuple[Constant, ...], list[_Rule]]] = {}
    extra_count = 0
    for rule in rules:
        tested = tuple(path for path in paths if path in rule.state)
        levels = [domains[path].matching_levels[rule.state[path]] for path in tested]
        extra_count += math.prod(map(len, levels)) - 1
        limits.require_at_most(extra_count, MAX_COMBINATIONS, "states matched by the rules")
        for combination in product(*levels):
            groups.setdefault(tested, {}).setdefault(combination, []).append(rule)
    if not groups:
        raise InputError("the rules' conditions match no state")
    is_overlapping = list(groups) != [paths]
    rows = _enumerate_states(domains, len(groups)) if is_overlapping else list(groups[paths])
    actions = {name: index for index, name in enumerate(sorted({rule.action for rule in rules}))}
    limits.require_at_most(len(rows) * len(actions), limits.MAX_CELLS, "pairs of state and action")
    columns = zip(map(_format_name, paths), zip(*rows, strict=True), strict=True)
    states, state_indices = States.from_columns([Column.from_values(*column) for column in columns])
    if len(states) < len(rows):
        raise InputError("two states differ only in the spelling of a value; use one spelling")
    q = np.zeros((len(rows), len(actions)))
    is_tried = np.zeros(q.shape, np.bool_)
    for tested, group in groups.items():
        column_indices = [paths.index(path) for path in tested]
        for state_index, row in zip(state_indices.tolist(), rows, strict=True):
            for rule in group.get(tuple(row[index] for index in column_indices), ()):
                q[state_index, actions[rule.action]] += rule.value
                is_tried[state_index, actions[rule.action]] |= rule.is_tried
    q[~is_tried] = np.nan
    notes = (
        "the rules overlap, so the states are all combinations of their values",
    ) * is_overlapping
    features = {}
    for index, path in enumerate(paths):
        representatives = dict(
            zip((row[index] for row in rows), state_indices.tolist(), strict=True)
        )
        values = {
            level: states.get_value(index, states.codes[index][state])
            for level, state in representatives.items()
        }
        features[states.names[index]] = describe_feature(path, domains[path], values)
    return Table(
        states,
        parse_action_labels(list(actions)),
        q=q,
        layout="Soar-RL rules",
        notes=notes,
        soar_bindings={"features": features},
    )


def _enumerate_states(
    domains: dict[Path, AttributeDomain], group_count: int
) -> list[tuple[Constant, ...]]:
    levels = [domain.levels for domain in domains.values()]
    size = math.prod(map(len, levels))
    limits.require_at_most(size, MAX_COMBINATIONS, "combinations of the values that the rules test")
    limits.require_at_most(
        size * group_count, limits.MAX_ENTRIES, "combinations times kinds of rule"
    )
    return list(product(*levels))
