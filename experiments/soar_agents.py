"""Run `soar learn` on the RL agents of github.com/SoarGroup/Agents, beside the untrained agents.

Usage: python experiments/soar_agents.py CHECKOUT [AGENT ...]
"""

import argparse
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from rulepress import InputError, export, extract, soar
from rulepress.productions.kernel import Soar

AGENTS = ["left-right", "water-jug-rl", "rl-unit", "BW-RL", "BW-Op-Subgoal-RL", "BW-LA-state-eval"]
BLOCKS, GOAL = "ABCD", ("B", "C", "D", "table")  # an arrangement lists what is below each block
MAX_DECISIONS = 200
DUMPED_AGENTS, DUMP_EPISODES = ("left-right", "water-jug-rl", "BW-RL"), 150


def iter_moves(arrangement):
    clear = [block for block in BLOCKS if block not in arrangement]
    for block, destination in product(clear, [*clear, "table"]):
        if block != destination:
            index = BLOCKS.index(block)
            yield (*arrangement[:index], destination, *arrangement[index + 1 :])


def compute_distances():
    """Moves are reversible, so a breadth-first search from the goal finds every arrangement."""
    distances, queue = {GOAL: 0}, [GOAL]
    for arrangement in queue:
        for other in set(iter_moves(arrangement)) - distances.keys():
            distances[other] = distances[arrangement] + 1
            queue.append(other)
    return distances


def format_initialization(arrangement):
    actions = ["(<s> ^name blocks-world ^object <table> ^desired <desired>)"]
    actions.append("(<table> ^name table ^type table)")
    for block, below, target in zip(BLOCKS, arrangement, GOAL, strict=True):
        actions += [
            f"(<s> ^object <{block}> ^ontop <on{block}>) (<{block}> ^name {block} ^type block)",
            f"(<on{block}> ^top-block <{block}> ^bottom-block <{below}>)",
            f"(<desired> ^ontop <goal{block}>) (<goal{block}> ^top-block <{block}> ^bottom-block <{target}>)",
        ]
    condition = "(state <s> ^operator.name initialize-blocks-world)"
    return f"sp {{blocks-world*apply*initialize {condition} --> {' '.join(actions)}}}"


def count_solved_arrangements(agent_path, policy_source):
    solved_count = optimal_count = 0
    with Soar() as agent:
        agent.execute(f'source "{agent_path.as_posix()}"')
        agent.execute(f"rl --set learning off\ndecide set-random-seed 1\n{policy_source}")
        for arrangement, distance in sorted(compute_distances().items()):
            if distance:
                agent.execute("soar init")
                agent.execute(format_initialization(arrangement))
                agent.execute(f"run {MAX_DECISIONS}")
                solved_count += agent.has_halted
                optimal_count += agent.has_halted and agent.decision_count == distance + 1
    return f"{solved_count} of 72 in {MAX_DECISIONS} decisions, {optimal_count} in the fewest moves"


def export_dump(agent_path):
    """Train the agent with Soar-RL itself, and export the rules that `extract` finds in its dump."""
    with Soar() as agent, TemporaryDirectory() as directory:
        agent.execute(f'source "{agent_path.as_posix()}"\ndecide set-random-seed 1')
        for _ in range(DUMP_EPISODES):
            agent.execute("run 2000")
            agent.execute("soar init")
        (dump := Path(directory, "dump.soar")).write_text(agent.execute("print --rl --full"))
        return export(extract(dump), "soar")


def count_decisions(agent_path, policy_source):
    with Soar() as agent:
        agent.execute(f'source "{agent_path.as_posix()}"\n{policy_source}')
        agent.execute(f"run {MAX_DECISIONS}")
        return agent.decision_count if agent.has_halted else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.agents:
        path = options.checkout / name / f"{name}.soar"
        try:
            policy = soar.learn(path, seed=options.seed)
        except InputError as error:
            print(f"{name}: {error}")
            continue
        print(f"{policy.source}\n{name}: {policy}")
        if name == "BW-RL":
            print("  other arrangements:", count_solved_arrangements(path, policy.source))
            print("  untrained:", count_solved_arrangements(path, ""))
        if name in DUMPED_AGENTS:
            source = export_dump(path)
            counts = source.count("sp {"), count_decisions(path, source)
            print("  from a dump: {} productions, which halt in {} decisions".format(*counts))
            if name == "BW-RL":
                print("  other arrangements:", count_solved_arrangements(path, source))


if __name__ == "__main__":
    main()
