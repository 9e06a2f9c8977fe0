"""Converts between sktime's conventions and the core."""

from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from sktime.datatypes import check_is_scitype, convert_to
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from .._core import saving
from .._core.config.defaults import default_horizon
from .._core.config.parameters import document, read
from .._core.config.settings import Objective, TrainingSettings
from .._core.data.panel import Batch
from .._core.inspection.explanation import Question
from .._core.inspection.methods import Inspection
from .._core.limits import check_forecast_size
from .._core.model.distribution import Distribution
from .._core.model.whole import Model
from .._core.networks.base import Network
from .._core.serving.methods import Serving
from .._core.serving.timetable import Timeline
from .._core.tables import locate, reading
from .._core.tables.checks import check_regular
from .._core.tables.grid import training_set
from .._core.tables.history import History
from .._core.tables.request import Request, make_request, rolling_request, steps_ahead
from .._core.training.fitting import Fitter
from .._extras import require
from ._atomic import Atomic
from ._backtest import batchable_splits, one_by_one, side_by_side
from ._parameters import SktimeSettings
from ._pretraining import KeepsPretraining
from ._saving import Saving

Table: TypeAlias = pd.Series | pd.DataFrame
F = TypeVar("F", bound=type)

SCITYPES = ["Series", "Panel", "Hierarchical"]
FRAMES = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]
# The rows of each series, beyond a context, that an update trains on.
RECENT_ROWS = 1024


