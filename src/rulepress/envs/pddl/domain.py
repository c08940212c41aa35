"""Read a PDDL domain into operators."""

from collections.abc import Collection
from dataclasses import dataclass, field

from rulepress._utils.exceptions import format_count, quote_value, suggest_name
from rulepress._utils.files import PathLike, read_text, translate_file_errors
from rulepress.envs.pddl.syntax import (
    Expression,
    iter_conjuncts,
    parse_cost,
    parse_definition,
    parse_typed_list,
    reject_unsupported_form,
    split_negation,
)
from rulepress.relations.literals import EQUALS, TYPE, Fact, Literal, Variable
from rulepress.relations.operators import Operator

TOTAL_COST = "total-cost"
MAX_ACTION_LITERALS = 200
_COST = Variable("?")  # no parameter has this name


@dataclass
class Domain:
    """Parameter types become `Is` preconditions. A cost function becomes a static predicate whose
    last argument is the value."""

    name: str
    supertypes: dict[str, list[str]] = field(default_factory=lambda: {"object": []})
    constants: dict[str, list[str]] = field(default_factory=dict)  # with all of their types
    predicates: dict[str, int] = field(default_factory=dict)  # with their arities
    functions: dict[str, int] = field(default_factory=dict)
    operators: dict[str, Operator] = field(default_factory=dict)

    def get_ancestors(self, type_name: str) -> list[str]:
        ancestors = [type_name]
        for ancestor in ancestors:
            ancestors += [name for name in self.supertypes[ancestor] if name not in ancestors]
        return list(dict.fromkeys([*ancestors, "object"]))

    def parse_objects(self, section: Expression, objects: dict[str, list[str]]) -> None:
        """Add the objects that `section` declares to `objects`."""
        for name, types in parse_typed_list(section, 1):
            self.validate_types(section, types)
            ancestors = [ancestor for own in types for ancestor in self.get_ancestors(own)]
            objects[name] = list(dict.fromkeys(objects.get(name, []) + ancestors))

    def validate_types(self, parent: Expression, types: tuple[str, ...]) -> None:
        for name in types:
            if name not in self.supertypes:
                raise parent.create_error(
                    f"unknown type {quote_value(name)}; {suggest_name(name, self.supertypes)}"
                )

    def parse_atom(self, atom: Expression, names: Collection[str], kind: str = "predicate") -> Fact:
        """Check the predicate or function, its arity, and that the arguments are in `names`."""
        arities, head = self.predicates if kind == "predicate" else self.functions, atom.head
        if (arity := 2 if head == EQUALS else arities.get(head)) is None:
            reject_unsupported_form(atom)
            raise atom.create_error(
                f"unknown {kind} {quote_value(head)}; {suggest_name(head, arities)}"
            )
        if len(atom) != arity + 1:
            raise atom.create_error(
                f"{quote_value(head)} takes {format_count(arity, 'argument')}, not {len(atom) - 1}"
            )
        for argument in atom[1:]:
            if not isinstance(argument, str):
                raise atom.create_error(
                    f"an argument of {quote_value(head)} is a list; "
                    "check the parentheses (:numeric-fluents is not supported)"
                )
            if argument not in names:
                raise atom.create_error(
                    f"{quote_value(argument)} is not declared; {suggest_name(argument, names)}"
                )
        return tuple(atom)


def load_domain(path: PathLike) -> Domain:
    with translate_file_errors(path):
        return parse_domain(read_text(path))


def parse_domain(text: str) -> Domain:
    name, sections = parse_definition(text, "domain")
    domain = Domain(name)
    order = (":requirements", ":types", ":predicates", ":functions", ":constants", ":action")
    for section in sections:
        if section.head not in order:
            raise section.create_error(
                f"the section {quote_value(section.head)} is not supported in a domain; "
                + suggest_name(section.head, order)
            )
    for section in sorted(sections, key=lambda section: order.index(section.head)):
        match section.head:
            case ":types":
                for type_name, parents in parse_typed_list(section, 1):
                    domain.supertypes.setdefault(type_name, []).extend(parents)
                    for parent in parents:
                        domain.supertypes.setdefault(parent, [])
            case ":predicates" | ":functions":
                _parse_declarations(section, domain)
            case ":constants":
                domain.parse_objects(section, domain.constants)
            case ":action":
                operator = _parse_action(section, domain)
                if domain.operators.setdefault(operator.action.predicate, operator) is not operator:
                    raise section.create_error(f"duplicate action {quote_value(section[1])}")
    for action_name, operator in domain.operators.items():
        if TOTAL_COST not in domain.functions:
            domain.operators[action_name] = operator._replace(cost=1.0)
    # The types of `(either a b)` parameters exist only now.
    for constant, types in domain.constants.items():
        ancestors = (ancestor for own in types for ancestor in domain.get_ancestors(own))
        domain.constants[constant] = list(dict.fromkeys(ancestors))
    return domain


