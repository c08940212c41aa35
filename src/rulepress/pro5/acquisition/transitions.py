"""A bounded history of real transitions, which keeps rare and mispredicted ones longest."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from statistics import fmean
from typing import NamedTuple

from rulepress.pro5.runtime.world import FactSet
from rulepress.relations.literals import Fact

SAMPLE_SIZE = 40  # of each stratum


class Transition(NamedTuple):
    before: FactSet
    action: Fact
    after: FactSet
    reward: float
    reaches_goal: bool = False


class TransitionHistory:
    def __init__(self, capacity: int) -> None:
        self._capacity, self._count = capacity, 0
        self._strata: dict[tuple[Hashable, ...], deque[Transition]] = defaultdict(deque)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Transition]:
        return (transition for stratum in self._strata.values() for transition in stratum)

    def add(self, transition: Transition, is_mispredicted: bool) -> None:
        """Store the transition. At capacity, evict the oldest of the largest stratum."""
        before, after = transition.before.facts, transition.after.facts
        changes = frozenset((fact[0], fact in after) for fact in before ^ after)
        name = transition.action[0], len(transition.action)
        self._strata[name, changes, is_mispredicted].append(transition)
        if self._count < self._capacity:
            self._count += 1
        else:
            max(self._strata.values(), key=len).popleft()

    def clear(self) -> None:
        self._strata.clear()
        self._count = 0

    def sample_transitions(self, name: tuple[str, int] | None = None) -> list[Transition]:
        """Return transitions spread evenly over each stratum of the action (name, length)."""
        sample: list[Transition] = []
        for (key, changes, is_mispredicted), stratum in self._strata.items():
            if name in (None, key):
                size = SAMPLE_SIZE * (1 if changes and not is_mispredicted else 3)
                sample += list(stratum)[:: -1 - len(stratum) // size]
        return sample

    def estimate_goal_bonus(self) -> float:
        """Return the extra reward that the environment adds to any action that reaches the goal."""
        differences = []
        for (_, changes, _), stratum in self._strata.items():
            final = [t.reward for t in stratum if t.reaches_goal]
            if changes and 0 < len(final) < len(stratum):
                others = (t.reward for t in stratum if not t.reaches_goal)
                differences.append(fmean(final) - fmean(others))
        is_general = differences and max(differences) - min(differences) < abs(fmean(differences))
        return fmean(differences) if is_general else 0.0
