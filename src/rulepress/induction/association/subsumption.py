"""Replace many rules that were mined without background knowledge by a few that use it.

A rule is subsumed when each of its positive examples is matched by new rules with the same
consequent and no counterexample. Where one action is best and another worst, the first is also
better.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import compress, islice, product

import numpy as np

from rulepress._utils import progress
from rulepress._utils.bitsets import count_set_bits, pack_bits, unpack_bits
from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.expressions.nodes import CandidateAction, Lookup, iter_names, iter_nodes
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.association.miner import Thresholds, mine_rules
from rulepress.induction.association.pairs import StateActionPairs, limit_rule_length
from rulepress.induction.association.preferences import Preferences
from rulepress.rules.rule import Evidence, Preference, Rule

MAX_RULE_LENGTH = 4
MAX_BODIES = 50_000_000
SUPPORT_DIVISOR = 16  # a new rule's support may be the old rules' minimum divided by this
MAX_CANDIDATES = 20_000
MAX_CANDIDATE_WORDS = 1 << 23  # of all candidates' bitsets


def subsume_rules(
    rules: Sequence[Rule],
    preferences: Preferences,
    symbol_table: SymbolTable,
    base_features: Collection[str],
    derived_features: Collection[str],
) -> list[Rule]:
    """Return the new rules, then the remaining ones.

    Each new rule tests a definition or one of `derived_features`, and may also test
    `base_features`.
    """
    groups: dict[Preference, list[Rule]] = {}
    for rule in rules:
        assert isinstance(rule.conclusion, Preference)
        kind = rule.conclusion.kind
        consequent = rule.conclusion if kind == "better" else Preference(kind, CandidateAction())
        groups.setdefault(consequent, []).append(rule)
    subsumer, new, remaining = (
        _Subsumer(preferences, symbol_table, base_features, derived_features),
        list[Rule](),
        set[Rule](),
    )
    for consequent in sorted(groups, key=lambda consequent: consequent.kind == "better"):
        progress.set_status(f"Subsuming {consequent.kind} rules")
        found, unchanged = subsumer.replace_group(consequent, groups[consequent])
        new += found
        remaining.update(unchanged)
    return new + [rule for rule in rules if rule in remaining]


class _Subsumer:
    """A set of state-action pairs is an array with one bitset of states for each action."""

    def __init__(
        self,
        preferences: Preferences,
        symbol_table: SymbolTable,
        base_features: Collection[str],
        derived_features: Collection[str],
    ) -> None:
        self.preferences, self.symbol_table, self.names = (
            preferences,
            symbol_table,
            [*base_features, *derived_features],
        )
        self.knowledge = {*symbol_table.definitions, *derived_features}
        self.pairs = StateActionPairs.from_states(preferences.states, self.names, symbol_table)
        legal = preferences.legal
        self.legal = (np.ones_like(preferences.acceptable) if legal is None else legal).T
        self.legal_pairs = pack_bits(self.legal)
        self.implied = dict.fromkeys(("best", "worst"), np.zeros_like(self.legal_pairs))
        self._get_bitset = cache(
            lambda condition, index: pack_bits(self.pairs.contexts[index].evaluate(condition))
        )

    def match_rules(self, *rules: Rule) -> Array:
        found = np.zeros_like(self.legal_pairs)
        for rule, (index, action) in product(rules, enumerate(self.preferences.actions)):
            if rule.subject in (CandidateAction(), action):
                parts = (self._get_bitset(condition, index) for condition in rule.conditions)
                found[index] |= reduce(np.bitwise_and, parts, self.legal_pairs[index])
        return found

    def replace_group(
        self, consequent: Preference, group: list[Rule]
    ) -> tuple[list[Rule], list[Rule]]:
        """For rules with the same consequent, return the new rules and those that remain."""
        preferences, pairs, rows = self.preferences, self.pairs, self.legal
        action, other = preferences.get_action_indices(consequent)
        holds = np.array(
            [preferences.get_mask(consequent.kind, index, other) for index in range(len(rows))]
        )
        positives = pack_bits(holds & rows)
        if consequent.kind == "better":
            rows = rows & (np.arange(len(rows)) == action)[:, None]
            positives[action] &= ~(self.implied["best"][action] & self.implied["worst"][other])
            if extra_features := _find_lookup_features(other, self.symbol_table).difference(
                self.names
            ):
                pairs = StateActionPairs.from_states(
                    preferences.states, [*self.names, *extra_features], self.symbol_table
                )
        uncovered = unpack_bits(self.match_rules(*group) & positives, rows.shape[1])
        min_support = min(rule.evidence.cases if rule.evidence else 1 for rule in group)
        candidates = self._iter_covering_rules(
            pairs, rows, holds, uncovered, consequent, max(1, min_support // SUPPORT_DIVISOR)
        )
        found = list(islice(candidates, len(group)))
        missing = positives & ~self.match_rules(*found)
        is_needed = np.array([(self.match_rules(rule) & missing).any() for rule in group])
        needed = self.match_rules(*compress(group, ~is_needed)) & positives
        found = _remove_redundant_rules(found, list(map(self.match_rules, found)), needed)
        if len(found) + is_needed.sum() >= len(group):
            return [], group
        self.implied[consequent.kind] = self.match_rules(*found)
        return [self._add_evidence(rule, holds) for rule in found], list(compress(group, is_needed))

    def _add_evidence(self, rule: Rule, holds: Array) -> Rule:
        is_subject = [
            rule.subject in (CandidateAction(), action) for action in self.preferences.actions
        ]
        count, rows = int(count_set_bits(self.match_rules(rule)).sum()), self.legal[is_subject]
        evidence = Evidence.from_counts(
            count, count, int((holds[is_subject] & rows).sum()), int(rows.sum())
        )
        return replace(rule, note=str(evidence), evidence=evidence)

    def _iter_covering_rules(
        self,
        pairs: StateActionPairs,
        rows: Array,
        holds: Array,
        uncovered: Array,
        consequent: Preference,
        min_count: int,
    ) -> Iterator[Rule]:
        """Cover greedily. The minimum support halves each round, so general rules are found quickly."""
        required_count = int(np.count_nonzero(uncovered))
        while required_count > min_count and uncovered.any():
            required_count, active_rows = (
                max(min_count, required_count // 2),
                (rows & (uncovered | ~holds)).ravel(),
            )
            head = pack_bits(uncovered.ravel()[active_rows])
            try:
                conditions = pairs.create_conditions(active_rows, required_count, comparisons=False)
                length = limit_rule_length(conditions, MAX_RULE_LENGTH, MAX_BODIES)
                mined = mine_rules(
                    conditions, head[None], Thresholds(required_count, 1, -1, length)
                )
            except InputError:  # beyond the mining limits; the remaining rules stay unchanged
                return
            uses_knowledge = [
                not self.knowledge.isdisjoint(iter_names(c)) for c in conditions.expressions
            ]
            mined = mined.take(
                np.flatnonzero(np.array([*uses_knowledge, False])[mined.bodies].any(axis=1))
            )
            order = np.lexsort(((mined.bodies >= 0).sum(axis=1), -mined.counts[:, 1]))
            mined = mined.take(order[: min(MAX_CANDIDATES, MAX_CANDIDATE_WORDS // len(head))])
            bitsets = np.vstack([conditions.bitsets, np.full_like(head, -1)])
            matches = reduce(np.bitwise_and, (bitsets[column] for column in mined.bodies.T))
            while len(mined) and (gains := count_set_bits(matches & head)).max() >= required_count:
                rule = pairs.decode_rule(mined, index := int(gains.argmax()), consequent.kind)
                rule = rule if consequent.than is None else replace(rule, conclusion=consequent)
                head, uncovered = head & ~matches[index], uncovered & ~pairs.match_rule(rule)
                yield rule


def _find_lookup_features(action: int, symbol_table: SymbolTable) -> set[str]:
    """Return the features that the definitions look up for `action`.

    A `better` rule can refer to the dominated action only through them.
    """
    nodes = (node for body in symbol_table.definitions.values() for node in iter_nodes(body))
    lookups = (
        node for node in nodes if isinstance(node, Lookup) and node.index == CandidateAction()
    )
    return {name for lookup in lookups for name in lookup.members[action : action + 1]}


def _remove_redundant_rules(rules: list[Rule], matches: list[Array], needed: Array) -> list[Rule]:
    """Drop, from last to first, each rule whose `needed` pairs the other rules cover."""
    before = [np.zeros_like(needed)]
    for bits in matches:
        before.append(before[-1] | bits)
    kept = []
    for index in reversed(range(len(rules))):
        if (needed & ~before[index]).any():
            kept.append(rules[index])
            needed = needed & ~matches[index]
    return kept[::-1]
