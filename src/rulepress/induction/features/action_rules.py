"""Propose consequents of the form `if CONDITIONS then action`, which apply to every action."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Lookup,
    Name,
    Operation,
    get_children,
    iter_names,
    make_operation,
    replace_children,
)
from rulepress.induction.conditions.terms import get_action_terms
from rulepress.induction.features.enumeration import combine_expressions
from rulepress.induction.regret_list.model import (
    Condition,
    ListRule,
    Term,
    TermKind,
    compute_list_size,
)
from rulepress.induction.regret_list.sample import COMPARATORS, Sample

MAX_ACTIONS = 64  # a state's eligible actions are one machine word
MAX_COMBINED_TERMS = 3
MAX_STATE_OPERANDS = 6
MAX_EXTREMA = 3
MAX_SCORED_STATES = 1024
MAX_CONDITIONS = 160  # in the search for conjunctions
MAX_THRESHOLDS = 12
MAX_REFINED_THRESHOLDS = 128
MAX_LENGTH = 3
BEAM_WIDTH = 5
KEPT_PER_LENGTH = 3

type Conjunction = tuple[Condition, ...]


def get_named_action_terms(sample: Sample) -> list[Term]:
    """Return the user's definitions that mention the action, and the actions' attributes."""
    return list(map(sample.create_term, get_action_terms(sample.problem.symbol_table)))


def combine_action_terms(
    sample: Sample, action_terms: list[Term], atoms: list[Term], weights: Array
) -> list[Term]:
    """Return extrema of the `action_terms`, and their combinations with each other and `atoms`."""
    ordered = (TermKind.INTEGER, TermKind.CONTINUOUS)
    ranked = _rank_extrema(sample, [term for term in action_terms if term.kind in ordered], weights)
    ranked.sort(key=lambda entry: entry[0].symbol_count)  # named families come first
    numbers = list(dict.fromkeys(term.expression for term, _ in ranked))[:MAX_COMBINED_TERMS]
    operands = [term.expression for term in atoms if term.kind in ordered]
    pairs = [
        combine_expressions(operator, *pair)
        for pair in combinations(numbers, 2)
        for operator in ("+", "-", "*")
    ]
    mixed = [
        combine_expressions(operator, number, operand)
        for number in numbers
        for operand in _get_unrelated(operands, number)
        for operator in ("-", "*" if isinstance(number, CandidateAction) else "distance")
    ]
    # The dot product of a move with a direction.
    attributes = [expression for expression in numbers if isinstance(expression, CandidateAction)]
    dot_products = [
        make_operation("+", *map(make_operation, "**", pair, direction, strict=True))
        for pair in combinations(attributes, 2)
        for direction in product(operands[:MAX_STATE_OPERANDS], repeat=2)
        if direction[0] != direction[1]
    ]
    combined = list(map(sample.create_term, numbers + pairs + mixed + dot_products))
    extrema = [
        make_operation("==", term.expression, make_operation(name, *instances))
        for term, name in _rank_extrema(sample, combined, weights)[:MAX_EXTREMA]
        if len(instances := _instantiate_for_actions(sample, term.expression)) > 2  # else compare
    ]
    actions = set(map(str, sample.problem.actions))
    equalities = [
        make_operation("==", CandidateAction(), Name(feature.name))
        for feature in sample.problem.states.features
        if len(actions.intersection(feature.categories)) > 1
        and isinstance(sample.problem.actions[0], str)
    ]
    return combined + list(map(sample.create_term, extrema + equalities))


def _get_unrelated(operands: list[Expression], lookup: Expression) -> list[Expression]:
    members = set(iter_names(lookup))
    return [operand for operand in operands if members.isdisjoint(iter_names(operand))][
        :MAX_STATE_OPERANDS
    ]


def _rank_extrema(sample: Sample, terms: list[Term], weights: Array) -> list[tuple[Term, str]]:
    """Order pairs of a term and "min" or "max" by the regret of the action at that extremum."""
    costs, rows = sample.problem.costs, np.arange(len(sample))

    def compute_regret(entry: tuple[Term, str]) -> float:
        values = sample.get_values(entry[0])
        actions = values.argmin(axis=1) if entry[1] == "min" else values.argmax(axis=1)
        return float(weights @ costs[rows, actions])

    return sorted(product(terms, ("min", "max")), key=compute_regret)


def propose_action_rules(
    sample: Sample, terms: list[Term], weights: Array, baselines: list[Array], penalty: float
) -> list[Conjunction]:
    """Beam search for conjunctions that lower each of the `baselines`, a cost for each state."""
    conditions = [c for term in terms for c in _iter_conditions(sample, term, MAX_THRESHOLDS)]
    if not conditions:
        return []
    scorer = _Scorer(sample, weights)
    masks = np.array([scorer.get_mask((condition,)) for condition in conditions])
    sizes = np.array([_compute_size((condition,)) - 1 for condition in conditions])
    proposals: dict[bytes, Conjunction] = {}
    all_conditions, all_masks, all_sizes = conditions, masks, sizes
    for baseline in baselines:
        kept_indices = _select_conditions(
            all_conditions, scorer.score(all_masks, baseline) - penalty * all_sizes
        )
        conditions = [all_conditions[index] for index in kept_indices]
        masks, sizes = all_masks[kept_indices], all_sizes[kept_indices]
        beam: list[Conjunction] = [()]
        best_score = -np.inf
        for _ in range(MAX_LENGTH):
            scores = np.array(
                [
                    scorer.score(masks & scorer.get_mask(parent), baseline)
                    - penalty * (sizes + _compute_size(parent))
                    for parent in beam
                ]
            )
            children: dict[bytes, Conjunction] = {}
            used_terms: set[tuple[int, Term]] = set()
            for index in np.argsort(-scores, axis=None, kind="stable")[: 40 * BEAM_WIDTH].tolist():
                parent, position = divmod(index, len(conditions))
                child = (*beam[parent], conditions[position])
                mask, key = scorer.get_mask(child), (parent, conditions[position].term)
                is_stricter = mask.any() and (mask != scorer.get_mask(beam[parent])).any()
                if is_stricter and key not in used_terms and len(children) < BEAM_WIDTH:
                    children.setdefault(mask.tobytes(), child)
                    used_terms.add(key)
            is_better, best_score = scores.max() > best_score, scores.max()
            if not (beam := list(children.values())) or not is_better:
                break
            for conjunction in beam[:KEPT_PER_LENGTH] if scores.max() > 0 else ():
                refined = _refine_thresholds(sample, scorer, conjunction, baseline)
                for kept in (conjunction, refined):
                    proposals.setdefault(scorer.get_mask(kept).tobytes(), kept)
    return list(proposals.values())


def _select_conditions(conditions: list[Condition], scores: Array) -> list[int]:
    """Return the indices of each term's best condition, then of each term's second best, and so on."""
    order, counts, ranks = np.argsort(-scores, kind="stable").tolist(), Counter[Term](), {}
    for index in order:
        ranks[index] = counts[conditions[index].term]
        counts[conditions[index].term] += 1
    return sorted(order, key=ranks.__getitem__)[:MAX_CONDITIONS]


class _Scorer:
    def __init__(self, sample: Sample, weights: Array) -> None:
        self.sample, self.rows = sample, np.flatnonzero(weights)[:MAX_SCORED_STATES]
        costs, legal = sample.problem.costs[self.rows], sample.problem.legal
        self.weights, self.action_count = (
            weights[self.rows] * weights.sum() / weights[self.rows].sum(),
            costs.shape[1],
        )
        self.costs = costs
        self._bits = np.uint64(1) << np.arange(self.action_count, dtype=np.uint64)
        self._legal = (
            np.ones(costs.shape, np.bool_) if legal is None else legal[self.rows]
        ) @ self._bits
        self._masks: dict[Condition, Array] = {}

    def get_mask(self, conjunction: Conjunction) -> Array:
        """[state]: the eligible actions, one bit each."""
        mask = self._legal
        for condition in conjunction:
            if condition not in self._masks:
                values = self.sample.get_values(condition.term)[self.rows]
                self._masks[condition] = (
                    COMPARATORS[condition.operator](values, condition.value) @ self._bits
                )
            mask = mask & self._masks[condition]
        return mask

    def score(self, masks: Array, baseline: Array) -> Array:
        """[candidate]: the regret that its first eligible actions remove from `baseline`."""
        gains = np.zeros((len(self.rows), self.action_count + 1))
        gains[:, :-1] = (baseline[self.rows, None] - self.costs) * self.weights[:, None]
        first = np.minimum(np.bitwise_count(~masks & (masks - np.uint64(1))), self.action_count)
        return gains.take(first + np.arange(len(gains)) * gains.shape[1]).sum(axis=1)


def _compute_size(conjunction: Conjunction) -> float:
    return compute_list_size([ListRule((), conjunction)])


def _iter_conditions(sample: Sample, term: Term, max_thresholds: int) -> Iterator[Condition]:
    if term.is_flag:
        yield from (Condition(term, "==", value) for value in (0, 1))
        return
    values = sample.get_values(term)[:MAX_SCORED_STATES]
    levels = np.unique(values)
    if term.kind != TermKind.CONTINUOUS and len(levels) <= max_thresholds:
        yield from (Condition(term, op, level) for level in levels.tolist() for op in ("==", "!="))
    if term.kind == TermKind.CATEGORY:
        return
    if levels[0] <= 0 <= levels[-1]:
        yield from (Condition(term, operator, 0) for operator in ("<", "<=", ">", ">="))
    if term.symbol_count > 2:
        max_thresholds //= 3
    if len(levels) > max_thresholds:
        shares = np.linspace(0, 1, max_thresholds + 1)[1:]
        levels = np.unique(np.quantile(values, shares, method="lower"))
    yield from (Condition(term, op, level) for level in levels[:-1].tolist() for op in ("<=", ">"))


def _refine_thresholds(
    sample: Sample, scorer: _Scorer, conjunction: Conjunction, baseline: Array
) -> Conjunction:
    for index, condition in enumerate(conjunction):
        if condition.operator in ("<=", ">") and not condition.omits_constant:
            variants = [conjunction] + [
                (*conjunction[:index], other, *conjunction[index + 1 :])
                for other in _iter_conditions(sample, condition.term, MAX_REFINED_THRESHOLDS)
                if other.operator == condition.operator
            ]
            scores = scorer.score(np.array(list(map(scorer.get_mask, variants))), baseline)
            conjunction = variants[int(scores.argmax())]
    return conjunction


def _instantiate_for_actions(sample: Sample, expression: Expression) -> list[Expression]:
    """Return `expression` for each action in turn; nothing if that needs more than its lookups."""
    symbol_table = sample.problem.symbol_table

    def substitute(node: Expression, index: int) -> Expression:
        match node:
            case Lookup(index=CandidateAction(None)):
                return Name(node.members[index])
            case Lookup(index=Operation("+", (CandidateAction(None), Literal(int(offset))))):
                return Name(node.members[index + offset])
        return replace_children(node, tuple(substitute(part, index) for part in get_children(node)))

    instances = [substitute(expression, index) for index in range(len(symbol_table.actions))]
    return [] if symbol_table.mentions_action(instances[0]) else instances
