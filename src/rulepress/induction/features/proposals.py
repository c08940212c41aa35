"""One round of proposals: choose the operands, and run every proposer on the current list."""

from functools import cached_property
from itertools import combinations

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.nodes import Expression, Name, iter_names
from rulepress.induction.features import action_rules, separators
from rulepress.induction.features.basic_terms import (
    create_comparison_term,
    get_comparable_pairs,
    get_named_terms,
)
from rulepress.induction.features.enumeration import (
    combine_operands,
    create_operand,
    enumerate_terms,
    interleave_rankings,
    select_best_operands,
)
from rulepress.induction.features.families import create_action_lookups, create_aggregates
from rulepress.induction.features.numeric_actions import propose_action_formulas
from rulepress.induction.features.screening import SplitScreen
from rulepress.induction.features.targets import Target, create_targets
from rulepress.induction.regret_list.model import (
    Consequent,
    ListRule,
    Term,
    TermKind,
    get_used_terms,
)
from rulepress.induction.regret_list.sample import Sample

MAX_NAMED_TERMS = 96
MAX_COMPARISONS = 48
MAX_ATOMS = 10
MAX_CONSTRUCTED_ATOMS = 4
LAYER_COUNT = 3
MAX_TARGETS = 20
MAX_SEPARATED_TARGETS = 6
MAX_PROPOSALS = 24
MAX_TERM_SYMBOLS = 66
MAX_CONSTANT_ACTIONS = 256
MAX_OPERAND_MAGNITUDE = 1e50  # products of larger operands would overflow
SCREENED_ROWS = 600
PAIR_SCREEN_WORK = 3e7  # pairs of features times rows


