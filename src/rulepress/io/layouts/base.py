"""The interface of a layout."""

from collections.abc import Callable
from dataclasses import dataclass

from rulepress.data.table import Table
from rulepress.io.layouts.log_reader import LogReader
from rulepress.io.layouts.roles import ColumnRoles

type TableReader = Callable[[], Table | LogReader]


@dataclass(frozen=True)
class Layout:
    """One arrangement of a table in rows and columns.

    `detect_layout` gets its own copy of the roles. It returns a function that reads the table if
    the columns show positive evidence of this layout, or if `roles.layout` selects it; else None.
    """

    name: str  # the value of the `layout` option
    description: str
    detect_layout: Callable[[ColumnRoles], TableReader | None]
