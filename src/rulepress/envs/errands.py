"""Errands: fetch and deliver objects, among people, rooms, and boxes that need their keys."""

from collections.abc import Iterator
from itertools import product
from random import Random

from rulepress._utils.exceptions import InputError

type Fact = tuple[str, ...]
MAX_OBJECT_COUNT = 200  # of each type

_DEFAULT_NAMES = {
    "Person": ("Ann", "Bob", "Cem", "Dia", "Eve"),
    "Object": ("Book", "Cup", "Hat", "Map", "Pen"),
    "Room": ("Attic", "Hall", "Kitchen", "Yard"),
    "Box": ("Chest", "Crate", "Safe"),
    "Key": ("BrassKey", "IronKey", "TinKey"),
}


class Errands:
    """Each reset redistributes the same objects. Any room is one step from any other.

    Facts: Here(room), In(entity, room), Inside(item, box), Has(person, item), Holding(item),
    Fits(key, box) and Open(box). `familiar=False` selects a disjoint set of names.
    """

    def __init__(
        self,
        people: int = 5,
        objects: int = 5,
        rooms: int = 4,
        boxes: int = 3,
        familiar: bool = True,
    ) -> None:
        if (
            min(people, objects, rooms - 1, boxes + 1) < 1
            or max(people, objects, rooms, boxes) > MAX_OBJECT_COUNT
        ):
            raise InputError(
                f"errands needs a person, an object and two rooms, and at most {MAX_OBJECT_COUNT} of each"
            )

        def create_names(kind: str, count: int) -> list[str]:
            if not familiar:
                return [f"{kind}{number}" for number in range(1, count + 1)]
            defaults = _DEFAULT_NAMES[kind]
            return [
                defaults[index % len(defaults)] + str(index // len(defaults) or "")
                for index in range(count)
            ]

        self.people, self.objects = create_names("Person", people), create_names("Object", objects)
        self.rooms, self.boxes = create_names("Room", rooms), create_names("Box", boxes)
        self.keys = create_names("Key", boxes)
        items = self.objects + self.keys
        self._actions: list[Fact] = [
            *product(["Go"], self.rooms),
            *product(["Take", "Drop"], items),
            *product(["Hand"], items, self.people),
            *product(["Ask"], self.people, items),
            *product(["Unlock"], self.boxes, self.keys),
            *product(["Wave"], self.people),
            *product(["Shake"], self.boxes),
        ]
        self.reset(0)

    def unseen(self) -> Errands:
        """Return an environment with four times the objects of each type, and disjoint names."""
        counts = (4 * len(kind) for kind in (self.people, self.objects, self.rooms, self.boxes))
        people, objects, rooms, boxes = counts
        return Errands(people, objects, rooms, boxes, familiar=False)

    def reset(self, seed: int) -> Fact:
        random = Random(seed)
        boxes = random.sample(self.boxes, len(self.boxes))
        self._current_room = random.choice(self.rooms)
        self._key_of_box = dict(zip(boxes, self.keys, strict=True))
        self._open_boxes = {box for box in boxes if random.random() < 0.2}
        # The location fact of each entity.
        self._location: dict[str, Fact] = {
            entity: ("In", entity, random.choice(self.rooms)) for entity in self.people + boxes
        }
        for index, item in enumerate(self.keys + self.objects):
            # A key lies only in a box that comes before its own, so every box can be opened.
            locations = [
                ("In", item, random.choice(self.rooms)),
                ("Has", random.choice(self.people), item),
                ("Holding", item),
                *([("Inside", item, random.choice(boxes[:index]))] if boxes[:index] else []),
            ]
            self._location[item] = random.choices(locations, [3, 2, 1, 4][: len(locations)])[0]
        while True:
            item = random.choice(self.objects)
            goals = [
                ("Has", random.choice(self.people), item),
                ("In", item, random.choice(self.rooms)),
                ("Holding", item),
            ]
            self._goal, self._goal_item = random.choices(goals, [4, 1, 1])[0], item
            if self._goal != self._location[item]:
                return self._goal

    def facts(self) -> list[Fact]:
        return [
            ("Here", self._current_room),
            *self._location.values(),
            *[("Fits", key, box) for box, key in self._key_of_box.items()],
            *[("Open", box) for box in self._open_boxes],
        ]

    def actions(self) -> list[Fact]:
        return self._actions

    def step(self, action: Fact) -> None:
        location = self._location

        def is_nearby(entity: str) -> bool:
            return location[entity] == ("In", entity, self._current_room)

        def is_held(item: str) -> bool:
            return location[item][0] == "Holding"

        match action:
            case "Go", room:
                self._current_room = room
            case "Take", item:
                is_in_open_box = (
                    location[item][0] == "Inside" and location[item][2] in self._open_boxes
                )
                if is_nearby(location[item][2] if is_in_open_box else item):
                    location[item] = ("Holding", item)
            case "Drop", item if is_held(item):
                location[item] = ("In", item, self._current_room)
            case "Hand", item, person if is_held(item) and is_nearby(person):
                location[item] = ("Has", person, item)
            case "Ask", person, item if location[item] == ("Has", person, item) and is_nearby(
                person
            ):
                location[item] = ("Holding", item)
            case "Unlock", box, key if (
                self._key_of_box[box] == key and is_held(key) and is_nearby(box)
            ):
                self._open_boxes.add(box)

    def shortest(self) -> list[Fact]:
        """Each action requires its predecessor and one particular room, so the order is unique."""
        goal, item = self._goal, self._goal_item
        if goal == self._location[item]:
            return []
        required_actions = list(self._iter_fetch_actions(item))
        if goal[0] == "Has":
            required_actions.append((self._get_room(goal[1]), ("Hand", item, goal[1])))
        elif goal[0] == "In":
            required_actions.append((goal[2], ("Drop", item)))
        plan: list[Fact] = []
        current_room = self._current_room
        for room, action in required_actions:
            plan += [action] if room == current_room else [("Go", room), action]
            current_room = room
        return plan

    def _get_room(self, entity: str) -> str:
        return self._location[entity][2]

    def _iter_fetch_actions(self, item: str) -> Iterator[tuple[str, Fact]]:
        match self._location[item]:
            case "In", _, room:
                yield room, ("Take", item)
            case "Has", person, _:
                yield self._get_room(person), ("Ask", person, item)
            case "Inside", _, box:
                if box not in self._open_boxes:
                    yield from self._iter_fetch_actions(self._key_of_box[box])
                    yield self._get_room(box), ("Unlock", box, self._key_of_box[box])
                yield self._get_room(box), ("Take", item)
