"""The return objective on an environment's model."""

from functools import cached_property

import numpy as np

from rulepress._utils import progress
from rulepress._utils.types import Array
from rulepress.data.table import Table
from rulepress.distillation.return_search.objective import (
    Candidate,
    RegretEstimate,
    ReturnObjective,
    add_missing_states,
    pin_actions,
)
from rulepress.envs.model import MDPModel
from rulepress.evaluation.policies import get_greedy_actions
from rulepress.evaluation.returns import Evaluation, ReturnEvaluator
from rulepress.rules.ruleset import RuleSet

REGRET_TOLERANCE = 1e-9  # relative to the state's value
MIN_GAIN = 1e-3  # relative; a smaller gain of return changes no tie-break and no list
MAX_BELLMAN_RESIDUAL = 1e-4  # of a noise-free table, relative to its largest value
HORIZON_MULTIPLE = 30  # discounted values converge within this many effective horizons


class ExactObjective(ReturnObjective):
    def __init__(
        self,
        table: Table,
        evaluator: ReturnEvaluator,
        tolerance: float,
        slack: float,
        permissive: bool,
    ) -> None:
        assert evaluator.model is not None
        self.evaluator, self.env, self.model = evaluator, evaluator.env, evaluator.model
        columns = self.env.get_feature_columns(range(len(self.model)))
        self.table, self.state_rows = add_missing_states(table, columns)
        # At discount=1, zero-reward cycles tie with actions that reach the goal.
        self.regret_discount = min(self.env.discount, 1 - 1 / max(self.env.step_limit, 2))
        self.sweep_count = int(HORIZON_MULTIPLE / (1 - self.regret_discount))
        greedy, tied = get_greedy_actions(self.table), self.table.get_acceptable_actions(tolerance)
        tied[np.arange(len(tied)), greedy] = True
        self.table_return = evaluator.evaluate_actions(greedy[self.state_rows])
        self._warn_about_failing_starts(greedy)
        reference = tied.argmax(axis=1) if permissive else self._break_ties(greedy, tied)
        chain = self._build_chain(reference)
        self.reference_actions = reference
        self.reference_rows = self._sum_by_row(chain.find_reachable_states()) > 0
        self.nonterminating = chain.find_nonterminating_states()
        self.target = max(self._compute_return(reference), self.table_return.value) - slack
        self.reference_regret = self._estimate_regret(reference)

    def evaluate_rules(self, rules: RuleSet, *, may_stop_early: bool = False) -> Candidate:
        actions = self.create_policy(rules).select_actions(self.table)
        chain = self._build_chain(self.env.action_space.resolve_actions(actions, None)[0])
        discounts = np.array([self.env.discount, self.regret_discount])
        occupancy, visits = chain.compute_occupancy(discounts, self.env.step_limit)
        value = float(occupancy[chain.pair] @ (chain.probability * chain.reward))
        meets_target = self.reaches_target(value) and not self._adds_cycles(chain)
        return Candidate(rules, value, meets_target, actions, self._sum_visits(chain, visits))

    def restrict_actions(self, acceptable: Array, failed: Candidate) -> Array:
        lossless, visited = self.reference_regret.regret == 0, failed.visits > 0
        lossy_rows = visited & ~lossless[np.arange(len(visited)), failed.actions]
        if not lossy_rows.any():
            return self.pin_reference(
                acceptable, visited & (failed.actions != self.reference_actions)
            )
        # Include the reference policy's rows, or each round would find only a few more of them.
        rows = lossy_rows | (self.reference_rows & acceptable.any(axis=1))
        allowed = np.where(
            acceptable.any(axis=1, keepdims=True), acceptable, self.available_actions
        )
        return np.where(rows[:, None], allowed & lossless, acceptable)

    @cached_property
    def regret_estimates(self) -> list[RegretEstimate]:
        reference = self.reference_regret
        optimal = self._estimate_regret(self._find_optimal_actions(self.available_actions))
        return [reference, optimal] if optimal.margin > reference.margin + 1e-9 else [reference]

    def find_better_candidate(self, incumbent: Candidate, lists: list[RuleSet]) -> Candidate | None:
        best = max(
            map(self.evaluate_rules, lists),
            key=lambda candidate: candidate.value,
            default=incumbent,
        )
        return best if best.value - incumbent.value > MIN_GAIN * abs(incumbent.value) else None

    def summarize_candidate(self, candidate: Candidate) -> Evaluation:
        return self.evaluator.evaluate_actions(candidate.actions[self.state_rows])

    @property
    def is_noise_free(self) -> bool:
        """Whether the values satisfy the Bellman equation, at the discount that fits them best."""
        if self.table.q is None:
            return False
        q = self.table.q[self.state_rows].astype(np.float64)
        values = np.nan_to_num(np.fmax.reduce(q, axis=1))
        rewards = self.model.compute_action_values(values, 0)
        next_values = self.model.compute_action_values(values, 1) - rewards
        is_known = self.model.find_reachable_states()[:, None] & np.isfinite(q)
        x, y = next_values[is_known], (q - rewards)[is_known]
        residuals = y - x * (x @ y) / (x @ x or 1)
        scale = np.abs(q[is_known]).max(initial=0)
        return bool(np.abs(residuals).max(initial=0) <= MAX_BELLMAN_RESIDUAL * scale)

    def _adds_cycles(self, chain: MDPModel) -> bool:
        added = chain.find_nonterminating_states() & ~self.nonterminating
        return bool(self.model.start_probabilities[added].any())

    def _break_ties(self, greedy: Array, tied: Array) -> Array:
        """Return the greedy actions, unless other tied ones avoid cycles or gain return."""
        tied = pin_actions(greedy, tied, ~self.table.visited)
        default = max(greedy, tied.argmax(axis=1), key=self._compute_return)
        optimal, default_return = self._find_optimal_actions(tied), self._compute_return(default)
        gain = self._compute_return(optimal) - default_return
        has_fewer_cycles = len(self._find_cycling_starts(optimal)) < len(
            self._find_cycling_starts(default)
        )
        is_better = (has_fewer_cycles and gain >= 0) or gain > MIN_GAIN * abs(default_return)
        return optimal if is_better else default

    def _find_optimal_actions(self, allowed: Array) -> Array:
        discount = self.regret_discount
        values = self.model.compute_optimal_values(
            discount, self.sweep_count, allowed[self.state_rows]
        )
        q = self.model.compute_action_values(values, discount)
        row_values = np.stack([self._sum_by_row(column) for column in q.T], axis=1)
        return np.where(allowed, row_values, -np.inf).argmax(axis=1)

    def _warn_about_failing_starts(self, greedy: Array) -> None:
        start_count = np.count_nonzero(self.model.start_probabilities)
        if len(cycling := self._find_cycling_starts(greedy)):
            state = self.table.states.get_row(self.state_rows[cycling[0]])
            progress.warn(
                f"The table's own greedy policy can loop for ever from {len(cycling):,} of "
                f"{start_count:,} starts, such as {' '.join(f'{k}={v}' for k, v in state.items())}."
            )
        elif count := self._count_zero_return_starts(greedy):
            progress.warn(
                f"The table's own greedy policy has return 0 from {count:,} of "
                f"{start_count:,} starts where a positive return is possible."
            )

    def _count_zero_return_starts(self, greedy: Array) -> int:
        settings = self.env.discount, self.env.step_limit
        values = self._build_chain(greedy).compute_optimal_values(*settings)
        if not (is_zero := (self.model.start_probabilities > 0) & (values == 0)).any():
            return 0
        return int(np.count_nonzero(is_zero & (self.model.compute_optimal_values(*settings) > 0)))

    def _build_chain(self, actions: Array) -> MDPModel:
        return self.model.apply_policy(actions[self.state_rows])

    def _compute_return(self, actions: Array) -> float:
        return self.evaluator.compute_chain_return(self._build_chain(actions))

    def _find_cycling_starts(self, actions: Array) -> Array:
        nonterminating = self._build_chain(actions).find_nonterminating_states()
        return np.flatnonzero(nonterminating & (self.model.start_probabilities > 0))

    def _sum_by_row(self, state_values: Array) -> Array:
        return np.bincount(self.state_rows, state_values, len(self.table))

    def _compute_visits(self, chain: MDPModel) -> Array:
        return self._sum_visits(
            chain, chain.compute_occupancy(self.regret_discount, self.env.step_limit)
        )

    def _sum_visits(self, chain: MDPModel, visits: Array) -> Array:
        """The result is positive in every reachable row."""
        return self._sum_by_row(visits + 1e-30 * chain.find_reachable_states())

    def _estimate_regret(self, actions: Array) -> RegretEstimate:
        chain = self._build_chain(actions)
        values = chain.compute_optimal_values(self.regret_discount, self.sweep_count)
        q = self.model.compute_action_values(values, self.regret_discount)
        selected = q[np.arange(len(q)), actions[self.state_rows]][:, None]
        losses = np.where(selected - q > REGRET_TOLERANCE * np.abs(selected), selected - q, 0)
        regret = np.zeros((len(self.table), self.model.action_count))
        np.maximum.at(regret, self.state_rows, losses)
        margin = self.evaluator.compute_chain_return(chain) - self.target
        return RegretEstimate(regret, self._compute_visits(chain), margin)
