"""Prove two rule sets equivalent, or list the regions in which they differ."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils import progress
from rulepress._utils.types import Array
from rulepress.evaluation.decisions import State
from rulepress.evaluation.proof_results import FLOAT64, REAL, DifferenceRegion, DiffResult
from rulepress.evaluation.smt.difference import DifferenceEncoding
from rulepress.evaluation.smt.proof import require_satisfiable
from rulepress.evaluation.smt.regions import RegionBuilder, format_region, make_equalities
from rulepress.evaluation.smt.script import FALSE, negate
from rulepress.evaluation.smt.solver import SearchResult
from rulepress.expressions.logic import make_and
from rulepress.expressions.nodes import Expression, Name
from rulepress.rules.states import bind_states
lazy from rulepress.evaluation.weights import WeightedStates

MAX_REGION_CONDITIONS = 12  # a longer description is replaced by the two deciding rules


def compare_rules(
    encoding: DifferenceEncoding, max_regions: int, sample: WeightedStates | None
) -> DiffResult:
    solver, is_assumed = encoding.solver, encoding.assumptions.is_satisfied
    # If an assumption is undefined in some state, the replay raises InputError.
    if solver.find_state([encoding.is_undefined], is_assumed).is_unknown:
        return DiffResult("unknown")
    first = solver.find_state(encoding.query, encoding.is_different)
    if first.state is None:
        if first.is_unknown or not require_satisfiable(solver, encoding.assumed, is_assumed):
            return DiffResult("unknown")
        return DiffResult("equivalent", first.arithmetic, is_complete=True)
    regions = _RegionList(encoding)
    weights = None if sample is None else _RegionWeights(encoding, sample)
    for seed in weights.iter_seeds(3 * max_regions) if weights else ():
        state = regions.find_uncovered(seed).state
        if state is not None and regions.add_region(state, weights) == max_regions:
            break
    result = regions.find_uncovered({}) if regions.items else first
    while result.state is not None and len(regions.items) < max_regions:
        regions.add_region(result.state, weights)
        result = regions.find_uncovered({})
    items = tuple(sorted(regions.items, key=lambda region: -(region.weight or 0)))
    is_complete = result == SearchResult(None, FLOAT64)
    summary = DiffResult("different", FLOAT64, items, is_complete, first.arithmetic == REAL)
    if weights is None:
        return summary
    first_return, second_return = weights.sample.returns or (None, None)
    return replace(
        summary,
        weight=float(weights.sample.weights[weights.is_different].sum()),
        weight_unit=weights.sample.unit,
        first_return=first_return,
        second_return=second_return,
    )


class _Extent(NamedTuple):
    """The states of a region: those that satisfy `conditions`, or in which `branches` decide."""

    conditions: list[Expression]
    excludes_exceptions: bool = False
    branches: tuple[int, ...] | None = None

    def test_states(self, encoding: DifferenceEncoding, states: Any) -> Array:
        if self.branches is not None:
            return (encoding.find_branches(states) == self.branches).all(axis=1)
        context = bind_states(encoding.scope.rules.symbol_table, encoding.scope.used_names, states)
        context.is_strict = False
        mask = context.evaluate(make_and(self.conditions))
        for rules in (r for r in encoding.pair if r.exceptions and self.excludes_exceptions):
            mask = mask & (rules.exceptions.find_indices(rules.bind_states(states)) < 0)
        return mask


class _RegionList:
    def __init__(self, encoding: DifferenceEncoding) -> None:
        self.encoding, self.builder = encoding, RegionBuilder(encoding.solver, encoding.scope)
        self.items, self._extents = list[DifferenceRegion](), list[_Extent]()
        self._exclusions: list[str] = []

    def find_uncovered(self, values: State) -> SearchResult:
        """Find a difference that is in no region yet, and whose features have `values`."""
        encoding = self.encoding

        def replay(state: State) -> bool:
            if state | values != state or not encoding.is_different(state):
                return False
            by_conditions = (e for e in self._extents if e.branches is None)
            if any(extent.test_states(encoding, state)[0] for extent in by_conditions):
                return False
            listed = {extent.branches for extent in self._extents} - {None}
            if not listed or None in encoding.predict_pair(state):  # `find_branches` could raise
                return True
            return tuple(encoding.find_branches(state)[0].tolist()) not in listed

        query = [*encoding.query, *self._exclusions, encoding.space.test_state(values)]
        return encoding.solver.find_state(query, replay)

    def add_region(self, state: State, weights: _RegionWeights | None) -> int:
        """Add a region around `state`. Return the number of regions."""
        progress.set_status(f"Describing region {len(self.items) + 1}")
        encoding, extent = self.encoding, self._find_extent(state)
        if extent.branches is None:
            parts, numbers = [self.builder.encoder.encode_conjunction(extent.conditions)], None
            parts += [negate(encoding.has_exception)] * extent.excludes_exceptions
            text = format_region(extent.conditions, self.builder.lowering)
        else:
            pairs = list(zip(encoding.programs, extent.branches, strict=True))
            parts = [program.taken[index] for program, index in pairs]
            numbers = tuple(p.program.branches[index].rule_index + 1 for p, index in pairs)
            text = self.builder.symbol_table.format(make_and(extent.conditions))
        self._exclusions.append(negate(encoding.space.script.conjoin(parts)))
        self._extents.append(extent)
        decisions = encoding.predict_pair(state)
        region = DifferenceRegion(text, extent.excludes_exceptions, numbers, state, *decisions)
        if weights is not None:
            region = weights.measure_region(
                region, extent.test_states(encoding, weights.sample.states)
            )
        self.items.append(region)
        return len(self.items)

    def _find_extent(self, state: State) -> _Extent:
        encoding, key_names = self.encoding, self.encoding.find_key_names(state)
        premises = [encoding.assumed, negate(encoding.encode_decisions(state))]
        no_exception = (
            [] if key_names or encoding.has_exception == FALSE else [negate(encoding.has_exception)]
        )
        by_rules = self._find_rule_extent(state)
        max_size = math.inf if by_rules is None else MAX_REGION_CONDITIONS
        conditions = self.builder.generalize_state(
            state, key_names, premises + no_exception, max_size
        )
        if conditions is None:
            names = [name for name in state if name in encoding.scope.used_names]
            return by_rules or _Extent(make_equalities(state, names))
        query = [*premises, self.builder.encoder.encode_conjunction(conditions)]
        return _Extent(
            conditions, bool(no_exception) and encoding.solver.find_conflict(query) is None
        )

    def _find_rule_extent(self, state: State) -> _Extent | None:
        """If a rule of a list decides on each side, return where those two do."""
        encoding = self.encoding
        if {rules.select for rules in encoding.pair} != {"first"} or None in encoding.predict_pair(
            state
        ):
            return None
        indices, conditions = tuple(encoding.find_branches(state)[0].tolist()), []
        for side, index in enumerate(indices):
            _, _, rule_index, action = encoding.programs[side].program.branches[index]
            if rule_index < 0:
                return None
            conditions += encoding.scope.translate_rule(side, rule_index, action)
        return _Extent(conditions, True, indices)


class _RegionWeights:
    def __init__(self, encoding: DifferenceEncoding, sample: WeightedStates) -> None:
        self.sample, self.names = sample, encoding.scope.used_names
        self.context = bind_states(encoding.scope.rules.symbol_table, self.names, sample.states)
        self.is_different = encoding.find_different_rows(sample.states)
        self._uncovered = sample.weights * self.is_different

    def iter_seeds(self, max_count: int) -> Iterator[State]:
        """Draw uncovered states by weight, so that the regions that matter tend to come first."""
        generator = np.random.default_rng(0)
        for _ in range(max_count):
            if not (total := self._uncovered.sum()):
                return
            row = generator.choice(self.context.size, p=self._uncovered / total)
            self._uncovered[row], context = 0, self.context.take(slice(row, row + 1))
            yield {name: context.get_constant(Name(name), 0) for name in context.columns}

    def measure_region(self, region: DifferenceRegion, mask: Array) -> DifferenceRegion:
        weights = self.sample.weights * (mask & self.is_different)
        self._uncovered[weights > 0], total = 0, float(weights.sum())
        if not total or not self.sample.acceptances:
            return replace(region, weight=total)
        first, second = (float(weights[flags].sum() / total) for flags in self.sample.acceptances)
        return replace(region, weight=total, first_agreement=first, second_agreement=second)
