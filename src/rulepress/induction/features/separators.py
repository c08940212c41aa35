"""Sparse linear separators with small integer weights, from robust logistic regression."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.nodes import Expression, count_symbols, get_children, make_operation
from rulepress.induction.features.basic_terms import get_comparable_pairs
from rulepress.induction.features.enumeration import create_absolute_values, create_products
from rulepress.induction.features.screening import SplitScreen
from rulepress.induction.features.targets import Target
from rulepress.induction.linear_forms import combine_forms, make_sum, normalize_form
from rulepress.induction.regret_list.model import Term
from rulepress.induction.regret_list.sample import Sample

MAX_FITTED_ROWS = 1024
MAX_SUPPORT = 24
MAX_NONLINEAR_SUPPORT = 7
MAX_NONLINEAR_SYMBOLS = 14  # a longer sum is a curve fit, which does not extrapolate
MAX_MULTIPLIED_TERMS = 8
MAX_EXCHANGED_SUPPORT = 3
EXCHANGE_CANDIDATES = 2
MAX_SCALE = 12
LABEL_NOISE = 0.03  # the assumed share of flipped labels, which bounds an outlier's loss
RIDGE = 1e-4
MIN_LOSS_GAIN = 4.0  # in nats, for one more operand
ROUNDING_BINS = 4096


def create_nonlinear_basis(sample: Sample, atoms: list[Term]) -> list[Term]:
    """Return products, squares and distances, which often have no gain until they are summed."""
    atoms = atoms[:MAX_MULTIPLIED_TERMS]
    expressions: list[Expression] = []
    for left, right in get_comparable_pairs(sample, atoms):
        difference = make_operation("-", left.expression, right.expression)
        expressions += [
            make_operation("*", difference, difference),
            make_operation("abs", difference),
        ]
        expressions += [make_operation(name, *difference.operands) for name in ("min", "max")]
    absolute_values = create_absolute_values(sample, atoms)
    # A signed square, such as a stopping distance in either direction.
    expressions += [
        make_operation("*", *get_children(term.expression), term.expression)
        for term in absolute_values
    ]
    return [
        *create_products(sample, atoms),
        *absolute_values,
        *map(sample.create_term, expressions),
    ]


def find_separator(
    sample: Sample, target: Target, basis: list[Term], max_support: int, penalty: float
) -> Term | None:
    """Return the weighted sum of `basis` terms with the least error plus `penalty` per symbol."""
    values = np.array([sample.get_values(term)[target.rows] for term in basis])
    with np.errstate(all="ignore"):
        fitted = values[:, :MAX_FITTED_ROWS]
        deviations = fitted.std(axis=1)
        usable = np.flatnonzero((deviations > 0) & np.isfinite(deviations))
        standardized = (fitted - fitted.mean(axis=1, keepdims=True))[usable] / deviations[
            usable, None
        ]
    sizes = np.array([term.symbol_count for term in basis])
    model = _LogisticModel(standardized, sizes[usable], target.signed_weights[:MAX_FITTED_ROWS])
    model.select_forward(max_support)
    if len(model.support) < 2:
        return None
    fits = np.array(list(model.iter_backward())) / deviations[usable]
    support = usable[fits.any(axis=0)]
    candidates = np.array([w for fit in fits[:, fits.any(axis=0)] for w in _iter_roundings(fit)])
    terms = [basis[index] for index in support.tolist()]
    weights = _optimize_weights(target, terms, values[support], candidates, penalty)
    form = combine_forms(zip((term.expression for term in terms), weights.tolist(), strict=True))
    is_nonlinear = any(count_symbols(operand) > 1 for operand in form)
    if len(form) < 2 or (is_nonlinear and count_symbols(make_sum(form)) > MAX_NONLINEAR_SYMBOLS):
        return None
    names = {name: index for index, name in enumerate(term.expression for term in basis)}
    ordered = dict(sorted(form.items(), key=lambda item: names.get(item[0], len(names))))
    return sample.create_term(make_sum(normalize_form(ordered)))


class _LogisticModel:
    hessian: Array
    loss: float

    def __init__(self, basis: Array, sizes: Array, signed_weights: Array) -> None:
        self._squares, self._size_discounts = basis**2, 0.97**sizes
        self.basis, self.labels = basis, np.sign(signed_weights)
        self.weights = np.abs(signed_weights) / np.abs(signed_weights).mean()
        self.support: list[int] = []
        self.coefficients = np.zeros(1)  # the intercept, then one for each of `support`
        self._refit()

    def select_forward(self, max_support: int) -> None:
        """Add the operand with the best score test, until none is significant."""
        while len(self.support) < min(max_support, len(self.basis)):
            gains = self._estimate_gains()
            if gains.max() < MIN_LOSS_GAIN:
                return
            self._add(int(gains.argmax()))

    def iter_backward(self) -> Iterator[Array]:
        """Yield a coefficient for each basis term, dropping the least significant each time."""
        while len(self.support) >= 2:
            best = self._exchange() if len(self.support) <= MAX_EXCHANGED_SUPPORT else self
            for model in dict.fromkeys((self, best)):
                coefficients = np.zeros(len(self.basis))
                coefficients[model.support] = model.coefficients[1:]
                yield coefficients
            wald = best.coefficients**2 / np.diag(np.linalg.inv(best.hessian))
            self.support, self.coefficients, self.hessian = (
                best.support,
                best.coefficients,
                best.hessian,
            )
            self._remove(int(wald[1:].argmin()))

    def _exchange(self) -> Self:
        """Return the best model in which one operand after another is replaced."""
        best = self
        for operand in self.support:
            reduced = copy(best)
            reduced._remove(best.support.index(operand))
            gains = reduced._estimate_gains()
            gains[operand] = 0
            for other in np.argsort(-gains, kind="stable")[:EXCHANGE_CANDIDATES].tolist():
                if gains[other] > 0:
                    (model := copy(reduced))._add(other)
                    best = model if model.loss < best.loss - 1 else best
        return best

    def _estimate_gains(self) -> Array:
        """[basis term]: the score test's estimate of the loss that it would remove."""
        cross = self.basis @ (self.design * self.curvatures).T
        explained = (cross * np.linalg.solve(self.hessian, cross.T).T).sum(axis=1)
        variances = np.maximum(self._squares @ self.curvatures - explained, 0) + 10 * RIDGE
        gains = (self.basis @ self.gradients) ** 2 / (2 * variances) * self._size_discounts
        gains[self.support] = 0
        return gains

    def _add(self, operand: int) -> None:
        self.support, self.coefficients = [*self.support, operand], np.append(self.coefficients, 0)
        self._refit()

    def _remove(self, position: int) -> None:
        # The others absorb the operand, which keeps Newton's method near the optimum.
        column = np.linalg.inv(self.hessian)[:, position + 1]
        shift = column * self.coefficients[position + 1] / column[position + 1]
        self.coefficients = np.delete(self.coefficients - shift, position + 1)
        self.support = self.support[:position] + self.support[position + 1 :]
        self._refit()

    def _refit(self) -> None:
        self.design = np.vstack([np.ones(len(self.labels)), self.basis[self.support]])
        ridge = RIDGE * np.eye(len(self.design))
        # A shrunken start recovers from coefficients that put many rows beyond the outlier bound.
        if self._update_derivatives(self.coefficients / 8) < self._update_derivatives(
            self.coefficients
        ):
            self.coefficients = self.coefficients / 8
        loss = self._update_derivatives(self.coefficients)
        for _ in range(12):
            self.hessian = (self.design * self.curvatures) @ self.design.T + ridge
            gradient = self.design @ self.gradients - RIDGE * self.coefficients
            step, previous = np.linalg.solve(self.hessian, gradient), loss
            for scale in (1.5, 0.5, 0.1, 0):
                if (loss := self._update_derivatives(self.coefficients + scale * step)) <= previous:
                    break
            self.coefficients = self.coefficients + scale * step
            if previous - loss < 0.1:
                break
        self.loss = loss
        self.hessian = (self.design * self.curvatures) @ self.design.T + ridge

    def _update_derivatives(self, coefficients: Array) -> float:
        """Return the loss. Each row counts by the probability that its label is not flipped."""
        margins = np.clip(self.labels * (coefficients @ self.design), -30, 30)
        correct = 1 / (1 + np.exp(-margins))
        likelihoods = LABEL_NOISE + (1 - 2 * LABEL_NOISE) * correct
        residuals = self.weights * (1 - 2 * LABEL_NOISE) * correct / likelihoods * (1 - correct)
        self.gradients, self.curvatures = self.labels * residuals, residuals * correct
        return float(RIDGE * coefficients @ coefficients / 2 - self.weights @ np.log(likelihoods))


