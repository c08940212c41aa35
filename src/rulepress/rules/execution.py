"""Run a DecisionProgram on many states: with NumPy, or with compiled kernels for a large job."""

from functools import cached_property, reduce

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import Expression
from rulepress.rules import states
from rulepress.rules.matcher import find_first_matches, iter_chunks, pack_flags
from rulepress.rules.program import DecisionProgram
lazy from rulepress.rules.compiled import CompiledProgram

MIN_WORK_TO_LOAD_NUMBA = 30_000_000  # states times operations; a smaller job is faster without


class ProgramExecutor:
    def __init__(self, program: DecisionProgram) -> None:
        self.program, self._total_work = program, 0
        self._indices: dict[Expression, int] = {}
        self._branches = [
            [self._indices.setdefault(node, len(self._indices)) for node in branch.conditions]
            for branch in program.branches
        ]

    def map_branches(self, context: EvaluationContext, labels: Array) -> Array:
        """Return the label of each state's first matching branch; `labels[-1]` if there is none."""
        if self._should_compile(context.size):
            result = self._compiled.map_branches(context, labels)
            if result is not None:  # otherwise an input is invalid, and validation names it below
                return result
        return labels.take(np.concatenate(list(map(self._find_branches, iter_chunks(context)))))

    def _find_branches(self, context: EvaluationContext) -> Array:
        program, columns = self.program, dict(context.columns)
        if program.exceptions:
            outcomes = np.append(program.exceptions.outcome_indices, -1.0)
            columns[program.exception_name] = outcomes[program.exceptions.find_indices(context)]
        context = EvaluationContext(
            program.symbol_table, columns, context.texts, context.size, is_strict=False
        )
        conditions, bitsets = list(self._indices), dict[int, Array]()
        all_states = pack_flags(np.ones(context.size, np.bool_))

        def get_bitset(index: int) -> Array:
            if index not in bitsets:
                bitsets[index] = pack_flags(context.evaluate(conditions[index]))
            return bitsets[index]

        matches = (
            reduce(np.bitwise_and, map(get_bitset, indices)) if indices else all_states
            for indices in self._branches
        )
        return find_first_matches(matches, len(self._branches), context.size)

    def _should_compile(self, state_count: int) -> bool:
        """The work of all calls counts, so repeated batches amortize the import of Numba."""
        if state_count < states.MIN_COMPILED_STATES:
            return False
        self._total_work += state_count * (len(self._indices) + 5 * len(self.program.inputs))
        return self._total_work >= MIN_WORK_TO_LOAD_NUMBA

    @cached_property
    def _compiled(self) -> CompiledProgram:
        return CompiledProgram(self.program)
