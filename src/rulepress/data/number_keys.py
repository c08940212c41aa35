"""Keys such as `(3, -4.5)`, stored as one numeric array for each part."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.numbers import PLAIN_NUMBER, to_python_number

_KEY = re.compile(rf"[(\[<] *{PLAIN_NUMBER.pattern}(?: *, *{PLAIN_NUMBER.pattern})+ *[)\]>]")


def common_width(keys: Sequence[str]) -> int:
    """Return the common part count of keys that are all bracketed numbers; else 0."""
    widths = {key.count(",") + 1 if _KEY.fullmatch(key) else 0 for key in keys}
    return widths.pop() if len(widths) == 1 else 0


class NumberKeys(Sequence[str]):
    """The labels of a column, formatted on demand. They may repeat."""

    def __init__(self, parts: Sequence[Array], brackets: str) -> None:
        self.parts, self.brackets = parts, brackets

    @classmethod
    def parse(cls, labels: Sequence[str]) -> NumberKeys | None:
        if isinstance(labels, NumberKeys):
            return labels
        if not common_width(labels[:8]) or not all(map(_KEY.fullmatch, labels)):
            return None
        try:
            numbers = np.loadtxt((label[1:-1] for label in labels), delimiter=",", ndmin=2)
        except ValueError:  # keys of different lengths
            return None
        return cls(list(numbers.T), labels[0][0] + labels[0][-1])

    def take(self, rows: Array) -> NumberKeys:
        return NumberKeys([part[rows] for part in self.parts], self.brackets)

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        return ", ".join(str(to_python_number(part[index])) for part in self.parts).join(
            self.brackets
        )
