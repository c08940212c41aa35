"""Descriptions of the parameters that several functions share, for docstrings and `--help`."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from rulepress.induction.registry import get_all_parameters
from rulepress.io.options import ReadOptions

_HEADING = "Parameters\n----------"
_ENTRY = re.compile(r"(?m)^(\*?\w[\w, ]*)(?: : .*)?(?:\n+ +.*)+")

SHARED_DESCRIPTIONS = {field.name: field.metadata["help"] for field in fields(ReadOptions)} | {
    "rules": "A RuleSet, or the path of a rules file.",
    "table": "A Table, or any source that `read` accepts.",
    "output": "Also write the result to this file, which must not be an input or a store.",
    "env": "A Gymnasium id, MODULE:NAME, an environment, or a function that creates one.",
    "env_args": "Keyword arguments for creating the environment.",
    "decoder": "A function, or MODULE:FUNCTION, from an observation to a mapping of features.",
    "bins": "For each continuous feature: a count, or count:low:high.",
    "max_steps": "The step limit of an episode (default: the environment's, else 1,000).",
    "episodes": "The number of episodes to run (default: 1,000, or none if there is a model).",
    "keep_return": "lists, with an environment: require only that the table's return is kept.",
    "slack": "With an environment: the return that may be lost (default: 0).",
    "tolerance": "Actions tie within this relative distance of the best value (default: 1e-6).",
    "seed": "The same seed gives the same result.",
    "assume": "Consider only the states that satisfy each of these conditions.",
    "timeout": "The seconds after which the result is unknown (default: 60).",
    "jobs": "The number of local cores to use.",
    "scheduler": "The address of a Dask scheduler whose workers to use.",
    "knowledge": "Definitions and productions that rules may use: a file, or its text.",
    "store": "A store whose knowledge to use, and to which the rules are added.",
}


def describe_learner_parameter(name: str) -> str:
    """Join the descriptions and defaults that the methods declare for the parameter `name`."""
    methods_by_description: dict[str, list[str]] = {}
    for method, info in get_all_parameters()[name].items():
        default = "" if info.default is None else f" Default: {info.default}."
        methods_by_description.setdefault(info.help + default, []).append(method)
    return " ".join(
        f"{', '.join(methods)}: {description}"
        for description, methods in methods_by_description.items()
    )


def document_parameters[Function: Callable[..., Any]](function: Function) -> Function:
    """Add the shared parameters that a numpydoc docstring omits, in the signature's order."""
    if function.__doc__ is None:  # python -OO
        return function
    summary, *sections = re.split(r"\n\n(?=\w+\n-{4,}\n)", inspect.cleandoc(function.__doc__))
    has_section = bool(sections) and sections[0].startswith(_HEADING)
    own_entries = {
        name: entry[0]
        for entry in _ENTRY.finditer(sections.pop(0) if has_section else "")
        for name in re.findall(r"\w+", entry[1])
    }
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    entries = (own_entries.get(name) or _format_entry(parameters[name]) for name in parameters)
    section = "\n".join([_HEADING, *filter(None, dict.fromkeys(entries))])
    function.__doc__ = "\n\n".join([summary, section, *sections])
    return function


def _format_entry(parameter: inspect.Parameter) -> str | None:
    description = SHARED_DESCRIPTIONS.get(parameter.name)
    if description is None and parameter.name in get_all_parameters():
        description = describe_learner_parameter(parameter.name)
    return description and f"{parameter.name} : {parameter.annotation}\n    {description}"
