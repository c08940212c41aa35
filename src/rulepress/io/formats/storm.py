"""Storm's schedulers, as JSON or as text."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
lazy import json

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import read_text
from rulepress.data.table import Table
from rulepress.io.formats._controllers import (
    CHOICE_INDEX_NOTE,
    UNLABELLED_ACTION,
    StrategyBuilder,
    parse_probability,
)
from rulepress.io.formats.base import FormatReader, SourceFile, Specificity
from rulepress.io.formats.json_documents import load_json
from rulepress.io.options import ReadOptions

# Storm sorts the keys; other JSON tools may not. `c` is a list of choices, or "undefined".
_JSON_START = re.compile(
    r'\s*\[\s*\{\s*("[sm]"\s*:\s*(\{[^{}]*\}|\d+)\s*,\s*)*"c"\s*:\s*(\[\s*\{|"undefined")'
)
_TEXT_START = re.compile(r"\b(Fully|Partially) defined [\w ]*scheduler.*:\s*model state:")
_TEXT_LINE = re.compile(
    r"(?:\d+: \[(?P<valuation>[^\]]*)\]\s+|(?=m=))(?:m=?(?P<memory>\d+)\s+)?(?P<choices>.*)"
)
_MISSING_VALUATIONS = "this Storm scheduler has no state values; export it with --buildstateval"


class _Choice(NamedTuple):
    probability: float
    label: str | None  # None if the export has no choice labels
    origin: str | None = None  # identifies the commands that generate the choice
    local_index: str | None = None


class _Entry(NamedTuple):
    state: dict[str, str]
    memory: str | None
    choices: list[_Choice]


def _parse_json_choice(choice: dict[str, Any]) -> _Choice:
    origin = choice.get("origin") or {}
    label = origin.get("action-label") or (
        "|".join(choice["labels"]) if "labels" in choice else None
    )
    origin_key = json.dumps(origin, sort_keys=True) if origin else None
    return _Choice(parse_probability(str(choice.get("prob", 1))), label and str(label), origin_key)


def _parse_json(text: str) -> list[_Entry]:
    entries = []
    for number, item in enumerate(load_json(text), 1):
        try:
            if not isinstance(item["s"], dict):
                raise InputError(_MISSING_VALUATIONS)
            state = {name: str(value) for name, value in item["s"].items()}
            choices = [] if item["c"] == "undefined" else list(map(_parse_json_choice, item["c"]))
            entries.append(_Entry(state, str(item["m"]) if "m" in item else None, choices))
        except KeyError, TypeError, AttributeError:
            raise InputError(
                f"entry {number} of this Storm scheduler is not a state 's' with its choices 'c'"
            ) from None
    return entries


def _parse_valuation(text: str) -> dict[str, str]:
    """Parse `x=3 & on & !done`."""
    terms = (term.strip().partition("=") for term in text.split("&"))
    return {name.lstrip("!"): value or str(not name.startswith("!")) for name, _, value in terms}


def _parse_text_choice(text: str, probability: float) -> _Choice:
    """Parse a choice's index or origin, which `{labels}` may follow."""
    label = None
    if text.endswith("}"):
        text, _, labels = text[:-1].rpartition(" {")
        label = labels.replace(", ", "|")
    if text.isdigit():
        return _Choice(probability, label, local_index=text)
    # The description of an origin starts with its action's name, if it has one.
    return _Choice(
        probability, label or re.split(r"\W", text)[0], None if text == "No origin" else text
    )


def _iter_text_entries(text: str) -> Iterator[_Entry]:
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    next(line for _, line in lines if "model state:" in line)
    state: dict[str, str] = {}
    for line_number, line in lines:
        if line.startswith("___"):
            return
        if not line or line.startswith("Skipped "):
            continue
        match = _TEXT_LINE.fullmatch(line)
        if match is None and re.match(r"\d+\s", line):
            raise InputError(_MISSING_VALUATIONS)
        if match is None or not match["choices"]:
            raise InputError(f"line {line_number}: {quote_value(line)} is not a Storm choice")
        state = _parse_valuation(match["valuation"]) if match["valuation"] else state
        description = match["choices"].partition("model state' =")[0].strip()
        weighted = [
            re.fullmatch(r"([\d./e-]+): \((.*)\)", p) for p in description.split("   +    ")
        ]
        choices = [_parse_text_choice(m[2], parse_probability(m[1])) for m in weighted if m]
        if not choices and description != "undefined.":
            choices = [_parse_text_choice(description, 1.0)]
        yield _Entry(state, match["memory"], choices)
    raise InputError("this Storm scheduler is truncated: its closing line is missing")


def _name_origins(choices: list[_Choice]) -> dict[str | None, str]:
    """Name each origin by its label, and number all of them if the labels are not unique."""
    labels: dict[str | None, str] = {c.origin: c.label or "" for c in choices if c.origin}
    names = list(labels.values())
    for separator in ("", "_"):  # without a separator, `send1` + `1` equals `send` + `11`
        if "" in names or len(set(names)) < len(names):
            names = [f"{label or 'act'}{separator}{i}" for i, label in enumerate(labels.values())]
    return dict(zip(labels, names, strict=True))


def _read_storm(source: SourceFile, _: ReadOptions) -> Table:
    text = read_text(source.path)
    is_json = _JSON_START.match(source.text_prefix)
    entries = _parse_json(text) if is_json else list(_iter_text_entries(text))
    choices = [choice for entry in entries for choice in entry.choices]
    origin_names, has_labels = _name_origins(choices), any(choice.label for choice in choices)

    def get_action(choice: _Choice) -> str | None:
        if origin_names:  # a choice without an origin is a self-loop that Storm added
            return origin_names.get(choice.origin)
        return (choice.label or UNLABELLED_ACTION) if has_labels else choice.local_index

    if choices and not any(map(get_action, choices)):
        raise InputError(
            "no choice in this Storm scheduler has an origin or a label; "
            "export it with --buildchoiceorig or --buildchoicelab"
        )
    builder, names = StrategyBuilder(), list(entries[0].state if entries else ())
    for entry in entries:
        if not names or entry.state.keys() != entries[0].state.keys():
            raise InputError(
                "the states of this Storm scheduler do not all have the same variables"
            )
        actions = ((get_action(choice), choice.probability) for choice in entry.choices)
        distribution = [(action, probability) for action, probability in actions if action]
        builder.add_choice([entry.state[name] for name in names], entry.memory, distribution)
    table = builder.build_table("Storm", names)
    return table if origin_names or has_labels else table.add_notes(CHOICE_INDEX_NOTE)


READER = FormatReader(
    name="Storm",
    specificity=Specificity.TOOL_SYNTAX,
    detect_format=lambda source: bool(
        _JSON_START.match(source.text_prefix) or _TEXT_START.search(source.text_prefix)
    ),
    read_table=_read_storm,
)
