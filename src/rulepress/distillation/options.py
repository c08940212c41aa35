"""The validated options of `distill`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DistillationOptions:
    max_rules: int | None
    max_symbols: int | None
    constructed_features: bool
    slack: float | None
    effort: float
    episodes: int | None  # of the reported return
    seed: int
