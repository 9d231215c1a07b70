"""Fits share GPUs by fixed rules. The GPUs are only names, and the processes stand-ins."""

import time
from collections import Counter
from dataclasses import replace
from functools import partial
from threading import Lock

import pytest
from distributed import LocalCluster

from sensemble import SensembleError, recipes
from sensemble.platform.execution import cluster_gpus, process_pool
from sensemble.platform.execution.local_workers import LocalWorkers
from sensemble.search.recipe_objective import RecipeObjective
from sensemble.search.study import Study
from sensemble.trainers.fit import fit
from sensemble.trainers.runtime.hardware import GpuMemoryError, Hardware
from sensemble.trainers.runtime.machine import Machine, ResourceEstimate
from tests.helpers import TINY, Notes
from tests.trainers.fitting import recipe_with

GB = 10**9
SMALL_FIT = ResourceEstimate(GB, False, gpu_memory=2 * GB)
LARGE_FIT = ResourceEstimate(GB, False, gpu_memory=12 * GB)
ON_GPU = Hardware("cuda", 1)


def machine(gpus=1, gpu_memory=80, cores=16, memory=128):
    return Machine(cores, memory * GB, tuple(map(str, range(gpus))), True, gpu_memory * GB)


@pytest.mark.parametrize(
    ("where", "estimate", "requested", "slots"),
    [
        (machine(), SMALL_FIT, None, 5),
        (machine(gpus=2), SMALL_FIT, None, 10),
        (machine(gpus=2), LARGE_FIT, None, 2),
        (machine(gpus=8), SMALL_FIT, None, 16),
        (machine(cores=1), SMALL_FIT, None, 1),
        (machine(memory=12), SMALL_FIT, None, 2),
        (machine(gpu_memory=8), SMALL_FIT, None, 3),
        (machine(gpu_memory=8), replace(SMALL_FIT, data_bytes=GB), None, 2),
        (machine(gpu_memory=1), SMALL_FIT, None, 1),
        (machine(), LARGE_FIT, 3, 3),
        (machine(gpus=2), SMALL_FIT, 1, 1),
    ],
)
def test_small_fits_share_a_gpu_as_its_memory_and_the_cores_allow(
    where, estimate, requested, slots
):
    assert LocalWorkers(requested, where).slots_for(estimate, ON_GPU) == slots


@pytest.mark.parametrize(("batch_size", "trials"), [(16, 9), (10**6, 1)])
def test_a_study_has_only_as_many_trials_in_flight_as_its_fits_need(ws, data, batch_size, trials):
    settings = {"recipe": TINY | {"batch_size": batch_size}, "space": {"seed": [1, 2]}}
    study = Study.load(recipes.Document("seeds", settings), {}, {})
    objective = RecipeObjective(ws.experiment(), study, LocalWorkers(machine=machine()), Notes())
    assert objective.schedule.in_flight == trials


def test_the_estimate_counts_the_data_that_stays_on_the_gpu(data):
    stored = data.clips.frames("X").nbytes + data.test.frames("X").nbytes
    assert ResourceEstimate.of(recipe_with({}), data).data_bytes == stored


@pytest.fixture
def stand_in(monkeypatch):
    """Notes who is on each GPU whenever a fit begins, and holds it for a moment."""

    class Process:
        running, seen, lock = [], [], Lock()

        def __init__(self, gpu):
            self.gpu = gpu

        def fit(self, job, data, callbacks):
            with self.lock:
                self.running.append(entry := (self.gpu, job))
                self.seen.append(company := [job for gpu, job in self.running if gpu == self.gpu])
            time.sleep(0.3)
            with self.lock:
                self.running.remove(entry)
            return self.result(job, data, callbacks, company)

        def result(self, job, data, callbacks, company):
            return self.gpu

        start = close = kill = lambda self: None

    monkeypatch.setattr(process_pool, "WorkerProcess", Process)
    return Process


def test_small_fits_spread_over_the_gpus_and_a_large_one_has_its_own(stand_in):
    workers = LocalWorkers(machine=machine(gpus=2))

    def run(name):
        with workers.slot(LARGE_FIT if name == "large" else SMALL_FIT, ON_GPU) as runner:
            return runner(name, None, None)

    assert Counter(workers.run_parallel([partial(run, "small")] * 6)) == {"0": 3, "1": 3}
    workers.run_parallel(partial(run, name) for name in (["small"] * 12 + ["large"]) * 2)
    assert max(map(len, stand_in.seen)) == 5
    assert [company for company in stand_in.seen if "large" in company] == [["large"]] * 2


@pytest.mark.parametrize("room", [2, 1, 0])
def test_running_out_of_memory_tries_again_with_fewer_at_once(
    ws, data, stand_in, monkeypatch, room
):
    def result(self, job, data, callbacks, company):
        if len(company) > room:
            raise GpuMemoryError("The GPU ran out of memory.")
        with self.lock:
            return fit(replace(job, hardware=Hardware("cpu", 1)), data, callbacks)

    stand_in.result, ws.progress = result, Notes()
    monkeypatch.setattr(Machine, "detect", machine)
    if room:
        assert ws.train(TINY, seeds=2).status == "complete"
    else:
        with pytest.raises(SensembleError, match="ran out of memory"):
            ws.train(TINY, seeds=2)
        assert [run.status for run in ws.experiment().runs()] == ["failed"]
    limits = {line.split("again with ")[1][0] for line in ws.progress.lines if "again" in line}
    assert limits == ({"2"} if room == 2 else {"2", "1"})


def test_dask_workers_on_one_machine_claim_different_gpus(tmp_path):
    def claim(wanted):
        return cluster_gpus.claim("abcd", wanted, tmp_path)

    held = [claim(1), claim(2), claim(1), claim(1), claim(9)]
    assert ["".join(sorted(locks)) for locks in held] == ["a", "bc", "d", "a", "abcd"]
    held[2]["d"].release()  # as when its worker ends
    assert list(claim(1)) == ["d"]


def test_a_cluster_shares_each_workers_own_gpu(ws, data, stand_in, monkeypatch, tmp_path):
    """Two real Dask workers offer `GPU=1` each, and both see the same two."""

    def result(self, job, data, callbacks, company):
        with self.lock:
            gpus.append(self.gpu)
            return fit(replace(job, hardware=Hardware("cpu", 1)), data, callbacks)

    stand_in.result, gpus, ws.progress = result, [], Notes()
    monkeypatch.setattr(Machine, "detect", lambda: machine(gpus=2, cores=1))
    monkeypatch.setattr(cluster_gpus, "visible_gpus", lambda: {"first": "0", "second": "1"})
    with LocalCluster(
        n_workers=2,
        threads_per_worker=3,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        resources={"GPU": 1},
        local_directory=tmp_path,
    ) as dask:
        assert ws.train(TINY, seeds=2, cluster=dask.scheduler_address).status == "complete"
    assert "6 fits at once" in ws.progress.lines[0]
    assert set(gpus) == {"0", "1"}
    assert max(map(len, stand_in.seen)) > 1
