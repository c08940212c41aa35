"""PRISM's strategy exports: action and index lists, induced models and adversaries, and Dot."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.files import PathLike, read_text
from rulepress._utils.parameters import format_parameter
from rulepress.data.table import Table
from rulepress.io.formats._controllers import (
    CHOICE_INDEX_NOTE,
    UNLABELLED_ACTION,
    StrategyBuilder,
    parse_probability,
)
from rulepress.io.formats.base import FormatReader, SourceFile, Specificity
from rulepress.io.formats.source import find_companion_paths, open_decompressed
from rulepress.io.options import ReadOptions

type _Distribution = list[tuple[str, float]]

_PROBABILITY = r"(?:\d+/\d+|\d*\.?\d+(?:[eE][-+]?\d+)?)"
_WEIGHTED_ACTION = rf"{_PROBABILITY}:\w*"
# `3:east`, `(0,1)=east`, `(0,1),2=east` with memory, and `3=0.1:east+0.9:west` if randomized.
_LIST_LINE = re.compile(
    r"(?:(?P<id>\d+)|\((?P<values>[^();\t]+)\))(?:,(?P<memory>\d+))?[:=]"
    rf"(?:(?P<distribution>{_WEIGHTED_ACTION}(?: ?\+ ?{_WEIGHTED_ACTION})*)"
    r"|\{(?P<index_distribution>\d+=[^{}]+)\}|(?P<action>[^\s,;:()\[\]{}]*))"
)
_EMBEDDED_CHOICE = re.compile(
    r'(?:^|[,;\t"])(?:\(?\w+\)=|\d+[:=])(?!nan|inf|None)[A-Za-z_]\w*"?(?:$|[,;\t])'
)
_UNDEFINED_CHOICES = ("-", "?", "*", "-1", "-2", "-3")
# The counts of states, choices (only in an MDP) and transitions; then the first transition.
_MODEL_START = re.compile(
    rf"\d+ \d+(?P<mdp> \d+)?\n\d+ \d+(?(mdp) \d+) {_PROBABILITY}( [A-Za-z_]\w*)?(\n|$)"
)
_STATES_START = re.compile(r"\([^\n]*\)\n\d+:\(")
_DOT_START = re.compile(r"digraph \w+ \{\n(?:[^\n]*\n){0,4}?\d+ (?:\[|->)")
_DOT_STATE = re.compile(r'(?m)^(\d+) \[[^\n]*?label="\d+\\n\(([^()"]+)\)')
_DOT_EDGE = re.compile(r'(?m)^(\d+) -> (n?)\w+ +\[[^\n]*?label="([^":]*):?([^"]*)"')


@dataclass(frozen=True)
class _StatesFile:
    path: PathLike
    feature_names: list[str]
    states: dict[str, list[str]]  # by state id

    def get_state(self, state_id: str) -> list[str]:
        if state_id not in self.states:
            raise InputError(f"the state {quote_value(state_id)} is not in {self.path}")
        return self.states[state_id]


def _iter_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the stripped lines with their numbers, except blank lines and comments."""
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return ((number, line) for number, line in lines if line.strip(",;") and line[0] != "#")


def _list_states_paths(path: Path) -> list[Path]:
    return find_companion_paths(path, ["_states.prism", ".sta"])


def _load_states_file(source: SourceFile, options: ReadOptions) -> _StatesFile | None:
    states_path = options.states_file or next(iter(_list_states_paths(source.original_path)), None)
    if states_path is None:
        return None
    with open_decompressed(states_path) as path:
        lines = _iter_lines(read_text(path))
        names = [name.strip() for name in next(lines, (0, ""))[1].strip("()").split(",")]
        if not all(name.isidentifier() for name in names):
            raise InputError("the first line does not name the variables, as (x,y) does")
        states = {}
        for line_number, line in lines:
            state_id, _, values = line.partition(":")
            states[state_id] = values.strip("()").split(",")
            if len(states[state_id]) != len(names) or not line.endswith(")"):
                raise InputError(
                    f"line {line_number}: {quote_value(line)} is not a state with the variables "
                    f"{format_list(names)}"
                )
    return _StatesFile(states_path, names, states)


def _require_states_file(states_file: _StatesFile | None) -> _StatesFile:
    if states_file is None:
        raise InputError(
            "this PRISM strategy needs its states: export them with -exportstates to a .sta file "
            f"of the same name, or pass {format_parameter('states_file')}"
        )
    return states_file


def _match_choice(line: str) -> re.Match[str] | None:
    """Match a line of a choice list, which a spreadsheet may have saved as delimited text."""
    if match := _LIST_LINE.fullmatch(line):
        return match
    return _LIST_LINE.fullmatch(re.sub(r" *[,;\t] *", ",", line.replace('"', "")).rstrip(","))


def _parse_choice(match: re.Match[str]) -> _Distribution:
    if match["distribution"]:
        pairs = re.findall(rf"({_PROBABILITY}):(\w*)", match["distribution"])
    elif match["index_distribution"]:
        pairs = [pair[::-1] for pair in re.findall(r"(\d+)=([^,]+)", match["index_distribution"])]
    else:
        pairs = [] if match["action"] in _UNDEFINED_CHOICES else [("1", match["action"])]
    return [
        (UNLABELLED_ACTION if action in ("", "null") else action, parse_probability(probability))
        for probability, action in pairs
    ]


