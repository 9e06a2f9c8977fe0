"""A whole fit with the plain loop: from series to a calibrated model."""

import copy
from contextlib import nullcontext
from dataclasses import dataclass, replace

from ..config.settings import ModelSettings, Objective, TrainingSettings
from ..data.series import SeriesSet
from ..data.windows import Windows
from ..model.head import point_for
from ..model.modes import GPU_LOCK
from ..model.whole import Model
from ..networks.base import Network
from .loop import choose_device, run, shared_seed
from .losses import Loss
from .recipe import WARM_START_RATE, WARM_START_STEPS, narrow_precision, peak_rate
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
    ) -> Model:
        seed = shared_seed(self.settings.random_state)
        model = model_for_data(
            network, settings, data, seed, context_length, horizon, point=self._point
        )
        return self._train(model, data, self.settings, seed, fresh=True)

    @property
    def _point(self) -> str:
        return point_for(self.objective.loss, self.settings.recipe == "paper")

    def fine_tune(self, model: Model, data: SeriesSet) -> Model:
        """Go on from `model`, whose own weights stay a candidate on the hold-out."""
        model = copy.deepcopy(model)
        model.columns = data.columns
        model.spec = replace(model.spec, task=replace(model.spec.task, point=self._point))
        if self.settings.max_steps == 0:
            return model.to(choose_device(self.device))
        seed = shared_seed(self.settings.random_state)
        return self._train(model, data, self.settings, seed)

    def warm_start(self, model: Model, data: SeriesSet) -> Model:
        """A few small steps on recent data. The calibration stays that of the fit."""
        budget = self.settings.max_steps
        if budget == 0:
            return model
        steps = min(WARM_START_STEPS, budget or WARM_START_STEPS)
        brief = replace(self.settings, max_steps=steps, validation_fraction=0)
        seed = (shared_seed(self.settings.random_state) + int(data.ticks[-1])) % 2**32
        updated = self._train(copy.deepcopy(model), data, brief, seed, share=WARM_START_RATE)
        updated.record = model.record
        return updated

    def _train(
        self,
        model: Model,
        data: SeriesSet,
        settings: TrainingSettings,
        seed: int,
        fresh: bool = False,
        share: float = 1.0,
    ) -> Model:
        spec, device = model.spec, choose_device(self.device)
        with GPU_LOCK if device.type == "cuda" else nullcontext():
            windows = Windows(data.to_panel(spec.task), spec.task, spec.columns_interchangeable)
            windows = windows.to(device)
            model.to(device).tune_only_the_readout(bool(spec.settings.pretrained))
            loss = Loss(self.objective.loss, spec.task.point, settings.recipe == "paper")
            training = Training(
                model, settings, windows, loss, seed, fresh=fresh, loss_name=loss.name
            )
            learning_rate = share * peak_rate(model, self.objective.learning_rate, fresh)
            run(training, learning_rate, narrow_precision(settings, model), seed, self.verbose)
            return model.eval()
