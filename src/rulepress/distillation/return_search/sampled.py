"""The return objective on seeded episodes, which the rules and the table share."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import States
from rulepress.data.table import Table
from rulepress.data.untried import mask_entries
from rulepress.distillation.return_search.objective import (
    Candidate,
    RegretEstimate,
    ReturnObjective,
    add_missing_states,
)
from rulepress.envs.policy import ObservationBatch, Policy
from rulepress.envs.rollouts import EpisodeResults
from rulepress.envs.spaces import copy_observation
from rulepress.evaluation.policies import TablePolicy, get_greedy_actions
from rulepress.evaluation.returns import Evaluation, ReturnEvaluator
from rulepress.rules.ruleset import RuleSet

MAX_MISSING_FRACTION = 0.2  # of steps outside the table; more suggests the wrong table
EARLY_STOP_EPISODES = 40, 200
Z_SCORE = 2.5
# The budget of a search at effort 1: in steps, or in runs of all episodes if that is more.
MIN_SEARCH_STEPS, MIN_SEARCH_RUNS = 3_000_000, 30
RESET_STEPS = 30  # a seeded reset takes about as long as this many steps
FIRST_HALVING_EPISODES, HALVING_FACTOR = 20, 4


class _Trace(NamedTuple):
    results: EpisodeResults
    step_episodes: Array  # [step]
    step_rows: Array  # [step]: the table's row, or -1
    has_illegal_action: Array  # [episode]


class SampledObjective(ReturnObjective):
    def __init__(self, table: Table, evaluator: ReturnEvaluator, slack: float) -> None:
        self.evaluator, self.env, self.slack = evaluator, evaluator.env, slack
        self._step_count = 0
        self.table = self._complete_table(table)
        self.reference_actions, self.table_policy = (
            get_greedy_actions(self.table),
            TablePolicy(self.table),
        )
        # Like rules, the reference policy does not see the action masks.
        self.reference = self._trace_episodes(
            lambda batch: self.table_policy(batch._replace(action_masks=None))
        )
        self.visits = self._count_visits(self.reference)
        self.reference_rows = self.visits > 0
        results, seeds = self.reference.results, evaluator.seeds
        self.table_return = evaluator.summarize_episodes(results)
        self.target = self.table_return.value - slack
        self.validation_seeds = range(seeds.stop, seeds.stop + len(seeds))
        # An episode that the environment itself truncates is not evidence of a cycle.
        timed_out = results.truncated & (results.lengths == self.env.step_limit)
        failed = timed_out & (results.returns <= results.returns.min())
        if failed.any() and (self.table_return.value <= 0 or not timed_out.all()):
            progress.warn(
                f"The table's own greedy policy reaches the step limit, with its lowest return, "
                f"in {np.count_nonzero(failed):,} of {len(seeds):,} episodes."
            )

    def evaluate_rules(self, rules: RuleSet, *, may_stop_early: bool = False) -> Candidate:
        progress.set_status(f"Running the episodes with {len(rules):,} rules")
        policy, rows = self.create_policy(rules), self.reference_rows
        actions = policy.select_actions(self.table)
        equals_reference = np.array_equal(actions[rows], self.reference_actions[rows])
        equals_reference &= not (self.env.bins and rules.definitions)  # these vary within a bin
        trace = self.reference if equals_reference else self._trace_episodes(policy, may_stop_early)
        if len(trace.results.returns) < len(self.evaluator.seeds):
            estimate = self.table_return.value + self._compute_gains(trace.results).mean()
            return Candidate(rules, float(estimate), False, actions, self._count_visits(trace))
        value = float(trace.results.returns.mean())
        illegal = trace.has_illegal_action & ~self.reference.has_illegal_action
        meets_target = self.reaches_target(value) and not illegal.any()
        if meets_target and self.requires_validation:
            meets_target = self._compute_validation_return(policy) >= self._validation_target
        failed = illegal | (trace.results.returns < self.reference.results.returns)
        visits = self._count_visits(trace)
        return Candidate(rules, value, meets_target, actions, visits, trace.results, failed)

    def restrict_actions(self, acceptable: Array, failed: Candidate) -> Array:
        """Pin the rows of each failed episode in which the rules deviate from the reference."""
        assert failed.failed_episodes is not None
        episodes, rows = self.reference.step_episodes, self.reference.step_rows
        deviates = (
            failed.failed_episodes[episodes] & (failed.actions != self.reference_actions)[rows]
        )
        return self.pin_reference(
            acceptable, np.bincount(rows[deviates], minlength=len(self.table)) > 0
        )

    @cached_property
    def regret_estimates(self) -> list[RegretEstimate]:
        """The table's own action values approximate the regret."""
        q = self.table.q
        regret = (
            1.0 * ~self.table.get_acceptable_actions()
            if q is None
            else np.fmax.reduce(q, axis=1)[:, None] - q
        )
        regret = np.nan_to_num(regret, nan=float(np.nanmax(regret, initial=1)))
        return [RegretEstimate(regret, self.visits, self.slack)]

    def find_better_candidate(self, incumbent: Candidate, lists: list[RuleSet]) -> Candidate | None:
        """Select by successive halving, on seeds that no reported return uses."""
        start, count = self.validation_seeds.stop, FIRST_HALVING_EPISODES
        while len(lists) > 1:
            seeds = range(start, start + min(count, len(self.evaluator.seeds)))
            returns = [
                self._run_episodes(self.create_policy(rules), seeds).returns.mean()
                for rules in lists
            ]
            order = np.argsort(np.negative(returns), kind="stable")
            lists = [lists[index] for index in order[: -(-len(lists) // HALVING_FACTOR)]]
            start, count = seeds.stop, count * HALVING_FACTOR
        if not lists:
            return None
        episodes = self._get_episodes(incumbent)
        candidate = self.evaluate_rules(lists[0])
        gains = self._get_episodes(candidate).returns - episodes.returns
        return candidate if gains.mean() > Z_SCORE * gains.std() / np.sqrt(len(gains)) else None

    def has_exhausted_steps(self, effort: float) -> bool:
        budget = max(MIN_SEARCH_STEPS, MIN_SEARCH_RUNS * _count_steps(self.reference.results))
        return self._step_count > budget * max(effort, 0.5)

    def _run_episodes(self, policy: Policy, seeds: range | None = None) -> EpisodeResults:
        results = self.evaluator.run_episodes(policy, seeds)
        self._step_count += _count_steps(results)
        return results

    def _get_episodes(self, candidate: Candidate) -> EpisodeResults:
        if candidate.episodes is not None:
            return candidate.episodes
        return self._run_episodes(self.create_policy(candidate.rules))

    def summarize_candidate(self, candidate: Candidate) -> Evaluation:
        return self.evaluator.summarize_episodes(self._get_episodes(candidate))

    def _complete_table(self, table: Table) -> Table:
        """Add the states that the table's episodes reach, and remove their illegal actions."""
        env, greedy, missing = self.env, TablePolicy(table), list[Any]()
        masked: list[tuple[list[Any], Array]] = []

        def select_actions(batch: ObservationBatch) -> Array:
            observations, masks, _ = batch
            rows = greedy.find_rows(observations)
            missing.extend(
                copy_observation(observations[i]) for i in np.flatnonzero(rows < 0).tolist()
            )
            if masks is None:
                return greedy.greedy_actions[rows]
            masked.append((list(map(copy_observation, observations)), masks))
            return greedy(batch)

        progress.set_status("Running the table's episodes")
        step_count = self._run_episodes(select_actions).lengths.sum()
        if missing:
            columns = env.apply_bins(env.get_feature_columns(missing))
            if len(missing) > MAX_MISSING_FRACTION * step_count:
                _report_missing_states(table, len(missing) / step_count, columns)
            table = add_missing_states(table, columns)[0]
        return _apply_action_masks(table, masked) if masked else table

    def _trace_episodes(self, policy: Policy, may_stop_early: bool = False) -> _Trace:
        steps, has_illegal_action = list[Array](), np.zeros(len(self.evaluator.seeds), np.bool_)

        def select_actions(batch: ObservationBatch) -> Array:
            observations, masks, episodes = batch
            assert episodes is not None
            episodes = episodes + start
            steps.append(
                np.stack([episodes, self.table_policy.find_rows(observations)]).astype(np.int32)
            )
            actions = policy(batch)
            if masks is not None:
                has_illegal_action[episodes] |= ~masks[np.arange(len(masks)), actions]
            return actions

        seeds, parts, start = self.evaluator.seeds, [], 0
        stops = [stop for stop in EARLY_STOP_EPISODES if may_stop_early and stop < len(seeds)]
        for stop in (*stops, len(seeds)):
            parts.append(self._run_episodes(select_actions, seeds[start:stop]))
            results, start = EpisodeResults.concatenate(parts), stop
            if stop < len(seeds) and self._is_clear_miss(results):
                break
        episodes, rows = np.hstack(steps)
        return _Trace(results, episodes, rows, has_illegal_action)

    def _compute_gains(self, results: EpisodeResults) -> Array:
        return results.returns - self.reference.results.returns[: len(results.returns)]

    def _is_clear_miss(self, results: EpisodeResults) -> bool:
        """A paired test against the reference policy's episodes."""
        gains = self._compute_gains(results)
        bound = gains.mean() + Z_SCORE * gains.std() / np.sqrt(len(gains))
        return not self.reaches_target(self.table_return.value + bound)

    def _count_visits(self, trace: _Trace) -> Array:
        rows = trace.step_rows[trace.step_rows >= 0]
        return np.bincount(rows, minlength=len(self.table)) / len(trace.results.returns)

    def _compute_validation_return(self, policy: Policy) -> float:
        return float(self._run_episodes(policy, self.validation_seeds).returns.mean())

    @cached_property
    def _validation_target(self) -> float:
        return self._compute_validation_return(self.table_policy) - self.slack


def _count_steps(results: EpisodeResults) -> int:
    return int(results.lengths.sum()) + RESET_STEPS * len(results.lengths)


def _apply_action_masks(table: Table, masked: list[tuple[list[Any], Array]]) -> Table:
    """Remove the entries of actions that were illegal in every visit to their state."""
    policy, legal = TablePolicy(table), np.zeros((len(table), len(table.actions)), np.bool_)
    for observations, masks in masked:
        np.logical_or.at(legal, policy.find_rows(observations), masks)
    legal |= ~legal.any(axis=1, keepdims=True)
    acceptable = table.get_acceptable_actions()
    conflicts = table.visited & acceptable.any(axis=1) & ~(acceptable & legal).any(axis=1)
    if conflicts.any():
        raise InputError(
            f'the table\'s best action is illegal under info["action_mask"] in {conflicts.sum():,} '
            f"states, such as {_format_state(table.states, int(conflicts.argmax()))}; exclude illegal "
            f"actions with {format_parameter('zeros', 'untried')}, {format_parameter('mask')} or "
            f"{format_parameter('legal')}"
        )
    return mask_entries(table, ~legal, 'illegal under info["action_mask"]')


def _report_missing_states(table: Table, fraction: float, columns: list[Column]) -> None:
    example = _format_state(
        States.from_columns([column.take(slice(1)) for column in columns])[0], 0
    )
    message = f"table lacks the state in {fraction:.0%} of its episodes' steps, such as {example}"
    if table.states.is_grid and len(table) > 1:  # a full grid is meant to hold every state
        raise InputError(
            f"the {message}; if it encodes states in its own way, give that function as "
            f"{format_parameter('decoder')}"
        )
    progress.warn(f"The {message}; there it takes the first action.")


def _format_state(states: States, row: int) -> str:
    return " ".join(f"{name}={value}" for name, value in states.get_row(row).items())
