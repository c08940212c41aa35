"""Background knowledge: definitions, attributes of actions, and Soar elaborations."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from rulepress._utils.exceptions import (
    InputError,
    format_list,
    prefix_errors,
    quote_value,
    suggest_name,
)
from rulepress._utils.files import PathLike, read_text, translate_file_errors
from rulepress.expressions.nodes import (
    CandidateAction,
    Constant,
    Expression,
    find_mentioned_names,
    iter_nodes,
)
from rulepress.expressions.parser import Statement, parse_statements
from rulepress.expressions.printer import format_expression
from rulepress.expressions.quoting import format_constant, format_name
from rulepress.expressions.symbol_table import SymbolTable
lazy from rulepress.productions.elaborations import require_elaboration
lazy from rulepress.productions.nodes import Production
lazy from rulepress.productions.parser import split_productions

type Productions = dict[str, Production]  # a dataclass would evaluate the lazy import

_NEWLINE = "\n"
_COMMAND = re.compile(r"^[ \t]*(?!(?:define|action)\b)([^#\s]\S*)", re.MULTILINE)
_KNOWLEDGE_LINE = re.compile(r"^[ \t]*((define|action)\s[^\n]*=|sp\s*\{)", re.MULTILINE)


@dataclass
class Knowledge:
    """Parsed, but not yet checked against a table."""

    definitions: dict[str, Expression] = field(default_factory=dict)
    attributes: dict[str, dict[str, Constant]] = field(default_factory=dict)  # by action, as text
    # Of each definition, each "action NAME" and each "sp NAME".
    locations: dict[str, str] = field(default_factory=dict)
    productions: Productions = field(default_factory=dict)

    def add_text(self, text: str, source: str = "") -> None:
        """`source` prefixes the line numbers in later messages."""
        parts = list(split_productions(text))
        lines = "".join(part for part in parts if isinstance(part, str))
        if command := _COMMAND.search(lines):
            raise InputError(
                f"line {1 + lines.count(_NEWLINE, 0, command.start())}: knowledge has only 'define' and "
                f"'action' lines and 'sp' productions, not {quote_value(command[1])}"
            )
        self.add(parse_statements(lines), source)
        for production in (part for part in parts if isinstance(part, Production)):
            with prefix_errors(f"line {production.line}"):
                require_elaboration(production)
                if production.name in self.productions:
                    raise InputError(
                        f"there are two productions named {quote_value(production.name)}"
                    )
            self.productions[production.name] = production
            self.locations[f"sp {production.name}"] = f"{source}line {production.line}"

    def add(self, statements: Iterable[Statement], source: str = "") -> None:
        for statement in statements:
            location = f"{source}line {statement.line}"
            if statement.kind == "define":
                name, body = statement.parts
                if name in self.definitions:
                    raise InputError(
                        f"line {statement.line}: {quote_value(name)} is "
                        f"already defined at {self.locations[name]}"
                    )
                self.definitions[name], self.locations[name] = body, location
            else:
                action, pairs = statement.parts
                self.attributes.setdefault(str(action), {}).update(pairs)
                self.locations[f"action {action}"] = location

    def select_definitions(self, names: Iterable[str]) -> Knowledge:
        """Return the definitions `names`, with the definitions and attributes that they use."""
        pending, selected = list(names), set[str]()
        while pending:
            if (name := pending.pop()) not in self.definitions:
                raise InputError(
                    f"there is no definition {quote_value(name)}; {suggest_name(name, self.definitions)}"
                )
            selected.add(name)
            mentioned = find_mentioned_names(self.definitions[name])
            pending += [n for n in self.definitions if n in mentioned and n not in selected]
        definitions = {name: body for name, body in self.definitions.items() if name in selected}
        nodes = (node for body in definitions.values() for node in iter_nodes(body))
        uses_attributes = any(isinstance(n, CandidateAction) and n.attribute for n in nodes)
        return Knowledge(definitions, self.attributes if uses_attributes else {}, self.locations)

    def extend(self, symbol_table: SymbolTable) -> SymbolTable:
        """Return `symbol_table` with this knowledge, checked against its features and actions."""
        actions = [str(action) for action in symbol_table.actions]
        attributes = dict(symbol_table.attributes)
        for action, pairs in self.attributes.items():
            location = self.locations[f"action {action}"]
            if action not in actions:
                raise InputError(
                    f"{location}: unknown action {quote_value(action)}; {suggest_name(action, actions)}"
                )
            for name in pairs:
                if missing := [
                    other for other in actions if name not in self.attributes.get(other, ())
                ]:
                    raise InputError(
                        f"{location}: give {quote_value(name)} to every action, "
                        f"also to {format_list(missing)}"
                    )
                attributes[name] = tuple(self.attributes[other][name] for other in actions)
        symbol_table = replace(symbol_table, attributes=attributes)
        # Knowledge that the rules already carry may be given again.
        new_definitions = {
            name: body
            for name, body in self.definitions.items()
            if name not in symbol_table.definitions
            or symbol_table.check_expression(body) != symbol_table.definitions[name]
        }
        return symbol_table.add_definitions(new_definitions, self.locations)


def read_knowledge(source: PathLike) -> tuple[Knowledge, str]:
    """Read a file, or text that has a knowledge line. Also return a name for the source."""
    knowledge = Knowledge()
    if isinstance(source, str) and _KNOWLEDGE_LINE.search(source):
        knowledge.add_text(source)
        return knowledge, "typed"
    with translate_file_errors(source):
        knowledge.add_text(read_text(source), f"{source}: ")
    return knowledge, str(source)


def format_entries(knowledge: Knowledge) -> dict[str, str]:
    """Return its lines, by the name under which a store keeps each."""
    lines = {
        f"action {action}": format_attribute_line(action, pairs)
        for action, pairs in knowledge.attributes.items()
    }
    lines |= {f"sp {name}": str(production) for name, production in knowledge.productions.items()}
    return lines | {
        name: f"define {format_name(name)} = {format_expression(body)}"
        for name, body in knowledge.definitions.items()
    }


def format_attribute_line(action: Constant, pairs: Mapping[str, Constant]) -> str:
    entries = (f"{name} = {format_constant(value)}" for name, value in pairs.items())
    return f"action {format_constant(action)}: {', '.join(entries)}"
