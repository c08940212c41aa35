"""One namespace for two rule sets, in which to state assumptions and the regions of `diff`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from rulepress._utils.exceptions import InputError, quote_value
from rulepress.data.features import Feature
from rulepress.evaluation.conditions import list_domains
from rulepress.expressions.logic import FALSE, TRUE
from rulepress.expressions.nodes import (
    Expression,
    Lookup,
    Name,
    Operation,
    get_children,
    make_operation,
    replace_children,
)
from rulepress.expressions.operators import CONNECTIVES, MEMBERSHIPS
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.lowering import ProgramBuilder
from rulepress.rules.rule import Assignments


class MergedScope:
    """Features match by name, in any letter case. A definition whose name is taken is inlined.

    `names[i]` maps the features of rule set `i` to those of `rules`, which has no rule. The truth
    values of `atoms` determine which rules match, in both rule sets.
    """

    def __init__(self, first: BaseRuleSet, second: BaseRuleSet) -> None:
        features = {feature.name: feature for feature in list_domains(first)}
        spellings = {name.casefold(): name for name in features}
        self.names = [{name: name for name in features}, {}]
        for feature in list_domains(second):
            name = feature.name
            name = name if name in features else spellings.get(name.casefold(), name)
            self.names[1][feature.name] = name
            features[name] = (
                _merge_features(features[name], feature) if name in features else feature
            )
        self._features, self._definitions = features, dict[str, Expression]()
        self._lowerings: list[tuple[ProgramBuilder, dict[str, Expression]]] = []
        atoms = map(self._iter_atoms, (first, second), self.names, strict=False)
        self.atoms = list(dict.fromkeys(atom for group in atoms for atom in group))
        self.rules = BaseRuleSet(tuple(features.values()), (), (), definitions=self._definitions)
        self.used_names = {
            names[name]
            for rules, names in zip((first, second), self.names, strict=True)
            for name in rules.used_names.intersection(names)
        }

    def _iter_atoms(self, rules: BaseRuleSet, names: Mapping[str, str]) -> Iterator[Expression]:
        builder, roots = ProgramBuilder(rules), list[Expression]()
        conditions = [*rules.expressions, *([] if rules.legal is None else [rules.legal])]
        for node in conditions:
            uses_action = rules.symbol_table.mentions_action(node)
            for action in range(len(rules.actions) if uses_action else 1):
                roots += (
                    builder.lower_condition(node, action),
                    builder.build_failure([node], action),
                )
        for rule in rules:
            if isinstance(rule.conclusion, Assignments):
                roots += (builder.build_failure([node], 0) for node in rule.conclusion.expressions)
        replacements: dict[str, Expression] = {own: Name(name) for own, name in names.items()}
        for name, body in builder.definitions.items():
            body = self._translate(body, replacements)
            is_free = name in rules.definitions and name not in self._features
            is_shared = is_free and self._definitions.setdefault(name, body) == body
            replacements[name] = Name(name) if is_shared else body
        self._lowerings.append((builder, replacements))
        for root in dict.fromkeys(roots):
            yield from _split_atoms(self._translate(root, replacements))

    def translate_rule(self, side: int, rule_index: int, action: int) -> list[Expression]:
        """Return the conditions of a rule of rule set `side`, for the action at index `action`."""
        builder, replacements = self._lowerings[side]
        lowered = (
            builder.lower_condition(n, action) for n in builder.rules.rules[rule_index].conditions
        )
        return [self._translate(node, replacements) for node in lowered if node != TRUE]

    def _translate(self, node: Expression, replacements: Mapping[str, Expression]) -> Expression:
        if isinstance(node, Name):
            return replacements[node.name]
        if isinstance(node, Lookup):
            members = tuple(self._name_member(name, replacements[name]) for name in node.members)
            node = Lookup("", node.index, members)
        children = (self._translate(child, replacements) for child in get_children(node))
        return replace_children(node, tuple(children))

    def _name_member(self, name: str, body: Expression) -> str:
        """A lookup's member must be a name, so it cannot be inlined."""
        if isinstance(body, Name):
            return body.name
        while name in self._features or self._definitions.setdefault(name, body) != body:
            name += "_"
        return name


def _split_atoms(node: Expression) -> Iterator[Expression]:
    match node:
        case Operation(operator, operands) if operator in CONNECTIVES:
            for operand in operands:
                yield from _split_atoms(operand)
        case Operation(operator, (left, *members)) if operator in MEMBERSHIPS:
            yield from (make_operation("==", left, member) for member in members)
        case _ if node not in (TRUE, FALSE):
            yield node


def _merge_features(first: Feature, second: Feature) -> Feature:
    """Take the union of the categories, and the intersection of the bounds."""
    if (first.kind == "category") != (second.kind == "category"):
        raise InputError(
            f"the feature {quote_value(first.name)} is text in one rule set and a number in the other"
        )
    low, high = max(first.bounds[0], second.bounds[0]), min(first.bounds[1], second.bounds[1])
    if low > high:
        raise InputError(f"the two bounds of the feature {quote_value(first.name)} do not overlap")
    listed = [feature for feature in (first, second) if feature.categories]
    return replace(
        first,
        kind=first.kind if first.kind == second.kind else "float",
        bounds=(low, high),
        categories=tuple(dict.fromkeys(first.categories + second.categories)),
        has_other_categories=first.kind == "category"
        and (not listed or any(feature.has_other_categories for feature in listed)),
    )
