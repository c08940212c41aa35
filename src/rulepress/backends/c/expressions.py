"""Expressions in C, with the results that `predict` computes."""

from rulepress.backends.c.names import create_identifiers, format_number, is_small_integer
from rulepress.backends.templates import TemplateExpander
from rulepress.expressions.nodes import Expression, Literal, Lookup, Name, Operation, iter_nodes
from rulepress.expressions.operators import MEMBERSHIPS, OPERATORS
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.flat import make_comparison
from rulepress.rules.program import DecisionProgram

_HELPERS = {
    "rp_lookup": """static double rp_lookup(double index, int count, const double members[]) {
    return members[index >= 0 && index < count ? (int)index : 0];
}""",
    "RP_COMPARE": """/* `a op b + offset`, with no overflow and, for integer states, no floating point. */
#define RP_COMPARE(a, op, b, offset) \\
    (RP_IS_INTEGER ? (long long)(a) op (long long)(b) + (offset) : (double)(a) op (double)(b) + (offset))""",
}


class ExpressionGenerator:
    """The state is `x`. Arithmetic is in double, whatever the type of `x`."""

    def __init__(self, rules: BaseRuleSet, program: DecisionProgram) -> None:
        self.templates = TemplateExpander("c", _HELPERS)
        names = [feature.name for feature in rules.features]
        self.features = dict(zip(names, create_identifiers("F_", names), strict=True))
        self.assignments = program.get_assignments()
        self.variables = {name: f"x[{index}]" for name, index in self.features.items()}
        self.variables[program.exception_name] = "exception"
        identifiers = create_identifiers("d_", self.assignments)
        self.variables.update(zip(self.assignments, identifiers, strict=True))
        # All text features share one numbering, so that any two can be compared.
        texts = [text for feature in rules.declared_features for text in feature.categories]
        texts += [text for c in program.exceptions.columns for text in c.feature.categories]
        conditions = dict.fromkeys(c for branch in program.branches for c in branch.conditions)
        outputs = rules.root_expressions if rules.outputs else []
        for root in (*conditions, *self.assignments.values(), *outputs):
            literals = (node.value for node in iter_nodes(root) if isinstance(node, Literal))
            texts += [value for value in literals if isinstance(value, str)]
        self.text_codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        self.texts = dict(
            zip(self.text_codes, create_identifiers("V_", self.text_codes), strict=True)
        )

    def format_condition(self, node: Expression) -> str:
        """Return code that can be an operand of `&&`."""
        if not isinstance(node, Operation):
            return f"{self._format_operand(node)} != 0"
        first, *others = node.operands
        if node.operator == "not":
            return f"!({self.format_condition(first)})"
        if node.operator in ("and", "or"):
            separator = " && " if node.operator == "and" else " || "
            return f"({separator.join(map(self.format_condition, node.operands))})"
        if node.operator in MEMBERSHIPS:
            left, *members = map(self._format_operand, node.operands)
            code = f"({' || '.join(f'{left} == {member}' for member in members)})"
            return "!" * (node.operator == "not in") + code
        return self._format_comparison(first, node.operator, others[0])

    def _format_comparison(self, left: Expression, operator: str, right: Expression) -> str:
        _, _, other, offset = make_comparison(left, operator, right)
        is_simple = all(isinstance(n, Name) and n.name in self.features for n in (left, other))
        # Compilers warn of a variable that is compared with itself.
        if is_simple and other and is_small_integer(float(offset)) and (offset or left == other):
            operands = [self._format_operand(left), operator, self._format_operand(other)]
            return self.templates.expand(
                "RP_COMPARE({all})", [*operands, format_number(float(offset))]
            )
        operands = [
            self._format_operand(left),
            self._format_operand(right) + " + 0.0" * (left == right),
        ]
        return self.templates.expand(OPERATORS[operator].c, operands)

    def _format_operand(self, node: Expression) -> str:
        """Return the operand of a comparison: a feature or a literal keeps its own type."""
        match node:
            case Literal(value):
                return self.texts[value] if isinstance(value, str) else format_number(value)
            case Name(name):
                return self.variables[name]
        return self.format_double(node)

    def format_double(self, node: Expression) -> str:
        match node:
            case Literal(value):
                return self.texts[value] if isinstance(value, str) else repr(float(value))
            case Name(name):
                return "(double)" * (name in self.features) + self.variables[name]
            case Lookup(_, index, members):
                cells = ", ".join(self.format_double(Name(name)) for name in members)
                operands = [
                    self.format_double(index),
                    str(len(members)),
                    f"(const double[]){{{cells}}}",
                ]
                return self.templates.expand("rp_lookup({all})", operands)
        assert isinstance(node, Operation)
        operator = OPERATORS[node.operator]
        if operator.result_kind == "truth":
            return f"({self.format_condition(node)} ? 1.0 : 0.0)"
        return self.templates.expand(operator.c, list(map(self.format_double, node.operands)))
