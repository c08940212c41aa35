"""Predict for given states, as an array or as an additional column of a CSV file."""

import csv
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from io import StringIO
from operator import add
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError, format_count, quote_value
from rulepress._utils.files import PathLike, open_text
from rulepress._utils.public import public_function
from rulepress._utils.spreadsheets import escape_formula, may_contain_formula
from rulepress.api.docstrings import document_parameters
from rulepress.data.columns import RawTable
from rulepress.io.formats.base import Document, RawTableStream, SourceFile, Specificity
from rulepress.io.formats.delimited import DelimitedFile
from rulepress.io.formats.registry import detect_format
from rulepress.io.formats.source import open_decompressed, read_prefix
from rulepress.io.options import ReadOptions
from rulepress.rules.consequents import format_consequent
from rulepress.rules.loader import resolve_rules
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.api.observed import predict_in_environment
lazy from rulepress.api.read import require_no_env_options


@document_parameters
@public_function
def predict(
    rules: RuleSet | PathLike,
    states: Any,
    env: Any = None,
    *,
    env_args: Mapping[str, Any] | None = None,
    decoder: str | Callable[[Any], Any] | None = None,
    bins: Any = None,
    max_steps: int | None = None,
) -> Any:
    """Return the action, or the value, that the rules give each state.

    Parameters
    ----------
    states : path, array-like, data frame or mapping
        A file with one table, or anything that `RuleSet.predict` accepts. With `env`, also its
        observations, or their numbers in a column `state`.

    Returns
    -------
    numpy.ndarray, or one result for one state
        A set of actions is a tuple, and no action is None.

    Examples
    --------
    >>> rules = rulepress.extract({0: [1.0, 2.0], 1: [3.0, 1.0]}, action_names="left,right")
    >>> rulepress.predict(rules, {"x0": [0, 1]}).tolist()
    ['right', 'left']
    """
    options = {"env_args": env_args, "decoder": decoder, "bins": bins, "max_steps": max_steps}
    rules = resolve_rules(rules)
    if not isinstance(states, str | os.PathLike):
        return _predict_states(rules, states, env, options)
    with _open_states_file(states, rules) as (raw_table, _):
        return _predict_states(rules, raw_table, env, options)


def _predict_states(rules: RuleSet, states: Any, env: Any, options: dict[str, Any]) -> Any:
    if env is None:
        require_no_env_options(options)
        return rules.predict(states)
    return predict_in_environment(rules, states, env, options)


def write_predictions(
    rules: RuleSet, states: PathLike, output: TextIO, env: Any = None, **options: Any
) -> None:
    """Write the rows of the file `states` as CSV, with a column of predictions."""
    with _open_states_file(states, rules) as (raw_table, file):
        results = _predict_states(rules, raw_table, env, options).tolist()
        results = list(map(tuple, results)) if len(rules.outputs) > 1 else results
        result_cells = {result: _format_cells(result, rules) for result in set(results)}
        writer = csv.writer(output, lineterminator="\n")
        if raw_table.has_header:
            names = file and file.header.names
            writer.writerow(_format_header(names or [c.name for c in raw_table.columns], rules))
        if file is not None and (lines := _read_unchanged_lines(file, len(results))) is not None:
            suffixes = {result: _format_line_suffix(cell) for result, cell in result_cells.items()}
            output.write("".join(map(add, lines, map(suffixes.__getitem__, results), strict=True)))
        else:
            rows = (
                _iter_text_rows(raw_table)
                if file is None
                else (row for _, row in file.iter_body_rows())
            )
            escape = lru_cache(maxsize=1 << 16)(escape_formula)
            writer.writerows(
                [*map(escape, cells), *result_cells[result]]
                for cells, result in zip(rows, results, strict=True)
            )
    if undecided_count := results.count(None):
        progress.warn(
            f"The rules give no action in {format_count(undecided_count, 'state')}; those cells are empty."
        )


@contextmanager
def _open_states_file(
    states: PathLike, rules: RuleSet
) -> Iterator[tuple[RawTable, DelimitedFile | None]]:
    """Yield the columns and, for delimited text, the file, whose cells keep their spelling."""
    with open_decompressed(states) as path:
        source = SourceFile(path, Path(states), read_prefix(path))
        if (reader := detect_format(source)).specificity > Specificity.RECORD_SYNTAX:
            file = DelimitedFile.open(path, None, [feature.name for feature in rules.features])
            yield file.read_raw_table(), file
            return
        limits.require_at_most(path.stat().st_size, reader.max_bytes, f"bytes of {reader.name}")
        result = reader.read_table(source, ReadOptions())
        content = result.content if isinstance(result, Document) else result
        content = content.read_all() if isinstance(content, RawTableStream) else content
        if isinstance(content, Mapping) and len(content) == 1:  # a workbook or archive
            content = next(iter(content.values()))
        if isinstance(content, np.ndarray) and content.ndim == 2:
            content = RawTable.from_rows(content)
        if not isinstance(content, RawTable):
            raise InputError(
                f"this {reader.name} file is not a single table of states; save it as CSV"
            )
        yield content, None


def _format_header(names: list[str], rules: RuleSet) -> list[str]:
    result_names, cells = [o.name for o in rules.outputs] or [rules.selector.output_kind], []
    for name in names:
        if is_taken := name.lower() in map(str.lower, result_names):
            progress.warn(f"The input's own column {quote_value(name)} is now 'input_{name}'.")
        cells.append(f"input_{name}" if is_taken else escape_formula(name))
    return [*cells, *map(escape_formula, result_names)]


def _iter_text_rows(raw_table: RawTable) -> Iterator[Sequence[str]]:
    columns = (column.to_text() for column in raw_table.columns)
    return zip(*(np.array(column.labels, object)[column.cells] for column in columns), strict=True)


def _read_unchanged_lines(file: DelimitedFile, row_count: int) -> list[str] | None:
    """Return the body's lines if each is one row that needs no quoting or escaping."""
    if file.separator != "," or file.is_padded:
        return None
    with open_text(file.path, newline=None) as stream:
        *_, body = stream.read().split("\n", file.header.last_line)
    if (
        '"' in body
        or may_contain_formula(body)
        or body.count(",") != row_count * (file.header.width - 1)
    ):
        return None
    lines = body.rstrip("\n").split("\n")
    return lines if len(lines) == row_count else None


def _format_line_suffix(cells: list[str]) -> str:
    csv.writer(text := StringIO(), lineterminator="\n").writerow(["", *cells])
    return text.getvalue()


def _format_cells(result: Any, rules: RuleSet) -> list[str]:
    if isinstance(result, tuple):
        return list(map(str, result)) if rules.outputs else [format_consequent(result)]
    return ["" if result is None else escape_formula(str(result))]
