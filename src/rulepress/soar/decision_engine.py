"""The agent's productions in a running kernel: decisions and chunks."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from rulepress._utils.exceptions import InputError, prefix_errors
from rulepress.expressions.nodes import Constant
from rulepress.productions.kernel import Soar
from rulepress.productions.nodes import Production, iter_calls, iter_constants, iter_tests
from rulepress.productions.parser import parse_productions
from rulepress.rules.ruleset import RuleSet
from rulepress.soar.program import (
    EXCEPTION_ATTRIBUTE,
    IMPASSE_ATTRIBUTE,
    OFFSET_ATTRIBUTE,
    STEP_ATTRIBUTE,
    build_program,
)


class Decision(NamedTuple):
    action: int
    rule: int | None  # the deciding `best` rule, directly or through its chunk
    applied_worst_rules: list[int]  # `worst` rules that excluded an otherwise preferred action
    in_substate: bool


class DecisionEngine:
    def __init__(
        self, rules: RuleSet, *, chunking: bool, chunks: str = "", object_name: str | None = None
    ) -> None:
        self.program, cycles = build_program(rules, object_name)
        self.soar, self._step = Soar(), 0
        self._object_name, self._action_count = object_name, len(rules.actions)
        self.soar.execute(f"soar max-elaborations {cycles}")
        self.soar.execute(self.program)
        if chunking:
            self.soar.execute("chunk always")
            with prefix_errors("the stored chunks"):
                self._load_chunks(chunks)

    def close(self) -> None:
        self.soar.close()

    def _load_chunks(self, text: str) -> None:
        """Load stored chunks. The store is untrusted, so productions with calls are skipped.

        So is a chunk that tests an attribute which this program does not create.
        """
        chunks = parse_productions(text)
        known = _collect_program_constants(self.program) if chunks else set()
        for chunk in chunks:
            is_chunk = chunk.flags == (":chunk",) and not any(iter_calls(chunk.actions))
            if is_chunk and _collect_constants([chunk]) <= known:
                self.soar.execute(str(chunk))

    def decide(
        self,
        rows: Sequence[Mapping[str, Constant]],
        exception: int | None = None,
        impasse_cause: str | None = None,
    ) -> Decision | None:
        """Return the decision, or None at an unresolved impasse. `impasse_cause` forces one.

        `rows` has the inputs of the state, or of each object. `exception` is the state's memorized
        action, which overrides the rules; the kernel holds no other state's.
        """
        self._step += 1
        control = {
            STEP_ATTRIBUTE: self._step,
            EXCEPTION_ATTRIBUTE: exception,
            IMPASSE_ATTRIBUTE: impasse_cause,
        }
        inputs = {name: value for name, value in control.items() if value is not None}
        if self._object_name is None:
            self.soar.set_inputs({**rows[0], **inputs})
        else:
            self.soar.set_inputs(inputs)
            objects = [
                {**row, OFFSET_ATTRIBUTE: n * self._action_count} for n, row in enumerate(rows)
            ]
            self.soar.set_input_objects(self._object_name, objects)
        for in_substate in (False, True):
            output = self.soar.run_decision()
            if output.get("step") == [self._step]:
                move, deciding_rules, applied_worst_rules = (
                    [value for value in output.get(name, ()) if isinstance(value, int)]
                    for name in ("move", "by", "applied-worst")
                )
                return Decision(
                    move[0],
                    deciding_rules[0] if deciding_rules else None,
                    applied_worst_rules,
                    in_substate,
                )
        if not impasse_cause:  # rejecting all operators removes the tie's substate
            return self.decide(rows, None, "undecided")
        return None

    def get_chunked_rules(self) -> set[int]:
        """Return the indices of the `best` rules that appear in chunk names."""
        return set(map(int, re.findall(r"\*best\*(\d+)\*", self.soar.execute("print --chunks"))))

    def serialize_chunks(self) -> str:
        """Return the chunks as text, or "" if Soar's six-decimal printing could alter one."""
        program_constants = _collect_program_constants(self.program)
        try:
            chunks = parse_productions(self.soar.execute("print --chunks --full"))
        except InputError:
            return ""
        is_rounded = any(isinstance(c, float) and float(f"{c:.6f}") != c for c in program_constants)
        return (
            ""
            if is_rounded or not _collect_constants(chunks) <= program_constants
            else "\n".join(map(str, chunks))
        )


@lru_cache(maxsize=1)  # independent tasks load the same program
def _collect_program_constants(program: str) -> set[Constant]:
    return _collect_constants(parse_productions(program))


def _collect_constants(productions: list[Production]) -> set[Constant]:
    return {
        c for production in productions for c in iter_constants(iter_tests(production.conditions))
    }
