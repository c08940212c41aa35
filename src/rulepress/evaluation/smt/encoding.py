"""States, expressions and DecisionPrograms as SMT terms."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from rulepress._utils.limits import MAX_EXACT_INTEGER
from rulepress._utils.types import Array, Constant
from rulepress.data.features import Feature, normalize_label
from rulepress.data.numbers import to_python_number
from rulepress.evaluation.decisions import State
from rulepress.evaluation.smt.rounding import MAX_FLOAT, ValueReader, round_to_float
from rulepress.evaluation.smt.script import FALSE, TRUE, negate
from rulepress.evaluation.smt.terms import Term, TermBuilder
from rulepress.expressions.evaluator import StringInterner
from rulepress.expressions.nodes import Expression, Literal, Lookup, Name, Operation
from rulepress.expressions.operators import COMPARISONS, MEMBERSHIPS
from rulepress.rules.exceptions.table import ExceptionTable
from rulepress.rules.lowering import lower_rules
from rulepress.rules.program import UNDEFINED
from rulepress.rules.rule import Assignments
from rulepress.rules.ruleset import RuleSet

MAX_TRIE_DEPTH = 32  # key features by which exceptions are grouped


class StateSpace(TermBuilder):
    """One variable for each feature, within its declared domain."""

    def __init__(self, features: Sequence[Feature]) -> None:
        super().__init__()
        self.features, self.texts = features, StringInterner()
        self.texts.update({text: i for i, text in enumerate(self._list_texts())})
        self.variables = {feature.name: self._declare_feature(feature) for feature in features}

    def _list_texts(self) -> Collection[str]:
        return dict.fromkeys([*(text for f in self.features for text in f.categories), ""])

    def make_constant(self, value: Constant) -> Term:
        return self.make_number(self.texts[value] if isinstance(value, str) else value)

    def _declare_feature(self, feature: Feature) -> Term:
        script, sort = self.script, "Real" if feature.kind == "float" else "Int"
        limit = MAX_FLOAT if sort == "Real" else MAX_EXACT_INTEGER - 1
        term = Term(script.declare(sort), sort, min(limit, max(map(abs, feature.bounds))))
        if feature.kind != "category":
            self.rounding.add_input(term.code, sort)
            for operator, bound in zip((">=", "<="), feature.bounds, strict=True):
                if math.isfinite(bound):
                    script.require(self.compare(operator, term, self.make_number(bound)))
        elif feature.has_other_categories:
            script.require(self.compare("!=", term, self.make_constant("")))
        else:
            script.require(self.test_membership(term, feature.categories))
        return term

    def test_membership(self, term: Term, values: Collection[Constant]) -> str:
        return self.script.disjoin(self.compare("==", term, self.make_constant(v)) for v in values)

    def test_state(self, state: State) -> str:
        return self.script.conjoin(
            self.test_membership(self.variables[name], [value]) for name, value in state.items()
        )

    def read_state(self, read_value: ValueReader) -> State:
        """Return the state nearest to a model."""
        state, texts = State(), list(self.texts)
        for feature in self.features:
            value = read_value(*self.variables[feature.name][:2])
            if feature.kind != "category":
                state[feature.name] = to_python_number(round_to_float(value))
            elif 0 <= value < len(texts):
                state[feature.name] = texts[int(value)]
            else:
                text = f"other{value}".replace("-", "_")
                while normalize_label(text) in map(normalize_label, texts):
                    text += "_"
                state[feature.name] = text
        return state


class ExpressionEncoder:
    """Encodes expressions without `action`. `variables` has a term for each feature."""

    def __init__(
        self,
        space: StateSpace,
        variables: Mapping[str, Term],
        definitions: Mapping[str, Expression],
    ) -> None:
        self.space, self.variables, self._terms = space, dict(variables), dict[Expression, Term]()
        for name, body in definitions.items():
            self.variables[name] = self.encode(body)

    def encode(self, node: Expression) -> Term:
        if (term := self._terms.get(node)) is None:
            term = self._terms[node] = self._encode_node(node)
        return term

    def encode_conjunction(self, conditions: Sequence[Expression]) -> str:
        return self.space.script.conjoin(self.encode(node).code for node in conditions)

    def _encode_node(self, node: Expression) -> Term:
        space, script = self.space, self.space.script
        match node:
            case Literal(value):
                return space.make_constant(value)
            case Name(name):
                return self.variables[name]
            case Lookup(_, index, members):
                cases = [
                    (space.test_membership(self.encode(index), [position]), self.variables[name])
                    for position, name in enumerate(members)
                ]
                return space.select(cases[1:], cases[0][1])
        assert isinstance(node, Operation)
        operator, operands = node.operator, list(map(self.encode, node.operands))
        if operator == "not":
            code = negate(operands[0].code)
        elif operator in ("and", "or"):
            connect = script.conjoin if operator == "and" else script.disjoin
            code = connect(term.code for term in operands)
        elif operator in COMPARISONS:
            code = space.compare(operator, *operands)
        elif operator in MEMBERSHIPS:
            code = script.disjoin(space.compare("==", operands[0], term) for term in operands[1:])
            code = code if operator == "in" else negate(code)
        else:
            return space.apply(operator, operands)
        return Term(code, "Bool")


class ProgramEncoding:
    """The decision of `rules` in the state of `space`. `names` maps its features to the space's."""

    def __init__(
        self, space: StateSpace, rules: RuleSet, names: Mapping[str, str] | None = None
    ) -> None:
        self.space, self.rules, self.program = space, rules, lower_rules(rules)
        script, program = space.script, self.program
        self.inputs = {
            f.name: self._read_input(f, (names or {}).get(f.name, f.name)) for f in rules.features
        }
        variables, self.has_exception = dict(self.inputs), FALSE
        if program.exceptions:
            matches = self._encode_exceptions(program.exceptions)
            self.has_exception = script.disjoin(matches)
            cases = [(match, space.make_number(index)) for index, match in enumerate(matches)]
            variables[program.exception_name] = space.select(cases, space.make_number(-1))
        self.encoder = ExpressionEncoder(space, variables, program.get_assignments())
        # `reached[i]`: no branch before `i` matches. `taken[i]`: branch `i` decides.
        self.reached, self.taken, by_outcome = [TRUE], list[str](), defaultdict(list)
        self.matches = [self.encoder.encode_conjunction(b.conditions) for b in program.branches]
        for branch, matches_branch in zip(program.branches, self.matches, strict=True):
            self.taken.append(script.conjoin([self.reached[-1], matches_branch]))
            self.reached.append(script.conjoin([self.reached[-1], negate(matches_branch)]))
            by_outcome[branch.outcome].append(self.taken[-1])
        self.is_undefined = script.disjoin(by_outcome.pop(UNDEFINED, ()))
        self.has_no_action = script.disjoin([self.is_undefined, self.reached[-1]])
        self.outcomes = {
            program.outcomes[index]: script.disjoin(taken) for index, taken in by_outcome.items()
        }

    @cached_property
    def results(self) -> list[Term]:
        """The numeric outputs, or the value of the state. They are NaN in an invalid state."""
        space, encode, nan = self.space, self.encoder.encode, self.space.make_number(math.nan)
        if self.rules.actions:
            return []
        if self.program.values:
            return [
                space.select([(negate(self.is_undefined), encode(self.program.values[0]))], nan)
            ]
        cases = [
            [(condition, encode(node)) for node in outcome.expressions]
            for outcome, condition in self.outcomes.items()
            if isinstance(outcome, Assignments)
        ]
        return [
            space.select([case[i] for case in cases], nan) for i in range(len(self.rules.outputs))
        ]

    def _read_input(self, feature: Feature, name: str) -> Term:
        """As `predict` does, match other spellings of a text to the categories that the rules know."""
        space, term = self.space, self.space.variables[name]
        if feature.kind != "category":
            return term
        categories = {*feature.categories, *self.rules.referenced_texts.get(feature.name, ())}
        known = {normalize_label(text): text for text in sorted(categories)}
        cases = [
            (space.test_membership(term, [text]), space.make_constant(known[normalize_label(text)]))
            for text in next(f for f in space.features if f.name == name).categories
            if text not in categories and normalize_label(text) in known
        ]
        return space.select(cases, term)

    def _encode_exceptions(self, table: ExceptionTable) -> list[str]:
        """Return, for each outcome, whether the state has one of its keys."""
        script, tests = self.space.script, []
        for column in table.columns:
            term, levels = self.inputs[column.feature.name], column.get_constants()
            aliases = column.aliases.tolist() if column.feature.kind == "float" else levels
            pairs = zip(levels, aliases, strict=True)
            tests.append([self.space.test_membership(term, pair) for pair in pairs])

        def encode_trie(keys: Array, depth: int) -> str:
            if len(keys) == 1 or depth == MAX_TRIE_DEPTH:
                rows = keys[:, depth:].tolist()
                return script.disjoin(
                    script.conjoin(map(list.__getitem__, tests[depth:], row, strict=False))
                    for row in rows
                )
            groups = np.split(keys, np.flatnonzero(np.diff(keys[:, depth])) + 1)
            return script.disjoin(
                script.conjoin([tests[depth][group[0, depth]], encode_trie(group, depth + 1)])
                for group in groups
            )

        keys = np.column_stack([column.codes for column in table.columns])
        return [
            encode_trie(keys[table.outcome_indices == i], 0) for i in range(len(table.outcomes))
        ]
