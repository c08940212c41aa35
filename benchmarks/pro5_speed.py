"""The cost of a Pro5Lang step as programs grow, and the time of each command."""

import tempfile
from pathlib import Path
from random import Random

from measure import Targets, measure_time, run_cli

from rulepress import pro5
from rulepress.pro5.runtime.machine import Machine

SOCRATES = Path(__file__).parents[1] / "examples/pro5_socrates.pro5"
STEPS = 50_000
# Two rules for each of many goals. A goal is distinguished from the others by one of several slots.
SHAPES = {
    "by predicate": lambda number, argument: f"Now, Here, {argument}, P{number}, 0, 0",
    "by two slots": lambda number, argument: (
        f"Now, L{number % 70}, {argument}, P{number // 70}, 0, 0"
    ),
    "by any slot": lambda number, argument: ", ".join(
        [*(f"K{number}" if slot == number % 5 else "Same" for slot in range(5)), argument]
    ),
}


def create_ring_program(rules, shape):
    """Each goal calls the next, around a ring, so a run visits every goal."""
    goals = rules // 2
    return "\n".join(
        f"rule(w(), w(a({shape(n, 'x')})), set(b({shape(n, 'x')})));\n"
        f"rule(w(b({shape(n, 'x')})), w(a({shape(n, 'x')})), call(a({shape((n + 1) % goals, 'x')})));"
        for n in range(goals)
    )


def measure_step_seconds(rules, shape):
    program = pro5.parse(create_ring_program(rules, shape))
    machine, goal = Machine(program), program.parse_goal(f"a({shape(0, 'Object')})")

    def run():
        steps = machine.run_episode(goal, Random(0))
        assert not any(next(steps).failed for _ in range(STEPS))

    return measure_time(run, 5)[1] / STEPS


def main():
    targets = Targets()
    for name, shape in SHAPES.items():
        small, large = measure_step_seconds(100, shape), measure_step_seconds(10_000, shape)
        label = f"goals {name}, {small * 1e6:.1f} µs a step with 100 rules; 10,000 cost, times that"
        targets.check_maximum(label, large / small, 3)
    with tempfile.TemporaryDirectory() as directory:
        large, cache = (
            Path(directory, "large.pro5"),
            {"NUMBA_CACHE_DIR": str(Path(directory, "cache"))},
        )
        large.write_text(
            create_ring_program(10_000, SHAPES["by predicate"]) + "rule(w(), w(a(Go)), set(a(Go)));"
        )
        commands = {
            "run, 6 rules": (["run", SOCRATES, "--goal", "a(Socrates, Mortal)"], 0.3),
            "run, 10,000 rules": (["run", large, "--goal", "a(Go)"], 3),
            "train, 1,000 episodes": (["train", SOCRATES, "--goal", "a(Socrates, Mortal)"], 1),
            "rgoal, 4 million steps": (["rgoal", "-o", Path(directory, "maze.csv")], 3),
            "acquire errands": (["acquire", "errands"], 120),
        }
        for name, (arguments, max_seconds) in commands.items():
            cold = run_cli("pro5", *arguments, **cache)[0]
            warm, megabytes = min(run_cli("pro5", *arguments, **cache) for _ in range(3))
            label = f"{name}: {cold:.2f} s at first, {megabytes:.0f} MB; warm seconds"
            targets.check_maximum(label, warm, max_seconds)
    targets.exit()


if __name__ == "__main__":
    main()
