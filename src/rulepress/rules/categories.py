"""Which values of a text feature a rule set needs, and the spellings that match them."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from rulepress.data.features import Feature, normalize_label
from rulepress.expressions.nodes import (
    Expression,
    Literal,
    Operation,
    iter_nodes,
)
from rulepress.expressions.symbol_table import SymbolTable

MAX_ENUMERATION_SIZE = 16  # a tested feature with more categories declares only those referenced


def collect_referenced_texts(
    symbol_table: SymbolTable, nodes: Iterable[Expression]
) -> dict[str, set[str]]:
    """Return, for each text feature in `nodes`, the values that it is compared with."""
    texts = defaultdict[str, set[str]](set)
    for node in (part for root in nodes for part in iter_nodes(root)):
        if not isinstance(node, Operation) or node.operator not in ("==", "!=", "in", "not in"):
            continue
        if symbol_table.infer_type(node.operands[0]).kind != "text":
            continue
        variables = [operand for operand in node.operands if not isinstance(operand, Literal)]
        values = {str(operand.value) for operand in node.operands if isinstance(operand, Literal)}
        types = [symbol_table.infer_type(operand) for operand in variables]
        if len(types) > 1:  # equality of two variables needs the values that they share
            values |= types[0].categories & types[1].categories
        for name in symbol_table.find_dependencies(variables):
            if name in symbol_table.features and symbol_table.features[name].kind == "text":
                texts[name] |= values
    return dict(texts)


def prune_categories(feature: Feature, referenced: Collection[str] | None) -> Feature:
    """Drop the categories that no rule needs. `referenced` is None if no rule tests `feature`."""
    categories = feature.categories
    if referenced is None or len(categories) > MAX_ENUMERATION_SIZE:
        # `RED` stays beside `Red`: undeclared, it would match `Red`.
        keys = set(map(normalize_label, referenced or ()))
        categories = tuple(text for text in categories if keys and normalize_label(text) in keys)
    is_partial = feature.has_other_categories or len(categories) < len(feature.categories)
    return replace(
        feature, categories=categories, has_other_categories=is_partial and bool(categories)
    )


def build_spelling_maps(categories: Mapping[str, Collection[str]]) -> dict[str, dict[str, str]]:
    return {name: _build_spelling_map(texts) for name, texts in categories.items()}


def _build_spelling_map(categories: Collection[str]) -> dict[str, str]:
    """Map other spellings to `categories`, such as `red` and `RED.` to `Red`."""
    spellings, declared = {}, set(categories)
    for category in sorted(categories):
        key, stem = normalize_label(category), category.removesuffix(".")
        for word in dict.fromkeys(
            [stem, stem.lower(), stem.upper(), stem.title(), stem.capitalize()]
        ):
            for text in (
                word,
                unicodedata.normalize("NFC", word),
                unicodedata.normalize("NFD", word),
            ):
                for spelling in (text, f"{text}."):
                    if spelling not in declared and normalize_label(spelling) == key:
                        spellings[spelling] = category
    return spellings
