"""Raw columns of numbers or text, before their roles are assigned."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy import narwhals

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value, suggest_name
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.number_keys import NumberKeys
from rulepress.data.numbers import parse_number, to_python_number


def format_row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Array  # numbers, with NaN for blanks; or indices into `labels`
    labels: Sequence[str] | None = None
    decimal_mark: str = "."  # in `labels`
    locate: Callable[[int], str] = format_row_number  # formats a row's source location
    categorical: bool = False  # each label is a category, exactly as formatted
    is_float_typed: bool = False  # stored or formatted as floats, even where they are integral
    decimal_count: int = 0  # if `cells` are numbers from text with this many decimals

    @classmethod
    def from_texts(cls, name: str, texts: Sequence[str]) -> Self:
        codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        return cls(
            name, np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)), list(codes)
        )

    @classmethod
    def from_values(cls, name: str, values: Any) -> Self:
        """From an array, a series or a sequence of Python values."""
        if hasattr(values, "to_numpy"):
            values = values.to_numpy()
        if np.ma.is_masked(values):
            values = values.tolist()  # None where masked
        if not isinstance(values, np.ndarray):
            values = list(values)
            if all(
                issubclass(kind, int | float | np.number | np.bool_)
                for kind in set(map(type, values))
            ):
                values = np.array(values)
        if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
            return cls(name, np.asarray(values), is_float_typed=values.dtype.kind == "f")
        return cls.from_texts(
            name, [value if type(value) is str else _format_cell(value) for value in values]
        )

    def __len__(self) -> int:
        return len(self.cells)

    def rename(self, name: str) -> Self:
        return replace(self, name=name)

    def take(self, rows: Array | slice) -> Self:
        labels: Sequence[str] | None
        if self.labels is None:
            cells, labels = self.cells[rows], None
        elif isinstance(self.labels, NumberKeys):
            labels = self.labels.take(self.cells[rows])
            cells = np.arange(len(labels))
        else:
            used, cells = np.unique(self.cells[rows], return_inverse=True)
            labels = [self.labels[code] for code in used.tolist()]
        source_rows, locate = np.arange(len(self))[rows], self.locate
        return replace(
            self, cells=cells, labels=labels, locate=lambda row: locate(int(source_rows[row]))
        )

    @cached_property
    def _parsed(self) -> tuple[Array, Array]:
        """For each label, its number, and whether it is text instead."""
        if isinstance(self.labels, NumberKeys):
            return np.full(len(self.labels), np.nan), np.ones(len(self.labels), np.bool_)
        parsed = [parse_number(label, self.decimal_mark) for label in self.labels or ()]
        numbers = np.array(
            [math.nan if number is None else number for number in parsed], np.float64
        )
        return numbers, np.array([number is None for number in parsed], np.bool_)

    @property
    def label_numbers(self) -> Array:
        return self._parsed[0]

    @property
    def is_numeric(self) -> bool:
        if isinstance(self.labels, NumberKeys):
            return False
        return self.labels is None or not self._parsed[1].any()

    @property
    def is_blank(self) -> bool:
        if isinstance(self.labels, NumberKeys):
            return False
        if self.labels is None:
            return bool(np.isnan(self.cells[:64]).all() and np.isnan(self.cells).all())
        return not any(label.strip() for label in self.labels)

    @property
    def missing_rows(self) -> Array:
        return np.isnan(self.lenient_numbers) & ~self.text_rows

    @property
    def text_rows(self) -> Array:
        return np.zeros(len(self), np.bool_) if self.labels is None else self._parsed[1][self.cells]

    @cached_property
    def lenient_numbers(self) -> Array:
        """Float64, with NaN for blanks and for text."""
        if self.labels is None:
            return self.cells.astype(np.float64, copy=False)
        return self._parsed[0][self.cells]

    def to_numbers(self, advice: str = "correct it") -> Array:
        """Float64, with NaN for blanks. Text is an error."""
        if not self.is_numeric:
            self.reject_rows(self.text_rows, f"is not a number; {advice}")
        return self.lenient_numbers

    def to_finite_numbers(self, advice: str = "correct it") -> Array:
        numbers = self.to_numbers(advice)
        if self.cells.dtype.kind == "f" or self.labels is not None:
            self.reject_rows(
                ~np.isfinite(numbers),
                "is blank or not finite; fill it in, or drop such rows by naming the marker with "
                + format_parameter("missing_values"),
            )
        return numbers

    @cached_property
    def is_integer(self) -> bool:
        """Whether every cell is an integer."""
        if self.labels is None and self.cells.dtype.kind != "f":
            return True
        if isinstance(self.labels, NumberKeys):
            return False
        numbers = self.cells if self.labels is None else self._parsed[0]
        return all(
            bool(np.all(np.floor(part) == part)) and bool(np.isfinite(part).all())
            for part in (numbers[:256], numbers)
        )

    def to_text(self) -> Column:
        """Return the column with labels, stripped of padding."""
        if self.labels is None:
            values, cells = np.unique(self.cells, return_inverse=True)
            if values.dtype == np.float32:  # 0.1, not 0.10000000149011612
                values = values.astype(str).astype(np.float64)
            return replace(
                self, cells=cells, labels=list(map(self._format_number, values.tolist()))
            )
        # A label of nothing but spaces is a value, as on a game board.
        return self.relabel([label.strip() or label[:1] for label in self.labels])

    def _format_number(self, value: float) -> str:
        if math.isnan(value):
            return ""
        text = f"{value:.{self.decimal_count}f}" if self.decimal_count else to_python_number(value)
        return str(text).replace(".", self.decimal_mark)

    def concatenate(self, other: Column) -> Column:
        """The rows of this column, then those of another."""

        def locate(row: int) -> str:
            return self.locate(row) if row < len(self) else other.locate(row - len(self))

        has_same_format = self.decimal_count == other.decimal_count
        if self.labels is None and other.labels is None and has_same_format:
            return replace(self, cells=np.concatenate([self.cells, other.cells]), locate=locate)
        first, second = self.labels, other.labels
        if (
            isinstance(first, NumberKeys)
            and isinstance(second, NumberKeys)
            and len(first.parts) == len(second.parts)
        ):
            parts = list(map(np.concatenate, zip(first.parts, second.parts, strict=True)))
            cells = np.concatenate([self.cells, other.cells.astype(np.int64) + len(first)])
            return replace(
                self, cells=cells, labels=NumberKeys(parts, first.brackets), locate=locate
            )
        head, tail = (
            column.to_text() if column.labels is None else column for column in (self, other)
        )
        labels = [*(head.labels or ()), *(tail.labels or ())]
        cells = np.concatenate([head.cells, tail.cells.astype(np.int64) + len(head.labels or ())])
        return replace(head, cells=cells, locate=locate).relabel(labels)

    def relabel(self, labels: Sequence[str]) -> Column:
        """Replace the labels, merging those that become equal."""
        merged = Column.from_texts(self.name, labels)
        return replace(self, cells=merged.cells[self.cells], labels=merged.labels)

    def require_labels(self) -> Sequence[str]:
        """Return the labels of a text column. A blank cell is an error."""
        assert self.labels is not None
        if "" in self.labels:
            self.reject_rows(
                self.cells == self.labels.index(""), "is blank; fill it in or drop the row"
            )
        return self.labels

    def reject_rows(self, rows: Array, message: str) -> None:
        """Raise an input error for the first cell selected by `rows`, if any."""
        if rows.any():
            row = int(rows.argmax())
            cell = self.cells[row] if self.labels is None else self.labels[self.cells[row]]
            description = "the cell" if str(cell).strip() in ("", "nan") else quote_value(cell)
            raise InputError(
                f"{self.locate(row)}, column {quote_value(self.name)}: {description} {message}"
            )


def _format_cell(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return (
        "" if value is None else str(to_python_number(value) if isinstance(value, float) else value)
    )


@dataclass(frozen=True)
class RawTable:
    """Columns of equal length. Without a header, their names are their numbers from 1."""

    columns: list[Column]
    has_header: bool = True
    notes: list[str] = field(default_factory=list)  # the inferences made in reading it

    def __post_init__(self) -> None:
        limits.require_at_most(len(self.columns), limits.MAX_COLUMNS, "columns")
        if len({len(column) for column in self.columns}) > 1:
            raise InputError("the columns differ in length")

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @classmethod
    def from_frame(cls, frame: Any) -> Self:
        """From any eager data frame. A non-default pandas index becomes columns."""
        if not hasattr(frame, "iloc"):
            all_series = narwhals.from_native(frame, eager_only=True).iter_columns()
            return cls([_create_column(series.name, series) for series in all_series])
        index, columns = frame.index, []
        if any(index.names) or not np.array_equal(index, np.arange(len(index))):
            columns = [
                Column.from_values("" if name is None else str(name), index.get_level_values(level))
                for level, name in enumerate(index.names)
            ]
        for column_index, name in enumerate(frame.columns):
            series = frame.iloc[:, column_index]
            if not isinstance(series.dtype, np.dtype) or series.dtype.kind == "O":
                series = series.to_numpy(object, na_value=None)
            columns.append(_create_column(str(name), series))
        return cls(columns)

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        """From a 2-D array or rows of equal length. A flat list is one column."""
        array = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
        if array.ndim == 1 and not any(np.ndim(cell) for cell in array[:100]):
            array = array[:, None]
        if array.ndim != 2:
            raise InputError("states must be rows of equal length")
        columns = array.T.tolist() if array.dtype == object else array.T
        return cls(
            [_create_column(str(index + 1), cells) for index, cells in enumerate(columns)],
            has_header=False,
        )

    def find(self, name: str) -> Column | None:
        """The column of this name, ignoring letter case if none matches exactly."""
        for is_equal in (str.__eq__, lambda a, b: a.strip().casefold() == b.strip().casefold()):
            matches = [column for column in self.columns if is_equal(column.name, name)]
            if len(matches) > 1:
                raise InputError(
                    f"{len(matches)} columns are named {quote_value(name)}; rename them"
                )
            if matches:
                return matches[0]
        return None

    def get_column(self, name: str) -> Column:
        if (column := self.find(name)) is None:
            known = suggest_name(name, (column.name for column in self.columns))
            raise InputError(f"there is no column {quote_value(name)}; {known}")
        return column


def _create_column(name: str, values: Any) -> Column:
    """In memory, strings such as "07" and "7" are distinct categories, not one number."""
    column = Column.from_values(name, values)
    if column.labels is None or not column.is_numeric:
        return column
    numbers = column.label_numbers[~np.isnan(column.label_numbers)]
    return replace(column, categorical=len(np.unique(numbers)) < len(numbers))


def is_frame(source: Any) -> bool:
    # The attribute test spares arrays, dicts and paths the import of Narwhals.
    return (
        not isinstance(source, RawTable)
        and hasattr(source, "columns")
        and narwhals.dependencies.is_into_dataframe(source)
    )
