"""Both frameworks on a GPU."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from darts.utils.likelihood_models import GaussianLikelihood

from tests.helpers import (
    FH,
    as_darts,
    each_estimator,
    each_forecaster,
    each_model,
    error,
    fit,
    predict,
    small,
    wave,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

Y = wave(306)


@each_estimator
def test_a_gpu_fit_with_gaps_and_covariates_loads_on_the_cpu(estimator):
    x = wave(306, period=5).rename("x")
    y = Y[:300].mask(np.arange(300) % 17 == 3)
    fitted = fit(estimator, y, past=x.rename("p"), future=x, max_steps=60)

    loaded = pickle.loads(pickle.dumps(fitted))

    assert loaded._fitted_model().device.type == "cpu"
    assert error(predict(fitted), Y[300:]) < 0.15
    np.testing.assert_allclose(predict(loaded), predict(fitted), atol=1e-4)
    assert fitted.input_influence().sum().item() == pytest.approx(1)


@each_forecaster
def test_sktime_trains_updates_and_gives_intervals_on_the_gpu(forecaster):
    fitted = fit(forecaster, Y[:280]).update(Y[280:300])

    assert fitted._model.device.type == "cuda"
    assert error(fitted.predict_interval(FH).mean(axis=1), Y[300:]) < 0.1


@each_model
@pytest.mark.parametrize("duration", [{}, {"n_epochs": 2}])
def test_darts_trains_a_likelihood_on_the_gpu(model, duration):
    series = as_darts(Y[:300])
    fitted = small(model, likelihood=GaussianLikelihood(), **duration).fit(
        series, val_series=series
    )

    assert fitted.trainer.strategy.root_device.type == "cuda"
    assert error(fitted.predict(6, num_samples=200).mean(), Y[300:]) < 0.15


@each_forecaster
def test_threads_share_the_gpu(forecaster):
    def forecast(seed):
        return predict(fit(forecaster, Y[:300], max_steps=60, random_state=seed))

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(forecast, [1, 2, 1, 2]))

    np.testing.assert_allclose(together, [forecast(1), forecast(2)] * 2, atol=1e-3)
