"""Problem generators for the domains in `pddl_domains/`. `size` is the number of goal objects."""

from itertools import pairwise
from math import isqrt
from pathlib import Path
from random import Random

DOMAIN_DIRECTORY = Path(__file__).parent / "pddl_domains"


class ProblemBuilder:
    def __init__(self, size, seed):
        self.size, self.random = size, Random(f"{size} {seed}")
        self.objects, self.facts, self.goals = [], [], []

    def add_objects(self, type_name, count, is_typed=True):
        names = [f"{type_name}{number}" for number in range(count)]
        self.objects += [f"{name} - {type_name}" if is_typed else name for name in names]
        return names

    def add_fact(self, *items):
        """Items that are lists stand for a random member. Returns the chosen items."""
        return self._add_atom(self.facts, items)

    def add_goal(self, *items):
        return self._add_atom(self.goals, items)

    def add_graph(self, predicate, nodes, extra_count):
        """Add a random undirected tree with `extra_count` more edges, and return the edges."""
        edges = [
            (self.random.choice(nodes[max(0, i - 4) : i]), nodes[i]) for i in range(1, len(nodes))
        ]
        edges += [tuple(self.random.sample(nodes, 2)) for _ in range(extra_count)]
        edges = list(dict.fromkeys([*edges, *(edge[::-1] for edge in edges)]))
        for edge in edges:
            self.add_fact(predicate, *edge)
        return edges

    def _add_atom(self, target, items):
        items = [self.random.choice(item) if isinstance(item, list) else item for item in items]
        target.append(f"({' '.join(map(str, items))})")
        return items


