"""Convert batches of a log's rows to transitions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.actions import encode_actions, join_action_columns
from rulepress.data.columns import Column, RawTable
from rulepress.data.encoding import expand_feature_columns, find_terminal_labels, is_text_column
from rulepress.data.features import States, group_rows
from rulepress.data.spellings import SpellingIndex
from rulepress.data.transitions import SinkMeaning, TransitionBatch, TransitionCounts
from rulepress.io.layouts.roles import SAMPLE_SIZE, cast_state_column, factorize_column
from rulepress.io.layouts.time_limits import (
    TIME_LIMIT_NOTE,
    EpisodeLengths,
    compute_step_numbers,
    copy_rows,
)

_FLAG_WORDS = {"yes": "1", "y": "1", "t": "1", "no": "0", "n": "0", "f": "0", "": "0"}


@dataclass(frozen=True)
class LogReader:
    """The column index of each role in a log."""

    state: list[int]
    next_state: list[int] | None  # None if the next row holds it
    action: list[int]
    reward: int
    episode: list[int]
    markers: dict[str, int]  # terminated, done, not_done, truncated, episode_start, step
    has_returns: bool
    is_continuing: bool
    minimize: bool
    weight: int | None = None  # of a column of counts or probabilities
    notes: tuple[str, ...] = ()
    code_features: frozenset[str] = frozenset()  # each of their spellings is a category
    _state_sample: list[Column] = field(default_factory=list, init=False)
    _spellings: SpellingIndex = field(default_factory=SpellingIndex, init=False)

    def count_transitions(self, iter_batches: Callable[[], Iterable[RawTable]]) -> TransitionCounts:
        """Read the log again if it turns out that some of its numbers are codes.

        As in a table, `1.1` and `1.10` are one value unless that makes outcomes conflict.
        """
        counts = self._count_batches(iter_batches())
        names = self._spellings.find_codes(counts.states)
        examples = {} if names else self._spellings.find_possible_codes()
        if examples and counts.is_deterministic:
            return counts
        if not names and not examples:
            return counts
        reader = replace(self, code_features=self.code_features.union(names, examples))
        counts = reader.count_transitions(iter_batches)
        if examples and not counts.is_deterministic:
            name, (first, second) = examples.popitem()
            raise InputError(
                f"in the feature {quote_value(name)}, {first} and {second} could be one value or "
                "two; spell them identically, or rename one"
            )
        return counts

    def _count_batches(self, raw_tables: Iterable[RawTable]) -> TransitionCounts:
        episodes, reward_bounds = EpisodeLengths(), list[float]()

        def record_bounds(batch: TransitionBatch) -> TransitionBatch:
            if self._is_implied and len(rewards := batch.reward[np.asarray(batch.next_state) >= 0]):
                reward_bounds.extend((rewards.min(), rewards.max()))
            return batch

        batches = map(record_bounds, self._iter_batches(iter(raw_tables), episodes))
        if (first := next(batches, None)) is None:
            raise InputError("the log has no step whose next state is known")
        counts = TransitionCounts(first, batches)
        if episodes.deferred_columns:
            self._count_deferred_steps(counts, episodes, reward_bounds)
        return counts

    @property
    def _is_implied(self) -> bool:
        return self.next_state is None and not self.has_returns

    @property
    def _infers_time_limit(self) -> bool:
        if self.has_returns or self.weight is not None or "truncated" in self.markers:
            return False
        return "terminated" not in self.markers if self._is_implied else "done" in self.markers

    def _iter_batches(
        self, raw_tables: Iterator[RawTable], episodes: EpisodeLengths
    ) -> Iterator[TransitionBatch]:
        # The last row of each unfinished episode, and its step number.
        pending, pending_steps = list[Column](), np.zeros(0, np.int64)
        raw_table = next(raw_tables, None)
        while raw_table is not None:
            columns = raw_table.columns
            if not raw_table.has_header:
                columns = [column.rename("") for column in columns]
            if self.has_returns:
                yield self._create_batch(columns, [columns[index] for index in self.state])
            elif not self._is_implied and not self._infers_time_limit:
                yield self._read_explicit(columns)
            else:
                if pending:
                    columns = list(map(Column.concatenate, pending, columns, strict=True))
                raw_table = next(raw_tables, None)
                batch, rows, pending_steps = self._read_episodes(
                    columns, pending_steps, episodes, is_last=raw_table is None
                )
                pending = copy_rows(columns, rows) if len(rows) else []
                if batch is not None:
                    yield batch
                continue
            raw_table = next(raw_tables, None)

    def _create_batch(
        self, columns: list[Column], state: list[Column], rows: Array | None = None
    ) -> TransitionBatch:
        """Encode `state`, and the action and reward of `rows`. The caller sets the next state."""
        *outputs, reward = (
            columns[index] if rows is None else columns[index].take(rows)
            for index in (*self.action, self.reward)
        )
        actions, action_indices = encode_actions(join_action_columns(outputs))
        states, state_indices = self._encode_states(state)
        rewards = reward.to_finite_numbers()
        return TransitionBatch(
            states, actions, state_indices, action_indices,
            0.0 - rewards if self.minimize else rewards, None, self.notes, is_negated=self.minimize,
        )  # fmt: skip

    def _encode_states(self, state: list[Column]) -> tuple[States, Array]:
        """How text keys split depends on all their labels, so a batch is encoded together with
        a sample of the first one."""
        row_count, texts = len(state[0]), [c for c in state if isinstance(c.labels, list)]
        if self._state_sample:
            state = list(map(Column.concatenate, state, self._state_sample, strict=True))
        elif texts:
            rows = np.concatenate([np.unique(c.cells, return_index=True)[1] for c in texts])
            self._state_sample.extend(copy_rows(state, rows[:: 1 + len(rows) // SAMPLE_SIZE]))
        columns = [
            replace(column, categorical=True) if column.name in self.code_features else column
            for column in expand_feature_columns(list(map(cast_state_column, state)))
        ]
        states, state_indices = States.from_columns(columns)
        self._spellings.add_batch(columns, states)
        return states, state_indices[:row_count]

    def _read_flags(self, columns: list[Column]) -> tuple[Array | None, Array]:
        """Return the terminal flags, or None if the log has none, and the truncation flags."""
        flags = {
            role: _parse_flags(columns[index])
            for role, index in self.markers.items()
            if role not in ("step", "episode_start")
        }
        truncated = flags.get("truncated", np.zeros(len(columns[0]), np.bool_))
        done = ~flags["not_done"] if "not_done" in flags else flags.get("done")
        return flags.get("terminated", None if done is None else done & ~truncated), truncated

    def _order_rows(self, columns: list[Column]) -> tuple[Array, Array, Array]:
        """Return the rows in episode order and, in that order, where an episode id is last seen
        and where a new episode starts in the following row."""
        row_count = len(columns[0])
        order, groups = np.arange(row_count), np.zeros(row_count, np.int64)
        steps = columns[self.markers["step"]].lenient_numbers if "step" in self.markers else None
        if self.episode:
            sizes, codes = zip(*(factorize_column(columns[i]) for i in self.episode), strict=True)
            groups = group_rows(codes, sizes)[1]
            order = np.argsort(groups, kind="stable")
            if steps is not None:
                by_step = np.lexsort((steps, groups))
                if (np.diff(steps[by_step]) != 0)[np.diff(groups[by_step]) == 0].all():
                    order = by_step
        is_group_end = np.append(np.diff(groups[order]) != 0, True)
        restarts = np.zeros(row_count, np.bool_)
        if steps is not None:
            restarts[:-1] |= np.diff(steps[order]) <= 0
        if "episode_start" in self.markers:
            restarts[:-1] |= _parse_flags(columns[self.markers["episode_start"]])[order[1:]]
        return order, is_group_end, restarts

    def _find_missing_successors(self, columns: list[Column]) -> Array:
        """Mark the rows whose next state is blank, or a word such as `terminal` among numbers."""
        successors = [columns[index] for index in self.next_state or ()]
        is_missing = np.logical_and.reduce([column.missing_rows for column in successors])
        if len(successors) == 1 and not is_text_column(columns[self.state[0]]):
            is_missing |= find_terminal_labels(successors[0])
        return np.asarray(is_missing)

    def _encode_steps(self, columns: list[Column], is_continued: Array) -> TransitionBatch:
        """Encode every row, with the next state of those that are `is_continued`."""
        rows, state = np.flatnonzero(is_continued), [columns[index] for index in self.state]
        if len(rows):
            successors = (columns[index].take(rows) for index in self.next_state or ())
            state = list(map(Column.concatenate, state, successors, strict=True))
        batch = self._create_batch(columns, state)
        state_indices, successor_indices = np.split(batch.state, [len(is_continued)])
        next_indices = np.full(len(is_continued), -1)
        next_indices[rows] = successor_indices
        return replace(batch, state=state_indices, next_state=next_indices)

    def _read_explicit(self, columns: list[Column]) -> TransitionBatch:
        terminal, truncated = self._read_flags(columns)
        is_missing = self._find_missing_successors(columns)
        batch = self._encode_steps(columns, ~(is_missing if terminal is None else terminal))
        if self.weight is not None:
            weights = columns[self.weight].to_finite_numbers()
            columns[self.weight].reject_rows(weights < 0, "is negative")
            batch = replace(batch, weight=weights)
        if terminal is None and not self.is_continuing and not is_missing.any():
            return replace(batch, sinks=self._infer_sinks(columns, batch, truncated))
        return batch

    def _infer_sinks(
        self, columns: list[Column], batch: TransitionBatch, truncated: Array
    ) -> SinkMeaning:
        """With no terminal flag, episodes must end in states that are never acted in, or at a
        time limit."""
        assert batch.next_state is not None
        order, is_group_end, restarts = self._order_rows(columns)
        next_indices = batch.next_state[order]
        is_chained = np.append(next_indices[:-1] == batch.state[order[1:]], False)
        if not self.episode and not restarts.any() and is_chained.mean() < 0.5:
            return "unknown"
        is_end = is_group_end | restarts | ~is_chained
        if not is_end[:-1].any():
            return "unknown"
        is_sink = ~np.isin(next_indices, batch.state)
        step_numbers = compute_step_numbers(is_end, np.ones_like(order))
        (episodes := EpisodeLengths()).add_episodes(step_numbers[is_end])
        is_timeout = truncated[order] | (step_numbers == episodes.infer_time_limit())
        is_unexplained = is_end & ~is_sink & ~is_timeout
        if np.count_nonzero(is_unexplained) > 2 and is_chained.mean() >= 0.25:
            raise InputError(
                "the log does not say whether its episodes end in terminal states; name the "
                f"terminal flag with {format_parameter('done_column')}, or add "
                f"{format_parameter('done_column', 'none')} if they are only cut off"
            )
        return "terminal" if is_sink.any() else "unknown"

    def _read_episodes(
        self,
        columns: list[Column],
        pending_steps: Array,
        episodes: EpisodeLengths,
        *,
        is_last: bool,
    ) -> tuple[TransitionBatch | None, Array, Array]:
        """Return the transitions, and the rows and step numbers to carry into the next batch."""
        order, is_group_end, restarts = self._order_rows(columns)
        flags, truncated = self._read_flags(columns)
        truncated = truncated[order]
        terminal = np.zeros(len(order), np.bool_) if flags is None else flags[order]
        is_end = is_group_end | restarts | terminal | truncated
        is_pending = is_group_end & ~terminal & ~truncated & (not is_last)
        step_counts = np.append(pending_steps, np.ones(len(order) - len(pending_steps), np.int64))
        step_numbers = compute_step_numbers(is_end, step_counts[order])
        has_episodes = self.episode or episodes.counts or is_end[:-1].any()
        episodes.add_episodes(step_numbers[is_end & ~is_pending])
        is_kept = np.ones(len(order), np.bool_)  # in file order
        if self._is_implied:
            # A row with no action records only an episode's final state.
            has_action = ~_find_blank(columns[self.action[0]])[order] | ~is_end
            if flags is None and not self.is_continuing and has_episodes:
                terminal = is_end & ~truncated & ~is_pending
            is_final = terminal & has_action
            terminal[:-1] |= terminal[1:] & ~has_action[1:] & ~is_end[:-1]
            # A final-state row is read together with the step before it.
            is_carried = is_pending.copy()
            is_carried[:-1] |= is_pending[1:] & ~has_action[1:] & ~is_end[:-1]
            step_numbers[is_pending & ~has_action & np.append(False, is_carried[:-1])] = 1
            is_kept[order] = has_action & ~is_carried & (terminal | ~is_end)
        else:
            is_final, is_carried = (
                terminal & ~self._find_missing_successors(columns)[order],
                is_pending,
            )
            is_kept[order] = ~is_carried
        if self._infers_time_limit:
            is_kept[episodes.defer_longest(columns, order[is_final], step_numbers[is_final])] = (
                False
            )
        batch = None
        if is_kept.any() and self._is_implied:
            batch = self._read_implied(columns, order, is_kept[order], terminal)
        elif is_kept.any():
            used = {*self.state, *(self.next_state or ()), *self.action, self.reward}
            rows = np.flatnonzero(is_kept)
            batch = self._encode_steps(
                [c.take(rows) if index in used else c for index, c in enumerate(columns)],
                ~np.asarray(flags)[rows],
            )
        return batch, order[is_carried], step_numbers[is_carried]

    def _read_implied(
        self, columns: list[Column], order: Array, is_kept: Array, terminal: Array
    ) -> TransitionBatch:
        """The next row in `order` holds the next state. The flags are in that order too."""
        is_used = is_kept | np.append(False, (is_kept & ~terminal)[:-1])
        state = [columns[index].take(order[is_used]) for index in self.state]
        batch = self._create_batch(columns, state, order[is_kept])
        indices = np.full(len(order) + 1, -1)
        indices[:-1][is_used] = batch.state
        next_indices = np.where(terminal, -1, indices[1:])[is_kept]
        return replace(batch, state=indices[:-1][is_kept], next_state=next_indices)

    def _count_deferred_steps(
        self, counts: TransitionCounts, episodes: EpisodeLengths, reward_bounds: list[float]
    ) -> None:
        """Count the final steps of the longest episodes. One is a timeout if that length is a
        time limit, and other episodes continue from its next state, or its state and action."""
        columns = episodes.deferred_columns
        is_timeout = episodes.deferred_lengths == episodes.infer_time_limit()
        batch = self._encode_steps(columns, is_timeout & (not self._is_implied))
        if is_timeout.any() and self._is_implied:
            is_timeout &= counts.find_continuing_steps(batch)
            # A reward that only final steps get shows a real horizon.
            rewards = batch.reward[is_timeout]
            is_outlier = (rewards < min(reward_bounds)) | (rewards > max(reward_bounds))
            is_timeout &= 10 * np.count_nonzero(is_outlier) <= len(rewards)
            if not is_timeout.all():
                kept = copy_rows(columns, np.flatnonzero(~is_timeout))
                counts.add_batch(self._encode_steps(kept, is_timeout[~is_timeout]))
        else:
            if is_timeout.any():
                is_timeout &= counts.find_entered_states(batch.states)[batch.next_state]
                batch = self._encode_steps(columns, is_timeout)
            counts.add_batch(batch)
        if is_timeout.any():
            counts.notes = (*counts.notes, TIME_LIMIT_NOTE)


def _parse_flags(column: Column) -> Array:
    if column.labels is None:
        return np.nan_to_num(column.cells) != 0
    column = column.relabel([_FLAG_WORDS.get(t.strip().lower(), t) for t in column.labels])
    return np.asarray(column.to_finite_numbers("write it as true or false") != 0)


def _find_blank(column: Column) -> Array:
    """Unlike `missing_rows`, this excludes words such as `none`, which may name an action."""
    if column.labels is None:
        return column.missing_rows
    return np.array([label.strip() in ("", "nan") for label in column.labels])[column.cells]
