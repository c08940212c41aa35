"""Learning speed beside a Python loop, and rules that keep the return beside a decision tree."""

import argparse
import sys
from pathlib import Path

import gymnasium
import numpy as np
from measure import Targets, measure_time
from sklearn.tree import DecisionTreeClassifier

import rulepress


def run_python_q_learning(name, steps):
    env, random = gymnasium.make(name), np.random.default_rng(0)
    q, state = np.zeros((env.observation_space.n, env.action_space.n)), env.reset(seed=0)[0]
    for _ in range(steps):
        action = env.action_space.sample() if random.random() < 0.1 else int(q[state].argmax())
        next_state, reward, terminated, truncated, _ = env.step(action)
        q[state, action] += 0.1 * (
            reward + 0.99 * q[next_state].max() * (not terminated) - q[state, action]
        )
        state = env.reset()[0] if terminated or truncated else next_state


def count_tree_leaves(table):
    states = np.stack(table.states.codes, axis=1)[table.visited]
    tree = DecisionTreeClassifier(random_state=0).fit(states, table.q[table.visited].argmax(axis=1))
    return tree.get_n_leaves()


def measure_learned_tables(directory, targets):
    sys.path.insert(0, str(directory))
    key = {"env": "tasks:KeyEnv", "decoder": "tasks:decode_key"}
    rules = rulepress.extract(directory / "key.pkl", keep_return=True, env_args={"size": 4}, **key)
    targets.check_maximum("key, symbols", rules.symbols, 45)
    targets.check_minimum(
        "key, return at size 8", rulepress.evaluate(rules, env_args={"size": 8}, **key).value, 10
    )
    queue = {"env": "tasks:QueueEnv", "decoder": "tasks:decode_queue"}
    rules = rulepress.extract(directory / "queue.pkl", keep_return=True, **queue)
    targets.check_maximum("queue, conditions", rules.conditions, 4)
    targets.check_minimum("queue, return", rules.result.mean_return, -375)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=Path, help="holds tasks.py, key.pkl and queue.pkl")
    directory, targets = parser.parse_args().worlds, Targets()
    if directory:
        measure_learned_tables(directory, targets)
    for name in ("Taxi-v4", "FrozenLake8x8-v1", "CliffWalking-v1"):
        our_rate = 2e7 / measure_time(lambda n=name: rulepress.learn(n, steps=20_000_000), 2)[1]
        python = 1e5 / measure_time(lambda n=name: run_python_q_learning(n, 100_000), 2)[1]
        print(f"{name}: {our_rate:,.0f} steps a second; the Python loop takes {python:,.0f}")
        targets.check_minimum("times the Python loop", our_rate / python, 50)
    for name, discount, max_symbols in (("Taxi-v4", 1, 110), ("FrozenLake8x8-v1", 0.99, 72)):
        table = rulepress.learn(name)
        rules, seconds = measure_time(
            lambda t=table, d=discount: rulepress.extract(t, keep_return=True, discount=d)
        )
        rules_return, table_return = (
            rulepress.evaluate(policy, name, discount=discount) for policy in (rules, table)
        )
        print(
            f"{name}: {rules.format_size()}; a tree has {3 * count_tree_leaves(table) - 2} symbols"
        )
        targets.check_maximum("symbols", rules.symbols, max_symbols)
        targets.check_maximum("return lost", round(table_return.value - rules_return.value, 9), 0)
        targets.check_maximum("seconds", seconds, 60)
    targets.exit()


if __name__ == "__main__":
    main()
