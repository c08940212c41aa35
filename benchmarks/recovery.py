"""Recover short policies from a sample of their states, clean and with noise.

A policy is recovered if the rules agree with it in 99% of new states, half of them from wider
ranges, in at most 1.5 times its symbols plus 4.
"""

import argparse
import time
from dataclasses import dataclass, field

import numpy as np
from measure import Targets

import rulepress
from rulepress.rules.loader import parse_rules

TRAINING_STATES, TEST_STATES, NOISE_SHARE = 3000, 1000, 0.1


@dataclass(frozen=True)
class Policy:
    name: str
    ranges: dict[str, tuple[int, int]]  # inclusive
    actions: str
    text: str
    wider_ranges: dict[str, tuple[int, int]] = field(default_factory=dict)

    def parse(self):
        header = f"rulepress 2\nfeature {', '.join(self.ranges)}: int\nactions {self.actions}\n"
        return parse_rules(header + self.text)


def create_ranges(names, low, high):
    return dict.fromkeys(names.split(), (low, high))


POLICIES = [
    Policy(
        "least slack",
        create_ranges("due_a due_b", 0, 30)
        | create_ranges("work_a work_b", 1, 12)
        | {"shift": (0, 2)},
        "job_a, job_b",
        "if due_a - work_a <= due_b - work_b then job_a\nelse job_b",
        create_ranges("due_a due_b", 0, 90),
    ),
    Policy(
        "weighted shortest job",
        create_ranges("time_a time_b", 1, 20) | create_ranges("weight_a weight_b", 1, 9),
        "job_a, job_b",
        "if time_a * weight_b <= time_b * weight_a then job_a\nelse job_b",
        create_ranges("time_a time_b", 1, 60),
    ),
    Policy(
        "rotating shift",
        {"day": (0, 364), "team": (0, 5), "overtime": (0, 3)},
        "0, 1, 2",
        "if action == (day + team) % 3 then action\nelse 0",
        {"day": (0, 2000)},
    ),
    Policy(
        "king in range",
        create_ranges("row col king_row king_col", 0, 7) | {"moves": (0, 5)},
        "retreat, advance",
        "if max(abs(row - king_row), abs(col - king_col)) <= 2 then retreat\nelse advance",
        create_ranges("row col king_row king_col", 0, 14),
    ),
    Policy(
        "pot odds",
        {"outs": (0, 20), "pot": (10, 200), "bet": (1, 50), "seat": (0, 5)},
        "call, fold",
        "if outs * pot >= 46 * bet then call\nelse fold",
        {"pot": (10, 500), "bet": (1, 120)},
    ),
    Policy(
        "moving averages",
        create_ranges("fast slow", 80, 120) | {"position": (-5, 5), "volume": (0, 9)},
        "buy, sell, hold",
        "if fast > slow + 3 and position < 4 then buy\n"
        "if fast < slow - 3 and position > -4 then sell\nelse hold",
        create_ranges("fast slow", 150, 200),
    ),
    Policy(
        "inventory skew",
        {"bid": (90, 110), "ask": (90, 110), "fair": (90, 110), "inventory": (-6, 6)},
        "buy, wait",
        "if 2 * fair > bid + ask + 3 * inventory then buy\nelse wait",
        create_ranges("bid ask fair", 40, 70),
    ),
    Policy(
        "cheapest route",
        create_ranges("delay_north delay_east delay_west queue_north queue_east queue_west", 0, 9),
        "north, east, west",
        "if delay[action] + queue[action] == min(delay_north + queue_north, delay_east + "
        "queue_east, delay_west + queue_west) then action\nelse north",
        create_ranges("delay_north delay_east delay_west", 0, 30),
    ),
    Policy(
        "send window",
        {"congestion": (0, 12), "receiver": (0, 12), "in_flight": (0, 12), "priority": (0, 3)},
        "send, wait",
        "if in_flight < min(congestion, receiver) then send\nelse wait",
        create_ranges("congestion receiver in_flight", 0, 50),
    ),
    Policy(
        "quorum",
        create_ranges("alice bob carol dave erin frank grace", 0, 1) | {"age": (0, 40)},
        "commit, wait, abort",
        "if alice + bob + carol + dave + erin + frank + grace >= 4 then commit\n"
        "if age > 30 then abort\nelse wait",
        {"age": (0, 100)},
    ),
]


def sample_states(ranges, count, rng):
    columns = [rng.integers(low, high + 1, count) for low, high in ranges.values()]
    return rng.permutation(np.unique(np.column_stack(columns), axis=0))


def create_table(policy, states, rng, *, noisy):
    reference = policy.parse()
    columns = dict(zip(policy.ranges, states.T, strict=True))
    actions = reference.predict(states)
    if not noisy:
        return rulepress.read(columns | {"action": actions})
    q = (actions[:, None] == np.array(reference.actions)) + rng.normal(
        4, 0.1, (len(states), len(reference.actions))
    )
    rows = np.flatnonzero(rng.random(len(q)) < NOISE_SHARE)
    wrong = (q[rows].argmax(axis=1) + rng.integers(1, q.shape[1], len(rows))) % q.shape[1]
    q[rows, wrong] = q[rows].max(axis=1) + rng.uniform(0.01, 0.5, len(rows))
    return rulepress.read(
        columns | {f"q_{action}": q[:, i] for i, action in enumerate(reference.actions)}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="*", help="the names of the policies to run")
    parser.add_argument("--show", action="store_true", help="print the rules")
    arguments = parser.parse_args()
    results = []
    print(
        "| policy | table | accuracy | symbols | reference | CPU seconds |\n|---|---|--:|--:|--:|--:|"
    )
    for policy in (p for p in POLICIES if not arguments.only or p.name in arguments.only):
        rng, reference = np.random.default_rng(arguments.seed), policy.parse()
        states = sample_states(policy.ranges, TRAINING_STATES + TEST_STATES // 2, rng)
        held_out, training = np.split(states, [TEST_STATES // 2])
        wider = sample_states(policy.ranges | policy.wider_ranges, TEST_STATES // 2, rng)
        test_states = np.vstack([held_out, wider])
        for noisy in (False, True):
            table, start = create_table(policy, training, rng, noisy=noisy), time.process_time()
            rules = rulepress.extract(table, exceptions=False)
            seconds = time.process_time() - start
            accuracy = np.mean(rules.predict(test_states) == reference.predict(test_states))
            results.append(accuracy >= 0.99 and rules.symbols <= 1.5 * reference.symbols + 4)
            print(
                f"| {policy.name} | {'noisy' if noisy else 'clean'} | {accuracy:.1%} "
                f"| {rules.symbols} | {reference.symbols} | {seconds:.1f} |",
                flush=True,
            )
            if arguments.show:
                print(str(rules).partition("\nactions")[2].partition("\n")[2])
    targets = Targets()
    targets.check_minimum("share recovered", np.mean(results), 0.7)
    targets.exit()


if __name__ == "__main__":
    main()
