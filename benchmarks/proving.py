"""The time of `prove` and `diff`, on 100 random rules and on a controller's rules."""

import argparse
import random
import time
from dataclasses import replace
from itertools import batched
from pathlib import Path

from measure import Targets

import rulepress
from rulepress.rules.loader import parse_rules


def create_rules(kind, is_linear):
    """Return 100 rules over 20 unbounded features. No rule gives `a0` where `f0 > 50`."""
    generator, lines = random.Random(0), []
    for index in range(100):
        conditions = ["f0 <= 50"] * (index % 4 == 0)
        for first, second in batched(generator.sample(range(1, 20), 8), 2, strict=True):
            term = f"f{first}" + f" + 0.3 * f{second}" * (is_linear and generator.random() < 0.25)
            threshold = generator.randint(0, 99) + 0.1 * (kind == "float")
            conditions.append(f"{term} {generator.choice(['<', '>'])} {threshold}")
        lines.append(f"if {' and '.join(conditions)} then a{index % 4}")
    features = ", ".join(f"f{index}" for index in range(20))
    return parse_rules("\n".join(["rulepress 2", f"feature {features}: {kind}", *lines, "else a1"]))


def measure_jobs(name, rules, never):
    """Return the maximum CPU seconds of a proof, a refutation, and two comparisons."""
    middle, listed = len(rules) // 2, tuple(rules.rules)
    other = next(action for action in rules.actions if action != listed[middle].conclusion)
    edited = (*listed[:middle], replace(listed[middle], conclusion=other), *listed[middle + 1 :])
    duplicated = (*listed[:middle], *listed[middle - 1 :])
    jobs = {
        "proved": lambda: rulepress.prove(rules, never),
        "refuted": lambda: rulepress.prove(rules, f"action == {listed[middle].conclusion!r}"),
        "equivalent": lambda: rulepress.diff(rules, replace(rules, rules=duplicated)),
        "different": lambda: rulepress.diff(rules, replace(rules, rules=edited)),
    }
    durations = []
    for expected, run in jobs.items():
        start, result = time.process_time(), run()
        durations.append(time.process_time() - start)
        print(f"{name}: {result.status} ({result.arithmetic}) in {durations[-1]:.2f} s", flush=True)
        assert result.status == expected
    return max(durations)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controller", type=Path, help="a rules file, or a table to extract from")
    options, targets = parser.parse_args(), Targets()
    rulepress.prove(create_rules("int", False), "f0 > 0")  # loads the modules
    for kind, is_linear in [("int", False), ("float", False), ("float", True)]:
        name = f"100 rules, {kind}" + ", with sums" * is_linear
        seconds = measure_jobs(name, create_rules(kind, is_linear), "f0 > 50 and action == a0")
        targets.check_maximum(f"CPU seconds, {name}", seconds, 1)
    if path := options.controller:
        rules = rulepress.load(path) if path.suffix == ".rules" else rulepress.extract(path)
        # The last rule before the `else` matches, so the decision is one of those up to it.
        last = " and ".join(
            rules.symbol_table.format(n, conjunct=True) for n in rules.rules[-2].conditions
        )
        actions = {rule.conclusion for rule in rules.rules[:-1]} | {a for _, a in rules.exceptions}
        never = f"{last} and action not in {{{', '.join(map(repr, sorted(actions)))}}}"
        name = f"{path.name}, {rules.format_size()}"
        targets.check_maximum(f"CPU seconds, {name}", measure_jobs(name, rules, never), 30)
    targets.exit()


if __name__ == "__main__":
    main()
