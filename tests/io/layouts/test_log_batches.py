"""A log that is read in batches gives the table that it gives whole."""

import numpy as np
import polars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulepress
from rulepress.io.formats import delimited, parquet


def get_entries(table):
    return {
        (*table.states.get_row(index).values(), action): (table.q[index, a], table.visits[index, a])
        for index in range(len(table))
        for a, action in enumerate(table.actions)
        if table.visits[index, a]
    }


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_batches_give_the_whole_table(tmp_path, monkeypatch, seed, has_keys, with_returns):
    random, path = np.random.default_rng(seed), tmp_path / "log.parquet"

    def create_states(prefix):
        # Later batches bring states, and an action, that earlier ones lack.
        x, word = random.integers(1 + np.arange(400) // 30), random.choice(["b", "a", "c"], 400)
        if has_keys:
            return {f"{prefix}state": [f"({a}, {b})" for a, b in zip(x, x % 3, strict=True)]}
        return {f"{prefix}x": -x, f"{prefix}word": word}

    columns = create_states("") | {"action": 3 - random.integers(1 + np.arange(400) // 150)}
    outcomes = {
        "reward": random.normal(size=400),
        **create_states("next_"),
        "done": random.random(400) < 0.2,
    }
    polars.DataFrame(
        columns | ({"return": outcomes["reward"]} if with_returns else outcomes)
    ).write_parquet(path)
    unbatched = rulepress.read(path)
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "BATCH_CELLS", 500)
        batched = rulepress.read(path)
    assert (batched.actions, batched.layout) == (unbatched.actions, unbatched.layout)
    assert get_entries(batched) == {
        key: pytest.approx(pair) for key, pair in get_entries(unbatched).items()
    }


def test_an_error_in_a_late_batch_names_its_row(tmp_path, monkeypatch):
    rows = {"x": range(3000), "action": [0] * 3000, "return": [1.0] * 2500 + [None] * 500}
    polars.DataFrame(rows).write_parquet(tmp_path / "log.parquet")
    monkeypatch.setattr(parquet, "BATCH_CELLS", 900)
    with pytest.raises(rulepress.InputError, match="row 2501, column 'return'"):
        rulepress.read(tmp_path / "log.parquet")


@pytest.fixture(params=["whole", "batches", "duckdb batches"])
def read_log(request, monkeypatch, write):
    """Read runs of 300 steps, each given as the spelling of its state and its cycle of returns."""
    if request.param != "whole":
        monkeypatch.setattr(delimited, "BATCH_BYTES", 1500)
    if request.param == "duckdb batches":
        monkeypatch.setattr(delimited, "MIN_DUCKDB_BYTES", 0)

    def read(*runs):
        rows = (f"{x},go,{cycle[step % len(cycle)]}\n" for x, *cycle in runs for step in range(300))
        entries = get_entries(rulepress.read(write("version,action,return\n" + "".join(rows))))
        return {state: value for (state, _), (value, _) in entries.items()}

    return read


@pytest.mark.parametrize(
    "codes", [("011", "12", "11"), ("11", "011"), ("011", "beta"), ("1.1", "1.9", "1.10")]
)
def test_codes_stay_distinct(read_log, codes):
    assert read_log(*zip(codes, (1, 2, 3), strict=False)) == dict(
        zip(codes, (1, 2, 3), strict=False)
    )


def test_two_spellings_of_a_measurement_are_one_value(read_log):
    assert read_log(("0.5", 1), ("0.25", 2), ("0.50", 1)) == {0.5: 1, 0.25: 2}
    assert read_log(("0.5", 1, 3), ("-0.25", 3), ("0.50", 1, 3)) == {0.5: 2, -0.25: 3}
    assert read_log(("0.50", 1, 3), ("0.25", 3)) == {0.5: 2, 0.25: 3}


def test_spellings_that_noise_cannot_separate_are_refused(read_log):
    with pytest.raises(rulepress.InputError, match=r"'version', 1\.1 and 1\.10 could be one value"):
        read_log(("1.1", 1, 2), ("1.9", 0), ("1.10", 3, 4))
