"""Learn patterns: grow them on a sample, then on all items, and prune them."""

import math

import numpy as np

from rulepress._utils.parallel import open_thread_pool
from rulepress.induction.items import Items, Pattern, ValuedPattern
from rulepress.induction.patterns.model import PatternModel
from rulepress.induction.patterns.pruning import prune_model
from rulepress.induction.patterns.search import PatternSearch

SAMPLE_SIZE = 1 << 14
BASE_PERTURBATIONS = 4
BASE_WORK = 1e9  # at effort 1, for the sample and again for all items


def learn_patterns(
    items: Items,
    *,
    max_rules: int | None,
    max_error: float | None,
    effort: float,
    seed: int,
) -> list[ValuedPattern]:
    rng, values = np.random.default_rng(seed), dict[Pattern, float]()
    stages, max_patterns = [items], max_rules or 2 * len(items)
    if len(items) > 2 * SAMPLE_SIZE:
        stages.insert(0, items.take(np.sort(rng.choice(len(items), SAMPLE_SIZE, replace=False))))
    with open_thread_pool() as mapper:
        for stage in stages:
            model = PatternModel(stage, values)
            search = PatternSearch(model, max_patterns, max_error, rng, mapper)
            search.optimize_model(
                effort * BASE_WORK,
                max_perturbations=math.ceil(BASE_PERTURBATIONS * effort)
                if stage is stages[0]
                else 0,
            )
            values = model.get_values()
        return prune_model(search, effort * BASE_WORK)
