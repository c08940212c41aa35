"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from rulepress.estimators import PatternRegressor, RuleListClassifier
from rulepress.rules.loader import parse_rules

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "colour": RANDOM.choice(["red", "green", "blue"], 400),
    "size": RANDOM.integers(6, size=400),
    "speed": RANDOM.uniform(size=400),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [RuleListClassifier(effort=0.01), PatternRegressor(effort=0.1)]
)
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame(COLUMNS, index=np.arange(400)[::-1]), polars.DataFrame(COLUMNS)]
)
def test_frames_with_text_give_rules_in_their_names(frame):
    labels = np.where((COLUMNS["colour"] == "red") & (COLUMNS["size"] > 2), "stop", "go")
    classifier = pickle.loads(pickle.dumps(RuleListClassifier().fit(frame, labels)))
    assert (len(classifier.rules_), classifier.rules_.used_names) == (2, {"colour", "size"})
    assert classifier.predict(frame).tolist() == labels.tolist()

    values = np.where(COLUMNS["colour"] == "red", 5, COLUMNS["speed"] > np.median(COLUMNS["speed"]))
    regressor = PatternRegressor(bins=2).fit(frame, values)
    assert regressor.score(frame, values) > 0.999
    assert len(regressor.rules_) <= 5
    saved = parse_rules(str(regressor.rules_))
    assert saved.predict(frame).tolist() == regressor.predict(frame).tolist()


def test_floats_get_thresholds_between_values():
    classifier = RuleListClassifier().fit([[10.0], [20.0], [30.0], [40.0]], ["low"] * 3 + ["high"])
    predicted = classifier.predict([[34.9], [35.1], [39.9], [40.1]])
    assert predicted.tolist() == ["low", "high", "high", "high"]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.array,
        lambda rows: np.array(rows, object),
        lambda rows: pd.DataFrame(rows, columns=["id"]),
    ],
)
def test_texts_that_spell_the_same_number_stay_distinct(convert):
    X, labels = convert([["07"], ["7"], ["7.0"]] * 5), ["01", "1", "2"] * 5
    assert RuleListClassifier().fit(X, labels).predict(X).tolist() == labels
    assert PatternRegressor(max_error=0).fit(X, [1, 2, 3] * 5).predict(X).tolist() == [1, 2, 3] * 5


@pytest.mark.parametrize("sample_count", [20, 200, 5000])
def test_regressor_fits_a_line_with_thresholds(sample_count):
    train, test = (np.random.default_rng(seed).uniform(size=(sample_count, 1)) for seed in (0, 1))
    regressor = PatternRegressor().fit(train, 3 * train[:, 0])
    assert regressor.score(test, 3 * test[:, 0]) > 0.8
    assert "==" not in str(regressor.rules_)


def test_a_search_finds_the_size_under_noisy_labels():
    x = RANDOM.uniform(size=(300, 2))
    noisy = (x[:, 0] > 0.5) ^ (RANDOM.random(300) < 0.1)
    classifier = RuleListClassifier(effort=0.01, exact=True, constructed_features=False)
    search = GridSearchCV(classifier, {"max_rules": [2, None]}, cv=3).fit(x, noisy)
    assert search.best_params_ == {"max_rules": 2}
    assert search.predict_proba([[0.9, 0.5]])[0, 1] == pytest.approx(0.9, abs=0.06)


def test_default_generalizes_and_exact_memorizes():
    random = np.random.default_rng(1)
    x, unseen = random.uniform(size=(2, 400, 3))
    noisy = (x[:, 0] > 0.5) ^ (random.random(400) < 0.1)
    classifier = RuleListClassifier(effort="low").fit(x, noisy)
    assert (classifier.rules_.symbols, len(classifier.rules_.exceptions)) == (4, 0)
    assert classifier.score(unseen, unseen[:, 0] > 0.5) > 0.97
    assert RuleListClassifier(effort=0, exact=True).fit(x, noisy).score(x, noisy) == 1
    assert len(RuleListClassifier(effort=0, max_symbols=3).fit(x, noisy).rules_) == 1


def test_a_rule_about_any_class_predicts_each_class():
    x, unseen = np.random.default_rng(0).integers(100, size=(2, 600, 2))
    classifier = RuleListClassifier(effort="low").fit(x, x[:, 0] % 5)
    assert "then action" in str(classifier.rules_)
    classifier = pickle.loads(pickle.dumps(classifier))
    assert classifier.predict(unseen).tolist() == (unseen[:, 0] % 5).tolist()
    assert classifier.predict_proba(unseen) == pytest.approx(np.eye(5)[unseen[:, 0] % 5])
    assert set(classifier.apply(unseen)) <= {0, 1}


def test_regressor_constructs_a_term():
    x, unseen = np.random.default_rng(0).integers(30, size=(2, 500, 2))
    y, expected = (5.0 * (samples.prod(axis=1) > 150) for samples in (x, unseen))
    assert PatternRegressor(effort="low").fit(x, y).score(unseen, expected) > 0.95
    plain = PatternRegressor(effort="low", constructed_features=False).fit(x, y)
    assert plain.score(unseen, expected) < 0.9
