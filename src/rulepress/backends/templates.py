"""Expand the code templates of the operator table, and collect the helpers that they call."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce

from rulepress.expressions.operators import HELPERS


class TemplateExpander:
    def __init__(self, backend: str, extra_helpers: Mapping[str, str] | None = None) -> None:
        self._helpers = {**HELPERS[backend], **(extra_helpers or {})}
        self._templates: set[str] = set()

    def expand(self, template: str, operands: Sequence[str]) -> str:
        self._templates.add(template)
        if "{all}" in template or len(operands) <= 2 or "{2}" in template:
            return template.format(*operands, all=", ".join(operands), count=len(operands))
        return reduce(template.format, operands)

    def get_used_helpers(self) -> list[str]:
        """Return the code of each helper that the expanded templates need, in dependency order."""
        names, used = set(re.findall(r"\w+", " ".join(self._templates))), []
        for name, code in reversed(self._helpers.items()):
            if name in names:
                names.update(re.findall(r"\w+", code))
                used.append(code)
        return used[::-1]
