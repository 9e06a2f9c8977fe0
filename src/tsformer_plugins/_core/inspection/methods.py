"""The methods for looking into a fitted model, which all estimators share."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.panel import Batch
from ..model.whole import Model
from . import plots, tables
from .explanation import Question, explanation, one_forecast

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Inspection:
    """The methods that all six estimators have, once fitted."""

    def _fitted_model(self) -> Model:
        raise NotImplementedError

    def _latest_window(self, series: Any, **covariates: Any) -> tuple[Batch, list]:
        raise NotImplementedError

    def _question(self, *args: Any, **kwargs: Any) -> Question:
        raise NotImplementedError

    def _get_fitted_params(self) -> dict[str, Any]:
        model = self._fitted_model()
        spec = model.spec
        return asdict(spec.settings) | {
            "context_length": spec.task.context_length,
            "horizon": spec.task.horizon,
            "season": spec.task.season,
            "calendar_cycles": spec.task.cycles,
            "n_weights": sum(weights.numel() for weights in model.parameters()),
            "batch_size": model.record.batch_size,
            "max_steps": model.record.max_steps,
            "history": self.training_history(),
        }

    def explain(self, *args: Any, **kwargs: Any) -> pd.DataFrame:
        """The point forecast, split into a base and a part for each covariate.

        A part is what the forecast gains by a covariate's values, beside its usual one: 0 for a
        flag, the commonest category, the context's median, a day without a holiday, or the
        training data's mean for a static covariate. It describes the model, and proves no cause.

        Parameters
        ----------
        *args, **kwargs
            As for `predict`. In sktime, `fh` and `X`. In darts, `n` (one output chunk by default),
            `series`, `past_covariates` and `future_covariates`.

        Returns
        -------
        pd.DataFrame
            In the target's units, with a row for each series and step, which adds up to its
            forecast. The columns are "base", each covariate's name, and "holidays" if there are
            any. With several targets, each has these columns under its own name.
        """
        model = self._fitted_model()
        return explanation(model, self._question(*args, **kwargs))

    def learned_periods(self) -> pd.DataFrame:
        """The periods that Time2Vec has learned, the most effective first.

        Returns
        -------
        pd.DataFrame
            `period` is in steps. `duration` is a Timedelta, or in the units of an integer
            index. `effect` is the root mean square change in the forecast without that period,
            in standard deviations of the context.
        """
        return tables.learned_periods(self._fitted_model())

    def training_history(self) -> pd.DataFrame:
        """The training and the validation loss after each round of the fit, by step."""
        return tables.training_history(self._fitted_model())

    def input_influence(self, series: Any = None, **covariates: Any) -> pd.DataFrame:
        """How strongly each past value of the target moves the next forecast.

        Parameters
        ----------
        series : optional
            In sktime, the key of a series in a panel; the first by default.
            In darts, a `TimeSeries`; the training series by default.
        **covariates
            In darts, `past_covariates` and `future_covariates` as for `predict`.

        Returns
        -------
        pd.DataFrame
            Shares of the forecast's absolute gradient, which sum to 1. There is a column for
            each target, and a row for each step of the context; step 0 is the latest.
        """
        model = self._fitted_model()
        return tables.input_influence(model, *self._latest_window(series, **covariates))

    def plot_explanation(
        self,
        *args: Any,
        key: Any = None,
        target: Any = None,
        ax: "Axes | None" = None,
        **kwargs: Any,
    ) -> "Axes":
        """Plot `explain(*args, **kwargs)`, and return the matplotlib axes.

        `key` picks a series of a panel (in darts, by its position), and `target` a column. Both
        are the first by default.
        """
        return plots.explanation(one_forecast(self.explain(*args, **kwargs), key, target), ax)

    def plot_history(self, ax: "Axes | None" = None) -> "Axes":
        """Plot `training_history()`, and return the matplotlib axes."""
        return plots.history(self.training_history(), ax)

    def plot_periods(self, ax: "Axes | None" = None) -> "Axes":
        """Plot `learned_periods()`, and return the matplotlib axes."""
        return plots.periods(self.learned_periods(), ax)

    def plot_influence(
        self, series: Any = None, ax: "Axes | None" = None, **covariates: Any
    ) -> "Axes":
        """Plot `input_influence(series)`, and return the matplotlib axes."""
        return plots.influence(self.input_influence(series, **covariates), ax)
