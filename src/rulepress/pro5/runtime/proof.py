"""The trace of a run, as text and as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rulepress._utils.exceptions import format_count
from rulepress._utils.parameters import format_parameter
from rulepress.pro5.language.methods import format_literal
from rulepress.pro5.language.printer import (
    format_argument,
    format_register,
    format_registers,
)
from rulepress.pro5.language.program import Program
from rulepress.pro5.language.terms import ANY, REGISTERS, SLOT_COUNT, Terms
from rulepress.pro5.runtime.steps import Step
from rulepress.relations.literals import Fact, Literal

MAX_SHOWN_STEPS = 40  # steps of a run that reached the limit
MAX_INDENT = 20


@dataclass(frozen=True, repr=False)
class Proof:
    """True if the goal was proved. `str` gives the steps and the outcome."""

    program: Program
    goal: Terms
    trace: tuple[Step, ...]
    max_steps: int
    facts: tuple[Fact, ...] = ()  # of the world, at the start

    def __bool__(self) -> bool:
        return self.proved

    def __repr__(self) -> str:
        return f"<{self.summary}>"

    def __str__(self) -> str:
        return "\n".join(self.format_lines())

    @property
    def proved(self) -> bool:
        return self.trace[-1].proved is not None

    @property
    def steps(self) -> int:
        return len(self.trace)

    @property
    def restarts(self) -> int:
        return sum(step.failed for step in self.trace)

    @property
    def moves(self) -> list[str]:
        """The actions executed in the environment."""
        return [_format_step_argument(step) for step in self.trace if step.action.verb == "do"]

    @property
    def conclusion(self) -> str | None:
        """The registers that the goal constrains, if they satisfy it."""
        if (registers := self.trace[-1].proved) is None:
            return None
        return ", ".join(
            format_register(register, registers[index * SLOT_COUNT : (index + 1) * SLOT_COUNT])
            for index, register in enumerate(REGISTERS)
            if set(self.goal[index * SLOT_COUNT : (index + 1) * SLOT_COUNT]) != {ANY}
        )

    @property
    def reached_limit(self) -> bool:
        last = self.trace[-1]
        return bool(last.depth) or last.action.verb not in ("return", "exit")

    @property
    def summary(self) -> str:
        counts = {"restart": self.restarts, "move": len(self.moves)}
        details = "".join(
            f", {format_count(count, noun)}" for noun, count in counts.items() if count
        )
        if self.proved:
            return f"Proved {self.conclusion} in {format_count(self.steps, 'step')}{details}."
        if not self.reached_limit:
            return f"Not proved: the program gave up after {format_count(self.steps, 'step')}{details}."
        depth = self.trace[-1].depth
        nested = f", with calls {depth:,} deep" if depth > MAX_INDENT else ""
        limit = format_count(self.max_steps, "step")
        return (
            f"Not proved: stopped at the step limit ({format_parameter('max_steps')}) "
            f"of {limit}{details}{nested}."
        )

    def format_lines(self) -> Iterator[str]:
        yield f"goal {format_registers(self.goal)}"
        shown = self._get_shown_steps()
        for number, step in enumerate(shown, 1):
            entry, indent = self._describe_step(step), "  " * min(step.depth, MAX_INDENT)
            text = f"{entry['action']} {entry['argument']}".rstrip()
            if step.failed:
                reason = "no rule matches; " if step.rule is None else ""
                text += f": {'nothing found; ' if entry['argument'] else reason}start again"
            elif entry["result"] not in (None, entry["argument"]):
                text += f" -> {entry['result']}"
            source = f"line {entry['line']}" if entry["line"] else ""
            yield f"{number:>4}  {source:<9} {indent}{text}"
        if len(shown) < self.steps:
            yield f"      ... and {format_count(self.steps - len(shown), 'more step')}"
        yield self.summary

    def to_json(self) -> dict[str, Any]:
        return {
            "proved": self.proved,
            "steps": self.steps,
            "max_steps": self.max_steps,
            "restarts": self.restarts,
            "goal": format_registers(self.goal),
            "conclusion": self.conclusion,
            "moves": self.moves,
            "trace": [self._describe_step(step) for step in self._get_shown_steps()],
        }

    def format_facts(self) -> list[str]:
        return [format_literal(Literal.from_fact(fact)) for fact in self.facts]

    def _get_shown_steps(self) -> tuple[Step, ...]:
        return self.trace[:MAX_SHOWN_STEPS] if self.reached_limit else self.trace

    def _describe_step(self, step: Step) -> dict[str, Any]:
        verb, register, _ = step.action
        return {
            "action": verb,
            "argument": _format_step_argument(step),
            "result": format_register(register, step.result) if step.result else None,
            "failed": step.failed,
            "depth": step.depth,
            "line": None if step.rule is None else self.program.rules[step.rule].line or None,
        }


def _format_step_argument(step: Step) -> str:
    if step.literal is None:
        return format_argument(step.action)
    return "" if step.action.verb == "return" else format_literal(step.literal)
