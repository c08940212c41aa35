"""The machine: four registers, a goal with its stack, and two memories."""

import math
from collections.abc import Iterator
from functools import lru_cache
from random import Random

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter, validate_number
from rulepress.pro5.language.methods import Method
from rulepress.pro5.language.program import Program
from rulepress.pro5.language.terms import (
    ANY_PATTERN,
    FAILED,
    NOT,
    REGISTERS,
    SLOT_COUNT,
    Action,
    Rule,
    Term,
    Terms,
    Variable,
    Wildcard,
    replace_register,
)
from rulepress.pro5.runtime import primitives
from rulepress.pro5.runtime.matching import (
    Bindings,
    Matcher,
    get_constraints,
    satisfies_constraints,
)
from rulepress.pro5.runtime.memory import Memory
from rulepress.pro5.runtime.method_runner import MethodRunner
from rulepress.pro5.runtime.steps import DEFAULT_REWARD, FAIL, RETURN, Step
from rulepress.pro5.runtime.world import World

EMPTY_REGISTERS: Terms = (0,) * len(ANY_PATTERN)


class Machine:
    """Runs one program any number of times. A learner may change `values` between episodes."""

    def __init__(self, program: Program, world: World | None = None, beta: float = 1.0) -> None:
        self.program, self.world, self.beta = program, world, validate_number("beta", beta, 0)
        self.values = [rule.value for rule in program.rules]
        self._rules = {i: rule for i, rule in enumerate(program.rules) if isinstance(rule, Rule)}
        self._matcher = Matcher(program.rules)
        self._runner = MethodRunner(program) if len(self._rules) < len(program) else None
        self._semantic = Memory(fact.terms for fact in program.facts)
        for rule in program.rules if world is None else ():
            verb = "a method" if isinstance(rule, Method) else rule.action.verb
            if verb in ("look", "do", "a method"):
                raise self._create_error(
                    rule, f"{verb} needs a world; name one with {format_parameter('env')}"
                )

    def run_episode(self, outermost: Terms, random: Random) -> Iterator[Step]:
        """Yield steps until the outermost goal is left, which may be never."""
        episodic, calls, runner, has_restarted = Memory(), list[Action](), self._runner, False
        first = outermost, get_constraints(outermost)
        registers = self._create_registers(outermost, random)
        failed_looks = set[tuple[int, Terms]]()  # since the last random choice or world action
        if runner:
            runner.sort_methods(self.values)
        while True:
            goal, constraints = _get_called_goal(calls[-1]) if calls else first
            depth, index, action = len(calls), None, RETURN
            if not satisfies_constraints(registers, constraints):
                literal = primitives.convert_goal_to_literal(goal) if runner else None
                if not (runner and self.world and literal and runner.has_methods(literal)):
                    index, action, is_tied = self._select_rule(registers + goal, random)
                    if failed_looks and (is_tied or self._is_nondeterministic(action)):
                        failed_looks.clear()
                elif (
                    yield from runner.achieve_goal(
                        self.world, literal, random, has_restarted, depth
                    )
                ):
                    registers = replace_register("a", goal[:SLOT_COUNT], registers)
                    episodic.add(goal[:SLOT_COUNT])
                    failed_looks.clear()
                else:
                    action = FAIL
            verb = action.verb
            if (result := self._execute_action(action, goal, episodic, random)) is not None:
                result = _clear_wildcards(result)
                registers = replace_register(action.register, result, registers)
                if action.register == "a":
                    episodic.add(result)
            failed = verb == "fail" or (verb == "recall" and result is None)
            if verb == "look" and registers[0] == FAILED:
                # The same configuration, reached deterministically, would recur indefinitely.
                configuration = depth, registers + goal
                failed = configuration in failed_looks
                failed_looks.add(configuration)
            if failed:
                registers, calls = self._create_registers(outermost, random), []
                failed_looks, has_restarted = set(), True
            elif verb == "call":
                calls.append(action)
            elif verb in ("return", "exit"):
                if not calls:
                    proved = registers if satisfies_constraints(registers, constraints) else None
                    yield Step(action, index, depth, result, proved=proved)
                    return
                calls.pop()
                if failed_looks:
                    failed_looks = {entry for entry in failed_looks if entry[0] < depth}
            reward = self.world.last_reward if verb == "do" and self.world else DEFAULT_REWARD
            yield Step(action, index, depth, result, failed, None, reward)

    def _execute_action(
        self, action: Action, goal: Terms, episodic: Memory, random: Random
    ) -> Terms | None:
        """Return what the action writes in its register."""
        verb, _, terms = action
        if verb in ("set", "exit"):
            return terms
        if verb == "recall":
            answers = episodic.find_answers(terms) + self._semantic.find_answers(terms)
            return random.choice(list(dict.fromkeys(answers))) if answers else None
        if verb == "look" and self.world:
            return primitives.execute_look(self.world, terms, random)
        if verb == "do" and self.world:
            return primitives.execute_do(self.world, terms, goal, random)
        return None

    def _create_registers(self, goal: Terms, random: Random) -> Terms:
        if report := self.world and primitives.observe_goal(self.world, goal, random):
            return replace_register("a", _clear_wildcards(report), EMPTY_REGISTERS)
        return EMPTY_REGISTERS

    def _select_rule(self, terms: Terms, random: Random) -> tuple[int | None, Action, bool]:
        """Return the rule's index and action, and whether it was drawn among several."""
        matches = self._matcher.find_most_specific(terms)
        if not matches:
            return None, FAIL, False
        index, bindings = matches[0]
        if len(matches) > 1:
            values = [self.values[index] for index, _ in matches]
            best = max(values)
            weights = [math.exp(self.beta * (value - best)) for value in values]
            index, bindings = random.choices(matches, weights)[0]
        return index, self._bind_action(self._rules[index], bindings), len(matches) > 1

    def _is_nondeterministic(self, action: Action) -> bool:
        if action.verb == "look" and self.world and action.terms[1] != NOT:
            return primitives.count_answers(self.world, action.terms) > 1
        return action.verb in ("do", "recall")

    def _bind_action(self, rule: Rule, bindings: Bindings) -> Action:
        verb, register, terms = rule.action
        if Variable not in map(type, terms):
            return rule.action
        try:
            bound = [bindings[term] if type(term) is Variable else term for term in terms]
        except KeyError as error:
            raise self._create_error(
                rule,
                f"the variable {quote_value(error.args[0].name)} met only __ in the goal, so the "
                "action has no value for it; ask with PLS in place of __",
            ) from None
        return Action(verb, register, tuple(bound))

    def _create_error(self, rule: Rule | Method, message: str) -> InputError:
        line = f"line {rule.line}: " if rule.line else ""
        return InputError(f"{self.program.source}: {line}{message}")


@lru_cache(maxsize=4096)
def _get_called_goal(call: Action) -> tuple[Terms, list[tuple[int, Term]]]:
    start = REGISTERS.index(call.register) * SLOT_COUNT
    return replace_register(call.register, call.terms), get_constraints(call.terms, start)


def _clear_wildcards(terms: Terms) -> Terms:
    """Replace wildcards by 0 (unknown), which does not match PLS."""
    if Wildcard not in map(type, terms):
        return terms
    return tuple(0 if type(term) is Wildcard else term for term in terms)
