"""Find the list of least weighted error when the exact list exceeds the length limit."""

import math
from operator import methodcaller

import numpy as np

from rulepress._utils import progress
from rulepress._utils.parallel import Mapper
from rulepress._utils.types import Array
from rulepress.induction.decision_list import repair_kernel
from rulepress.induction.decision_list.encoding import EncodedRuleList, ListProblem
from rulepress.induction.decision_list.greedy import GreedyBuilder
from rulepress.induction.decision_list.local_search import LocalSearch, create_search_space
from rulepress.induction.decision_list.search import BASE_WORK
from rulepress.induction.decision_list.shortening import WORK_PER_CALL
from rulepress.induction.decision_list.window import Window, create_window

SAMPLE_SIZE = 1 << 16


def find_limited_list(
    problem: ListProblem,
    weights: Array,
    exact: EncodedRuleList,
    length: int,
    effort: float,
    rng: np.random.Generator,
    mapper: Mapper,
) -> EncodedRuleList:
    """Run local search from three lists: the exact list's heaviest rules, and both greedy orders."""
    decided_weights = np.bincount(exact.find_deciding_rules(problem), weights, len(exact))
    heaviest_rules = exact.take(np.sort(np.argsort(-decided_weights, kind="stable")[: 2 * length]))
    sample = rng.permutation(len(problem))[:SAMPLE_SIZE]
    empty_window = create_window(problem, sample, EncodedRuleList.empty())
    initial_lists = [
        heaviest_rules,
        *mapper(lambda prepend: _build_initial_list(empty_window, length, prepend), (False, True)),
    ]

    sample_weights = weights[np.sort(sample)]
    integer_weights = np.clip(
        np.rint(sample_weights * repair_kernel.INITIAL_WEIGHT / sample_weights.mean()), 1, 1 << 24
    )
    local_searches = []
    for initial_list in initial_lists:
        window = create_window(problem, sample, initial_list.make_last_unconditional())
        local_searches.append(
            LocalSearch(
                create_search_space(window),
                window.rule_list,
                window.all_states,
                int(rng.integers(1 << 31)),
                integer_weights,
                length,
            )
        )
    work = int(effort * BASE_WORK * math.sqrt(4 * length))
    for spent_work in range(0, max(work, 1), WORK_PER_CALL):
        progress.set_status(f"Fitting {length:,} rules")
        mapper(
            methodcaller(
                "optimize",
                repair_kernel.MINIMIZE_LOSS,
                min(WORK_PER_CALL, work - spent_work),
                length,
            ),
            local_searches,
        )

    def simplify_list(local_search: LocalSearch) -> EncodedRuleList:
        simplifier = LocalSearch(
            local_search.space,
            local_search.get_best_list(),
            empty_window.all_states,
            0,
            integer_weights,
        )
        simplifier.optimize(repair_kernel.SIMPLIFY, work // 16)
        return simplifier.get_best_list().make_last_unconditional()

    rule_lists = mapper(simplify_list, local_searches)
    return min(
        rule_lists,
        key=lambda rule_list: (weights[rule_list.find_wrong_states(problem)].sum(), rule_list.size),
    )


def _build_initial_list(window: Window, length: int, prepend: bool) -> EncodedRuleList:
    builder = GreedyBuilder(window, np.ascontiguousarray(window.bitsets.T), 4, prepend=prepend)
    while not builder.is_done and len(builder) < length:
        builder.add_rule_batch()
    rule_list = builder.get_rule_list()
    return rule_list.take(slice(-length, None) if prepend else slice(length))
