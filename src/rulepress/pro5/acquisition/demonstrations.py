"""Read demonstrations from a file, from the caller, or from the environment's shortest plans."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from rulepress._utils.exceptions import InputError, prefix_errors, suggest_name
from rulepress._utils.files import PathLike, read_text, translate_file_errors
from rulepress._utils.parameters import format_parameter
from rulepress.pro5 import limits
from rulepress.pro5.language.methods import format_literal
from rulepress.pro5.language.parser import Parser
from rulepress.pro5.language.reader import Reader
from rulepress.pro5.runtime.world import World
from rulepress.relations.literals import Fact, Literal


class Demonstration(NamedTuple):
    seed: int  # of the world
    actions: list[Fact]


def load_demonstrations(path: PathLike, world: World) -> list[Demonstration]:
    """Read statements such as `world(3); do(Go(Hall)); do(Take(Cup));`."""
    demonstrations: list[Demonstration] = []
    with translate_file_errors(path):
        reader = Reader(read_text(path))
        for offset, item in Parser(reader).parse_demonstration():
            with prefix_errors(f"line {reader.get_line(offset)}"):
                if isinstance(item, int):
                    _start_demonstration(demonstrations, item, world)
                elif demonstrations:
                    _append_action(demonstrations[-1], item, world)
                else:
                    raise InputError("say first in which world this is done, as in world(0);")
        if not demonstrations:
            raise InputError("this holds no demonstration; write world(0); and then each do(...);")
    return demonstrations


def validate_demonstrations(
    pairs: Iterable[tuple[int, Sequence[Fact]]], world: World
) -> list[Demonstration]:
    demonstrations: list[Demonstration] = []
    for number, pair in enumerate(pairs, 1):
        with prefix_errors(f"demonstration {number}"):
            match pair:
                case int(seed), [*actions]:
                    _start_demonstration(demonstrations, seed, world)
                    for action in actions:
                        _append_action(demonstrations[-1], world.validate_fact(action, "it"), world)
                case _:
                    raise InputError("give a world's seed and a list of actions")
    return demonstrations


def generate_demonstrations(world: World, count: int, random: Random) -> list[Demonstration]:
    pairs = []
    for _ in range(count):
        world.reset(seed := random.getrandbits(31))
        if (plan := world.get_shortest_plan()) is None:
            raise InputError(
                f"{world.name} has no method shortest, so it cannot teach; "
                f"use {format_parameter('demonstrations')}"
            )
        pairs.append((seed, plan))
    return validate_demonstrations(pairs, world)


def _start_demonstration(demonstrations: list[Demonstration], seed: int, world: World) -> None:
    if len(demonstrations) >= limits.MAX_DEMONSTRATIONS:
        raise InputError(f"too many demonstrations: the limit is {limits.MAX_DEMONSTRATIONS:,}")
    world.reset(seed)
    demonstrations.append(Demonstration(seed, []))


def _append_action(demonstration: Demonstration, action: Fact, world: World) -> None:
    if len(demonstration.actions) >= limits.MAX_DEMONSTRATION_LENGTH:
        raise InputError(
            f"too many actions in one world: the limit is {limits.MAX_DEMONSTRATION_LENGTH:,}"
        )
    if action not in world.actions.facts:
        text, *available = (
            format_literal(Literal.from_fact(a)) for a in (action, *world.actions.ordered)
        )
        raise InputError(f"{text} is not an available action here; {suggest_name(text, available)}")
    world.step(action)
    demonstration.actions.append(action)
