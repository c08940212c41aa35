"""Pro5Lang: run rule programs, learn their values, acquire them, and solve PDDL problems."""

lazy from rulepress.envs.errands import Errands
lazy from rulepress.envs.maze import Maze
lazy from rulepress.pro5.acquiring import Acquisition, acquire
lazy from rulepress.pro5.language.program import Program, load, parse
lazy from rulepress.pro5.running import Score, Training, evaluate, run, train
lazy from rulepress.pro5.runtime.proof import Proof
lazy from rulepress.pro5.runtime.world import Environment
lazy from rulepress.pro5.solving import Solution, solve
lazy from rulepress.rl.rgoal.learner import RGoal

__all__ = [
    "Acquisition",
    "Environment",
    "Errands",
    "Maze",
    "Program",
    "Proof",
    "RGoal",
    "Score",
    "Solution",
    "Training",
    "acquire",
    "evaluate",
    "load",
    "parse",
    "run",
    "solve",
    "train",
]


def __dir__() -> list[str]:
    return __all__
