"""Constructed terms as register instructions, which a kernel can evaluate for one state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.nodes import Expression, Literal, Operation
from rulepress.expressions.operators import OPERATORS

OPCODES = ("*", "+", "-", "min", "max", "abs")
MULTIPLY, ADD, SUBTRACT, MINIMUM, MAXIMUM, ABSOLUTE = range(len(OPCODES))


class TermProgram(NamedTuple):
    instructions: Array  # [instruction, (opcode, left, right, result)], all but the first registers
    registers: Array  # initial values: the operands, the terms, then constants and temporaries

    def run(self, registers: Array) -> None:
        """Fill in `registers`, [register, state]."""
        for opcode, left, right, result in self.instructions.tolist():
            operands = (left,) if opcode == ABSOLUTE else (left, right)
            registers[result] = OPERATORS[OPCODES[opcode]].ufunc(*registers[operands, :])


def compile_terms(operands: Sequence[Expression], terms: Sequence[Expression]) -> TermProgram:
    indices = {node: index for index, node in enumerate((*operands, *terms))}
    instructions, is_ready = list[tuple[int, ...]](), set(operands)

    def emit(node: Expression) -> int:
        result = indices.setdefault(node, len(indices))
        if isinstance(node, Operation) and node not in is_ready:
            is_ready.add(node)
            is_negation = node.operator == "negate"
            opcode = SUBTRACT if is_negation else OPCODES.index(node.operator)
            left, *others = map(emit, (Literal(0),) * is_negation + node.operands)
            for right in others or [left]:
                instructions.append((opcode, left, right, result))
                left = result
        return result

    for term in terms:
        emit(term)
    registers = np.array([n.value if isinstance(n, Literal) else 0 for n in indices], np.float64)
    return TermProgram(np.array(instructions, np.int64).reshape(-1, 4), registers)
