"""Run one episode for each seed with rulepress's lockstep loop, and with Gymnasium's SyncVectorEnv."""

import argparse
import time
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from measure import Targets

from rulepress.distillation.teachers.teacher import Teacher
from rulepress.envs.factory import find_spec, open_environment
from rulepress.envs.policy import ObservationBatch
from rulepress.envs.rollouts import GymVectorEnvironment, run_episodes

TASKS = ("ppo/Acrobot-v1", "ppo/LunarLander-v2", "ars/Hopper-v3")
BATCH_SIZE, BATCH_COUNT = 12, 4  # a batch is one generation of the search
NOISE_PROBABILITY = 0.1  # of a random action, since the search's candidates are imperfect


def select_noisy_actions(teacher, rng, batch):
    actions = teacher(batch)
    is_random = rng.random(len(actions)) < NOISE_PROBABILITY
    actions[is_random] = teacher.env.action_space.sample_actions(rng, batch)[is_random]
    return actions


def run_gymnasium_batch(vector_env, policy, seeds):
    """Return the episodes' lengths. An instance whose episode has ended resets and keeps stepping."""
    observations = vector_env.reset(seed=seeds)[0]
    lengths, is_active = np.zeros(len(seeds), int), np.ones(len(seeds), bool)
    while is_active.any():
        observations, _, terminated, truncated, _ = vector_env.step(
            policy(ObservationBatch(observations))
        )
        lengths += is_active
        is_active &= ~(terminated | truncated)
    return lengths


def run_lockstep_batch(vector_env, policy, seeds):
    return run_episodes(vector_env.env, vector_env, policy, seeds).lengths


def measure_step_microseconds(run_batch, vector_env, teacher):
    """Return the CPU time for each step that belongs to a seeded episode."""
    policy = partial(select_noisy_actions, teacher, np.random.default_rng(0))
    batches = np.arange(BATCH_COUNT * BATCH_SIZE).reshape(BATCH_COUNT, -1).tolist()
    run_batch(vector_env, policy, batches[0])
    start = time.process_time()
    step_count = sum(run_batch(vector_env, policy, seeds).sum() for seeds in batches)
    return 1e6 * (time.process_time() - start) / step_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds ALGORITHM/ENV_1, as the Zoo saves them")
    directory, targets = parser.parse_args().directory, Targets()
    for task in TASKS:
        env_id = find_spec(task.partition("/")[2]).id
        teacher = Teacher(directory / f"{task}_1", env := open_environment(env_id))
        own = measure_step_microseconds(run_lockstep_batch, GymVectorEnvironment(env), teacher)
        vector_env = gymnasium.make_vec(env_id, BATCH_SIZE, vectorization_mode="sync")
        peer = measure_step_microseconds(run_gymnasium_batch, vector_env, teacher)
        print(f"{env_id}: {own:.0f} microseconds a step, against {peer:.0f}")
        targets.check_minimum(f"{env_id}, speed relative to SyncVectorEnv", peer / own, 1)
    targets.exit()


if __name__ == "__main__":
    main()
