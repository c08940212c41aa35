"""What the phases of the search share: the target, the budget, and the validated lists."""

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.distillation.budget import compute_step_budget
from rulepress.distillation.feature_encoder import FeatureEncoder
from rulepress.distillation.imitation import LABEL_BATCH_SIZE, Imitation
from rulepress.distillation.list_evaluator import RESET_COST, ListEvaluator
from rulepress.distillation.options import DistillationOptions
from rulepress.distillation.selection import ScoredList, Target, compute_standard_error
from rulepress.distillation.teachers.teacher import Teacher
from rulepress.distillation.tuning import EvolutionStrategy, compute_metrics
from rulepress.evaluation.returns import Evaluation
from rulepress.induction.linear.model import LinearList

DEFAULT_MAX_RULES, DEFAULT_MAX_SYMBOLS = 16, 200
TEACHER_STEP_BUDGET = 400_000
VALIDATION_FRACTION = 0.005  # of the budget, for one list
MIN_VALIDATION_EPISODES, MAX_VALIDATION_EPISODES = 12, 2000
MIN_VALIDATION_STEPS = 1500
MIN_RESTART_EPISODES = 50_000  # in the budget, for the search to include random structures
MAX_CUBED_INPUTS = 4  # a symmetric system's policy is odd, so its first nonlinear terms are cubes
SHORT_HORIZON = 250
MIN_BASE_STEP_SIZE, MAX_BASE_STEP_SIZE = 0.04, 0.15
RACING_SYMBOL_COST = 0.0025  # of the teacher's return


