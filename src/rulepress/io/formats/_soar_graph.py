"""Convert the conditions of Soar-RL rules to constraints on named features.

Soar reorders conditions and renames variables when it prints a rule. So the conditions are read
as a graph, and a feature is named by its attribute path.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress.io.formats._soar_constraints import (
    ABSENT,
    IMPLIED,
    PRESENT,
    SUPPORTED_RELATIONS,
    Constraint,
)
from rulepress.productions.nodes import (
    Condition,
    Negation,
    Pattern,
    Production,
    Slot,
    Test,
    Tests,
    Variable,
    find_bound_variable,
    format_tests,
    iter_patterns,
)

type Node = Variable | Constraint  # an object, or a leaf
type Path = tuple[str, ...]
type Constraints = dict[Path, Constraint]

MAX_PATHS = 10_000  # per rule


class KeyedStep(str):
    """A step such as `jug_3`: the value of `attribute` whose `key_path` passes `key_tests`."""

    __slots__ = ("attribute", "key_path", "key_tests")
    attribute: str
    key_path: Path
    key_tests: Tests


class ConditionGraph:
    """The conditions of one rule. `residual` describes those that no feature can represent."""

    def __init__(self, production: Production) -> None:
        self.production, self.residual = production, set[str]()
        self.edges: dict[Node, dict[str, list[Node]]] = defaultdict(lambda: defaultdict(list))
        self.labels: dict[Node, str] = {}  # of the objects reachable from the state
        self.negated_objects: set[Node] = set()  # on a negated path, so they need not exist
        self.path_count, self._new_variables = 0, (Variable(f" {number}") for number in count())
        self._objects: set[Variable | None] = set()
        self._uses: dict[Variable, list[tuple[Slot, str]]] = defaultdict(list)  # with the relation
        for pattern in iter_patterns(production.conditions):
            self._objects.add(find_bound_variable(pattern.subject))
            for slot in pattern.slots:
                for relation, value in slot.value:
                    if isinstance(value, Variable):
                        self._uses[value].append((slot, relation))
        for condition in production.conditions:
            simple = condition if isinstance(condition, Pattern) else self._fold_negation(condition)
            if simple is None:
                self.residual.add(f"the negation {self._describe_condition(condition)}")
                continue
            subject = find_bound_variable(simple.subject) or next(self._new_variables)
            for slot in simple.slots:
                self._add_slot(subject, slot)

    def _fold_negation(self, negation: Negation) -> Pattern | None:
        """Undo Soar's expansion of `-^a.b 1` into a negated chain; None if it is not a chain."""
        links: dict[Variable | None, Slot] = {}
        for pattern in negation.conditions:
            if not isinstance(pattern, Pattern) or len(pattern.slots) != 1:
                return None
            links[find_bound_variable(pattern.subject)] = pattern.slots[0]
        roots = links.keys() - {find_bound_variable(slot.value) for slot in links.values()}
        if (
            len(links) < len(negation.conditions)
            or len(roots) != 1
            or (root := roots.pop()) is None
        ):
            return None
        chain = links.pop(root)
        while (child := find_bound_variable(chain.value)) and child in links and not chain.negated:
            if len(self._uses[child]) > 1 or len(chain.value) > 1:
                return None
            link = links.pop(child)
            chain = link._replace(path=chain.path + link.path)
        if links or chain.negated:
            return None
        return Pattern("", (Test("=", root),), (chain._replace(negated=True),))

    def _add_slot(self, parent: Variable, slot: Slot) -> None:
        names = [
            str(tests[0].value)
            for tests in slot.path
            if len(tests) == 1 and tests[0].relation == "=" and not find_bound_variable(tests)
        ]
        variable = find_bound_variable(slot.value)
        is_object = variable is not None and variable in self._objects and not slot.negated
        tests = tuple(
            dict.fromkeys(
                Test("=", test.value) if test.relation == "$" else test
                for test in slot.value
                if not isinstance(test.value, Variable)
            )
        )
        is_join = not is_object and any(
            isinstance(value, Variable) and len(self._uses[value]) > 1 for _, value in slot.value
        )
        is_supported = len(names) == len(slot.path) and all(
            test.relation in SUPPORTED_RELATIONS for test in tests
        )
        if not is_supported or (is_join and names[-1] != "operator"):
            self.residual.add(
                f"the test {self._describe_slot(slot, with_constants=not is_supported)}"
            )
        if not is_supported or (is_join and slot.negated):
            if slot.negated:
                self.residual.add(f"the test {self._describe_slot(slot)}")
            return
        for name in names[:-1]:
            siblings, parent = self.edges[parent][name], next(self._new_variables)
            siblings.append(parent)
            if slot.negated:
                self.negated_objects.add(parent)
        node = variable if is_object and variable else Constraint(tests, slot.negated)
        if node not in self.edges[parent][names[-1]]:
            self.edges[parent][names[-1]].append(node)

    def _describe_condition(self, condition: Condition) -> str:
        """Return text that is independent of variable names and of the order of conditions."""
        parts = []
        for part in condition.conditions if isinstance(condition, Negation) else [condition]:
            if isinstance(part, Negation):
                parts.append(self._describe_condition(part))
            else:
                parts += map(self._describe_slot, part.slots)
        return f"-{{{' '.join(sorted(parts))}}}"

    def _describe_slot(self, slot: Slot, *, with_constants: bool = True) -> str:
        """Name each variable after the attributes that bind it."""
        tests = set()
        for relation, value in slot.value:
            if isinstance(value, Variable):
                sources = {_format_path(s) for s, use in self._uses[value] if use == "="}
                tests.add(format_tests((Test(relation, Variable(",".join(sorted(sources)))),)))
            elif with_constants:
                tests.add(format_tests((Test(relation, value),)))
        return f"{'-' * slot.negated}^{_format_path(slot)} {' '.join(sorted(tests))}"


