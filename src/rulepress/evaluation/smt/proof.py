"""Prove that no state satisfies a condition on the state and the rules' decision."""

from collections.abc import Callable

from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress.evaluation.conditions import StateCondition
from rulepress.evaluation.decisions import State, list_actions, predict_decision
from rulepress.evaluation.proof_results import FLOAT64, REAL, ProofResult
from rulepress.evaluation.smt.encoding import ExpressionEncoder, ProgramEncoding, StateSpace
from rulepress.evaluation.smt.script import negate
from rulepress.evaluation.smt.solver import StateSolver
from rulepress.rules.ruleset import RuleSet


def prove_never(
    rules: RuleSet, violation: StateCondition, assumptions: StateCondition, timeout: float
) -> ProofResult:
    """`violation` is the conjunction of `assumptions` and the forbidden expression."""
    space = StateSpace(violation.features)
    solver, program = StateSolver(space, timeout), ProgramEncoding(space, rules)

    def create_replay(condition: StateCondition) -> Callable[[State], bool]:
        return lambda state: condition.is_satisfied(state, predict_decision(rules, state))

    holds, is_undefined = encode_condition(space, violation, program)
    replay = create_replay(violation)
    # If the expression itself is undefined in some state, the replay raises InputError.
    if solver.find_state([is_undefined], replay).is_unknown:
        return ProofResult("unknown")
    result = solver.find_state([holds, negate(program.is_undefined)], replay)
    undefined_state = None
    if result.state is None:
        invalid = solver.find_state([holds, program.is_undefined], replay)
        undefined_state = invalid.state
        if invalid.state is not None or (invalid.arithmetic != FLOAT64 and not result.is_unknown):
            result = invalid
    if (state := result.state) is not None:
        decision = predict_decision(rules, state)
        holds_for_reals = result.arithmetic == REAL and undefined_state is None
        return ProofResult("refuted", FLOAT64, state, decision, holds_for_reals, undefined_state)
    assumed, _ = encode_condition(space, assumptions, program)
    if result.is_unknown or not require_satisfiable(solver, assumed, create_replay(assumptions)):
        return ProofResult("unknown")
    invalid = solver.find_state(
        [assumed, program.is_undefined], lambda state: predict_decision(rules, state) is None
    )
    return ProofResult("proved", result.arithmetic, undefined_state=invalid.state)


def encode_condition(
    space: StateSpace, condition: StateCondition, program: ProgramEncoding | None = None
) -> tuple[str, str]:
    """Return where `condition` holds, and where it is undefined, as `is_satisfied` defines them."""
    script, variables = space.script, dict(space.variables)
    if program is not None and not condition.rules.used_names.isdisjoint(condition.result_names):
        variables.update(zip(condition.result_names, program.results, strict=True))
    encode = ExpressionEncoder(space, variables, condition.symbol_table.definitions).encode
    if program is None or not condition.mentions_action:
        holds, failure = (encode(node).code for node in condition.cases[-1])
        return script.conjoin([holds, negate(failure)]), failure
    selections: dict[object, list[str]] = {action: [] for action in condition.rules.actions}
    for outcome, is_selected in program.outcomes.items():
        for action in list_actions(outcome):
            selections[action].append(is_selected)
    matches, failures = [], []
    for is_selected, case in zip(
        [*map(script.disjoin, selections.values()), program.has_no_action],
        condition.cases,
        strict=True,
    ):
        holds, failure = (encode(node).code for node in case)
        matches.append(script.conjoin([is_selected, holds, negate(failure)]))
        failures.append(script.conjoin([is_selected, failure]))
    return script.disjoin(matches), script.disjoin(failures[:-1])


def require_satisfiable(solver: StateSolver, assumed: str, replay: Callable[[State], bool]) -> bool:
    """Raise InputError if no state satisfies the assumptions. Return False if that is unknown."""
    result = solver.find_state([assumed], replay)
    if result.state is None and not result.is_unknown:
        raise InputError(
            f"no state satisfies {format_parameter('assume')} and the features' bounds, "
            "so a proof would mean nothing"
        )
    return result.state is not None
