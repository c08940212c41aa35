"""Acquire programs for errands and blocks, beside Q-learning and with each mechanism turned off.

The agent learns errands with 5 people and 5 objects. It is tested on new tasks of that size, and
on worlds with four times as many of everything, none of it seen before. Exits 1 if the target is
met in fewer than nine seeds of ten.
"""

import argparse
import re
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random
from statistics import mean

from rulepress import pro5
from rulepress._utils.jobs import configure_workers, distribute_tasks
from rulepress.pro5.acquiring import COMPONENTS, MECHANISMS
from rulepress.pro5.running import generate_world_seeds

BLOCKS = f"{Path(__file__).parents[1] / 'examples/pro5_blocks.py'}:Blocks"
HAND_METHOD = re.compile(r"w\(a\(Has\(([a-z]), ([a-z])\)\)\),\s+steps\(.*do\(Hand\(\2, \1\)\)")
TASKS = 1_000
Q_MOVES, Q_EPISODE, Q_EPSILON, Q_DISCOUNT = 1_000_000, 150, 0.1, 0.95


def run_acquisition(job):
    env, seed, options = job
    start = time.process_time()
    result = pro5.acquire(env, seed=seed, tasks=TASKS, **options)
    return result, time.process_time() - start


def meets_target(result, seconds):
    return (
        result.unseen.achieved >= 0.99
        and result.unseen.path_ratio <= 1.2
        and len(result.program) <= 30
        and seconds < 120
        and HAND_METHOD.search(str(result.program)) is not None
    )


def run_q_episode(env, q, seed, random, learning=False):
    """Return the move count, or None. The goal has reward 1, and values of 0 are not stored."""
    goal, actions = env.reset(seed), env.actions()
    state = frozenset(env.facts()), goal
    for move in range(1, Q_EPISODE + 1):
        before, values = state, q.get(state)
        exploring = not values or (learning and random.random() < Q_EPSILON)
        env.step(action := random.choice(actions) if exploring else max(values, key=values.get))
        state = frozenset(env.facts()), goal
        value = 1 if goal in state[0] else Q_DISCOUNT * max(q.get(state, {}).values(), default=0)
        if learning and value:  # the world is deterministic, so the learning rate is 1
            q.setdefault(before, {})[action] = value
        if goal in state[0]:
            return move
    return None


def learn_q_values(seeds, random):
    env, q, moves = pro5.Errands(), {}, 0
    while moves < Q_MOVES:
        moves += run_q_episode(env, q, random.choice(seeds), random, learning=True) or Q_EPISODE
    return q


def score_q_values(env, q, seeds, random):
    moves = min_moves = achieved = 0
    for seed in seeds:
        env.reset(seed)
        shortest = len(env.shortest())
        if move_count := run_q_episode(env, q, seed, random):
            achieved, moves, min_moves = achieved + 1, moves + move_count, min_moves + shortest
    return achieved / len(seeds), moves / min_moves if min_moves else None


def run_q_learning(seed):
    """The last score is a control: trained and tested on the same ten tasks, it does learn."""
    random, tests, env = Random(seed), list(generate_world_seeds(seed, TASKS)), pro5.Errands()
    q = learn_q_values(range(2**31), random)
    scores = [score_q_values(item, q, tests, random) for item in (env, env.unseen())]
    return (
        len(q),
        *scores,
        score_q_values(env, learn_q_values(tests[:10], random), tests[:10], random),
    )


def format_range(values, format_spec):
    if not (values := [value for value in values if value is not None]):
        return "none"
    low, high = format(min(values), format_spec), format(max(values), format_spec)
    return low if low == high else f"{low} to {high}"


def print_row(name, results):
    result = [item for item, _ in results]
    cells = [
        format_range((len(item.program) for item in result), ","),
        f"{mean(item.moves for item in result):,.0f}",
        format_range((item.familiar.achieved for item in result), ".1%"),
        format_range((item.unseen.achieved for item in result), ".1%"),
        format_range((item.unseen.path_ratio for item in result), ".2f"),
        f"{max(seconds for _, seconds in results):.0f}",
    ]
    print(f"| {name} | {len(result)} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--comparison-seeds", type=int, default=3, help="seeds for each comparison")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    main_seeds, comparison_seeds = (
        range(options.seed, options.seed + n) for n in (options.seeds, options.comparison_seeds)
    )
    settings = [
        ("errands", "errands", main_seeds, {}),
        ("blocks", BLOCKS, main_seeds, {}),
        *(
            (f"errands without {name}", "errands", comparison_seeds, {"without": name})
            for name in MECHANISMS + COMPONENTS
        ),
        (
            "without responses, 20 demonstrations",
            "errands",
            comparison_seeds,
            {"without": "responses", "teacher": 20},
        ),
    ]
    print("| agent | seeds | rules | moves | new tasks | unseen | path ratio | CPU seconds |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    results, settings = {}, [setting for setting in settings if setting[2]]
    with configure_workers(options.jobs):
        for name, env, seeds, keywords in settings:
            results[name] = distribute_tasks(
                run_acquisition, [(env, seed, keywords) for seed in seeds]
            )
            print_row(name, results[name])
        baselines = distribute_tasks(run_q_learning, comparison_seeds)
    if baselines:
        states, familiar, unseen, controls = zip(*baselines, strict=True)
        print(
            f"| tabular Q-learning | {len(comparison_seeds)} | {mean(states):,.0f} states | {Q_MOVES:,} "
            f"| {format_range((s for s, _ in familiar), '.1%')} "
            f"| {format_range((s for s, _ in unseen), '.1%')} "
            f"| {format_range((ratio for _, ratio in unseen), '.0f')} | |"
        )
        print(
            f"\nQ-learning on ten fixed tasks achieves {format_range((s for s, _ in controls), '.0%')}."
        )
    env, lengths = pro5.Errands().unseen(), Counter()
    for seed in generate_world_seeds(options.seed, TASKS):
        env.reset(seed)
        lengths[len(env.shortest())] += 1
    print(f"\nShortest plans among the unseen, by length: {dict(sorted(lengths.items()))}")
    success_count = sum(meets_target(*result) for result in results["errands"])
    print(f"The target is met in {success_count} of {len(main_seeds)} seeds.")
    sys.exit(0 if success_count >= 0.9 * len(main_seeds) else 1)


if __name__ == "__main__":
    main()
