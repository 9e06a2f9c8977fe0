"""scikit-learn's own GridSearchCV, through ForecasterRegressor."""

import pandas as pd
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sktime.datasets import load_airline

from tsformer_plugins.sklearn import ForecasterRegressor
from tsformer_plugins.sktime import InformerForecaster

y = load_airline()
X = pd.DataFrame(index=y.index)  # the index carries the time; columns would be covariates

search = GridSearchCV(
    ForecasterRegressor(InformerForecaster(horizon=12, max_steps=100, random_state=0)),
    {"forecaster__d_model": [16, 32]},
    cv=TimeSeriesSplit(2, test_size=12),
    scoring="neg_mean_absolute_percentage_error",
).fit(X[:-12], y[:-12])

error = -search.score(X[-12:], y[-12:])
print(search.best_params_, f"MAPE {error:.1%}")
