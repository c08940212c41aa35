"""Alternate fitting and proposing. A term stays only if the description shrinks."""

from dataclasses import dataclass, field

from rulepress._utils import progress
from rulepress._utils.types import Array
from rulepress.induction.features.action_pairs import propose_pair_list
from rulepress.induction.features.proposals import Proposer
from rulepress.induction.regret_list.model import (
    Consequent,
    ListRule,
    Term,
    compute_list_size,
    get_used_terms,
)
from rulepress.induction.regret_list.path import (
    PathPoint,
    compute_path,
    is_significantly_better,
    measure_point,
)
from rulepress.induction.regret_list.sample import Sample
from rulepress.induction.regret_list.search import ListSearch
from rulepress.induction.regret_list.space import SearchSpace, SizeLimits

MAX_ROUNDS = 4
MAX_PROBE_SYMBOLS = 70  # of the lists that evaluate proposals
LONG_LIST_SYMBOLS = 50  # a longer list only has to show which terms are useful
WORK_PER_STEP = 3e7
PERTURBATION_WORK = 1e8
MIN_STATES = 24  # with fewer, some formula fits any policy
MIN_SAVING, MIN_UNVALIDATED_SAVING = 0.1, 0.3  # as a share of the symbols
MARGINAL_REGRET_RATIO = 0.8
Z_SCORE = 2.5  # at which validation overrules the training objective
MINIMAL_SYMBOLS = 4  # no construction can shorten `if a > b then left; else right`


@dataclass(frozen=True)
class Language:
    """What a list may be written in, and the best short list found with it."""

    terms: list[Term]
    consequents: list[Consequent]
    rules: list[ListRule]
    has_stalled: bool  # much longer lists were no better in validation


@dataclass(frozen=True, kw_only=True)
class ConstructionOptions:
    construct: bool = True
    comparisons: bool = True
    limits: SizeLimits = field(default_factory=SizeLimits)
    min_penalty: float = 0
    sufficient_symbols: int = MINIMAL_SYMBOLS  # an exact list this short needs no construction
    effort: float = 1
    seed: int = 0


def construct_language(
    sample: Sample, training_mask: Array, options: ConstructionOptions
) -> Language:
    """Propose from the states of `training_mask`; the others choose the penalty."""
    construction = _Construction(sample, training_mask, options)
    if options.construct and len(sample) >= MIN_STATES:
        for round_index in range(MAX_ROUNDS):
            if not construction.run_round(is_first=not round_index):
                break
        construction.try_pair_list()
    return construction.get_language()


