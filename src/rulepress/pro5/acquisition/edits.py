"""The changes to a strategy that practice tries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import numpy as np

from rulepress.induction.relational.features import Feature, compute_feature_matrix, merge_features
from rulepress.pro5.acquisition.descriptions import collect_local_literals, count_support_features
from rulepress.pro5.acquisition.induction import MethodInducer
from rulepress.pro5.acquisition.strategy import GoalCondition, Strategy, create_goal_literal
from rulepress.pro5.language.methods import Method, MethodStep
from rulepress.relations.literals import (
    NEAREST,
    PENDING,
    REACHABLE,
    TYPE,
    WILDCARD,
    Literal,
    Signature,
    Variable,
    collect_variables,
    mark_goal,
)
from rulepress.relations.schemas import ActionModel, iter_moves

type Edit = Callable[[Strategy], Strategy]

MAX_VALUE_PREFERENCES = 6  # for each goal signature
MAX_ROUTE_FEATURES = 3


def propose_goal_edits(inducer: MethodInducer, signatures: Sequence[Signature]) -> Iterator[Edit]:
    """Yield changes to the order in which the goals of a task are pursued."""
    for signature in signatures:
        if len(signatures) > 1:
            yield partial(_move_goals, signature=signature, is_first=True)
            yield partial(_move_goals, signature=signature, is_first=False)
        for feature in _propose_preferences(inducer, signature):
            yield partial(_prefer_goals, conditions=[GoalCondition(signature, feature)])
        for chain in _propose_chains(inducer, signature):
            yield partial(_prefer_goals, conditions=[GoalCondition(signature, f) for f in chain])
        for variable, other in product(create_goal_literal(signature).terms, signatures):
            for literal in _iter_sharing_goals(other, variable):
                # A goal must not wait for itself.
                if other != signature or variable not in _get_own_terms(literal, signature):
                    deferral = GoalCondition(signature, (mark_goal(literal, PENDING).negate(),))
                    yield partial(_defer_goals, precedence=deferral)


def propose_reflex_edits(model: ActionModel, signatures: Sequence[Signature]) -> Iterator[Edit]:
    """Yield reflexes: an operator applied whenever possible, or whenever it concerns a goal.

    `signatures` are those of the goals that a reflex may refer to.
    """
    preparations = []
    for operator in model.operators:
        moved = [literal for move in iter_moves(operator) for literal in move]
        additions = [literal for literal in operator.additions if literal not in moved]
        steps = (MethodStep("do", (operator.action,)),)
        for addition in additions:
            is_consuming = any(literal in operator.preconditions for literal in operator.deletions)
            conditions = (*operator.preconditions, *[addition.negate()] * (not is_consuming))
            if addition == additions[0]:
                yield partial(_add_reflexes, reflexes=[Method(None, conditions, steps)])
                if not any(effect.signature in signatures for effect in operator.effects):
                    preparations.append(Method(None, conditions, steps))
            if addition.signature in signatures:
                reflex = Method(None, (mark_goal(addition), *conditions), steps)
                yield partial(_add_reflexes, reflexes=[reflex])
                continue
            for variable, signature in product(addition.variables, signatures):
                for position in range(signature[1]):
                    generic = create_goal_literal(signature)
                    goal = generic.substitute({generic.terms[position]: variable})
                    reflex = Method(None, (mark_goal(goal), goal.negate(), *conditions), steps)
                    # The goals that the reflex has started on are then finished first.
                    started = addition.substitute(
                        dict.fromkeys(addition.variables, WILDCARD)
                        | {variable: generic.terms[position]}
                    )
                    preference = GoalCondition(signature, (started,))
                    yield partial(_add_reflexes, reflexes=[reflex], preference=preference)
    # The steps of a preparation may gain only together. The more specific take precedence.
    preparations.sort(key=lambda reflex: -len(reflex.conditions))
    yield partial(_add_reflexes, reflexes=preparations)


def propose_method_edits(inducer: MethodInducer, strategy: Strategy) -> Iterator[Edit]:
    """Yield the removal of a method, a swap of two subgoals, and a choice by the shortest route."""
    for methods in strategy.policy.values():
        for method in methods:
            if method is not methods[-1]:
                yield partial(_replace_method, old=method, new=None)
            for index in range(len(method.subgoals) - 1):
                steps = list(method.steps)
                steps[index : index + 2] = steps[index + 1], steps[index]
                yield partial(_replace_method, old=method, new=replace(method, steps=tuple(steps)))
            assert method.goal is not None
            variables = collect_variables(method.literals)
            features = inducer.route_features.get((method.goal, method.steps[-1].literals[0]), [])
            choices = set(variables) - set(method.goal.variables)
            features = [f for f in features if choices.intersection(collect_variables(f))]
            if any(literal.modality == NEAREST for literal in method.conditions):
                continue
            for feature in features[:MAX_ROUTE_FEATURES]:
                added = merge_features([feature], variables)
                kept = [literal for literal in method.conditions if literal not in added]
                conditions = (*_require_nearest(added), *kept)
                yield partial(
                    _replace_method, old=method, new=replace(method, conditions=conditions)
                )


def propose_removals(strategy: Strategy) -> Iterator[Edit]:
    """Yield the removal of each reflex, precedence, preference and special case of a method."""
    preferences = [condition for condition in strategy.goal_order if condition.literals]
    entries: list[Method | GoalCondition] = [
        *strategy.reflexes,
        *strategy.precedences,
        *preferences,
    ]
    for entry in entries:
        yield partial(_remove_entry, entry=entry)
    for methods in strategy.policy.values():
        for special, general in combinations(methods, 2):
            conditions = {c for c in general.conditions if c.modality not in (REACHABLE, NEAREST)}
            is_special = special.steps == general.steps and conditions < set(special.conditions)
            # A method that uses a subgoal which already holds may be the only one that works.
            extra = set(special.conditions) - conditions
            if is_special and (len(extra) > 2 or extra.isdisjoint(special.subgoals)):
                yield partial(_replace_method, old=special, new=None)


def _propose_preferences(inducer: MethodInducer, signature: Signature) -> list[Feature]:
    """Return the features of goals of high value, static properties, and shortest routes."""
    model, variables = inducer.model, create_goal_literal(signature).variables
    decisions = inducer.history.decisions[signature]
    if not decisions or not variables:
        return []
    rollouts = [next(iter(decision.get_optimal_rollouts(0).values())) for decision in decisions]
    items = [(decision, decision.goal.terms) for decision in decisions]
    examples = [(terms, rollout) for (_, terms), rollout in zip(items, rollouts, strict=True)]
    counts = count_support_features(model, variables, examples)
    features = [
        feature
        for feature, _ in counts.most_common(150)
        if len(feature) <= 3 and set(variables).intersection(collect_variables(feature))
    ]
    matrix = compute_feature_matrix(features, variables, [(d.state, terms) for d, terms in items])
    costs = np.array([rollout.cost for rollout in rollouts])
    scores = (costs.mean() - costs) @ matrix / np.sqrt(matrix.sum(axis=0) + 1)
    distinct: dict[bytes, Feature] = {}
    for index in sorted(range(len(features)), key=lambda i: (-scores[i], len(features[i]))):
        if scores[index] > 0:
            distinct.setdefault(matrix[:, index].tobytes(), features[index])
    properties = [
        (literal,)
        for literal in collect_local_literals(model, variables, items)
        if len(literal.terms) == 1 and not literal.modality and not model.is_fluent(literal)
    ]
    type_names = dict.fromkeys(
        name for task in inducer.history.tasks for name, _ in task.task.types
    )
    properties += [(Literal(n, (v,), modality=TYPE),) for n in type_names for v in variables]
    matrix = compute_feature_matrix(properties, variables, [(d.state, terms) for d, terms in items])
    columns = zip(properties, matrix.T, strict=True)
    properties = list({c.tobytes(): f for f, c in columns if c.any() and not c.all()}.values())
    properties += [(literal.negate(),) for (literal,) in properties if len(properties) > 2]
    routes = [f for f in features if [lit.modality for lit in f].count(REACHABLE) == 1]
    routes = [_require_nearest(f) for f in sorted(routes, key=len)[:MAX_ROUTE_FEATURES]]
    return [*list(distinct.values())[:MAX_VALUE_PREFERENCES], *properties, *routes]


def _propose_chains(
    inducer: MethodInducer, signature: Signature
) -> Iterator[tuple[Feature, Feature]]:
    """Yield orders along a static relation: a goal with no neighbor, or whose neighbor is done."""
    goal, model, neighbor = create_goal_literal(signature), inducer.model, Variable("_0")
    items = [(decision, decision.goal.terms) for decision in inducer.history.decisions[signature]]
    for literal in collect_local_literals(model, goal.variables, items):
        is_static = not literal.modality and not model.is_fluent(literal)
        if is_static and len(literal.terms) == 2 and len(literal.variables) == 1:
            other = dict.fromkeys(goal.variables, WILDCARD) | {literal.variables[0]: neighbor}
            is_done = mark_goal(goal.substitute(other), PENDING).negate()
            yield (literal.substitute({WILDCARD: neighbor}), is_done), (literal.negate(),)


def _require_nearest(literals: Sequence[Literal]) -> Feature:
    return tuple(
        literal._replace(modality=NEAREST) if literal.modality == REACHABLE else literal
        for literal in literals
    )


def _iter_sharing_goals(signature: Signature, variable: object) -> Iterator[Literal]:
    predicate, arity, positive = signature
    for position in range(arity):
        terms = tuple(variable if index == position else WILDCARD for index in range(arity))
        yield Literal(predicate, terms, positive)


def _get_own_terms(literal: Literal, signature: Signature) -> list[object]:
    pairs = zip(literal.terms, create_goal_literal(signature).terms, strict=True)
    return [term for term, own_term in pairs if term == own_term]


def _move_goals(strategy: Strategy, signature: Signature, is_first: bool) -> Strategy:
    order = sorted(strategy.goal_order, key=lambda c: (c.signature == signature) != is_first)
    return replace(strategy, goal_order=tuple(order))


def _prefer_goals(strategy: Strategy, conditions: Sequence[GoalCondition]) -> Strategy:
    """Insert `conditions` before the other entries for their signature."""
    order = [other for other in strategy.goal_order if other not in conditions]
    position = [other.signature for other in order].index(conditions[0].signature)
    order[position:position] = conditions
    return replace(strategy, goal_order=tuple(order))


def _defer_goals(strategy: Strategy, precedence: GoalCondition) -> Strategy:
    return replace(strategy, precedences=tuple(dict.fromkeys([*strategy.precedences, precedence])))


def _add_reflexes(
    strategy: Strategy, reflexes: Sequence[Method], preference: GoalCondition | None = None
) -> Strategy:
    strategy = _prefer_goals(strategy, [preference]) if preference else strategy
    return replace(strategy, reflexes=tuple(dict.fromkeys([*strategy.reflexes, *reflexes])))


def _remove_entry(strategy: Strategy, entry: Method | GoalCondition) -> Strategy:
    return replace(
        strategy,
        goal_order=tuple(other for other in strategy.goal_order if other != entry),
        precedences=tuple(other for other in strategy.precedences if other != entry),
        reflexes=tuple(other for other in strategy.reflexes if other != entry),
    )


def _replace_method(strategy: Strategy, old: Method, new: Method | None) -> Strategy:
    assert old.goal is not None
    methods = [new if m == old else m for m in strategy.policy.get(old.goal.signature, ())]
    return strategy.replace_methods(old.goal.signature, list(filter(None, methods)))
