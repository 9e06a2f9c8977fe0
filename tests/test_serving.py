"""An exported file forecasts as `predict` does, when it is fed by its metadata alone."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from darts.utils.likelihood_models import QuantileRegression
from darts.utils.onnx.inference import OnnxModelSpec, prepare_onnx_inputs

from tests.helpers import as_darts, panel, small, wave
from tsformer_plugins import _extras
from tsformer_plugins._core.data.frequency import Stamps, find_clock
from tsformer_plugins._core.data.task import Task
from tsformer_plugins._core.serving import operators
from tsformer_plugins._core.serving.timetable import Timeline, stamps_for
from tsformer_plugins.darts import PyraformerModel, Time2VecLSTMModel
from tsformer_plugins.sktime import InformerForecaster, PyraformerForecaster, Time2VecLSTMForecaster

LEVELS = [0.003, 0.25, 0.9]
SCRATCH = {"d_model": 8, "patch_length": 2, "max_steps": 2}


class Served:
    def __init__(self, fitted, folder, **options):
        self.path = folder / "model.onnx"
        fitted.to_onnx(self.path, quantiles=LEVELS, **options)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.path, settings)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.about = {key: json.loads(value) for key, value in metadata.items()}

    def inputs(self, y, X=None):
        """Of one series. X runs on for the horizon."""
        given = {"past_target": pd.DataFrame(y).to_numpy(float), "cutoff": as_cutoff(y.index)[-1]}
        for name in self.about["columns"].keys() - given.keys():
            table = X[self.about["columns"][name]].copy()
            for column in table.columns.intersection(self.about["categories"]):
                codes = pd.Index(self.about["categories"][column]).get_indexer(table[column])
                table[column] = np.where(table[column].isna(), np.nan, codes)
            rows = {"future_covariates": slice(len(y), None), "static_covariates": slice(1)}
            given[name] = table.to_numpy(float)[rows.get(name, slice(len(y)))]
        return given

    def __call__(self, *series):
        """The point, then the quantiles: [series * step * target, 1 + level]."""
        given = {name: np.stack([one[name] for one in series]) for name in series[0]}
        return np.concatenate(self.session.run(None, given), 3).reshape(-1, 1 + len(LEVELS))


def as_cutoff(index):
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return index.as_unit("us").asi8 if isinstance(index, pd.DatetimeIndex) else index.to_numpy()


def expected(forecaster, X=None):
    fh = range(1, forecaster.get_fitted_params()["horizon"] + 1)
    point, quantiles = forecaster.predict(fh, X), forecaster.predict_quantiles(fh, X, LEVELS)
    return np.c_[point.to_numpy().ravel(), quantiles.to_numpy().reshape(-1, len(LEVELS))]


def assert_matches(found, wanted, scale=1.0):
    assert np.isfinite(wanted).all()
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4 * scale)


def shaken(fitted):
    """A short fit leaves some weights at 0, behind which a wrong graph would hide."""
    generator, model = torch.Generator().manual_seed(0), fitted._fitted_model()
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.03 * torch.randn(weights.shape, generator=generator)
    return fitted


def shop(seed, n=400, horizon=6, **index):
    """Sales with gaps and an outlier, and covariates of each kind."""
    rng, y = np.random.default_rng(seed), wave(n + horizon, period=24, seed=seed, **index)
    X = pd.DataFrame({"visits": rng.normal(size=len(y)), "price": rng.random(len(y)) + 1}, y.index)
    X["display"] = rng.choice(["aisle", "none", "window"], len(y))
    y += (X["display"] == "window") - X["price"] + 0.5 * X["visits"].shift(6, fill_value=0)
    y.iloc[n - 40 : n - 31], y.iloc[n - 20] = np.nan, 60
    return y[:n].mask(rng.random(n) < 0.05), X.mask(rng.random(X.shape) < 0.05)


@pytest.mark.parametrize(
    ("forecaster", "params"),
    [
        (InformerForecaster, {"context": 336}),
        (PyraformerForecaster, {"context": 336}),
        (Time2VecLSTMForecaster, {"context": 336}),
        (InformerForecaster, SCRATCH | {"context": 200, "stacks": 2, "loss": "huber"}),
        (PyraformerForecaster, SCRATCH | {"context": 200, "decoder": "attention"}),
        (PyraformerForecaster, SCRATCH | {"coarsening": "max", "linear_path": False}),
        (Time2VecLSTMForecaster, SCRATCH | {"cell": "tlstm3", "time2vec_function": "triangle"}),
        (Time2VecLSTMForecaster, SCRATCH | {"cell": "tlstm1", "scaling": "global"}),
    ],
)
def test_a_panel_with_gaps_covariates_and_a_clock_change(forecaster, params, tmp_path, capfd):
    shops = [
        shop(seed, start=f"2021-03-{11 + seed} 10:00", tz="Europe/Berlin") for seed in range(4)
    ]
    for i, (_, table) in enumerate(shops):
        table["area"], table["kind"] = 100.0 * i, ["kiosk", "mall"][i % 2]
    y = panel({i: sales for i, (sales, _) in enumerate(shops)})
    X = pd.concat({i: table for i, (_, table) in enumerate(shops)}, names=y.index.names)
    params = {
        "max_steps": 2,
        "past_covariates": ["visits"],
        "static_covariates": ["area", "kind"],
    } | params
    fitted = shaken(small(forecaster, **params).fit(y, X))
    capfd.readouterr()

    served = Served(fitted, tmp_path)

    assert capfd.readouterr() == ("", "")
    wanted = expected(fitted, X)
    assert_matches(served(*(served.inputs(*one) for one in shops)), wanted)
    assert_matches(served(served.inputs(*shops[0])), wanted[:6])
    onnx.checker.check_model(served.path, full_check=True)


@pytest.mark.parametrize("frequency", ["D", "W"])
def test_holidays_and_seasons_need_no_input(frequency, tmp_path):
    y = wave(400, frequency, start="2020-11-15", period=9.5)
    params = {"holidays": "DE-BY", "season_length": (4, 9.5, 30), "max_steps": 2}
    fitted = shaken(small(PyraformerForecaster, **params).fit(y[:-1]))
    fitted.update(y[-1:], update_params=False)

    served = Served(fitted, tmp_path)

    assert [given.name for given in served.session.get_inputs()] == ["past_target", "cutoff"]
    assert_matches(served(served.inputs(y)), expected(fitted))


def test_series_that_are_short_flat_sparse_huge_or_long_silent(tmp_path):
    y = wave(120, "D", period=7)
    series = {
        "a": y[-1:],
        "b": y[-5:] - 10,
        "c": y * 0 + 3,
        "d": (y > 10.95) * 2.0,
        "e": y + 1e9,
        "f": y.where(np.arange(120) < 60),
        "g": y.where(np.arange(120) > 0, -1) - 9,
    }
    fitted = shaken(small(Time2VecLSTMForecaster, max_steps=0).fit(panel(series)))

    served = Served(fitted, tmp_path)

    found = np.concatenate([served(served.inputs(one)) for one in series.values()])
    assert_matches(found, expected(fitted), scale=y.mean())
    padded = [served.inputs(one.reindex(y.index)) for one in series.values()]
    assert_matches(served(*padded), found, scale=y.mean())
    assert np.isnan(served(served.inputs(y * np.nan))).all()


@pytest.mark.parametrize("channels", ["independent", "mixed"])
def test_darts_cuts_the_inputs(channels, tmp_path, monkeypatch):
    sales, X = shop(0, n=120, horizon=8, freq="D")
    y = as_darts(pd.DataFrame({"a": sales, "b": 20 - sales.shift(1)}))
    y = y.with_static_covariates(pd.DataFrame({"area": [1.0, 3.0]}))
    covariates = {
        "past_covariates": as_darts(X["visits"]),
        "future_covariates": as_darts(X["price"]),
    }
    model = small(
        PyraformerModel,
        output_chunk_shift=2,
        likelihood=QuantileRegression([0.1, 0.5, 0.9]),
        channels=channels,
        max_steps=2,
    )
    shaken(model.fit(y, **covariates))
    monkeypatch.chdir(tmp_path)

    model.to_onnx(quantiles=[0.1, 0.5, 0.9])

    session = onnxruntime.InferenceSession(*tmp_path.glob("PyraformerModel_*.onnx"))
    spec = OnnxModelSpec.from_session(session)
    cut = prepare_onnx_inputs(y, spec, **covariates, n=8)  # darts counts the shift into `n`
    given = {name: cut[name] for name in spec.feature_input_names}
    given |= {"past_target": y.values()[None], "cutoff": as_cutoff(y.time_index)[-1:]}
    wanted = model.predict(6, predict_likelihood_parameters=True).values()
    assert_matches(session.run(["quantiles"], given)[0].reshape(6, -1), wanted)


def test_a_fit_with_more_columns_than_the_pretraining(tmp_path):
    y = pd.DataFrame({"a": wave(), "b": wave(seed=1) * 2})
    fitted = small(Time2VecLSTMForecaster, max_steps=0).pretrain(panel({0: y.a, 1: y.b})).fit(y)

    served = Served(fitted, tmp_path)

    assert served.about["columns"] == {"past_target": ["a", "b"]}
    assert_matches(served(served.inputs(y)), expected(fitted))


def test_an_integer_index_has_no_last_cutoff(tmp_path):
    y = wave().set_axis(pd.RangeIndex(7, 457, 3))
    model = shaken(small(Time2VecLSTMModel, max_steps=2).fit(as_darts(y)))

    served = Served(model, tmp_path)

    later = y.set_axis(y.index + 3 * 10**8 + 1)
    wanted = model.predict(6, as_darts(later)).values()
    assert_matches(served(served.inputs(later))[:, :1], wanted)
    assert served.about["time"]["unit"] == "integer index"


def opening_hours(**zone):
    hours = pd.date_range("2021-02-01", "2021-05-01", freq="30min", **zone)
    return hours[(hours.hour >= 8) & (hours.hour < 18) & (hours.day_of_week < 6)]


INDEXES = {
    **{
        frequency: pd.date_range("2021-02-01 09:00", periods=80, freq=frequency, tz="Asia/Tokyo")
        for frequency in ("s", "7min", "D", "B", "bh", "W", "SME", "SMS", "ME", "QS", "YE")
    },
    "clock change": pd.date_range("2021-10-29", periods=80, freq="h", tz="Europe/Berlin"),
    "no midnight": pd.date_range("2018-10-01 12:00", periods=80, tz="America/Sao_Paulo"),
    "opening hours": opening_hours(tz="America/New_York"),
    "weeks": pd.period_range("1960-01-01", periods=80, freq="W"),
    "quarters": pd.period_range("1960", periods=80, freq="Q"),
}


@pytest.mark.parametrize("name", INDEXES)
def test_a_cutoff_finds_the_stamps_of_its_window(name):
    index = INDEXES[name]
    clock, _ = find_clock(Stamps.of(index))
    zone, ticks = getattr(index, "tz", None), clock.ticks(index)
    cycles = tuple(clock.cycle_lengths())
    task = Task(context_length=5, horizon=3, shift=1, clock=clock, cycles=cycles)

    timetable = stamps_for(task, Timeline(ticks[-1:], zone), (index[0], index[-1]))

    found = timetable(torch.tensor(as_cutoff(index)))
    windows = ticks[:, None] + np.array([-4, -3, -2, -1, 0, 2, 3, 4]) * clock.step
    np.testing.assert_array_equal(found.transpose(0, 1), clock.stamps(windows, cycles, zone))


@pytest.fixture(scope="module")
def hourly():
    """Two series, one of them on the half hour."""
    series = {"a": wave(), "b": wave(start="2021-03-01 00:30")}
    return small(Time2VecLSTMForecaster, max_steps=0).fit(panel(series)), series


def test_a_cutoff_that_the_file_lacks_is_refused(hourly, tmp_path):
    fitted, series = hourly
    served = Served(fitted, tmp_path, cutoffs=(None, "2021-04-01"))
    given, time = served.inputs(series["a"]), served.about["time"]

    assert_matches(served(*map(served.inputs, series.values())), expected(fitted))
    assert time["last_cutoff"] == pd.Timestamp("2021-04-01").value // 1000
    for cutoff in (time["first_cutoff"], time["last_cutoff"]):
        assert np.isfinite(served(given | {"cutoff": cutoff})).all()
    hour, now = 3600 * 10**6, given["cutoff"]
    for cutoff in (time["first_cutoff"] - hour, time["last_cutoff"] + hour, now + 1, now * 1000):
        with pytest.raises(Exception, match="cutoff is not among this file's time stamps"):
            served(given | {"cutoff": cutoff})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantiles": [0.5, 1.0]}, "between 0 and 1"),
        ({"quantiles": []}, "between 0 and 1"),
        ({"cutoffs": "2030"}, "not a pair"),
        ({"cutoffs": (None, 5)}, "Give time stamps"),
        ({"cutoffs": ("2030", "2029")}, "the first and then the last"),
        ({"cutoffs": (None, "9000")}, "a file holds from 1 to"),
    ],
)
def test_bad_options_are_refused(hourly, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        hourly[0].to_onnx(tmp_path / "model.onnx", **options)


def test_models_that_cannot_be_exported_say_why(tmp_path):
    y = wave(60)
    y.index += pd.to_timedelta(np.random.default_rng(0).integers(0, 3000, 60), "s")
    old = Path(__file__).parent / "saved/format-1/InformerForecaster.zip"
    days = pd.offsets.CustomBusinessDay(holidays=["2021-03-10"])
    models = {
        "irregular": small(Time2VecLSTMForecaster, max_steps=0).fit(y),
        "format 1": InformerForecaster.load_from_path(old),
        "skips holidays": small(Time2VecLSTMModel, max_steps=0).fit(as_darts(wave(freq=days))),
        "fitted": small(Time2VecLSTMModel),
    }
    for message, model in models.items():
        with pytest.raises(ValueError, match=message):
            model.to_onnx(tmp_path / "model.onnx")


def test_a_missing_extra_is_named(hourly, tmp_path, monkeypatch):
    monkeypatch.setattr(_extras, "find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match=r"tsformer-plugins\[onnx\]"):
        hourly[0].to_onnx(tmp_path / "model.onnx")


def test_a_wrong_graph_does_not_replace_the_old_file(hourly, tmp_path, monkeypatch):
    (path := tmp_path / "model.onnx").write_bytes(b"old")
    monkeypatch.setitem(operators.TRANSLATIONS, "exp", operators.TRANSLATIONS["abs"])

    with pytest.raises(RuntimeError, match="no file was written"):
        hourly[0].to_onnx(path)

    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
