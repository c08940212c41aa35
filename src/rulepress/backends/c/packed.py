"""A long list as constant tables, with a loop that interprets them. Each test is stored once."""

from collections.abc import Mapping, Sequence

from rulepress.backends.c.expressions import ExpressionGenerator
from rulepress.backends.c.names import (
    format_array,
    format_number,
    get_unsigned_type,
    is_small_integer,
)
from rulepress.expressions.nodes import Expression, Name
from rulepress.rules.flat import Comparison, find_conjunction, flatten_branches
from rulepress.rules.program import Branch

_ORDERINGS = {"<": 1, "==": 2, "<=": 3, ">": 4, "!=": 5, ">=": 6}  # bits: less, equal, greater
_INTERPRETER = """/* Whether x[left] and x[right] + offset, or the offset alone, have one of the orderings. */
static int rp_passes(const RULEPRESS_NUMBER x[], unsigned long test) {{
    RULEPRESS_NUMBER left = x[rp_tests[test].left];
    RULEPRESS_NUMBER right = rp_tests[test].right < RULEPRESS_FEATURES ? x[rp_tests[test].right] : 0;
    {offset_type} offset = rp_offsets[rp_tests[test].offset];
    return rp_tests[test].orderings & ({less} ? 1 : {greater} ? 4 : 2);
}}

/* Whether all tests hold. A row has their number, then their indices. */
static int rp_holds(const RULEPRESS_NUMBER x[], const {cell_type} *row) {{
    unsigned long passed = 0;
    while (passed < *row && ({condition})) passed++;
    return passed == *row;
}}

/* For each rule, rp_rules has a row of tests and its outcome. */
static int rp_run_rules(const RULEPRESS_NUMBER x[]) {{
    const {cell_type} *rule = rp_rules + {first_rule};
    while (!rp_holds(x, rule)) rule += *rule + 2;
    return rule[1 + *rule];
}}"""
_TEST = "rp_passes(x, row[1 + passed])"
# A shared conjunction has the index: test count + 2 * the position of its row + whether it is negated.
_TEST_OR_CONJUNCTION = """
        row[1 + passed] < {count} ? {test}
        : rp_holds(x, rp_rules + (row[1 + passed] - {count}) / 2) != (int)((row[1 + passed] - {count}) % 2)
    """


def pack_branches(
    generator: ExpressionGenerator,
    branches: Sequence[Branch],
    definitions: Mapping[str, Expression],
) -> str | None:
    """Return the tables and `rp_run_rules`; None unless all tests compare features and constants."""
    if branches[-1].conditions or any(branch.outcome < 0 for branch in branches):
        return None
    flat_branches = flatten_branches(branches)
    comparisons: dict[Comparison, None] = {}
    conjunctions: dict[Comparison, tuple[tuple[Comparison, ...], bool]] = {}

    def collect(members: tuple[Comparison, ...]) -> None:
        for member in members:
            if member in comparisons or member in conjunctions:
                continue
            if found := find_conjunction(member, definitions):
                collect(found[0])
                conjunctions[member] = found
            else:
                comparisons[member] = None

    for branch in flat_branches:
        collect(branch.comparisons)
    indices: dict[Expression | None, int] = {Name(n): i for i, n in enumerate(generator.features)}
    indices[None] = len(indices)
    if not comparisons or any(c.left not in indices or c.right not in indices for c in comparisons):
        return None

    def get_offset(comparison: Comparison) -> float:
        offset = comparison.offset
        return generator.text_codes[offset] if isinstance(offset, str) else float(offset)

    tests = {comparison: index for index, comparison in enumerate(comparisons)}
    offsets = {value: index for index, value in enumerate(sorted(set(map(get_offset, tests))))}
    cells, numbers, positions = list[int](), dict(tests), dict[tuple[Comparison, ...], int]()
    for comparison, (members, is_negated) in conjunctions.items():
        if members not in positions:
            positions[members] = len(cells)
            cells += [len(members), *map(numbers.__getitem__, members)]
        numbers[comparison] = len(tests) + 2 * positions[members] + is_negated
    first_rule = len(cells)
    for members, index in flat_branches:
        cells += [len(members), *map(numbers.__getitem__, members), branches[index].outcome]
    condition = _TEST_OR_CONJUNCTION.format(count=len(tests), test=_TEST) if conjunctions else _TEST
    is_integral = all(map(is_small_integer, offsets))
    cell_type, offset_type = get_unsigned_type(max(cells)), "long" if is_integral else "double"
    test_type = (
        f"struct {{ {get_unsigned_type(len(indices))} left, right; unsigned char orderings; "
        f"{get_unsigned_type(len(offsets))} offset; }}"
    )
    test_cells = (
        f"{{{indices[c.left]},{indices[c.right]},{_ORDERINGS[c.operator]},{offsets[get_offset(c)]}}}"
        for c in tests
    )
    template = "RP_COMPARE(left, {0}, right, offset)" if is_integral else "left {0} right + offset"
    less, greater = (generator.templates.expand(template, [operator]) for operator in "<>")
    blocks = [
        format_array(f"{cell_type} rp_rules[]", cells),
        format_array(f"{test_type} rp_tests[]", test_cells),
        format_array(f"{offset_type} rp_offsets[]", map(format_number, offsets)),
        _INTERPRETER.format(
            cell_type=cell_type,
            offset_type=offset_type,
            less=less,
            greater=greater,
            condition=condition,
            first_rule=first_rule,
        ),
    ]
    return "\n\n".join(blocks)
