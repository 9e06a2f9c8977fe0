"""A darts backtest with a future covariate and prediction intervals."""

from darts import TimeSeries
from darts.metrics import mae, mic
from darts.utils.likelihood_models import QuantileRegression
from sktime.datasets import load_uschange

from tsformer_plugins.darts import InformerModel

# Quarterly changes in US consumption, given those in income, production and savings.
y, X = load_uschange()
series = TimeSeries.from_values(y.to_numpy())
covariates = TimeSeries.from_values(X[["Income", "Production", "Savings"]].to_numpy())

model = InformerModel(24, 4, likelihood=QuantileRegression([0.1, 0.5, 0.9]), random_state=0)
model.fit(series[:140], future_covariates=covariates)
forecasts = model.historical_forecasts(
    series,
    future_covariates=covariates,
    start=140,
    forecast_horizon=4,
    retrain=False,
    predict_likelihood_parameters=True,
)

error = mae(series, forecasts, q=0.5)
coverage = mic(series, forecasts, q_interval=(0.1, 0.9))
print(f"MAE {error:.2f}, coverage of the 80% interval {coverage:.0%}")
