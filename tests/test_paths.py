"""Samples are paths, so that a total over a lead time has an honest interval."""

import numpy as np
import pandas as pd
import pytest
from darts.utils.likelihood_models import GaussianLikelihood, QuantileRegression
from scipy.signal import lfilter

from tests.helpers import as_darts, panel
from tsformer_plugins.darts import InformerModel, PyraformerModel
from tsformer_plugins.sktime import PyraformerForecaster

each_memory = pytest.mark.parametrize("memory", [0, 0.8, 1])


def series(memory):
    """Series of 120 steps, and many possible totals [draw, series] of their next 10."""
    rng = np.random.default_rng(0)
    past = lfilter([1], [1, -memory], rng.normal(size=(200, 120)))
    shocks = lfilter([1], [1, -memory], rng.normal(size=(100, 200, 10)))
    futures = shocks + past[:, -1:] * float(memory) ** np.arange(1, 11)
    return list(map(pd.Series, past)), futures.sum(2)


def coverage(totals, truth):
    """Of the 80% interval of totals [sample, series]."""
    low, high = np.quantile(totals, [0.1, 0.9], axis=0)
    return np.mean((low < truth) & (truth < high))


@each_memory
def test_totals_in_sktime(memory):
    past, truth = series(memory)
    fitted = PyraformerForecaster(max_steps=0, random_state=0)
    fitted.fit(panel(dict(enumerate(past))), fh=range(1, 11))

    joint, marginal = (
        fitted.predict_proba(marginal=flag).sample(100).to_numpy().reshape(100, 200, 10).sum(2)
        for flag in (False, True)
    )

    assert coverage(joint, truth) == pytest.approx(0.8, abs=0.08)
    assert (coverage(marginal, truth) < 0.6) == (memory > 0)


@each_memory
@pytest.mark.parametrize(
    "likelihood", [QuantileRegression(), GaussianLikelihood()], ids=["q", "normal"]
)
def test_totals_in_darts(memory, likelihood):
    past, truth = series(memory)
    past = list(map(as_darts, past))
    fitted = InformerModel(96, 10, likelihood=likelihood, max_steps=0, random_state=0).fit(past)

    totals = [p.all_values().sum((0, 1)) for p in fitted.predict(10, past, num_samples=100)]

    assert coverage(np.transpose(totals), truth) == pytest.approx(0.8, abs=0.08)


def test_both_frameworks_give_one_distribution():
    y, levels = series(0.8)[0][0], [0.02, 0.5, 0.7]
    ours = PyraformerForecaster(context_length=48, random_state=0).fit(y, fh=range(1, 7))
    theirs = PyraformerModel(
        48, 6, likelihood=QuantileRegression([0.02, 0.3, 0.5, 0.7, 0.98]), random_state=0
    )

    found = theirs.fit(as_darts(y)).predict(6, predict_likelihood_parameters=True)

    np.testing.assert_allclose(
        found.values()[:, [0, 2, 3]], ours.predict_quantiles(alpha=levels), atol=1e-4
    )
