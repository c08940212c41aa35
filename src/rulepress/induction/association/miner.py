"""Mine all rules X -> Y that meet the support, confidence and interest thresholds, into arrays."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from rulepress._utils import jobs, limits, parallel, progress
from rulepress._utils.bitsets import count_set_bits, count_words, pack_bits
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.induction.association import eclat
from rulepress.induction.association.eclat import MiningTask, RuleBuffer, SearchStack
from rulepress.induction.conditions.condition_set import ConditionSet
from rulepress.induction.conditions.frequent import (
    find_wider_bounds,
    get_bound_kinds,
    get_subject_ids,
)
from rulepress.induction.transposition import transpose_bitsets

BranchResults = dict[int, tuple[Array, Array, Array]]  # by branch: bodies, counts, counters


class Thresholds(NamedTuple):
    min_count: int  # the minimum support
    confidence: float
    interest: float
    max_length: int


@dataclass(frozen=True)
class MinedRules:
    conditions: ConditionSet
    head_counts: Array
    bodies: Array  # [rule]: indices into `conditions`, padded with -1
    counts: Array  # [rule]: head, transactions with body and head, transactions with body

    def __len__(self) -> int:
        return len(self.counts)

    def match_body(self, rule: int) -> Array:
        """Return the bitset of the transactions that satisfy the rule's body."""
        body = self.bodies[rule]
        return np.bitwise_and.reduce(self.conditions.bitsets[body[body >= 0]])

    def take(self, rules: Array) -> MinedRules:
        return MinedRules(self.conditions, self.head_counts, self.bodies[rules], self.counts[rules])


def compute_min_count(support: int | float, size: int) -> int:
    """Return `support` if it is a count; otherwise the least count whose fraction reaches it."""
    if not isinstance(support, float):
        return max(1, int(support))
    estimate = max(1, math.ceil(support * size) - 1)
    return next(
        count for count in (estimate, estimate + 1, estimate + 2) if count / size >= support
    )


def mine_rules(conditions: ConditionSet, heads: Array, thresholds: Thresholds) -> MinedRules:
    """`heads[h]` is the bitset of the transactions that have head `h`."""
    columns, head_counts = np.vstack([conditions.bitsets, heads]), count_set_bits(heads)
    subjects, bound_kinds = get_subject_ids(conditions), get_bound_kinds(conditions)
    max_possible_length = len(np.unique(subjects)) * (1 + bound_kinds.any())
    depth = max(1, min(thresholds.max_length, int(max_possible_length)))
    limits.require_at_most(
        depth,
        limits.MAX_MINED_LENGTH,
        f"conditions in a rule (lower {format_parameter('max_conditions')})",
    )
    is_small = columns.size * len(conditions) ** min(depth - 1, 3) < 1 << 21
    remote_threads = 0 if is_small else jobs.count_cluster_threads()
    workers = 1 if is_small or remote_threads else parallel.get_core_count()
    task = MiningTask(
        transpose_bitsets(columns), columns.reshape(-1), subjects, bound_kinds, head_counts,
        conditions.row_count, thresholds.min_count, float(thresholds.confidence), float(thresholds.interest),
        limits.MAX_MINING_OPERATIONS, np.zeros((workers, 16), np.int64),  # rows that share no cache line
    )  # fmt: skip
    branches = range(0, len(conditions), _get_branch_batch_size(conditions))
    if remote_threads:
        partitions = [branches[index :: 2 * remote_threads] for index in range(2 * remote_threads)]
        output = jobs.distribute_tasks(
            partial(_search_remotely, task, conditions, depth), partitions
        )
    else:  # idle threads take the next branch; a limit stops all of them
        with parallel.open_thread_pool() as run:
            try:
                output = run(
                    partial(_search_branches, task, conditions, depth, iter(branches)),
                    range(workers),
                )
            finally:  # on Ctrl-C too
                task.counters[:, eclat.STOP] = 1
    parts = {branch: part for results in output for branch, part in results.items()}
    rules, work = np.sum([part[2] for part in parts.values()], axis=0)
    if rules > limits.MAX_MINED_RULES or work > limits.MAX_MINING_OPERATIONS:
        limit = (
            f"{limits.MAX_MINED_RULES:,} rules"
            if rules > limits.MAX_MINED_RULES
            else f"{limits.MAX_MINING_OPERATIONS:.0e} steps"
        )
        raise InputError(
            f"mining stopped at its limit of {limit}; "
            f"raise {format_parameter('min_support')} or lower {format_parameter('max_conditions')}"
        )
    bodies, counts = (
        np.concatenate([parts[index][field] for index in sorted(parts)]) for field in (0, 1)
    )
    return MinedRules(conditions, head_counts, bodies, counts)


def _get_branch_batch_size(conditions: ConditionSet) -> int:
    """Return the number of branches in one kernel call."""
    return 1 + len(conditions) // 64


def _search_remotely(
    task: MiningTask, conditions: ConditionSet, depth: int, branches: range
) -> BranchResults:
    return _search_branches(
        task._replace(counters=np.zeros_like(task.counters)), conditions, depth, branches, 0
    )


