"""Bad input is refused before training, with its cause."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.helpers import FORECASTERS, MODELS, each_framework, fit, predict, wave

Y, X = wave(), wave(156, period=5).rename("price")


@each_framework
def test_infinite_values(estimator):
    broken = np.arange(156) == 140
    with pytest.raises(ValueError, match=r"'y'.*infinite.*NaN"):
        fit(estimator, Y.mask(broken[:150], np.inf))
    with pytest.raises(ValueError, match=r"'price'.*infinite"):
        fit(estimator, Y, future=X.mask(broken, -np.inf))
    fitted = fit(estimator, Y, future=X)
    with pytest.raises(ValueError, match=r"'y'.*infinite"):
        predict(fitted, y=Y.mask(broken[:150], np.inf), future=X)
    with pytest.raises(ValueError, match=r"'price'.*infinite"):
        predict(fitted, future=X.mask(np.arange(156) == 153, np.inf))


@each_framework
def test_a_target_with_no_observation(estimator):
    with pytest.raises(ValueError, match=r"'empty'.*no observation"):
        fit(estimator, pd.DataFrame({"y": Y, "empty": np.nan}))


@each_framework
@pytest.mark.parametrize("freq", ["D", "30min", "2h"])
def test_another_frequency(estimator, freq):
    with pytest.raises(ValueError, match=r"fitted on a frequency.*Resample"):
        predict(fit(estimator, Y), y=wave(freq=freq, start="2022-01-01"))


@each_framework
def test_a_missing_or_extra_column(estimator):
    y = pd.DataFrame({"a": Y, "b": Y})
    fitted = fit(estimator, y)
    for other in (y[["a"]], y.assign(c=1.0)):
        with pytest.raises(ValueError, match=r"column\(s\) \['[bc]'\]|number of components"):
            predict(fitted, y=other)


@each_framework
@pytest.mark.parametrize(
    "params",
    [
        {"channels": "independant"},
        {"d_model": 0},
        {"d_model": 10**9},
        {"dropout": 1.5},
        {"n_layers": 2.5},
        {"linear_path": "no"},
        {"max_steps": -1},
        {"precision": "half"},
        {"validation_fraction": 1},
    ],
)
def test_an_invalid_parameter(estimator, params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}=.* is not valid. Use: "):
        fit(estimator, Y, **params)


@pytest.mark.parametrize("estimators", [FORECASTERS, MODELS])
@pytest.mark.parametrize(
    ("number", "params", "message"),
    [
        (0, {"label_length": 25}, "label_length=25 is longer"),
        (0, {"stacks": 3}, "stacks=3 needs"),
        (1, {"n_children": (4, 2), "n_scales": 4}, "makes 3 levels"),
        (2, {"cell": "tlstm1", "time_encoding": "none"}, "gates on time"),
    ],
)
def test_parameters_that_contradict_each_other(estimators, number, params, message):
    with pytest.raises(ValueError, match=message):
        fit(estimators[number], Y, **params)


@each_framework
@pytest.mark.parametrize("validation_fraction", [0, 0.1])
def test_a_diverging_fit_raises(estimator, validation_fraction):
    rate = {"optimizer_kwargs": {"lr": 1e6}} if estimator in MODELS else {"learning_rate": 1e6}

    with pytest.raises(FloatingPointError, match=r"diverged.*learning rate"):
        fit(estimator, Y, validation_fraction=validation_fraction, **rate)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_under_a_memory_cap_huge_requests_are_refused_and_wide_ones_served():
    script = """
import resource
import numpy as np
import pandas as pd
import pytest
import torch
from tests.helpers import *

torch.set_num_threads(1)
fitted = [fit(estimator, wave()) for estimator in FORECASTERS + MODELS]
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30,) * 2)

century = wave(1200, "MS", "1920-01-01")
stray = pd.concat([century, century[-1:].shift(1, "s")])
sparse = pd.Series(1.0, pd.to_datetime([0, 1, 100 * 365 * 86_400], unit="s"))
requests = [lambda m=m: m.predict(10**9) for m in fitted]
for estimator in FORECASTERS + MODELS:
    requests.append(lambda e=estimator: fit(e, wave(), horizon=10**9))
    requests.append(lambda e=estimator: fit(e, wave(), context=10**9))
    requests.append(lambda e=estimator: fit(e, wave(), d_model=16_000, n_layers=60))
for forecaster, ready in zip(FORECASTERS, fitted):
    requests.append(lambda f=forecaster: f().fit(wave(), fh=[10**9]))
    requests.append(lambda f=forecaster: f().fit(stray, fh=[1]))
    requests.append(lambda f=forecaster: f().fit(sparse, fh=[1]))
    requests.append(lambda f=ready: f.predict(range(1, 10**9)))
wide = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3000)), wave(40).index)
requests.append(lambda: fit(FORECASTERS[0], wide, past=wave(40), context=32, horizon=20_000))
for request in requests:
    with pytest.raises(ValueError, match="limit|int from 1 to"):
        request()

# Within the limits, memory follows the data.
fit(FORECASTERS[2], wide, future=wave(40), context=32, max_steps=1)
labels = (wave(1500, noise=50) // 1 % 500).astype("category").rename("label")
fit(FORECASTERS[2], wave(1500), future=labels, context=400, max_steps=1)
print(len(requests))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "37\n"