class SearchState:
    def __init__(
        self, teacher: Teacher, random_return: Evaluation, options: DistillationOptions
    ) -> None:
        env, self.rng = teacher.env, np.random.default_rng(options.seed)
        self.env, self.max_rules = env, options.max_rules or DEFAULT_MAX_RULES
        min_symbols = max(1, 2 * len(env.outputs))
        self.max_symbols = options.max_symbols or max(DEFAULT_MAX_SYMBOLS, 8 * min_symbols)
        if self.max_symbols < min_symbols:
            raise InputError(
                f"{format_parameter('max_symbols')} must be at least {min_symbols}, "
                "for a name and a number for each output"
            )
        self.evaluator = evaluator = ListEvaluator(env, self.rng)
        progress.set_status("Running the teacher")
        results = evaluator.sample_observations(teacher, evaluator.draw_training_seeds(4), 1)[1]
        self.episode_cost = evaluator.episode_cost = results.lengths.mean() + RESET_COST
        self.budget = options.effort * compute_step_budget(
            env, self.episode_cost, is_compiled=evaluator.validation.is_compiled
        )
        self.has_restarts = bool(self.budget / self.episode_cost >= MIN_RESTART_EPISODES)
        count = max(VALIDATION_FRACTION * self.budget, MIN_VALIDATION_STEPS) / self.episode_cost
        self.validation_count = int(
            np.clip(count, MIN_VALIDATION_EPISODES, MAX_VALIDATION_EPISODES)
        )
        teacher_count = min(4 * self.validation_count, int(TEACHER_STEP_BUDGET / self.episode_cost))
        seeds = evaluator.get_validation_seeds(max(teacher_count, MIN_VALIDATION_EPISODES))
        batch, results = evaluator.sample_observations(teacher, seeds, LABEL_BATCH_SIZE)
        # Lists are compared with the teacher on the same seeds, unless its return is constant,
        # which is then likely the maximum.
        self.teacher_returns = results.returns
        self.is_saturated = bool(results.returns.min() == results.returns.max())
        if self.is_saturated:
            seed_count = max(len(seeds), self.validation_count)
            self.teacher_returns = np.resize(results.returns, seed_count)
        self.validation_count = min(self.validation_count, len(self.teacher_returns))
        self.target = Target(self.teacher_returns.mean(), random_return.value, options.slack)
        never_terminates = results.truncated.all() and random_return.unfinished == 1
        if never_terminates and results.lengths.min() >= 3 * SHORT_HORIZON:
            evaluator.shorten_training(SHORT_HORIZON)
        evaluator.symbol_cost = RACING_SYMBOL_COST * self.target.scale / max(1, len(env.outputs))
        evaluator.encoder = FeatureEncoder(env, batch.observations)
        has_few_inputs = len(evaluator.encoder.inputs) <= MAX_CUBED_INPUTS
        self.imitation = Imitation(
            teacher,
            evaluator,
            batch,
            constructed_features=options.constructed_features,
            add_cubes=self.has_restarts and bool(env.outputs) and has_few_inputs,
        )
        self.basis, self.z = evaluator.basis, self.imitation.datasets[0][0]
        self.archive: list[ScoredList] = []
        self.base_step_size = MAX_BASE_STEP_SIZE

    def get_allowed_lists(self) -> list[ScoredList]:
        return [scored for scored in self.archive if scored.symbols <= self.max_symbols]

    def score_list(self, rule_list: LinearList) -> ScoredList:
        """Validate and archive a list. One that is far from matching gets a quarter of the seeds."""
        seeds = self.evaluator.get_validation_seeds(self.validation_count)
        first_seeds, other_seeds = np.split(seeds, [max(4, len(seeds) // 4)])
        returns = self.evaluator.compute_validation_returns([rule_list], first_seeds)[0]
        if (
            self.target.normalize_return(returns.mean() + returns.std()) > 0.7
            or returns.mean() >= self.target.min_return
        ):
            other_returns = self.evaluator.compute_validation_returns([rule_list], other_seeds)
            returns = np.append(returns, other_returns)
        self.archive.append(self.summarize_returns(rule_list, returns))
        return self.archive[-1]

    def summarize_returns(self, rule_list: LinearList, returns: Array) -> ScoredList:
        """`returns` are of the first validation seeds. The teacher's on those are a control variate."""
        teacher_returns = self.teacher_returns[: len(returns)]
        slope = 0.0
        if teacher_returns.std() > 0:
            covariance = np.cov(returns, teacher_returns)
            slope = float(np.clip(covariance[0, 1] / covariance[1, 1], 0, 1))
        adjusted = returns - slope * (teacher_returns - self.target.teacher_return)
        # The teacher's mean has an error too, of which the control variate cancels a part.
        teacher_error = (1 - slope) * compute_standard_error(self.teacher_returns)
        error = float(np.hypot(compute_standard_error(adjusted), teacher_error))
        return ScoredList(rule_list, rule_list.count_symbols(self.basis), adjusted.mean(), error)

    def resample_states(self, rule_list: LinearList) -> None:
        """Set `z`, which scales the tuning steps, to states of `rule_list` and of the teacher."""
        batch = self.imitation.sample_states(rule_list, 0.001 * self.budget)
        visited = self.basis.expand(self.evaluator.encode_observations(batch))
        self.z = np.vstack([visited, self.imitation.datasets[0][0][: len(visited) // 2 + 20]])

    def create_strategy(self, rule_list: LinearList, step_size: float) -> EvolutionStrategy:
        metrics = compute_metrics(rule_list, self.z, self.env.outputs)
        return EvolutionStrategy(rule_list, metrics, step_size)

    def compute_step_size(self, scored: ScoredList) -> float:
        """Return a larger initial step for a list that is further below the teacher."""
        deficit = 1 - self.target.normalize_return(scored.mean_return)
        return self.base_step_size + 0.5 * float(np.clip(deficit, 0, 1))

    def adapt_step_size(self, *, has_gain: bool) -> None:
        """A round that lowers the return had steps too large for a narrow optimum."""
        step_size = self.base_step_size * (1.5 if has_gain else 0.5)
        self.base_step_size = float(np.clip(step_size, MIN_BASE_STEP_SIZE, MAX_BASE_STEP_SIZE))
