"""Generate inputs of any size, and each feature's job as a command and as a Python call."""

import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from large_log import write_log
from pddl_generators import DOMAIN_DIRECTORY, write_problems

import rulepress

ROOT = Path(__file__).parents[1]
ACTIONS = ["up", "down", "left", "right"]


class Inputs:
    """Files in `directory`, generated on first use. At size=1 a table has 30,000 states."""

    def __init__(self, directory, size, seed):
        self.directory, self.size, self.seed = Path(directory), size, seed
        self.random = np.random.default_rng(seed)

    def scale_count(self, default_count):
        return max(1, round(default_count * self.size))

    def _write_file(self, name, text):
        (self.directory / name).write_text(text)
        return name

    @cached_property
    def frame(self):
        """Distinct states of six features, and the choices of a random list of 20 rules."""
        random = np.random.default_rng(self.seed)
        hidden_rules = [
            (random.choice(6, 3, False), random.integers(3, 12, 3), random.integers(4))
            for _ in range(20)
        ]
        cells = np.stack(
            np.unravel_index(random.choice(16**6, self.scale_count(30_000), False), [16] * 6), 1
        )
        chosen = np.zeros(len(cells), int)
        for index, (features, thresholds, action) in enumerate(hidden_rules):
            chosen[((cells[:, features] < thresholds) == (index % 2 == 0)).all(axis=1)] = action
        return pd.DataFrame(cells, columns=list("abcdef")), chosen

    @cached_property
    def table(self):
        states, chosen = self.frame
        q = -1 - self.random.random((len(states), 4))
        q[range(len(q)), chosen] = 1 + self.random.random(len(q))
        return self._write_file(
            "q.csv", states.assign(**dict(zip(ACTIONS, q.T, strict=True))).to_csv(index=False)
        )

    @cached_property
    def noisy_table(self):
        states, chosen = self.frame
        q = np.eye(4)[chosen] + self.random.normal(3, 0.4, (len(states), 4))
        columns = dict(zip(ACTIONS, q.T, strict=True))
        return self._write_file("noisy.csv", states.assign(**columns).to_csv(index=False))

    @cached_property
    def controller(self):
        states, chosen = self.frame
        actions = np.array(ACTIONS)[chosen]
        return self._write_file("allowed.csv", states.assign(action=actions).to_csv(index=False))

    @cached_property
    def continuous_log(self):
        states = pd.DataFrame(
            self.random.normal(size=(len(self.frame[0]), 4)), columns=list("abcd")
        )
        actions = np.where(states.a > 0.3, 2 * states.b - states.c, states.c * states.d)
        actions += self.random.normal(0, 0.05, len(states))
        return self._write_file("torques.csv", states.assign(action=actions).to_csv(index=False))

    @cached_property
    def values(self):
        states = self.frame[0]
        value = (
            3.0 * (states.a == 2)
            + (states.b == states.c)
            + self.random.normal(0, 0.05, len(states))
        )
        return self._write_file("values.csv", states.assign(value=value).to_csv(index=False))

    @cached_property
    def states(self):
        return self._write_file("states.csv", pd.concat([self.frame[0]] * 4).to_csv(index=False))

    @cached_property
    def rules(self):
        rulepress.extract(self.directory / self.table).save(self.directory / "q.rules")
        return "q.rules"

    @cached_property
    def long_rules(self):
        constants = self.random.integers(16, size=(self.scale_count(1000), 3)).tolist()
        lines = [
            f"if a == {a} and b <= {b} and c > d - {c} then {ACTIONS[a % 4]}"
            for a, b, c in constants
        ]
        return self._write_file(
            "long.rules", "\n".join(["rulepress 1\nfeature a, b, c, d: int", *lines, "else up\n"])
        )

    @cached_property
    def edited_rules(self):
        lines = (self.directory / self.long_rules).read_text().splitlines()
        return self._write_file("edited.rules", "\n".join([*lines[:2], *lines[3:], ""]))

    @cached_property
    def knowledge(self):
        return self._write_file("q.knowledge", "define gap = a - b\ndefine low = c < 8 and d < 8\n")

    @cached_property
    def log(self):
        write_log(
            self.directory / "log.parquet", self.scale_count(1_000_000), round(100 * self.size**0.5)
        )
        return "log.parquet"

    @cached_property
    def lake(self):
        return generate_random_map(round(20 * self.size**0.5), 0.9, self.seed)

    @cached_property
    def lake_table(self):
        options = {"env_args": {"desc": self.lake}, "max_steps": 25 * len(self.lake)}
        rulepress.learn("FrozenLake-v1", self.directory / "lake.npz", **options)
        return "lake.npz"

    @cached_property
    def lake_rules(self):
        return self._write_file(
            "lake.rules", "rulepress 1\nfeature row, col: int\nif row < col then down\nelse right\n"
        )

    @cached_property
    def car_rules(self):
        return self._write_file(
            "car.rules",
            "rulepress 1\nfeature velocity: float\nif velocity < 0 then left\nelse right\n",
        )

    @cached_property
    def teacher(self):
        return (
            self._write_file(
                "teacher.py", "def act(observation):\n    return 2 * int(observation[1] > 0)\n"
            )
            + ":act"
        )

    def _generate_levels(self, scale_count, seed):
        command = [
            sys.executable,
            ROOT / "experiments/sokoban_levels.py",
            f"--count={scale_count}",
            f"--seed={seed}",
        ]
        return self._write_file(f"levels{seed}.txt", subprocess.check_output(command, text=True))

    @cached_property
    def levels(self):
        return self._generate_levels(self.scale_count(20), self.seed)

    @cached_property
    def store(self):
        rulepress.soar.train(
            self.directory / self._generate_levels(5, self.seed + 1),
            store=self.directory / "trained.db",
        )
        return "trained.db"

    @cached_property
    def program(self):
        shutil.copy(ROOT / "examples/pro5_socrates.pro5", path := self.directory / "p.pro5")
        extra_rules = (
            f"rule(w(), w(a(Thing{index}, Known)), set(a(Thing{index}, Known)));\n"
            for index in range(self.scale_count(1000))
        )
        return self._write_file("p.pro5", path.read_text() + "".join(extra_rules))

    @cached_property
    def domain(self):
        return Path(shutil.copy(DOMAIN_DIRECTORY / "delivery.pddl", self.directory)).name

    @cached_property
    def training_problems(self):
        sizes = [1 + index % 8 for index in range(max(4, self.scale_count(20)))]
        write_problems("delivery", self.directory / "training", sizes)
        return "training"

    @cached_property
    def problem(self):
        sizes = [self.scale_count(200)]
        return str(write_problems("delivery", self.directory / "testing", sizes)[0])

    @cached_property
    def pddl_program(self):
        problems = write_problems("delivery", self.directory / "basic", [1, 2, 3, 4] * 3)
        acquisition = rulepress.pro5.acquire(self.directory / self.domain, problems=problems)
        return self._write_file("delivery.pro5", str(acquisition.program))


