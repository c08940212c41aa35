"""Small environments, each with a difficulty that errands lacks."""

from itertools import product
from random import Random


class FactWorld:
    """Actions are `{action: (required, forbidden, added, deleted)}`, from `create_task`."""

    def __init__(self, size=1):
        self.size = size

    def create_names(self, kind, count):
        return [f"{kind} {self.size}.{number}" for number in range(count * self.size)]

    def reset(self, seed):
        self.state, self.effects, goals = self.create_task(random := Random(seed))
        return random.choice([goal for goal in goals if goal not in self.state])

    def facts(self):
        return self.state

    def actions(self):
        return self.effects

    def is_applicable(self, action):
        required, forbidden, _, _ = self.effects[action]
        return self.state.issuperset(required) and self.state.isdisjoint(forbidden)

    def step(self, action):
        if self.is_applicable(action):
            self.state = self.state.difference(self.effects[action][3]).union(
                self.effects[action][2]
            )

    def unseen(self):
        return type(self)(size=3)


class Workshop(FactWorld):
    """Recipes name constants, and consume them."""

    def create_task(self, random):
        recipes = {
            "plank": ["wood"],
            "rope": ["grass"],
            "axe": ["plank", "stone"],
            "raft": ["axe", "rope"],
        }
        locations = self.create_names("place", 4)
        sources = {item: random.choice(locations) for item in ("wood", "grass", "stone")}
        effects = {
            ("walk", p): ([], [], [("at", p)], [("at", q) for q in locations]) for p in locations
        }
        for item, location in sources.items():
            effects["gather", item] = [("at", location)], [], [("have", item)], []
        for item, parts in recipes.items():
            used = [("have", part) for part in parts]
            effects["make", item] = used, [], [("have", item)], used
        state = {("at", random.choice(locations)), *(("grows", *pair) for pair in sources.items())}
        return state, effects, [("have", item) for item in recipes]


class Lockers(FactWorld):
    """Some preconditions are negative: no lock, and no other toy in the hand."""

    def create_task(self, random):
        lockers, toys, effects = self.create_names("locker", 3), self.create_names("toy", 4), {}
        hands = [("holding", toy) for toy in toys]
        for locker in lockers:
            lock = [("locked", locker)]
            effects["lock", locker], effects["unlock", locker] = (
                ([], [], lock, []),
                ([], [], [], lock),
            )
            for toy in toys:
                hand, inside = [("holding", toy)], [("in", toy, locker)]
                effects["take", toy, locker] = inside, lock + hands, hand, inside
                effects["put", toy, locker] = hand, lock, inside, hand
        state = {("in", toy, random.choice(lockers)) for toy in toys[1:]}
        state |= {hands[0], *(("locked", locker) for locker in lockers if random.random() < 0.5)}
        return state, effects, list(product(["in"], toys, lockers))


class Freight(FactWorld):
    """Only legal actions are available, and `at` applies to both trucks and parcels."""

    def create_task(self, random):
        towns, parcels = range(1, 4 * self.size + 1), self.create_names("parcel", 3)
        (truck,), effects = self.create_names("truck", 1)[:1], {}
        for town in towns:
            truck_at = [("at", truck, town)]
            effects["drive", truck, town] = (
                [],
                truck_at,
                truck_at,
                [("at", truck, t) for t in towns],
            )
            for parcel in parcels:
                waiting, aboard = [("at", parcel, town)], [("on", parcel, truck)]
                effects["load", parcel, truck, town] = truck_at + waiting, [], aboard, waiting
                effects["unload", parcel, truck, town] = truck_at + aboard, [], waiting, aboard
        state = {("truck", truck), *(("at", x, random.choice(towns)) for x in (truck, *parcels))}
        return state, effects, list(product(["at"], parcels, towns))

    def actions(self):
        return filter(self.is_applicable, self.effects)


class Safe(FactWorld):
    """Six dials in turn, each to its own mark. An error resets all, so random actions fail."""

    def create_task(self, random):
        marks, dials, effects = (
            self.create_names("mark", 30),
            [f"set{number}" for number in range(6)],
            {},
        )
        correct = [random.choice(marks) for _ in dials]
        for index, mark in product(range(len(dials)), marks):
            done = [(dial,) for dial in dials]
            effects[f"turn{index}", mark] = [], [], [], done
            if mark == correct[index]:
                effects[f"turn{index}", mark] = done[:index][-1:], [], [done[index]], []
        self.plan = [(f"turn{index}", mark) for index, mark in enumerate(correct)]
        return (
            {(f"hint{index}", mark) for index, mark in enumerate(correct)},
            effects,
            [(dials[-1],)],
        )

    def shortest(self):
        return self.plan


class Slippery(Lockers):
    """One action in five does nothing."""

    def reset(self, seed):
        self.failure_random = Random(seed + 1)
        return super().reset(seed)

    def step(self, action):
        if self.failure_random.random() > 0.2:
            super().step(action)
