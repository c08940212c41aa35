"""Limits on programs and runs, and defaults. `docs/limits.md` states the same numbers."""

MAX_PROGRAM_CHARACTERS = 32 << 20
MAX_STATEMENTS = 200_000
MAX_NESTING = 32  # of parentheses
MAX_TERMS = 1_000  # in one statement, with its macros expanded
MAX_DIGITS = 18
MAX_CLAUSE_ARGUMENTS = 3  # a subject and two objects; the literals of methods have any number
MAX_STEPS = 1_000_000  # of a run, whose trace is kept
MAX_SOLVE_STEPS = 1_000_000_000
MAX_EPISODES = 10_000_000
MAX_WORLD_FACTS = 100_000  # also available actions
MAX_MOVES = 100_000_000  # during acquisition
MAX_HISTORY = 100_000
MAX_TRAINING_FACTS = 2_000  # in one state of an environment, during acquisition
MAX_GROUND_ACTIONS = 100_000  # in the smallest training task
MAX_DEMONSTRATIONS = 1_000
MAX_DEMONSTRATION_LENGTH = 1_000

DEFAULT_MOVES = 500_000
DEFAULT_HISTORY = 4_000
DEFAULT_STEPS = 10_000
DEFAULT_EPISODE_STEPS = 1_000
DEFAULT_SOLVE_STEPS = 10_000_000
DEFAULT_SOLVE_SECONDS = 60.0
DEFAULT_ACQUISITION_SECONDS = 540.0
