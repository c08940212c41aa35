"""The contents of a rule set. The writer, the selectors and the lowering depend only on this."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from rulepress._utils.exceptions import format_count
from rulepress.data.features import Feature
from rulepress.data.outputs import Output
from rulepress.data.table import Action
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import Constant, Expression, count_conditions, count_symbols
from rulepress.expressions.printer import find_ranges
from rulepress.expressions.quoting import count_word_symbols
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.rules.categories import collect_referenced_texts, prune_categories
from rulepress.rules.consequents import count_consequent_symbols
from rulepress.rules.exceptions.table import ExceptionTable
from rulepress.rules.generalization import Generalization
from rulepress.rules.matcher import Matcher, Matches
from rulepress.rules.metadata import Metadata
from rulepress.rules.packed import PackedRules
from rulepress.rules.rule import Assignments, Rule
from rulepress.rules.states import build_symbol_table


@dataclass(frozen=True, repr=False, eq=False)
class BaseRuleSet:
    features: tuple[Feature, ...]
    actions: tuple[Action, ...]
    rules: Sequence[Rule]
    select: str = "first"
    definitions: dict[str, Expression] = field(default_factory=dict)
    attributes: dict[str, tuple[Constant, ...]] = field(default_factory=dict)
    legal: Expression | None = None
    exceptions: ExceptionTable = field(default_factory=ExceptionTable)
    metadata: Metadata = field(default_factory=dict)
    generalization: Generalization | None = None
    outputs: tuple[Output, ...] = ()  # of a numeric action; `actions` is then empty

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __eq__(self, other: object) -> bool:
        """Compare what the files would hold, except for comments and metadata."""
        names = ("actions", "select", "legal", "definitions", "attributes", "rules", "exceptions")
        return (
            isinstance(other, BaseRuleSet)
            and all(getattr(self, name) == getattr(other, name) for name in names)
            and self.outputs == other.outputs
            and self.declared_features == other.declared_features
        )

    def __hash__(self) -> int:
        return hash((self.actions, self.rules, self.select, self.legal))

    @cached_property
    def symbols(self) -> int:
        """The number of names and numbers in the rules, definitions, attributes and legality."""
        count = sum(count_symbols(node) * uses for node, uses in self.expressions.items())
        if isinstance(self.rules, PackedRules):
            uses = self.rules.count_consequent_uses()
            count += sum(count_consequent_symbols(key) * value for key, value in uses.items())
        else:
            for rule in self.rules:
                count += count_consequent_symbols(rule.conclusion)
                count -= sum(map(count_symbols, find_ranges(rule.conditions).values()))
        count += len(self.definitions) + sum(map(count_symbols, self._shared_expressions))
        if self.attributes:  # one line an action: `action NAME: attribute = value, ...`
            count += len(self.actions) * (
                2 + sum(1 + count_word_symbols(n) for n in self.attributes)
            )
        return count

    @cached_property
    def conditions(self) -> int:
        """The number of conditions. A definition's terms count once, however often it is used."""
        in_rules = sum(count_conditions(node) * uses for node, uses in self.expressions.items())
        return in_rules + sum(map(count_conditions, self._shared_expressions))

    def format_size(self) -> str:
        """Return, for example, `4 rules, 3 conditions, 1 exception`."""
        counts = {"rule": len(self), "condition": self.conditions}
        counts |= {"exception": len(self.exceptions)} if self.exceptions else {}
        return ", ".join(format_count(count, noun) for noun, count in counts.items())

    @cached_property
    def expressions(self) -> dict[Expression, int]:
        """The distinct conditions of the rules, each with its number of uses."""
        if isinstance(self.rules, PackedRules):
            return self.rules.count_condition_uses()
        return Counter(condition for rule in self.rules for condition in rule.conditions)

    @property
    def root_expressions(self) -> list[Expression]:
        """The distinct conditions of the rules, their outputs' expressions, and the legality condition."""
        roots = [*self.expressions, *([] if self.legal is None else [self.legal])]
        for rule in self.rules if self.outputs else ():
            assert isinstance(rule.conclusion, Assignments)
            roots += rule.conclusion.expressions
        return roots

    @property
    def _shared_expressions(self) -> list[Expression]:
        return [*self.definitions.values(), *([] if self.legal is None else [self.legal])]

    @cached_property
    def symbol_table(self) -> SymbolTable:
        symbol_table = build_symbol_table(self.features, self.actions)
        return replace(symbol_table, definitions=self.definitions, attributes=self.attributes)

    @cached_property
    def used_names(self) -> set[str]:
        """The features and definitions on which a decision can depend."""
        names = self.symbol_table.find_dependencies(self.root_expressions)
        return names.union(self.exceptions.key_names)

    @cached_property
    def referenced_texts(self) -> dict[str, set[str]]:
        """For each text feature that is tested, the values that it is compared with."""
        if all(feature.kind != "category" for feature in self.features):
            return {}
        nodes = [*self.root_expressions, *self.definitions.values()]
        texts = collect_referenced_texts(self.symbol_table, nodes)
        for column in self.exceptions.columns:
            if column.feature.kind == "category":
                texts.setdefault(column.feature.name, set()).update(column.feature.categories)
        return texts

    @cached_property
    def declared_features(self) -> tuple[Feature, ...]:
        """The features as files and exports declare them: without the categories of identifiers."""
        return tuple(prune_categories(f, self.referenced_texts.get(f.name)) for f in self.features)

    @cached_property
    def known_categories(self) -> dict[str, set[str]]:
        """For each tested text feature, the values that another spelling may match."""
        declared = {feature.name: feature.categories for feature in self.declared_features}
        return {name: texts.union(declared[name]) for name, texts in self.referenced_texts.items()}

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher((rule.conditions for rule in self.rules), self.symbol_table)

    def match_states(self, context: EvaluationContext) -> Matches:
        return Matches(self.matcher, context, self.legal)
