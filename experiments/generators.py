"""Items drawn from known patterns. A pattern is a row of constants and WILDCARD."""

from dataclasses import dataclass

import numpy as np

WILDCARD = -1


@dataclass(frozen=True)
class Generator:
    patterns: np.ndarray
    values: np.ndarray
    alphabet_size: int

    def draw_items(self, count, random):
        """Each item takes a pattern uniformly, keeps its value, and fills its wildcards."""
        chosen = random.integers(len(self.values), size=count)
        patterns = self.patterns[chosen]
        fill_values = random.integers(self.alphabet_size, size=patterns.shape)
        return np.where(patterns == WILDCARD, fill_values, patterns), self.values[chosen]


def create_chain_generator(*, count, depth, positions, alphabet_size, random, integer_values=True):
    """As in the paper: a goal in the first position, and a chain of increasingly specific patterns."""
    patterns, values = [], []
    for goal in range(count):
        pattern = np.full(positions, WILDCARD)
        pattern[0], value = alphabet_size + goal, -float(depth)
        for position in [0, *(1 + random.permutation(positions - 1)[: depth - 1])]:
            if position:
                pattern[position] = random.integers(alphabet_size)
            value += 1 if integer_values else random.uniform(0.5, 1.5)
            patterns.append(pattern.copy())
            values.append(value)
    return Generator(np.array(patterns), np.array(values), alphabet_size)


PAPER = Generator(
    np.array(
        [
            [100, WILDCARD, WILDCARD, WILDCARD, WILDCARD, WILDCARD, WILDCARD],
            [100, 1, WILDCARD, WILDCARD, WILDCARD, WILDCARD, WILDCARD],
            [100, 1, 2, WILDCARD, WILDCARD, WILDCARD, WILDCARD],
            [100, 1, 2, 3, WILDCARD, WILDCARD, WILDCARD],
            [101, WILDCARD, WILDCARD, WILDCARD, WILDCARD, WILDCARD, WILDCARD],
            [101, WILDCARD, WILDCARD, WILDCARD, 4, WILDCARD, WILDCARD],
            [101, WILDCARD, WILDCARD, WILDCARD, 4, 5, WILDCARD],
            [101, WILDCARD, WILDCARD, WILDCARD, 4, 5, 6],
        ]
    ),
    np.array([-3.0, -2, -1, 0] * 2),
    alphabet_size=100,
)
