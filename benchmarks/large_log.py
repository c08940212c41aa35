"""A Parquet log of 100 million steps over a million states must become rules in under 2 GB."""

import argparse
import tempfile
from pathlib import Path

import duckdb
from measure import Targets, run_cli

import rulepress


def write_log(path, steps, side, kind="transitions"):
    """Write random steps on a slippery grid, with a noisy reward for approaching a goal."""
    outcome = {
        "transitions": "cost + noise AS reward, next_x, next_y, next_x = gx AND next_y = gy AS done",
        "returns": "cost + noise AS return",
    }[kind]
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"""COPY (
        WITH samples AS (
            SELECT (hash(8 * i + 1) % {side})::INT AS x, (hash(8 * i + 2) % {side})::INT AS y,
                (hash(8 * i + 3) % 4)::INT AS a, hash(8 * i + 4) % 10 = 0 AS slips,
                (hash(8 * i + 5) % 1000) / 1e5 AS noise, {side // 3} AS gx, {side // 2} AS gy
            FROM range({steps}) AS steps(i)),
        directions AS (SELECT *, [-1, 1, 0, 0][a + 1] AS dx, [0, 0, -1, 1][a + 1] AS dy FROM samples),
        transitions AS (
            SELECT *, least(greatest(x + dx * (NOT slips)::INT, 0), {side - 1}) AS next_x,
                least(greatest(y + dy * (NOT slips)::INT, 0), {side - 1}) AS next_y,
                CASE WHEN dx * (gx - x) > 0 THEN 0 WHEN dy * (gy - y) > 0 THEN -50 * (x != gx)::INT
                    ELSE -100 END AS cost
            FROM directions)
        SELECT x, y, ['left', 'right', 'down', 'up'][a + 1] AS action, {outcome} FROM transitions
    ) TO '{path}'""")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000_000)
    parser.add_argument("--side", type=int, default=1000)
    options, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as directory:
        log, rules = Path(directory, "log.parquet"), Path(directory, "log.rules")
        for kind in ("returns", "transitions"):
            write_log(log, options.steps, options.side, kind)
            seconds, megabytes = run_cli("extract", log, "-o", rules)
            print(f"{kind}: {len(rulepress.load(rules))} rules in {seconds:.0f} s")
            targets.check_maximum("peak megabytes", megabytes, 2000)
    targets.exit()


if __name__ == "__main__":
    main()
