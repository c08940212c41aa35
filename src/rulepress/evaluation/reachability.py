"""Closed-loop safety: check a condition in the states of a model that the rules can reach."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.envs.environment import Environment
from rulepress.envs.naming import FeatureView
from rulepress.envs.policy import ObservationBatch
from rulepress.envs.rule_policy import RulesPolicy
from rulepress.evaluation.conditions import StateCondition
from rulepress.evaluation.proof_results import FLOAT64, ProofResult, TraceStep
from rulepress.expressions.nodes import Name
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import bind_states

ENDED = -1  # as an action: the episode has ended


class _ReachableChain:
    """The Markov chain of the rules, explored breadth first up to the step limit.

    A node is a state and whether the transition to it terminated the episode. The model merges all
    terminal states, and so cannot tell a hole from the goal; this reads the table `P` instead.
    """

    def __init__(self, policy: RulesPolicy, env: Environment, starts: Array) -> None:
        self.nodes = [(state, False) for state in np.flatnonzero(starts).tolist()]
        self.start_probabilities = starts[starts > 0]
        self.actions, self.depths = list[int](), [0] * len(self.nodes)
        # Each node's most probable shortest path: its probability, and the previous node.
        self.paths = [(probability, -1) for probability in self.start_probabilities.tolist()]
        self.edges: list[tuple[int, int, float]] = []
        self._indices = {node: index for index, node in enumerate(self.nodes)}
        for depth in range(env.step_limit + 1):
            if not (frontier := range(len(self.actions), len(self.nodes))):
                break
            progress.set_status(f"Exploring step {depth:,}: {len(self.nodes):,} states")
            self.actions += [ENDED] * len(frontier)
            active = [i for i in frontier if not self.nodes[i][1] and depth < env.step_limit]
            if active:
                actions = policy(ObservationBatch([self.nodes[index][0] for index in active]))
                actions = env.action_space.resolve_actions(actions, None)[0].tolist()
                for index, action in zip(active, actions, strict=True):
                    self.actions[index] = action
                    self._add_edges(index, env.prototype.P[self.nodes[index][0]][action])

    def _add_edges(self, source: int, transitions: Sequence[Any]) -> None:
        for probability, state, _, is_terminal in transitions:
            if probability <= 0:
                continue
            target = self._indices.setdefault((int(state), bool(is_terminal)), len(self.nodes))
            if target == len(self.nodes):
                self.nodes.append((int(state), bool(is_terminal)))
                self.depths.append(self.depths[source] + 1)
                self.paths.append((-1.0, source))
            if self.depths[target] > self.depths[source]:
                path = self.paths[source][0] * probability, source
                self.paths[target] = max(self.paths[target], path)
            self.edges.append((source, target, probability))

    def compute_hit_probability(self, is_hit: Array, is_final_hit: Array, steps: int) -> float:
        """`is_final_hit` replaces `is_hit` after the last step, when no action is taken."""
        sources, targets, probabilities = np.array(self.edges).reshape(-1, 3).T
        sources, targets = sources.astype(np.intp), targets.astype(np.intp)
        distribution = np.zeros(len(self.nodes))
        distribution[: len(self.start_probabilities)], total = self.start_probabilities, 0.0
        for _ in range(steps):
            total += distribution[is_hit].sum()
            flows = np.where(is_hit, 0, distribution)[sources] * probabilities
            previous, distribution = distribution, np.bincount(targets, flows, len(self.nodes))
            if np.array_equal(previous, distribution):
                break
        return min(1.0, float(total + distribution[is_final_hit].sum()))


def prove_unreachable(
    rules: RuleSet, violation: StateCondition, assumptions: StateCondition, env: Environment
) -> ProofResult:
    if env.model is None:
        raise InputError(
            f"{env.name} has no transition table, so its reachable states are unknown; "
            f"without {format_parameter('env')}, the proof covers every state"
        )
    policy = RulesPolicy(rules, env)
    chain = _ReachableChain(policy, env, env.model.start_probabilities)
    names = rules.used_names | violation.rules.used_names
    names |= {f.name for f in rules.features if f.name in env.feature_names}
    states = FeatureView(env, rules.features, names)([state for state, _ in chain.nodes])
    # The rules' index of each action taken. The default action may be one that they do not name.
    cases = np.full(len(env.actions), len(rules.actions))
    cases[list(policy.action_indices.values())] = range(len(rules.actions))
    actions = np.array(chain.actions)
    cases = np.where(actions == ENDED, ENDED, cases[actions])
    if not _find_matches(assumptions, states, cases)[0].any():
        raise InputError(
            f"no reachable state satisfies {format_parameter('assume')}, so a proof would mean nothing"
        )
    is_hit, is_final_hit = _find_matches(violation, states, cases)
    probability, trace = 0.0, list[TraceStep]()
    if is_hit.any():
        probability = chain.compute_hit_probability(is_hit, is_final_hit, env.step_limit)
        context = bind_states(rules.symbol_table, names, states)
        labels = dict(enumerate(env.actions)) | {i: a for a, i in policy.action_indices.items()}
        hits = np.flatnonzero(is_hit).tolist()
        node = min(hits, key=lambda index: (chain.depths[index], -chain.paths[index][0]))
        while node >= 0:
            row = context.take(slice(node, node + 1))
            state = {name: row.get_constant(Name(name), 0) for name in row.columns}
            trace.append(TraceStep(state, labels.get(chain.actions[node])))
            node = chain.paths[node][1]
    return ProofResult(
        "refuted" if trace else "proved",
        FLOAT64,
        counterexample=trace[0].state if trace else None,
        action=trace[0].action if trace else None,
        probability=probability,
        trace=tuple(reversed(trace)),
        reachable_states=len({state for state, _ in chain.nodes}),
        max_steps=env.step_limit,
    )


def _find_matches(condition: StateCondition, states: Any, cases: Array) -> tuple[Array, Array]:
    """Return where `condition` holds for the action taken, and where it does for every action.

    Where the episode has ended, no action is taken, and the second mask applies.
    """
    context, matches = condition.bind_states(states), np.zeros(len(cases), np.bool_)
    always = np.ones(len(cases), np.bool_)
    for index, (node, failure) in enumerate(condition.cases):
        if index < len(condition.cases) - 1:
            always &= context.evaluate(node) & ~context.evaluate(failure)
        if len(rows := np.flatnonzero(cases == index)):
            matches[rows] = condition.evaluate_case(context.take(rows), index)
    return np.where(cases == ENDED, always, matches), always