def _iter_roundings(coefficients: Array) -> Iterator[Array]:
    magnitudes = np.abs(coefficients[coefficients != 0])
    if not len(magnitudes):
        return
    yield np.sign(coefficients)
    smallest = max(magnitudes.min(), 1e-6 * magnitudes.max())
    yield np.rint(coefficients / max(np.median(magnitudes), smallest))
    for scale in range(1, MAX_SCALE + 1):
        if scale <= 3 or len(magnitudes) <= 5:
            yield np.rint(scale * coefficients / smallest)


def _optimize_weights(
    target: Target, terms: list[Term], values: Array, candidates: Array, penalty: float
) -> Array:
    """Choose the best of the integer `candidates`, and improve it by changing one weight at a time."""
    screen = SplitScreen([target], len(target.rows), ROUNDING_BINS)
    sizes = np.array([term.symbol_count for term in terms])
    is_flag = np.array([term.is_flag for term in terms])

    def compute_objectives(weights: Array) -> Array:
        magnitudes = np.abs(weights)
        symbols = (magnitudes > 0) @ sizes + (magnitudes > 1).sum(axis=1)
        digits = np.log10(np.maximum(magnitudes, 1)).sum(axis=1)
        objectives = screen.score(weights @ values)[1][:, 0] + penalty * (symbols + digits)
        # Flags with unequal weights, or only two of them, disguise a conjunction.
        only_flags = ~magnitudes[:, ~is_flag].any(axis=1)
        is_count = (magnitudes.max(axis=1) == 1) & (magnitudes.sum(axis=1) > 2)
        return np.where(only_flags & ~is_count, np.inf, objectives)

    best, best_objective = np.zeros(len(terms)), np.inf
    steps = np.vstack([np.eye(len(terms)), -np.eye(len(terms))])
    for _ in range(8):
        objectives = compute_objectives(candidates) if len(candidates) else np.full(1, np.inf)
        if objectives.min() >= best_objective:
            break
        best, best_objective = candidates[objectives.argmin()], objectives.min()
        candidates = np.vstack([best + steps, best * (1 - np.eye(len(terms))), np.rint(best / 2)])
    return best.astype(np.int64)
