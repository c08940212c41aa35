"""Enumerate the relational tests that hold for a proposed operator.

A path starts at the state "s" or the operator "o", and follows attributes. A test holds if some
object at the end of its anchor path satisfies all of its constraints. A constraint compares the
values below that object with a constant or with the values of another path, which is a join.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array, Constant
from rulepress.soar.user_agent.session import Choice
from rulepress.soar.user_agent.working_memory import Graph, Identifier, Value

type AttributePath = tuple[str, ...]
type PathValues = dict[AttributePath, list[Value]]

MAX_PATH_LENGTH = 3  # ^io and ^superstate do not count, once each
MAX_CONSTRAINT_LENGTH = 2
MAX_PATHS = 300  # from one root, shortest first
MAX_CONSTRAINTS = 24  # of one object, which are combined in pairs
MAX_ANCHORED_OBJECTS = 60  # in one choice
MAX_COMPARED_PATHS = 16
MAX_THRESHOLDS = 12
MAX_TESTS = 6000  # the shortest are kept
# Extra sizes. Rules should refer to objects through variables, and not to coincidences of numbers.
NAME_SIZE, NONZERO_NUMBER_SIZE, VALUE_JOIN_SIZE = 6.0, 1.5, 3.0


class Constraint(NamedTuple):
    path: AttributePath  # relative to the anchor
    relation: str
    operand: Constant | AttributePath | None  # None only requires a value


class RelationalTest(NamedTuple):
    anchor: AttributePath
    constraints: tuple[Constraint, ...]


class RelationalFeatures:
    """`matrix[test, pair]` covers the operators of each choice in turn."""

    def __init__(self, choices: Sequence[Choice]) -> None:
        pairs = []
        for graph, state, operators in choices:
            state_paths = _follow_paths(graph, state, ("s",), MAX_PATH_LENGTH)
            for operator in operators:
                paths = _follow_paths(graph, operator, ("o",), MAX_PATH_LENGTH - 1)
                pairs.append((graph, paths | state_paths))
        self._describe_paths([paths for _, paths in pairs])
        matches = defaultdict(list)
        for index, (graph, paths) in enumerate(pairs):
            for test in dict.fromkeys(self._iter_tests(graph, paths)):
                matches[test].append(index)
        distinct: dict[tuple[int, ...], RelationalTest] = {}
        for test in sorted(matches, key=lambda test: (self.compute_size(test), repr(test))):
            if len(matches[test]) < len(pairs) and len(distinct) < MAX_TESTS:
                distinct.setdefault(tuple(matches[test]), test)
        self.tests = list(distinct.values())
        self.sizes: Array = np.array(list(map(self.compute_size, self.tests)))
        self.matrix: Array = np.zeros((len(distinct), len(pairs)), np.bool_)
        for row, indices in zip(self.matrix, distinct, strict=True):
            row[list(indices)] = True

    def _describe_paths(self, pairs: list[PathValues]) -> None:
        self.multivalued_paths = {p for paths in pairs for p in paths if len(paths[p]) > 1}
        path_values, self._constants = defaultdict(set), defaultdict[str, set[Value]](set)
        for paths in pairs:
            for path, values in paths.items():
                path_values[path].update(values)
                self._constants[path[-1]].update(v for v in values if not isinstance(v, Identifier))
        self._thresholds: dict[AttributePath, list[int | float]] = {}
        for path in sorted(path_values.keys() - self.multivalued_paths, key=lambda p: (len(p), p)):
            numbers = sorted(v for v in path_values[path] if isinstance(v, int | float))
            if len(numbers) == len(path_values[path]):
                self._thresholds[path] = numbers[:: -(-len(numbers) // MAX_THRESHOLDS)]

    def compute_size(self, test: RelationalTest) -> float:
        """Count the attributes and the operands."""
        size = len(test.anchor) - 1.0
        for path, relation, operand in test.constraints:
            size += len(path)
            if isinstance(operand, tuple):
                is_value_join = relation == "=" and bool(self._constants[path[-1]])
                is_mixed = bool(self._constants[path[-1]]) and path[-1] != operand[-1]
                size += (len(operand) - 1) / 2 + VALUE_JOIN_SIZE * (is_value_join + is_mixed) / 2
            elif isinstance(operand, str):
                is_object_name = len(test.anchor + path) > 2 and len(self._constants[path[-1]]) > 2
                size += NAME_SIZE * is_object_name
            elif operand is not None:
                size += NONZERO_NUMBER_SIZE * bool(operand)
        return size

    def _iter_tests(self, graph: Graph, paths: PathValues) -> Iterator[RelationalTest]:
        references = defaultdict(list)  # from a value to the paths that a join may use
        for path, values in paths.items():
            for value in values if len(path) > 1 else ():
                is_set = (
                    isinstance(value, Identifier)
                    and len(path) <= 3
                    and path[:-1] not in self.multivalued_paths
                )
                if path not in self.multivalued_paths or is_set:
                    references[value].append(path)
        anchored_count = 0
        for path, values in paths.items():
            if len(path) > 1:
                yield RelationalTest(path[:1], (Constraint(path[1:], "=", None),))
                for constraint in self._iter_constraints(path[:1], {path[1:]: values}, references):
                    yield RelationalTest(path[:1], (constraint,))
            if path in self.multivalued_paths and path[:-1] not in self.multivalued_paths:
                objects = [value for value in values if value in graph]
                for anchor in objects[: max(0, MAX_ANCHORED_OBJECTS - anchored_count)]:
                    anchored_count += 1
                    below = _follow_paths(graph, anchor, (), MAX_CONSTRAINT_LENGTH)
                    del below[()]
                    constraints = list(self._iter_constraints(path, below, references))
                    constraints = sorted(constraints[:MAX_CONSTRAINTS], key=repr)
                    for pair in combinations(constraints, 2):
                        if pair[0].path[0] != pair[1].path[0]:
                            yield RelationalTest(path, pair)
        yield from self._iter_comparisons(paths)

    def _iter_constraints(
        self, anchor: AttributePath, below: PathValues, references: dict[Value, list[AttributePath]]
    ) -> Iterator[Constraint]:
        for path, values in below.items():
            for value in values:
                if isinstance(value, float):  # Soar prints it rounded
                    continue
                if not isinstance(value, Identifier):
                    yield Constraint(path, "=", value)
                for other in references.get(value, ()):
                    if other != anchor + path:
                        yield Constraint(path, "=", other)

    def _iter_comparisons(self, paths: PathValues) -> Iterator[RelationalTest]:
        numbers = {
            path: value
            for path in self._thresholds
            for value in paths.get(path, ())
            if isinstance(value, int | float)
        }
        for path, value in numbers.items():
            for threshold in self._thresholds[path]:
                if value != threshold:
                    relation = "<" if value < threshold else ">"
                    yield RelationalTest(path[:1], (Constraint(path[1:], relation, threshold),))
        compared = [path for path in list(self._thresholds)[:MAX_COMPARED_PATHS] if path in numbers]
        for path, other in permutations(compared, 2):
            if numbers[path] < numbers[other]:
                yield RelationalTest(path[:1], (Constraint(path[1:], "<", other),))


def _follow_paths(graph: Graph, root: Value, prefix: AttributePath, max_length: int) -> PathValues:
    """Return the values of each path from `root`, in breadth-first order."""
    paths: PathValues = {prefix: [root]}
    queue = [prefix]
    for path in queue:
        length = len(path) - len(prefix) - ("io" in path) - ("superstate" in path)
        if (
            length >= max_length
            or len(paths) >= MAX_PATHS
            or (path != prefix and paths[path] == [root])
        ):
            continue
        children: dict[str, dict[Value, None]] = defaultdict(dict)
        for subject in paths[path]:
            for attribute, values in graph.get(subject, {}).items():
                children[attribute].update(dict.fromkeys(values))
        if "superstate" in path:  # rules must not depend on the depth of the goal stack
            children.pop("superstate", None)
        for attribute in sorted(children):
            paths[*path, attribute] = list(children[attribute])
            queue.append((*path, attribute))
    return paths
