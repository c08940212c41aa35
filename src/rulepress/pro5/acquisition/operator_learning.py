"""Learn the operators of one action from its transitions.

Transitions with the same lifted changes share an operator. Its preconditions are the facts that it
deletes, and the fewest features of the join of its successes that exclude its failures.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, count, islice, product
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rulepress.induction.relational.compression import iter_cover
from rulepress.induction.relational.features import (
    Feature,
    compute_feature_matrix,
    create_lifting,
    evaluate_feature,
    iter_chains,
    lift_literal,
    merge_features,
)
from rulepress.pro5.acquisition.transitions import Transition
from rulepress.pro5.runtime.world import FactSet
from rulepress.relations.literals import (
    EQUALS,
    WILDCARD,
    Fact,
    Literal,
    Variable,
    collect_variables,
    match_terms,
    sort_facts,
)
from rulepress.relations.operators import Operator, Simulator
from rulepress.relations.query import Query
from rulepress.relations.state import State

MAX_BINDINGS = 24  # of an operator's implicit variables, in one transition
MAX_EFFECT_SETS = 12  # of one action
MAX_EFFECTS = 12
MAX_REWARD_LEVELS = 4
MAX_SPLITS = 12


class _Example(NamedTuple):
    state: State
    objects: tuple[Any, ...]
    reward: float


class _Fit(NamedTuple):
    operators: list[Operator]
    error_count: float  # failures for which the preconditions hold


class OperatorLearner:
    def __init__(
        self,
        transitions: Sequence[Transition],
        advice_facts: Sequence[Fact],
        derived_facts: Collection[Fact],
        fluent_predicates: Collection[str],
    ) -> None:
        """`advice_facts` are added to each state, and `derived_facts` are removed from it."""
        self._transitions, self._fluent_predicates = transitions, fluent_predicates
        self._states: dict[FactSet, State] = {}
        self._changes = []
        for before, _, after, *_ in transitions:
            if before not in self._states:
                facts = (fact for fact in before.ordered if fact not in derived_facts)
                self._states[before] = State([*facts, *advice_facts])
            self._changes.append((before.facts ^ after.facts).difference(derived_facts))

    def learn_operators(self) -> list[Operator]:
        groups = defaultdict(list)
        for index, changes in enumerate(self._changes):
            if 0 < len(changes) <= MAX_EFFECTS:
                groups[_lift_changes(self._transitions[index], changes)].append(index)
        operators, explained = list[Operator](), set[int]()
        # Fewer changes may be the same operator, with an added fact that already held.
        templates = sorted(groups, key=lambda t: (-len(t.effects), -len(t.action.variables)))
        for template in templates[:MAX_EFFECT_SETS]:
            if not explained.issuperset(groups[template]):
                successes, failures = self._label_examples(template, groups[template])
                explained.update(successes)
                if successes:
                    operators += self._fit_rewards(template, list(successes.values()), failures)
        return operators

    def count_errors(self, operators: Sequence[Operator]) -> tuple[int, int]:
        """Return the numbers of transitions with mispredicted changes, and rewards."""
        simulator, change_errors, reward_errors = Simulator(operators), 0, 0
        for transition, changes in zip(self._transitions, self._changes, strict=True):
            state = self._states[transition.before]
            predicted, reward = simulator.predict_changes(state, transition.action)
            change_errors += predicted != changes
            reward_errors += bool(changes) and not math.isclose(reward, transition.reward)
        return change_errors, reward_errors

    def _label_examples(
        self, template: Operator, members: Sequence[int]
    ) -> tuple[dict[int, _Example], list[_Example]]:
        """Bind the template in each transition, and compare its changes with the observed ones."""
        variables, inputs = _get_variables(template), collect_variables([template.action])
        query = Query(template.deletions, inputs, template.variables[len(inputs) :])
        # A variable that occurs only in additions ranges over the objects seen at its position.
        free, domains = variables[len(template.variables) :], []
        for variable in free:
            literal = next(a for a in template.additions if variable in a.terms)
            facts = (f for i in members for f in self._changes[i] if f[0] == literal.predicate)
            position = literal.fact.index(variable)
            domains.append(sorted({f[position] for f in facts if len(f) > position}, key=repr))
        successes, failures = {}, []
        for index, (before, action, _, reward, _) in enumerate(self._transitions):
            if (head := match_terms(template.action.terms, action[1:])) is None:
                continue
            state, changes = self._states[before], self._changes[index]
            changed = {argument for fact in changes for argument in fact[1:]}
            choices = [sorted(domain, key=lambda value: value not in changed) for domain in domains]
            answers = query.find(state, list(head.values()), MAX_BINDINGS)
            for answer, rest in islice(product(answers, product(*choices)), MAX_BINDINGS):
                objects = (*head.values(), *answer, *rest)
                predicted = template.predict_changes(
                    state, dict(zip(variables, objects, strict=True))
                )
                if predicted != changes:
                    failures.append(_Example(state, objects, reward))
                elif changes and len(set(objects)) - len(set(head.values())) == len(objects) - len(
                    head
                ):
                    # Where an implicit variable repeats an object, a smaller template applies.
                    successes[index] = _Example(state, objects, reward)
        return successes, failures

    def _fit_rewards(
        self, template: Operator, successes: list[_Example], failures: list[_Example]
    ) -> list[Operator]:
        """Return operators for each level of reward, if conditions tell the levels apart."""
        fit, levels = self._fit_cases(template, successes, failures), defaultdict(list)
        for example in successes:
            levels[example.reward].append(example)
        if 1 < len(levels) <= MAX_REWARD_LEVELS:
            fits = [
                self._fit_cases(template, level, failures + [e for e in successes if e.reward != r])
                for r, level in levels.items()
            ]
            if sum(other.error_count for other in fits) <= len(fits) * fit.error_count:
                return [operator for other in fits for operator in other.operators]
        return fit.operators

    def _fit_cases(
        self, template: Operator, successes: list[_Example], failures: list[_Example]
    ) -> _Fit:
        """Fit one operator, or one for each case if no single conjunction excludes the failures."""
        best = self._fit_conditions(template, successes, failures, 2)
        if best.error_count:
            best = min(
                best, self._fit_conditions(template, successes, failures, 3), key=_get_errors
            )
        if best.error_count < max(3, 0.1 * len(successes)):
            return best
        threshold = best.error_count / 4  # above it, the errors are taken to be noise
        for cases in self._iter_splits(template, successes, failures):
            fits = [self._fit_conditions(*case, 2) for case in cases]
            error_count = sum(fit.error_count for fit in fits)
            if error_count < threshold:
                threshold = error_count
                best = _Fit([op for fit in fits for op in fit.operators], error_count)
            if not error_count:
                break
        return best

    def _iter_splits(
        self, template: Operator, successes: list[_Example], failures: list[_Example]
    ) -> Iterator[list[tuple[Operator, list[_Example], list[_Example]]]]:
        """Yield partitions of the successes: by a feature, then by the object of a variable."""
        variables = _get_variables(template)
        features = list(self._propose_features(variables, successes, [], 1))
        matrix = compute_feature_matrix(features, variables, [e[:2] for e in successes])
        columns = {c.tobytes(): c for c in matrix.T if 3 <= c.sum() <= len(successes) - 3}
        for column in sorted(columns.values(), key=lambda c: -c.sum())[:MAX_SPLITS]:
            sides = ([successes[i] for i in np.flatnonzero(side)] for side in (column, ~column))
            yield [(template, side, failures) for side in sides]
        for position in range(len(variables)):
            groups = defaultdict(list)
            for example in successes:
                groups[example.objects[position]].append(example)
            if len(groups) <= MAX_SPLITS and len(successes) >= 2 * len(groups):
                yield [_fix_constants(template, group, failures) for group in groups.values()]

    def _fit_conditions(
        self, template: Operator, successes: list[_Example], failures: list[_Example], length: int
    ) -> _Fit:
        variables, items = _get_variables(template), [example[:2] for example in successes]
        proposals = self._propose_features(variables, successes[:1], failures, length)
        join = [f for f in proposals if all(evaluate_feature(f, variables, items))]
        matrix = compute_feature_matrix(join, variables, [example[:2] for example in failures])
        costs = np.array([proposals[feature] for feature in join])
        # Static properties of the objects are kept: they are types, which failures rarely test.
        types = [index for index, feature in enumerate(join) if self._is_property(feature)]
        cover = list(iter_cover(matrix, matrix[:, types].all(axis=1), costs))
        error_count = matrix[:, types + cover].all(axis=1).sum()
        for index in sorted(cover, key=lambda index: -costs[index]):
            others = [other for other in cover if other != index]
            if matrix[:, types + others].all(axis=1).sum() == error_count:
                cover = others
        conditions = merge_features([join[index] for index in types + cover], variables)
        preconditions = tuple(dict.fromkeys([*_name_wildcards(conditions), *template.deletions]))
        cost = -round(fmean(example.reward for example in successes), 9)
        operator = template._replace(preconditions=preconditions, cost=cost)
        bound = (p for p in preconditions if p.positive and p.predicate != EQUALS)
        if not set(variables) <= set(collect_variables([template.action, *bound])):
            return _Fit([], math.inf)
        return _Fit([operator], int(error_count))

    def _propose_features(
        self,
        variables: Sequence[Variable],
        successes: Sequence[_Example],
        failures: Sequence[_Example],
        length: int,
    ) -> dict[Feature, float]:
        costs: dict[Feature, float] = {}
        for state, objects, _ in successes[:: 1 + len(successes) // 8]:
            literals = list(map(Literal.from_fact, state.facts))
            for lifting in (
                create_lifting(variables, objects),
                create_lifting(variables[::-1], objects[::-1]),
            ):
                costs |= {f: len(f) for f in iter_chains(literals, lifting, length)}
                for literal in literals:
                    costs.setdefault((literal.substitute(lifting),), 3.5)  # names a constant
        for state, objects, _ in failures[:: 1 + len(failures) // 30]:
            lifting = create_lifting(variables, objects)
            for fact in state.facts:
                costs[(lift_literal(Literal.from_fact(fact, False), lifting),)] = 1.5
        for pair in combinations(variables, 2):
            costs[(Literal(EQUALS, pair, False),)] = 1.5
        return costs

    def _is_property(self, feature: Feature) -> bool:
        literal = feature[0]
        is_unary = len(feature) == len(literal.terms) == len(literal.variables) == 1
        return is_unary and literal.positive and literal.predicate not in self._fluent_predicates


def _get_errors(fit: _Fit) -> float:
    return fit.error_count


def _get_variables(template: Operator) -> list[Variable]:
    return collect_variables([template.action, *template.deletions, *template.additions])


def _lift_changes(transition: Transition, changes: Collection[Fact]) -> Operator:
    """Return an operator with the transition's changes, and a variable for each object."""
    names = {
        value: Variable(f"v{i}") for i, value in enumerate(dict.fromkeys(transition.action[1:]))
    }
    remaining = [Literal.from_fact(f, f in transition.after.facts) for f in sort_facts(changes)]
    effects = []
    while remaining:
        keys = [repr(lift_literal(literal, names)) for literal in remaining]
        literal = remaining.pop(keys.index(max(keys)))
        for value in literal.terms:
            names.setdefault(value, Variable(f"v{len(names)}"))
        effects.append(literal.substitute(names))
    deletions = tuple(effect.negate() for effect in effects if not effect.positive)
    additions = tuple(effect for effect in effects if effect.positive)
    return Operator(
        Literal.from_fact(transition.action).substitute(names), deletions, additions, deletions
    )


def _fix_constants(
    template: Operator, successes: list[_Example], failures: list[_Example]
) -> tuple[Operator, list[_Example], list[_Example]]:
    """Replace each variable that has the same object in all `successes` by that object."""
    variables, first = _get_variables(template), successes[0].objects
    fixed = [i for i, value in enumerate(first) if all(e.objects[i] == value for e in successes)]
    template = template.substitute({variables[index]: first[index] for index in fixed})
    positions = [variables.index(variable) for variable in _get_variables(template)]

    def project_examples(examples: list[_Example]) -> list[_Example]:
        return [
            example._replace(objects=tuple(example.objects[index] for index in positions))
            for example in examples
            if all(example.objects[index] == first[index] for index in fixed)
        ]

    return template, project_examples(successes), project_examples(failures)


def _name_wildcards(conditions: Sequence[Literal]) -> Iterator[Literal]:
    """A positive precondition may become a subgoal, so each of its arguments needs a variable."""
    names = (Variable(f"w{number}") for number in count())
    for literal in conditions:
        terms = (next(names) if t == WILDCARD and literal.positive else t for t in literal.terms)
        yield literal._replace(terms=tuple(terms))
