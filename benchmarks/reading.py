"""Time reading a million-state table, against DuckDB fetching the same file into NumPy."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import duckdb
from measure import Targets, measure_time

import rulepress

FEATURE_COLUMNS = "i // 10000 AS x, i // 100 % 100 AS y, i % 100 AS z"
VALUE_COLUMNS = ", ".join(f"random() AS q_{action}" for action in ("up", "down", "left", "right"))
KEY_COLUMN = "format('({}, {}, {})', i // 10000, i // 100 % 100, i % 100) AS state"
LAYOUTS = {
    "numeric features": f"{FEATURE_COLUMNS}, {VALUE_COLUMNS}",
    "allowed actions": f"{FEATURE_COLUMNS}, ['up', 'down', 'left', 'right'][i % 4 + 1] AS action",
    "tuple keys": f"{KEY_COLUMN}, {VALUE_COLUMNS}",
}


def fetch_with_duckdb(path):
    with duckdb.connect() as connection:
        return connection.execute(f"FROM '{path}'").fetchnumpy()


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as directory:
        for layout, extension in product(LAYOUTS, ("csv", "parquet")):
            path = Path(directory, f"q.{extension}")
            query = f"SELECT {LAYOUTS[layout]} FROM range(1000000) t(i) ORDER BY hash(i)"
            duckdb.execute(f"COPY ({query}) TO '{path}'")
            _, duckdb_seconds = measure_time(partial(fetch_with_duckdb, path), 7)
            table, rulepress_seconds = measure_time(partial(rulepress.read, path), 7)
            assert (len(table), len(table.features), len(table.actions)) == (1_000_000, 3, 4)
            name = f"{layout}, {extension}"
            targets.check_maximum(
                f"{name}: {rulepress_seconds:.3f} s against {duckdb_seconds:.3f} s, ratio",
                rulepress_seconds / duckdb_seconds,
                2,
            )
    targets.exit()


if __name__ == "__main__":
    main()
