"""Several processes, all on this machine."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from dask.distributed import Client, LocalCluster
from joblib import Parallel, delayed
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import ExpandingWindowSplitter

from tests.helpers import FH, FORECASTERS, error, small, wave

RANK_SCRIPT = """
import sys
import torch
from torch import distributed
from tests.helpers import FORECASTERS, MODELS, fit, predict, wave

if __name__ == "__main__":
    framework, folder = sys.argv[1:]
    two = {"pl_trainer_kwargs": {"strategy": "ddp", "devices": 2, "accelerator": "cpu"}}
    results = []
    for estimator in FORECASTERS if framework == "sktime" else MODELS:
        options = {"random_state": None} if framework == "sktime" else two
        steps = 250 if "LSTM" in estimator.__name__ else 12  # the quickest also has to learn
        fitted = fit(estimator, wave(), linear_path=False, d_model=16, max_steps=steps, **options)
        weights = torch.nn.utils.parameters_to_vector(fitted._fitted_model().parameters())
        results.append((weights, torch.tensor(predict(fitted)), torch.get_num_threads()))
    assert distributed.get_world_size() == 2
    torch.save(results, f"{folder}/rank{distributed.get_rank()}.pt")
"""


@pytest.fixture(autouse=True)
def workers_choose_their_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")


@pytest.mark.parametrize("framework", ["sktime", "darts"])
def test_two_ranks_end_with_the_same_weights_and_a_sound_forecast(framework, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(RANK_SCRIPT)
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launcher = [*torchrun, "--nproc-per-node=2"] if framework == "sktime" else []
    loopback = {"PYTHONPATH": os.getcwd(), "GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}

    command = [sys.executable, *launcher, script, framework, tmp_path]
    subprocess.run(command, env=os.environ | loopback, check=True, timeout=300)

    for first, second in zip(*(torch.load(tmp_path / f"rank{r}.pt") for r in (0, 1)), strict=True):
        assert torch.equal(first[0], second[0])
        assert first[2] + second[2] <= max(os.cpu_count(), 2)
    assert error(first[1], wave(156)[150:]) < 0.2


def search(forecaster, **backend):
    cv = ExpandingWindowSplitter(FH, initial_window=130, step_length=12)
    found = ForecastingGridSearchCV(
        small(forecaster), cv, {"context_length": [1, 6, 24]}, **backend
    )
    return found.fit(wave()).cv_results_.filter(like="mean_test"), found.best_params_


def assert_a_search_matches_the_serial_one(forecaster, **backend):
    (serial, serial_best), (scores, best) = search(forecaster), search(forecaster, **backend)
    pd.testing.assert_frame_equal(scores, serial, rtol=1e-3)
    assert best == serial_best


def threads_after_a_fit():
    small(FORECASTERS[0]).fit(wave())
    return torch.get_num_threads()


def test_a_search_in_two_worker_processes():
    loky = {"backend": "loky", "backend_params": {"n_jobs": 2}}
    assert_a_search_matches_the_serial_one(FORECASTERS[0], **loky)
    assert np.sum(Parallel(2)([delayed(threads_after_a_fit)()] * 2)) <= max(os.cpu_count(), 2)


def test_a_search_on_a_local_dask_cluster():
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        assert_a_search_matches_the_serial_one(FORECASTERS[1], backend="dask")
        assert set(client.run(threads_after_a_fit).values()) == {1}
