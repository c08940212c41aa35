"""Factor the conjunctions that several rules share out of a list, most profitable first."""

import heapq
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import chain, combinations, count

import numpy as np

from rulepress.induction.conditions.terms import Terms
from rulepress.induction.decision_list.costs import compute_test_sizes
from rulepress.induction.decision_list.encoding import CONJUNCTION, EncodedRuleList
from rulepress.rules.truth import TEST

MIN_SAVING = 1  # in symbols, of each definition
MAX_FACTORED_LENGTH = 32  # in conditions; the pairs of a longer rule would take quadratic time


class Factoring:
    """A list whose rules and conjunctions are mutable sets of literals."""

    def __init__(self, rule_list: EncodedRuleList, terms: Terms) -> None:
        self.actions = rule_list.actions
        conjunctions, rules = rule_list.find_used_conjunctions(), rule_list.get_conditions()
        self.tests = list(dict.fromkeys(test for test, _ in chain(*rules, *conjunctions.values())))
        indices = {test: index for index, test in enumerate(self.tests)}
        self.rules = [{2 * indices[test] + negated for test, negated in rule} for rule in rules]
        self.bodies = {  # by the positive literal of the conjunction
            2 * indices[name]: {2 * indices[test] + negated for test, negated in body}
            for name, body in conjunctions.items()
        }
        sizes, discounts = compute_test_sizes(
            terms, np.array(self.tests, TEST), rule_list.count_uses()
        )
        self.sizes, self.discounts = sizes.tolist(), discounts.tolist()
        self.identifiers = count(1 + max((name[0] for name in conjunctions), default=0))

    def count_symbols(self) -> int:
        """Count each rule's action and each conjunction's name as one symbol."""
        return sum(1 + self._count_symbols(row) for row in (*self.rules, *self.bodies.values()))

    def get_rule_list(self) -> EncodedRuleList:
        lengths = np.array(list(map(len, self.rules)), np.int32)
        literals = np.zeros((len(lengths), lengths.max(initial=1)), np.int32)
        literals[np.arange(literals.shape[1]) < lengths[:, None]] = list(
            chain.from_iterable(map(sorted, self.rules))
        )
        conjunctions = {
            self.tests[name >> 1]: tuple(
                (self.tests[literal >> 1], bool(literal & 1)) for literal in sorted(body)
            )
            for name, body in self.bodies.items()
        }
        rule_list = EncodedRuleList(np.array(self.tests, TEST), literals, lengths, self.actions)
        return replace(rule_list, conjunctions=conjunctions).take(slice(None))

    def inline_conjunctions(self) -> None:
        """Expand each conjunction that saves fewer than `MIN_SAVING` symbols, unless it is negated."""
        users = defaultdict(list)
        for row in (*self.rules, *self.bodies.values()):
            for literal in row:
                users[literal].append(row)
        for name in sorted(self.bodies, key=lambda name: len(users[name])):
            body, rows = self.bodies[name], [row for row in users[name] if name in row]
            if any(name + 1 in row for row in users[name + 1]):
                continue
            if _compute_saving(len(rows), self._count_symbols(body)) < MIN_SAVING:
                for row in rows:
                    row.discard(name)
                    for literal in body - row:
                        row.add(literal)
                        users[literal].append(row)
                self.bodies.pop(name).clear()

    def extract_conjunctions(self) -> None:
        """Take the pair of literals that saves most, with all others that its rows share."""
        rows = [*self.rules, *self.bodies.values()]
        names = dict(zip(count(len(self.rules)), self.bodies))  # by row
        users = defaultdict[int, set[int]](set)
        pair_counts = Counter[tuple[int, ...]]()
        for index, row in enumerate(rows):
            if len(row) <= MAX_FACTORED_LENGTH:
                pair_counts.update(combinations(sorted(row), 2))
                for literal in row:
                    users[literal].add(index)

        def create_entry(pair: tuple[int, ...], use_count: int) -> tuple[int, int, tuple[int, ...]]:
            return -_compute_saving(use_count, self._count_symbols(set(pair))), use_count, pair

        queue = [create_entry(pair, uses) for pair, uses in pair_counts.items() if uses > 1]
        heapq.heapify(queue)
        while queue:
            _, use_count, pair = heapq.heappop(queue)
            indices = users[pair[0]] & users[pair[1]]
            if len(indices) != use_count:  # counts only fall, so an entry is updated on demand
                if len(indices) > 1:
                    heapq.heappush(queue, create_entry(pair, len(indices)))
                continue
            body = set.intersection(*(rows[index] for index in indices))
            defining = next((i for i in indices if i in names and rows[i] == body), None)
            if defining is None:
                if _compute_saving(use_count, self._count_symbols(body)) < MIN_SAVING:
                    continue
                names[defining := len(rows)] = self._add_conjunction(body)
                rows.append(body)
            name, partners = names[defining], Counter[int]()
            indices.discard(defining)
            for literal in body:
                users[literal] -= indices
                users[literal].add(defining)
            for index in indices:
                rows[index] -= body
                rows[index].add(name)
            users[name] |= indices
            partners.update(chain.from_iterable(rows[index] for index in users[name]))
            for literal, uses in partners.items():
                if uses > 1 and literal != name:
                    heapq.heappush(queue, create_entry((literal, name), uses))

    def _add_conjunction(self, body: set[int]) -> int:
        name = 2 * len(self.tests)
        self.tests.append((next(self.identifiers), 0, CONJUNCTION, 0.0))
        self.sizes.append(1)
        self.discounts.append(0)
        self.bodies[name] = body
        return name

    def _count_symbols(self, literals: set[int]) -> int:
        total, groups = 0, set()
        for literal in literals:
            group = self.tests[literal >> 1][:3]
            total += self.sizes[literal >> 1] - (group in groups) * self.discounts[literal >> 1]
            groups.add(group)
        return total


def _compute_saving(use_count: int, size: int) -> int:
    return use_count * (size - 1) - (size + 1)
