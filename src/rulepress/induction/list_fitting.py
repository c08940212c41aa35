"""The `lists` method: a validated list for a noisy table, and otherwise the smallest exact one."""

from dataclasses import replace
from math import inf

from rulepress.expressions.nodes import Name
from rulepress.induction.features.construction import ConstructionOptions
from rulepress.induction.noise_free_list import NEGLIGIBLE_PENALTY, ExactLearner, NoiseFreeFitter
from rulepress.induction.problem import InductionProblem
from rulepress.induction.regret_list.decoding import create_rule_set
from rulepress.induction.regret_list.model import ListRule, count_list_symbols
from rulepress.induction.regret_list.sample import Sample
from rulepress.induction.validated_list import (
    MIN_VALIDATED_STATES,
    draw_sample,
    find_language,
    fit_validated_list,
)
from rulepress.rules.ruleset import RuleSet

MIN_NOISY_STATES = 2000  # with fewer, validation stalls on long exact lists too
MIN_NOISE_SHARE = 0.02  # of states; fewer errors may be structure that a sample does not show
MAX_VALIDATED_GROWTH = 1.5
MAX_PLAIN_SYMBOLS = 15  # on a large table, an exact list this short needs no construction


def fit_list(
    problem: InductionProblem, options: ConstructionOptions, fit_exact: ExactLearner, *, exact: bool
) -> RuleSet:
    """Return a list without its exceptions.

    With `exact`, or on a table too small to validate, the list is right in every state that its
    size limits permit.
    """
    exact |= len(problem) < MIN_VALIDATED_STATES
    if exact and not options.construct and options.limits.max_symbols == inf:
        return fit_exact(problem, inf, 1)
    is_bounded, has_values = options.limits.bounds_list, problem.q is not None
    exception_size = inf if exact or is_bounded else len(problem.states.features) + 1
    if exact or not has_values:
        options = replace(options, min_penalty=max(NEGLIGIBLE_PENALTY, 1 / exception_size))
    if not has_values and len(problem) >= MIN_NOISY_STATES:
        options = replace(options, sufficient_symbols=MAX_PLAIN_SYMBOLS)
    table = Sample(problem.to_labels() if exact and not is_bounded else problem)
    for name in problem.symbol_table.definitions:  # an invalid one is reported, used or not
        table.create_term(Name(name))
    sample = draw_sample(table, options.seed)
    language, generalization = find_language(sample, options), None

    if not exact and (has_values or _is_noisy(sample, language.rules, language.has_stalled)):
        validated = fit_validated_list(sample, language, options)
        if (
            not validated.is_noise_free
            if has_values
            else _is_noisy(sample, validated.rules, validated.has_stalled)
        ):
            rules = create_rule_set(table, validated.rules)
            return replace(rules, generalization=validated.generalization)
        language = replace(language, rules=validated.rules)
        # With labels, validation judged a list that left too many errors.
        generalization = validated.generalization if has_values else None
    rules = NoiseFreeFitter(table, sample, options, fit_exact, exception_size).fit(language)
    if is_bounded and rules.symbols > MAX_VALIDATED_GROWTH * count_list_symbols(language.rules):
        return rules  # the held-out figures are those of a much shorter list
    return replace(rules, generalization=generalization)


def _is_noisy(sample: Sample, rules: list[ListRule], has_stalled: bool) -> bool:
    """Whether the errors of `rules` in a table of allowed actions are not worth a search."""
    is_conclusive = len(rules) == 1 or len(sample) >= MIN_NOISY_STATES
    return has_stalled and is_conclusive and sample.get_error_share(rules) >= MIN_NOISE_SHARE
