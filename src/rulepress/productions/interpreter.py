"""Evaluate users' productions in a separate kernel, in a child process.

A production can match indefinitely or abort the kernel. Isolation turns both into an InputError.
"""

import json
import subprocess
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any, Self

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.types import Constant
from rulepress.productions.elaborations import (
    get_created_attributes,
    get_tested_attributes,
    to_elaboration,
)
from rulepress.productions.heuristics import HIGHEST_ATTRIBUTE, NUMERIC_SUFFIX
from rulepress.productions.isolation import MAX_MEMORY_BYTES, start_child
from rulepress.productions.kernel import require_soar
from rulepress.productions.lexer import normalize_unquoted
from rulepress.productions.nodes import Production, format_symbol

# Maps (action index, or None for the state; attribute) to the attribute's values.
type DerivedValues = dict[tuple[int | None, str], list[Constant]]

MAX_PRODUCTIONS = 10_000
BATCH_SIZE = 100
TIMEOUT_SECONDS = 10  # per batch, and for loading
_TOP_STATE = "(state <s> ^superstate nil ^io <io>) (<io> ^input-link <i> ^output-link <out>)"


class Interpreter:
    """Runs productions with each feature on the input link and each action proposed as an
    operator.
    """

    def __init__(
        self,
        productions: Iterable[Production],
        features: Sequence[str] = (),
        actions: Sequence[Constant] = (),
    ) -> None:
        self.productions, self.actions = list(map(to_elaboration, productions)), actions
        limits.require_at_most(len(self.productions), MAX_PRODUCTIONS, "productions")
        tested, created = (
            get_tested_attributes(self.productions),
            list(get_created_attributes(self.productions)),
        )
        # Maps attribute to feature name. Soar spells box_y as box-y, and reads ^x0 as ^X0.
        aliases = {normalize_unquoted(name).replace("_", "-"): name for name in features}
        aliases |= {name: name for name in features}
        self.inputs = {
            attribute: name
            for attribute, name in aliases.items()
            if (attribute == name if tested is None else attribute in tested)
        }
        # A family such as wall_0, wall_1, ... is also the attribute ^wall of each operator.
        families = {
            attribute: stem
            for attribute in sorted((tested or set()) - {"name", *created})
            for stem in [attribute.replace("-", "_")]
            if actions and all(f"{stem}_{index}" in features for index in range(len(actions)))
        }
        members = [f"{stem}_{index}" for stem in families.values() for index in range(len(actions))]
        self.inputs |= {name: name for name in members}
        require_soar()
        directory = TemporaryDirectory(prefix="rulepress-")
        self._child = start_child("rulepress.productions.worker", directory.name, subprocess.PIPE)
        self.close = weakref.finalize(self, _terminate_child, self._child, directory)
        texts = [
            (p.name, str(replace(p, name=f"user*{p.name}", flags=(":i-support",))))
            for p in self.productions
        ]
        self._send_request(
            {
                "load": [*_make_support_productions(actions, created, families), *texts],
                "created": created,
            }
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def derive_values(self, states: Sequence[Mapping[str, Constant]]) -> Iterator[DerivedValues]:
        for start in range(0, len(states), BATCH_SIZE):
            progress.set_status(f"Running productions: state {start:,} of {len(states):,}")
            batch = [
                {attribute: state[name] for attribute, name in self.inputs.items()}
                for state in states[start : start + BATCH_SIZE]
            ]
            for elements in self._send_request({"states": batch}):
                derived: DerivedValues = {}
                for action, name, value in elements:
                    derived.setdefault((action, name), []).append(value)
                yield _resolve_numeric_preferences(derived)

    def _send_request(self, request: dict[str, Any]) -> Any:
        assert self._child.stdin is not None
        assert self._child.stdout is not None
        with suppress(OSError, ValueError):  # the child exited; the empty response reports it
            self._child.stdin.write(
                json.dumps(request | {"seconds": TIMEOUT_SECONDS}).encode() + b"\n"
            )
            self._child.stdin.flush()
        response_line = b"" if self._child.stdout.closed else self._child.stdout.readline()
        reply = json.loads(response_line) if response_line.endswith(b"\n") else {}
        if "result" not in reply:
            self.close()
            raise InputError(
                reply.get("error")
                or f"the productions ({format_list(p.name for p in self.productions)}) stopped the Soar "
                f"kernel, or took over {TIMEOUT_SECONDS} s or {MAX_MEMORY_BYTES >> 30} GiB for {BATCH_SIZE} "
                "states; check for a production that retriggers itself or joins many values"
            )
        return reply["result"]


def _resolve_numeric_preferences(derived: DerivedValues) -> DerivedValues:
    """Replace the numeric preferences by a mark on the operators of the highest sum."""
    sums: dict[int | None, float] = {}
    for action, name in [key for key in derived if key[1].endswith(NUMERIC_SUFFIX)]:
        numbers = (value for value in derived.pop((action, name)) if not isinstance(value, str))
        sums[action] = sums.get(action, 0) + sum(numbers)
    highest = max(sums.values(), default=0)
    return derived | {(a, HIGHEST_ATTRIBUTE): ["true"] for a in sums if sums[a] == highest}


def require_loadable(productions: Iterable[Production]) -> None:
    Interpreter(productions).close()


def _terminate_child(child: subprocess.Popen[bytes], directory: TemporaryDirectory[str]) -> None:
    child.kill()
    with suppress(OSError), directory, child:
        pass


def _make_support_productions(
    actions: Sequence[Constant], created: list[str], families: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Propose and reject every action, and copy the derived attributes to the output link."""
    names = f"{{ <a> << {' '.join(map(format_symbol, created))} >> }}"
    bodies = {
        "state": f"(<s> ^{names} <v>) --> (<out> ^<a> <v>)",
        "input": f"(<i> ^{names} <v>) --> (<out> ^<a> <v>)",
        "operators": "(<s> ^operator <o> +) --> (<out> ^operator <o>) (<s> ^operator <o> -)",
    }
    for index, action in enumerate(actions):
        bodies[f"propose{index}"] = (
            f"--> (<s> ^operator <o>) (<o> ^name {format_symbol(action)} ^rulepress*index {index})"
        )
        for number, (attribute, stem) in enumerate(families.items()):
            bodies[f"copy{index}*{number}"] = (
                f"(<s> ^operator <o> +) (<o> ^rulepress*index {index}) "
                f"(<i> ^{format_symbol(f'{stem}_{index}')} <v>) --> (<o> ^{format_symbol(attribute)} <v>)"
            )
    return (
        (name, f"sp {{rulepress*{name} :i-support {_TOP_STATE} {body}}}")
        for name, body in bodies.items()
    )
