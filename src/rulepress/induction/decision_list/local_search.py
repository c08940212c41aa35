"""One run of the local search: allocates the kernel's arrays, and converts lists to and from them."""

from dataclasses import replace

import numpy as np

from rulepress._utils.bitsets import count_words, pack_bits
from rulepress._utils.types import Array
from rulepress.induction.decision_list import repair_kernel
from rulepress.induction.decision_list.costs import (
    compute_penalties,
    compute_test_sizes,
    describe_groups,
)
from rulepress.induction.decision_list.encoding import MAX_RULE_LENGTH, EncodedRuleList
from rulepress.induction.decision_list.repair_kernel import (
    SYMBOL_COST,
    RuleSlots,
    SearchSpace,
    SearchState,
)
from rulepress.induction.decision_list.window import Window
from rulepress.induction.transposition import transpose_bitsets

STATES_PER_RULE = 64  # active at the start


PROHIBITIVE_COST = 1 << 29
MAX_EXCEPTION_COST = repair_kernel.INITIAL_WEIGHT * SYMBOL_COST  # stands for infinity


def create_search_space(window: Window) -> SearchSpace:
    problem, tests, by_state = window.problem, window.tests, transpose_bitsets(window.bitsets)
    uses = window.rule_list.count_uses()
    sizes, discounts = compute_test_sizes(problem.terms, tests, uses)
    costs = np.full((2, 64 * by_state.shape[1]), PROHIBITIVE_COST, np.int32)
    costs[:, : len(tests)] = SYMBOL_COST * (sizes + compute_penalties(tests, uses))
    # If many rules had to be long, a lower limit would stall the search.
    max_length = max(MAX_RULE_LENGTH, int(np.quantile(window.rule_list.lengths, 0.75)))
    return SearchSpace(
        by_test=window.bitsets,
        by_state=by_state,
        acceptable=np.vstack([window.acceptable, np.zeros_like(window.all_states)]),
        applicable=window.applicable,
        all_states=window.all_states,
        costs=costs,
        groups=describe_groups(tests, SYMBOL_COST * discounts),
        action_costs=SYMBOL_COST * problem.action_sizes,
        exception_cost=int(min(SYMBOL_COST * problem.exception_size, MAX_EXCEPTION_COST)),
        max_length=min(max_length, problem.max_conditions or max_length),
    )


def sample_active_states(deciding_rules: Array, rng: np.random.Generator) -> Array:
    """Return a bitset of some states of each rule. Most others lie far from any boundary."""
    if len(deciding_rules) < STATES_PER_RULE * deciding_rules.max():
        return pack_bits(deciding_rules >= 0)
    return pack_bits(
        rng.random(len(deciding_rules)) * np.bincount(deciding_rules)[deciding_rules]
        < STATES_PER_RULE
    )


class LocalSearch:
    def __init__(
        self,
        space: SearchSpace,
        rule_list: EncodedRuleList,
        active: Array,
        seed: int,
        weights: Array | int = repair_kernel.INITIAL_WEIGHT,
        capacity: int = 0,
    ) -> None:
        """`rule_list` is over the tests of `space`, and may grow to `capacity` rules.

        `active` is the bitset of the states that the search considers initially.
        """
        self.space, self.initial_list = space, rule_list
        state_count, slot_count = len(space.by_state), max(len(rule_list), capacity) + 2
        width = max(space.max_length, rule_list.literals.shape[1])
        rules, accepted, best = (
            _create_slots(slot_count, width, len(space.acceptable) - 1) for _ in range(3)
        )
        used_slots = slice(1, len(rule_list) + 1)
        best.literals[used_slots] = rule_list.pad_literals(width)
        best.lengths[used_slots], best.actions[used_slots] = rule_list.lengths, rule_list.actions
        best.priorities[used_slots] = np.arange(1, len(rule_list) + 1) / (len(rule_list) + 1)
        self.state = SearchState(
            rules=rules,
            accepted=accepted,
            best=best,
            proposals=_create_slots(2, width, 0),
            utility=np.zeros(slot_count, np.int64),
            rule_costs=np.zeros(slot_count, np.int64),
            changed=np.zeros(count_words(slot_count), np.int64),
            active=active.copy(),
            matches=np.zeros((state_count, count_words(slot_count)), np.int64),
            first_match=np.zeros(state_count, np.int32),
            second_match=np.zeros(state_count, np.int32),
            weights=np.zeros(state_count, np.int32),
            wrong=np.zeros(state_count, np.int32),
            wrong_index=np.full(state_count, repair_kernel.CORRECT, np.int32),
            counters=np.zeros(repair_kernel.COUNTER_COUNT, np.int64),
            bitset_scratch=np.zeros((2, len(active)), np.int64),
            deltas=np.zeros((2 * state_count + 1, 2), np.int32),
            scores=np.zeros(space.costs.shape[1], np.int32),
            slot_scratch=np.zeros(slot_count, np.int64),
        )
        self.state.weights[: np.size(weights) if np.ndim(weights) else None] = weights
        self.state.counters[repair_kernel.BEST_VALUE] = repair_kernel.UNSET
        # At the initial weight, a wrong state is worth one exception.
        self.state.counters[repair_kernel.PRICE] = MAX_EXCEPTION_COST // space.exception_cost
        self.state.counters[repair_kernel.RNG_STATE] = 1 + seed % 0x7FFFFFFE
        self.optimize(repair_kernel.LOAD, 0)

    def optimize(self, objective: int, work: int, max_rules: int = 0, tolerance: int = 0) -> None:
        """Spend about `work` more operations on one of the objectives of `repair_kernel`."""
        repair_kernel.optimize_list(
            self.space, self.state, objective, self.work + work, max_rules, tolerance
        )

    def accept_wrong_states(self) -> None:
        """Make the wrong states exceptions without an attempt to correct them."""
        state, counters = self.state, self.state.counters
        state.wrong_index[state.wrong[: counters[repair_kernel.WRONG_COUNT]]] = (
            repair_kernel.EXCEPTION
        )
        counters[repair_kernel.EXCEPTION_COUNT] += counters[repair_kernel.WRONG_COUNT]
        counters[repair_kernel.WRONG_COUNT] = 0

    @property
    def work(self) -> int:
        return int(self.state.counters[repair_kernel.WORK])

    @property
    def value(self) -> int:
        """The objective of the best list."""
        return int(self.state.counters[repair_kernel.BEST_VALUE])

    def get_best_list(self) -> EncodedRuleList:
        """Return the best list so far, over the tests of `space`."""
        best = self.state.best
        order = np.argsort(best.priorities, kind="stable")
        order = order[(order > 0) & (best.lengths[order] != repair_kernel.FREE)]
        return replace(
            self.initial_list,
            literals=best.literals[order],
            lengths=best.lengths[order],
            actions=best.actions[order],
        )


def _create_slots(slot_count: int, width: int, no_action: int) -> RuleSlots:
    lengths = np.full(slot_count, repair_kernel.FREE, np.int32)
    lengths[0] = 0
    actions = np.full(slot_count, no_action, np.int32)
    return RuleSlots(np.zeros((slot_count, width), np.int32), lengths, actions, np.ones(slot_count))
