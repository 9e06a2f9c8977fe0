"""An sktime pipeline, with a grid search over the forecaster inside it."""

from sktime.datasets import load_airline
from sktime.forecasting.compose import TransformedTargetForecaster
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import ExpandingWindowSplitter
from sktime.transformations.boxcox import LogTransformer

from tsformer_plugins.sktime import PyraformerForecaster

y = load_airline()
train, test, fh = y[:-12], y[-12:], range(1, 13)

pipeline = TransformedTargetForecaster(
    [("log", LogTransformer()), ("model", PyraformerForecaster(max_steps=100, random_state=0))]
)
cv = ExpandingWindowSplitter(fh, initial_window=108, step_length=12)
search = ForecastingGridSearchCV(pipeline, cv, {"model__context_length": [6, 36]})
search.fit(train, fh=fh)

error = (abs(search.predict() - test) / test).mean()
print(search.best_params_, f"MAPE {error:.1%}")
