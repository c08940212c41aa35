"""Round the weights of a linear list, and convert it to a RuleSet."""

import math
from collections.abc import Sequence

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.features import Feature
from rulepress.data.numbers import to_python_number
from rulepress.data.outputs import Output
from rulepress.data.table import Action
from rulepress.expressions.nodes import Expression, Literal, Operation, make_operation
from rulepress.induction.linear.basis import Basis
from rulepress.induction.linear.model import LinearList
from rulepress.rules.rule import Assignments, Rule
from rulepress.rules.ruleset import RuleSet


def round_form(form: Array, z: Array, tolerance: float, *, is_condition: bool) -> Array:
    """Round so that no term moves by more than about `tolerance` of the form's deviation in `z`.

    A condition is first scaled so that its dominant term has the coefficient 1 or -1.
    """
    deviations = z.std(axis=0) if form[0] else np.sqrt((z**2).mean(axis=0))
    deviations = np.where(deviations > 0, deviations, 1)
    if is_condition and form[1:].any():
        form = form / abs(form[1 + np.abs(form * deviations)[1:].argmax()])
    scale = float((z @ form).std()) if form[1:].any() else 0
    scale, rounded = scale or float(np.abs(form).max()), form.copy()
    for term in np.flatnonzero(form)[::-1]:  # the constant is last, and absorbs the others' changes
        decimals = math.ceil(-math.log10(2 * tolerance * scale / deviations[term]))
        value = round(
            float(rounded[term]), max(decimals, 0) if abs(rounded[term]) < 10 else decimals
        )
        rounded[0] += (rounded[term] - value) * z[:, term].mean() if term and form[0] else 0
        rounded[term] = value + 0.0
    return rounded


def round_list(rule_list: LinearList, z: Array, tolerance: float) -> LinearList:
    forms = zip(rule_list.weights, rule_list.is_condition, strict=True)
    rounded = [round_form(form, z, tolerance, is_condition=flag) for form, flag in forms]
    return rule_list.replace_weights(np.reshape(rounded, rule_list.weights.shape))


def to_rule_set(
    rule_list: LinearList,
    basis: Basis,
    features: tuple[Feature, ...],
    actions: tuple[Action, ...],
    outputs: Sequence[Output],
) -> RuleSet:
    rules, names = [], tuple(output.name for output in outputs)
    for conditions, forms, action in rule_list.rules:
        nodes = [_build_condition(form, basis) for form in conditions]
        if any(node is False for node in nodes):
            continue
        sums = tuple(_build_sum(form, basis) for form in forms)
        tests = tuple(dict.fromkeys(node for node in nodes if not isinstance(node, bool)))
        rules.append(Rule(tests, Assignments(names, sums) if outputs else actions[action]))
        if not tests:
            break
    return RuleSet(features, actions, tuple(rules), outputs=tuple(outputs))


def _build_term(coefficient: float, node: Expression) -> Expression:
    number = Literal(to_python_number(float(coefficient)))
    if isinstance(node, Literal):
        return number
    if abs(coefficient) == 1:
        return node if coefficient == 1 else make_operation("negate", node)
    if isinstance(node, Operation) and node.operator == "*":  # needs no brackets in this order
        return make_operation("*", _build_term(coefficient, node.operands[0]), node.operands[1])
    return make_operation("*", number, node)


def _build_sum(form: Array, basis: Basis, first_term: int | None = None) -> Expression:
    terms = sorted(np.flatnonzero(form).tolist(), key=lambda term: (term != first_term, not term))
    if not terms:
        return Literal(0)
    total = _build_term(form[terms[0]], basis.expressions[terms[0]])
    for term in terms[1:]:
        operand = _build_term(abs(form[term]), basis.expressions[term])
        total = make_operation("+" if form[term] > 0 else "-", total, operand)
    return total


def _build_condition(form: Array, basis: Basis) -> Expression | bool:
    """Return the comparison `form > 0`, or its truth value if that is constant."""
    terms = 1 + np.flatnonzero(form[1:])
    if not len(terms):
        return bool(form[0] > 0)
    first = int(terms[np.abs(np.abs(form[terms]) - 1).argmin()])
    node, sign = basis.expressions[first], math.copysign(1, form[first])
    operator, left, bound = ">" if sign > 0 else "<", sign * np.append(0, form[1:]), -sign * form[0]
    if len(terms) == 1 and first <= len(basis.inputs):
        feature, category = basis.inputs[first - 1]
        if category is not None:
            assert isinstance(node, Operation)
            if (is_inside := bool(form[0] + form[first] > 0)) == (form[0] > 0):
                return is_inside
            return Operation("==" if is_inside else "!=", node.operands)
        if feature.kind == "int" and left[first] == 1:
            bound = math.floor(bound) if sign > 0 else math.ceil(bound)
    if len(terms) > 1 and not bound:
        others = np.where(np.arange(len(form)) == first, 0, -left)
        return make_operation(operator, _build_term(left[first], node), _build_sum(others, basis))
    return make_operation(
        operator, _build_sum(left, basis, first), Literal(to_python_number(float(bound) + 0.0))
    )