def _parse_declarations(section: Expression, domain: Domain) -> None:
    is_function = section.head == ":functions"
    for index in range(1, len(section)):
        if is_function and section[index] in ("-", "number", "-number"):
            continue
        declaration = section.get_expression(index, "a declaration")
        name, parameters = declaration.get_name(0, "a name"), parse_typed_list(declaration, 1)
        for _, types in parameters:
            domain.validate_types(declaration, types)
        if name in domain.predicates or name in domain.functions:
            raise declaration.create_error(f"{quote_value(name)} is declared twice")
        (domain.functions if is_function else domain.predicates)[name] = len(parameters)


def _parse_action(section: Expression, domain: Domain) -> Operator:
    name, empty = section.get_name(1, "the name of the action"), Expression()
    fields = dict.fromkeys((":parameters", ":precondition", ":effect"), empty)
    for index in range(2, len(section), 2):
        key = section.get_name(index, ":parameters, :precondition or :effect")
        if fields.get(key) is not empty:
            raise section.create_error(
                f"unexpected {quote_value(key)} in the action {quote_value(name)}; "
                "it takes :parameters, :precondition and :effect, each once"
            )
        fields[key] = section.get_expression(index + 1, f"the value of {key}")
    variables, preconditions = _parse_parameters(fields[":parameters"], domain)
    names = variables.keys() | domain.constants.keys()

    def parse_literal(expression: Expression) -> Literal:
        atom, positive = split_negation(expression)
        return Literal.from_fact(domain.parse_atom(atom, names), positive).substitute(variables)

    preconditions += map(parse_literal, iter_conjuncts(fields[":precondition"]))
    effects, costs = [], list[float | Variable]()
    for effect in iter_conjuncts(fields[":effect"]):
        if effect.head != "increase" or len(effect) != 3 or effect[1] != [TOTAL_COST]:
            effects.append(parse_literal(effect))
            if effects[-1].predicate == EQUALS:
                raise effect.create_error("an effect cannot be an equality")
        elif costs:
            raise effect.create_error("an action may increase total-cost only once")
        elif isinstance(effect[2], str):
            costs.append(parse_cost(effect, effect[2]))
        else:
            term = (*domain.parse_atom(effect[2], names, "function"), _COST)
            preconditions.append(Literal.from_fact(term).substitute(variables))
            costs.append(_COST)
    if costs:
        domain.functions.setdefault(TOTAL_COST, 0)
    if len(preconditions) + len(effects) > MAX_ACTION_LITERALS:
        raise section.create_error(
            f"too many parameters and literals in one action: the limit is {MAX_ACTION_LITERALS}"
        )
    return Operator(
        Literal(name, tuple(variables.values())),
        tuple(dict.fromkeys(preconditions)),
        tuple(effect for effect in effects if effect.positive),
        tuple(effect.negate() for effect in effects if not effect.positive),
        costs[0] if costs else 0.0,
    )


def _parse_parameters(
    parameters: Expression, domain: Domain
) -> tuple[dict[str, Variable], list[Literal]]:
    variables, type_literals = dict[str, Variable](), []
    for name, types in parse_typed_list(parameters, 0):
        domain.validate_types(parameters, types)
        if name[0] != "?" or len(name) == 1 or name in variables:
            raise parameters.create_error(
                f"the parameter {quote_value(name)} must be unique and have the form ?name"
            )
        union = "-or-".join(types)
        if union not in domain.supertypes:
            domain.supertypes[union] = []
            for member in types:
                domain.supertypes[member].append(union)
        variables[name] = Variable(name)
        type_literals.append(Literal(union, (variables[name],), modality=TYPE))
    return variables, type_literals