def _format_path(slot: Slot) -> str:
    def drop_variables(tests: Tests) -> Tests:
        return tuple(test for test in tests if not isinstance(test.value, Variable))

    return ".".join(format_tests(drop_variables(tests)) or "<any>" for tests in slot.path)


class Cursor(NamedTuple):
    graph: ConditionGraph
    node: Node
    ancestors: tuple[Node, ...] = ()


def collect_constraints(
    cursors: Sequence[Cursor], *, is_operator: bool = False
) -> list[Constraints]:
    """Return the constraints below each cursor. All rules are traversed together so names agree."""
    results: list[Constraints] = [{} for _ in cursors]
    children: dict[str, list[tuple[int, Cursor]]] = defaultdict(list)
    for index, (graph, node, ancestors) in enumerate(cursors):
        graph.path_count += 1
        limits.require_at_most(graph.path_count, MAX_PATHS, "paths through one rule's conditions")
        limits.require_at_most(len(ancestors), limits.MAX_NESTING, "attributes in one path")
        if isinstance(node, Constraint):
            results[index][()] = node
        elif is_operator and node in graph.labels:  # an argument that refers to a state object
            names = [
                n
                for n in graph.edges[node].get("name", ())
                if isinstance(n, Constraint) and n.tests
            ]
            results[index][()] = names[0] if names else Constraint((Test("=", graph.labels[node]),))
        else:
            if ancestors and node not in graph.negated_objects:
                results[index][()] = IMPLIED
            for name, nodes in graph.edges[node].items():
                if ancestors or name != "operator":
                    below = (
                        Cursor(graph, n, (*ancestors, node)) for n in nodes if n not in ancestors
                    )
                    children[name] += [(index, child) for child in below]
    for name, pairs in sorted(children.items()):
        owners = [index for index, _ in pairs]
        subtrees = collect_constraints([child for _, child in pairs], is_operator=is_operator)
        key = _find_key_path(name, owners, subtrees) if len(set(owners)) < len(owners) else None
        for (index, child), subtree in zip(pairs, subtrees, strict=True):
            step = label = name
            if key is not None and _has_value_test(subtree):
                key_constraint = subtree.pop(key)
                label = format_tests(key_constraint.tests).strip("|")
                step = keyed = KeyedStep(f"{name}_{label}")
                keyed.attribute, keyed.key_path, keyed.key_tests = name, key, key_constraint.tests
                if key_constraint.is_negated:
                    subtree = {(): ABSENT}
                else:
                    results[index].setdefault((name,), IMPLIED)
                    if all(constraint.is_implied for constraint in subtree.values()):
                        subtree = {(): PRESENT}
            if not is_operator:
                child.graph.labels[child.node] = label
            for path, constraint in subtree.items():
                existing = results[index].get((step, *path), IMPLIED)
                if existing.is_implied or not constraint.is_presence:
                    results[index][step, *path] = constraint
    return results


def _has_value_test(subtree: Constraints) -> bool:
    return any(not c.is_presence for path, c in subtree.items() if path or c.tests)


def _find_key_path(name: str, owners: list[int], subtrees: list[Constraints]) -> Path | None:
    """Return the path that distinguishes the values of one attribute, such as a jug's volume.

    None means that one object is reached twice, as in `^io.input-link.x 1 ^io.input-link.y 2`.
    """
    tested = [
        (owner, {path: c for path, c in subtree.items() if not c.is_presence})
        for owner, subtree in zip(owners, subtrees, strict=True)
        if _has_value_test(subtree)
    ]
    occurrences = [(owner, path) for owner, subtree in tested for path in subtree]
    if len(set(occurrences)) == len(occurrences):
        return None
    keys = [
        path
        for path in sorted(set.intersection(*(set(subtree) for _, subtree in tested)))
        if len({(owner, subtree[path].tests) for owner, subtree in tested}) == len(tested)
        # Negating the key removes the object, which is only equivalent if nothing else is tested.
        and all(len(subtree) == 1 for _, subtree in tested if subtree[path].is_negated)
        and all(subtree[path].tests for _, subtree in tested)
    ]
    if not keys:
        raise InputError(
            f"the rules test several {quote_value('^' + name)}, and no attribute distinguishes them; "
            "test one that does, such as ^name"
        )
    return min(
        keys,
        key=lambda path: (len({subtree[path] for _, subtree in tested}), path[-1:] != ("name",)),
    )