def _read_choice_list(text: str, states_file: _StatesFile | None) -> Table:
    builder = StrategyBuilder()
    for line_number, line in _iter_lines(text):
        if (match := _match_choice(line)) is None:
            raise InputError(
                f"line {line_number}: {quote_value(line)} is not a choice of a PRISM strategy, "
                "such as (0,1)=east; correct or remove it"
            )
        if match["id"]:
            state = _require_states_file(states_file).get_state(match["id"])
        else:
            state = match["values"].split(",")
        builder.add_choice(state, match["memory"], _parse_choice(match))
    table = builder.build_table("PRISM", states_file.feature_names if states_file else None)
    return table.add_notes(CHOICE_INDEX_NOTE) if all(map(str.isdigit, builder.actions)) else table


def _read_induced_model(text: str, states_file: _StatesFile) -> Table:
    """Read lines of `source [choice] target probability [action]`."""
    (_, first_line), *lines = _iter_lines(text)
    counts = list(map(int, first_line.split()))
    if counts[-1] != len(lines):
        raise InputError(
            f"this PRISM model declares {counts[-1]:,} transitions but has {len(lines):,}; "
            "export it again"
        )
    if counts[0] != len(states_file.states):
        raise InputError(
            f"this PRISM model has {counts[0]:,} states, but {states_file.path} has "
            f"{len(states_file.states):,}, so their ids differ; export the strategy with type=actions"
        )
    distributions, choice_ids = defaultdict[str, _Distribution](list), dict[str, str]()
    for line_number, line in lines:
        fields = line.split()
        if len(fields) - len(counts) not in (1, 2):
            raise InputError(f"line {line_number}: {quote_value(line)} is not a PRISM transition")
        if len(counts) == 3 and choice_ids.setdefault(fields[0], fields[1]) != fields[1]:
            raise _create_model_error(fields[0])
        probability, action, *_ = *fields[len(counts) :], UNLABELLED_ACTION
        distributions[fields[0]].append((action, parse_probability(probability)))
    states = {state_id: states_file.get_state(state_id) for state_id in distributions}
    return _build_from_transitions(distributions, states, states_file.feature_names)


def _read_dot(text: str, states_file: _StatesFile | None) -> Table:
    """An edge's label is `choice:action` in an MDP, and `probability:action` in a DTMC."""
    if not text.rstrip().endswith("}"):
        raise InputError("this PRISM Dot file is truncated; export it again")
    distributions = defaultdict[str, _Distribution](list)
    for state_id, is_choice, number, action in _DOT_EDGE.findall(text):
        if is_choice and state_id in distributions:
            raise _create_model_error(state_id)
        probability = 1.0 if is_choice else parse_probability(number)
        distributions[state_id].append((action or UNLABELLED_ACTION, probability))
    states = {state_id: values.split(",") for state_id, values in _DOT_STATE.findall(text)}
    if not states.keys() >= distributions.keys():
        raise InputError("this PRISM Dot file has no state values; export it with states=true")
    return _build_from_transitions(
        distributions, states, states_file.feature_names if states_file else None
    )


def _create_model_error(state_id: str) -> InputError:
    return InputError(
        f"this is a PRISM model, not a strategy: state {quote_value(state_id)} has several "
        "choices; export the strategy with -exportstrat"
    )


def _build_from_transitions(
    distributions: dict[str, _Distribution],
    states: dict[str, list[str]],
    feature_names: list[str] | None,
) -> Table:
    builder = StrategyBuilder()
    for state_id, distribution in distributions.items():
        builder.add_choice(states[state_id], None, distribution)
    if set(builder.actions) == {UNLABELLED_ACTION}:
        raise InputError(
            "no transition in this PRISM model has an action label; label the model's commands, "
            "and export the strategy with type=actions"
        )
    return builder.build_table("PRISM", feature_names)


def _normalize_prefix(source: SourceFile) -> str:
    return "\n".join(line for _, line in _iter_lines(source.text_prefix))


def _is_choice_list(prefix: str) -> bool:
    """Most lines must be choices, so that a few invalid ones are reported with their number."""
    lines = prefix.split("\n")[:20]
    matches = [match for line in lines if (match := _match_choice(line))]
    # In `3:0.5`, the number is a state's value.
    has_values = any(re.fullmatch(r"[-+]?\d*\.\d.*", match["action"] or "") for match in matches)
    # A choice among other cells is invalid, and is not a feature of a delimited table.
    count = max(len(matches), sum(_EMBEDDED_CHOICE.search(line) is not None for line in lines))
    return 2 * count > len(lines) and not has_values


def _detect_prism(source: SourceFile) -> bool:
    prefix = _normalize_prefix(source)
    patterns = (_MODEL_START, _STATES_START, _DOT_START)
    return any(pattern.match(prefix) for pattern in patterns) or _is_choice_list(prefix)


def _read_prism(source: SourceFile, options: ReadOptions) -> Table:
    prefix = _normalize_prefix(source)
    if _STATES_START.match(prefix):
        raise InputError("this is PRISM's list of states; pass the strategy file that uses it")
    text, states_file = read_text(source.path), _load_states_file(source, options)
    if _MODEL_START.match(prefix):
        return _read_induced_model(text, _require_states_file(states_file))
    return (_read_dot if _DOT_START.match(prefix) else _read_choice_list)(text, states_file)


READER = FormatReader(
    name="PRISM",
    specificity=Specificity.TOOL_SYNTAX,
    detect_format=_detect_prism,
    read_table=_read_prism,
    list_companion_paths=_list_states_paths,
)
