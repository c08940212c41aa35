"""The kernel that improves a list by weighted local search.

A trial removes a rule or some conditions, and then repairs the states that became wrong. Each step
takes one wrong state and proposes to refit a few rules around it. A proposal is accepted if it lowers
the weight of the wrong states by more than the price of the symbols that it adds; otherwise that
state's weight rises. A state that outweighs the price of an exception becomes one. A trial is undone
if its cost exceeds the best so far by more than a tolerance. A step touches only the states that the
refitted rules match.

Rules are stored in slots, ordered by a priority between 0 and 1, lowest first. Slot 0 matches every
state, comes last, and has the last action of `acceptable`, which only the states that may stay
unmatched accept.

The subroutines stay in this file, because Numba's cache ignores edits to callees in other files.
"""

from typing import NamedTuple

from rulepress._utils.bitsets import add_where, clear_lowest_bit, find_lowest_bit, make_bit_mask
from rulepress._utils.jit import compile_kernel, compile_subroutine, inline_subroutine, int64
from rulepress._utils.references import get_reference
from rulepress._utils.types import Array

# Indices into `counters`. WORK estimates processor cycles; LOSS is the weight of wrong states.
RULE_COUNT, COST, WRONG_COUNT, EXCEPTION_COUNT, LOSS, PRICE = range(6)
WORK, RNG_STATE, BEST_VALUE, STEP_COUNT, TRIAL_COUNT = range(6, 11)
COUNTER_COUNT = 11
# The objectives of `optimize_list`.
LOAD, MINIMIZE_COST, SIMPLIFY, MINIMIZE_LOSS = range(4)

FREE = -1  # the length of an empty slot
CORRECT, EXCEPTION = -1, -2  # in `wrong_index`
SYMBOL_COST = 64  # costs are in fractions of a symbol; PRICE is the weight that a symbol is worth
INITIAL_WEIGHT = 1 << 12
MAX_WEIGHT = 1 << 23
UNSET = (1 << 63) - 1  # BEST_VALUE, until a list is saved
PROPOSAL_COUNT = 4
LOSS_SAMPLE_SIZE = 32
ACTIVATION_BATCH_SIZE = 16
MAX_STEPS = 60  # in one trial
MAX_EXCESS = 8 * SYMBOL_COST  # beyond the tolerance; at this cost a trial is abandoned
REPAIR_PRICE = INITIAL_WEIGHT // 4
MAX_PRICE, PRICE_OCTAVES = (
    8 * INITIAL_WEIGHT,
    8,
)  # a trial simplifies at a random price in this range


class SearchSpace(NamedTuple):
    """The states and tests of a search."""

    by_test: Array  # [test]: bitset over states
    by_state: Array  # [state]: bitset over tests
    acceptable: Array  # [action]: bitset over states
    applicable: Array  # [action]: the states in which its rules can fire
    all_states: Array  # the bitset of all states
    costs: Array  # [negated, test], padded to whole words with a prohibitive cost
    groups: Array  # [test]: start, stop and discount of the tests that merge with it; is a bound
    action_costs: Array
    exception_cost: int
    max_length: int  # in conditions


class RuleSlots(NamedTuple):
    literals: Array
    lengths: Array
    actions: Array
    priorities: Array


class SearchState(NamedTuple):
    rules: RuleSlots
    accepted: RuleSlots  # the rules at the start of the trial
    best: RuleSlots
    proposals: RuleSlots  # the current proposal, and the best of this step
    utility: Array  # [slot]: the increase in loss if the rule is removed
    rule_costs: Array  # [slot]
    changed: Array  # bitset over slots: those that may differ from `accepted`
    active: Array  # bitset; other states are activated when a finished list gets them wrong
    matches: Array  # [state]: bitset over slots
    first_match: Array  # [state]: the first slot that matches
    second_match: Array  # [state]: the second
    weights: Array  # [state]
    wrong: Array  # the wrong states that are not exceptions, unordered
    wrong_index: Array  # [state]: its index in `wrong`, CORRECT or EXCEPTION
    counters: Array
    bitset_scratch: Array  # scratch: two bitsets over states
    deltas: Array  # scratch: rows of state and signed weight, twice as many as states, and one
    scores: Array  # scratch: [test]
    slot_scratch: Array  # scratch: [slot]