def create_job(command, *arguments, call=None, **options):
    """Return the CLI arguments and the equivalent Python call, where (flag, value) is positional."""
    command_line = command.split()
    for argument in arguments:
        command_line += argument if isinstance(argument, tuple) else [argument]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        pairs = (
            [word for key in value for word in ("--env-arg", f"{key}={value[key]}")]
            if name == "env_args"
            else None
        )
        command_line += pairs or ([flag] if value is True else [flag, str(value)])
    values = [repr(a[1] if isinstance(a, tuple) else a) for a in arguments]
    values += [f"{name}={value!r}" for name, value in options.items()]
    return command_line, call or f"rulepress.{command.replace(' ', '.')}({', '.join(values)})"


JOBS = {
    "inspect": lambda inputs: create_job("inspect", inputs.table),
    "extract lists": lambda inputs: create_job("extract", inputs.table),
    "extract, noisy": lambda inputs: create_job("extract", inputs.noisy_table),
    "extract, allowed actions": lambda inputs: create_job("extract", inputs.controller),
    "extract, continuous actions": lambda inputs: create_job("extract", inputs.continuous_log),
    "extract --max-rules": lambda inputs: create_job("extract", inputs.table, max_rules=8),
    "extract --knowledge": lambda inputs: create_job(
        "extract", inputs.table, knowledge=inputs.knowledge
    ),
    "extract patterns": lambda inputs: create_job("extract", inputs.values),
    "extract clusters": lambda inputs: create_job("extract", inputs.values, method="clusters"),
    "extract associations": lambda inputs: create_job(
        "extract", inputs.table, method="associations", comparisons=True
    ),
    "extract from a log": lambda inputs: create_job("extract", inputs.log),
    "extract --env": lambda inputs: create_job("extract", inputs.lake_table, env="FrozenLake-v1"),
    "extract --keep-return": lambda inputs: create_job(
        "extract", inputs.lake_table, env="FrozenLake-v1", keep_return=True
    ),
    "rewrite": lambda inputs: create_job(
        "rewrite", inputs.rules, inputs.table, knowledge=inputs.knowledge
    ),
    "verify": lambda inputs: create_job("verify", inputs.rules, inputs.table),
    "prove": lambda inputs: create_job(
        "prove", inputs.long_rules, never="a == 1 and action == left"
    ),
    "prove --env": lambda inputs: create_job(
        "prove",
        inputs.lake_rules,
        never="row > col + 3",
        env="FrozenLake-v1",
        env_args={"desc": inputs.lake},
    ),
    "diff": lambda inputs: create_job("diff", inputs.long_rules, inputs.edited_rules, timeout=20),
    "predict": lambda inputs: create_job("predict", inputs.rules, inputs.states),
    "explain": lambda inputs: create_job(
        "explain",
        inputs.long_rules,
        *(f"{n}=16" for n in "abcd"),
        call="rulepress.explain('long.rules', dict.fromkeys('abcd', 16))",
    ),
    **{
        f"export {to}": lambda inputs, to=to: create_job("export", inputs.long_rules, to=to)
        for to in ("python", "c", "soar")
    },
    "report": lambda inputs: create_job("report", inputs.rules, inputs.table),
    "learn by planning": lambda inputs: create_job(
        "learn", "FrozenLake-v1", output="l.csv", env_args={"desc": inputs.lake}
    ),
    "learn on a model": lambda inputs: create_job(
        "learn", "Taxi-v4", output="l.csv", steps=inputs.scale_count(5_000_000)
    ),
    "learn in Gymnasium": lambda inputs: create_job(
        "learn", "MountainCar-v0", output="l.csv", steps=inputs.scale_count(50_000)
    ),
    "evaluate exactly": lambda inputs: create_job(
        "evaluate", inputs.lake_rules, env="FrozenLake-v1", env_args={"desc": inputs.lake}
    ),
    "evaluate by episodes": lambda inputs: create_job(
        "evaluate", inputs.car_rules, env="MountainCar-v0", episodes=inputs.scale_count(300)
    ),
    "distill": lambda inputs: create_job(
        "distill", policy=inputs.teacher, env="MountainCar-v0", effort=inputs.size / 5, episodes=100
    ),
    "soar train": lambda inputs: create_job("soar train", inputs.levels, store="new.db"),
    "soar solve": lambda inputs: create_job(
        "soar solve", inputs.levels, store=inputs.store, frozen=True
    ),
    "pro5 run": lambda inputs: create_job("pro5 run", inputs.program, goal="a(Socrates, Mortal)"),
    "pro5 acquire": lambda inputs: create_job(
        "pro5 acquire", "errands", moves=inputs.scale_count(10_000)
    ),
    "pro5 acquire, PDDL": lambda inputs: create_job(
        "pro5 acquire", inputs.domain, problems=inputs.training_problems
    ),
    "pro5 solve": lambda inputs: create_job(
        "pro5 solve", inputs.pddl_program, inputs.domain, inputs.problem
    ),
}