class _Construction:
    def __init__(self, sample: Sample, training_mask: Array, options: ConstructionOptions) -> None:
        self.sample, self.training_mask, self.options = sample, training_mask, options
        self.limits = SizeLimits(max_conditions=options.limits.max_conditions)
        self.weights = sample.training_weights * training_mask / training_mask.mean()
        self.proposer = proposer = Proposer(sample, self.weights)
        self.terms = self.basic_terms = proposer.select_basic_terms(comparisons=options.comparisons)
        self.basic_consequents = proposer.get_constant_consequents()
        self.basic_consequents += proposer.propose_consequents([], self.terms, 0, construct=False)
        self.consequents = self.proposed_consequents = self.basic_consequents
        self.point, self.has_stalled = self._probe(self.terms, self.consequents, [])

    @property
    def rules(self) -> list[ListRule]:
        return self.point.lists[0]

    def get_language(self) -> Language:
        terms = list(dict.fromkeys(self.basic_terms + get_used_terms(self.rules)))
        return Language(terms, self.consequents, self.rules, self.has_stalled)

    def run_round(self, *, is_first: bool) -> bool:
        """Propose, refit, and keep the proposals in use. Returns whether to run another round."""
        point, terms, proposer = self.point, self.terms, self.proposer
        sufficient_symbols = self.options.sufficient_symbols if is_first else MINIMAL_SYMBOLS
        if point.symbol_count <= sufficient_symbols and not point.training_regret:
            return False
        progress.set_status(f"Constructing features: {point.symbol_count:,.0f} symbols")
        new_terms = proposer.propose_terms(self.rules, terms, point.penalty, is_first=is_first)
        new_consequents = proposer.propose_consequents(
            self.rules, terms + new_terms, point.penalty, construct=True
        )
        if set(new_terms) <= set(terms) and set(new_consequents) <= set(self.consequents):
            return False
        self.proposed_consequents = self.proposed_consequents + new_consequents
        consequents = list(dict.fromkeys(self.consequents + new_consequents))
        candidate, has_stalled = self._probe(terms + new_terms, consequents, self.rules)
        min_saving = MIN_UNVALIDATED_SAVING if self.training_mask.all() else MIN_SAVING
        if not _is_improvement(candidate, point, min_saving):
            return False
        self.point, self.has_stalled = candidate, has_stalled
        self.terms = list(dict.fromkeys(terms + get_used_terms(self.rules)))
        used = {c.term for rule in self.rules for c in rule.all_conditions}
        self.consequents = [
            consequent
            for consequent in consequents
            if consequent in self.basic_consequents
            or used.issuperset(c.term for c in ListRule((), consequent).all_conditions)
        ]
        # With allowed actions, a list that stays long and inexact goes to the exact search.
        return (
            self.sample.problem.q is not None
            or candidate.symbol_count <= LONG_LIST_SYMBOLS
            or candidate.training_regret <= MARGINAL_REGRET_RATIO * point.training_regret
        )

    def try_pair_list(self) -> None:
        """No one pair rule pays for its lookups, so a probe cannot find them one at a time."""
        if not self.point.training_regret:
            return
        sample, features = self.sample, self.proposer.combinable
        start = propose_pair_list(
            sample, features, self.proposed_consequents, self.weights, self.point.penalty
        )
        if not start or any(len(r.all_conditions) > self.limits.max_conditions for r in start):
            return
        consequents = self.consequents + [rule.consequent for rule in start]
        space = SearchSpace(sample, self.terms, consequents, self.limits)
        search = ListSearch(space, self.weights, self.options.seed, start)
        search.optimize(self.point.penalty, WORK_PER_STEP * self.options.effort)
        candidate = measure_point([search], [self.training_mask])
        if _is_improvement(candidate, self.point, 0):
            self.point, self.consequents = candidate, space.consequents

    def _probe(
        self, terms: list[Term], consequents: list[Consequent], start: list[ListRule]
    ) -> tuple[PathPoint, bool]:
        """Return the best short list, and whether longer ones stalled in validation."""
        options, masks = self.options, [self.training_mask]
        space = SearchSpace(self.sample, terms, consequents, self.limits)
        path = compute_path(
            space,
            masks,
            options.seed,
            work_per_step=WORK_PER_STEP * options.effort,
            min_penalty=options.min_penalty,
            max_symbols=MAX_PROBE_SYMBOLS,
        )
        point = path.selected
        penalty = point.penalty if path.has_structure else path.points[:2][-1].penalty
        searches = [
            ListSearch(space, self.weights, options.seed, rules)
            for rules in (*point.lists, start)
            if rules
        ]
        for search in searches:
            search.optimize(penalty, WORK_PER_STEP * options.effort)
        best = min(searches, key=lambda search: search.objective)
        if best.symbol_count <= LONG_LIST_SYMBOLS:
            best.perturb(PERTURBATION_WORK * options.effort)
        return measure_point([best], masks), path.has_stalled


def _is_improvement(candidate: PathPoint, incumbent: PathPoint, min_saving: float) -> bool:
    """Compare the objectives at the candidate's penalty; validation can overrule them."""
    if is_significantly_better(incumbent, candidate, Z_SCORE):
        return False
    if is_significantly_better(candidate, incumbent, Z_SCORE):
        return True
    growth = compute_list_size(candidate.lists[0]) - compute_list_size(incumbent.lists[0])
    penalty = max(candidate.penalty, incumbent.penalty)
    growth += min_saving * incumbent.symbol_count
    return candidate.training_regret + penalty * growth < incumbent.training_regret
