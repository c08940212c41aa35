"""A blocks world, as an environment of one's own.

rulepress pro5 acquire examples/pro5_blocks.py:Blocks -o blocks.pro5
"""

from itertools import permutations
from random import Random


class Blocks:
    """Towers of blocks, and a hand that holds one at a time. The goal is one block on another."""

    def __init__(self, names="ABCDE"):
        self.blocks = list(names)

    def reset(self, seed):
        random = Random(seed)
        self.below, self.held = {}, None
        for block in random.sample(self.blocks, len(self.blocks)):
            self.below[block] = random.choice([None, *filter(self.is_clear, self.below)])
        pairs = [(x, y) for x, y in permutations(self.blocks, 2) if self.below[x] != y]
        self.goal = ("On", *random.choice(pairs))
        return self.goal

    def facts(self):
        yield ("HandEmpty",) if self.held is None else ("Holding", self.held)
        for block, support in self.below.items():
            yield ("OnTable", block) if support is None else ("On", block, support)
            if self.is_clear(block):
                yield ("Clear", block)

    def actions(self):
        return [
            *[(verb, x) for verb in ("PickUp", "PutDown") for x in self.blocks],
            *[(verb, *xy) for verb in ("Stack", "Unstack") for xy in permutations(self.blocks, 2)],
        ]

    def step(self, action):
        verb, block, support = (*action, None)[:3]
        if verb in ("PickUp", "Unstack"):
            if self.held is None and self.is_clear(block) and self.below[block] == support:
                self.held = block
                del self.below[block]
        elif self.held == block and (support is None or self.is_clear(support)):
            self.held, self.below[block] = None, support

    def is_clear(self, block):
        return block in self.below and block not in self.below.values()

    # The rest is optional.

    def unseen(self):
        return Blocks([f"Block{number}" for number in range(1, 4 * len(self.blocks) + 1)])

    def shortest(self):
        """From a state with an empty hand: clear both blocks, then move the one."""
        _, block, target = self.goal
        above = {support: x for x, support in self.below.items()}
        plan, moved = [], set()

        def clear(x):
            if x in above and above[x] not in moved:
                clear(top := above[x])
                moved.add(top)
                plan.extend([("Unstack", top, x), ("PutDown", top)])

        clear(target)
        clear(block)
        support = None if block in moved else self.below[block]
        lift = ("PickUp", block) if support is None else ("Unstack", block, support)
        return [*plan, lift, ("Stack", block, target)]
