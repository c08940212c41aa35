"""Learn an ordered list from an InductionProblem without noise."""

from dataclasses import replace
from math import inf

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import quote_value
from rulepress._utils.parallel import open_thread_pool
from rulepress.expressions.nodes import count_symbols
from rulepress.induction.conditions.terms import Terms, bind_all_features
from rulepress.induction.decision_list.consequents import ConsequentSet, create_consequents
from rulepress.induction.decision_list.decoding import DecodedRule, decode_list
from rulepress.induction.decision_list.encoding import ListProblem
from rulepress.induction.decision_list.length_limit import find_limited_list
from rulepress.induction.decision_list.search import ListSearch
from rulepress.induction.decision_list.set_merging import merge_into_sets
from rulepress.induction.problem import InductionProblem
from rulepress.rules.rule import Rule
from rulepress.rules.ruleset import RuleSet


def learn_list(
    problem: InductionProblem,
    *,
    permissive: bool,
    max_rules: int | None,
    effort: float,
    seed: int,
    restarts: int,
    max_conditions: int | None = None,
    comparisons: bool = True,
    exception_size: float = inf,
    define_conjunctions: bool = False,
) -> RuleSet:
    """Return a list of few symbols or, if that is longer than `max_rules`, the one with least error.

    A wrong state costs `exception_size` symbols. If that is infinite the list is exact, unless
    `max_rules` or `max_conditions` prevents it. `comparisons` allows tests between two terms, and
    `define_conjunctions` allows definitions for the conjunctions that rules share.
    """
    consequents = create_consequents(problem, permissive=permissive)
    encoded = replace(
        create_list_problem(problem, consequents),
        comparisons=comparisons,
        max_conditions=max_conditions,
        exception_size=exception_size,
    )
    # A definition would hide conditions from the size limits, and thresholds from their bin edges.
    factor = define_conjunctions and not (max_rules or max_conditions or problem.binned_features)
    rng = np.random.default_rng(seed)
    with open_thread_pool() as mapper:
        shortest = ListSearch(encoded, effort, restarts, rng, factor=factor).find_list()
        decoded, definitions = decode_list(shortest, encoded.terms)
        symbol_table = replace(
            problem.symbol_table, definitions={**problem.symbol_table.definitions, **definitions}
        )
        merged = merge_into_sets(
            decoded,
            shortest.find_deciding_rules(encoded),
            encoded,
            bind_all_features(symbol_table, problem.states),
        )
        rules = _create_rules(merged, consequents, problem)
        for length in range(max_rules or 0, 0, -1):
            if max_rules is None or len(rules) <= max_rules:
                break
            limited = find_limited_list(
                encoded, problem.weights, shortest, length, effort, rng, mapper
            )
            rules = _create_rules(decode_list(limited, encoded.terms)[0], consequents, problem)
    extended = replace(problem, symbol_table=symbol_table)
    return extended.create_rule_set(tuple(rules[-(max_rules or 0) :]), "first")


def create_list_problem(problem: InductionProblem, consequents: ConsequentSet) -> ListProblem:
    terms = Terms.from_states(
        problem.states,
        problem.symbol_table,
        problem.extra_terms,
        binned_features=problem.binned_features,
    )
    for feature in terms.rows.features:
        description = (
            f"values of the text feature {quote_value(feature.name)} (split it into parts)"
        )
        limits.require_at_most(len(feature.categories), limits.MAX_CATEGORIES, description)
    sizes = [
        sum(map(count_symbols, rule.conditions))
        + (len(rule.conclusion) if isinstance(rule.conclusion, tuple) else 1)
        for rule in consequents.rules
    ]
    return ListProblem(
        terms, consequents.groups, consequents.accepts, consequents.applicable, np.array(sizes)
    )


def _create_rules(
    decoded: list[DecodedRule], consequents: ConsequentSet, problem: InductionProblem
) -> list[Rule]:
    """Return the rules up to the first that always fires. Append a default rule if none does."""
    rules = []
    for conditions, index in decoded:
        consequent = consequents.rules[index]
        rules.append(replace(consequent, conditions=conditions + consequent.conditions))
        if not rules[-1].conditions and (problem.legal is None or consequents.applicable is None):
            return rules
    if rules[-1].conditions:
        rules.append(consequents.rules[int(problem.acceptable.sum(axis=0).argmax())])
    return rules
