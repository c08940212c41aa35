"""Run a user's agent one decision at a time. Sourcing runs its commands: use a child process."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rulepress._utils.exceptions import InputError
from rulepress.productions.elaborations import get_tested_attributes
from rulepress.productions.kernel import Soar
from rulepress.productions.parser import parse_productions
from rulepress.soar.user_agent.working_memory import Graph, Identifier, parse_working_memory

MAX_STACK_DEPTH = 30  # below the kernel's limit, at which it halts the agent
PRINT_DEPTH = 7
MAX_DISCOUNT = 0.999
_PREFERENCE = re.compile(r"(?m)^\s+([A-Z]\d+) .*\n\s+From (\S+)")


class Choice(NamedTuple):
    """A decision among several operators, of which some have a preference from an RL rule."""

    graph: Graph
    state: Identifier
    operators: list[Identifier]


class Step(NamedTuple):
    """The moment before a decision, or after the agent has halted."""

    stack: list[str]  # the states, from the top
    rewards: dict[str, float]  # by state, also for those removed since the last step
    has_halted: bool


class AgentSession:
    def __init__(self, path: Path, seed: int) -> None:
        self.soar = Soar()
        self.unresolved_impasse = ""  # the last one whose substates exceeded MAX_STACK_DEPTH
        self.source_file(path)
        self.soar.execute(f"decide set-random-seed {seed % (2**31 - 1) + 1}")
        self.discount = min(float(self.soar.execute("rl --get discount-rate")), MAX_DISCOUNT)
        for command in ("trace 0", "output agent-writes off", "soar stop-phase decision"):
            self.soar.execute(command)

    def source_file(self, path: Path) -> None:
        quoted = re.sub(r'["\\]', r"\\\g<0>", path.as_posix())
        message, has_succeeded = self.soar.try_execute(f'source "{quoted}"')
        if not has_succeeded:
            cause = " ".join(re.sub(r"(?m)^[*#]+", "", message).split())
            raise InputError(f"Soar could not source it: {cause[-500:]}")

    def freeze_rl_rules(self) -> tuple[int, set[str] | None]:
        """Stop learning. Return the RL rule count, and the attributes that they test, or None for any.

        Templates become ordinary rules, because they generate corrupt rules after `soar init`.
        """
        templates = parse_productions(self.soar.execute("print --template --full"))
        rules = parse_productions(self.soar.execute("print --rl --full")) + templates
        if not rules:
            raise InputError(
                "the agent has no RL rules or templates, which are productions whose only action "
                "is a numeric preference, as in (<s> ^operator <o> = 0)"
            )
        for command in ("rl --set learning off", "chunk never", "production excise --templates"):
            self.soar.execute(command)
        for template in templates:
            self.soar.execute(str(replace(template, flags=())))
        self.rl_rule_names = {rule.name for rule in rules}
        return len(rules), get_tested_attributes(rules)

    def remove_chunks(self) -> bool:
        """Stop chunking, and return whether there were chunks."""
        has_chunks = bool(self.soar.execute("print --chunks").strip())
        self.soar.execute("chunk never")
        self.soar.execute("production excise --chunks")
        return has_chunks

    def run_episode(
        self, max_decisions: int, watched_states: Container[str] = ()
    ) -> Iterator[Step]:
        """Restart the agent, and yield before each decision and when it halts.

        Rewards are read for the top state and for `watched_states`, which the caller may update.
        """
        self.soar.execute("soar init")
        self._reward_links: dict[str, str] = {}
        self.soar.execute("run 2 --phase")
        rewards: dict[str, float] = {}
        for _ in range(max_decisions + 1):
            trace = self.soar.execute("print --stack")
            stack = re.findall(r"==>S: (S\d+)", trace)
            if len(stack) > MAX_STACK_DEPTH:
                self.unresolved_impasse = re.findall(r"==>S: S\d+ \((.*)\)", trace)[0]
                return
            rewards |= self._read_rewards(
                [s for s in stack if s == stack[0] or s in watched_states]
            )
            yield Step(stack, rewards, self.soar.has_halted)
            if self.soar.has_halted:
                return
            rewards = {}
            if substates := [state for state in stack[1:] if state in watched_states]:
                for _ in self.soar.iter_elaborations():  # a last reward vanishes with its substate
                    rewards |= self._read_rewards(substates[-2:])
            else:
                self.soar.execute("run 1")

    def _read_rewards(self, states: list[str]) -> dict[str, float]:
        rewards = {}
        for state in states:
            with suppress(InputError, IndexError):  # the state has been removed
                if state not in self._reward_links:
                    text = self.soar.execute(f"print {state}")
                    self._reward_links[state] = re.findall(r"\^reward-link (\w+)", text)[0]
                link = self._reward_links[state]
                graph = parse_working_memory(
                    self.soar.execute(f"print --depth 2 --internal {link}")
                )
                rewards[state] = sum(
                    value
                    for reward in graph.get(Identifier(link), {}).get("reward", ())
                    for value in graph.get(reward, {}).get("value", ())
                    if isinstance(value, int | float)
                )
        return rewards

    def read_choice(self, state: str) -> Choice | None:
        """Return the pending decision in `state`, if it is a choice that RL rules take part in."""
        text = self.soar.try_execute(f"preferences {state} operator --names")[0]
        preferences, _, candidates = text.partition("selection probabilities:")
        numeric = preferences.partition("numeric indifferents:")[2]
        operators = dict.fromkeys(name for name, _ in _PREFERENCE.findall(candidates))
        sources = {
            rule.strip("|") for name, rule in _PREFERENCE.findall(numeric) if name in operators
        }
        if len(operators) < 2 or sources.isdisjoint(self.rl_rule_names):
            return None
        text = self.soar.execute(f"print --depth {PRINT_DEPTH} --internal {state}")
        graph = parse_working_memory(text)
        if "operator" in graph[Identifier(state)]:  # it is still being applied
            return None
        return Choice(graph, Identifier(state), list(map(Identifier, operators)))

    def select_operator(self, operator: Identifier) -> None:
        self.soar.execute(f"decide select {operator.name}")
