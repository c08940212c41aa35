"""Remove the rules, conditions and set members that the return does not need."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rulepress._utils import progress
from rulepress.distillation.return_search.objective import Candidate, ReturnObjective
from rulepress.expressions.nodes import CandidateAction, Expression, Literal, Operation
from rulepress.rules.rule import Rule
from rulepress.rules.selectors.first import FirstMatchSelector

MAX_WORK = 100_000  # at effort 1; an evaluation costs its list's conditions, plus the table's share
ROWS_PER_WORK = 20


def prune_list(objective: ReturnObjective, best: Candidate, effort: float) -> Candidate:
    """Apply edits that keep the target, until there is none or the budget for `effort` is spent."""
    work, rejected = MAX_WORK * max(effort, 0.25), set[object]()
    has_changed = best.meets_target
    while has_changed:
        progress.set_status(f"Keeping the return: pruning {best.rules.symbols:,} symbols")
        has_changed = False
        # After a change, the rejected edits go last: most fail again, but some no longer do.
        edits = sorted(_iter_edits(objective, best), key=lambda edit: edit[0] in rejected)
        for key, edited in edits:
            work -= best.rules.conditions + len(objective.table) / ROWS_PER_WORK
            if work < 0 or objective.has_exhausted_steps(effort):
                break
            rules = replace(best.rules, rules=edited)
            candidate = objective.evaluate_rules(rules, may_stop_early=True)
            if has_changed := candidate.meets_target:
                best = candidate
                break
            rejected.add(key)
    return best._replace(rules=best.rules.attach_definitions(best.rules.symbol_table))


def _iter_edits(
    objective: ReturnObjective, best: Candidate
) -> Iterator[tuple[object, tuple[Rule, ...]]]:
    """Yield a key for each edit, and the edited rules. Rules that are used least come first."""
    rules, context = tuple(best.rules), best.rules.bind_states(objective.table)
    deciding_rules = FirstMatchSelector(best.rules).find_deciding_rules(context)
    usage = np.bincount(deciding_rules + 1, best.visits, len(rules) + 1)[1:-1]
    if np.count_nonzero(usage == 0) > 1:
        yield "unused", (*(rules[index] for index in np.flatnonzero(usage)), rules[-1])
    indices = np.argsort(usage, kind="stable").tolist()
    for index in indices:
        yield rules[index], (*rules[:index], *rules[index + 1 :])
    if len(rules) > 1 and not isinstance(rules[-2].conclusion, CandidateAction):
        yield rules[-2:], (*rules[:-2], replace(rules[-2], conditions=()))
    for index in indices:
        conditions = rules[index].conditions
        for position, condition in enumerate(conditions):
            for replacement in ((), *((shorter,) for shorter in _iter_shorter_forms(condition))):
                if edited := (*conditions[:position], *replacement, *conditions[position + 1 :]):
                    rule = replace(rules[index], conditions=edited)
                    yield rule, (*rules[:index], rule, *rules[index + 1 :])


def _iter_shorter_forms(condition: Expression) -> Iterator[Expression]:
    match condition:
        case Operation("in" | "not in" as operator, (term, *members)) if len(members) > 1:
            if len(members) == 2:
                operator = "==" if operator == "in" else "!="
            for index in range(len(members)):
                yield Operation(operator, (term, *members[:index], *members[index + 1 :]))
        case Operation(operator, (left, Operation("+" | "-", (right, Literal())))):
            yield Operation(operator, (left, right))
