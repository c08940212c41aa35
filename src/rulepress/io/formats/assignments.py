"""Lines of the form `Q[state, action] = value`, `Q(state, action): value` or `Q[s][a] = value`."""

import re

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import read_text
from rulepress.data.columns import Column, RawTable
from rulepress.data.keys import split_state_action_keys
from rulepress.io.formats.base import FormatReader, SourceFile, Specificity
from rulepress.io.options import ReadOptions

_ASSIGNMENT = re.compile(r"[Qq](?:_?table)?[(\[](.+)[)\]] *[=:] *([^\s,;]+)")


def _read_assignments(source: SourceFile, _: ReadOptions) -> RawTable:
    keys, values = [], []
    for line_number, line in enumerate(map(str.strip, read_text(source.path).splitlines()), 1):
        if match := _ASSIGNMENT.fullmatch(line):
            keys.append(f"({match[1].replace('][', ', ')})")
            values.append(match[2])
        elif line:
            raise InputError(
                f"line {line_number}: {quote_value(line)} is not of the form "
                "Q[state, action] = value; correct or remove it"
            )
    if (split := split_state_action_keys(Column.from_texts("state", keys))) is None:
        raise InputError("not every line is of the form Q[state, action] = value")
    state, action = split
    action = action.relabel([re.sub(r"^\w+ ?= ?", "", label) for label in action.labels or ()])
    return RawTable([state, action, Column.from_texts("q_value", values)])


def _detect_assignments(source: SourceFile) -> bool:
    lines = [line for line in map(str.strip, source.text_prefix.splitlines()[:20]) if line]
    return 2 * sum(_ASSIGNMENT.fullmatch(line) is not None for line in lines) > len(lines)


READER = FormatReader(
    name="printed assignments",
    specificity=Specificity.RECORD_SYNTAX,
    detect_format=_detect_assignments,
    read_table=_read_assignments,
)
