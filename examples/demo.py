"""Forecast the airline series' last year with all three models, in both frameworks."""

import sys

from darts import TimeSeries
from matplotlib import pyplot
from sktime.datasets import load_airline

from tsformer_plugins.darts import InformerModel, PyraformerModel, Time2VecLSTMModel
from tsformer_plugins.sktime import (
    InformerForecaster,
    PyraformerForecaster,
    Time2VecLSTMForecaster,
)

MODELS = {
    "Informer": (InformerForecaster, InformerModel),
    "Pyraformer": (PyraformerForecaster, PyraformerModel),
    "Time2Vec-LSTM": (Time2VecLSTMForecaster, Time2VecLSTMModel),
}

y = load_airline().to_timestamp()
train, test = y[:-12], y[-12:]


def mape(forecast):
    return (abs(forecast - test) / test).mean()


figure, axes = pyplot.subplots(1, 2, figsize=(10, 3.4), sharey=True, layout="constrained")
for ax, framework in zip(axes, ("sktime", "darts"), strict=True):
    ax.plot(y[-36:], color="black", label="Observed")
    ax.set_title(framework)
    ax.set_xticks(y.index[-36::12], y.index[-36::12].year)
    ax.spines[["top", "right"]].set_visible(False)

print(f"{'MAPE, last 12 months':<22}{'sktime':>8}{'darts':>8}")
for name, (forecaster, model) in MODELS.items():
    forecasts = [
        forecaster(random_state=0).fit(train, fh=range(1, 13)).predict(),
        model(36, 12, random_state=0).fit(TimeSeries.from_series(train)).predict(12).to_series(),
    ]
    print(f"{name:<22}" + "".join(f"{mape(forecast):>8.1%}" for forecast in forecasts))
    for ax, forecast in zip(axes, forecasts, strict=True):
        ax.plot(forecast, label=name)
print(f"{'Seasonal naive':<22}{mape(train[-12:].to_numpy()):>8.1%}")

axes[0].set_ylabel("Airline passengers (thousands)")
axes[0].legend(frameon=False)
path = sys.argv[1] if len(sys.argv) > 1 else "demo.png"
figure.savefig(path, dpi=110)
print(f"Saved {path}")
