"""Find the most specific rules that match the registers and the goal, and their bindings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from rulepress.pro5.language.methods import Method
from rulepress.pro5.language.terms import ANY, PLS, Rule, Term, Terms, Variable

type Bindings = dict[Term, Term]
MAX_LEAF_SIZE = 2


class _CompiledRule(NamedTuple):
    generality: int
    rule_index: int
    constants: tuple[tuple[int, Term], ...]  # with their slots
    others: tuple[tuple[int, Term], ...]  # variables and PLS


class _Branch(NamedTuple):
    slot: int
    branches: dict[
        Term, _Branch | list[_CompiledRule]
    ]  # by the constant that rules require in the slot
    default: _Branch | list[_CompiledRule]  # the rules that require no constant there


class Matcher:
    """A discrimination tree over the constants of rules."""

    def __init__(self, rules: Sequence[Rule | Method]) -> None:
        self._root = _build_tree(
            [
                _compile_rule(index, rule)
                for index, rule in enumerate(rules)
                if isinstance(rule, Rule)
            ]
        )

    def find_most_specific(self, terms: Terms) -> list[tuple[int, Bindings]]:
        """Return ascending rule indices with bindings. `terms` is the registers, then the goal."""
        candidates: list[_CompiledRule] = []
        pending = [self._root]
        while pending:
            node = pending.pop()
            while isinstance(node, _Branch):
                if branch := node.branches.get(terms[node.slot]):
                    pending.append(branch)
                node = node.default
            candidates += node
        candidates.sort()
        matches: list[tuple[int, Bindings]] = []
        min_generality = len(terms)
        for compiled in candidates:
            if compiled.generality > min_generality:
                break
            if (bindings := _match_rule(compiled, terms)) is not None:
                matches.append((compiled.rule_index, bindings))
                min_generality = compiled.generality
        return matches


def satisfies_constraints(registers: Terms, constraints: Sequence[tuple[int, Term]]) -> bool:
    for slot, term in constraints:
        if registers[slot] == 0 if term is PLS else registers[slot] != term:
            return False
    return True


def get_constraints(pattern: Terms, start: int = 0) -> list[tuple[int, Term]]:
    """Return the slots that `pattern` constrains, with their terms."""
    return [(slot, term) for slot, term in enumerate(pattern, start) if term is not ANY]


def _compile_rule(index: int, rule: Rule) -> _CompiledRule:
    constants, others = [], []
    for constraint in get_constraints(rule.state + rule.goal):
        if constraint[1] is PLS or type(constraint[1]) is Variable:
            others.append(constraint)
        else:
            constants.append(constraint)
    return _CompiledRule(rule.generality, index, tuple(constants), tuple(others))


def _match_rule(compiled: _CompiledRule, terms: Terms) -> Bindings | None:
    for slot, constant in compiled.constants:
        if terms[slot] != constant:
            return None
    bindings: Bindings = {}
    for slot, term in compiled.others:
        if (value := terms[slot]) is ANY:
            continue
        if term is not PLS and term not in bindings:
            bindings[term] = value
        elif value == 0 if (bound := bindings.get(term, PLS)) is PLS else value != bound:
            return None
    return bindings


def _build_tree(rules: list[_CompiledRule]) -> _Branch | list[_CompiledRule]:
    if len(rules) <= MAX_LEAF_SIZE:
        return rules
    # Branch on the slot that excludes the most rules for terms that match one of the rules.
    counts: dict[int, list[int]] = defaultdict(list)
    for (slot, _), count in Counter(chain.from_iterable(r.constants for r in rules)).items():
        counts[slot].append(count)
    savings = {
        slot: sum(sizes) * len(rules) - sum(size * size for size in sizes)
        for slot, sizes in counts.items()
    }
    if not any(savings.values()):
        return rules
    slot = max(savings, key=savings.__getitem__)
    groups: dict[Term, list[_CompiledRule]] = defaultdict(list)
    for rule in rules:
        constants = dict(rule.constants)
        groups[constants.pop(slot, ANY)].append(rule._replace(constants=tuple(constants.items())))
    default = groups.pop(ANY, [])
    return _Branch(
        slot, {term: _build_tree(group) for term, group in groups.items()}, _build_tree(default)
    )
