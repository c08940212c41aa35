"""The child process of an Interpreter: one JSON line per request and per response."""

import faulthandler
import json
import sys
from collections.abc import Iterator
from typing import Any

from rulepress._utils.exceptions import InputError, prefix_errors, quote_value
from rulepress._utils.types import Constant
from rulepress.productions.isolation import limit_memory
from rulepress.productions.kernel import Output, Soar

MAX_ELABORATIONS = 200  # cycles per state
MAX_DEPTH = 4  # of a derived structure
_INDEX_ATTRIBUTE = "rulepress*index"


def _flatten_output(output: Output, path: str = "") -> Iterator[tuple[str, Constant]]:
    for name, values in output.items():
        for value in values:
            if isinstance(value, dict) and value:
                yield from _flatten_output(value, f"{path}{name}.")
            else:
                yield path + name, "true" if isinstance(value, dict) else value


def _evaluate_state(soar: Soar, state: dict[str, Constant], created: set[str]) -> list[Any]:
    soar.set_inputs(state)
    output = soar.run_decision(created | {"operator", _INDEX_ATTRIBUTE}, MAX_DEPTH)
    if "user*" in (pending := soar.execute("production matches")):
        name = pending.partition("user*")[2].split()[0]
        raise InputError(
            f"the production {quote_value(name)} still fires after {MAX_ELABORATIONS} cycles in one state; "
            "its actions must not retrigger or invalidate its own conditions"
        )
    elements: list[Any] = []
    for operator in output.pop("operator", ()):
        assert isinstance(operator, dict)
        (action,) = operator.pop(_INDEX_ATTRIBUTE)
        elements += [
            (action, *element)
            for element in _flatten_output(operator)
            if element[0] in created - {"name"}
        ]
    return elements + [(None, *element) for element in _flatten_output(output)]


def _load_production(soar: Soar, name: str, text: str) -> None:
    with prefix_errors(f"the production {quote_value(name)}"):
        if "Warning" in (message := soar.execute(text)):
            raise InputError(" ".join(message.replace("user*", "").rstrip("*").split()))


def main() -> None:
    limit_memory()
    soar, created = Soar(), set[str]()
    soar.execute("soar wait-snc on")
    soar.execute(f"soar max-elaborations {MAX_ELABORATIONS}")
    for line in sys.stdin.buffer:
        request = json.loads(line)
        # This timer works even while the kernel holds the GIL.
        faulthandler.dump_traceback_later(request["seconds"], exit=True)
        try:
            created.update(request.get("created", ()))
            for name, text in request.get("load", ()):
                _load_production(soar, name, text)
            reply: Any = {
                "result": [_evaluate_state(soar, s, created) for s in request.get("states", ())]
            }
        except InputError as error:
            reply = {"error": str(error).replace("user*", "")}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
