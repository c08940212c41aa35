"""A copy of working memory as a graph, and a hash of it that ignores identifiers' names."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

from rulepress._utils.types import Constant

HASH_ROUNDS = 4  # the graph distance over which an object's hash depends on others
_SYMBOL = r"\|(?:[^|\\]|\\.)*\||[^\s()]+"
_ELEMENT = re.compile(rf"\(\d+: (\w+) \^({_SYMBOL}) ({_SYMBOL})(?: \(@\d+\))?( \+)?", re.DOTALL)
_ARCHITECTURE_ATTRIBUTES = frozenset({"epmem", "smem", "svs", "reward-link", "output-link"})


@dataclass(frozen=True, slots=True)
class Identifier:
    name: str


type Value = Constant | Identifier
type Graph = dict[Value, dict[str, list[Value]]]  # from an object to each attribute's values


def parse_working_memory(text: str) -> Graph:
    """Parse the output of `print --internal`, without proposals and architectural links."""
    graph: Graph = {}
    for subject, attribute, value, is_proposal in dict.fromkeys(_ELEMENT.findall(text)):
        name = _parse_symbol(attribute)
        if isinstance(name, str) and not is_proposal and name not in _ARCHITECTURE_ATTRIBUTES:
            attributes = graph.setdefault(Identifier(subject), {})
            attributes.setdefault(name, []).append(_parse_symbol(value))
    return graph


def _parse_symbol(text: str) -> Value:
    if text[0] == "|":
        return re.sub(r"(?s)\\(.)", r"\1", text[1:-1])
    if re.fullmatch(r"[A-Z]\d+", text):
        return Identifier(text)
    if re.fullmatch(r"-?\d+(\.\d*(e[-+]?\d+)?)?", text):
        return float(text) if "." in text else int(text)
    return text


def hash_choice(
    graph: Graph,
    state: Identifier,
    operators: Sequence[Identifier],
    attributes: Container[str] | None = None,
) -> tuple[int, list[int]]:
    """Hash the state and each operator by color refinement, over `attributes` or over all."""
    colors: dict[Value, int] = {node: int(node != state) for node in (state, *operators)}
    edges, objects = [], list(colors)
    for subject in objects:
        for attribute, values in graph.get(subject, {}).items():
            if attribute == "superstate" and subject != state:  # the stack's depth is irrelevant
                continue
            for value in values if attributes is None or attribute in attributes else ():
                edges.append((subject, attribute, value))
                if isinstance(value, Identifier) and value not in colors:
                    colors[value] = 2
                    objects.append(value)
    for _ in range(HASH_ROUNDS):
        neighbors = defaultdict[Value, list[int]](list)
        for subject, attribute, value in edges:
            if isinstance(value, Identifier):
                neighbors[value].append(hash((colors[subject], attribute)))
                neighbors[subject].append(hash((attribute, colors[value])))
            else:  # hash(-1) equals hash(-2), so the text is hashed
                neighbors[subject].append(hash((attribute, repr(value))))
        colors = {node: hash((color, *sorted(neighbors[node]))) for node, color in colors.items()}
    return hash(tuple(sorted(colors.values()))), [colors[operator] for operator in operators]