@compile_subroutine
def _draw_integer(counters: Array, bound: int) -> int:
    """Return an integer in range(bound), for bound < 2**32, from a Lehmer generator."""
    counters[RNG_STATE] = counters[RNG_STATE] * 48271 % 0x7FFFFFFF
    return counters[RNG_STATE] * bound >> 31


@compile_subroutine
def _get_bit(bitsets: Array, row: int, member: int) -> int:
    return (bitsets[row, member >> 6] >> (member & 63)) & 1


@compile_subroutine
def _evaluate_literal(by_state: Array, state: int, literal: int) -> int:
    return ((by_state[state, literal >> 7] >> ((literal >> 1) & 63)) ^ literal) & 1


@compile_subroutine
def _copy_rule(source: RuleSlots, slot: int, target: RuleSlots, target_slot: int) -> None:
    target.lengths[target_slot], target.actions[target_slot] = (
        source.lengths[slot],
        source.actions[slot],
    )
    target.priorities[target_slot] = source.priorities[slot]
    for position in range(source.lengths[slot]):
        target.literals[target_slot, position] = source.literals[slot, position]


@compile_subroutine
def _compute_rule_cost(space: SearchSpace, rules: RuleSlots, slot: int) -> int:
    """Return the cost of a rule. Tests of one group merge, so all but the first get a discount."""
    if rules.lengths[slot] == FREE:
        return 0
    cost = space.action_costs[rules.actions[slot]]
    for position in range(rules.lengths[slot]):
        literal = rules.literals[slot, position]
        cost += space.costs[literal & 1, literal >> 1]
        for earlier in range(position):
            if space.groups[rules.literals[slot, earlier] >> 1, 0] == space.groups[literal >> 1, 0]:
                cost -= space.groups[literal >> 1, 2]
                break
    return cost


@compile_subroutine
def _convert_to_weight(counters: Array, cost: int) -> int:
    return cost * counters[PRICE] // SYMBOL_COST


@compile_subroutine
def _set_status(search: SearchState, state: int, status: int) -> None:
    """Mark a state as CORRECT or as an EXCEPTION; with any other `status`, add it to `wrong`."""
    index, counters = search.wrong_index[state], search.counters
    if index >= 0:
        counters[WRONG_COUNT] -= 1
        moved = search.wrong[counters[WRONG_COUNT]]
        search.wrong[index], search.wrong_index[moved] = moved, index
    counters[EXCEPTION_COUNT] += int(status == EXCEPTION) - int(index == EXCEPTION)
    if status >= 0:
        status = counters[WRONG_COUNT]
        search.wrong[status] = state
        counters[WRONG_COUNT] += 1
    search.wrong_index[state] = status


@compile_subroutine
def _match_rule(
    space: SearchSpace, candidates: Array, rules: RuleSlots, slot: int, matched_states: Array
) -> None:
    used = -1 if rules.lengths[slot] != FREE else 0
    applicable = space.applicable[rules.actions[slot] if used else 0]
    for word in range(len(matched_states)):
        matched_states[word] = candidates[word] & applicable[word] & used
    for position in range(rules.lengths[slot]):
        literal = int64(rules.literals[slot, position])
        bitset, negation_mask = space.by_test[literal >> 1], -(literal & 1)
        for word in range(len(matched_states)):
            matched_states[word] &= bitset[word] ^ negation_mask


@compile_subroutine
def _add_state_weight(acceptable: Array, search: SearchState, state: int, weight: int) -> None:
    """Add `weight` to the loss, or to the utility of the rule that the state depends on."""
    first_match, actions = search.first_match[state], search.rules.actions
    is_correct = _get_bit(acceptable, actions[first_match], state)
    search.utility[first_match] += weight * (
        is_correct - _get_bit(acceptable, actions[search.second_match[state]], state)
    )
    search.counters[LOSS] += weight * (1 - is_correct)


