"""Generate docs/api.md from the public signatures and docstrings: `make docs`."""

import inspect
import re
from annotationlib import Format
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

from rulepress.api.docstrings import SHARED_DESCRIPTIONS
from rulepress.api.read import READ_OPTIONS

MODULE_NAMES = ("rulepress", "rulepress.soar", "rulepress.pro5", "rulepress.estimators")
PAGE_PATH = Path(__file__).parents[1] / "docs/api.md"
INTRODUCTION = """# Python API

This page is generated from the signatures and docstrings by `make docs`.
[Commands](commands.md#in-python) has an example, and describes warnings and errors.
Parameters after `*` are keyword-only. `<reading>` stands for the keyword parameters of
[`read`](#rulepressread), with `env`. These parameters mean the same wherever a function does not
describe them:
"""
COMMON_NAMES = (
    "rules", "table", "output", "env", "env_args", "decoder", "bins", "max_steps", "episodes",
    "tolerance", "seed", "jobs", "scheduler", "knowledge", "store", "assume", "timeout",
)  # fmt: skip
COMMON_ENTRIES = {name: SHARED_DESCRIPTIONS[name] for name in COMMON_NAMES}


def iter_public_objects():
    for module_name in MODULE_NAMES:
        module = import_module(module_name)
        for name in module.__all__:
            yield f"{module_name}.{name}", getattr(module, name)


def iter_documented_methods(cls):
    for name, member in vars(cls).items():
        function = getattr(member, "__func__", member)
        if inspect.isfunction(function) and not name.startswith("_") and is_public_method(function):
            yield name, function


def is_public_method(function):
    return hasattr(function, "__wrapped__") or "\n-----" in (inspect.getdoc(function) or "")


def get_parameters(function):
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    return {
        name: parameter for name, parameter in parameters.items() if name not in ("self", "cls")
    }


def split_sections(docstring):
    summary, *parts = re.split(r"(?m)^([A-Z][\w ]+)\n-{4,}\n", docstring or "")
    return summary.strip(), dict(zip(parts[::2], parts[1::2], strict=True))


def parse_entries(section):
    """Return (name, type, description) for each entry of a numpydoc section."""
    return [
        (*heading.partition(" : ")[::2], " ".join(body.split()))
        for heading, body in re.findall(r"(?m)^(\S.*)((?:\n+ +.*)*)", section)
    ]


def format_signature(name, function, omitted_names):
    parts = []
    for parameter in get_parameters(function).values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        if parameter.name not in omitted_names:
            parts.append(str(parameter.replace(annotation=parameter.empty)))
    return f"`{name}({', '.join(parts + ['<reading>'] * bool(omitted_names))})`"


def format_table(header, rows):
    rows = [header, ("---",) * len(header), *((f"`{name}`", *cells) for name, *cells in rows)]
    escaped_rows = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped_rows)


def format_object(title, value, level):
    summary, sections = split_sections(inspect.cleandoc(value.__doc__ or ""))
    blocks, omitted_names = [f"{'#' * level} {title}"], set()
    if inspect.isfunction(value) or "Parameters" in sections:
        if value.__name__ != "read" and set(READ_OPTIONS) <= set(get_parameters(value)):
            omitted_names = set(READ_OPTIONS)
        blocks.append(format_signature(value.__name__, value, omitted_names))
    if not summary.startswith(f"{value.__name__}("):  # the default docstring of a dataclass
        blocks.append(summary)
    for heading, section in sections.items():
        entries = [entry for entry in parse_entries(section) if entry[0] not in omitted_names]
        if heading == "Examples":
            blocks.append(f"```pycon\n{section.strip()}\n```")
        elif heading in ("Parameters", "Attributes"):
            rows = [entry for entry in entries if COMMON_ENTRIES.get(entry[0]) != entry[2]]
            blocks.append(
                rows and format_table((heading[:-1].lower(), "type", "description"), rows)
            )
        elif heading in ("Returns", "Raises"):
            blocks += [
                f"{heading} `{kind or name}`. {text}".strip() for name, kind, text in entries
            ]
        else:
            blocks.append(section.strip())
    if inspect.isclass(value):
        if "Attributes" not in sections and (names := get_attribute_names(value)):
            blocks.append(f"Attributes: {', '.join(f'`{name}`' for name in names)}.")
        for name, method in iter_documented_methods(value):
            blocks.append(format_object(f"{value.__name__}.{name}", method, level + 1))
    return "\n\n".join(filter(None, blocks))


def get_attribute_names(cls):
    names = (
        [field.name for field in fields(cls)] if is_dataclass(cls) else getattr(cls, "_fields", [])
    )
    properties = [name for name, member in vars(cls).items() if isinstance(member, property)]
    return [name for name in dict.fromkeys([*names, *properties]) if not name.startswith("_")]


def generate_page():
    objects = [(name, value) for name, value in iter_public_objects() if callable(value)]
    # Within a module, functions come before classes.
    objects.sort(
        key=lambda item: (MODULE_NAMES.index(item[0].rpartition(".")[0]), inspect.isclass(item[1]))
    )
    common = format_table(("parameter", "description"), COMMON_ENTRIES.items()) + "\n"
    return "\n".join([INTRODUCTION, common, *(format_object(*item, 2) + "\n" for item in objects)])


if __name__ == "__main__":
    PAGE_PATH.write_text(generate_page())
