"""Result types of an agent run."""

from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

from rulepress._utils.exceptions import format_count
from rulepress.expressions.nodes import Constant

MAX_STEPS = 5_000_000  # per level or episode


@dataclass(frozen=True)
class Outcome:
    """The result of one level or episode."""

    name: str
    solved: bool
    ending: str
    moves: str | list[Constant]  # of the final attempt
    steps: int  # of the environment, in attempts and in learning
    impasses: int  # that no production resolved
    substates: int  # ties resolved by a rule in a substate, not by a chunk
    reward: float | None = None

    def __str__(self) -> str:
        moves = self.moves if isinstance(self.moves, str) else f"return {self.reward:g}"
        counts = [(len(self.moves), "move"), (self.steps, "step"), (self.impasses, "impasse")]
        ending = self.ending if self.solved else f"not solved ({self.ending})"
        return (
            f"{self.name}: {ending}; {', '.join(format_count(*c) for c in counts)}: {moves}".rstrip(
                ": "
            )
        )


@dataclass(frozen=True)
class Report:
    """The results of a run: one Outcome per level or episode, and the rule and chunk counts."""

    levels: list[Outcome]
    rules: int
    chunks: int
    exceptions: int = 0  # memorized states of these tasks, which override the rules

    @property
    def solved(self) -> int:
        return sum(level.solved for level in self.levels)

    @property
    def steps(self) -> int:
        return sum(level.steps for level in self.levels)

    @property
    def median_steps(self) -> float:
        return median(level.steps for level in self.levels)

    @property
    def impasses(self) -> int:
        return sum(level.impasses for level in self.levels)

    def to_dict(self) -> dict[str, Any]:
        totals = ("solved", "steps", "median_steps", "impasses")
        return {name: getattr(self, name) for name in totals} | asdict(self)

    def __str__(self) -> str:
        return (
            f"Solved {self.solved:,} of {len(self.levels):,} in {format_count(self.steps, 'step')} "
            f"(median {self.median_steps:,.10g}), with {format_count(self.impasses, 'impasse')}; "
            f"{format_count(self.rules, 'rule')}, {format_count(self.chunks, 'chunk')}, "
            f"{format_count(self.exceptions, 'memorized state')}."
        )
