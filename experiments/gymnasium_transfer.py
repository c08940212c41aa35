"""Train the Soar agent on small layouts of an environment, and test its rules on larger ones.

Usage: python experiments/gymnasium_transfer.py examples/courier.py:Courier [--seeds 0 100]
The environment must take the argument `size`.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from rulepress import soar
from rulepress.envs.factory import open_environment

TEST_SEED, TEST_EPISODES = 1_000_000, 100


def count_random_successes(env):
    """Return the number of test episodes that uniformly random actions end with a positive reward."""
    instance, count = env.create_instance(), 0
    instance.action_space.seed(0)
    for seed in range(TEST_SEED, TEST_SEED + TEST_EPISODES):
        instance.reset(seed=seed)
        for _ in range(env.step_limit):
            _, reward, terminated, truncated, _ = instance.step(instance.action_space.sample())
            if terminated or truncated:
                count += terminated and reward > 0
                break
    return count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("--sizes", type=int, nargs=2, default=(7, 12), help="to train and to test")
    parser.add_argument("--episodes", type=int, default=30)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    small, large = ({"env": options.env, "env_args": {"size": size}} for size in options.sizes)
    solve = partial(soar.solve, **large, learning=False, episodes=TEST_EPISODES, seed=TEST_SEED)
    print("untrained agent:", solve())
    print("random actions:", count_random_successes(open_environment(**large)))
    for seed in options.seeds:
        with TemporaryDirectory() as directory:
            store, start = Path(directory, "agent.db"), process_time()
            report = soar.train(store=store, episodes=options.episodes, seed=seed, **small)
            print(f"training, in {process_time() - start:.0f} CPU seconds: {report}")
            print(
                soar.learned_rules(store, **small),
                "rules alone: ",
                solve(store=store),
                sep="",
                flush=True,
            )


if __name__ == "__main__":
    main()
