"""Productions for the operator `mean_at_minimum`, which Soar has no function for."""

from collections.abc import Iterator, Sequence

from rulepress.backends.soar.syntax import TOP, make_production


def make_mean_productions(
    attribute: str, entries: Sequence[tuple[list[str], str, str]]
) -> Iterator[str]:
    """Set `^attribute` on the state to the mean value of the entries that have the minimum key.

    An entry is its conditions, its key and its value. The values are added in order, one per
    elaboration cycle, so that the sum is rounded as in `predict`.
    """
    group = [TOP, f"(<s> ^{attribute}*group <g>)"]
    minimal = "(<g> ^minimal <e>) (<e> ^index <index> ^value <value>)"
    partial_sum = "(<g> ^sum <t>) (<t> ^last <last> ^total <total> ^count <count>)"
    yield make_production(f"{attribute}*group", [TOP], [group[1]])
    for index, (conditions, key, value) in enumerate(entries):
        action = f"(<g> ^entry <e>) (<e> ^index {index} ^key {key} ^value {value})"
        yield make_production(f"{attribute}*entry*{index}", [*group, *conditions], [action])
    steps = {
        "key": (["(<g> ^entry.key <key>)"], "(<g> ^key <key>)"),
        "minimal": (
            ["(<g> ^key <key> -^key < <key> ^entry <e>)", "(<e> ^key <key>)"],
            "(<g> ^minimal <e>)",
        ),
        "first": (
            [minimal, "(<g> -^minimal.index < <index>)"],
            "(<g> ^sum <t>) (<t> ^last <index> ^total <value> ^count 1)",
        ),
        "next": (
            [
                partial_sum,
                minimal,
                "(<e> ^index > <last>) (<g> -^minimal.index { > <last> < <index> })",
            ],
            "(<g> ^sum <u>) (<u> ^last <index> ^total (+ <total> <value>) ^count (+ <count> 1))",
        ),
        "mean": (
            [partial_sum, "(<g> -^minimal.index > <last>)"],
            f"(<s> ^{attribute} (/ <total> <count>))",
        ),
    }
    for name, (conditions, action) in steps.items():
        yield make_production(f"{attribute}*{name}", [*group, *conditions], [action])
