"""Fit a regret list on a sample: construct its terms, then choose its penalty by validation."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.features.basic_terms import get_named_terms
from rulepress.induction.features.construction import (
    ConstructionOptions,
    Language,
    construct_language,
)
from rulepress.induction.language_cache import get_or_construct
from rulepress.induction.regret_list.model import ListRule, count_list_symbols
from rulepress.induction.regret_list.path import (
    PathPoint,
    PenaltyPath,
    compute_path,
    is_significantly_better,
)
from rulepress.induction.regret_list.sample import Sample
from rulepress.induction.regret_list.search import ListSearch
from rulepress.induction.regret_list.space import SearchSpace, SizeLimits
from rulepress.rules.generalization import CurvePoint, Generalization

MIN_VALIDATED_STATES = 100
FOLD_COUNT = 4
MAX_CROSS_VALIDATED_STATES = 12_000  # with more, one fold suffices
MAX_CONSTRUCTION_STATES = 4096
MAX_SAMPLE_STATES = 24_000
MAX_SAMPLE_CELLS = 4_000_000  # states times actions, or times features
MAX_TERMS = 160
MIN_PATH_SYMBOLS, MAX_PATH_SYMBOLS = 70, 600
TYPICAL_RULE_SYMBOLS = 6
MAX_REMAINING_REGRET = 0.75  # rules that fit noise remove less of the training regret
WORK_PER_STEP = 1.5e8
PERTURBATION_WORK = 6e8


@dataclass(frozen=True)
class ValidatedList:
    rules: list[ListRule]
    generalization: Generalization
    is_noise_free: bool  # the longest list was no worse in validation than a shorter one
    has_stalled: bool  # much longer lists were no better in validation


def draw_sample(table: Sample, seed: int) -> Sample:
    """Return states in random order. Every `FOLD_COUNT`-th one, from the first, is held out."""
    width = max(len(table.problem.actions), len(table.problem.states.features))
    size = min(MAX_SAMPLE_STATES, max(MAX_CONSTRUCTION_STATES // 4, MAX_SAMPLE_CELLS // width))
    return table.take(np.random.default_rng(seed).permutation(len(table))[:size])


def find_language(sample: Sample, options: ConstructionOptions) -> Language:
    """The result does not depend on `max_rules` or `max_symbols`."""
    problem = sample.problem
    options = replace(options, limits=SizeLimits(max_conditions=options.limits.max_conditions))

    def compute_key() -> Hashable:
        arrays = (problem.costs, sample.weights, *problem.states.codes, *problem.states.levels)
        data_hash = hash(tuple(array.tobytes() for array in arrays))
        return data_hash, problem.states.features, problem.legality, options

    return get_or_construct(compute_key, partial(_construct_on_subset, sample, options))


def _construct_on_subset(sample: Sample, options: ConstructionOptions) -> Language:
    subset = sample
    if len(sample) > MAX_CONSTRUCTION_STATES:
        subset = sample.take(np.arange(MAX_CONSTRUCTION_STATES))
    is_validated = len(sample) >= MIN_VALIDATED_STATES
    mask = _get_training_mask(subset, 0) if is_validated else np.ones(len(subset), np.bool_)
    language = construct_language(subset, mask, options)
    # A feature can be constant in the subset.
    terms = list(dict.fromkeys(language.terms + get_named_terms(sample)))
    return replace(language, terms=terms[: max(MAX_TERMS, len(language.terms))])


def fit_validated_list(
    sample: Sample, language: Language, options: ConstructionOptions
) -> ValidatedList:
    limits = options.limits
    free_limits = SizeLimits(max_conditions=limits.max_conditions)
    size_bound = min(limits.max_symbols, TYPICAL_RULE_SYMBOLS * limits.max_rules)
    space, path = _cross_validate(
        sample, language, replace(options, limits=free_limits), 2 * size_bound
    )
    has_structure = path.has_structure or not path.points[0].training_regret
    is_noise_free = path.has_structure and _is_noise_free(path, limits.bounds_list)
    if not all(limits.admits(sample, rules) for rules in path.selected.lists):
        space, path = _cross_validate(sample, language, options, inf)
    elif limits.bounds_list:
        space = SearchSpace(sample, language.terms, language.consequents, limits)
    searches = [
        ListSearch(space, sample.training_weights, options.seed, rules)
        for rules in path.selected.lists
    ]
    for search in searches if path.has_structure else ():
        search.optimize(path.selected.penalty, WORK_PER_STEP * options.effort)
    search = min(searches, key=lambda search: search.objective)
    if path.has_structure and not is_noise_free:
        search.perturb(PERTURBATION_WORK * options.effort)
    generalization = _summarize_validation(sample, path, has_structure=has_structure)
    return ValidatedList(search.rules, generalization, is_noise_free, path.has_stalled)


def _cross_validate(
    sample: Sample, language: Language, options: ConstructionOptions, max_symbols: float
) -> tuple[SearchSpace, PenaltyPath]:
    space = SearchSpace(sample, language.terms, language.consequents, options.limits)
    fold_count = FOLD_COUNT if len(sample) <= MAX_CROSS_VALIDATED_STATES else 1
    masks = [_get_training_mask(sample, fold) for fold in range(fold_count)]
    return space, compute_path(
        space,
        masks,
        options.seed,
        work_per_step=WORK_PER_STEP * options.effort,
        min_penalty=options.min_penalty,
        max_symbols=min(
            max(max_symbols, MIN_PATH_SYMBOLS), MAX_PATH_SYMBOLS * max(1, options.effort)
        ),
        start=language.rules,
    )


def _is_noise_free(path: PenaltyPath, is_bounded: bool) -> bool:
    last, selected = path.last, path.selected
    if is_bounded:  # no exceptions follow, so the permitted size is used unless that fits noise
        has_gained = last.training_regret <= MAX_REMAINING_REGRET * selected.training_regret
        return has_gained and not is_significantly_better(selected, last, 2)
    return not last.training_regret and last.validation_regret <= selected.validation_regret


def _get_training_mask(sample: Sample, fold: int) -> Array:
    return np.arange(len(sample)) % FOLD_COUNT != fold


def _summarize_validation(
    sample: Sample, path: PenaltyPath, *, has_structure: bool
) -> Generalization:
    """Only the first fold counts, because the terms were constructed without its states."""
    held_out = ~_get_training_mask(sample, 0)
    worst_regret = (sample.weights * sample.problem.costs.max(axis=1))[held_out].sum()

    def measure(point: PathPoint) -> CurvePoint:
        share = 1 - point.validation_regrets[held_out].sum() / worst_regret if worst_regret else 1
        return CurvePoint(count_list_symbols(point.lists[0]), float(share))

    curve = {point.symbols: point for point in map(measure, path.points)}
    return Generalization(
        held_out_states=int(held_out.sum()),
        value_share=measure(path.selected).value_share,
        constant_value_share=measure(path.points[0]).value_share,
        has_structure=has_structure,
        curve=tuple(sorted(curve.values())),
    )
