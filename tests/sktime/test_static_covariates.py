"""Columns of X that have one value for each series."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from tests.helpers import small
from tsformer_plugins.sktime import Time2VecLSTMForecaster

STATIC = ("kind", "size")


def stores(kinds, sizes, first=0, n=40):
    """Noise around 100. The last two days of every ten bring 5 for each unit of size in a mall,
    and cost as much in a street."""
    rng, ys, Xs = np.random.default_rng(first), {}, {}
    for number, (kind, size) in enumerate(zip(kinds, sizes, strict=True), first):
        swing = (5 if kind == "mall" else -5) * size * (np.arange(n) % 10 >= 8)
        ys[number] = pd.DataFrame({"y": 100 + swing + rng.normal(size=n)})
        Xs[number] = pd.DataFrame({"kind": kind, "size": size}, range(n))
    return pd.concat(ys), pd.concat(Xs)


def forecaster(**params):
    return small(
        Time2VecLSTMForecaster, 4, 2, **{"static_covariates": STATIC, "max_steps": 0} | params
    )


@pytest.fixture(scope="module")
def trained():
    y, X = stores(["mall", "street"] * 8, [1, 1, 3, 3] * 4)
    settings = {"time_encoding": "time2vec", "scaling": "global", "linear_path": False}
    return forecaster(max_steps=200, d_model=16, n_layers=1, device="cpu", **settings).fit(y, X)


def test_a_new_series_is_forecast_by_the_values_that_it_brings(trained):
    # These have not yet had a swing to show.
    y, X = stores(["street", "mall", "mall"], [3, 3, 1], first=100, n=8)

    updated = copy.deepcopy(trained).update(y, X, update_params=False)
    loaded = pickle.loads(pickle.dumps(updated))

    np.testing.assert_allclose(loaded.predict([1]).loc[100:, "y"], [85, 115, 105], atol=4)
    table = loaded.explain([1]).loc[100:]
    assert list(table) == ["base", *STATIC]
    assert table["kind"].iloc[0] < -5 < 5 < table["kind"].iloc[1]


def test_a_new_series_may_lack_them_or_have_an_unseen_category(trained):
    y, X = stores(["airport"], [1], first=100)

    lacking = copy.deepcopy(trained).update(y, update_params=False)
    with pytest.warns(UserWarning, match=r"'kind'.*\['airport'\]"):
        unseen = copy.deepcopy(lacking).update(y, X, update_params=False)

    assert lacking.predict([1]).notna().all(axis=None)
    np.testing.assert_array_equal(unseen._history.static_values[:, -1], [0, 1])


def test_they_may_be_given_in_one_row_and_again_beside_known_covariates():
    y, X = stores(["mall", "street"], [1, 3], n=42)
    X["price"] = np.random.default_rng(0).random(len(X))
    time = X.index.get_level_values(1)
    once = X[time < 40].copy()
    once.loc[time[time < 40] != 5, list(STATIC)] = np.nan

    whole, sparse = (
        forecaster(d_model=8, max_steps=3).fit(y[time < 40], given) for given in (X, once)
    )

    future = X[time >= 40]
    pd.testing.assert_frame_equal(sparse.predict([1, 2], future[["price"]]), whole.predict([1, 2]))
    pd.testing.assert_frame_equal(sparse.predict([1, 2], future), whole.predict([1, 2]))


def test_a_pretrained_forecaster_reads_those_of_its_new_series():
    y, X = stores(["mall", "street"], [1, 3])

    fitted = forecaster().pretrain(y, X).fit(y.loc[1], X.loc[1])

    np.testing.assert_array_equal(fitted._history.static_values, [[2], [3]])
    with pytest.raises(ValueError, match=r"X is missing.*'kind', 'size'"):
        fitted.fit(y.loc[1])


@pytest.mark.parametrize(("name", "value"), [("kind", "mall"), ("size", 4)])
def test_a_column_that_varies_is_refused_at_fit_and_later(name, value):
    y, X = stores(["mall", "street"], [1, 3])
    fitted = forecaster().fit(y, X)
    X.loc[(1, 39), name] = value

    message = f"'{name}' of X is in static_covariates.* of series 1 "
    with pytest.raises(ValueError, match=message):
        forecaster().fit(y, X)
    with pytest.raises(ValueError, match=message):
        fitted.update(y[-1:], X[-1:])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"static_covariates": ["area"]}, r"static_covariates names \['area'\]"),
        ({"static_covariates": "kind"}, "static_covariates='kind' is not valid"),
        ({"past_covariates": ["size"]}, r"both name \['size'\]"),
    ],
)
def test_names_that_do_not_fit_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        forecaster(**params).fit(*stores(["mall", "street"], [1, 3]))
