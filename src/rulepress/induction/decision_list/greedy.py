"""Build or extend a list greedily, on the states of one window."""

import numpy as np

from rulepress._utils.bitsets import pack_bits
from rulepress._utils.types import Array
from rulepress.induction.decision_list.beam import BestRules, add_rules, create_beam
from rulepress.induction.decision_list.encoding import MAX_RULE_LENGTH, EncodedRuleList
from rulepress.induction.decision_list.window import Window

RULES_PER_CALL = 128  # between progress reports and cancellation checks
MAX_SEARCH_DEPTH = 128


class GreedyBuilder:
    """Appends error-free rules (sequential covering), or prepends rules with a net gain.

    It stops at states that the window's conditions cannot separate.
    """

    def __init__(
        self, window: Window, bitsets_by_word: Array, beam_width: int, *, prepend: bool
    ) -> None:
        self.window, self.bitsets_by_word, self.beam_width, self.prepend = (
            window,
            bitsets_by_word,
            beam_width,
            prepend,
        )
        is_wrong = np.zeros(len(window.problem), np.bool_)
        is_wrong[window.rule_list.find_wrong_states(window.problem)] = True
        self.wrong = pack_bits(is_wrong)
        self.at_risk = window.all_states & ~self.wrong if prepend else self.wrong.copy()
        self.batches: list[EncodedRuleList] = []
        self.is_done = False
        self._allocate_beam(2 * MAX_RULE_LENGTH)  # most conditions of a long rule are pruned later

    def _allocate_beam(self, max_length: int) -> None:
        actions = len(self.window.acceptable)
        self.beam = create_beam(
            self.beam_width, len(self.wrong), len(self.window.tests), max_length
        )
        self.best_rules = BestRules(
            literals=np.zeros((actions, max_length), np.int32),
            lengths=np.zeros(actions, np.int32),
            values=np.full(actions, len(self.window.problem) + 1),
            ages=np.ones(actions, np.int64),
        )

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def add_rule_batch(self) -> None:
        max_length = self.best_rules.literals.shape[1]
        literals = np.zeros((RULES_PER_CALL, max_length), np.int32)
        lengths, actions = np.zeros((2, RULES_PER_CALL), np.int32)
        count = add_rules(
            self.bitsets_by_word,
            self.window.acceptable,
            self.window.applicable,
            self.wrong,
            self.at_risk,
            self.prepend,
            self.beam,
            self.best_rules,
            literals,
            lengths,
            actions,
        )
        self.batches.append(
            EncodedRuleList(self.window.tests, literals, lengths, actions).take(slice(count))
        )
        self.is_done = not self.wrong.any() or (
            count < RULES_PER_CALL and max_length >= MAX_SEARCH_DEPTH
        )
        if count < RULES_PER_CALL and not self.is_done:
            self._allocate_beam(2 * max_length)

    def get_rule_list(self) -> EncodedRuleList:
        added = EncodedRuleList.empty()
        for batch in self.batches:
            added = added.append(batch)
        initial = self.window.rule_list.take(slice(None))
        if self.prepend:
            return added.take(slice(None, None, -1)).append(initial)
        return initial.append(added)
