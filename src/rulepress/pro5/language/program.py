"""A Program: facts for semantic memory, links for routes, and rules."""

from dataclasses import dataclass, field

from rulepress._utils.exceptions import InputError, format_count, prefix_errors
from rulepress._utils.files import PathLike, read_text, translate_file_errors, write_text
from rulepress._utils.public import public_function
from rulepress.pro5.language.methods import Method, format_link, format_method
from rulepress.pro5.language.parser import Parser
from rulepress.pro5.language.printer import format_statement
from rulepress.pro5.language.reader import Macros, Reader
from rulepress.pro5.language.terms import Rule, SemanticFact, Terms
from rulepress.relations.routes import Link


@dataclass(frozen=True, repr=False)
class Program:
    """A Pro5Lang program. `str` gives its text, with macros expanded, and `len` its number of rules."""

    rules: tuple[Rule | Method, ...] = ()
    facts: tuple[SemanticFact, ...] = ()
    macros: Macros = field(default_factory=dict, compare=False)  # goals may use them too
    source: str = field(default="the program", compare=False)
    links: tuple[Link, ...] = ()

    @property
    def methods(self) -> list[Method]:
        """The rules that have steps."""
        return [rule for rule in self.rules if isinstance(rule, Method)]

    def __len__(self) -> int:
        return len(self.rules)

    def __repr__(self) -> str:
        return (
            f"<Program: {format_count(len(self), 'rule')}, {format_count(len(self.facts), 'fact')}>"
        )

    def __str__(self) -> str:
        texts = [
            *map(format_statement, self.facts),
            *map(format_link, self.links),
            *(
                format_method(r) if isinstance(r, Method) else format_statement(r)
                for r in self.rules
            ),
        ]
        return "".join("\n" * text.startswith("//") + text for text in texts).lstrip()

    def save(self, path: PathLike) -> None:
        """Write the program's text atomically.

        Parameters
        ----------
        path : path
            The output file.
        """
        write_text(path, str(self))

    def parse_goal(self, text: str) -> Terms:
        with prefix_errors("the goal"):
            if not isinstance(text, str):
                raise InputError("give it as text, such as 'a(Socrates, Mortal)'")
            return Parser(Reader(text, self.macros)).parse_goal()


@public_function
def parse(text: str, source: str = "the program") -> Program:
    """Parse the text of a Pro5Lang program.

    Parameters
    ----------
    text : str
        The program.
    source : str
        Its name in the messages of runtime errors.

    Returns
    -------
    Program
        The rules, facts and links, with macros expanded.
    """
    reader = Reader(text)
    statements = list(Parser(reader).parse_statements())
    return Program(
        tuple(statement for statement in statements if isinstance(statement, Rule | Method)),
        tuple(statement for statement in statements if isinstance(statement, SemanticFact)),
        reader.macros,
        source,
        tuple(statement for statement in statements if isinstance(statement, Link)),
    )


@public_function
def load(path: PathLike) -> Program:
    """Read a Pro5Lang program. No code from the file is executed.

    Parameters
    ----------
    path : path
        A `.pro5` file in UTF-8.

    Returns
    -------
    Program
        The rules, facts and links, with macros expanded.
    """
    with translate_file_errors(path):
        program = parse(read_text(path), str(path))
        if not program.rules and not program.facts:
            raise InputError("this file holds no rules and no facts")
        return program
