"""Floor division and modulo on floats, expressed with the arithmetic that Soar has."""

from collections.abc import Callable

from rulepress.expressions.nodes import Expression, Literal, make_operation

# Stores a value as a term, and returns a name for it.
type StoreValue = Callable[[Expression], Expression]


def expand_divmod(
    dividend: Expression, divisor: Expression, store: StoreValue
) -> tuple[Expression, Expression]:
    """Return the floor quotient and remainder. Soar's `div` and `mod` take only integers."""
    dividend, divisor = store(dividend), store(divisor)
    quotient = store(
        make_operation(
            "*", Literal(1), make_operation("int", make_operation("/", dividend, divisor))
        )
    )
    product = store(make_operation("*", quotient, divisor))
    difference = make_operation("-", dividend, product)
    if not (isinstance(divisor, Literal) and isinstance(divisor.value, int)):
        difference = make_operation(
            "-", difference, _expand_product_error(quotient, divisor, product, store)
        )
    remainder = store(difference)
    needs_adjustment = store(
        make_operation(
            "<", make_operation("*", remainder, make_operation("sign", divisor)), Literal(0)
        )
    )
    return make_operation("-", quotient, needs_adjustment), make_operation(
        "+", remainder, make_operation("*", needs_adjustment, divisor)
    )


def _expand_product_error(
    first: Expression, second: Expression, product: Expression, store: StoreValue
) -> Expression:
    """Return the rounding error of a float product, by Dekker's splitting."""
    halves = []
    for factor in (first, second):
        scaled = make_operation("*", factor, Literal(2**27 + 1))
        high = store(make_operation("-", scaled, make_operation("-", scaled, factor)))
        halves.append((high, make_operation("-", factor, high)))
    error: Expression = make_operation("negate", product)
    for left in halves[0]:
        for right in halves[1]:
            error = make_operation("+", error, make_operation("*", left, right))
    return error
