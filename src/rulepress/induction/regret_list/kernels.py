"""Kernels that grow one rule by beam search, and find the rule that decides each state.

A state's gain is the weighted regret that the rule would remove there; it is negative where the
rule does harm. Conditions are found from histograms of the gains over each term's codes.
"""

import math
from typing import NamedTuple

import numpy as np

from rulepress._utils.jit import compile_kernel, compile_subroutine
from rulepress._utils.types import Array

OPERATORS = ("<=", ">", "==", "!=")
# The columns of `term_table`.
START, LEVEL_COUNT, OPERATOR_MASK, LAST_NEGATIVE, LAST_NONPOSITIVE = range(5)
# The columns of `GrowthBuffers.candidates`.
_PRIORITY, _PARENT, _TERM, _OPERATOR, _CODE, _SIZE, _BENEFIT, _HARM = range(8)
CANDIDATE_WIDTH = 8


class GrowthBuffers(NamedTuple):
    rows: Array  # [generation, member, position]
    row_counts: Array  # [generation, member]
    conditions: Array  # [generation, member, depth, (term, operator, code)]
    sizes: Array  # [generation, member]
    candidates: Array  # [member, CANDIDATE_WIDTH]: the next generation
    histogram: Array  # [2 * code + is_harm]
    result: Array  # [depth, (term, operator, code)]


@compile_kernel
def grow_rule(
    codes: Array,
    term_table: Array,
    condition_sizes: Array,
    gains: Array,
    penalty: float,
    minimum_score: float,
    max_length: int,
    max_size: float,
    beam_width: int,
    buffers: GrowthBuffers,
) -> tuple[int, float, int]:
    """Find the conjunction with the largest total gain less `penalty` times its size.

    `codes` is [state, term], and `condition_sizes` is [term, is the constant 0, operator]. Returns
    the conjunction's length in `buffers.result`, or -1 if none beats `minimum_score`; its score;
    and the count of operations.
    """
    rows, row_counts, conditions, sizes, candidates, histogram, result = buffers
    row_count, root_benefit, root_harm = 0, 0.0, 0.0
    for row in range(len(gains)):
        rows[0, 0, row_count] = row
        row_count += gains[row] != 0
        root_benefit += max(gains[row], 0.0)
        root_harm += max(-gains[row], 0.0)
    row_counts[0, 0], sizes[0, 0] = row_count, 0.0
    best_length, best_score, work = -1, minimum_score, len(gains)
    if root_benefit - root_harm > best_score:
        best_length, best_score = 0, root_benefit - root_harm
    if root_benefit - penalty <= best_score:
        return best_length, best_score, work
    root_precision = root_benefit / (root_benefit + root_harm)

    member_count = 1
    for depth in range(max_length):
        old, new = depth & 1, ~depth & 1
        for slot in range(beam_width):
            candidates[slot, _PRIORITY] = 0.0
        for member in range(member_count):
            count = row_counts[old, member]
            benefit, harm = _fill_histogram(
                codes, term_table, gains, rows[old, member], count, histogram
            )
            work += count * len(term_table) + 2 * len(histogram)
            precision = benefit / (benefit + harm)
            for term in range(len(term_table)):
                start, level_count = term_table[term, START], term_table[term, LEVEL_COUNT]
                operator_mask = term_table[term, OPERATOR_MASK]
                below_benefit, below_harm, top_gain = 0.0, 0.0, 0.0
                top_operator, top_code, top_size, top_benefit, top_harm = 0, 0, 0.0, 0.0, 0.0
                for code in range(level_count):
                    code_benefit = histogram[2 * (start + code)]
                    code_harm = histogram[2 * (start + code) + 1]
                    is_negative_end = code == term_table[term, LAST_NEGATIVE]
                    is_zero_end = code == term_table[term, LAST_NONPOSITIVE]
                    if code_benefit + code_harm == 0 and not (is_negative_end or is_zero_end):
                        continue
                    below_benefit += code_benefit
                    below_harm += code_harm
                    for operator in range(4):
                        if not operator_mask >> operator & 1:
                            continue
                        kept = below_benefit if operator < 2 else code_benefit
                        risked = below_harm if operator < 2 else code_harm
                        if operator & 1:
                            kept, risked = benefit - kept, harm - risked
                        is_zero = (
                            is_negative_end or is_zero_end
                            if operator < 2
                            else is_zero_end and not is_negative_end
                        )
                        size = (
                            sizes[old, member]
                            + condition_sizes[term, 1 if is_zero else 0, operator]
                        )
                        bound = kept - penalty * size
                        if bound <= best_score or size > max_size:
                            continue
                        if bound - risked > best_score:
                            best_length, best_score = depth + 1, bound - risked
                            _write_conditions(
                                result, conditions[old, member], depth, term, operator, code
                            )
                        # FOIL gain, with a rational approximation of the logarithm.
                        expected = precision * (kept + risked)
                        gain = kept * (kept - expected) / (kept + expected)
                        if gain > top_gain and bound - penalty > best_score:
                            top_gain, top_operator, top_code = gain, operator, code
                            top_size, top_benefit, top_harm = size, kept, risked
                if top_gain <= 1e-9 * benefit:
                    continue
                ratio = top_benefit / (top_benefit + top_harm) / root_precision
                priority = top_benefit * math.log(ratio) / (1 + 0.01 * top_size)
                slot = _find_slot(candidates, beam_width, top_benefit, top_harm)
                if priority > candidates[slot, _PRIORITY]:
                    entry = candidates[slot]
                    entry[_PRIORITY], entry[_PARENT], entry[_TERM] = priority, member, term
                    entry[_OPERATOR], entry[_CODE], entry[_SIZE] = top_operator, top_code, top_size
                    entry[_BENEFIT], entry[_HARM] = top_benefit, top_harm

        member_count = 0
        for slot in range(beam_width if depth + 1 < max_length else 0):
            entry = candidates[slot]
            if (
                entry[_PRIORITY] == 0
                or entry[_BENEFIT] - penalty * (entry[_SIZE] + 1) <= best_score
            ):
                continue
            member, term = int(entry[_PARENT]), int(entry[_TERM])
            operator, code = int(entry[_OPERATOR]), int(entry[_CODE])
            count = 0
            for position in range(row_counts[old, member]):
                row = rows[old, member, position]
                holds = codes[row, term] <= code if operator < 2 else codes[row, term] == code
                rows[new, member_count, count] = row
                count += holds != (operator & 1 == 1)
            row_counts[new, member_count], sizes[new, member_count] = count, entry[_SIZE]
            target = conditions[new, member_count]
            _write_conditions(target, conditions[old, member], depth, term, operator, code)
            member_count += 1
    return best_length, best_score, work