def build_logistics(builder):
    locations, airports = [], []
    for city in builder.add_objects("city", 2 + builder.size // 5, False):
        own = builder.add_objects(f"{city}-site", builder.random.randint(2, 3), False)
        (truck,) = builder.add_objects(f"{city}-truck", 1, False)
        builder.add_fact("truck", truck)
        builder.add_fact("at", truck, own)
        builder.add_fact("airport", own[0])
        for location in own:
            builder.add_fact("in-city", location, city)
        locations += own
        airports.append(own[0])
    for airplane in builder.add_objects("airplane", 1 + builder.size // 7, False):
        builder.add_fact("airplane", airplane)
        builder.add_fact("at", airplane, airports)
    for package in builder.add_objects("package", builder.size, False):
        builder.add_fact("package", package)
        builder.add_fact("at", package, locations)
        builder.add_goal("at", package, locations)


def build_gripper(builder):
    rooms = builder.add_objects("room", 2 + builder.size // 6)
    builder.facts += ["(free left)", "(free right)"]
    builder.add_fact("robot-at", rooms)
    for ball in builder.add_objects("ball", builder.size):
        builder.add_fact("at", ball, rooms)
        builder.add_goal("at", ball, rooms)


def build_visitall(builder):
    width = 2 + isqrt(builder.size)
    cells = builder.add_objects("cell", width * width)
    rows = [cells[start : start + width] for start in range(0, len(cells), width)]
    for line in (*rows, *zip(*rows, strict=True)):
        for first, second in pairwise(line):
            builder.add_fact("adjacent", first, second)
            builder.add_fact("adjacent", second, first)
    builder.add_fact("visited", builder.add_fact("robot-at", cells)[1])
    for cell in cells:
        builder.add_goal("visited", cell)


def build_delivery(builder):
    towns, lengths = builder.add_objects("town", 3 + builder.size // 2), {}
    for edge in builder.add_graph("road", towns, len(towns) // 2):
        length = lengths.setdefault(frozenset(edge), builder.random.randint(1, 9))
        builder.add_fact("=", f"(length {' '.join(edge)})", length)
    for van in builder.add_objects("van", 1 + builder.size // 5):
        builder.add_fact("van-at", van, towns)
        builder.add_fact("empty", van)
    for parcel in builder.add_objects("parcel", builder.size):
        builder.add_fact("parcel-at", parcel, towns)
        builder.add_goal("parcel-at", parcel, towns)


def build_depots(builder):
    depots = builder.add_objects("depot", 2 + builder.size // 5)
    pallets = builder.add_objects("pallet", len(depots) + 1)
    sites = [*depots, builder.random.choice(depots)]
    for item, depot in zip(
        [*builder.add_objects("hoist", len(depots)), *pallets], depots + sites, strict=True
    ):
        builder.add_fact("at", item, depot)
        if item.startswith("hoist"):
            builder.add_fact("available", item)
    for truck in builder.add_objects("truck", 1 + builder.size // 6):
        builder.add_fact("at", truck, depots)
    crates, tops, goal_tops = builder.add_objects("crate", builder.size), pallets[:], pallets[:]
    for crate in crates:
        index = builder.random.randrange(len(tops))
        builder.add_fact("on", crate, tops[index])
        builder.add_fact("at", crate, sites[index])
        tops[index] = crate
    for top in tops:
        builder.add_fact("clear", top)
    for crate in builder.random.sample(crates, len(crates)):
        index = builder.random.randrange(len(tops))
        builder.add_goal("on", crate, goal_tops[index])
        goal_tops[index] = crate


def build_flights(builder):
    cities, levels = (
        builder.add_objects("city", 3 + builder.size // 4),
        builder.add_objects("level", 4),
    )
    for pair in pairwise(levels):
        builder.add_fact("next", *pair)
    for plane in builder.add_objects("plane", 1 + builder.size // 5):
        builder.add_fact("at", plane, cities)
        builder.add_fact("fuel", plane, levels)
        if builder.random.random() < 0.5:
            builder.add_goal("at", plane, cities)
    for person in builder.add_objects("person", builder.size):
        builder.add_fact("at", person, cities)
        builder.add_goal("at", person, cities)


def build_keys(builder):
    rooms = builder.add_objects("room", 3 + builder.size)
    builder.add_graph("door", rooms, len(rooms) // 4)
    builder.facts += [f"(here {rooms[0]})", "(hand-free)"]
    locked = builder.random.sample(range(1, len(rooms)), 1 + len(rooms) // 5)
    for index, key in zip(locked, builder.add_objects("key", len(locked)), strict=True):
        builder.add_fact("locked", rooms[index])
        builder.add_fact("opens", key, rooms[index])
        builder.add_fact("key-at", key, rooms[:index])
    for gem in builder.add_objects("gem", builder.size):
        builder.add_fact("gem-at", gem, rooms)
        builder.add_goal("collected", gem)


def build_workshop(builder):
    colours, random = builder.add_objects("colour", 3), builder.random
    builder.add_fact("chuck-free")
    for bit in builder.add_objects("bit", builder.size):
        builder.add_fact("sharp", bit)
    for part in builder.add_objects("part", builder.size):
        builder.add_fact("bare", part)
        goals = [
            ("packed", part),
            ("painted", part, colours),
            ("drilled", part),
            ("not", f"(dusty {part})"),
        ]
        for goal in random.sample(goals, random.randint(2, 4)):
            builder.add_goal(*goal)


def build_drivers(builder):
    sites = builder.add_objects("site", 3 + builder.size // 3)
    builder.add_graph("road", sites, len(sites) // 2)
    builder.add_graph("path", sites, 0)
    for type_name in ("driver", "truck", "crate"):
        count = builder.size if type_name == "crate" else 1 + builder.size // 5
        for item in builder.add_objects(type_name, count):
            builder.add_fact("at", item, sites)
            if type_name == "truck":
                builder.add_fact("empty", item)
            if type_name == "crate" or builder.random.random() < 0.6:
                builder.add_goal("at", item, sites)


def build_kitchen(builder):
    dishes = builder.add_objects("dish", 2 + builder.size // 8)
    tables = builder.add_objects("table", 2 + builder.size // 2)
    builder.add_fact("waiter-at", "counter")
    for pair in pairwise(["counter", *tables]):
        builder.add_fact("leads-to", *pair)
    for pot in builder.add_objects("pot", 1 + builder.size // 6):
        builder.add_fact("clean", pot)
    kinds = (builder.add_objects(name, builder.size) for name in ("guest", "ingredient", "plate"))
    for guest, ingredient, plate in zip(*kinds, strict=True):
        builder.add_fact("suits", ingredient, builder.add_fact("ordered", guest, dishes)[2])
        builder.add_fact("fresh", ingredient)
        builder.add_fact("blank", plate)
        builder.add_fact("seated", guest, tables)
        builder.add_goal("fed", guest)


def build_painter(builder):
    for _ in range(1 + builder.size // 6):
        prefix = f"row{len(builder.objects)}-"
        tiles = [f"{prefix}{n}" for n in range(1 + -(-builder.size // (1 + builder.size // 6)))]
        builder.objects += [f"{tile} - tile" for tile in tiles]
        for pair in pairwise(tiles):
            builder.add_fact("behind", *pair)
            builder.add_goal("painted", pair[1])


BUILDERS = {
    "logistics": build_logistics,
    "gripper": build_gripper,
    "visitall": build_visitall,
    "delivery": build_delivery,
    "depots": build_depots,
    "flights": build_flights,
    "keys": build_keys,
    "workshop": build_workshop,
    "drivers": build_drivers,
    "kitchen": build_kitchen,
    "painter": build_painter,
}


def generate_problem(domain, size, seed):
    BUILDERS[domain](builder := ProblemBuilder(size, seed))
    sections = {
        "domain": [domain],
        "objects": builder.objects,
        "init": builder.random.sample(builder.facts, len(builder.facts)),
        "goal": ["(and", *builder.random.sample(builder.goals, len(builder.goals)), ")"],
    }
    body = "".join(f"\n  (:{name} {' '.join(items)})" for name, items in sections.items())
    return f"(define (problem {domain}-{size}-{seed}){body})\n"


def write_problems(domain, directory, sizes):
    """Write one problem for each size, and return the paths."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"p{seed:02}.pddl" for seed in range(len(sizes))]
    for seed, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        path.write_text(generate_problem(domain, size, seed))
    return paths
