"""Every way into a darts forecast meets in the core's roll-out."""

import numpy as np
import pandas as pd
import pytest
from darts.explainability import ShapExplainer
from darts.utils.data import SequentialTorchInferenceDataset
from darts.utils.data.torch_datasets.utils import _batch_collate_fn_predict
from darts.utils.likelihood_models import QuantileRegression

from tests.helpers import as_darts, small, wave
from tsformer_plugins._core.data.columns import Columns
from tsformer_plugins._core.model.fitted import Calibration
from tsformer_plugins.darts import PyraformerModel

Y = as_darts(pd.concat({"a": wave(), "b": 100 * wave(period=8)}, axis=1))
PAST, FUTURE = (as_darts(wave(200, period=n).rename(name)) for n, name in ((5, "p"), (7, "f")))
LENGTHS = {"input_chunk_length": 24, "output_chunk_length": 6}


class Custom(SequentialTorchInferenceDataset):
    """To the model, a dataset whose samples could be anything."""


@pytest.fixture(scope="module")
def fitted():
    return small(PyraformerModel).fit(Y, PAST, FUTURE)


@pytest.mark.parametrize("kind", [SequentialTorchInferenceDataset, Custom])
@pytest.mark.parametrize("n", [4, 15])
def test_a_dataset_forecasts_like_predict(fitted, kind, n):
    [found] = fitted.predict_from_dataset(n, kind(Y, PAST, FUTURE, n=n, **LENGTHS))

    # A custom sample is all that is known of its series.
    assert found == fitted.predict(n, Y[-24:] if kind is Custom else Y, PAST, FUTURE)


@pytest.mark.parametrize("kind", [SequentialTorchInferenceDataset, Custom])
def test_a_datasets_components_and_static_covariates_are_matched_by_name(kind):
    y = Y.with_static_covariates(pd.DataFrame({"size": [1.0, 2.0], "age": [30.0, 10.0]}))
    model = small(PyraformerModel).fit(y)
    swapped = y[["b", "a"]]
    swapped = swapped.with_static_covariates(swapped.static_covariates[["age", "size"]])

    found = model.predict_from_dataset(6, kind([swapped, y], n=6, **LENGTHS))

    expected = model.predict(6, y[-24:] if kind is Custom else y)
    for forecast in found:
        np.testing.assert_allclose(forecast[["a", "b"]].values(), expected.values(), 1e-6)


def named(series, *names):
    return series.with_columns_renamed(list(series.components), list(names))


@pytest.mark.parametrize("kind", ["past_covariates", "future_covariates"])
def test_covariates_are_matched_by_name_or_all_by_position(kind):
    both, encoders = PAST.stack(FUTURE), {"cyclic": {kind.split("_")[0]: ["hour"]}}
    model = small(PyraformerModel, add_encoders=encoders).fit(Y, **{kind: both})

    for same in (both[["f", "p"]], named(both, "u", "v")):
        assert model.predict(6, **{kind: same}) == model.predict(6)
    for names in (["f", "x"], ["x", "f"]):
        with pytest.raises(ValueError, match=rf"{kind} has \['x'\] in place of \['p'\]"):
            model.predict(6, **{kind: named(both, *names)})
    with pytest.raises(ValueError, match="in place of"):
        model.fit(Y, **{kind: named(both, "f", "x")})


def test_a_custom_datasets_swapped_covariates_are_refused():
    both = PAST.stack(FUTURE)
    model = small(PyraformerModel).fit(Y, both)

    with pytest.raises(ValueError, match="read by position"):
        model.predict_from_dataset(6, Custom(Y, both[["f", "p"]], n=6, **LENGTHS))


def test_a_renamed_target_is_refused_only_if_another_has_moved(fitted):
    assert fitted.predict(6, named(Y, "x", "b")) == named(fitted.predict(6), "x", "b")
    with pytest.raises(ValueError, match=r"series has \['x'\] in place of \['a'\]"):
        fitted.predict(6, named(Y, "b", "x"))


