"""Search for a state that satisfies a query. A state counts only after it is replayed."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from rulepress._utils.extras import import_extra
from rulepress.data.features import Feature
from rulepress.data.numbers import to_python_number
from rulepress.evaluation.decisions import State
from rulepress.evaluation.proof_results import FLOAT64, REAL
from rulepress.evaluation.smt.encoding import StateSpace
from rulepress.evaluation.smt.rounding import ValueReader
from rulepress.evaluation.smt.script import FALSE
from rulepress.rules.program import get_input_bound

MAX_REFINEMENTS = 24
FLOAT64_TIME_FRACTION = 0.05  # of the timeout, for extending a proof from the reals to float64
PERTURBATIONS = (1e-3, 1e-9, 1e-15)  # relative; a model tends to lie exactly on a threshold


class SearchResult(NamedTuple):
    state: State | None = None
    # The arithmetic in which no state exists. With a state, REAL means that it needs rounding.
    arithmetic: str | None = None

    @property
    def is_unknown(self) -> bool:
        return self.state is None and self.arithmetic is None


class StateSolver:
    def __init__(self, space: StateSpace, timeout: float) -> None:
        self._z3: Any = import_extra("z3", "prove", "a proof")
        self.space, self.timeout, self.deadline = space, timeout, time.monotonic() + timeout
        self._context = self._z3.Context()
        self._solvers = {key: self._z3.SimpleSolver(self._context) for key in (REAL, FLOAT64)}
        self._loaded_counts = dict.fromkeys(self._solvers, 0)
        self._get_constant = cache(self._create_constant)

    @property
    def is_timed_out(self) -> bool:
        return time.monotonic() >= self.deadline

    def find_state(
        self, conditions: Sequence[str], replay: Callable[[State], bool]
    ) -> SearchResult:
        """Find a float64 state in which `conditions` hold and `replay` confirms it."""
        if FALSE in conditions:
            return SearchResult(None, FLOAT64)
        start, is_satisfiable = time.monotonic(), self._check(REAL, conditions, self.deadline)
        if is_satisfiable:
            if (state := self._replay_model(self._get_model(REAL), replay)) is not None:
                return SearchResult(state)
        elif is_satisfiable is False and not self.space.script.has_rounding:
            return SearchResult(None, FLOAT64)
        arithmetic, deadline = None, self.deadline
        if is_satisfiable is False:
            arithmetic = REAL
            budget = FLOAT64_TIME_FRACTION * self.timeout + 5 * (time.monotonic() - start)
            deadline = min(deadline, start + budget)
        for _ in range(MAX_REFINEMENTS):
            if not (is_satisfiable := self._check(FLOAT64, conditions, deadline)):
                return SearchResult(None, arithmetic if is_satisfiable is None else FLOAT64)
            model = self._get_model(FLOAT64)
            if (state := self._replay_model(model, replay)) is not None:
                return SearchResult(state, arithmetic)
            if not self.space.rounding.refine(model):
                break
        return SearchResult(None, arithmetic)

    def find_conflict(
        self, conditions: Sequence[str], refinements: int = 0, *, for_reals: bool = False
    ) -> set[str] | None:
        """Return some of `conditions` that no float64 state satisfies, or None if none are shown."""
        script = self.space.script
        arithmetic = FLOAT64 if script.has_rounding and not for_reals else REAL
        is_satisfiable = self._check(arithmetic, conditions, self.deadline)
        if is_satisfiable and refinements and arithmetic == FLOAT64:
            is_refined = self.space.rounding.refine(self._get_model(FLOAT64))
            return self.find_conflict(conditions, refinements - 1) if is_refined else None
        if is_satisfiable is not False:
            return None
        core = {constant.decl().name() for constant in self._solvers[arithmetic].unsat_core()}
        return {code for code in conditions if script.define_condition(code) in core}

    def _create_constant(self, name: str, sort: str) -> Any:
        return getattr(self._z3, sort)(name, self._context)

    def _check(self, arithmetic: str, conditions: Sequence[str], deadline: float) -> bool | None:
        """Return whether the conjunction of `conditions` is satisfiable, or None if that is unknown."""
        script, solver, z3 = self.space.script, self._solvers[arithmetic], self._z3
        names = list(map(script.define_condition, conditions))
        if time.monotonic() >= deadline:
            return None
        if commands := script.commands[arithmetic][self._loaded_counts[arithmetic] :]:
            solver.from_string("\n".join(commands))
            self._loaded_counts[arithmetic] += len(commands)
        solver.set(timeout=max(1, int(min(1000 * (deadline - time.monotonic()), 2**31))))
        result = solver.check(*(self._get_constant(name, "Bool") for name in names))
        if result == z3.unknown and "keyboard" in solver.reason_unknown():
            raise KeyboardInterrupt
        return None if result == z3.unknown else result == z3.sat

    def _get_model(self, arithmetic: str) -> ValueReader:
        model, z3 = self._solvers[arithmetic].model(), self._z3

        def read_value(name: str, sort: str) -> Fraction:
            value = model.eval(self._get_constant(name, sort), model_completion=True)
            if sort == "Bool":
                return Fraction(z3.is_true(value))
            text = (value.approx(40) if z3.is_algebraic_value(value) else value).as_string()
            # `int` refuses a text with thousands of digits.
            numerator, _, denominator = text.partition("/")
            return Fraction(int(Decimal(numerator)), int(Decimal(denominator or 1)))

        return read_value

    def _replay_model(self, model: ValueReader, replay: Callable[[State], bool]) -> State | None:
        features, tried = self.space.features, set()
        for state in _iter_nearby_states(self.space.read_state(model), features):
            if (key := tuple(state.values())) not in tried:
                tried.add(key)
                if all(_is_in_domain(state[f.name], f) for f in features) and replay(state):
                    return state
        return None


def _iter_nearby_states(state: State, features: Sequence[Feature]) -> Iterator[State]:
    """Yield `state` with short decimals, then as it is, then perturbed."""
    numbers = {f.name: float(state[f.name]) for f in features if f.kind == "float"}

    def replace_numbers(change: Callable[[float], float]) -> State:
        return state | {name: to_python_number(change(value)) for name, value in numbers.items()}

    for digits in (2, 4, 8, 17):
        yield replace_numbers(lambda value: float(f"{value:.{digits}g}"))  # noqa: B023
    generator = random.Random(0)
    for scale in PERTURBATIONS * 2:
        yield replace_numbers(lambda value: value + (value or 1) * scale * generator.uniform(-1, 1))  # noqa: B023


def _is_in_domain(value: Any, feature: Feature) -> bool:
    if feature.kind == "category":
        return True
    return feature.bounds[0] <= value <= feature.bounds[1] and abs(value) < get_input_bound(feature)
