"""Recognise a log of transitions or returns, and assign its columns' roles."""

import re

import numpy as np

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.data.columns import Column
from rulepress.data.features import group_rows
from rulepress.io import column_names as names
from rulepress.io.layouts.base import Layout, TableReader
from rulepress.io.layouts.inference import find_marked_columns, find_value_column
from rulepress.io.layouts.log_reader import LogReader
from rulepress.io.layouts.roles import SAMPLE_SIZE, ColumnRoles, factorize_column

_NEXT_WORDS = "next|nxt|new|prime|after|tp1|t1|to|successor|succ|resulting|result|end|plus"
_NEXT_MARKER = re.compile(rf"(?:^|_)(?:{_NEXT_WORDS})(?=_|\d|$)|^(?:next|new)|(?:next|prime)$")
_CURRENT_MARKER = re.compile(r"(?:^|_)(?:current|curr?|t|k|from|start)(?=_|$)")
_PREVIOUS_MARKER = re.compile(r"(?:^|_)(?:prev|previous|old|last|before)(?=_|$)")
_STATE_WORD = re.compile(r"^(?:states?|observations?|obs|s|o)(?=_|\d|$)")
# `sp`, `s2`, `ns` and `s_` for the successor of `s`.
_ABBREVIATIONS = (r"(.+?)_?p", r"(.+?)_?2", r"n_?(.+)", r"(.+?)_?1", r"(.+)_")


def _get_stem(name: str) -> str:
    return _STATE_WORD.sub("s", name.strip("_")).replace("_", "")


def find_successors(
    roles: ColumnRoles, *, allow_abbreviations: bool = True
) -> dict[Column, Column]:
    """Map each state column to the column that holds its next value."""
    columns = [*(roles.state or ()), *roles.unassigned]
    normalized = {column: names.normalize_name(column.name) for column in columns}
    by_stem = {
        _get_stem(_CURRENT_MARKER.sub("", name) or name): column
        for column, name in reversed(normalized.items())
        if not names.matches_name(name, names.REWARD, names.DONE, names.VALUE)
    }
    predecessors = {
        _get_stem(_PREVIOUS_MARKER.sub("", name)): column
        for column, name in normalized.items()
        if _PREVIOUS_MARKER.search(name)
    } | by_stem
    pairs = {}
    for column, name in normalized.items():
        if (stem := _NEXT_MARKER.sub("", name, 1)) != name and _get_stem(stem) in predecessors:
            pairs[predecessors[_get_stem(stem)]] = column
    if not pairs:
        for column, name in normalized.items():
            if (stem := _PREVIOUS_MARKER.sub("", name)) != name and _get_stem(stem) in by_stem:
                pairs[column] = by_stem[_get_stem(stem)]
        # Otherwise the previous values are features of the state.
        if not any(names.matches_name(column.name, names.FULL_STATE) for column in pairs):
            later = roles.get_columns_after(roles.action_columns[-1])
            pairs = pairs if all(column in later for column in pairs.values()) else {}
    for pattern in _ABBREVIATIONS if allow_abbreviations and not pairs else ():
        later = roles.get_columns_after(roles.action_columns[-1])
        for column in roles.unassigned:
            if match := re.fullmatch(pattern, column.name.strip().casefold()):
                stems = (_get_stem(match[1] + suffix) for suffix in ("", "0", "1"))
                own = next(
                    (by_stem[s] for s in stems if by_stem.get(s, column) is not column), None
                )
                is_full_state = own is not None and names.matches_name(own.name, names.FULL_STATE)
                if own is not None and (is_full_state or (column in later and own not in later)):
                    pairs[own] = column
        if pairs:
            break
    return {own: c for own, c in pairs.items() if c in roles.unassigned and c is not own}


def _find_reward(roles: ColumnRoles, successors: dict[Column, Column]) -> Column | None:
    if roles.reward:
        return roles.reward
    for pattern in (names.REWARD, names.COST, names.WEAK_REWARD):
        found = [c for c in roles.find_columns(pattern) if c not in successors]
        if found := [column for column in found if column not in successors.values()]:
            return found[-1]
    # A qualified name, such as `energy_cost`, counts only after the action.
    found = [
        column
        for column in roles.get_columns_after(roles.action_columns[-1])
        if names.has_word(column.name, "reward", "cost")
        and not names.has_word(column.name, "total", "sum", "cum", "cumulative", "go", "next")
        and not names.matches_name(column.name, names.LOG_METADATA, names.COST_TO_GO)
    ]
    return found[0] if len(found) == 1 else None


def _is_episode_total(returns: Column, reward: Column) -> bool:
    """Whether `returns` is a running or whole-episode sum of `reward`, not the return to go."""
    changes = np.diff(returns.lenient_numbers[:SAMPLE_SIZE])
    rewards = reward.lenient_numbers[:SAMPLE_SIZE]
    is_running = np.isclose(changes, rewards[1:], rtol=0.01)[rewards[1:] != 0]
    is_constant = (changes == 0)[rewards[:-1] != 0]
    return any(2 * np.count_nonzero(test) > len(test) > 3 for test in (is_running, is_constant))