@compile_subroutine
def _update_state(acceptable: Array, search: SearchState, state: int) -> None:
    """Recompute a state's first and second matching slots, and update the list of wrong states."""
    priorities, first_match, second_match = search.rules.priorities, 0, 0
    for word in range(search.matches.shape[1]):
        slots = search.matches[state, word]
        while slots:
            slot = word * 64 + find_lowest_bit(slots)
            slots = clear_lowest_bit(slots)
            if priorities[slot] < priorities[first_match]:
                first_match, second_match = slot, first_match
            elif priorities[slot] < priorities[second_match]:
                second_match = slot
    search.first_match[state], search.second_match[state] = first_match, second_match
    _add_state_weight(acceptable, search, state, int64(search.weights[state]))
    is_correct = _get_bit(acceptable, search.rules.actions[first_match], state)
    if is_correct != (search.wrong_index[state] == CORRECT):
        _set_status(search, state, -is_correct)


@compile_subroutine
def _replace_rule(
    space: SearchSpace, search: SearchState, slot: int, source: RuleSlots, source_slot: int
) -> None:
    """Write a rule, or FREE, to a slot that is empty or has the same action."""
    rules, old, new = search.rules, search.bitset_scratch[0], search.bitset_scratch[1]
    search.counters[RULE_COUNT] += int(source.lengths[source_slot] != FREE) - int(
        rules.lengths[slot] != FREE
    )
    _match_rule(space, search.active, rules, slot, old)
    _copy_rule(source, source_slot, rules, slot)
    cost = _compute_rule_cost(space, rules, slot)
    search.counters[COST] += cost - search.rule_costs[slot]
    search.rule_costs[slot] = cost
    search.changed[slot >> 6] |= make_bit_mask(slot)
    _match_rule(space, search.active, rules, slot, new)
    work = 2 * len(old)
    for word in range(len(old)):
        states = old[word] | new[word]
        while states:
            position = find_lowest_bit(states)
            states = clear_lowest_bit(states)
            state, is_matched = word * 64 + position, (new[word] >> position) & 1
            work += 4
            if is_matched != (old[word] >> position) & 1:
                search.matches[state, slot >> 6] ^= make_bit_mask(slot)
            second_match = search.second_match[state]
            precedes = is_matched and rules.priorities[slot] <= rules.priorities[second_match]
            if precedes or search.first_match[state] == slot or second_match == slot:
                _add_state_weight(space.acceptable, search, state, -int64(search.weights[state]))
                _update_state(space.acceptable, search, state)
                work += 20 + search.matches.shape[1]
    search.counters[WORK] += work


@inline_subroutine
def _remove_rule(space: SearchSpace, search: SearchState, slot: int) -> None:
    search.proposals.lengths[0], search.proposals.actions[0] = FREE, search.rules.actions[slot]
    _replace_rule(space, search, slot, search.proposals, int64(0))


@compile_subroutine
def _activate_wrong_states(space: SearchSpace, search: SearchState, max_wrong: int) -> None:
    """Activate inactive states that the rules get wrong, until `max_wrong` states are wrong."""
    rules, words = search.rules, len(search.active)
    start, is_sorted = _draw_integer(search.counters, words), False
    for step in range(words):
        word = (start + step) % words
        inactive = space.all_states[word] & ~search.active[word]
        if not inactive:
            continue
        if not is_sorted:
            _sort_slots(search)
            is_sorted = True
        search.counters[WORK] += 5 * len(rules.lengths)
        undecided, is_correct = inactive, 0
        for slot in search.slot_scratch[: search.counters[RULE_COUNT]]:
            matched = undecided & space.applicable[rules.actions[slot], word]
            for literal in rules.literals[slot, : rules.lengths[slot]]:
                matched &= space.by_test[literal >> 1, word] ^ -(literal & 1)
            is_correct |= matched & space.acceptable[rules.actions[slot], word]
            undecided ^= matched
            if not undecided:
                break
        is_correct |= undecided & space.acceptable[-1, word]
        if is_correct == inactive:
            continue
        state = word * 64 + find_lowest_bit(inactive ^ is_correct)
        search.active[word] |= make_bit_mask(state)
        for slot in search.slot_scratch[: search.counters[RULE_COUNT]]:
            is_matched = _get_bit(space.applicable, rules.actions[slot], state)
            for literal in rules.literals[slot, : rules.lengths[slot]]:
                is_matched &= _evaluate_literal(space.by_state, state, literal)
            search.matches[state, slot >> 6] |= make_bit_mask(slot) * is_matched
        _update_state(space.acceptable, search, state)
        if search.counters[WRONG_COUNT] >= max_wrong:
            return


