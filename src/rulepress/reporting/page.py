"""Render the sections and the script into one HTML page."""

import base64
import gzip
from collections.abc import Callable
from typing import Any

import jinja2

from rulepress._utils import progress
from rulepress.backends.javascript import generate_javascript_source
from rulepress.induction.language_cache import reuse_languages
from rulepress.reporting import charts
from rulepress.reporting.formatting import format_number, format_share
from rulepress.reporting.inputs import ReportInputs
from rulepress.reporting.sections import (
    disagreements,
    episodes,
    held_out,
    importance,
    listing,
    policy_map,
    redundancy,
    sizes,
)

MAX_PLAIN_SCRIPT_LENGTH = 200_000  # a longer script is embedded in gzip form

# The values of `NAME.html`, or None to omit the section. The entry "data" reaches the script as
# `data.NAME`. `page.html` sets the order.
SECTIONS: dict[str, Callable[[ReportInputs], dict[str, Any] | None]] = {
    "policy_map": policy_map.create_section,
    "listing": listing.create_section,
    "episodes": episodes.create_section,
    "redundancy": redundancy.create_section,
    "importance": importance.create_section,
    "held_out": held_out.create_section,
    "sizes": sizes.create_section,
    "disagreements": disagreements.create_section,
}


@reuse_languages()
def render_page(inputs: ReportInputs) -> str:
    templates = _create_template_environment()
    with progress.suppress_messages():  # refits would repeat the messages about the table
        sections = {name: create_section(inputs) for name, create_section in SECTIONS.items()}
        data = {name: section and section.get("data") for name, section in sections.items()}
        script = generate_javascript_source(inputs.rules)
        script += templates.get_template("page.js").render(data=data)
        compressed_script = None
        if len(script) > MAX_PLAIN_SCRIPT_LENGTH:
            compressed_script = base64.b64encode(
                gzip.compress(script.encode(), 6, mtime=0)
            ).decode()
        return templates.get_template("page.html").render(
            inputs=inputs,
            rules=inputs.rules,
            verification=inputs.verification,
            rules_return=inputs.rules_return,
            table_return=inputs.table_return,
            sections=sections,
            script=script,
            compressed_script=compressed_script,
        )


def _create_template_environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rulepress.reporting"),
        autoescape=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {"share": format_share, "number": format_number, "count": "{:,}".format}
    templates.globals["geometry"] = charts
    return templates
