"""Work distributed over processes, or over a Dask cluster on loopback, gives the same results."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from distributed import LocalCluster
from user_environments import PointClassificationEnv, classify_point

import rulepress
from rulepress._utils import jobs
from rulepress.rules.loader import parse_rules

CARTPOLE_RULES = parse_rules(
    "rulepress 1\nfeature angle: float\nif angle > 0 then right\nelse left\n"
)
RANDOM = np.random.default_rng(0)
TABLE = rulepress.Table.from_q(RANDOM.random((4, 4, 4, 4, 4, 4, 3)))


def compute_results(**workers):
    mining_options = {"keep": "all", "max_conditions": 5, "min_support": 2, "comparisons": True}
    return [
        str(
            rulepress.extract(
                TABLE.q[:400].reshape(10, 8, 5, 3), exact=True, restarts=3, effort="low", **workers
            )
        ),
        rulepress.extract(
            TABLE, "associations", **mining_options | {"max_conditions": 3}, **workers
        ).rules[:],
        rulepress.evaluate(CARTPOLE_RULES, "CartPole-v1", episodes=600, **workers),
    ]


@pytest.fixture(scope="module")
def sequential_results():
    return compute_results(jobs=1)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local_cluster:
        yield local_cluster


def test_results_do_not_depend_on_the_job_count(sequential_results):
    assert compute_results(jobs=3) == compute_results() == sequential_results
    distilled = [
        rulepress.distill(classify_point, PointClassificationEnv, effort=0.01, max_rules=2, jobs=n)
        for n in (1, 2)
    ]
    assert distilled[0].rules == distilled[1].rules


def test_jobs_run_in_other_processes():
    with jobs.configure_workers(2):
        assert os.getpid() not in jobs.distribute_tasks(lambda _: os.getpid(), range(4))


def test_a_cluster_does_not_change_a_search_on_compiled_episodes(cluster):
    def distill_car(**workers):
        options = {"effort": 0.01, "episodes": 20, "max_rules": 2} | workers
        return rulepress.distill(lambda state: 2 * int(state[1] > 0), "MountainCar-v0", **options)

    assert distill_car(scheduler=cluster.scheduler_address).rules == distill_car(jobs=1).rules


def test_a_cluster_gives_the_same_results(sequential_results, cluster):
    with cluster.get_client() as client:
        initial_task_count = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        assert compute_results(scheduler=cluster.scheduler_address) == sequential_results
        tasks = (
            client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
            - initial_task_count
        )
    assert tasks >= 3 + 4 + 3  # restarts, partitions of the branches, and batches of episodes


def test_tasks_of_a_killed_worker_are_retried(cluster):
    expected, killed = rulepress.evaluate(CARTPOLE_RULES, "CartPole-v1", episodes=3000), []
    with cluster.get_client() as client:
        pids = client.run(os.getpid)

        def kill_a_busy_worker():
            for _ in range(2000):
                if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                    os.kill(pids[busy[0]], signal.SIGKILL)
                    return killed.append(busy[0])
                time.sleep(0.005)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        evaluation = rulepress.evaluate(
            CARTPOLE_RULES, "CartPole-v1", episodes=3000, scheduler=cluster.scheduler_address
        )
        killer.join()
    assert killed
    assert evaluation == expected


def test_an_input_error_propagates_from_a_worker(cluster):
    def decoder(observation):
        return {"angle": 1 // int(abs(observation[2]) < 0.1)}

    for workers in ({"jobs": 2}, {"scheduler": cluster.scheduler_address}):
        with pytest.raises(rulepress.InputError, match="the decoder raised ZeroDivisionError"):
            rulepress.evaluate(CARTPOLE_RULES, "CartPole-v1", decoder=decoder, **workers)


def test_an_unreachable_or_empty_scheduler_is_reported(cli, taxi, monkeypatch):
    monkeypatch.setattr(jobs, "SCHEDULER_TIMEOUT_SECONDS", 0.5)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        address = empty.scheduler_address
        assert "has no workers" in cli("extract", taxi, "--scheduler", address).err
    result = cli("extract", taxi, "--scheduler", address)
    assert result.code == 2
    assert "no Dask scheduler answers" in result.err