class Proposer:
    """`weights` is 0 in the held-out states, so that no proposal depends on their values."""

    def __init__(self, sample: Sample, weights: Array) -> None:
        self.sample, self.weights = sample, weights
        self.named = get_named_terms(sample)
        # A threshold on such a feature must be a cell's border, which no other term has.
        gridded = sample.problem.binned_features.union(
            feature.name for feature in sample.problem.states.features if feature.cell_width
        )
        self.combinable = [
            term
            for term in self.named
            if not gridded & set(iter_names(term.expression))
            and np.abs(sample.get_values(term)).max() <= MAX_OPERAND_MAGNITUDE
        ]
        self.numeric = [term for term in self.combinable if term.kind != TermKind.CATEGORY]
        self._table_targets = create_targets(sample, weights, [])

    @cached_property
    def _lookups(self) -> list[Term]:
        return create_action_lookups(self.sample, self.combinable, self.weights)

    def get_constant_consequents(self) -> list[Consequent]:
        counts = self.weights @ self.sample.problem.acceptable
        return sorted(np.argsort(-counts, kind="stable")[:MAX_CONSTANT_ACTIONS].tolist())

    def select_basic_terms(self, *, comparisons: bool) -> list[Term]:
        """Return the named terms and comparisons; only the most promising, if they are many."""
        named = self.named
        if len(named) > MAX_NAMED_TERMS:
            named = self._rank_terms(named, self._table_targets, MAX_NAMED_TERMS)
        pairs = get_comparable_pairs(self.sample, self.combinable) if comparisons else []
        if len(pairs) > MAX_COMPARISONS:
            differences = self._screen_pairs(pairs, ("-",), MAX_COMPARISONS)
            by_names = {frozenset(term.expression for term in pair): pair for pair in pairs}
            pairs = [by_names[frozenset(map(Name, iter_names(e)))] for e in differences]
        return named + [create_comparison_term(self.sample, *pair) for pair in pairs]

    def propose_terms(
        self, rules: list[ListRule], known: list[Term], penalty: float, *, is_first: bool
    ) -> list[Term]:
        sample = self.sample
        targets = create_targets(sample, self.weights, rules)[:MAX_TARGETS]
        if not targets or not self.numeric:
            return []
        used = get_used_terms(rules)
        interactions = []
        if is_first and len(self.numeric) > MAX_ATOMS:
            pairs = list(combinations(self.numeric, 2))
            interactions = list(
                map(sample.create_term, self._screen_pairs(pairs, ("+", "-", "*"), 2))
            )
        features = self._select_atoms([*interactions, *used], targets)
        constructed = [t for t in used if t.symbol_count > 1 and t.kind != TermKind.BOOLEAN]
        aggregates = self._rank_terms(create_aggregates(sample, self.combinable), targets, 3)
        atoms = features + constructed[:MAX_CONSTRUCTED_ATOMS] + aggregates[:2]
        # Where no state is held out, nothing would expose a composition that fits by chance.
        is_validated = not self.weights.all()
        layer_count = LAYER_COUNT if is_validated else 1
        atoms = atoms if is_validated else features
        enumerated = enumerate_terms(
            sample, SplitScreen(targets, SCREENED_ROWS), atoms, known, layer_count
        )

        nonlinear = (
            separators.create_nonlinear_basis(sample, features) + constructed + enumerated[:4]
        )
        bases = (
            (self.numeric, separators.MAX_SUPPORT),
            (list(dict.fromkeys(features + nonlinear)), separators.MAX_NONLINEAR_SUPPORT),
        )
        sums = [
            term
            for target in self._select_unsolved(targets, known + enumerated)
            for basis, max_support in bases[: 1 + is_validated]
            if (term := separators.find_separator(sample, target, basis, max_support, penalty))
        ]
        proposals = dict.fromkeys([*sums, *aggregates, *enumerated[:MAX_PROPOSALS], *interactions])
        return [
            term
            for term in proposals
            if term.symbol_count <= MAX_TERM_SYMBOLS
            and np.abs(sample.get_values(term)).max() < 2**53
        ]

    def propose_consequents(
        self, rules: list[ListRule], terms: list[Term], penalty: float, *, construct: bool
    ) -> list[Consequent]:
        """Without `construct`, only the user's definitions and attributes select actions."""
        sample, costs = self.sample, self.sample.problem.costs
        proposals: list[Consequent] = []
        if construct:
            proposals += propose_action_formulas(sample, terms, self.weights)
        if not 2 <= costs.shape[1] <= action_rules.MAX_ACTIONS:
            return proposals
        action_terms = action_rules.get_named_action_terms(sample)
        if construct:
            action_terms += self._lookups
            atoms = [t for t in (*get_used_terms(rules), *self.numeric) if t in terms]
            action_terms += action_rules.combine_action_terms(
                sample, action_terms, list(dict.fromkeys(atoms)), self.weights
            )
        best_constant = int((self.weights @ costs).argmin())
        list_costs = costs[np.arange(len(costs)), sample.select_actions(rules)]
        baselines = [costs.mean(axis=1), costs[:, best_constant], list_costs]
        return proposals + action_rules.propose_action_rules(
            sample, action_terms, self.weights, baselines, penalty
        )

    def _rank_terms(self, terms: list[Term], targets: list[Target], count: int) -> list[Term]:
        if not targets or not terms:
            return terms[:count]
        screen = SplitScreen(targets, 2 * SCREENED_ROWS)
        operands = (create_operand(self.sample, screen, term) for term in terms)
        ranked = interleave_rankings(select_best_operands(screen, operands, count))
        return list(map(self.sample.create_term, ranked[:count]))

    def _screen_pairs(
        self, pairs: list[tuple[Term, Term]], operators: tuple[str, ...], count: int
    ) -> list[Expression]:
        targets = self._table_targets[: 2 if len(pairs) > 2000 else MAX_TARGETS]
        if not targets:
            return []
        screen = SplitScreen(
            targets, int(np.clip(PAIR_SCREEN_WORK / len(pairs), 128, SCREENED_ROWS))
        )
        terms = dict.fromkeys(term for pair in pairs for term in pair)
        operands = {term: create_operand(self.sample, screen, term) for term in terms}
        candidates = (
            combine_operands(operator, operands[first], operands[second])
            for first, second in pairs
            for operator in operators
        )
        return interleave_rankings(select_best_operands(screen, candidates, count))[:count]

    def _select_atoms(self, used: list[Term], targets: list[Target]) -> list[Term]:
        """Return the features that `used` mentions, then those with the best single splits."""
        if len(self.numeric) <= MAX_ATOMS:
            return self.numeric
        by_name = {term.expression: term for term in self.numeric}
        mentioned = [
            by_name.get(Name(name)) for term in used for name in iter_names(term.expression)
        ]
        atoms = [*filter(None, mentioned)][:MAX_ATOMS] + self._rank_terms(
            self.numeric, targets, MAX_ATOMS
        )
        selected = list(dict.fromkeys(atoms))[:MAX_ATOMS]
        return [term for term in self.numeric if term in selected]

    def _select_unsolved(self, targets: list[Target], terms: list[Term]) -> list[Target]:
        """Return some targets that no single split separates: the first, and the nearest to it."""
        screen = SplitScreen(targets, SCREENED_ROWS)
        values = np.array([self.sample.get_values(term)[screen.rows] for term in terms])
        scores = screen.score(values)[0].max(axis=0)
        unsolved = np.flatnonzero(scores < 1 - 1e-9).tolist()
        half = MAX_SEPARATED_TARGETS // 2
        rest = sorted(unsolved[half:], key=lambda index: -scores[index])
        return [targets[index] for index in unsolved[:half] + rest[:half]]
