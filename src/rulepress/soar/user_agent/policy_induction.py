"""Induce relational preference productions from a trained model of the agent's choices."""

from collections import defaultdict
from random import Random

import numpy as np

from rulepress._utils.types import Array, Constant
from rulepress.soar.user_agent.policy_text import format_indifference, format_preference
from rulepress.soar.user_agent.preference_search import PreferenceRule, PreferenceSearch
from rulepress.soar.user_agent.relational_tests import RelationalFeatures
from rulepress.soar.user_agent.session import Choice
from rulepress.soar.user_agent.training import Example, Trainer
from rulepress.soar.user_agent.working_memory import Identifier

MAX_EXAMPLES = 400
MIN_PENALTY, PENALTY_PER_STATE = 0.08, 0.001  # for each unit of size; an error costs 1
CONCISE_PENALTY, CONCISE_RULE_SIZE = 0.12, 8.0
MAX_AGREEMENT_LOSS = 0.1  # the share of states in which concise rules may take a detour
MAX_REWEIGHTINGS, MAX_NOISY_REWEIGHTINGS = 6, 1
REWEIGHTING_FACTOR = 4
RELIABLE_VISITS = 30  # in a stochastic model, a state with fewer for each action weighs less
UNTRIED_COST, MAX_COST = 0.5, 2.0
MIN_CRITICAL_COST = 0.25  # in a stochastic model, smaller costs may be sampling error
_SCOPE_ATTRIBUTES = ("name", "superstate", "impasse")


def induce_productions(
    trainer: Trainer, seed: int, penalty_factor: float
) -> tuple[list[str], float]:
    """Return the productions, and the share of the examples in which they allow only the best."""
    examples = _sample_examples(trainer, seed)
    if not examples:
        return [format_indifference({}, [])], 1.0
    choices = [example.choice for example in examples]
    features = RelationalFeatures(choices)
    search = PreferenceSearch(features.matrix, features.sizes, _compute_costs(trainer, examples))
    penalty = max(MIN_PENALTY, PENALTY_PER_STATE * _compute_weights(trainer, examples).sum())
    rules = _fit_rules(trainer, examples, search, penalty * penalty_factor)
    if (
        penalty_factor == 1 and penalty < CONCISE_PENALTY and len(rules) > 2
    ):  # some rules may serve only one state
        search.rule_size = CONCISE_RULE_SIZE
        concise = _fit_rules(trainer, examples, search, CONCISE_PENALTY)
        loss = _compute_agreement(search, rules) - _compute_agreement(search, concise)
        is_safe = not _find_critical_errors(trainer, examples, search, concise).any()
        if len(concise) < len(rules) and loss <= MAX_AGREEMENT_LOSS and is_safe:
            rules = concise

    scope = _find_scope(choices)
    names = [c.graph.get(o, {}).get("name", [None])[0] for c in choices for o in c.operators]
    productions = []
    for number, rule in enumerate(sorted(rules, key=lambda rule: not rule.is_best), 1):
        matched_names = [names[pair] for pair in np.flatnonzero(search.match_rule(rule))]
        productions.append(format_preference(number, rule, features, scope, matched_names))
    return [*productions, format_indifference(scope, names)], _compute_agreement(search, rules)


def _fit_rules(
    trainer: Trainer, examples: list[Example], search: PreferenceSearch, penalty: float
) -> list[PreferenceRule]:
    """Raise the weight of each critical error until the rules correct it."""
    search.weights = _compute_weights(trainer, examples)
    rules = search.fit_rules([], penalty)
    for _ in range(MAX_REWEIGHTINGS if trainer.model.is_deterministic else MAX_NOISY_REWEIGHTINGS):
        if not (critical := _find_critical_errors(trainer, examples, search, rules)).any():
            break
        search.weights[critical] *= REWEIGHTING_FACTOR
        rules = search.fit_rules(rules, penalty)
    return rules


def _compute_weights(trainer: Trainer, examples: list[Example]) -> Array:
    weights = np.array([1 / len(trainer.examples[example.state]) for example in examples])
    if not trainer.model.is_deterministic:
        visits = np.array([np.median(trainer.model.visits[example.state]) for example in examples])
        weights *= np.minimum(visits / RELIABLE_VISITS, 1)
    return weights


def _compute_agreement(search: PreferenceSearch, rules: list[PreferenceRule]) -> float:
    return float(np.mean(search.compute_costs(rules) == 0))


def _sample_examples(trainer: Trainer, seed: int) -> list[Example]:
    """Prefer the states on optimal trajectories, and one example of each state to several."""
    optimal = trainer.model.find_reachable_states(
        trainer.start_states, lambda state: np.flatnonzero(trainer.regrets[state] == 0).tolist()
    )
    random = Random(seed)
    ranked = [
        ((state not in optimal, index, random.random()), example)
        for state, examples in trainer.examples.items()
        for index, example in enumerate(examples.values())
    ]
    return [example for _, example in sorted(ranked, key=lambda item: item[0])[:MAX_EXAMPLES]]


def _compute_costs(trainer: Trainer, examples: list[Example]) -> list[Array]:
    """In a stochastic model a cost is the regret, relative to a typical maximum."""
    regrets = [trainer.regrets[example.state][example.actions] for example in examples]
    if trainer.model.is_deterministic:
        costs = list(map(np.sign, regrets))
    else:
        maxima = np.array([np.fmax.reduce(row, initial=0) for row in regrets])
        weights = _compute_weights(trainer, examples) * (maxima > 0)
        scale = (
            np.quantile(maxima, 0.5, weights=weights, method="inverted_cdf") if weights.any() else 1
        )
        costs = [np.minimum(row / scale, MAX_COST) for row in regrets]
    return [np.nan_to_num(row, nan=UNTRIED_COST) for row in costs]


def _find_critical_errors(
    trainer: Trainer, examples: list[Example], search: PreferenceSearch, rules: list[PreferenceRule]
) -> Array:
    """[example]: the rules err there, and reach it from the start or never end the episode."""
    model, selected = trainer.model, np.split(search.select_operators(rules), search.offsets[1:])
    actions = defaultdict[int, list[int]](list)
    for example, mask in zip(examples, selected, strict=True):
        actions[example.state] += np.array(example.actions)[mask].tolist()

    def get_actions(state: int) -> list[int]:
        return actions.get(state) or np.flatnonzero(trainer.regrets[state] == 0).tolist()

    reachable = model.find_reachable_states(trainer.start_states, get_actions)
    terminating = model.find_terminating_states(get_actions)
    costs = search.compute_costs(rules)
    is_reached = np.array([example.state in reachable for example in examples])
    is_looping = np.array([example.state not in terminating for example in examples])
    threshold = 0 if model.is_deterministic else MIN_CRITICAL_COST
    return (is_reached & (costs > threshold)) | (is_looping & (costs > 0))


def _find_scope(choices: list[Choice]) -> dict[str, Constant]:
    """Return the constants that identify the problem space, so that others keep their behavior."""
    scope = {}
    for attribute in _SCOPE_ATTRIBUTES:
        values = (set(choice.graph[choice.state].get(attribute, ())) for choice in choices)
        for value in sorted(set.intersection(*values), key=repr):
            if not isinstance(value, Identifier):
                scope[attribute] = value
    return scope
