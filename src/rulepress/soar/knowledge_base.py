"""The agent's knowledge of one domain: definitions, experience, and the rules mined from them."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from functools import cache
from hashlib import sha256
from typing import Self

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, format_list, prefix_errors
from rulepress.api.knowledge import apply_knowledge
from rulepress.data.features import Feature, States
from rulepress.expressions.nodes import iter_names
from rulepress.expressions.parser import parse_expression
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.productions.interpreter import Interpreter
from rulepress.rules.derived_features import (
    add_derived_features,
    add_operator_features,
    format_feature_name,
)
from rulepress.rules.knowledge import Knowledge
from rulepress.rules.rule import Rule
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import build_symbol_table
from rulepress.soar.experience import TaskExperience, concatenate_states, number_groups
from rulepress.soar.mining import (
    create_heuristic_rules,
    insert_heuristics,
    mine_rules,
    sample_experience,
)
from rulepress.soar.policy import PreferencePolicy
from rulepress.soar.task import Domain
from rulepress.store.agent_state import AgentState
from rulepress.store.store import parse_knowledge

# With more rows than this, mining waits until they double, or until the run ends. Meanwhile the
# memorized states solve the tasks.
EAGER_MINING_ROWS = 100


class KnowledgeBase:
    def __init__(self, domain: Domain, agent_state: AgentState) -> None:
        self.domain, self.source = domain, agent_state.source
        self.knowledge_lines = agent_state.knowledge
        self.serialized_experiences = dict(agent_state.experiences)
        self.knowledge = parse_knowledge(agent_state.knowledge, agent_state.source)
        self.error_counts, self.new_error_counts = Counter(agent_state.error_counts), Counter[str]()
        self.new_tasks: set[str] = set()
        self.unmined_row_count = 0
        self.is_disposable = False  # nothing is kept after this task, so nothing is mined
        self._deserialize = cache(TaskExperience.from_bytes)  # cache shared with forks
        self._experiences: dict[str, TaskExperience | None] = {}
        self._exceptions: dict[str, dict[int, int]] = {}
        self.interpreter, self.has_warned = None, False
        self.heuristics = create_heuristic_rules(self.knowledge.productions.values())
        if productions := self.knowledge.productions.values():
            names = [feature.name for feature in domain.features]
            self.interpreter = Interpreter(productions, names, domain.actions)
        if agent_state.rules is not None and agent_state.fingerprint == self.fingerprint:
            self.set_rules(agent_state.rules, agent_state.uses, agent_state.chunks)
        else:
            self.mine_rules()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.interpreter is not None:
            self.interpreter.close()

    @property
    def fingerprint(self) -> str:
        """A hash of the mining inputs. Stored rules are mined again when it changes."""
        digest = sha256(
            repr(
                [sorted(self.knowledge_lines.items()), [f.name for f in self.domain.features]]
            ).encode()
        )
        for task in sorted(self.serialized_experiences):
            digest.update(self.serialized_experiences[task])
        return digest.hexdigest()

    def to_agent_state(self) -> AgentState:
        rules = replace(self.policy.rules)  # a copy without caches, which cannot be pickled
        return AgentState(
            self.source,
            self.knowledge_lines,
            self.serialized_experiences,
            self.error_counts,
            rules,
            self.uses,
            "" if self.unmined_row_count else self.fingerprint,
            self.chunks,
        )

    def fork(self) -> KnowledgeBase:
        """Return a copy whose learning does not affect this instance."""
        other = copy(self)
        other.is_disposable = True
        for name, value in vars(self).items():
            if isinstance(value, dict | list | set):
                setattr(other, name, value.copy())
        return other

    def adapt_rules(self, rules: RuleSet) -> RuleSet:
        """Validate external rules and apply this domain's legality condition to them."""
        domain = self.domain
        if rules.select != "preference" or rules.actions != domain.actions:
            raise InputError(
                f"the agent takes preference rules with the actions {format_list(domain.actions)}"
            )
        domain_features = {feature.name for feature in domain.features}
        missing = [
            f.name
            for f in rules.features
            if f.name in rules.used_names and f.name not in domain_features
        ]
        if missing and self.interpreter is None:
            raise InputError(
                f"the rules need {format_list(missing)}, which {domain.name} does not provide"
            )
        features = tuple({f.name: f for f in (*domain.features, *rules.features)}.values())
        base_symbols = build_symbol_table(features, domain.actions)
        symbol_table = replace(
            base_symbols, definitions=rules.definitions, attributes=rules.attributes
        )
        return self._build_ruleset(features, symbol_table, list(rules.rules))

    def set_rules(self, rules: RuleSet, uses: Sequence[int] = (), chunks: str = "") -> None:
        self.policy = PreferencePolicy(rules, self.interpreter, self.heuristics)
        self.chunks = chunks
        self.uses = list(uses) or [0] * len(rules)
        self._exceptions.clear()

    def count_uses(self, *rules: int | None) -> None:
        for index in rules:
            if index is not None:
                self.uses[index] += 1

    def get_experience(self, task: str) -> TaskExperience | None:
        """Return the task's experience, or None if it is absent or has other features or
        actions.
        """
        if task not in self._experiences and task in self.serialized_experiences:
            with prefix_errors(self.source):
                experience = self._deserialize(self.serialized_experiences[task])
            is_compatible = list(experience.features) == [
                feature.name for feature in self.domain.features
            ]
            is_compatible = is_compatible and experience.legal.shape[1] == len(self.domain.actions)
            self._experiences[task] = experience if is_compatible else None
        return self._experiences.get(task)

    def add_experience(
        self,
        task: str,
        experience: TaskExperience,
        failed_rule_index: int | None,
    ) -> None:
        if failed_rule_index is not None:
            rules = self.policy.rules
            line = rules.selector.format_rule(rules.rules[failed_rule_index])
            self.error_counts[line] += 1
            self.new_error_counts[line] += 1
        previous = self.get_experience(task)
        self._experiences[task] = experience
        self._exceptions.pop(task, None)
        if self.is_disposable:
            return
        self.serialized_experiences[task] = bytes(experience)
        self.new_tasks.add(task)
        self.unmined_row_count += max(1, len(experience) - len(previous or ()))
        row_count = sum(map(len, self.iter_experiences()))
        if row_count <= EAGER_MINING_ROWS or 2 * self.unmined_row_count >= row_count:
            self.mine_rules()

    def iter_experiences(self) -> Iterator[TaskExperience]:
        yield from filter(None, map(self.get_experience, sorted(self.serialized_experiences)))

    def get_exceptions(self, task: str) -> dict[int, int]:
        """Map state hash to action, for the states in which the rules contradict experience."""
        if (experience := self.get_experience(task)) and task not in self._exceptions:
            groups, allowed = number_groups(experience.keys), experience.allowed
            is_constrained = allowed.any(axis=1)
            rows = np.flatnonzero(np.bincount(groups, is_constrained)[groups])
            if len(rows):
                states = concatenate_states(
                    [{n: cells[rows] for n, cells in experience.features.items()}]
                )
                chosen = self.policy.select_actions(self._add_rule_inputs(states), groups[rows])
                correct_groups = groups[rows[(chosen >= 0) & allowed[rows, chosen]]]
                rows = np.flatnonzero(is_constrained & ~np.isin(groups, correct_groups))
            object_indices = rows - np.searchsorted(groups, groups[rows])
            actions = object_indices * allowed.shape[1] + allowed[rows].argmax(axis=1)
            self._exceptions[task] = dict(
                zip(experience.keys[rows].tolist(), actions.tolist(), strict=True)
            )
        return self._exceptions.get(task, {})

    def _add_rule_inputs(self, states: States) -> States:
        if all(feature.name in states.names for feature in self.policy.inputs):
            return states
        rows = [self.policy.compute_inputs(states.get_row(index)) for index in range(len(states))]
        return concatenate_states(
            [{name: np.array([row[name] for row in rows]) for name in rows[0]}]
        )

    def mine_rules(self) -> None:
        """Mine the rules from all experience, using the definitions and derived features."""
        self.unmined_row_count = 0
        if not (experiences := list(self.iter_experiences())):
            features = self.domain.features + self._list_missing_heuristic_features(())
            symbol_table = build_symbol_table(features, self.domain.actions)
            symbol_table = add_operator_features(symbol_table, self.knowledge.productions.values())
            self.set_rules(self._build_ruleset(features, symbol_table, self.heuristics))
            return
        progress.set_status("Mining rules")
        experience = sample_experience(self.domain, experiences)
        states, symbol_table = self._apply_knowledge(concatenate_states([experience.features]))
        line = self._build_ruleset(states.features, symbol_table, None).selector.format_rule
        rules, symbol_table = mine_rules(
            self.domain,
            experience,
            states,
            symbol_table,
            lambda rule: self.error_counts[line(rule)] if self.error_counts else 0,
            {name for part in experiences for name in part.find_changing_features()},
        )
        if self.heuristics:
            rules = insert_heuristics(self.heuristics, rules, experience, states, symbol_table)
        self.set_rules(self._build_ruleset(states.features, symbol_table, rules))

    def _list_missing_heuristic_features(self, present: Container[str]) -> tuple[Feature, ...]:
        names = (
            format_feature_name(action, attribute)
            for rule in self.heuristics
            for attribute in iter_names(rule.conditions[0])
            for action in range(len(self.domain.actions))
        )
        return tuple(Feature(name, "int") for name in names if name not in present)

    def _apply_knowledge(self, states: States) -> tuple[States, SymbolTable]:
        """Add derived features and definitions. Warnings are emitted on the first call only."""
        with progress.suppress_messages() if self.has_warned else nullcontext():
            self.has_warned = True
            if self.interpreter is not None:
                states = add_derived_features(states, self.interpreter)
                for feature in self._list_missing_heuristic_features(
                    states.names
                ):  # it never fires here
                    zeros = concatenate_states([{feature.name: np.zeros(len(states), np.int64)}])
                    states = States(
                        states.features + zeros.features,
                        states.levels + zeros.levels,
                        states.codes + zeros.codes,
                    )
            base_symbols = build_symbol_table(states.features, self.domain.actions)
            return states, apply_knowledge(base_symbols, Knowledge(), self.knowledge)

    def _build_ruleset(
        self,
        features: tuple[Feature, ...],
        symbol_table: SymbolTable,
        mined_rules: list[Rule] | None,
    ) -> RuleSet:
        """Build a RuleSet with only the names in use, or with all names if `mined_rules` is
        None.
        """
        legality = self.domain.legality
        rules = RuleSet(
            features, self.domain.actions, tuple(mined_rules or ()), "preference",
            dict(symbol_table.definitions), dict(symbol_table.attributes),
            None if legality is None else symbol_table.check_condition(parse_expression(legality)),
        )  # fmt: skip
        if mined_rules is None:
            return rules
        rules = rules.attach_definitions(symbol_table)
        if self.domain.mines_raw_features:
            return rules
        return replace(rules, features=tuple(f for f in features if f.name in rules.used_names))
