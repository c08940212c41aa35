"""A method of the advice is adopted only if experience shows that it raises the return."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress.induction.relational.compression import VALUE_STEP
from rulepress.pro5.language.methods import Method, describe_method
from rulepress.pro5.language.printer import format_statement
from rulepress.pro5.language.program import Program
from rulepress.relations.literals import Signature

ADOPTED_COMMENT = "From advice, and confirmed by experience."
MIN_RELATIVE_GAIN = 0.01


def validate_advice(advice: Program) -> None:
    for rule in advice.rules:
        if not isinstance(rule, Method):
            raise InputError(
                f"{advice.source}: line {rule.line}: advice consists of facts and methods; write "
                "this rule as rule(w(find(...)), w(a(GOAL)), steps(get(...), do(...)))"
            )
    for fact in advice.facts:
        if not fact.is_ground:
            raise InputError(
                f"{advice.source}: {format_statement(replace(fact, comment='')).strip()} is not "
                "a fact about particular objects, such as k(e(Fits(TinKey, Chest)));"
            )


def get_subgoal_signatures(advice: Program) -> list[Signature]:
    return [subgoal.signature for method in advice.methods for subgoal in method.subgoals]


def adopt_methods(
    program: Program, advice: Program, run_tasks: Callable[[Program], tuple[int, float]]
) -> Program:
    """Return `program` with the methods of `advice` that improve it.

    `run_tasks` returns the number of solved tasks and their total return, always for the same tasks.
    """
    if not (candidates := advice.methods):
        return program
    scores: dict[tuple[Method, ...], tuple[int, float]] = {}

    def is_better(first: Sequence[Method], second: Sequence[Method]) -> bool:
        for methods in map(tuple, (first, second)):
            if methods not in scores:
                scores[methods] = run_tasks(add_methods(program, advice, methods))
        solved_count, total_return = scores[tuple(second)]
        threshold = total_return + MIN_RELATIVE_GAIN * abs(total_return)
        return scores[tuple(first)] > (solved_count, threshold)

    # Methods may depend on each other, and one wrong method may make the others fail.
    retained = list(candidates)
    for method in candidates:
        others = [other for other in retained if other != method]
        retained = others if is_better(others, retained) else retained
    adopted = retained if is_better(retained, []) else []
    for method in candidates:
        others = [other for other in adopted if other != method]
        included = [other for other in candidates if other == method or other in adopted]
        adopted = included if is_better(included, others) else others
    for method in candidates:
        outcome = "Adopted" if method in adopted else "Not adopted, as it raised no return"
        progress.log_info(f"{outcome}: {describe_method(method)}")
    return add_methods(program, advice, adopted)


def add_methods(program: Program, advice: Program, candidates: Sequence[Method]) -> Program:
    """Rank the `candidates`, in their own order, above the others for the same goal."""
    if not candidates:
        return program
    methods = program.methods
    for method in sorted(candidates, key=lambda method: -method.value)[::-1]:
        signature = method.goal and method.goal.signature
        values = [m.value for m in methods if (m.goal and m.goal.signature) == signature]
        value = round(max(values) + VALUE_STEP, 2) if values else -len(method.steps)
        methods.insert(0, replace(method, value=value, comment=ADOPTED_COMMENT))
    predicates = {literal.predicate for method in candidates for literal in method.literals}
    facts = (*program.facts, *(fact for fact in advice.facts if fact.terms[4] in predicates))
    links = tuple(dict.fromkeys([*program.links, *advice.links]))
    return Program(tuple(methods), tuple(dict.fromkeys(facts)), links=links)
