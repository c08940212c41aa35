"""Distinguish untried and illegal entries from learned values."""

from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter, validate_choice, validate_number
from rulepress._utils.types import Array
from rulepress.data.numbers import to_python_number
from rulepress.data.table import Table

MAX_AMBIGUOUS_FRACTION = 0.01  # of the visited states
_SENTINELS = (99, 999, 9999, 99999, 999999)


def mask_entries(table: Table, is_masked: Array, note: str) -> Table:
    """The table with no entry where `is_masked[state, action]` is set."""
    if table.allowed is not None:
        allowed = table.allowed & ~is_masked
        return replace(table, allowed=allowed, learned=allowed.sum(axis=1) > 0).add_notes(note)
    if table.q is None:
        raise InputError("this table has no actions, so none can be untried or illegal")
    q = np.where(is_masked, np.nan, table.q)
    learned = None if table.learned is None else table.learned & ~np.isnan(q).all(axis=1)
    return replace(table, q=q, learned=learned, zeros_known=True).add_notes(note)


def apply_visits(table: Table, counts: Array) -> Table:
    """`counts` has a column for each action, or one for the whole state."""
    counts = np.nan_to_num(counts)
    if counts.min() < 0:
        raise InputError("a visit count is negative")
    is_per_action = counts.shape[1] == len(table.actions)
    result = replace(
        table, learned=counts.sum(axis=1) > 0, visits=counts, weights=counts.sum(axis=1)
    )
    result = mask_entries(
        result,
        np.broadcast_to(counts == 0, (len(table), len(table.actions))),
        "entries with no visits are untried",
    )
    return result if is_per_action else replace(result, zeros_known=table.zeros_known)


def apply_visits_and_mask(table: Table, visits: Array | None, mask: Array | None) -> Table:
    table = table if visits is None else apply_visits(table, visits)
    return table if mask is None else mask_entries(table, ~(mask > 0), "masked")


def apply_zeros_option(table: Table, meaning: str) -> Table:
    validate_choice("zeros", meaning, ("learned", "untried"))
    if meaning == "learned" or table.q is None:
        return replace(table, zeros_known=True)
    return mask_entries(table, table.q == 0, "zeros are untried")


def apply_initial_value(table: Table, initial_value: float) -> Table:
    value = validate_number("initial_value", initial_value) * (-1 if table.is_negated else 1)
    if table.q is None:
        raise InputError(f"{format_parameter('initial_value')} needs a table of action values")
    is_initial = (table.q == value) | (table.q == np.float32(value))
    return mask_entries(table, is_initial, f"entries equal to {initial_value:g} are untried")


def _get_unchecked_q(table: Table) -> Array | None:
    """Return `q`, unless options, visit counts or an environment identify the untried entries."""
    has_visits = table.visits is not None and table.visits.shape[1] > 1
    return None if table.zeros_known or table.environment is not None or has_visits else table.q


def count_ambiguous_zeros(table: Table) -> int:
    """Count the states in which an exact 0 beats learned values; 0 if they are at most 1%."""
    if (q := _get_unchecked_q(table)) is None:
        return 0
    rows = q[(np.fmax.reduce(q, axis=1) == 0) & table.visited]
    if not len(rows):
        return 0
    visited_count, sample = np.count_nonzero(table.visited), q[:: 1 + len(table) // 10_000]
    # Where many values are learned, so are the few that happen to be round.
    all_learned = _is_learned(sample).sum() > np.count_nonzero(np.abs(sample) > 0) / 10 or (
        len(rows) < 0.9 * visited_count  # in a table of advantages, every best value is 0
        and (_is_rounded_estimate(sample) or _is_outlier(0, sample))
    )
    count = int((rows < 0 if all_learned else _is_learned(rows)).any(axis=1).sum())
    return count if count > MAX_AMBIGUOUS_FRACTION * visited_count else 0


def require_unambiguous_entries(table: Table) -> None:
    """Raise if the best entries may be initial values or missing-value markers."""
    if count := count_ambiguous_zeros(table):
        raise InputError(
            f"in {count:,} of {table.visited.sum():,} visited states an exact 0 beats learned "
            "values, so those actions may be untried or illegal; add "
            f"{format_parameter('zeros', 'untried')} or {format_parameter('zeros', 'learned')} "
            f"(or {format_parameter('legal')}, {format_parameter('mask')} or "
            f"{format_parameter('visits')})"
        )
    if (q := _get_unchecked_q(table)) is None or q.shape[1] < 2:
        return
    best, worst = np.fmax.reduce(q, axis=1), np.fmin.reduce(q, axis=1)
    sample = q[:: 1 + len(table) // 10_000]
    constants, counts = np.unique(best[(best == q.min(axis=1)) & (best != 0)], return_counts=True)
    candidates = [constants[counts.argmax()]] if len(counts) else []
    is_maximum = sample == (maximum := np.fmax.reduce(best))
    # A goal's reward is the maximum in a few states, and a fixed payoff is that of one action.
    is_frequent = (
        np.count_nonzero(is_maximum.any(axis=1)) >= max(5, len(sample) / 5)
        and np.count_nonzero(is_maximum.any(axis=0)) > 1
    )
    is_sole_positive = is_frequent and maximum > 0 and not (sample[~is_maximum] >= 0).any()
    may_be_marker = abs(maximum) in _SENTINELS or (is_frequent and maximum != 0)
    if is_sole_positive or (may_be_marker and _is_outlier(maximum, sample)):
        candidates.append(maximum)
    for value in candidates:
        count = int(np.count_nonzero((best == value) & (worst < value)))
        others = sample[(sample != value) & (np.abs(sample) > 0)]
        is_estimate = 2 * len(np.unique(others)) > len(others) or _is_learned(others).any()
        if (
            count > MAX_AMBIGUOUS_FRACTION * np.count_nonzero(table.visited)
            and is_estimate
            and not _is_learned(np.array([value]), 1e-6).any()
        ):
            number = to_python_number(float(f"{-value if table.is_negated else value:.7g}"))
            raise InputError(
                f"in {count:,} states an exact {number} beats learned values, so it may be the "
                f"initial value of untried actions; add {format_parameter('initial_value', number)}"
                f", or {format_parameter('zeros', 'learned')} if every entry is learned"
            )


def _is_rounded_estimate(q: Array) -> bool:
    """Whether the values are mostly distinct and arbitrary, though saved to few decimals."""
    values = q[np.abs(q) > 0]
    distinct = np.unique(values)
    return len(distinct) >= max(20, len(values) / 4) and bool(np.mean(distinct * 4 % 1 != 0) > 0.5)


def _is_outlier(value: float, q: Array) -> bool:
    """Whether `value` is much further from all other entries than they are from each other."""
    others = np.unique(q[(q != value) & ~np.isnan(q)])
    return len(others) >= 5 and bool(
        np.abs(others - value).min() > 4 * np.median(np.diff(others))
        and (value > others[-1] or value < others[0])
    )


def _is_learned(values: Array, tolerance: float = 1e-9) -> Array:
    """Planning gives round values: multiples of 1/100 or of 1/256."""
    values = np.clip(values, -1e15, 1e15)
    is_inexact = [
        np.abs(values * scale - np.rint(values * scale)) > tolerance * np.abs(values * scale)
        for scale in (100, 256)
    ]
    return is_inexact[0] & is_inexact[1]
