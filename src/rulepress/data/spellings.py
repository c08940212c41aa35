"""Find numbers that the batches of a log spell in two ways, such as `011` and `11`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import States
from rulepress.data.numbers import MAX_CODE_DECIMALS, to_python_number


class Padding(NamedTuple):
    """The counts of zeros that do not change a number. `1` and `1.0` have none."""

    leading: int = 0
    trailing: int = 0

    def format_number(self, number: float) -> str:
        return f"{'0' * self.leading}{to_python_number(number)}{'0' * self.trailing}"


def _count_padding(label: str, number: float) -> Padding:
    if (text := label.strip()).isdigit():
        return Padding(leading=len(text) - len(text.lstrip("0") or "0"))
    if number.is_integer() or "e" in text.lower():
        return Padding()
    return Padding(trailing=len(text) - len(text.rstrip("0")))


class SpellingIndex:
    """For each feature, the numbers that were read with each padding."""

    def __init__(self) -> None:
        self._numbers = defaultdict[str, dict[Padding, Array]](dict)

    def add_batch(self, columns: Sequence[Column], states: States) -> None:
        """`states` is the encoding of `columns`."""
        for column, feature, levels in zip(columns, states.features, states.levels, strict=True):
            if feature.kind != "category":
                known = self._numbers[feature.name]
                for padding, numbers in _group_by_padding(column, levels).items():
                    known[padding] = np.union1d(known.get(padding, ()), numbers)

    def find_codes(self, states: States) -> set[str]:
        """Return the features that are categories, although some batch read them as numbers."""
        padded = {name for name, known in self._numbers.items() if known.keys() != {Padding()}}
        names = {f.name for f in states.features if f.kind == "category" and f.name in padded}
        return names | {n for n, a, b, _ in self._iter_collisions() if a.leading != b.leading}

    def find_possible_codes(self) -> dict[str, tuple[str, str]]:
        """Return an example for each feature that may be a version, with both `1.1` and `1.10`."""
        return {
            name: (first.format_number(number), second.format_number(number))
            for name, first, second, number in self._iter_collisions()
            if first.trailing != second.trailing
            and all(
                (numbers.round(MAX_CODE_DECIMALS) == np.abs(numbers)).all()
                for numbers in self._numbers[name].values()
            )
        }

    def _iter_collisions(self) -> Iterator[tuple[str, Padding, Padding, float]]:
        for name, known in self._numbers.items():
            for first, second in combinations(sorted(known), 2):
                if len(shared := np.intersect1d(known[first], known[second], assume_unique=True)):
                    yield name, first, second, float(shared[0])


def _group_by_padding(column: Column, levels: Array) -> dict[Padding, Sequence[float] | Array]:
    if column.labels is None and not column.decimal_count:
        return {Padding(): levels}
    if column.labels is None:
        column = Column("", levels, decimal_count=column.decimal_count).to_text()
    groups = defaultdict[Padding, list[float]](list)
    for label, number in zip(column.labels or (), column.label_numbers.tolist(), strict=True):
        groups[_count_padding(label, number)].append(number)
    return dict(groups)
