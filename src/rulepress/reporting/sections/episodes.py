"""Sample episodes: the features, the action and the deciding rule over time, beside a teacher's action."""

from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils import progress
from rulepress._utils.types import Array
from rulepress.reporting.formatting import format_number
from rulepress.reporting.inputs import ReportInputs
from rulepress.rules.display import get_action_color
from rulepress.rules.selectors.first import FirstMatchSelector
from rulepress.rules.writer import create_rule_formatter
lazy from rulepress.envs.environment import Environment
lazy from rulepress.envs.policy import ObservationBatch
lazy from rulepress.envs.rollouts import GymVectorEnvironment, run_episodes
lazy from rulepress.envs.rule_policy import RulesPolicy
lazy from rulepress.envs.spaces import copy_observation

EPISODE_COUNT = 3
MAX_STEPS = 1000
MAX_TRACES = 8  # of features, and of outputs


class Track(NamedTuple):
    """One row of an episode's chart: lines, or coloured runs of equal values."""

    name: str
    lines: tuple[str, ...] = ()  # SVG points in [0, 100] vertically; the second is the teacher's
    runs: tuple[tuple[int, int, str, str], ...] = ()  # the first step, length, colour and label
    bounds: tuple[str, str] = ("", "")
    heading: str = ""  # of the group of tracks that starts here
    legend: tuple[tuple[str, str, str], ...] = ()  # the colour, label and description of its runs


def create_section(inputs: ReportInputs) -> dict[str, Any] | None:
    rules, env = inputs.rules, inputs.env
    if env is None or not (rules.actions or rules.outputs):
        return None
    if inputs.teacher is None and not env.is_continuous and not rules.outputs:
        return None
    progress.set_status("Running sample episodes")
    env = replace(env, max_steps=MAX_STEPS) if env.step_limit > MAX_STEPS else env
    policy, vector_env = RulesPolicy(rules, env), GymVectorEnvironment(env)
    episodes = list[dict[str, Any]]()
    for seed in range(inputs.seed, inputs.seed + EPISODE_COUNT):
        batch, total = _record_episode(policy, vector_env, seed)
        tracks = _create_tracks(inputs, policy, batch)
        length = len(batch.observations)
        episodes.append({"seed": seed, "total": total, "length": length, "tracks": tracks})
    return {"episodes": episodes, "has_teacher": inputs.teacher is not None}


def _record_episode(
    policy: RulesPolicy, vector_env: GymVectorEnvironment, seed: int
) -> tuple[ObservationBatch, float]:
    """Return the observations of one episode in order, and its return."""
    observations, masks = [], list[Array]()

    def record_and_act(batch: ObservationBatch) -> Array:
        observations.append(copy_observation(batch.observations[0]))
        masks.extend(() if batch.action_masks is None else batch.action_masks)
        return policy(batch)

    results = run_episodes(vector_env.env, vector_env, record_and_act, [seed])
    return ObservationBatch(observations, np.array(masks) if masks else None), results.returns[0]


def _create_tracks(
    inputs: ReportInputs, policy: RulesPolicy, batch: ObservationBatch
) -> list[Track]:
    rules, env = inputs.rules, inputs.env
    columns = policy.view(batch.observations)
    numeric = [column for column in columns.columns if column.name and column.labels is None]
    feature_tracks = [
        _create_lines(column.name, [column.to_finite_numbers()]) for column in numeric[:MAX_TRACES]
    ]
    series = [
        env.action_space.resolve_actions(actor(batch), batch.action_masks)[0]
        for actor in (policy, inputs.teacher)
        if actor is not None
    ]
    groups = {"Features": feature_tracks, "Action": _create_action_tracks(env, series)}
    if isinstance(rules.selector, FirstMatchSelector):
        deciding = rules.selector.find_deciding_rules(rules.bind_states(columns))
        format_rule = create_rule_formatter(rules.symbol_table)
        labels = {index: f"rule {index + 1}" for index in range(len(rules))}
        legend = tuple(
            (get_action_color(len(rules.actions) + index), labels[index], format_rule(rule))
            for index, rule in enumerate(rules.rules)
            if index in deciding
        )
        track = _create_runs("rule", deciding, labels, len(rules.actions))
        groups["Active rule"] = [track._replace(legend=legend)]
    return [
        track._replace(heading="" if index else heading)
        for heading, tracks in groups.items()
        for index, track in enumerate(tracks)
    ]


def _create_action_tracks(env: Environment, series: list[Array]) -> list[Track]:
    """`series` holds the rules' actions, and then the teacher's if there is one."""
    if env.outputs:
        return [
            _create_lines(output.name, [actions[:, index] for actions in series])
            for index, output in enumerate(env.outputs[:MAX_TRACES])
        ]
    labels = dict(enumerate(map(str, env.actions)))
    pairs = zip(("action", "teacher's action"), series, strict=False)
    *tracks, last = (_create_runs(name, actions, labels, 0) for name, actions in pairs)
    legend = tuple((get_action_color(i), labels[i], "") for i in np.unique(series).tolist())
    return [*tracks, last._replace(legend=legend)]


def _create_lines(name: str, series: list[Array]) -> Track:
    low, high = float(np.min(series)), float(np.max(series))
    heights = (95 - 90 * (values - low) / ((high - low) or 1) for values in series)
    lines = (" ".join(f"{step + 0.5},{y:.0f}" for step, y in enumerate(line)) for line in heights)
    return Track(name, tuple(lines), bounds=(format_number(low), format_number(high)))


def _create_runs(name: str, indices: Array, labels: dict[int, str], first_color: int) -> Track:
    runs, start = [], 0
    for index, group in groupby(indices.tolist()):
        color, length = get_action_color(first_color + index if index >= 0 else None), len([*group])
        runs.append((start, length, color, labels.get(index, "no rule")))
        start += length
    return Track(name, runs=tuple(runs))
