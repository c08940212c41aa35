"""Evaluate the agent's rules outside the kernel, to compare them with experience.

They are preference rules in priority order. The first `best` rule that matches a legal action
decides, unless an earlier `worst` rule matches that action too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.features import States
from rulepress.expressions.nodes import (
    CandidateAction,
    Constant,
    Expression,
    Literal,
    Lookup,
    Name,
    iter_names,
    iter_nodes,
    make_conjunction,
    make_operation,
)
from rulepress.productions.interpreter import Interpreter
from rulepress.rules.derived_features import encode_working_memory, format_feature_name
from rulepress.rules.rule import Preference, Rule
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.selectors.first import FirstMatchSelector

MAX_CACHED_STATES = 100_000  # states whose derived features are cached
GUIDING_SHARE = 0.3  # of the `best` rules


def get_preference_kind(rule: Rule) -> str:
    assert isinstance(rule.conclusion, Preference)
    return rule.conclusion.kind


class PreferencePolicy:
    def __init__(
        self,
        rules: RuleSet,
        interpreter: Interpreter | None = None,
        heuristics: Sequence[Rule] = (),
    ) -> None:
        self.rules, self.interpreter, self.heuristics = rules, interpreter, heuristics
        self.worst = [rule for rule in rules.rules if get_preference_kind(rule) == "worst"]
        self.inputs = [feature for feature in rules.features if feature.name in rules.used_names]
        self._avoided_cache: dict[tuple[Constant, ...], bool] = {}
        self._derived_cache: dict[tuple[Constant, ...], dict[str, list[Constant]]] = {}

    def compute_inputs(self, state: Mapping[str, Constant]) -> dict[str, Constant]:
        """Return the features that the rules use, deriving those that `state` lacks."""
        return {
            f.name: state[f.name]
            if f.name in state
            else encode_working_memory(
                self._derive_features(state).get(f.name, ()), as_number=not f.categories
            )
            for f in self.inputs
        }

    def _derive_features(self, state: Mapping[str, Constant]) -> dict[str, list[Constant]]:
        assert self.interpreter is not None
        cache_key = tuple(state[name] for name in self.interpreter.inputs.values())
        if cache_key not in self._derived_cache:
            if len(self._derived_cache) == MAX_CACHED_STATES:
                self._derived_cache.clear()
            (derived,) = self.interpreter.derive_values([state])
            self._derived_cache[cache_key] = {
                format_feature_name(*owner_and_attribute): values
                for owner_and_attribute, values in derived.items()
            }
        return self._derived_cache[cache_key]

    def is_avoided(self, state: Mapping[str, Constant], action: int) -> bool:
        """Return whether a `worst` rule matches `action` in `state`."""
        cache_key = action, *(state[name] for name in self.tested_features[action] if name in state)
        if cache_key not in self._avoided_cache:
            context = self.rules.bind_states(self.compute_inputs(state) or [{}]).with_action(action)
            self._avoided_cache[cache_key] = any(
                action in self.rules.selector.get_subject_indices(rule)
                and context.evaluate(_make_rule_body(rule))[0]
                for rule in self.worst
            )
        return self._avoided_cache[cache_key]

    @cached_property
    def heuristic_guide(self) -> PreferencePolicy | None:
        """The guide of the `best` heuristics that experience has not removed from the rules."""
        bodies = {
            rule.conditions for rule in self.heuristics if get_preference_kind(rule) == "best"
        }
        return self._create_guide([rule for rule in self.rules.rules if rule.conditions in bodies])

    @cached_property
    def ranking_guide(self) -> PreferencePolicy | None:
        """The guide of the first `best` rules. Later ones match almost every action."""
        best = [rule for rule in self.rules.rules if get_preference_kind(rule) == "best"]
        rules = [
            rule
            for rule in best[: ceil(GUIDING_SHARE * len(best))]
            if rule.subject == CandidateAction()
        ]
        return self._create_guide(rules)

    def _create_guide(self, rules: Sequence[Rule]) -> PreferencePolicy | None:
        """Return the policy that also avoids what none of `rules` matches, to explore that last."""
        if not rules:
            return None
        conditions = tuple(make_operation("not", _make_rule_body(rule)) for rule in rules)
        exclusion = Rule(conditions, Preference("worst", CandidateAction()))
        return PreferencePolicy(
            replace(self.rules, rules=(*self.worst, exclusion)), self.interpreter
        )

    @cached_property
    def tested_features(self) -> list[list[str]]:
        """For each action, the features on which `is_avoided` can depend."""
        return [
            sorted(self._find_tested_features(action)) for action in range(len(self.rules.actions))
        ]

    def _find_tested_features(self, action: int) -> set[str]:
        expressions = [condition for rule in self.worst for condition in rule.conditions]
        needed = self.rules.symbol_table.find_dependencies(expressions)
        expressions += [body for name, body in self.rules.definitions.items() if name in needed]
        names = set(() if self.interpreter is None else self.interpreter.inputs.values())
        for node in (node for expression in expressions for node in iter_nodes(expression)):
            if isinstance(node, Lookup) and node.index == CandidateAction():
                names.add(node.members[action])
            elif isinstance(node, Lookup | Name):
                names.update(iter_names(node))
        return names

    def select_actions(self, states: States, groups: Array | None = None) -> Array:
        """Return the selected action's index for each row, or -1 at an impasse.

        Of the rows with one number in `groups`, only the first with the earliest rule has an action.
        """
        first, last_rule = self._first_match_selector, len(self.decision_list) - 1
        outcomes = [
            (branch.outcome, branch.rule_index)
            if 0 <= branch.rule_index < last_rule
            else (-1, last_rule)
            for branch in first.program.branches
        ]
        branches = first.find_branches(self.decision_list.bind_states(states))
        actions, rule_indices = np.array([*outcomes, (-1, last_rule)])[branches].T
        if groups is not None:
            order = np.lexsort((rule_indices, groups))
            actions[order[1:][groups[order[1:]] == groups[order[:-1]]]] = -1
        return actions

    @cached_property
    def _first_match_selector(self) -> FirstMatchSelector:
        return FirstMatchSelector(self.decision_list)

    @cached_property
    def decision_list(self) -> RuleSet:
        """An equivalent decision list, whose `else` rule represents an impasse."""
        definitions, rules, guards = dict(self.rules.definitions), list[Rule](), list[Expression]()
        names, pending = self._generate_unused_names(), list[Expression]()
        for rule in self.rules.rules:
            if get_preference_kind(rule) == "worst":
                action_test = (
                    ()
                    if rule.subject == CandidateAction()
                    else (_make_action_test(rule, self.rules),)
                )
                pending.append(make_conjunction((*action_test, *rule.conditions) or (_ALWAYS,)))
            elif get_preference_kind(rule) == "best":
                if pending:
                    name = next(names)
                    definitions[name] = (
                        make_operation("or", *pending) if pending[1:] else pending[0]
                    )
                    guards, pending = [*guards, make_operation("not", Name(name))], []
                conditions = (*guards, *rule.conditions) or (_ALWAYS,)
                rules.append(Rule(conditions, rule.subject, rule.note))
        rules.append(Rule((), CandidateAction(), "the agent would learn here"))
        ordered_rules = replace(
            self.rules, rules=tuple(rules), select="first", definitions=definitions
        )
        return ordered_rules.attach_definitions(ordered_rules.symbol_table)

    def to_readable_list(self) -> RuleSet:
        """Return `decision_list`, without the impasse if the rule before it always decides."""
        *rules, impasse = self.decision_list.rules
        if self.rules.legal is None and rules and rules[-1].conditions == (_ALWAYS,):
            impasse = replace(rules.pop(), conditions=())
        return replace(self.decision_list, rules=(*rules, impasse))

    def _generate_unused_names(self) -> Iterator[str]:
        names = (
            f"avoided{index or ''}"
            for index in range(len(self.rules) + len(self.rules.symbol_table.types) + 1)
        )
        return (name for name in names if name not in self.rules.symbol_table.types)


_ALWAYS = make_operation("==", Literal(0), Literal(0))


def _make_rule_body(rule: Rule) -> Expression:
    return make_conjunction(rule.conditions or (_ALWAYS,))


def _make_action_test(rule: Rule, rules: RuleSet) -> Expression:
    assert isinstance(rule.subject, int | float | str)
    is_text = any(isinstance(action, str) for action in rules.actions)
    return make_operation(
        "==", CandidateAction(), Literal(str(rule.subject) if is_text else rule.subject)
    )