@compile_subroutine
def _sort_slots(search: SearchState) -> None:
    """Write the used slots to `slot_scratch` in order."""
    order, priorities, count = search.slot_scratch, search.rules.priorities, 0
    for slot in range(1, len(order)):
        if search.rules.lengths[slot] != FREE:
            order[count] = slot
            count += 1
    gap = count
    while gap > 1:  # Shell sort; ties are ordered by slot, as in `_update_state`
        gap = max(1, gap * 2 // 5)
        for i in range(gap, count):
            slot, index = order[i], i
            while index >= gap and (priorities[order[index - gap]], order[index - gap]) > (
                priorities[slot],
                slot,
            ):
                order[index] = order[index - gap]
                index -= gap
            order[index] = slot
    search.counters[WORK] += 100 * len(order)


@compile_subroutine
def _collect_deltas(
    space: SearchSpace, search: SearchState, slot: int
) -> tuple[int, int, int, int]:
    """List the states whose correctness changes if proposal 0 replaces `slot`.

    Gains fill the first half of `deltas` and losses the second. Returns the end index of each half,
    and the sum of each.
    """
    rules, proposal, deltas, matched_states = (
        search.rules,
        search.proposals,
        search.deltas,
        search.bitset_scratch[0],
    )
    _match_rule(space, search.active, proposal, int64(0), matched_states)
    priority, work = (
        proposal.priorities[0],
        (2 + proposal.lengths[0]) * len(matched_states) // 4 + 200,
    )
    gains, losses, gain, loss = 0, len(search.first_match), 0, 0
    min_priority, max_priority = 0.0, 1.0
    for word in range(len(matched_states)):
        states = matched_states[word]
        while states:
            state = word * 64 + find_lowest_bit(states)
            states = clear_lowest_bit(states)
            work += 10
            competitor = (
                search.second_match[state]
                if search.first_match[state] == slot
                else search.first_match[state]
            )
            change = _get_bit(space.acceptable, proposal.actions[0], state)
            change -= _get_bit(space.acceptable, rules.actions[competitor], state)
            if change == 0:
                continue
            if rules.priorities[competitor] < priority:
                min_priority = max(min_priority, rules.priorities[competitor])
                continue
            max_priority = min(max_priority, rules.priorities[competitor])
            weight = change * search.weights[state]
            if change > 0:
                deltas[gains, 0], deltas[gains, 1] = state, weight
                gains, gain = gains + 1, gain + weight
            else:
                deltas[losses, 0], deltas[losses, 1] = state, weight
                losses, loss = losses + 1, loss + weight
    search.counters[WORK] += work
    # All priorities in this range are equivalent; a random one enables new moves.
    proposal.priorities[0] = (
        min_priority
        + (max_priority - min_priority) * (1 + _draw_integer(search.counters, int64(1022))) / 1024
    )
    has_no_gap = not min_priority < proposal.priorities[0] < max_priority
    return gains, losses, -(1 << 60) if has_no_gap else gain, loss


@compile_subroutine
def _accumulate_scores(
    by_state: Array, search: SearchState, start: int, stop: int, scale: float
) -> int:
    """Add `deltas[start:stop]` to the score of each test that they pass, and return their sum.

    Losses are sampled: any that the sample misses are scored for the next condition.
    """
    deltas, total = search.deltas, 0
    stride = 1 + (stop - start) // LOSS_SAMPLE_SIZE if deltas[start, 1] < 0 else 1
    for i in range(start, stop, stride):
        bitset, weight = by_state[deltas[i, 0]], int64(deltas[i, 1] * stride * scale)
        for word in range(len(bitset)):
            add_where(search.scores, word * 64, bitset[word], weight)
        total += weight
    search.counters[WORK] += (stop - start) // stride * (10 + len(search.scores) // 16)
    return total


@compile_subroutine
def _filter_deltas(
    by_state: Array, deltas: Array, start: int, stop: int, literal: int
) -> tuple[int, int]:
    """Keep those of `deltas[start:stop]` that satisfy `literal`. Returns their new end and sum."""
    kept, total = start, 0
    for i in range(start, stop):
        state, weight = deltas[i, 0], deltas[i, 1]
        holds = _evaluate_literal(by_state, int64(state), literal)
        deltas[kept, 0], deltas[kept, 1] = state, weight
        kept, total = kept + holds, total + holds * weight
    return kept, total


@compile_subroutine
def _select_literal(space: SearchSpace, search: SearchState, total: int) -> int:
    """Return the literal whose score exceeds `total` most after its cost, or -1."""
    proposal, scores, costs = search.proposals, search.scores, space.costs
    tie_breaker, best_key = _draw_integer(search.counters, int64(1 << 20)), 0
    start, stop, discount = 0, len(scores), 0
    for position in range(-1, proposal.lengths[0]):
        if position >= 0:
            group = space.groups[proposal.literals[0, position] >> 1]
            start, stop, discount = group[0], group[1], group[2]
            # A bound replaces one in the same direction, which this approximates.
            discount += group[3] * SYMBOL_COST // 2
        own_scores, positive, negative = (
            scores[start:stop],
            costs[0, start:stop],
            costs[1, start:stop],
        )
        for index in range(len(own_scores) if position < 0 or discount else 0):
            score = max(
                own_scores[index] - total - positive[index], -own_scores[index] - negative[index]
            )
            best_key = max(best_key, ((score + discount) << 20) | ((start + index) ^ tie_breaker))
    test = (best_key & 0xFFFFF) ^ tie_breaker
    return 2 * test + int(2 * int64(scores[test]) < total) if best_key >> 20 else -1


@compile_subroutine
def _grow_proposal(
    space: SearchSpace, search: SearchState, slot: int, seed: int, min_gain: int
) -> int:
    """Add conditions to proposal 0 while they improve it. Returns its gain in weight, less its cost.

    The proposal replaces `slot`, and is biased to get the state `seed` correct. The result is at
    least `min_gain`, and the growth stops as soon as it cannot exceed that.
    """
    proposal, deltas, scores = search.proposals, search.deltas, search.scores
    first, middle = int64(0), len(search.first_match)
    gains, losses, gain, loss = _collect_deltas(space, search, slot)
    # A later condition can exclude a loss but cannot restore a gain, so gains weigh more.
    gain_factor = 1 + _draw_integer(search.counters, int64(6))
    cost = _convert_to_weight(search.counters, _compute_rule_cost(space, proposal, first))
    while loss and gain - cost > min_gain and proposal.lengths[0] < space.max_length:
        for test in range(len(scores)):
            scores[test] = 0
        # Scores are in units of cost, unless they would exceed 32 bits.
        scale = min(SYMBOL_COST / search.counters[PRICE], (1 << 23) / (gain - loss))
        total = _accumulate_scores(space.by_state, search, first, gains, scale * gain_factor)
        total += _accumulate_scores(space.by_state, search, middle, losses, scale)
        if seed >= 0:
            side = 2 * _get_bit(space.acceptable, proposal.actions[0], seed) - 1
            deltas[-1, 0], deltas[-1, 1] = seed, side * min(search.weights[seed], gain - loss)
            total += _accumulate_scores(
                space.by_state, search, len(deltas) - 1, len(deltas), 16 * scale
            )
        search.counters[WORK] += len(scores) // 2 + 4 * (gains + losses - middle)
        literal = _select_literal(space, search, total)
        if literal < 0:
            break
        gains, new_gain = _filter_deltas(space.by_state, deltas, first, gains, literal)
        losses, new_loss = _filter_deltas(space.by_state, deltas, middle, losses, literal)
        if new_loss == loss:
            break
        gain, loss, position = new_gain, new_loss, int64(proposal.lengths[0])
        group = space.groups[literal >> 1]
        for index in range(proposal.lengths[0] * group[3]):
            # It excludes some state, so it implies a bound in the same direction.
            other = proposal.literals[0, index]
            if group[0] <= other >> 1 < group[1] and not (other ^ literal) & 1:
                position = index
        proposal.literals[0, position] = literal
        proposal.lengths[0] += position == proposal.lengths[0]
        cost = _convert_to_weight(search.counters, _compute_rule_cost(space, proposal, first))
        if seed >= 0 and not _evaluate_literal(space.by_state, seed, literal):
            seed = -1
    return max(gain + loss - cost, min_gain)


@compile_subroutine
def _weight_repair_candidates(space: SearchSpace, search: SearchState, state: int) -> int:
    """Write cumulative sampling weights of the rules whose action `state` accepts.

    A rule's weight falls with the number of its conditions that the state fails.
    """
    rules, total = search.rules, 0
    first_priority = rules.priorities[search.first_match[state]]
    for slot in range(1, len(rules.lengths)):
        if _get_bit(space.acceptable, rules.actions[slot], state) and rules.lengths[slot] != FREE:
            distance = int(rules.priorities[slot] > first_priority)
            for literal in rules.literals[slot, : rules.lengths[slot]]:
                distance += 1 - _evaluate_literal(space.by_state, state, literal)
            total += 1 << max(14 - 2 * distance, 0)
            search.counters[WORK] += 15
        search.slot_scratch[slot] = total
    search.counters[WORK] += len(rules.lengths)
    return total


@compile_subroutine
def _draw_repair_candidate(search: SearchState, total: int) -> int:
    drawn, low, high = _draw_integer(search.counters, total), 1, len(search.slot_scratch) - 1
    while low < high:
        middle = (low + high) >> 1
        if search.slot_scratch[middle] > drawn:
            high = middle
        else:
            low = middle + 1
    return low


@compile_subroutine
def _find_least_useful_rule(search: SearchState, draws: int) -> int:
    """Return the rule of least utility per cost among `draws` adjacent slots; 0 if there is none."""
    slots, least_useful = len(search.utility) - 1, 0
    start, utility, costs = _draw_integer(search.counters, slots), search.utility, search.rule_costs
    for i in range(min(draws, slots)):
        slot = 1 + start + i - slots * (start + i >= slots)
        if search.rules.lengths[slot] != FREE and (
            least_useful == 0
            or utility[slot] * costs[least_useful] < utility[least_useful] * costs[slot]
        ):
            least_useful = slot
    return least_useful


@compile_subroutine
def _drop_condition(proposals: RuleSlots, position: int) -> None:
    proposals.lengths[0] -= 1
    proposals.literals[0, position] = proposals.literals[0, proposals.lengths[0]]


@compile_subroutine
def _repair_state(
    space: SearchSpace, search: SearchState, state: int, max_rules: int, min_gain: int
) -> bool:
    """Try a few moves that could correct `state`, and apply the best if it gains `min_gain`."""
    rules, proposals, counters = search.rules, search.proposals, search.counters
    first_match, current = int64(search.first_match[state]), int64(0)
    total_weight = _weight_repair_candidates(space, search, state)
    before_first = rules.priorities[first_match] * (1 - 1e-12)
    best_gain, best_slot, best_evicted = min_gain - 1, int64(0), int64(0)
    for _ in range(PROPOSAL_COUNT):
        move, evicted = _draw_integer(counters, int64(100)), int64(0)
        template = (
            first_match
            if (move < 25 and first_match) or not total_weight
            else _draw_repair_candidate(search, total_weight)
        )
        _copy_rule(rules, template, proposals, current)
        slot = template
        if move < 25 and first_match:
            # Exclude the state from its first match, or swap its two matches.
            if move < 7 and search.second_match[state]:
                proposals.priorities[0] = rules.priorities[search.second_match[state]] * (1 + 1e-12)
        elif move < 92 and total_weight:
            # Generalize a rule with an acceptable action to cover the state.
            proposals.priorities[0] = min(proposals.priorities[0], before_first)
        else:  # create a rule, evicting one of low utility if the list is full
            action = _draw_integer(counters, len(space.acceptable) - 1)
            while not _get_bit(space.acceptable, action, state):
                action = (action + 1) % (len(space.acceptable) - 1)
            proposals.actions[0], proposals.priorities[0] = action, before_first
            if counters[RULE_COUNT] >= max_rules:
                evicted = _find_least_useful_rule(search, int64(50))
                if evicted == 0:
                    continue
            slot = -1
        replaced = slot if slot > 0 else evicted
        cost = search.utility[replaced] - _convert_to_weight(counters, search.rule_costs[replaced])
        cost *= replaced > 0
        for position in range(proposals.lengths[0] - 1, -1, -1):
            if not _evaluate_literal(space.by_state, state, proposals.literals[0, position]):
                _drop_condition(proposals, position)
        if proposals.lengths[0] and _draw_integer(counters, int64(2)):
            _drop_condition(proposals, _draw_integer(counters, int64(proposals.lengths[0])))
        gain = _grow_proposal(space, search, slot, state, cost + best_gain) - cost
        if gain > best_gain:
            best_gain, best_slot, best_evicted = gain, slot, evicted
            _copy_rule(proposals, current, proposals, current + 1)
    if best_slot == 0:
        return False
    if best_evicted:
        _remove_rule(space, search, best_evicted)
    if best_slot < 0:
        best_slot = 1
        while rules.lengths[best_slot] != FREE:
            best_slot += 1
    _replace_rule(space, search, best_slot, proposals, current + 1)
    return True


@inline_subroutine
def _simplify_rule(space: SearchSpace, search: SearchState, slot: int, min_gain: int) -> None:
    """Drop each condition in turn and regrow; keep what gains `min_gain`."""
    rules, proposals, current = search.rules, search.proposals, int64(0)
    for position in range(rules.lengths[slot] - 1, -1, -1):
        if position >= rules.lengths[slot]:
            continue
        _copy_rule(rules, slot, proposals, current)
        _drop_condition(proposals, position)
        for _ in range(_draw_integer(search.counters, int64(3)) * (1 - min_gain)):
            if proposals.lengths[0]:
                _drop_condition(
                    proposals, _draw_integer(search.counters, int64(proposals.lengths[0]))
                )
        required = search.utility[slot] + min_gain
        required -= _convert_to_weight(search.counters, search.rule_costs[slot])
        if _grow_proposal(space, search, slot, current - 1, required - 1) >= required:
            _replace_rule(space, search, slot, proposals, current)


@compile_subroutine
def _space_priorities(search: SearchState) -> None:
    _sort_slots(search)
    count = search.counters[RULE_COUNT]
    for index in range(count):
        slot, priority = search.slot_scratch[index], (index + 1) / (count + 1)
        search.rules.priorities[slot] = search.accepted.priorities[slot] = priority


@compile_subroutine
def _save_best(search: SearchState, value: int) -> None:
    for slot in range(len(search.utility)):
        _copy_rule(search.rules, slot, search.best, slot)
    search.counters[BEST_VALUE] = value
    search.counters[WORK] += 10 * len(search.utility)


@inline_subroutine
def _end_trial(space: SearchSpace, search: SearchState, is_accepted: bool) -> None:
    """Copy the changed rules to `accepted`, or restore them from it."""
    rules, accepted = search.rules, search.accepted
    for word in range(len(search.changed)):
        slots = search.changed[word]
        while slots:
            slot = word * 64 + find_lowest_bit(slots)
            slots = clear_lowest_bit(slots)
            if is_accepted:
                _copy_rule(rules, slot, accepted, slot)
                continue
            if accepted.lengths[slot] == FREE or accepted.actions[slot] != rules.actions[slot]:
                _remove_rule(space, search, slot)
            if accepted.lengths[slot] != FREE:
                _replace_rule(space, search, slot, accepted, slot)
        search.changed[word] = 0
    while search.counters[WRONG_COUNT]:
        _set_status(search, int64(search.wrong[0]), int64(EXCEPTION))


@inline_subroutine
def _start_trial(space: SearchSpace, search: SearchState) -> None:
    """Perturb the list: reopen an exception, remove a rule, or simplify one at a random price."""
    counters, weights = search.counters, search.weights
    counters[STEP_COUNT], counters[TRIAL_COUNT] = 0, counters[TRIAL_COUNT] + 1
    if counters[TRIAL_COUNT] > 2 * counters[RULE_COUNT]:
        counters[TRIAL_COUNT] = 0
        _space_priorities(search)
        for state in range(len(weights)):
            if weights[state] > INITIAL_WEIGHT:
                decay = (INITIAL_WEIGHT - weights[state]) // 2
                _add_state_weight(space.acceptable, search, state, decay)
                weights[state] += decay
        counters[WORK] += len(weights)
    move = _draw_integer(counters, int64(100))
    counters[WORK] += 100
    if move < 30:
        slot = _find_least_useful_rule(search, int64(6))
        if slot:
            _remove_rule(space, search, slot)
    elif move >= 90 and counters[EXCEPTION_COUNT]:
        state = _draw_integer(counters, len(weights))
        while search.wrong_index[state] != EXCEPTION:
            state = state + 1 if state + 1 < len(weights) else 0
            counters[WORK] += 1
        _set_status(search, state, int64(0))
    else:
        slot = _find_least_useful_rule(search, int64(1))
        counters[PRICE] = MAX_PRICE >> _draw_integer(counters, PRICE_OCTAVES)
        if slot:
            _simplify_rule(space, search, slot, int64(0))
    counters[PRICE] = REPAIR_PRICE


@compile_kernel
def optimize_list(
    space_fields: SearchSpace,
    search_fields: SearchState,
    objective: int,
    work: int,
    max_rules: int,
    tolerance: int,
) -> None:
    """Optimize `objective` until the work counter reaches `work`. The best list is `search.best`.

    LOAD initializes the search from `search.best`.
    MINIMIZE_COST runs trials, and keeps those that cost at most `tolerance` more than the best.
    SIMPLIFY passes over the rules at fixed weights, until a pass gains nothing.
    MINIMIZE_LOSS minimizes the fixed weight of the wrong states, with at most `max_rules` rules.
    """
    space, search = get_reference(space_fields), get_reference(search_fields)
    counters, slot_count = search.counters, len(search.utility)
    if objective == LOAD:
        for state in range(len(search.first_match)):
            if (search.active[state >> 6] >> (state & 63)) & 1:
                _update_state(space.acceptable, search, state)
        for slot in range(1, len(search.utility)):
            if search.best.lengths[slot] != FREE:
                _replace_rule(space, search, slot, search.best, slot)
    while objective == SIMPLIFY and counters[WORK] < work:
        previous = counters[COST], counters[LOSS]
        for slot in range(1, slot_count):
            if search.rules.lengths[slot] != FREE:
                _simplify_rule(space, search, slot, int64(1))
                price = _convert_to_weight(counters, search.rule_costs[slot])
                if search.utility[slot] < price and counters[RULE_COUNT] > 1:
                    _remove_rule(space, search, slot)
        _space_priorities(search)
        _save_best(search, _convert_to_weight(counters, counters[COST]) + counters[LOSS])
        if previous == (counters[COST], counters[LOSS]):
            return
    while objective == MINIMIZE_COST and counters[WORK] < work:
        value = counters[COST] + counters[EXCEPTION_COUNT] * space.exception_cost
        # The first trial corrects the initial list, and is never undone.
        excess, is_first = value - counters[BEST_VALUE], counters[BEST_VALUE] == UNSET
        is_abandoned = excess > tolerance + MAX_EXCESS or counters[STEP_COUNT] > MAX_STEPS
        if counters[WRONG_COUNT] and (is_first or not is_abandoned):
            counters[STEP_COUNT] += 1
            state = int64(search.wrong[_draw_integer(counters, counters[WRONG_COUNT])])
            if _repair_state(space, search, state, max_rules, int64(1)):
                continue
            weight = int64(search.weights[state])
            if weight >= min(_convert_to_weight(counters, space.exception_cost), MAX_WEIGHT):
                _set_status(search, state, int64(EXCEPTION))
            else:
                _add_state_weight(space.acceptable, search, state, weight // 2)
                search.weights[state] += weight // 2
            continue
        is_accepted, has_changed = excess <= tolerance and not counters[WRONG_COUNT], is_first
        for slots in search.changed:
            has_changed |= slots != 0
        if is_accepted and has_changed:
            _activate_wrong_states(space, search, ACTIVATION_BATCH_SIZE + counters[RULE_COUNT] // 4)
            if counters[WRONG_COUNT]:
                continue
        if is_accepted and excess < 0:
            _save_best(search, value)
        _end_trial(space, search, is_accepted)
        _start_trial(space, search)
    while objective == MINIMIZE_LOSS and counters[WORK] < work:
        if counters[RULE_COUNT] > max_rules:
            _remove_rule(space, search, _find_least_useful_rule(search, slot_count))
            continue
        if counters[LOSS] < counters[BEST_VALUE]:
            _space_priorities(search)
            _save_best(search, counters[LOSS])
        if counters[WRONG_COUNT] == 0:
            return
        # Occasionally accept a small increase in loss, to escape a local optimum.
        slack = _draw_integer(counters, 1 + counters[LOSS] // (16 * max_rules))
        slack *= _draw_integer(counters, int64(8)) == 0
        state = int64(search.wrong[_draw_integer(counters, counters[WRONG_COUNT])])
        _repair_state(space, search, state, max_rules, -slack)
