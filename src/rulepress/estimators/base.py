"""Input validation and encoding that both estimators share."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.data.columns import Column, RawTable, is_frame
from rulepress.data.features import States
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.rules.ruleset import RuleSet


class TrainingSet(NamedTuple):
    states: States  # the distinct samples of nonzero weight
    state_indices: Array  # [sample of nonzero weight]
    targets: Array  # [sample of nonzero weight]
    weights: Array  # [sample of nonzero weight]
    all_targets: Array  # [sample]


class RuleEstimator(BaseEstimator):  # type: ignore[misc]
    """A column's type decides its kind: text is categorical, and a float is a measurement."""

    rules_: RuleSet
    random_state: Any

    def _encode_training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        if is_frame(X) or _has_text(X):
            y = validate_data(self, y=y)
            validate_data(self, X, skip_check_array=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y)
        weights = _validate_weights(sample_weight, len(y))
        kept, columns = np.flatnonzero(weights), self._create_columns(X)
        states, state_indices = States.from_columns([column.take(kept) for column in columns])
        features = tuple(
            replace(feature, kind="float") if column.cells.dtype.kind == "f" else feature
            for feature, column in zip(states.features, columns, strict=True)
        )
        states = replace(states, features=features)
        return TrainingSet(states, state_indices, y[kept], weights[kept], y)

    def _bind_samples(self, X: Any) -> EvaluationContext:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, skip_check_array=is_frame(X) or _has_text(X))
        return self.rules_.bind_states(RawTable(self._create_columns(X)))

    def _create_columns(self, X: Any) -> list[Column]:
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        if is_frame(X):
            arrays = [np.asarray(X[name]) for name in X.columns]
        else:
            arrays = list((X if isinstance(X, np.ndarray) else np.array(X, object)).T)
        columns = []
        for name, values in zip(names, arrays, strict=True):
            column = Column.from_values(name, values.tolist() if values.dtype == object else values)
            columns.append(
                replace(column, categorical=column.labels is not None and _has_text([values]))
            )
        return columns

    def _draw_seed(self) -> int:
        if isinstance(self.random_state, int):
            return self.random_state
        return int(check_random_state(self.random_state).randint(1 << 31))


def _has_text(rows: Any) -> bool:
    """Return whether `rows` is a matrix with a string, which scikit-learn would parse as a number."""
    if isinstance(rows, list | tuple):
        rows = np.array(rows, object)
    if not isinstance(rows, np.ndarray) or rows.ndim != 2 or rows.dtype.kind not in "OUT":
        return False
    return any(isinstance(value, str) for value in rows.flat)


def _validate_weights(sample_weight: Any, sample_count: int) -> Array:
    if sample_weight is None:
        return np.ones(sample_count)
    if np.isscalar(sample_weight):
        sample_weight = np.full(sample_count, sample_weight)
    weights = check_array(
        sample_weight,
        dtype=np.float64,
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (sample_count,):
        raise InputError(
            f"sample_weight has shape {weights.shape}, but must have ({sample_count},)"
        )
    if not weights.any():
        raise InputError("every sample weight is zero; give at least one sample a positive weight")
    return weights
