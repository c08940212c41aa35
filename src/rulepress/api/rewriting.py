"""Generalize rules with new definitions, and keep the changes that the table confirms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.api.results import annotate_use_counts
from rulepress.api.verify import verify_table
from rulepress.data.table import Table
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.association.preferences import Preferences
from rulepress.induction.conditions.terms import bind_all_features
from rulepress.induction.problem import InductionProblem
from rulepress.induction.rewriting import (
    CasesByAction,
    RuleGeneralizer,
    count_bits,
    remove_duplicate_rules,
)
from rulepress.rules.matcher import pack_flags
from rulepress.rules.rule import Evidence, Preference, Rule
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.induction.association.subsumption import subsume_rules


def rewrite_rules(
    rules: RuleSet,
    table: Table,
    derived_names: list[str],
    symbol_table: SymbolTable,
    tolerance: float,
) -> RuleSet:
    """`derived_names` are the features of `table` that productions conclude."""
    feature_names = [feature.name for feature in rules.features]
    bounds = {feature.name: feature.bounds for feature in rules.features}
    features = tuple(replace(f, bounds=bounds.get(f.name, f.bounds)) for f in table.features)
    rules = original = replace(rules, features=features, rules=tuple(rules.rules))

    def build_ruleset(candidates: Sequence[Rule]) -> RuleSet:
        return replace(original, rules=tuple(candidates)).attach_definitions(symbol_table)

    generalizer = RuleGeneralizer(bind_all_features(symbol_table, table.states.take(table.visited)))
    is_no_worse = _create_regression_check(rules, table, tolerance, build_ruleset)
    if rules.select == "preference" and (symbol_table.definitions or derived_names):
        reduced = _remove_subsumed_rules(
            rules,
            Preferences(
                InductionProblem.from_table(table, rules.symbol_table, tolerance=tolerance)
            ),
            generalizer,
            feature_names,
            derived_names,
            is_no_worse,
        )
        rules = replace(rules, rules=tuple(reduced))
    changed = list(_REWRITERS[rules.select](rules, table, tolerance, generalizer))
    kept = _apply_valid_changes(list(rules.rules), changed, is_no_worse)
    merged = remove_duplicate_rules(kept, subsume=rules.select == "preference")
    result = build_ruleset(merged if is_no_worse(merged) else kept)
    if rules.select != "preference":
        use_counts = result.selector.count_uses(result.bind_states(table))
        used_rules = [
            rule
            for rule, count in zip(result.rules, use_counts, strict=True)
            if count or not rule.conditions
        ]
        result = annotate_use_counts(build_ruleset(used_rules), table)
    needed = result.used_names.union(feature_names)
    result = replace(result, features=tuple(f for f in features if f.name in needed))
    return result


def _create_regression_check(
    rules: RuleSet,
    table: Table,
    tolerance: float,
    build_ruleset: Callable[[Sequence[Rule]], RuleSet],
) -> Callable[[Sequence[Rule]], bool]:
    """Return a predicate: whether candidate rules do no worse on `table` than `rules`."""
    if rules.select == "preference":  # where every action ties, no choice is needed
        has_preference = table.visited & ~table.get_acceptable_actions(tolerance).all(axis=1)
        table = replace(table, learned=has_preference) if has_preference.any() else table
    before = verify_table(rules, table, tolerance)

    def is_no_worse(candidates: Sequence[Rule]) -> bool:
        if rules.select == "preference" and before.wrong:
            return True
        after = verify_table(build_ruleset(candidates), table, tolerance)
        errors = (after.mean_squared_error or 0) <= (before.mean_squared_error or 0) * (1 + 1e-9)
        return errors and after.wrong <= before.wrong and after.undecided <= before.undecided

    return is_no_worse


def _remove_subsumed_rules(
    rules: RuleSet,
    preferences: Preferences,
    generalizer: RuleGeneralizer,
    names: list[str],
    derived_names: list[str],
    is_no_worse: Callable[[Sequence[Rule]], bool],
) -> Sequence[Rule]:
    """Subsumption keeps every true preference. Restore false ones that broke a tie correctly."""
    context, symbol_table = generalizer.context, generalizer.symbol_table

    def score_decisions(candidates: Sequence[Rule]) -> Array:
        outcomes = (
            replace(rules, rules=candidates)
            .attach_definitions(symbol_table)
            .selector.select_outcomes(context)[1]
        )
        return np.where(
            outcomes < 0, 0, 2 * preferences.acceptable[np.arange(len(outcomes)), outcomes] - 1
        )

    def has_counterexample(rule: Rule, states: Array) -> bool:
        assert isinstance(rule.conclusion, Preference)
        kind, other = rule.conclusion.kind, preferences.get_action_indices(rule.conclusion)[1]
        return any(
            generalizer.match_conditions(
                rule.conditions, a, pack_flags(states & ~preferences.get_mask(kind, a, other))
            ).any()
            for a in rules.selector.get_subject_indices(rule)
        )

    reduced, before = (
        subsume_rules(rules.rules, preferences, symbol_table, names, derived_names),
        score_decisions(rules.rules),
    )
    has_preference = ~preferences.acceptable.all(axis=1)
    while not is_no_worse(reduced):
        worse, kept = has_preference & (score_decisions(reduced) < before), set(reduced)
        restored = [
            rule for rule in rules.rules if rule not in kept and has_counterexample(rule, worse)
        ]
        if not restored or len(reduced) + len(restored) >= len(rules):
            return rules.rules
        reduced += restored
    return reduced


def _apply_valid_changes(
    rules: list[Rule], changed: list[Rule], is_no_worse: Callable[[Sequence[Rule]], bool]
) -> list[Rule]:
    """Apply all changes at once, and bisect any batch that fails `is_no_worse`."""
    pending = [[index for index, rule in enumerate(rules) if changed[index] != rule]]
    while pending:
        batch, trial = pending.pop(), list(rules)
        for index in batch:
            trial[index] = changed[index]
        if is_no_worse(trial):
            rules = trial
        elif len(batch) > 1:
            pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return rules


def _generalize_preferences(
    rules: RuleSet, table: Table, tolerance: float, generalizer: RuleGeneralizer
) -> Iterator[Rule]:
    preferences, all_actions = (
        Preferences(InductionProblem.from_table(table, rules.symbol_table, tolerance=tolerance)),
        range(len(rules.actions)),
    )

    @cache
    def get_example_bitsets(kind: str, action: int, other: int) -> tuple[Array, Array]:
        mask = preferences.get_mask(kind, action, other)
        return pack_flags(mask), pack_flags(
            ~mask if preferences.legal is None else ~mask & preferences.legal[:, action]
        )

    def get_cases(conclusion: Any) -> CasesByAction:
        action, other = preferences.get_action_indices(conclusion)
        return {
            a: get_example_bitsets(conclusion.kind, a, other)
            for a in (all_actions if action < 0 else [action])
        }

    for index, rule in enumerate(rules.rules):
        assert isinstance(rule.conclusion, Preference)
        progress.set_status(f"Rewriting rule {index + 1:,}")
        kind = rule.conclusion.kind
        any_action_cases: CasesByAction | None = (
            None if kind == "better" else {a: get_example_bitsets(kind, a, -1) for a in all_actions}
        )
        if (
            new := generalizer.generalize_rule(rule, get_cases(rule.conclusion), any_action_cases)
        ) is not rule:
            new_cases = get_cases(new.conclusion)
            positives, negatives = generalizer.count_matches(new.conditions, new_cases)
            positive_total, negative_total = (
                sum(count_bits(pair[side]) for pair in new_cases.values()) for side in (0, 1)
            )
            evidence = Evidence.from_counts(
                positives, positives + negatives, positive_total, positive_total + negative_total
            )
            new = replace(new, note=str(evidence), evidence=evidence)
        yield new


def _generalize_list(
    rules: RuleSet, table: Table, tolerance: float, generalizer: RuleGeneralizer
) -> Iterator[Rule]:
    acceptable = table.get_acceptable_actions(tolerance)[table.visited]
    legal = np.ones_like(acceptable) if table.legal is None else table.legal[table.visited]
    acceptable_bitsets, unacceptable_bitsets = (
        [pack_flags(column) for column in flags.T] for flags in (acceptable, legal & ~acceptable)
    )
    undecided = pack_flags(np.ones(len(acceptable), np.bool_))
    for rule in rules.rules:
        all_cases: CasesByAction = {
            a: (undecided & acceptable_bitsets[a], undecided & unacceptable_bitsets[a])
            for a in range(len(rules.actions))
        }
        rule_cases: CasesByAction = {
            a: all_cases[a] for a in rules.selector.get_subject_indices(rule)
        }
        if isinstance(rule.conclusion, tuple):  # a set may be renamed, but not widened
            matched = generalizer.match_conditions(rule.conditions, None, undecided)
            rule_cases = {None: (matched, undecided & ~matched)}
        yield generalizer.generalize_rule(
            rule, rule_cases, None if None in rule_cases else all_cases
        )
        for action, (positives, negatives) in rule_cases.items():
            undecided = undecided & ~generalizer.match_conditions(
                rule.conditions, action, positives | negatives
            )


def _generalize_patterns(
    rules: RuleSet, table: Table, tolerance: float, generalizer: RuleGeneralizer
) -> Iterator[Rule]:
    targets = table.q[table.visited] if table.q is not None else table.values
    if targets is None:
        raise InputError("rewriting patterns needs a table of values")
    targets, predictions = (
        v.reshape(len(targets), -1)
        for v in (targets, rules.values(table.states.take(table.visited)))
    )
    errors = np.abs(targets - predictions)
    for rule in rules.rules:
        # An item supports a pattern whose value has no larger error than its current prediction.
        is_supporting = np.abs(targets - rule.conclusion) <= errors + 1e-9 * np.abs(targets)
        cases: CasesByAction = {
            index if rules.actions else None: (
                pack_flags(is_supporting[:, index]),
                pack_flags(~is_supporting[:, index] & ~np.isnan(targets[:, index])),
            )
            for index in range(targets.shape[1])
        }
        yield generalizer.generalize_rule(rule, cases, None)


_REWRITERS = {
    "first": _generalize_list,
    "specific": _generalize_patterns,
    "preference": _generalize_preferences,
}
