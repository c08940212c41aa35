"""Patterns on real Q-tables, beside a regression tree with as many leaves as they have rules."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeRegressor

import rulepress


def evaluate_tree(table, leaves):
    """Return the tree's mean squared error, and its agreement with the table's best action."""
    q, acceptable = table.q[table.visited], table.get_acceptable_actions()[table.visited]
    states = np.column_stack(table.states.take(table.visited).codes)
    items = np.column_stack(
        [states.repeat(q.shape[1], axis=0), np.tile(np.arange(q.shape[1]), len(q))]
    )
    is_known = ~np.isnan(q.ravel())
    tree = DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0).fit(
        items[is_known], q.ravel()[is_known]
    )
    predicted = tree.predict(items).reshape(q.shape)
    return np.nanmean((predicted - q) ** 2), acceptable[
        np.arange(len(q)), predicted.argmax(axis=1)
    ].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    print("| table | items | rules | error | tree's | best action agrees | tree's |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for path in parser.parse_args().tables:
        table = rulepress.read(path, zeros="learned")
        rules = rulepress.extract(table, "patterns")
        verification, (error, agreement) = (
            rulepress.verify(rules, table),
            evaluate_tree(table, max(len(rules), 2)),
        )
        print(
            f"| {path.stem} | {table.visited.sum() * len(table.actions):,} | {len(rules)} "
            f"| {verification.mean_squared_error:.3g} | {error:.3g} | "
            f"{verification.agreement:.0%} | {agreement:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
