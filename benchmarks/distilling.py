"""Distil the RL Baselines3 Zoo's models, and replay each Python export in Gymnasium on fresh seeds.

LunarLander needs Box2D; Hopper and HalfCheetah need MuJoCo.
"""

import argparse
import math
import tempfile
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np
from distilling_peers import run_dagger_tree, tune_linear_policy
from measure import Targets, run_cli

import rulepress
from rulepress.distillation.teachers.teacher import Teacher
from rulepress.envs.factory import find_spec, open_environment
from rulepress.evaluation.returns import ReturnEvaluator

FIRST_SEED = 1_000_000
SETTINGS = {"effort": float, "seed": int, "jobs": int}


class Task(NamedTuple):
    episodes: int = 100  # to replay
    min_return: float | None = None  # None is within 5% of the teacher's
    max_symbols: float = 30
    max_rules: float = math.inf
    max_seconds: float = 600
    must_exceed_teacher: bool = False


# By the model's directory. Any other model gets the defaults.
TASKS = {
    "ppo/Pendulum-v1": Task(2000, -150, 20, max_seconds=60),
    "sac/Pendulum-v1": Task(2000, None, 20, max_seconds=60),
    "sac/MountainCarContinuous-v0": Task(1000, 97, 8, max_seconds=60),
    "ppo/MountainCar-v0": Task(1000, None, math.inf, 2, 60),
    "ppo/Acrobot-v1": Task(1000, None, math.inf, 2, 60),
    "qrdqn/CartPole-v1": Task(200, None, math.inf, 2, 60),
    "ppo/LunarLander-v2": Task(200, None, 45, max_seconds=300),
    "ppo/LunarLanderContinuous-v2": Task(200, None, 45, max_seconds=300),
    "ars/Hopper-v3": Task(50, 3000, 40),
    "ars/HalfCheetah-v3": Task(100, None, 203, max_seconds=900, must_exceed_teacher=True),
}


def replay_export(rules, env_id, seeds):
    """Return the export's returns. This uses nothing of rulepress's environments."""
    namespace, env, returns = {}, gymnasium.make(env_id), []
    exec(rulepress.export(rules, "python"), namespace)
    names = [feature.name for feature in rules.features]
    for seed in seeds:
        (observation, _), total, is_done = env.reset(seed=seed), 0.0, False
        while not is_done:
            action = namespace["act"](dict(zip(names, observation, strict=True)))
            action = np.float32(action).ravel() if rules.outputs else rules.actions.index(action)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, is_done = total + float(reward), terminated or truncated
        returns.append(total)
    return np.array(returns)


def measure_trees(teacher, evaluator, min_return):
    for leaf_count in (4, 16, 64, 256):
        evaluation = evaluator.evaluate(run_dagger_tree(teacher, leaf_count))
        symbols = (2 + max(1, len(teacher.env.outputs))) * leaf_count - 2
        print(
            f"  tree, {leaf_count} leaves, at most {symbols} symbols: {evaluation.format_value()}"
        )
        if evaluation.value >= min_return:
            break


def run_distill(path, env_id, options):
    """Return the command's rules and wall time, which includes its own final evaluation."""
    settings = [f"--{name}={value}" for name in SETTINGS if (value := vars(options)[name])]
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory) / "distilled.rules"
        seconds, _ = run_cli("distill", "--policy", path, "--env", env_id, "-o", output, *settings)
        return rulepress.load(output), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds ALGORITHM/ENV_1, as the Zoo saves them")
    parser.add_argument("--tasks", nargs="*", default=list(TASKS), metavar="ALGORITHM/ENV")
    for name, value_type in SETTINGS.items():
        parser.add_argument(f"--{name}", type=value_type, help="as for distill")
    parser.add_argument("--only", choices=["rules", "peers", "tree", "linear"])
    options, targets = parser.parse_args(), Targets()
    for name in options.tasks:
        task, env_id = TASKS.get(name, Task()), find_spec(name.partition("/")[2]).id
        teacher = Teacher(path := options.directory / f"{name}_1", env := open_environment(env_id))
        evaluator = ReturnEvaluator(env, task.episodes, FIRST_SEED)
        teacher_return = evaluator.evaluate(teacher)
        matching_return = teacher_return.value - 0.05 * abs(teacher_return.value)
        print(f"{name}: the teacher's return is {teacher_return.format_value()}", flush=True)
        if options.only in (None, "rules"):
            rules, seconds = run_distill(path, env_id, options)
            returns = replay_export(rules, env_id, evaluator.seeds)
            error = returns.std(ddof=1) / math.sqrt(len(returns))
            print(f"{rules}export: {returns.mean():.2f} ± {error:.2f}")
            min_return = teacher_return.value if task.must_exceed_teacher else matching_return
            min_return = round(task.min_return or min_return, 1)
            targets.check_minimum(f"{name}, return", returns.mean(), min_return)
            targets.check_maximum(f"{name}, symbols", rules.symbols, task.max_symbols)
            targets.check_maximum(f"{name}, rules", len(rules), task.max_rules)
            targets.check_maximum(f"{name}, seconds", seconds, task.max_seconds)
        if options.only in (None, "peers", "tree"):
            measure_trees(teacher, evaluator, matching_return)
        if options.only in (None, "peers", "linear"):
            policy, symbols = tune_linear_policy(teacher, options.effort or 1)
            value = evaluator.evaluate(policy).format_value()
            print(f"  dense linear, {symbols} symbols: {value}", flush=True)
    targets.exit()


if __name__ == "__main__":
    main()
