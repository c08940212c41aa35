"""Mine a domain's rules from its experience, and place the user's heuristics among them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.features import States
from rulepress.expressions.nodes import CandidateAction, Name
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.association.ranked import Cases, mine_ranked_rules
from rulepress.induction.conditions.terms import bind_all_features
from rulepress.productions.elaborations import get_created_attributes
from rulepress.productions.heuristics import EXCLUDING_KINDS, HIGHEST_ATTRIBUTE, KINDS
from rulepress.productions.nodes import Production
from rulepress.rules.rule import Preference, Rule
from rulepress.soar.experience import TaskExperience, number_groups
from rulepress.soar.policy import get_preference_kind
from rulepress.soar.task import Domain
lazy from rulepress.soar.list_mining import mine_list_rules

MAX_MINED_ROWS = 30_000  # in total, over all tasks
MAX_MINED_OBJECT_ROWS = 120_000  # where a state has one row for each object


def create_heuristic_rules(productions: Collection[Production]) -> list[Rule]:
    """Return one rule for each kind of preference in each production, in order of precedence."""
    rules = []
    for kind in KINDS:
        for production in productions:
            name = HIGHEST_ATTRIBUTE if kind == "highest" else f"{production.name}-{kind}"
            if name in get_created_attributes([production]):
                preference = Preference(
                    "worst" if kind in EXCLUDING_KINDS else "best", CandidateAction()
                )
                rules.append(Rule((Name(name),), preference, "a heuristic"))
    return list(dict.fromkeys(rules))


def sample_experience(domain: Domain, experiences: Sequence[TaskExperience]) -> TaskExperience:
    """Concatenate the first rows of each task, up to a max-min fair quota."""
    remaining = MAX_MINED_OBJECT_ROWS if domain.object_name else MAX_MINED_ROWS
    sizes = sorted(map(len, experiences))
    for index, size in enumerate(sizes):
        if size > (quota := max(1, remaining // (len(sizes) - index))):
            break
        remaining -= size
    return TaskExperience.concatenate([experience.take_first(quota) for experience in experiences])


def mine_rules(
    domain: Domain,
    experience: TaskExperience,
    states: States,
    symbol_table: SymbolTable,
    count_failures: Callable[[Rule], int],
    changing_names: Collection[str],
) -> tuple[list[Rule], SymbolTable]:
    """Return preference rules in priority order, and a symbol table with their definitions."""
    if domain.mines_raw_features:
        return mine_list_rules(experience, states, symbol_table, changing_names)
    cases = Cases(experience.legal, experience.best, experience.worst, experience.is_labeled)
    names = states.names[len(domain.features) :]
    groups = number_groups(experience.keys) if domain.object_name else None
    return mine_ranked_rules(
        states, names, symbol_table, cases, count_failures, groups
    ), symbol_table


def insert_heuristics(
    heuristics: list[Rule],
    mined: list[Rule],
    experience: TaskExperience,
    states: States,
    symbol_table: SymbolTable,
) -> list[Rule]:
    """A heuristic without a counterexample precedes the mined `best` rules.

    Experience overrules the others: a `worst` one is dropped, and a `best` one comes last.
    """
    context, groups = bind_all_features(symbol_table, states), number_groups(experience.keys)
    contexts = list(map(context.with_action, range(len(symbol_table.actions))))
    is_labeled = _reduce_any(experience.best, groups)
    candidates, consistent, overruled = experience.legal & is_labeled, [], []
    for rule in heuristics:
        matches = candidates & np.column_stack([c.evaluate(rule.conditions[0]) for c in contexts])
        if get_preference_kind(rule) == "worst":
            if not (matches & experience.best).any():
                consistent.append(rule)
                candidates = candidates & ~matches
        elif count := int((matches & experience.is_labeled & ~experience.best).sum()):
            overruled.append(replace(rule, note=f"a heuristic; counterexamples: {count:,}"))
        else:
            consistent.append(rule)
            candidates = candidates & ~_reduce_any(matches, groups)
    worst_count = sum(get_preference_kind(rule) == "worst" for rule in mined)
    rules = [*mined[:worst_count], *consistent, *mined[worst_count:]]
    return list(dict.fromkeys(rules + overruled * all(rule.conditions for rule in mined)))


def _reduce_any(mask: Array, groups: Array) -> Array:
    """[row, 1]: whether `mask` holds for any row and action of the row's state."""
    return (np.bincount(groups, mask.any(axis=1)) > 0)[groups, None]
