"""The `clusters` method: k-means with patterns as centroids."""

from dataclasses import dataclass
from functools import partial

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError, format_count
from rulepress._utils.parameters import format_parameter, validate_number
from rulepress.induction.learner import RuleLearner
from rulepress.induction.parameters import (
    declare_choice,
    declare_constructed_features,
    declare_count,
    declare_flag,
    declare_parameter,
    declare_variables,
)
lazy from rulepress.induction.clustering.learner import learn_clusters
lazy from rulepress.induction.extra_terms import fit_with_all_terms
lazy from rulepress.induction.item_encoding import ItemEncoding
lazy from rulepress.induction.items import round_value
lazy from rulepress.induction.problem import InductionProblem
lazy from rulepress.rules.ruleset import RuleSet

DEFAULT_K = 16


@dataclass(frozen=True, kw_only=True)
class ClusterLearner(RuleLearner):
    """Clusters the items, and gives each cluster's least general generalization its mean value."""

    method = "clusters"

    variables: bool = declare_variables()
    k: int | None = declare_count(
        None, f"The number of clusters (default: {DEFAULT_K}).", limits.MAX_CLUSTERS
    )
    init: str = declare_choice(("farthest", "random"), "How the first centroids are chosen.")
    distance: str = declare_choice(
        ("value-first", "pattern-first"), "The component of the distance that is compared first."
    )
    iterations: int = declare_count(10, "The maximum number of iterations.")
    early_stop: bool = declare_flag(True, "Stop when no item changes its cluster.")
    value_tolerance: float | None = declare_parameter(
        None,
        float,
        "D",
        "Values that differ by at most D are equal (default: estimated from the noise).",
        partial(validate_number, minimum=0),
    )
    constructed_features: bool = declare_constructed_features(False)

    def fit(self, problem: InductionProblem) -> RuleSet:
        if not self.constructed_features:
            return self._fit_clusters(problem)
        return fit_with_all_terms(problem, self._fit_clusters, for_values=True, seed=self.seed)

    def _fit_clusters(self, problem: InductionProblem) -> RuleSet:
        encoding = ItemEncoding(problem, variables=self.variables)
        items = encoding.items
        k = self.k or min(DEFAULT_K, len(items))
        if k > len(items):
            raise InputError(
                f"{format_parameter('k')} is {k:,}, but the table has only "
                + format_count(len(items), "distinct item")
            )
        centroids = learn_clusters(
            items,
            k=k,
            farthest_first=self.init == "farthest",
            value_first=self.distance == "value-first",
            iterations=self.iterations,
            early_stop=self.early_stop,
            value_tolerance=self.value_tolerance,
            seed=self.seed,
        )
        if len({centroid.value for centroid in centroids}) > 1 and not any(
            centroid.pattern for centroid in centroids
        ):
            progress.warn(
                "The items of each cluster have no value in common, so the clusters merge into one "
                f"rule. Use {format_parameter('method', 'patterns')}, which searches for conditions."
            )
        rounded = [
            centroid._replace(value=round_value(centroid.value, 0)) for centroid in centroids
        ]
        return problem.create_rule_set(encoding.create_rules(rounded), "specific")