def test_series_times_samples_count_towards_the_size_limit(fitted):
    many = {"series": [Y] * 1000, "past_covariates": [PAST] * 1000}

    with pytest.raises(ValueError, match=r"200,000,000 column.*samples"):
        fitted.predict(6, **many, num_samples=100_000, mc_dropout=True)


@pytest.mark.parametrize("likelihood", [None, QuantileRegression([0.1, 0.5, 0.9])])
def test_shap_values_add_up_to_the_forecast(likelihood):
    y = Y["a"][:40].with_static_covariates(pd.DataFrame({"size": [1.0]}))
    model = small(PyraformerModel, 4, 2, likelihood=likelihood).fit(y, PAST, FUTURE)
    forecast = model.predict(2, predict_likelihood_parameters=bool(likelihood))
    component = forecast.components[0]

    explained = ShapExplainer(model, background_num_samples=10).explain(y[-6:], PAST, FUTURE)

    shap = explained.get_shap_explanation_object(2, component)
    total = shap.base_values[-1] + shap.values[-1].sum()
    assert total == pytest.approx(forecast[component].values()[1], rel=1e-4)


def test_a_window_without_a_schema_follows_the_training_data(fitted):
    expected = fitted.predict(6, Y[-24:], PAST, FUTURE).values()
    batch = _batch_collate_fn_predict([Custom(Y, PAST, FUTURE, n=6, **LENGTHS)[0]])

    found, _, _ = fitted.model.eval().predict_step(
        batch.replace(series_schema=None, pred_time=None), 0
    )

    np.testing.assert_allclose(found[0, 0].detach(), expected, rtol=1e-6)


def test_roll_size_feeds_back_that_many_steps():
    # The daily profile is sized by observed values alone, so appended forecasts would move it.
    fitted = small(PyraformerModel, time_encoding="none").fit(Y, PAST, FUTURE)
    series = Y
    for kept in (2, 2, 2, 1, 6):
        series = series.append(fitted.predict(6, series)[:kept])

    found = fitted.predict(13, roll_size=2)

    np.testing.assert_allclose(found.values(), series[len(Y) :].values(), rtol=1e-6)


@pytest.mark.parametrize("duration", [{}, {"n_epochs": 1}])
def test_the_fitted_core_is_whole_and_survives_its_state_dict(duration, tmp_path):
    first, second = small(PyraformerModel, **duration).fit(Y, PAST, FUTURE), small(PyraformerModel)
    first.save(tmp_path / "model.pt")

    second.load_weights(str(tmp_path / "model.pt"))

    core = second.model.core
    assert core.columns == Columns(("a", "b"), ("p",), ("f",))
    assert core.calibration == first.model.core.calibration != Calibration()
    assert second.training_history().equals(first.training_history())


def test_forecasts_that_start_together_each_keep_their_own_labels():
    fitted = small(PyraformerModel, max_steps=0).fit(Y)
    first = Y.with_static_covariates(pd.Series({"area": 3.0})).with_metadata({"shop": "north"})
    renamed = as_darts(Y.to_dataframe().rename_axis("hour").add_prefix("new_"))

    one, other, earlier = fitted.predict(3, [first, renamed, Y[:-1]])

    assert one.time_index.equals(pd.date_range(Y.end_time(), periods=4, freq="h")[1:])
    assert (one.metadata, one.static_covariates["area"].iloc[0]) == ({"shop": "north"}, 3)
    assert (other.time_index.name, list(other.components)) == ("hour", ["new_a", "new_b"])
    assert (other.metadata, earlier.start_time()) == (None, Y.end_time())


def test_series_that_end_together_keep_their_own_unit_of_time():
    model, y = small(PyraformerModel).fit(as_darts(wave())), wave()
    alike = [as_darts(y.set_axis(y.index.as_unit(unit))) for unit in ("s", "ns")]

    forecasts = model.predict(2, alike)

    assert [one.time_index.unit for one in forecasts] == ["s", "ns"]
    assert {one.start_time() for one in forecasts} == {y.index[-1] + y.index.freq}