def _search_branches(
    task: MiningTask, conditions: ConditionSet, depth: int, branches: Iterable[int], worker: int
) -> BranchResults:
    stack, counters, parts = _create_stack(task, conditions, depth), task.counters, BranchResults()
    # Pages that are never written take no memory.
    output = RuleBuffer(
        np.empty((limits.MAX_MINED_RULES, depth), np.int16),
        np.empty((limits.MAX_MINED_RULES, 3), np.int32),
    )
    for branch in chain([-1], branches):
        before = counters[worker, : eclat.STOP].copy()
        # Every worker needs the root's counts, but its rules and its work count once.
        is_repeated = branch < 0 and worker > 0
        own_task = task._replace(counters=counters.copy()) if is_repeated else task
        eclat.search_branches(
            own_task, stack, output, worker, branch, branch + _get_branch_batch_size(conditions)
        )
        own_rules = slice(before[eclat.RULE_COUNT], counters[worker, eclat.RULE_COUNT])
        if not is_repeated:
            parts[branch] = (
                output.bodies[own_rules],
                output.counts[own_rules],
                counters[worker, : eclat.STOP] - before,
            )
        rules, work = counters[:, : eclat.STOP].sum(axis=0)
        if rules > limits.MAX_MINED_RULES or work > limits.MAX_MINING_OPERATIONS:
            counters[:, eclat.STOP] = 1
        if counters[worker, eclat.STOP]:
            break
        progress.set_status(f"Mining: {rules:,} rules")
    return parts


def _create_stack(task: MiningTask, conditions: ConditionSet, depth: int) -> SearchStack:
    count, words, groups = len(conditions), count_words(task.size), task.by_row.shape[1]
    capacity = words + depth + 1  # each frame is at most half as large as the one above
    stack = SearchStack(
        nodes=np.zeros((depth + 1, 5), np.int64),
        children=np.empty((depth + 1, count, 2), np.int64),
        heads=np.empty((depth + 1, count, count_words(len(task.head_counts))), np.int64),
        masks=np.empty((depth + 1, words), np.int64),
        masked=np.empty((len(task.head_counts), words), np.int64),
        path=np.zeros(depth, np.int64),
        frames=np.empty(64 * groups * capacity, np.int64),
        row_ids=np.empty(64 * capacity, np.int32),
        block=np.zeros(64, np.int64),
        needed_columns=np.zeros(groups, np.int64),
    )
    stack.nodes[0] = -1, words, 0, count, 0
    # Rare conditions first: they have the most later siblings, and the fewest rows.
    stack.children[0, :, 0] = np.argsort(count_set_bits(conditions.bitsets), kind="stable")
    stack.heads[0], stack.masks[0] = (
        pack_bits(task.head_counts >= task.min_count),
        pack_bits(np.ones(task.size, np.bool_)),
    )
    return stack


def select_general_rules(mined: MinedRules) -> MinedRules:
    """Drop each rule for which a more general one has the same head and at least its confidence."""
    if not len(mined):
        return mined
    rng, wider_bounds = np.random.default_rng(0), np.append(find_wider_bounds(mined.conditions), -1)
    # A rule's key is the sum of random hashes of its head and its conditions.
    hashes = np.append(rng.integers(1 << 58, size=len(wider_bounds) - 1), 0)
    heads = rng.integers(1 << 58, size=len(mined.head_counts))[mined.counts[:, 0]]
    keys, confidence = (
        hashes[mined.bodies].sum(axis=1) + heads,
        mined.counts[:, 1] / mined.counts[:, 2],
    )
    order, lengths = np.argsort(keys), (mined.bodies >= 0).sum(axis=1)
    sorted_keys = keys[order]

    def is_undominated(rules: Array, general_keys: Array) -> Array:
        ascending, index = np.argsort(general_keys), np.empty(len(general_keys), np.int64)
        index[ascending] = np.searchsorted(
            sorted_keys[:-1], general_keys[ascending]
        )  # sorted queries are cache-friendly
        return (sorted_keys[index] != general_keys) | (confidence[order[index]] < confidence[rules])

    def filter_by_bounds(rules: Array, length: int, wider_by_condition: Array) -> Array:
        for position in range(length):
            conditions = mined.bodies[rules, position]
            has_wider = np.flatnonzero(wider_by_condition[conditions] >= 0)
            bounded, conditions = rules[has_wider], conditions[has_wider]
            general_keys = (
                keys[bounded] - hashes[conditions] + hashes[wider_by_condition[conditions]]
            )
            rules = np.delete(rules, has_wider[~is_undominated(bounded, general_keys)])
        return rules

    kept = []
    for length in np.unique(lengths).tolist():
        # The tests that drop most rules go first: the next wider bounds, then the longest subsets.
        rules = filter_by_bounds(np.flatnonzero(lengths == length), length, wider_bounds)
        for positions in (
            c for size in range(length - 1, 0, -1) for c in combinations(range(length), size)
        ):
            if not len(rules):
                break
            general_keys = heads[rules] + hashes[mined.bodies[rules][:, positions]].sum(axis=1)
            rules = rules[is_undominated(rules, general_keys)]
        wider = wider_bounds
        while ((wider := wider_bounds[wider]) >= 0).any():
            rules = filter_by_bounds(rules, length, wider)
        kept.append(rules)
    return mined.take(np.concatenate(kept))
