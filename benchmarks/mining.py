"""`--keep all` beside PyFIM, rusket and mlxtend: the same rules, from data in memory.

Each peer gets its input in its own format, and runs in a process of its own under a time limit. rusket
and mlxtend are timed on frequent itemsets alone, which is less than finding the rules.
"""

import argparse
import multiprocessing
import resource
from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd
from measure import Targets, measure_time
lazy import fim
lazy import mlxtend.frequent_patterns
lazy import rusket

import rulepress
from rulepress.induction.problem import InductionProblem
from rulepress.induction.registry import create_learner

ACTION_COUNT = 4
# A peer is stopped at this multiple of rulepress's time, so its ratio is a lower bound.
PEER_TIMEOUT_FACTOR = 10
# Density, states, conditions, support. Dense is 24 features of 2 or 3 values; sparse, 12 of 40.
WORKLOADS = [
    ("dense", 10_000, 2, 0.01),
    ("dense", 10_000, 4, 0.01),
    ("dense", 10_000, 8, 0.01),
    ("dense", 100_000, 3, 0.01),
    ("dense", 100_000, 5, 0.01),
    ("dense", 100_000, 8, 0.005),
    ("dense", 1_000_000, 2, 0.01),
    ("dense", 1_000_000, 4, 0.02),
    ("dense", 1_000_000, 8, 0.02),
    ("sparse", 10_000, 2, 0.0005),
    ("sparse", 10_000, 8, 0.0003),
    ("sparse", 100_000, 4, 0.0002),
    ("sparse", 1_000_000, 2, 0.0001),
    ("sparse", 1_000_000, 8, 0.0001),
]


def generate_policy(density, count, random):
    """Return distinct states with skewed features, and a noisy action that depends on a few of them."""
    sizes = [2, 2, 3] * 8 if density == "dense" else [40] * 12
    states = np.column_stack([(random.random(count) ** 1.5 * size).astype(int) for size in sizes])
    states = np.unique(states, axis=0)
    actions = (
        states[:, 3] + states[:, 7] * (states[:, 10] % 2) + states[:, 11] // 2
    ) % ACTION_COUNT
    is_noisy = random.random(len(states)) < 0.1
    return (
        states,
        np.where(is_noisy, random.integers(ACTION_COUNT, size=len(states)), actions),
        sizes,
    )


def mine_table(table, options):
    return create_learner("associations", **options).fit(InductionProblem.from_table(table))


def run_with_timeout(seconds, function):
    """Return the result size and time of `function` in a child process; None on timeout or failure."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run():
        resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
        result, elapsed = measure_time(function)
        if elapsed < 0.2:
            elapsed = min(elapsed, measure_time(function, 3)[1])
        sender.send((len(result), elapsed))

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def iter_peers(states, actions, sizes, conditions, min_count):
    items = np.column_stack([states, actions]) + np.cumsum([0, *sizes])
    rows, heads = items.tolist(), {sum(sizes) + action: "out" for action in range(ACTION_COUNT)}
    options = {
        "target": "r",
        "supp": -min_count,
        "conf": 80,
        "zmin": 2,
        "zmax": conditions + 1,
        "mode": "o",
    }
    for algorithm in (fim.fpgrowth, fim.eclat, fim.apriori):
        yield (
            f"PyFIM {algorithm.__name__}",
            partial(algorithm, rows, appear={None: "in"} | heads, **options),
        )
    flags = np.zeros((len(items), sum(sizes) + ACTION_COUNT), bool)
    np.put_along_axis(flags, items, True, axis=1)
    frame, options = (
        pd.DataFrame(flags),
        {"min_support": min_count / len(items), "max_len": conditions + 1},
    )
    yield "rusket fpgrowth", partial(rusket.fpgrowth, frame, **options)
    yield "rusket eclat", partial(rusket.eclat, frame, **options)
    yield "mlxtend", partial(mlxtend.frequent_patterns.fpgrowth, frame, **options)


def create_options(min_count, conditions):
    return {
        "min_support": min_count,
        "min_interest": -1,
        "max_conditions": conditions,
        "keep": "all",
    }


def verify_same_rules(density, conditions, min_count):
    """Assert that the rules and their counts equal PyFIM's."""
    states, actions, sizes = generate_policy(density, 3000, np.random.default_rng(1))
    _, reference = next(iter_peers(states, actions, sizes, conditions, min_count))
    expected = {
        (frozenset(body), head - sum(sizes), count)
        for head, body, count, _ in reference(report="ac")
    }
    options = create_options(min_count, conditions)
    rules = rulepress.extract(
        pd.DataFrame(states).add_prefix("f").assign(action=actions), "associations", **options
    )
    offsets = np.cumsum([0, *sizes]).tolist()

    def get_item(condition):
        feature, value = condition.operands
        return offsets[int(feature.name[1:])] + value.value

    actual = {
        (frozenset(map(get_item, r.conditions)), r.conclusion.action, r.evidence.cases)
        for r in rules.rules
    }
    assert actual == expected
    print(f"The same {len(actual):,} rules as PyFIM on {density} data.")


def main():
    verify_same_rules("dense", 4, 8)
    verify_same_rules("sparse", 6, 4)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-states", type=int, default=1_000_000)
    max_states, ratios = parser.parse_args().max_states, []
    print("| data | states | conditions | rules | seconds | fastest peer | its seconds | ratio |")
    print("|---|--:|--:|--:|--:|---|--:|--:|")
    for density, count, conditions, support in (s for s in WORKLOADS if s[1] <= max_states):
        states, actions, sizes = generate_policy(density, count, np.random.default_rng(0))
        table, min_count = (
            rulepress.read(pd.DataFrame(states).add_prefix("f").assign(action=actions)),
            round(support * count),
        )
        options = create_options(min_count, conditions)
        rules, seconds = measure_time(partial(mine_table, table, options), 3)
        fastest, peer_seconds = "all stopped", max(PEER_TIMEOUT_FACTOR * seconds, 2.0)
        for name, function in iter_peers(states, actions, sizes, conditions, min_count):
            if result := run_with_timeout(peer_seconds + 0.7, function):
                assert not name.startswith("PyFIM") or result[0] == len(rules), (
                    name,
                    result,
                    len(rules),
                )
                fastest, peer_seconds = (
                    (name, result[1]) if result[1] < peer_seconds else (fastest, peer_seconds)
                )
        ratios.append(peer_seconds / seconds)
        print(
            f"| {density} | {count:,} | {conditions} | {len(rules):,} | {seconds:.4f} "
            f"| {fastest} | {peer_seconds:.4f} | {ratios[-1]:.1f} |",
            flush=True,
        )
    targets = Targets()
    targets.check_minimum("minimum ratio", min(ratios), 2)
    targets.check_minimum("geometric mean", geometric_mean(ratios), 5)
    targets.exit()


if __name__ == "__main__":
    main()