def _find_weight(
    roles: ColumnRoles, successors: dict[Column, Column], reward: Column
) -> Column | None:
    """Return the column of probabilities or counts, if each transition is listed once."""
    found = [c for c in roles.find_columns(names.TRANSITION_WEIGHT) if c not in successors]
    found = [column for column in found if column.is_numeric and column not in successors.values()]
    pair = [*(successors or roles.state or ()), *roles.action_columns]
    transition = [*pair, *(roles.next_state or successors.values()), reward]
    if len(found) != 1 or roles.count_distinct_rows(transition) < 0.75 * len(reward):
        return None
    if found[0].is_integer:
        is_after_action = found[0] in roles.get_columns_after(roles.action_columns[-1])
        return found[0] if is_after_action else None
    sizes, codes = zip(*map(factorize_column, pair), strict=True)
    sums = np.bincount(group_rows(codes, sizes)[1], found[0].lenient_numbers)
    return found[0] if abs(np.median(sums) - 1) < 0.02 else None


def _has_episode_columns(roles: ColumnRoles) -> bool:
    return bool(
        roles.done
        or roles.truncated
        or roles.episode
        or roles.find_columns(
            names.DONE, names.TERMINATED, names.TRUNCATED, names.NOT_DONE, names.EPISODE,
            names.EPISODE_START,
        )
        or (roles.find_columns(names.WEAK_EPISODE) and roles.find_columns(names.STEP))
    )  # fmt: skip


def is_log_ambiguous(roles: ColumnRoles) -> bool:
    """Whether the reward is only an `r` or `cost` before the action, which may be a feature."""
    reward = _find_reward(roles, find_successors(roles))
    if reward is None or reward is roles.reward or names.matches_name(reward.name, names.REWARD):
        return False
    order = roles.raw_table.columns.index
    return order(reward) < order(roles.action_columns[0]) and not roles.find_columns(names.RETURN)


def has_log_evidence(roles: ColumnRoles) -> bool:
    return bool(roles.action_columns) and roles.get_cached("is_log", lambda: _check_evidence(roles))


def _check_evidence(roles: ColumnRoles) -> bool:
    if roles.returns or roles.reward:
        return True
    if roles.value:
        return False
    successors = find_successors(roles)
    reward = _find_reward(roles, successors)
    has_episodes = _has_episode_columns(roles)
    if roles.find_columns(names.RETURN):
        return has_episodes or not roles.find_columns(names.VALUE)
    if reward is None or not (successors or roles.next_state or has_episodes):
        return False
    count, action = roles.count_distinct_rows, roles.action_columns
    if roles.find_columns(names.VALUE) and (value := find_value_column(roles)) is not reward:
        # A Q-table may store each pair's reward and next state; it lists each pair once.
        key = list(successors) or [c for c in roles.unassigned if c not in (value, reward)]
        return bool(roles.find_columns(names.EPISODE)) or count(key + action) < len(reward)
    if not is_log_ambiguous(roles):
        return True
    transition = [*successors, *action, *successors.values()]
    return bool(successors) and (has_episodes or count([*transition, reward]) == count(transition))


def _detect_log(roles: ColumnRoles) -> TableReader | None:
    if not roles.action_columns or not (roles.layout or has_log_evidence(roles)):
        return None
    return lambda: _create_log_reader(roles)