def documented(cls: F) -> F:
    cls.__doc__ = document(cls.__doc__, fields(cls))
    return cls


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkForecaster(
    Objective,
    TrainingSettings,
    SktimeSettings,
    Inspection,
    Serving,
    Atomic,
    KeepsPretraining,
    Saving,
):
    """A subclass adds a network's settings, and names the network."""

    _network: ClassVar[type[Network]]
    _tags = {
        "authors": "tsformer-plugins contributors",
        "maintainers": "tsformer-plugins contributors",
        "category": ["deep_learning", "foundation_model"],
        # sktime converts any other container to the first, which must take several columns.
        "y_inner_mtype": [*FRAMES, "pd.Series"],
        "X_inner_mtype": FRAMES,
        "requires-fh-in-fit": False,
        "X-y-must-have-same-index": False,
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:categorical_in_X": True,
        "capability:missing_values": True,
        "capability:insample": True,
        "capability:pred_int": True,
        "capability:pred_int:insample": True,
        "capability:pretrain": True,
        "pretrain:fitted_params": ["pretrained_"],
        "capability:update": True,
        "capability:random_state": True,
        "property:randomness": "derandomized",
    }

    def __post_init__(self) -> None:
        # Both the dataclass's constructor and sktime's call this hook.
        if "_state" not in vars(self):
            BaseForecaster.__init__(self)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Small settings for sktime's conformance suite."""
        from_scratch = {"d_model": 8, "n_layers": 1, "channels": "mixed", "linear_path": False}
        brief = {"context_length": 4, "horizon": 2, "max_steps": 1, "validation_fraction": 0}
        return [{"max_steps": 0}, from_scratch | brief]

    # Training

    def _fit(self, y: Table, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> Self:
        self._model, history = self._train(as_frame(y), X, fh)
        self._name = getattr(y, "name", None) if y.ndim == 1 else None
        self._columns = as_frame(y).columns
        self._keep(history)
        return self

    def _pretrain(self, y: pd.DataFrame, X: pd.DataFrame | None = None, fh: Any = None) -> Self:
        model, _ = self._train(y, X, fh)
        self.pretrained_ = saving.pack_model(model)
        return self

    def _train(
        self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None
    ) -> tuple[Model, History]:
        fitter, own = self._fitter(), read(SktimeSettings, vars(self))
        settings = read(self._network.Settings, vars(self))
        if hasattr(self, "pretrained_"):
            model = saving.unpack_model(self.pretrained_)
            columns = model.columns
            renamed = (
                y.shape[1] == len(columns.targets) and not y.columns.isin(columns.targets).any()
            )
            if model.spec.columns_interchangeable or renamed:
                columns = replace(columns, targets=tuple(y.columns.tolist()))
            history = reading.read_history(y, X, like=(columns, model.spec.task.clock))
            return fitter.fine_tune(model, training_set(history)), history
        past, static = tuple(own.past_covariates or ()), tuple(own.static_covariates or ())
        history = reading.read_history(y, X, past, static)
        if settings.time_encoding != "time2vec":
            check_regular(history)
        data = training_set(history)
        reach = None
        if fh is not None and (history.has_steps or not fh.is_relative):
            reach = steps_ahead(history, make_request(history, fh.to_pandas(), fh.is_relative))
        horizon = own.horizon or default_horizon(data, reach, settings.season_length)
        return fitter.fit(self._network, settings, data, own.context_length, horizon), history

    def _fitter(self) -> Fitter:
        settings, objective = read(TrainingSettings, vars(self)), read(Objective, vars(self))
        return Fitter(settings, objective, str(self.device), self.verbose)

    def _keep(self, history: History) -> None:
        self._history = history
        self._set_cutoff(history.latest_cutoff())

    def _set_cutoff_from_y(self, y: Table) -> None:
        self._cutoff = None  # until `_keep` has it from the history: `y` may only revise old rows

    def _update(self, y: Table, X: pd.DataFrame | None = None, update_params: bool = True) -> Self:
        self._keep(self._with(y, X))
        if update_params and self.max_steps != 0:
            recent = training_set(self._history, self._model.spec.task.context_length + RECENT_ROWS)
            self._model = self._fitter().warm_start(self._model, recent)
        return self

    def _with(self, y: Table, X: pd.DataFrame | None) -> History:
        if y.ndim == 1 and len(self._columns) == 1:
            y = y.rename(self._columns[0])
        return reading.with_covariates(reading.with_target(self._history, as_frame(y)), X)

    # Forecasting

    def _check_fh(self, fh: Any, pred_int: bool = False) -> Any:
        if isinstance(fh, Integral | range):  # sktime would first make an array of all its steps
            check_forecast_size(len(fh) if isinstance(fh, range) else int(fh), 1)
        return super()._check_fh(fh, pred_int)

    def _request(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> tuple[History, Request]:
        wanted = make_request(self._history, fh.to_pandas(), fh.is_relative)
        return reading.with_covariates(self._history, X), wanted

    def _table(self, values: np.ndarray, index: pd.Index) -> Table:
        if self._y_metadata["mtype"] == "pd.Series":
            return pd.Series(values[:, 0], index, name=self._name)
        return pd.DataFrame(values, index, self._columns)

    def _get_varnames(self) -> list:
        return self._columns.tolist()

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> Table:
        history, wanted = self._request(fh, X)
        return self._table(locate.predict(self._model, history, wanted), wanted.labels(history))

    def _distribution(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None
    ) -> tuple[Distribution, pd.Index]:
        history, wanted = self._request(fh, X)
        return locate.predict_distribution(self._model, history, wanted), wanted.labels(history)

    def _predict_quantiles(self, fh: ForecastingHorizon, X: Any, alpha: list) -> pd.DataFrame:
        distribution, index = self._distribution(fh, X)
        columns = self._get_columns(method="predict_quantiles", alpha=alpha)
        return pd.DataFrame(
            distribution.quantiles(np.array(alpha)).numpy().reshape(len(index), -1), index, columns
        )

    def _predict_var(
        self, fh: ForecastingHorizon, X: Any = None, cov: bool = False
    ) -> pd.DataFrame:
        distribution, index = self._distribution(fh, X)
        return pd.DataFrame(distribution.variance().numpy(), index, self._columns)

    def _predict_proba(self, fh: ForecastingHorizon, X: Any, marginal: bool = True) -> Any:
        require("all", "skpro")
        from ._distribution import ForecastDistribution

        history, wanted = self._request(fh, X)
        distribution = locate.predict_distribution(self._model, history, wanted)
        places = None if marginal else locate.places_on_paths(history, wanted)
        return ForecastDistribution(
            knots=distribution.knots.numpy(),
            floor=distribution.floor.numpy(),
            tails=distribution.tails,
            places=places,
            dependence=self._model.calibration.dependence,
            random_state=self.random_state,
            index=wanted.labels(history),
            columns=self._columns,
        )

    def predict_residuals(self, y: Any = None, X: Any = None) -> Any:
        """`y` less its forecasts, which up to the cutoff look one step ahead.

        `y` may be left out only after `set_config(remember_data=True)`.
        """
        self.check_is_fitted()
        y = getattr(self, "_y", None) if y is None else y
        if y is None:
            return super().predict_residuals(y, X)  # explains how to keep y
        X, _ = self._check_X(X)
        if not isinstance(y, Table):
            kind = check_is_scitype(y, SCITYPES, return_metadata=[])[2]
            residuals = self.predict_residuals(convert_to(y, FRAMES, kind["scitype"]), X)
            return convert_to(residuals, kind["mtype"], kind["scitype"])
        y = y.to_frame(self._columns[0]) if (flat := y.ndim == 1) else y
        fitted = locate.predict_rows(self._model, self._history, y, X)
        residuals = y - pd.DataFrame(fitted, y.index, self._columns)[y.columns]
        return residuals.iloc[:, 0].rename(self._name) if flat else residuals

    def _predict_moving_cutoff(
        self,
        y: Table,
        cv: Any,
        X: pd.DataFrame | None = None,
        update_params: bool = True,
        reset_forecaster: bool = True,
    ) -> Table:
        with self._all_or_nothing(keep=not reset_forecaster):
            # An update never moves a cutoff back, but a backtest may start within the history.
            self._keep(reading.rewound(self._history, y.index))
            learns = update_params and self.max_steps != 0
            splits = None if learns or not self._history.clock.regular else batchable_splits(y, cv)
            if splits is None:
                return one_by_one(self, y, cv, X, update_params)
            (revealed, cutoffs), fh = splits, cv.get_fh()
            self.update(revealed, X, update_params=False)
            wanted = rolling_request(self._history, cutoffs, fh.to_pandas())
            points = locate.predict_backtest(self._model, self._history, cutoffs, wanted)
            self._check_fh(fh)
            index = wanted.labels(self._history)
            if len(fh) == 1:
                return self._table(points, index)
            columns = self._columns if y.ndim == 2 else None
            return side_by_side(points, wanted.codes, index, cutoffs, columns)

    # Inspection

    def _fitted_model(self) -> Model:
        self.check_is_fitted()
        return self._model

    def _question(self, fh: Any = None, X: Any = None) -> Question:
        X, _ = self._check_X(X)
        return locate.question(self._model, *self._request(self._check_fh(fh), X))

    def _timeline(self) -> Timeline:
        return Timeline(self._history.ends, self._history.zone)

    def _latest_window(self, series: Any, **covariates: Any) -> tuple[Batch, list]:
        keys = self._history.keys
        number = 0 if series is None or keys is None else keys.get_loc(series)
        history = reading.with_covariates(self._history, **covariates or {"X": None})
        return locate.latest_window(self._model, history, number), self._get_varnames()


def as_frame(y: Table) -> pd.DataFrame:
    return y.to_frame() if y.ndim == 1 else y
