"""Kernels that build an initial list greedily, by beam search for one conjunction at a time.

`bitsets_by_word[w, t]` is word `w` of test `t`'s bitset. In this layout one word of states is
counted against all tests in a vectorized loop, and empty words are skipped.
"""

from typing import NamedTuple

import numpy as np

from rulepress._utils.bitsets import popcount
from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array

GAIN, LOSS = 0, 1


class Beam(NamedTuple):
    """Scratch arrays. The first axis of the node arrays alternates between depths."""

    states: Array  # [side, node, GAIN or LOSS, word]: the states that a node matches
    literals: Array  # [side, node, position]
    counts: Array  # [GAIN or LOSS, test]
    children: Array  # [rank]: parent, literal, gained, lost
    scores: Array  # [rank]
    logs: Array  # logs[n] is log(n)


class BestRules(NamedTuple):
    """The best known rule for each action, kept between iterations."""

    literals: Array
    lengths: Array
    values: Array  # corrected states minus newly wrong ones
    ages: Array  # the number of rules added since this one was searched for


def create_beam(width: int, words: int, tests: int, max_length: int) -> Beam:
    return Beam(
        states=np.zeros((2, width, 2, words), np.int64),
        literals=np.zeros((2, width, max_length), np.int32),
        counts=np.zeros((2, tests), np.int64),
        children=np.zeros((width, 4), np.int64),
        scores=np.zeros(width),
        logs=np.log(np.maximum(np.arange(words * 64 + 1), 1)),
    )


@compile_subroutine
def _count_passing(bitsets_by_word: Array, states: Array, counts: Array) -> int:
    """Count the members of `states` that pass each test, and return the size of `states`."""
    for test in range(len(counts)):
        counts[test] = 0
    total = 0
    for word in range(len(states)):
        members = states[word]
        if members:
            total += popcount(members)
            test_words = bitsets_by_word[word]
            for test in range(len(counts)):
                counts[test] += popcount(test_words[test] & members)
    return total


@compile_subroutine
def _insert_child(
    beam: Beam, score: float, parent: int, literal: int, gained: int, lost: int
) -> None:
    """Insert a child in rank order, unless one with the same counts is present."""
    scores, children = beam.scores, beam.children
    for rank in range(len(scores)):
        if scores[rank] > 0 and children[rank, 2] == gained and children[rank, 3] == lost:
            return
    rank = len(scores) - 1
    while rank > 0 and scores[rank - 1] < score:
        scores[rank] = scores[rank - 1]
        for field in range(4):
            children[rank, field] = children[rank - 1, field]
        rank -= 1
    scores[rank] = score
    children[rank, 0], children[rank, 1] = parent, literal
    children[rank, 2], children[rank, 3] = gained, lost


@compile_subroutine
def _search_rule(
    bitsets_by_word: Array, beam: Beam, penalty: int, best_rules: BestRules, action: int
) -> None:
    """Improve the action's best rule: maximize gained states minus `penalty` times lost ones.

    Starts from the states in node 0 of side 0. Children are ranked by FOIL gain.
    """
    logs, last, nodes = beam.logs, len(beam.scores) - 1, 1
    for depth in range(beam.literals.shape[2]):
        side = depth & 1
        for rank in range(last + 1):
            beam.scores[rank] = 0.0
        for node in range(nodes):
            gain = _count_passing(bitsets_by_word, beam.states[side, node, GAIN], beam.counts[GAIN])
            if gain <= best_rules.values[action]:
                continue
            loss = _count_passing(bitsets_by_word, beam.states[side, node, LOSS], beam.counts[LOSS])
            if depth == 0 and gain - penalty * loss > best_rules.values[action]:
                best_rules.values[action], best_rules.lengths[action] = gain - penalty * loss, 0
            information = logs[gain + loss] - logs[gain]
            for literal in range(2 * bitsets_by_word.shape[1]):
                gained, lost = beam.counts[GAIN, literal >> 1], beam.counts[LOSS, literal >> 1]
                if literal & 1:
                    gained, lost = gain - gained, loss - lost
                if gained <= best_rules.values[action]:
                    continue
                if gained - penalty * lost > best_rules.values[action]:
                    best_rules.values[action] = gained - penalty * lost
                    best_rules.lengths[action] = depth + 1
                    for position in range(depth):
                        best_rules.literals[action, position] = beam.literals[side, node, position]
                    best_rules.literals[action, depth] = literal
                score = gained * (information + logs[gained] - logs[gained + lost]) + 1e-6
                if score > beam.scores[last] and 0 < lost < loss:
                    _insert_child(beam, score, node, literal, gained, lost)
        nodes = 0
        for rank in range(last + 1):
            if beam.scores[rank] == 0 or beam.children[rank, 2] <= best_rules.values[action]:
                continue
            parent, literal = beam.children[rank, 0], beam.children[rank, 1]
            for position in range(depth):
                beam.literals[1 - side, nodes, position] = beam.literals[side, parent, position]
            beam.literals[1 - side, nodes, depth] = literal
            for outcome in range(2):
                for word in range(len(bitsets_by_word)):
                    members = beam.states[side, parent, outcome, word]
                    if members:
                        members &= bitsets_by_word[word, literal >> 1] ^ -(literal & 1)
                    beam.states[1 - side, nodes, outcome, word] = members
            nodes += 1
        if nodes == 0:
            break


