"""The three maze experiments of Ichisugi et al. (ICANN 2019), beside the published readings.

The score is episodes for each physical step, averaged over the trials. Exits 1 if a crossing is
off by more than 0.3 million steps, or a plateau by more than 0.005.
"""

import argparse
import copy
import sys
import time
from pathlib import Path

import numpy as np
lazy from matplotlib.figure import Figure

from rulepress._utils.jobs import configure_workers, distribute_tasks
from rulepress.pro5 import RGoal

MILLION = 1_000_000
PRETRAINING_DISTANCE = 8  # pre-training joins landmarks at most this far apart
WINDOW = 100_000
THOUGHT_WINDOW, THOUGHT_STEPS = 1_000, 100_000
# Read from the paper's figures: millions of steps to reach 0.05, and the score at the end.
DEPTHS = {
    0: (3.5, 0.076),
    1: (3.3, 0.069),
    2: (3.1, 0.069),
    3: (3.0, 0.069),
    4: (2.8, 0.069),
    100: (2.9, 0.069),
}
PRETRAINING = {0: (2.9, 0.069), 1: (2.3, 0.061), 2: (2.2, 0.065)}
# Thousands of steps to reach 0.06, and the score over the first 1,000 steps.
THOUGHTS = {0: (70, 0.011), 1: (40, 0.008), 10: (7, 0.023), 100: (3, 0.054)}


def compute_scores(agent, steps, window, **options):
    ends = agent.train(steps, **options)
    return np.histogram(ends, np.arange(0, steps + 1, window))[0] / window


def run_trial(seed):
    """Every curve of one seed, by experiment and setting."""
    curves = {
        ("S", depth): compute_scores(RGoal(seed=seed), 4 * MILLION, WINDOW, depth=depth)
        for depth in DEPTHS
    }
    curves["P", 0] = curves["S", 100]
    agent, before = RGoal(seed=seed), []
    for millions in (1, 2):
        before.append(compute_scores(agent, MILLION, WINDOW, depth=0, within=PRETRAINING_DISTANCE))
        after = compute_scores(copy.deepcopy(agent), (4 - millions) * MILLION, WINDOW)
        curves["P", millions] = np.concatenate([*before, after])
    for count in THOUGHTS:
        curves["T", count] = compute_scores(
            copy.deepcopy(agent), THOUGHT_STEPS, THOUGHT_WINDOW, thoughts=count
        )
    return curves


def find_crossing(curve, level, window, start=0):
    """The steps made by the end of the first window, from `start` on, that reaches the level."""
    reached = start // window + np.flatnonzero(curve[start // window :] >= level)
    return (reached[0] + 1) * window if len(reached) else np.inf


def print_report(curves):
    """Print the tables, and return how many figures miss."""
    miss_count = 0
    for kind, title, published in (
        ("S", "stack depth", DEPTHS),
        ("P", "pre-training, millions", PRETRAINING),
    ):
        print(f"| {title} | reaches 0.05, millions | published | final score | published |")
        print("|--:|--:|--:|--:|--:|")
        for setting, (steps, plateau) in published.items():
            curve = curves[kind, setting]
            measured = (
                find_crossing(curve, 0.05, WINDOW, setting * MILLION if kind == "P" else 0)
                / MILLION
            )
            miss_count += (abs(measured - steps) > 0.3 + 1e-9) + int(
                abs(curve[-1] - plateau) > 0.005
            )
            print(f"| {setting} | {measured:.1f} | {steps} | {curve[-1]:.3f} | {plateau} |")
        print()
    print("| thoughts | reaches 0.06, thousands | published | first 1,000 steps | published |")
    print("|--:|--:|--:|--:|--:|")
    for count, (steps, first) in THOUGHTS.items():
        curve = curves["T", count]
        measured = find_crossing(curve, 0.06, THOUGHT_WINDOW) / 1000
        miss_count += not np.isfinite(measured)
        print(f"| {count} | {measured:.0f} | {steps} | {curve[0]:.3f} | {first} |")
    return miss_count


def plot_curves(curves, path):
    figure = Figure(figsize=(13, 4), layout="constrained")
    panels = (
        ("S", "Stack depth", DEPTHS, WINDOW / MILLION, "millions", 0.05),
        ("P", "Pre-training, millions of steps", PRETRAINING, WINDOW / MILLION, "millions", 0.05),
        (
            "T",
            "Simulated episodes for each real one",
            THOUGHTS,
            THOUGHT_WINDOW / 1000,
            "thousands",
            0.06,
        ),
    )
    for axes, (kind, title, published, width, unit, level) in zip(
        figure.subplots(1, 3), panels, strict=True
    ):
        for setting, (steps, score) in published.items():
            curve = curves[kind, setting]
            times = width * np.arange(1, len(curve) + 1)
            (line,) = axes.plot(times, curve, label=str(setting))
            markers = [steps, times[0 if kind == "T" else -1]], [level, score]
            axes.plot(*markers, "o", color=line.get_color(), markeredgecolor="black", zorder=3)
        axes.set(title=title, xlabel=f"{unit} of steps", xscale="log" if kind == "T" else "linear")
        axes.legend(title="dots: published")
    figure.axes[0].set_ylabel("episodes for each step")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--plot", type=Path, default=Path("build/rgoal_maze.png"))
    options, start = parser.parse_args(), time.perf_counter()
    with configure_workers(options.jobs):
        trials = distribute_tasks(run_trial, range(options.seed, options.seed + options.trials))
    curves = {key: np.mean([trial[key] for trial in trials], axis=0) for key in trials[0]}
    miss_count = print_report(curves)
    try:
        plot_curves(curves, options.plot)
    except ImportError:
        print("No plot was drawn; run: pip install matplotlib", file=sys.stderr)
    print(f"\n{miss_count} figures missed, in {time.perf_counter() - start:.0f} s.")
    sys.exit(1 if miss_count else 0)


if __name__ == "__main__":
    main()
