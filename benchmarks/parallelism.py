"""Time jobs on one core, on two cores, and on a local Dask cluster of two workers."""

import tempfile
from contextlib import chdir

from distributed import LocalCluster
from measure import Targets, measure_time
from workloads import Inputs

import rulepress
from rulepress import soar


def create_jobs(inputs):
    table, car_rules = rulepress.read(inputs.table), rulepress.load(inputs.car_rules)
    mining_options = {"keep": "all", "max_conditions": 3, "comparisons": True, "min_support": 0.1}
    levels, store = inputs.levels, inputs.store
    noisy_table, teacher = rulepress.read(inputs.noisy_table), inputs.teacher
    return {
        "a list for a noisy table": lambda **workers: rulepress.extract(noisy_table, **workers),
        "distilling": lambda **workers: (
            rulepress.distill(teacher, "MountainCar-v0", **workers).rules
        ),
        "a list at default effort": lambda **workers: rulepress.extract(table, **workers),
        "a list at effort 5, 4 restarts": lambda **workers: rulepress.extract(
            table, effort=5, restarts=4, **workers
        ),
        "mining": lambda **workers: len(
            rulepress.extract(table, "associations", **mining_options, **workers)
        ),
        "500 episodes": lambda **workers: rulepress.evaluate(
            car_rules, "MountainCar-v0", episodes=500, **workers
        ),
        "5,000 episodes": lambda **workers: rulepress.evaluate(
            car_rules, "MountainCar-v0", episodes=5000, **workers
        ),
        "100 Sokoban levels": lambda **workers: soar.solve(
            levels, store=store, frozen=True, **workers
        ),
    }


def main():
    mismatch_count = 0
    cluster_options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    print("| job | `--jobs 1` | `--jobs 2` | two Dask workers |\n|---|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as directory,
        chdir(directory),
        LocalCluster(n_workers=2, threads_per_worker=1, **cluster_options) as cluster,
    ):
        for name, job in create_jobs(Inputs(directory, 5, 0)).items():
            configurations = {"jobs": 1}, {"jobs": 2}, {"scheduler": cluster.scheduler_address}
            results, seconds = zip(
                *(measure_time(lambda j=job, p=p: j(**p), 2) for p in configurations), strict=True
            )
            mismatch_count += any(result != results[0] for result in results)
            print(
                f"| {name} | {' | '.join(f'{duration:.2f}' for duration in seconds)} |", flush=True
            )
    targets = Targets()
    targets.check_maximum(
        "jobs whose result depends on the worker configuration", mismatch_count, 0
    )
    targets.exit()


if __name__ == "__main__":
    main()
