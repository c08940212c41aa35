"""Propose the features by which the items of a schema, or the goals of a task, are compared."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from rulepress.induction.relational.features import (
    Feature,
    create_lifting,
    iter_chains,
    lift_literal,
)
from rulepress.pro5.acquisition.history import Decision
from rulepress.relations.literals import EQUALS, GOAL, REACHABLE, VIA, Literal, Variable
from rulepress.relations.schemas import ActionModel, Schema, iter_moves
from rulepress.rl.rgoal.thought import Call, Rollout

MAX_SUPPORT_FEATURES = 60
MAX_DESCRIBED_ITEMS = 40
MAX_SHORT_SUPPORT = 14  # literals; chains of four are enumerated only up to this size


def compute_support(model: ActionModel, rollout: Rollout) -> list[Literal]:
    """Regress a rollout to the literals of its initial state on which it depends."""
    support, changed = dict[Literal, None](), set[Literal]()
    for action in rollout.actions:
        for precondition in action.operator.preconditions:
            if precondition.positive and not precondition.modality:
                literal = precondition.substitute(action.binding)
                if literal not in changed and literal.predicate != EQUALS:
                    support[literal] = None
        changed.update(added.substitute(action.binding) for added in action.operator.additions)
    called = [
        call.task.literals[call.goal] for call, _ in rollout.calls if not _is_route_step(call)
    ]
    last = rollout.actions[-1]
    called += [target.substitute(last.binding) for _, target in iter_moves(last.operator)]
    task_goals = set(rollout.calls[0][0].task.task.goals) if rollout.calls else ()
    support |= {fact._replace(modality=GOAL): None for fact in support if fact in task_goals}
    for literal in called:
        if literal.signature in model.linked_signatures:
            support[literal._replace(modality=REACHABLE)] = None
    return list(support)


def count_support_features(
    model: ActionModel,
    variables: Sequence[Variable],
    examples: Sequence[tuple[tuple[Any, ...], Rollout]],
) -> Counter[Feature]:
    """Count the examples, pairs of arguments and a rollout, whose support has each feature."""
    counts = Counter[Feature]()
    for arguments, rollout in examples[:: 1 + len(examples) // MAX_DESCRIBED_ITEMS]:
        support = compute_support(model, rollout)
        lifting = create_lifting(variables, arguments, model.constants)
        max_length = 4 if len(support) <= MAX_SHORT_SUPPORT else 3
        counts.update(list(dict.fromkeys(iter_chains(support, lifting, max_length))))
    return counts


def propose_features(
    model: ActionModel,
    schema: Schema,
    support_counts: Counter[Feature],
    items: Sequence[tuple[Decision, tuple[Any, ...]]],
    uses_goals: bool,
) -> dict[Feature, float]:
    """Return features with their description lengths. Causally relevant ones are shorter."""
    costs: dict[Feature, float] = {}
    for source, target in iter_moves(model.operators[schema.operator_index]):
        is_bound = set(source.variables + target.variables) <= set(schema.variables)
        if is_bound and target.signature in model.linked_signatures:
            costs[(Literal(target.predicate, target.terms + source.terms, modality=VIA),)] = 0.9
    for subgoal in schema.subgoals:
        costs[(subgoal,)] = 0.8
        if subgoal.signature in model.linked_signatures:
            costs[(subgoal._replace(modality=REACHABLE),)] = 0.9
    ranked = sorted(support_counts, key=lambda feature: -support_counts[feature] / len(feature))
    for feature in ranked[:MAX_SUPPORT_FEATURES]:
        if uses_goals or all(literal.modality != GOAL for literal in feature):
            costs.setdefault(feature, 0.25 + 0.75 * len(feature))
    for literal in collect_local_literals(model, schema.variables, items):
        if uses_goals or literal.modality != GOAL:
            costs.setdefault((literal,), 2.0)
            costs.setdefault((literal.negate(),), 2.0)
    return costs


def collect_local_literals(
    model: ActionModel,
    variables: Sequence[Variable],
    items: Sequence[tuple[Decision, tuple[Any, ...]]],
) -> Iterable[Literal]:
    """Return the single literals that hold of the objects of some items, and their equalities."""
    literals: dict[Literal, None] = {}
    for decision, arguments in items[:: 1 + len(items) // MAX_DESCRIBED_ITEMS]:
        lifting = create_lifting(variables, arguments, model.constants)
        for argument in (None, *arguments):
            for literal in decision.literals_by_object.get(argument, ()):
                literals[lift_literal(literal, lifting)] = None
        for first, second in combinations(range(len(variables)), 2):
            if arguments[first] == arguments[second]:
                literals[Literal(EQUALS, (variables[first], variables[second]))] = None
    return literals


def _is_route_step(call: Call) -> bool:
    """Return whether the call is for an intermediate position on the route of its caller."""
    if call.caller is None:
        return False
    goal, caller_goal = call.task.literals[call.goal], call.task.literals[call.caller[0]]
    operator = call.caller[1].actions[0].operator
    moves = (target.signature for _, target in iter_moves(operator))
    return goal.signature == caller_goal.signature and goal.signature in moves
