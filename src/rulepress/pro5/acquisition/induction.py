"""Induce the methods for a goal, by compressing its part of the value history."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulepress._utils import progress
from rulepress.induction.relational.compression import (
    TOLERANCE,
    ItemTable,
    Pattern,
    compress_values,
    group_randomly,
)
from rulepress.induction.relational.features import Feature, compute_feature_matrix, merge_features
from rulepress.pro5.acquisition.descriptions import count_support_features, propose_features
from rulepress.pro5.acquisition.history import Decision, ValueHistory
from rulepress.pro5.language.methods import Method, MethodStep
from rulepress.relations.literals import (
    EQUALS,
    NEAREST,
    REACHABLE,
    VIA,
    Literal,
    Signature,
    Variable,
    collect_variables,
    match_terms,
)
from rulepress.relations.query import Query
from rulepress.relations.routes import get_route_cost
from rulepress.relations.schemas import Schema
from rulepress.rl.rgoal.thought import Rollout

MAX_REFINEMENTS = 3
MAX_ENUMERATED_ANSWERS = 60
SAMPLED_ANSWER_COUNT = 4  # of a pattern's answers in one decision, evaluated in each refinement

type Policy = dict[Signature, tuple[Method, ...]]


@dataclass
class _SchemaItems:
    index: int
    schema: Schema
    conditions: list[Literal]  # common to all of its methods
    subgoals: list[Literal]  # those that optimal rollouts had to achieve, in order
    support_counts: Counter[Feature]
    features: dict[Feature, float]
    rows: dict[tuple[Decision, tuple[Any, ...]], Any]  # the feature vector of each item


class MethodInducer:
    def __init__(
        self, history: ValueHistory, decision_count: int, uses_goals: bool, without: Collection[str]
    ) -> None:
        self.history, self.model = history, history.model
        self._decision_count = decision_count  # for each goal signature
        self._uses_goals, self._without = uses_goals, without
        self._uses_values = "evaluation" not in without and "values" not in without
        # For each schema's goal and action, the frequent features that mention a route.
        self.route_features: dict[tuple[Literal, Literal], list[Feature]] = {}
        # Likewise, the subgoals that held at first but had to be achieved again.
        self.undone_subgoals: dict[tuple[Literal, Literal], set[Literal]] = defaultdict(set)

    def complete_policy(self, policy: Policy, goals: Iterable[Signature]) -> Policy:
        """Return the methods for `goals` and all of their subgoals, inducing the missing ones."""
        result: Policy = {}
        signatures = list(goals)
        for signature in signatures:
            if signature not in result:
                if (methods := policy.get(signature)) is None:
                    progress.set_status(f"Compressing the values for {signature[0]}")
                    for _ in range(2):  # the first half records calls for the second
                        self.history.sample_decisions(signature, self._decision_count // 2)
                    methods = self.induce_methods(signature)
                result[signature] = methods
                signatures += [goal.signature for method in methods for goal in method.subgoals]
        return result

    def induce_methods(self, signature: Signature) -> tuple[Method, ...]:
        """Alternate compression with the evaluation of options that its patterns would select."""
        decisions = self.history.decisions[signature]
        groups = self._create_groups(decisions)
        if "induction" in self._without:
            return self._memorize_items(decisions, groups)
        for group in groups:
            self._evaluate_answers(decisions, group, group.conditions)
        for refinement in range(MAX_REFINEMENTS + 1):
            tables = [self._create_table(decisions, group) for group in groups]
            patterns = self._compress_tables(tables)
            conditions = [self._get_conditions(groups[p.table_index], p, tables) for p in patterns]
            if refinement == MAX_REFINEMENTS:
                break
            remaining, count = decisions, sum(len(d.experiences) for d in decisions)
            for pattern, literals in zip(patterns, conditions, strict=True):
                remaining = self._evaluate_answers(remaining, groups[pattern.table_index], literals)
            if count == sum(len(decision.experiences) for decision in decisions):
                break
        return tuple(
            self._create_method(groups[pattern.table_index], literals, pattern.value)
            for pattern, literals in zip(patterns, conditions, strict=True)
        )

    def _compress_tables(self, tables: Sequence[ItemTable]) -> list[Pattern]:
        if not self._uses_values:
            tables = [table._replace(values=np.full(len(table.values), -1.0)) for table in tables]
        if "compression" in self._without:
            return group_randomly(tables, self.history.unit, self.history.random)
        return compress_values(tables, self.history.unit)

    def _create_groups(self, decisions: Sequence[Decision]) -> list[_SchemaItems]:
        """Return a group for each schema that is optimal in some decision."""
        examples = defaultdict(list)
        for decision in decisions:
            tolerance = TOLERANCE * self.history.unit if self._uses_values else math.inf
            rollouts = decision.get_optimal_rollouts(tolerance)
            min_count = min(len(set(rollout.called_subgoals)) for rollout in rollouts.values())
            for (index, arguments), rollout in rollouts.items():
                if len(set(rollout.called_subgoals)) <= min_count + 1:
                    examples[index].append((decision, arguments, rollout))
        return [self._create_group(index, examples[index]) for index in sorted(examples)]

    def _create_group(
        self, index: int, examples: Sequence[tuple[Decision, tuple[Any, ...], Rollout]]
    ) -> _SchemaItems:
        schema, called, undone = self.model.schemas[index], set(), set()
        for decision, arguments, rollout in examples if "deduction" not in self._without else ():
            call = decision.call
            option = call.task.get_options(call.goal)[index, arguments]
            for number, literals in enumerate(option.subgoals):
                if not all(call.state >> literal & 1 for literal in literals):
                    called.add(number)
                elif number in rollout.called_subgoals:
                    called.add(number)
                    undone.add(schema.subgoals[number])
        order = self.history.thought.subgoal_orders[index]
        subgoals = [schema.subgoals[number] for number in order if number in called]
        conditions = [*(g for g in schema.subgoals if g not in subgoals), *schema.static_conditions]
        counts = count_support_features(self.model, schema.variables, [e[1:] for e in examples])
        key = schema.goal, self.model.operators[schema.operator_index].action
        self.undone_subgoals[key] |= undone
        self.route_features[key] = [
            feature
            for feature, _ in counts.most_common()
            if len(feature) <= 2 and [lit.modality for lit in feature].count(REACHABLE) == 1
        ]
        return _SchemaItems(index, schema, conditions, subgoals, counts, {}, {})

    def _evaluate_answers(
        self, decisions: Sequence[Decision], group: _SchemaItems, conditions: Sequence[Literal]
    ) -> list[Decision]:
        """Evaluate a sample of the options that satisfy `conditions` in each decision.

        Returns the decisions in which there is none.
        """
        schema, random, unmatched = group.schema, self.history.random, []
        query = Query(conditions, collect_variables([schema.goal]), schema.variables)
        bound = collect_variables([schema.goal, *(c for c in conditions if c.positive)])
        for decision in decisions:
            if (head := match_terms(schema.goal.terms, decision.goal.terms)) is None:
                answers = []
            elif set(bound) >= set(schema.variables):
                answers = query.find(decision.state, list(head.values()), MAX_ENUMERATED_ANSWERS)
            else:
                options = decision.call.task.get_options(decision.call.goal)
                answers = [arguments for index, arguments in options if index == group.index]
            if any(condition.modality == NEAREST for condition in conditions):
                answers = answers[:SAMPLED_ANSWER_COUNT]
            for answer in random.sample(answers, min(len(answers), SAMPLED_ANSWER_COUNT)):
                self.history.evaluate_option(decision, (group.index, answer))
                experience = decision.experiences.get((group.index, answer))
                if experience and experience.rollout:
                    self.history.record_calls(experience.rollout.calls)
            if not any((group.index, answer) in decision.experiences for answer in answers):
                unmatched.append(decision)
        return unmatched

    def _create_table(self, decisions: Sequence[Decision], group: _SchemaItems) -> ItemTable:
        schema, variables = group.schema, group.schema.variables
        entries = {
            (decision, arguments): (number, value)
            for number, decision in enumerate(decisions)
            for (index, arguments), value in decision.compute_values().items()
            if index == group.index
        }
        if not group.features:
            group.features = propose_features(
                self.model, schema, group.support_counts, list(entries), self._uses_goals
            )
            for condition in group.conditions:
                group.features.pop((condition,), None)
        new_items = [item for item in entries if item not in group.rows]
        states = [(decision.state, arguments) for decision, arguments in new_items]
        # The first column tells whether the item satisfies the common conditions.
        columns = [tuple(group.conditions), *group.features]
        matrix = compute_feature_matrix(columns, variables, states)
        group.rows.update(zip(new_items, matrix, strict=True))
        items = [item for item in entries if group.rows[item][0]]
        bound = collect_variables([schema.goal, *filter(_binds_variables, group.conditions)])
        binders = [collect_variables(filter(_binds_variables, f)) for f in group.features]
        return ItemTable(
            np.array([group.rows[item][1:] for item in items], np.bool_).reshape(
                len(items), len(binders)
            ),
            np.array([entries[item][0] for item in items], np.intp),
            np.array([entries[item][1] for item in items], np.float64),
            np.array(list(group.features.values())),
            [np.array([v in names for names in binders]) for v in variables if v not in bound],
            [
                np.array([_get_distance(subgoal, variables, *item) for item in items])
                for subgoal in self._get_routed_subgoals(group)
            ],
        )

    def _get_routed_subgoals(self, group: _SchemaItems) -> list[Literal]:
        """Return the subgoals among whose bindings the one with the cheapest route may be taken."""
        goal = group.schema.goal
        return [
            subgoal
            for subgoal in group.subgoals
            if subgoal.signature in self.model.linked_signatures
            and subgoal.signature != goal.signature
            and not set(subgoal.variables) <= set(goal.variables)
        ]

    def _get_conditions(
        self, group: _SchemaItems, pattern: Pattern, tables: Sequence[ItemTable]
    ) -> list[Literal]:
        features, table = list(group.features), tables[pattern.table_index]
        selected = [features[index] for index in pattern.feature_indices]
        if pattern.distance_index is not None:
            routed = self._get_routed_subgoals(group)[pattern.distance_index]
            selected = [f for f in selected if f != (routed._replace(modality=REACHABLE),)]
            selected.append((routed._replace(modality=NEAREST),))
        # Routes are kept even where the training tasks are too simple to show their use.
        matches = table.features[:, list(pattern.feature_indices)].all(axis=1)
        successes = table.features[matches & np.isfinite(table.values)].all(axis=0)
        for index in np.flatnonzero(successes):
            literal = features[index][0]
            terms = literal.terms[len(literal.terms) // 2 * (literal.modality == VIA) :]
            subgoal = Literal(literal.predicate, terms)
            is_implied = any(c[:3] == subgoal[:3] or c.modality == VIA for f in selected for c in f)
            if len(features[index]) > 1 or subgoal not in group.subgoals or is_implied:
                continue
            is_informative = literal.modality == REACHABLE and not table.features[:, index].all()
            if literal.modality == VIA or is_informative:
                selected.append(features[index])
        merged = merge_features(selected, self.model.operators[group.schema[0]].variables)
        return list(dict.fromkeys([*merged, *group.conditions]))

    def _create_method(
        self, group: _SchemaItems, conditions: Sequence[Literal], value: float
    ) -> Method:
        schema = group.schema
        steps = [MethodStep("get", (subgoal,)) for subgoal in group.subgoals]
        if schema.late_conditions:
            steps.append(MethodStep("find", schema.late_conditions))
        steps.append(MethodStep("do", (self.model.operators[schema.operator_index].action,)))
        method = Method(schema.goal, tuple(conditions), tuple(steps), value)
        needed = [condition for condition in conditions if not self._is_vacuous(condition, method)]
        return replace(method, conditions=tuple(needed))

    def _is_vacuous(self, condition: Literal, method: Method) -> bool:
        """Return whether it only says that something has a position, as it had in all decisions."""
        assert method.goal is not None
        remaining = tuple(other for other in method.conditions if other != condition)
        others = collect_variables(replace(method, conditions=remaining).literals)
        inputs = collect_variables([method.goal])
        free = set(condition.variables) - set(inputs)
        is_position = not condition.modality and condition.signature in self.model.moving_signatures
        if not (is_position and free and free.isdisjoint(others)):
            return False
        query, decisions = Query([condition], inputs), self.history.decisions[method.goal.signature]
        heads = ((d, match_terms(method.goal.terms, d.goal.terms)) for d in decisions)
        return all(h is None or query.find(d.state, list(h.values())) for d, h in heads)

    def _memorize_items(
        self, decisions: Sequence[Decision], groups: Sequence[_SchemaItems]
    ) -> tuple[Method, ...]:
        """The ablation of induction: each optimal item becomes a method without variables."""
        methods, by_index = {}, {group.index: group for group in groups}
        for decision in decisions:
            for (index, arguments), rollout in decision.get_optimal_rollouts(0).items():
                if group := by_index.get(index):
                    method = self._create_method(group, group.conditions, -rollout.cost)
                    binding = dict(zip(group.schema.variables, arguments, strict=True))
                    methods[index, arguments] = method.substitute(binding)
        return tuple(methods.values())


def _get_distance(
    subgoal: Literal, variables: Sequence[Variable], decision: Decision, arguments: Sequence[Any]
) -> float:
    return get_route_cost(
        decision.state, subgoal.ground(dict(zip(variables, arguments, strict=True)))
    )


def _binds_variables(literal: Literal) -> bool:
    return literal.positive and literal.predicate != EQUALS
