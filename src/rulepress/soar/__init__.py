"""An agent on the Soar kernel that learns at an impasse and stores the result as productions."""

lazy from rulepress.envs.sokoban.levels import Level, read_levels
lazy from rulepress.soar.api import format_productions, learned_rules, replay, solve, train
lazy from rulepress.soar.report import Outcome, Report
lazy from rulepress.soar.sokoban_task import KNOWLEDGE, q_table
lazy from rulepress.soar.user_agent.api import EpisodeSummary, LearnedPolicy, learn

__all__ = [
    "KNOWLEDGE",
    "EpisodeSummary",
    "LearnedPolicy",
    "Level",
    "Outcome",
    "Report",
    "format_productions",
    "learn",
    "learned_rules",
    "q_table",
    "read_levels",
    "replay",
    "solve",
    "train",
]


def __dir__() -> list[str]:
    return __all__