@compile_subroutine
def _fill_histogram(
    codes: Array, term_table: Array, gains: Array, rows: Array, row_count: int, histogram: Array
) -> tuple[float, float]:
    for index in range(len(histogram)):
        histogram[index] = 0.0
    benefit, harm = 0.0, 0.0
    for position in range(row_count):
        row = rows[position]
        gain = gains[row]
        side, magnitude = 1 if gain < 0 else 0, abs(gain)
        benefit += max(gain, 0.0)
        harm += max(-gain, 0.0)
        for term in range(len(term_table)):
            histogram[2 * (term_table[term, START] + codes[row, term]) + side] += magnitude
    return benefit, harm


@compile_subroutine
def _find_slot(candidates: Array, beam_width: int, benefit: float, harm: float) -> int:
    """Return the candidate that covers the same states, if any, and otherwise the weakest."""
    weakest = 0
    for slot in range(beam_width):
        distance = abs(candidates[slot, _BENEFIT] - benefit) + abs(candidates[slot, _HARM] - harm)
        if candidates[slot, _PRIORITY] > 0 and distance <= 1e-9 * benefit:
            return slot
        if candidates[slot, _PRIORITY] < candidates[weakest, _PRIORITY]:
            weakest = slot
    return weakest


@compile_subroutine
def _write_conditions(
    target: Array, prefix: Array, depth: int, term: int, operator: int, code: int
) -> None:
    for index in range(depth):
        for field in range(3):
            target[index, field] = prefix[index, field]
    target[depth, 0], target[depth, 1], target[depth, 2] = term, operator, code


@compile_kernel
def find_owners(matches: Array, first: Array, second: Array) -> None:
    """Write each state's first and second matching rule; the rule count where there is none."""
    for row in range(len(first)):
        first[row] = second[row] = len(matches)
    for rule in range(len(matches) - 1, -1, -1):
        is_matched, index = matches[rule], np.int32(rule)
        for row in range(len(first)):
            previous = first[row]
            second[row] = previous if is_matched[row] else second[row]
            first[row] = index if is_matched[row] else previous
