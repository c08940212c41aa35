"""Distil a teacher: measure it, search for lists of many sizes, and measure the lists."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulepress._utils import progress
from rulepress.data.table import Table
from rulepress.distillation.options import DistillationOptions
from rulepress.distillation.results import CurvePoint, DistillationResult
from rulepress.distillation.selection import ScoredList
from rulepress.distillation.teachers.teacher import Teacher
from rulepress.envs.metadata import describe_environment
from rulepress.envs.policy import ObservationBatch
from rulepress.envs.rule_policy import RulesPolicy
from rulepress.evaluation.policies import TablePolicy
from rulepress.evaluation.returns import Evaluation, ReturnEvaluator, is_better_than_random
from rulepress.induction.linear.conversion import to_rule_set
from rulepress.rl.tabular import build_table
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.distillation.search import find_curve
lazy from rulepress.distillation.search_state import SearchState

# Budgets in steps for the reported returns, unless the number of episodes is given.
RULES_STEP_BUDGET, CURVE_STEP_BUDGET = 200_000, 15_000
MIN_EPISODES, MIN_CURVE_EPISODES = 30, 8
MAX_CURVE_POINTS = 12
CURVE_EFFORT = 0.1  # of `extract`, for the lists that are not selected

# Takes a table, `keep_return`, `max_rules` and `effort`, as `extract` does.
type ExtractFunction = Callable[..., RuleSet]


def distill_teacher(
    teacher: Teacher, options: DistillationOptions, extract: ExtractFunction
) -> DistillationResult:
    """With a model, tabulate the teacher and `extract`; otherwise search for linear lists."""
    env = teacher.env
    evaluator = ReturnEvaluator(env, None if env.model else options.episodes, options.seed)
    progress.set_status("Measuring the teacher")
    table = _tabulate_teacher(teacher) if env.model else None
    if table is None:
        max_steps = RULES_STEP_BUDGET * (1 if options.episodes is None else 3)
        max_steps = max_steps // 2 if env.is_builtin_simulator else max_steps
        teacher_return = evaluator.evaluate_within_budget(
            teacher, evaluator.seeds, MIN_EPISODES, max_steps
        )
        if options.episodes is None:  # the rules get the teacher's seeds
            evaluator.seeds = evaluator.seeds[: teacher_return.episodes]
    else:
        teacher_return = evaluator.evaluate(TablePolicy(table))
    random_return = evaluator.evaluate_random_policy()
    if not (beats_random := is_better_than_random(env, teacher_return, random_return)):
        progress.warn(
            f"The teacher does no better than random play in {env.name} "
            f"({teacher_return.format_value()} against {random_return.format_value()}). "
            + teacher.describe_likely_cause()
        )
    elif teacher.lacks_normalizer:
        progress.warn(teacher.describe_likely_cause())
    if table is None:
        curve, selected, matches = _search_lists(teacher, evaluator, random_return, options)
    else:
        curve = _extract_lists(table, evaluator, options, extract)
        selected, target = curve[-1], teacher_return.value - (options.slack or 0)
        matches = selected.earned.value >= target - 1e-9 * abs(teacher_return.value)
    return DistillationResult(
        *selected, teacher_return, random_return, matches and beats_random, beats_random, curve
    )


def _tabulate_teacher(teacher: Teacher) -> Table:
    env = teacher.env
    assert env.model is not None
    states = np.flatnonzero(env.model.find_reachable_states()).tolist()
    actions = teacher(ObservationBatch(states))
    return build_table(env, states, 1.0 * (actions[:, None] == range(len(env.actions))))


def _search_lists(
    teacher: Teacher, evaluator: ReturnEvaluator, random: Evaluation, options: DistillationOptions
) -> tuple[list[CurvePoint], CurvePoint, bool]:
    """Return the curve, its selected point, and whether that point matches the teacher."""
    state, env = SearchState(teacher, random, options), teacher.env
    lists, selected = find_curve(state)
    indices = np.linspace(0, len(lists) - 1, MAX_CURVE_POINTS - 1).round().astype(int)
    episode_count, curve_evaluator = len(evaluator.seeds), evaluator
    if state.evaluator.validation.is_compiled:
        curve_evaluator = ReturnEvaluator(
            env, episode_count, options.seed, use_compiled_dynamics=True
        )
    else:
        episode_count = max(MIN_CURVE_EPISODES, int(CURVE_STEP_BUDGET / state.episode_cost))
    features, actions = state.evaluator.encoder.features, () if env.outputs else env.actions

    def convert_list(scored: ScoredList) -> RuleSet:
        return to_rule_set(scored.rule_list, state.basis, features, actions, env.outputs)

    others = [lists[index] for index in np.unique(indices) if lists[index] is not selected]
    points = [
        *(_measure_rules(convert_list(other), curve_evaluator, episode_count) for other in others),
        _measure_rules(convert_list(selected), evaluator),
    ]
    matches = bool(selected.mean_return >= state.target.min_return)
    by_size = {point.rules.symbols: point for point in points}  # rounding can make sizes equal
    return [by_size[size] for size in sorted(by_size)], points[-1], matches


def _extract_lists(
    table: Table, evaluator: ReturnEvaluator, options: DistillationOptions, extract: ExtractFunction
) -> list[CurvePoint]:
    """Return the curve, which ends with the smallest list that keeps the table's return."""
    rules = extract(table, keep_return=True, max_rules=options.max_rules)
    sizes = sorted({len(rules) * eighths // 8 for eighths in range(1, 8)} - {0})
    with progress.suppress_messages():  # each of these would warn about its loss
        effort = min(options.effort, CURVE_EFFORT)
        smaller = [
            extract(table, keep_return=True, max_rules=size, effort=effort) for size in sizes
        ]
    max_symbols = options.max_symbols or np.inf
    lists = [candidate for candidate in (*smaller, rules) if candidate.symbols <= max_symbols]
    lists = lists or [extract(table, max_rules=1)]
    return [_measure_rules(candidate, evaluator) for candidate in lists]


def _measure_rules(
    rules: RuleSet, evaluator: ReturnEvaluator, max_episodes: int | None = None
) -> CurvePoint:
    record = describe_environment(evaluator.env)
    rules = replace(rules, metadata={"environment": record} if record else {})
    policy = RulesPolicy(rules, evaluator.env)
    return CurvePoint(rules, evaluator.evaluate(policy, max_episodes, parallel=True))
