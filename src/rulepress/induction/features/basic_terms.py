"""The terms that need no construction: features, definitions, and comparisons of like features."""

from itertools import combinations

from rulepress.expressions.nodes import Name, make_operation
from rulepress.induction.conditions.comparisons import have_like_categories, have_like_ranges
from rulepress.induction.regret_list.model import Term, TermKind
from rulepress.induction.regret_list.sample import Sample


def get_named_terms(sample: Sample) -> list[Term]:
    """Return the definitions that do not mention the action, which win ties; then the features."""
    symbol_table = sample.problem.symbol_table
    definitions = [n for n in symbol_table.definitions if not symbol_table.mentions_action(Name(n))]
    terms = (sample.create_term(Name(name)) for name in (*definitions, *symbol_table.features))
    return [term for term in terms if len(sample.get_encoding(term).levels) > 1]


def are_like_kind(sample: Sample, first: Term, second: Term) -> bool:
    """Whether two terms have the same kind, and ranges that mostly overlap."""
    if first.kind != second.kind:
        return False
    left, right = sample.get_encoding(first).levels, sample.get_encoding(second).levels
    if first.kind == TermKind.CATEGORY:
        return have_like_categories(left, right)
    return bool(have_like_ranges(left, right))


def get_comparable_pairs(sample: Sample, terms: list[Term]) -> list[tuple[Term, Term]]:
    """Flags are left out: `a > b` would only disguise `a == 1 and b == 0`."""
    terms = [term for term in terms if not term.is_flag]
    return [pair for pair in combinations(terms, 2) if are_like_kind(sample, *pair)]


def create_comparison_term(sample: Sample, first: Term, second: Term) -> Term:
    operator = "==" if first.kind == TermKind.CATEGORY else "-"
    return sample.create_term(make_operation(operator, first.expression, second.expression))
