import inspect

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from tests.helpers import FORECASTERS, MODELS, each_estimator, each_framework, fit, wave


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@each_estimator
def test_influence_points_at_the_lag_that_drives_the_series(estimator):
    values = np.random.default_rng(0).normal(size=1500)
    for t in range(9, 1500):
        values[t] += 0.9 * values[t - 9]

    influence = fit(estimator, pd.Series(values, name="y"), horizon=1).input_influence()

    assert influence["y"].idxmax() == -8
    assert influence["y"].sum() == pytest.approx(1)


@each_framework
def test_plots_show_the_tables_and_keep_names_as_text(estimator):
    y = pd.DataFrame({"$x^$ <b>": wave(), "_hidden": wave(seed=1)})
    fitted = fit(estimator, y, time_encoding="time2vec", max_steps=30)

    history, periods, influence = (
        fitted.plot_history(),
        fitted.plot_periods(),
        fitted.plot_influence(),
    )
    influence.figure.canvas.draw()

    assert (
        list(history.lines[0].get_ydata())
        == fitted.training_history()["training_loss"].dropna().tolist()
    )
    assert [bar.get_width() for bar in periods.patches] == fitted.learned_periods()[
        "effect"
    ].tolist()
    assert [text.get_text() for text in influence.get_legend().get_texts()] == list(y.columns)


@each_estimator
def test_help_shows_every_parameter_with_its_default(estimator):
    lines = {line.split(" : ")[0]: line for line in estimator.__doc__.splitlines() if " : " in line}
    parameters = inspect.signature(estimator.__init__).parameters

    assert set(lines) == set(parameters) - {"self", "kwargs"}
    for name, line in lines.items():
        default = parameters[name].default
        assert default is inspect.Parameter.empty or line.endswith(f"default={default!r}")


@pytest.mark.parametrize(("forecaster", "model"), list(zip(FORECASTERS, MODELS, strict=True)))
def test_a_parameter_has_one_default_in_both_frameworks(forecaster, model):
    ours, theirs = (inspect.signature(cls.__init__).parameters for cls in (forecaster, model))

    shared = ours.keys() & theirs.keys()

    assert len(shared) > 15
    assert all(ours[name].default == theirs[name].default for name in shared)
