"""A whole fit with the plain loop: from series to a calibrated model."""

import copy
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from ..config.settings import ModelSettings, Objective, TrainingSettings
from ..data.series import SeriesSet
from ..data.windows import Windows
from ..model.modes import GPU_LOCK
from ..model.whole import ForecastModel
from ..networks.base import Network
from .loop import choose_device, run, shared_seed
from .losses import loss
from .recipe import FINE_TUNING_RATE, WARM_START_RATE, WARM_START_STEPS, narrow_precision
from .start import model_for_data
from .state import Training


@dataclass(frozen=True)
class Fitter:
    """Each method returns a new model in evaluation mode, and changes none that it is given."""

    settings: TrainingSettings
    objective: Objective
    device: str = "auto"
    verbose: bool | None = None

    def fit(
        self,
        network: type[Network],
        settings: ModelSettings,
        data: SeriesSet,
        context_length: int | None,
        horizon: int,
    ) -> ForecastModel:
        n_outputs = 2 if self.objective.loss == "gaussian" else 1
        seed = shared_seed(self.settings.random_state)
        model = model_for_data(
            network, settings, data, seed, context_length, horizon, n_outputs=n_outputs
        )
        return self._train(model, data, self.settings, seed, 1.0, fresh=True)

    def fine_tune(self, model: ForecastModel, data: SeriesSet) -> ForecastModel:
        """Go on from `model`, whose own weights stay a candidate on the hold-out."""
        model = copy.deepcopy(model)
        model.columns = data.columns
        if self.settings.max_steps == 0:
            return model.to(choose_device(self.device))
        seed = shared_seed(self.settings.random_state)
        return self._train(model, data, self.settings, seed, FINE_TUNING_RATE)

    def warm_start(self, model: ForecastModel, data: SeriesSet) -> ForecastModel:
        """A few small steps on recent data. The calibration stays that of the fit."""
        budget = self.settings.max_steps
        if budget == 0:
            return model
        steps = min(WARM_START_STEPS, budget or WARM_START_STEPS)
        brief = replace(self.settings, max_steps=steps, validation_fraction=0)
        seed = (shared_seed(self.settings.random_state) + int(data.ticks[-1])) % 2**32
        updated = self._train(copy.deepcopy(model), data, brief, seed, WARM_START_RATE)
        updated.record = model.record
        return updated

    def _train(
        self,
        model: ForecastModel,
        data: SeriesSet,
        settings: TrainingSettings,
        seed: int,
        rate: float,
        fresh: bool = False,
    ) -> ForecastModel:
        spec, device = model.spec, choose_device(self.device)
        with GPU_LOCK if device.type == "cuda" else nullcontext():
            windows = Windows(data.to_panel(spec.task), spec.task, spec.columns_interchangeable)
            windows = windows.to(device)
            training = Training(
                model.to(device),
                settings,
                windows,
                partial(loss, self.objective.loss, paper=settings.recipe == "paper"),
                seed,
                ridge_loss=self.objective.loss if fresh else None,
            )
            learning_rate = rate * self.objective.learning_rate
            run(training, learning_rate, narrow_precision(settings, model), seed, self.verbose)
            return model.eval()
