"""Learn the values of rules from episodes (Ichisugi et al., 2023 and 2024).

A rule's value q is the reward until its own goal is left, so all callers of that goal share it.
A call rule also learns B: the value that remains to its caller after a normal return.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate

from rulepress.pro5.runtime.steps import DEFAULT_REWARD, Step

ROOT_CALL = -1  # the index of the implicit call that wraps the episode


class ValueLearner:
    def __init__(self, values: list[float], alpha: float) -> None:
        self.q, self.alpha = values, alpha
        self.b: dict[int, float] = defaultdict(float)

    def update_monte_carlo(self, steps: Sequence[Step]) -> None:
        """The target is the remaining reward of the episode, minus the B of all active calls."""
        frames = self._compute_frames(steps)
        returns = list(accumulate(step.reward for step in reversed(steps)))[::-1]
        self._update_values(steps, frames, lambda time, _: returns[time] - frames[time][1])

    def update_sarsa(self, steps: Sequence[Step]) -> None:
        """The one-step variant, which is biased for routes that end in different states."""
        frames = self._compute_frames(steps)

        def compute_target(time: int, rule: int) -> float:
            (caller, total_b), verb = frames[time], steps[time].action.verb
            target = steps[time].reward + self._get_next_value(steps, time)
            if steps[time].failed:
                return target - total_b + self.b[ROOT_CALL]
            return target + (
                self.b[rule] if verb == "call" else -self.b[caller] if verb == "exit" else 0
            )

        self._update_values(steps, frames, compute_target)

    def _update_values(
        self,
        steps: Sequence[Step],
        frames: list[tuple[int, float]],
        compute_target: Callable[[int, int], float],
    ) -> None:
        """Update each rule once, towards the mean of its targets. Every-visit updates overshoot
        in episodes with many restarts, which lengthens the following episodes."""
        q_targets, b_targets = compute_method_returns(steps), defaultdict(list)
        for time, step in enumerate(steps):
            if step.literal is not None:
                continue
            if step.rule is not None:
                q_targets[step.rule].append(compute_target(time, step.rule))
            elif not step.failed:
                b_targets[frames[time][0]].append(step.reward + self._get_next_value(steps, time))
        for rule, targets in q_targets.items():
            self.q[rule] += self.alpha * (sum(targets) / len(targets) - self.q[rule])
        for rule, targets in b_targets.items():
            self.b[rule] += self.alpha * (sum(targets) / len(targets) - self.b[rule])

    def _get_next_value(self, steps: Sequence[Step], time: int) -> float:
        rule = steps[time + 1].rule if time + 1 < len(steps) else None
        return 0.0 if rule is None else self.q[rule]

    def _compute_frames(self, steps: Sequence[Step]) -> list[tuple[int, float]]:
        """Return, for each step, the innermost active call and the sum of B over all of them."""
        stack, frames = [(ROOT_CALL, self.b[ROOT_CALL])], []
        for step in steps:
            del stack[step.depth + 1 :]
            frames.append(stack[-1])
            if step.action.verb == "call" and step.rule is not None:
                stack.append((step.rule, stack[-1][1] + self.b[step.rule]))
        return frames


def compute_method_returns(steps: Sequence[Step]) -> dict[int, list[float]]:
    """Return, by method, the reward from each selection until its goal returns.

    A method that a failure interrupts receives the remaining reward of the episode.
    """
    returns, total = defaultdict(list), 0.0
    active, interrupted = list[tuple[int, int, float]](), []  # depth, rule, total at selection
    for step in steps:
        if step.action.verb == "select" and step.rule is not None:
            active.append((step.depth, step.rule, total))
        elif step.action.verb == "return":
            while active and active[-1][0] >= step.depth:
                _, rule, start = active.pop()
                returns[rule].append(total - start)
        elif step.failed:
            interrupted += active
            active = []
        total += DEFAULT_REWARD if step.failed else step.reward
    for _, rule, start in active + interrupted:
        returns[rule].append(total - start)
    return returns
