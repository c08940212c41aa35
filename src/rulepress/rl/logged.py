"""Action values from a log: mean returns, or value iteration on the empirical model."""

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_count
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.numbers import validate_discount
from rulepress.data.table import Table
from rulepress.data.transitions import TransitionCounts
lazy from rulepress.rl.sweeps import run_value_iteration

DEFAULT_DISCOUNT = 0.99


def solve_transitions(log: TransitionCounts, discount: float | None) -> Table:
    """Estimate Q. An action that was never tried in a state has no entry there.

    `variance` is the sample variance of a pair's targets (its returns, or reward plus discounted
    next value) divided by their count. It treats the next states' values as exact.
    """
    (actions, action_indices), pair_ids, notes = log.encode_actions(), log.pair_ids, list(log.notes)
    shape = len(log.states), len(action_indices)
    limits.require_at_most(shape[0] * shape[1], limits.MAX_CELLS, "pairs of state and action")

    def sum_by_pair(weights: Array) -> Array:
        return np.bincount(pair_ids, weights, shape[0] * shape[1]).reshape(shape)

    def reorder_entries(entries: Array) -> Array:
        columns = np.zeros(len(actions), np.int64)
        columns[action_indices] = range(len(action_indices))
        return np.asfortranarray(entries[log.state_ids][:, columns])

    visits, squared_targets = sum_by_pair(log.counts), sum_by_pair(log.squared_reward_sums)
    with np.errstate(invalid="ignore"):
        q = sum_by_pair(log.reward_sums) / visits
    if log.has_next_states:
        discount = DEFAULT_DISCOUNT if discount is None else validate_discount(discount)
        next_ids = _resolve_sinks(log, ~visits.any(axis=1), notes)
        weights: Array = visits.ravel()[pair_ids]
        np.divide(log.counts, weights, out=weights)
        weights *= discount
        offsets = np.searchsorted(pair_ids, np.arange(visits.size + 1))
        q, values = run_value_iteration(q, offsets, weights, next_ids)
        np.take(discount * values, next_ids, out=weights, mode="clip")
        squared_targets += 2 * sum_by_pair(weights * log.reward_sums)
        weights *= weights
        weights *= log.counts
        squared_targets += sum_by_pair(weights)
        notes.append(f"discount {discount:g}")
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = np.maximum(squared_targets / visits - q * q, 0) / (visits - 1)
    variance[visits < 2] = np.nan

    visits = np.ceil(reorder_entries(visits) - 1e-3).astype(np.int64)  # probabilities sum to 1
    step_counts = visits.sum(axis=1)
    content = "transitions" if log.has_next_states else "returns"
    return Table(
        log.states,
        actions,
        q=reorder_entries(q),
        weights=step_counts.astype(np.float64),
        learned=step_counts > 0,
        visits=visits,
        variance=reorder_entries(variance),
        is_negated=log.is_negated,
        layout=f"a log of {format_count(int(step_counts.sum()), 'step')}, with {content}",
        notes=tuple(notes),
    )


def _resolve_sinks(log: TransitionCounts, is_sink: Array, notes: list[str]) -> Array:
    """Return the next state ids, with 0 for sinks (states never acted in) that are terminal."""
    next_ids = log.next_state_ids
    if not is_sink.any():
        return next_ids
    enters_sink = np.append(False, is_sink)[next_ids]
    # The last step of a continuing task may reach a new state.
    if log.sinks == "unknown" and log.counts[enters_sink].sum() > (log.counts.sum() >= 10):
        raise InputError(
            "the log does not say where episodes end, and some next states are never acted in; "
            f"name the terminal flag with {format_parameter('done_column')}, or add "
            f"{format_parameter('done_column', 'none')} if the task never ends"
        )
    meaning = "terminal" if log.sinks == "terminal" else "valued lowest"
    notes.append(f"{format_count(int(is_sink.sum()), 'state')} never acted in, {meaning}")
    if log.sinks == "terminal":
        next_ids[enters_sink] = 0
    return next_ids
