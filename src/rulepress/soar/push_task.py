"""A Sokoban level whose operators are pushes. Each includes a shortest walk to its box."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from rulepress.data.features import Feature
from rulepress.envs.sokoban.board import ACTIONS
from rulepress.envs.sokoban.pushes import (
    BOX_FEATURE_NAMES,
    compute_box_features,
    find_walk,
)
from rulepress.expressions.nodes import Constant
from rulepress.soar.experience import TaskExperience, hash_state
from rulepress.soar.policy import PreferencePolicy
from rulepress.soar.push_labels import (
    MAX_SAMPLED_STATES,
    PushLabeler,
    create_push_finder,
    iter_hindsight_experience,
)
from rulepress.soar.sokoban_task import KNOWLEDGE, SokobanTask
from rulepress.soar.task import Domain, LearningResult

SOKOBAN_PUSHES = Domain(
    "sokoban pushes",
    tuple(Feature(name, "int") for name in BOX_FEATURE_NAMES),
    ACTIONS,
    legality="pushable[action] == 1",
    knowledge=KNOWLEDGE.with_name("pushes.knowledge"),
    mines_raw_features=False,
    object_name="box",
)
MAX_ROWS_FOR_HINDSIGHT = 30_000  # in the domain; more relabeled rows no longer improve the rules


class PushTask(SokobanTask):
    """An action is `4 * box + direction`, with the boxes in reading order."""

    feature_names = BOX_FEATURE_NAMES
    _other_experiences: Iterable[TaskExperience] = ()

    def inherit_experience(self, experiences: Iterable[TaskExperience]) -> None:
        self._other_experiences = experiences

    def reset(self, experience: TaskExperience | None) -> None:
        super().reset(experience)
        self.moves: list[int] = []
        self.decision_states = [self.learner.start]

    def observe(self) -> tuple[int, list[dict[str, Constant]]]:
        position = self.learner.model.positions[self.trajectory[-1]]
        rows = compute_box_features(self.learner.board, position[None], self.learner.workspace)[
            0
        ].tolist()
        return hash_state(position.tobytes()), [
            dict(zip(BOX_FEATURE_NAMES, row, strict=True)) for row in rows
        ]

    def step(self, action: int) -> None:
        board, (box, direction) = self.learner.board, divmod(action, len(ACTIONS))
        position = self.learner.model.positions[self.trajectory[-1]]
        walk = find_walk(board, position, int(position[box + 1] - board.offsets[direction]))
        for move in [*walk, direction][: self.step_limit - self.steps]:
            super().step(move)
            self.moves.append(move)
        self.decision_states.append(self.trajectory[-1])

    def format_moves(self, actions: Sequence[int]) -> str:
        return super().format_moves(self.moves)

    def learn(self, policy: PreferencePolicy, *, exhaustive: bool) -> LearningResult | str:
        result = self._explore_level(policy, exhaustive=exhaustive)
        if isinstance(result, str):
            return result
        distances, is_exact = result
        labeler = PushLabeler(self.learner, distances, create_push_finder(self.learner))
        random = Random(self.seed)
        visited = labeler.push_counts[self.decision_states]
        error_steps = np.flatnonzero((visited[:-1] > 0) & (visited[1:] < 0))
        if not len(error_steps):
            error_steps = np.flatnonzero((visited[:-1] > 0) & (visited[1:] >= visited[:-1]))
        labeler.add_path(self.learner.start)
        labeler.add_path(self.trajectory[-1])
        if is_exact:
            labeler.sample_states(random, MAX_SAMPLED_STATES)
        parts = [labeler.build_experience(is_exact=is_exact)]
        is_relabeled = is_exact and len(self.learner.level.boxes) == 1
        if is_relabeled and sum(map(len, self._other_experiences)) < MAX_ROWS_FOR_HINDSIGHT:
            step_limit = (self.steps + self.step_limit) // 2
            parts += iter_hindsight_experience(self.learner, random, step_limit)
        return LearningResult(
            replace(TaskExperience.concatenate(parts), metadata={"studied": exhaustive}),
            int(error_steps[-1]) if len(error_steps) else None,
            distances[self.trajectory[-1]] < 0,
        )
