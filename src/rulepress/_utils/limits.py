"""The largest inputs accepted. `docs/limits.md` states the same numbers."""

from rulepress._utils.exceptions import InputError

MAX_TABLE_BYTES = 2 << 30  # of a delimited or array file, once decompressed
MAX_STREAM_BYTES = 1 << 40  # of a file that is read in batches
MAX_PARQUET_FILES = 100_000  # in one directory
MAX_HDF5_OBJECTS = 100_000  # groups and datasets
MAX_PRINTED_BYTES = 32 << 20  # of printed Python objects, whose syntax tree is far larger
MAX_DOCUMENT_BYTES = 256 << 20  # of a file that is parsed into Python objects
MAX_LINE_BYTES = 1 << 20
MAX_CELLS = 200_000_000  # rows times columns, and states times actions
MAX_ENTRIES = 30_000_000  # in nested dicts and lists
MAX_COLUMNS = 10_000
MAX_FEATURES = 1_000
MAX_CATEGORIES = 10_000  # of one feature, in a list
MAX_ACTIONS = 10_000  # also distinct sets of actions, for permissive rules
MAX_OUTPUTS = 1_000  # dimensions of a numeric action
MAX_CLUSTERS = 10_000
MAX_ABSOLUTE_VALUE = 1e100  # in the pattern methods, which square values
MAX_MINED_LENGTH = 16  # conditions in one rule
MAX_MINED_RULES = 10_000_000
MAX_MINING_OPERATIONS = 200_000_000_000  # operations on 64 states each
MAX_MINING_CONDITIONS = 20_000
MAX_MINING_BITS = 8_000_000_000  # states times conditions, and states times preferences
MAX_BINS = 10_000  # of one feature
MAX_LEARNED_STATES = 8_000_000
MAX_EPISODE_STEPS = 10_000_000
MAX_EPISODES = 10_000_000
MAX_LOGGED_STATES = 16_000_000
MAX_TRANSITIONS = 100_000_000  # distinct ones, in a log
MAX_REPORTED_RULES = 20_000
MAX_JOBS = 1_024  # also restarts
MAX_NESTING = 64  # of an expression, a chain of definitions, or containers in a file
MAX_EXACT_INTEGER = 2**53  # beyond it, float64 confuses neighbouring integers


def require_at_most(count: int, limit: int, description: str) -> None:
    if count > limit:
        raise InputError(f"too many {description}: the limit is {limit:,}")
