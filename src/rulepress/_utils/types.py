"""Type aliases that several packages share. Docstrings state array shapes and dtypes."""

from collections.abc import Sequence
from typing import Any

lazy from numpy.typing import NDArray

type Array = NDArray[Any]
type Constant = int | float | str
type Names = str | Sequence[str]  # a string is a comma-separated list
