"""Detect the output of Soar's `print --rl`, which `_soar_rl` reads."""

import re

from rulepress._utils.files import read_text
from rulepress.io.formats.base import FormatReader, Specificity
lazy from rulepress.io.formats._soar_rl import read_soar_rl

# Productions, or the names and values that `print --rl` lists without `--full`.
_DUMP = re.compile(r"(?m)^[ \t]*[sg]p\s*\{|\A\s*[^\s,;*]*\*[^\s,;]*  +\d+\.\d* +-?\d")

READER = FormatReader(
    name="Soar productions",
    specificity=Specificity.TOOL_SYNTAX,
    detect_format=lambda source: (
        _DUMP.search(source.text_prefix) is not None or ".soar" in source.original_path.suffixes
    ),
    read_table=lambda source, _: read_soar_rl(read_text(source.path)),
)
