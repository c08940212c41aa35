"""Lower a rule set, with its selector, legality and exceptions, to a DecisionProgram."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce

from rulepress.expressions.evaluator import can_fail, guard_conditions
from rulepress.expressions.logic import (
    FALSE,
    TRUE,
    build_failure_condition,
    fold_constants,
    make_and,
    make_not,
    make_or,
)
from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Lookup,
    Name,
    Operation,
    get_children,
    make_conjunction,
    make_operation,
    replace_children,
    split_conjunction,
)
from rulepress.expressions.symbol_table import NUMBER, SymbolTable
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.outputs import build_bounded_expression
from rulepress.rules.program import (
    EXCEPTION,
    NO_RULE,
    UNDEFINED,
    Branch,
    Contribution,
    DecisionProgram,
)
from rulepress.rules.rule import Assignments, Outcome, Preference, Rule


def lower_rules(rules: BaseRuleSet) -> DecisionProgram:
    builder = ProgramBuilder(rules)
    (_lower_numeric if rules.outputs else _LOWERINGS[rules.select])(builder)
    return builder.build()


class ProgramBuilder:
    def __init__(self, rules: BaseRuleSet) -> None:
        self.rules, self.symbol_table = rules, rules.symbol_table
        self.outcomes: dict[Outcome, int] = {a: index for index, a in enumerate(rules.actions)}
        self.branches: list[Branch] = []
        self.values: list[Expression] = []
        self.contributions: list[Contribution] = []
        self.definitions = {
            name: body
            for name, body in rules.definitions.items()
            if name in rules.used_names and name not in self.symbol_table.action_definitions
        }
        self._taken_names = {*self.symbol_table.features, *rules.definitions}
        self._variables: dict[Expression, Name] = {}
        self._specialized_names: dict[tuple[str, int], str] = {}
        self._uses_action = cache(self.symbol_table.mentions_action)
        self.is_partial = cache(self._has_partial_operator)
        self.exception_name = self._reserve_name("exception")

    def build(self) -> DecisionProgram:
        rules, features = self.rules, dict(self.symbol_table.features)
        if rules.exceptions:
            features[self.exception_name] = NUMBER
        return DecisionProgram(
            tuple(feature for feature in rules.features if feature.name in rules.used_names),
            SymbolTable(features, definitions=self.definitions),
            rules.exceptions,
            self.exception_name,
            tuple(self.branches),
            tuple(self.outcomes),
            tuple(self.values),
            tuple(self.contributions),
            rules.outputs,
        )

    def _reserve_name(self, name: str) -> str:
        while name in self._taken_names:
            name += "_"
        self._taken_names.add(name)
        return name

    def assign(self, name: str, body: Expression) -> Name:
        """Return a variable with the value of `body`. Equal bodies share one variable."""
        if body not in self._variables:
            self._variables[body] = Name(name := self._reserve_name(name))
            self.definitions[name] = body
        return self._variables[body]

    def assign_condition(self, name: str, body: Expression) -> Expression:
        """As `assign`, but leave constants and names as they are."""
        return body if body in (TRUE, FALSE) or isinstance(body, Name) else self.assign(name, body)

    def get_subjects(self, rule: Rule) -> Sequence[Outcome]:
        subject = rule.subject
        return self.rules.actions if isinstance(subject, CandidateAction) else [subject]

    def specialize(self, node: Expression, action: int) -> Expression:
        """Substitute the action at index `action` for `action`, without folding."""
        if not self._uses_action(node):
            return node
        for name, body in self._iter_dependencies(node):
            key = name, action
            if name in self.symbol_table.action_definitions and key not in self._specialized_names:
                variable = self.assign(f"{name}_{action}", self._substitute(body, action))
                self._specialized_names[key] = variable.name
        return self._substitute(node, action)

    def _substitute(self, node: Expression, action: int) -> Expression:
        match node:
            case CandidateAction():
                return Literal(self.symbol_table.get_action_values(node)[action])
            case Name(name):
                return Name(self._specialized_names.get((name, action), name))
            case Lookup(_, index, members):
                members = tuple(self._specialized_names.get((n, action), n) for n in members)
                is_positional = self.symbol_table.is_indexed_by_position(node)
                index = Literal(action) if is_positional else self._substitute(index, action)
                if isinstance(index, Literal) and index.value in range(len(members)):
                    return Name(members[int(index.value)])
                return Lookup("", index, members)
        return replace_children(
            node, tuple(self._substitute(n, action) for n in get_children(node))
        )

    def lower_condition(self, node: Expression, action: int) -> Expression:
        return fold_constants(self.specialize(node, action)) if self._uses_action(node) else node

    def lower_conjunction(self, conditions: Sequence[Expression], action: int) -> Expression:
        return make_and(self.lower_condition(node, action) for node in conditions)

    def get_legality(self, action: int) -> Expression:
        if self.rules.legal is None:
            return TRUE
        legality = self.lower_condition(self.rules.legal, action)
        return self.assign_condition(f"legal_{action}", legality)

    def _iter_dependencies(self, node: Expression) -> Iterator[tuple[str, Expression]]:
        names = self.symbol_table.find_dependencies([node]) if self.rules.definitions else ()
        return ((name, body) for name, body in self.rules.definitions.items() if name in names)

    def _has_partial_operator(self, node: Expression) -> bool:
        return can_fail(node) or any(can_fail(body) for _, body in self._iter_dependencies(node))

    def build_failure(self, conditions: Sequence[Expression], action: int) -> Expression:
        """Return where a conjunction is undefined, or any definition that it depends on is."""
        if not any(map(self.is_partial, conditions)):
            return FALSE
        conjunction = make_conjunction(tuple(conditions))
        nodes = [conjunction, *(body for _, body in self._iter_dependencies(conjunction))]
        return make_or(build_failure_condition(self.specialize(node, action)) for node in nodes)

    def build_legality_failure(self, action: int) -> Expression:
        return self.build_failure([] if self.rules.legal is None else [self.rules.legal], action)

    def add_branch(
        self, condition: Expression, outcome: int, rule_index: int = NO_RULE, action: int = 0
    ) -> None:
        is_reachable = not self.branches or self.branches[-1].conditions
        if is_reachable and condition != FALSE:
            conditions = () if condition == TRUE else split_conjunction(condition)
            self.branches.append(Branch(conditions, outcome, rule_index, action))

    def reject_undefined_states(self, actions: Sequence[int] | None = None) -> None:
        """Add branches for a selector that evaluates every rule: for `actions`, or its subjects."""
        failures = [self.build_legality_failure(a) for a in range(len(self.rules.actions))]
        for rule in self.rules:
            subjects = actions or [self.outcomes[subject] for subject in self.get_subjects(rule)]
            failures += [self.build_failure(rule.conditions, action) for action in subjects]
        self.add_branch(make_or(failures), UNDEFINED)


def _lower_first(builder: ProgramBuilder) -> None:
    """Exceptions, then rules, then any action: the first whose actions are all legal decides."""
    rules = builder.rules
    candidates: list[tuple[int, Sequence[Expression], Outcome]] = [
        (EXCEPTION, [make_operation("==", Name(builder.exception_name), Literal(index))], outcome)
        for index, outcome in enumerate(rules.exceptions.outcomes)
    ]
    for index, rule in enumerate(rules):
        candidates += [(index, rule.conditions, outcome) for outcome in builder.get_subjects(rule)]
    candidates += [(NO_RULE, (), action) for action in rules.actions if rules.legal is not None]
    for rule_index, conditions, outcome in candidates:
        actions = [builder.outcomes[a] for a in (outcome if type(outcome) is tuple else [outcome])]
        condition = builder.lower_conjunction(conditions, actions[0])
        failures = [builder.build_failure(conditions, actions[0])]
        if rules.legal is not None:
            failures += [make_and([condition, builder.build_legality_failure(a)]) for a in actions]
            condition = make_and([condition, *map(builder.get_legality, actions)])
        builder.add_branch(make_or(failures), UNDEFINED, rule_index, actions[0])
        outcome_index = builder.outcomes.setdefault(outcome, len(builder.outcomes))
        builder.add_branch(condition, outcome_index, rule_index, actions[0])


def _lower_numeric(builder: ProgramBuilder) -> None:
    """The first rule that matches decides. Its outputs are undefined only where it does."""
    for index, rule in enumerate(builder.rules):
        assert isinstance(rule.conclusion, Assignments)
        nodes, condition = rule.conclusion.expressions, make_and(rule.conditions)
        failures = [builder.build_failure(rule.conditions, 0)]
        failures += [make_and([condition, builder.build_failure([node], 0)]) for node in nodes]
        builder.add_branch(make_or(failures), UNDEFINED, index)
        bounded = tuple(map(build_bounded_expression, nodes, builder.rules.outputs, strict=True))
        outcome = Assignments(rule.conclusion.names, bounded)
        builder.add_branch(
            condition, builder.outcomes.setdefault(outcome, len(builder.outcomes)), index
        )


def _lower_preference(builder: ProgramBuilder) -> None:
    """Filter the legal actions by better, best and worst; select one if it alone remains."""
    builder.reject_undefined_states()
    actions = range(len(builder.rules.actions))
    marks: dict[str, list[list[Expression]]] = {
        kind: [[] for _ in actions] for kind in ("better", "best", "worst")
    }
    for index, rule in enumerate(builder.rules):
        preference = rule.conclusion
        assert isinstance(preference, Preference)
        for action in (builder.outcomes[subject] for subject in builder.get_subjects(rule)):
            condition = builder.lower_conjunction(rule.conditions, action)
            fires = make_and([condition, builder.get_legality(action)])
            target = action if preference.than is None else builder.outcomes[preference.than]
            marks[preference.kind][target].append(fires)
            builder.contributions.append(Contribution(index, fires))

    def assign_all(name: str, bodies: Sequence[Expression]) -> list[Expression]:
        return [builder.assign_condition(f"{name}_{a}", body) for a, body in enumerate(bodies)]

    dominated, best, worst = (assign_all(kind, [*map(make_or, marks[kind])]) for kind in marks)
    remaining = [make_and([builder.get_legality(a), make_not(dominated[a])]) for a in actions]
    remaining = assign_all("after_better", remaining)
    for kind, preferred in (("best", best), ("worst", [*map(make_not, worst)])):
        kept = [make_and(pair) for pair in zip(remaining, preferred, strict=True)]
        is_empty = make_not(builder.assign_condition(f"any_after_{kind}", make_or(kept)))
        remaining = [make_and([remaining[a], make_or([preferred[a], is_empty])]) for a in actions]
        remaining = assign_all(f"after_{kind}", remaining)
    count = builder.assign("remaining_count", _make_sum(remaining))
    for action in actions:
        is_unique = make_operation("==", count, Literal(1))
        builder.add_branch(make_and([is_unique, remaining[action]]), action)


def _lower_specific(builder: ProgramBuilder) -> None:
    """Value each action by its nearest rules; select the first legal one of maximum value."""
    rules = builder.rules
    actions = range(max(len(rules.actions), 1))
    builder.reject_undefined_states(actions)
    max_length = max(len(rule.conditions) for rule in rules)
    guarded = [guard_conditions(rule.conditions) for rule in rules]
    values = []
    for action in actions:
        operands: list[Expression] = []
        for index, (rule, conditions) in enumerate(zip(rules, guarded, strict=True)):
            # One failed condition outweighs any difference in length.
            lowered = [builder.lower_condition(node, action) for node in conditions]
            variable = [node for node in lowered if node not in (TRUE, FALSE)]
            failure_count = len(lowered) - lowered.count(TRUE)
            distance: Expression = Literal(failure_count * (max_length + 1) - len(lowered))
            if variable:
                credit = make_operation("*", Literal(max_length + 1), _make_sum(variable))
                distance = builder.assign(
                    f"distance_{index + 1}", Operation("-", (distance, credit))
                )
            assert isinstance(rule.conclusion, int | float)
            operands += [distance, Literal(rule.conclusion)]
        values.append(builder.assign(f"value_{action}", Operation("mean_at_minimum", (*operands,))))
        minimum = builder.assign(f"minimum_{action}", Operation("min", (*operands[::2],)))
        builder.contributions += [
            Contribution(i, make_operation("==", node, minimum), action if rules.actions else None)
            for i, node in enumerate(operands[::2])
        ]
    builder.values += values
    improvements, maximum, has_maximum = [], values[0], FALSE
    for action in range(len(rules.actions)):
        is_legal = builder.get_legality(action)
        is_greater = make_operation(">", values[action], maximum) if action else FALSE
        improves = make_and([is_legal, make_or([make_not(has_maximum), is_greater])])
        improvements.append(improves := builder.assign_condition(f"improves_{action}", improves))
        if action:
            candidates = Lookup("", improves, (maximum.name, values[action].name))
            maximum = builder.assign(f"maximum_{action}", candidates)
        has_maximum = builder.assign_condition(f"any_{action}", make_or([has_maximum, is_legal]))
    for action in reversed(range(len(improvements))):
        builder.add_branch(improvements[action], action)


def _make_sum(terms: Sequence[Expression]) -> Expression:
    """Return a sum of logarithmic depth."""
    if len(terms) > 16:
        return make_operation("+", _make_sum(terms[::2]), _make_sum(terms[1::2]))
    return reduce(lambda a, b: make_operation("+", a, b), terms) if terms else Literal(0)


_LOWERINGS = {"first": _lower_first, "preference": _lower_preference, "specific": _lower_specific}