@compile_subroutine
def _match_word(
    bitsets_by_word: Array, word: int, members: int, best_rules: BestRules, action: int
) -> int:
    for literal in best_rules.literals[action, : best_rules.lengths[action]]:
        if not members:
            break
        members &= bitsets_by_word[word, literal >> 1] ^ -(literal & 1)
    return members


@compile_kernel
def add_rules(
    bitsets_by_word: Array,
    acceptable: Array,
    applicable: Array,
    wrong: Array,
    at_risk: Array,
    prepend: bool,
    beam: Beam,
    best_rules: BestRules,
    literals: Array,
    lengths: Array,
    actions: Array,
) -> int:
    """Fill `literals`, `lengths` and `actions` with rules that correct the `wrong` states.

    `at_risk` holds the states that a new rule could make wrong. An appended rule must make none
    wrong, and removes the states that it matches; a prepended rule must have a positive net gain.
    Updates both bitsets, and returns the number of rules found.
    """
    penalty = 1 if prepend else 64 * len(wrong)
    for rule in range(len(actions)):
        while True:
            action = int64(0)
            for other in range(len(acceptable)):
                if best_rules.values[other] > best_rules.values[action]:
                    action = other
            # Lazy evaluation: values mostly fall as rules are added, so update only the best.
            if best_rules.ages[action] == 0 and best_rules.values[action] > 0:
                break
            if best_rules.values[action] <= 0:
                for other in range(len(acceptable)):
                    if best_rules.ages[other] > best_rules.ages[action]:
                        action = other
                if best_rules.ages[action] == 0:
                    return rule
            value = 0
            for word in range(len(wrong)):
                gain = wrong[word] & acceptable[action, word]
                loss = at_risk[word] & applicable[action, word] & ~acceptable[action, word]
                beam.states[0, 0, GAIN, word], beam.states[0, 0, LOSS, word] = gain, loss
                matched = _match_word(bitsets_by_word, word, gain | loss, best_rules, action)
                value += popcount(matched & gain) - penalty * popcount(matched & loss)
            best_rules.values[action], best_rules.ages[action] = max(value, 0), 0
            _search_rule(bitsets_by_word, beam, penalty, best_rules, action)
        lengths[rule], actions[rule] = best_rules.lengths[action], action
        for position in range(lengths[rule]):
            literals[rule, position] = best_rules.literals[action, position]
        for word in range(len(wrong)):
            matched = (wrong[word] | at_risk[word]) & applicable[action, word]
            matched = _match_word(bitsets_by_word, word, matched, best_rules, action)
            corrected = matched & acceptable[action, word]
            wrong[word] = (wrong[word] | matched) ^ corrected
            at_risk[word] = (at_risk[word] & ~matched) | (corrected if prepend else 0)
        for other in range(len(acceptable)):
            best_rules.ages[other] += 1
    return len(actions)
