"""scikit-learn estimators over rules. They need the `sklearn` extra."""

from rulepress._utils.extras import import_extra

import_extra("sklearn", "sklearn", "rulepress.estimators")

from rulepress.estimators.classifier import RuleListClassifier  # noqa: E402
from rulepress.estimators.regressor import PatternRegressor  # noqa: E402

__all__ = ["PatternRegressor", "RuleListClassifier"]