def _create_log_reader(roles: ColumnRoles) -> LogReader:
    successors = find_successors(roles)

    def claim_flag(*patterns: re.Pattern[str]) -> Column | None:
        found = [c for p in patterns for c in roles.find_columns(p) if c not in successors]
        return roles.claim_column(found[0]) if found else None

    reward = _find_reward(roles, successors)
    returns = roles.returns or (None if roles.reward else claim_flag(names.RETURN))
    has_transitions = successors or _has_episode_columns(roles)
    if (
        returns
        and reward
        and has_transitions
        and not roles.returns
        and _is_episode_total(returns, reward)
    ):
        roles.notes.append(f"ignored {returns.name} (the sum of an episode's rewards)")
        returns = None
    target = returns or reward
    if target is None:
        raise InputError(
            f"the log has no rewards; name their column with {format_parameter('reward_column')} "
            f"or {format_parameter('return_column')}"
        )
    if target in roles.unassigned:
        roles.claim_column(target)
    is_continuing = roles.options.done_column is not None and roles.done is None
    terminated = roles.done or (None if is_continuing else claim_flag(names.TERMINATED))
    done = not_done = None
    if terminated is None and not is_continuing:
        done = claim_flag(names.DONE)
        later = roles.get_columns_after(roles.action_columns[-1])
        if done is None and names.find_columns(later, names.WEAK_DONE):
            done = claim_flag(names.WEAK_DONE)
        not_done = None if done else claim_flag(names.NOT_DONE)
    truncated = roles.truncated or claim_flag(names.TRUNCATED)
    episode_start = claim_flag(names.EPISODE_START)

    def find_unpaired(*patterns: re.Pattern[str]) -> list[Column]:
        return [column for column in roles.find_columns(*patterns) if column not in successors]

    episodes = [*filter(None, [roles.episode]), *find_unpaired(names.EPISODE, names.WEAK_EPISODE)]
    steps = [column for column in find_unpaired(names.STEP) if column.is_numeric]
    metadata = [
        *episodes, *steps, *successors.values(), *filter(None, [reward]),
        *find_unpaired(names.LOG_METADATA, names.TIMESTAMP, names.CLOCK, names.DONE, names.VALUE),
        *find_unpaired(names.TERMINATED, names.TRUNCATED, names.REWARD, names.RETURN, names.MASK),
        *(c for c in find_marked_columns(roles) if c not in successors and not c.is_integer),
    ]  # fmt: skip
    # An integer `q` before the action is a coordinate or a queue length.
    metadata = [c for c in metadata if c.name.lower() != "q" or not c.is_integer]
    weight = None
    if (successors or roles.next_state) and not (returns or episodes or steps):
        weight = _find_weight(roles, successors, target)
    if weight is not None:
        roles.notes.append(f"the transitions are weighted by {roles.claim_column(weight).name}")
    state = roles.state or _infer_state(roles, successors, metadata, target, bool(returns))
    next_state = None
    if not returns and (roles.next_state or any(column in successors for column in state)):
        # A state column with no successor is constant within an episode, as a goal is.
        next_state = roles.next_state or [successors.get(column, column) for column in state]
        if len(next_state) != len(state):
            raise InputError(
                f"{format_parameter('next_state_columns')} names {len(next_state)} columns, but "
                f"the state has {len(state)}; name those with {format_parameter('state_columns')}"
            )
    used = [*state, *(next_state or ()), *([] if returns else [*episodes, *steps[:1]])]
    if ignored := [column.name for column in roles.unassigned if column not in used]:
        roles.notes.append(f"ignored {format_list(ignored)}")
    minimize = roles.should_minimize(target)
    roles.notes += [f"{target.name} is minimised"] * minimize
    if not returns and next_state is None:
        roles.notes.append("the next row holds the next state")
    get_index = roles.raw_table.columns.index
    flags = {
        "terminated": terminated, "done": done, "not_done": not_done, "truncated": truncated,
        "episode_start": episode_start, "step": next(iter(steps), None),
    }  # fmt: skip
    return LogReader(
        state=list(map(get_index, state)),
        next_state=None if next_state is None else list(map(get_index, next_state)),
        action=list(map(get_index, roles.action_columns)),
        reward=get_index(target),
        episode=list(map(get_index, episodes)),
        markers={role: get_index(column) for role, column in flags.items() if column is not None},
        has_returns=returns is not None,
        is_continuing=is_continuing,
        minimize=minimize,
        weight=None if weight is None else get_index(weight),
    )


def _infer_state(
    roles: ColumnRoles,
    successors: dict[Column, Column],
    metadata: list[Column],
    reward: Column,
    has_returns: bool,
) -> list[Column]:
    """Return the state's columns. A column that may or may not belong to it is an error."""
    columns = [column for column in roles.unassigned if column not in metadata]
    if roles.next_state and len(columns) == len(roles.next_state):
        return columns
    paired = [column for column in columns if column in successors]
    named = names.find_columns(columns, names.STATE) or names.find_columns(paired, names.FULL_STATE)
    if named and set(paired) <= set(named):
        return named
    later = set(roles.get_columns_after(roles.action_columns[-1]))
    trailing = [column for column in columns if column in later and column not in paired]
    trailing = trailing if len(trailing) < len(columns) else []
    if paired:
        unpaired = [column for column in columns if column not in paired + trailing]
        ambiguous = [c for c in unpaired if len(c) < 2 or np.ptp(c.cells) != 0]
        if ambiguous and has_returns:
            return [column for column in columns if column not in trailing]
        if ambiguous:
            raise _create_column_error(
                f"the log has no next value for {quote_value(ambiguous[0].name)}"
            )
        return paired
    if trailing:
        raise _create_column_error(
            f"column {quote_value(trailing[0].name)} could be part of the state, the next state "
            f"({format_parameter('next_state_columns')}) or bookkeeping"
        )
    for column in columns if len(columns) > 1 and len(reward) >= 50 else ():
        state_count = roles.count_distinct_rows([other for other in columns if other is not column])
        if 3 < state_count < len(reward) / 4 and roles.count_distinct_rows([column]) > 0.9 * len(
            reward
        ):
            raise _create_column_error(
                f"column {quote_value(column.name)} hardly ever repeats, so it could be bookkeeping"
            )
    return columns


def _create_column_error(cause: str) -> InputError:
    return InputError(
        f"{cause}; add {format_parameter('state_columns')} or {format_parameter('ignore_columns')}"
    )


LOG = Layout("log", "each row is one step, with its reward or return", _detect_log)
