"""The state of one fit. A loop, ours or Lightning's, only asks for batches and reports steps."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..config.settings import TrainingSettings
from ..data.windows import Example, Windows
from ..model.modes import evaluating
from ..model.whole import Forecast, ForecastModel
from ..networks.layers.embedding import Readout
from . import recipe
from .calibration import calibrate
from .optimizer import schedule
from .periods import period_effects
from .ridge import start_linear_path

Criterion = Callable[[Forecast, Example], Tensor]


def diverged(step: int) -> FloatingPointError:
    return FloatingPointError(
        f"Training diverged by step {step}: the loss is not finite. Lower the learning rate "
        "(learning_rate in sktime, optimizer_kwargs in darts)."
    )


def check_weights(model: ForecastModel, step: int) -> None:
    if not torch.nn.utils.get_total_norm(list(model.parameters())).isfinite():
        raise diverged(step)


def frozen_copy(model: ForecastModel) -> ForecastModel:
    # `to` packs a copied LSTM's weights into the one block that cuDNN wants.
    return copy.deepcopy(model).to(model.device).requires_grad_(False)


@dataclass
class Best:
    loss: float
    step: int
    weights: dict[str, Tensor]


class Training:
    """One fit, in rounds of steps.

    The search trains on all but the hold-out and scores a running average of the weights after
    each round. It ends with the budget, or when the score stalls. The best weights then get a
    shorter last pass over all windows, since the newest data matter most.
    """

    def __init__(
        self,
        model: ForecastModel,
        settings: TrainingSettings,
        windows: Windows,
        criterion: Criterion,
        seed: int,
        *,
        validation: Windows | None = None,
        ridge_loss: str | None = None,
    ) -> None:
        """`validation` replaces the hold-out. `ridge_loss` marks a first fit, from the ridge."""
        self.model, self.criterion, self.fresh = model, criterion, ridge_loss is not None
        self.everything = windows
        self.windows, self.held_out = (
            (windows, validation) if validation else windows.split(settings.validation_fraction)
        )
        self.paper = settings.recipe == "paper"
        self.batch_size = settings.batch_size or recipe.default_batch_size(windows, model)
        budget = settings.max_steps
        if budget is None:
            budget = recipe.default_steps(len(windows), self.batch_size)
        budget = budget if len(windows) else 0
        self.has_last_pass = self.windows is not windows and not self.paper
        self.search_steps = math.ceil(budget / (1 + recipe.LAST_PASS_SHARE * self.has_last_pass))
        self.steps_per_pass = max(len(self.windows) // self.batch_size, 1)
        self.round_steps = min(max(math.ceil(self.search_steps / recipe.ROUNDS), 10), 1000)
        if self.paper:
            self.round_steps = self.steps_per_pass
        self.budget, self.end, self.step, self.last_pass_from = budget, self.search_steps, 0, -1
        self.sampler = torch.Generator().manual_seed(seed)
        self.history: list[dict[str, float]] = []
        self.done = False

        self.ridge = None
        if ridge_loss is not None:
            self.ridge = start_linear_path(model, ridge_loss, self.windows, self.held_out)
        if model.linear_path is not None:
            self.start = model.linear_path.weight.detach().clone()
        self.average = model if self.paper else frozen_copy(model)
        self._pairs = list(self.average.parameters()), list(model.parameters())
        self._blend = get_ema_multi_avg_fn(1 - 1 / max(recipe.AVERAGE_SHARE * self.search_steps, 1))
        self.best: Best | None = None
        self.start_loss = self._score(windows, 64) if budget else math.nan
        self.end_round(math.nan)

    def next_round(self, rank: int = 0, world_size: int = 1) -> Tensor:
        """This process's share of the round's windows, described as [step, batch, 4]."""
        n_steps = min(self.round_steps, self.end - self.step)
        shape = (n_steps, math.ceil(self.batch_size / world_size), world_size)
        ids = torch.randint(len(self.windows), shape, generator=self.sampler)
        return self.windows.describe(ids[..., rank])

    def rate(self) -> float:
        """The share of the peak learning rate for the next step."""
        if self.paper or self.last_pass_from < 0:
            passes = self.step // self.steps_per_pass
            return schedule(self.step, self.search_steps, self.paper, passes)
        start = self.last_pass_from
        return recipe.LAST_PASS_RATE * schedule(self.step - start, self.end - start)

    def update_average(self) -> None:
        if not self.paper:
            self._blend(*self._pairs, None)

    def end_round(self, training_loss: float) -> None:
        """Score the weights and decide what comes next. `step` has been advanced by the loop."""
        if self.step and not math.isfinite(training_loss):
            raise diverged(self.step)
        score = math.nan
        searching = self.last_pass_from < 0
        if self.held_out is not None and searching:
            score = self._score(self.held_out, recipe.VALIDATION_SEQUENCES)
            if self.best is None or score < self.best.loss:
                self.best = Best(score, self.step, copy.deepcopy(self.average.state_dict()))
            stalled = self.step - self.best.step >= recipe.PATIENCE * self.round_steps
            if stalled and (self.paper or 2 * self.step >= self.search_steps):
                self.end = self.step
        self.history.append(
            {"step": self.step, "training_loss": training_loss, "validation_loss": score}
        )
        if self.step >= self.end and searching:
            self._end_search()
        if self.step >= self.end:
            self.finish()

    def finish(self) -> None:
        """Give the model its final weights."""
        if self.last_pass_from < 0 and self.best is not None:
            self.average.load_state_dict(self.best.weights)
        if self.step and self._score(self.everything, 64) > recipe.DIVERGENCE * (
            1 + abs(self.start_loss)
        ):
            raise diverged(self.step)
        self.model.load_state_dict(self.average.state_dict())
        if self.last_pass_from < 0:  # the search was cut short
            self._calibrate()
        self._hedge()
        check_weights(self.model, self.step)
        self.model.record = replace(
            self.model.record,
            history=self.history,
            batch_size=self.batch_size,
            max_steps=self.budget,
            period_effects=period_effects(self.model, self.everything),
        )
        self.done = True

    @torch.no_grad()
    def _hedge(self) -> None:
        """A small gain on the hold-out may be luck: then lean up to half-way back to the ridge."""
        if (
            self.ridge is None
            or self.best is None
            or self.paper
            or self.model.spec.task.n_outputs > 1
        ):
            return
        gain = 1 - self.best.loss / max(self.history[0]["validation_loss"], 1e-12)
        trust = min(max(gain / recipe.FULL_TRUST, 0.5), 1)
        assert self.model.linear_path is not None
        self.model.linear_path.weight.lerp_(self.start, 1 - trust)
        for module in self.model.modules():
            for weights in module.final_weights() if isinstance(module, Readout) else ():
                weights.mul_(trust)

    @torch.no_grad()
    def _score(self, windows: Windows, n_sequences: int) -> float:
        described = windows.evenly_chosen(max(n_sequences // windows.columns_per_window, 16))
        total, weight = torch.zeros(2, device=self.model.device)
        with evaluating(self.average):
            for example in map(windows.gather, described.split(2 * self.batch_size)):
                count = example.weight.sum()
                total = total + self.criterion(self.average(example.batch), example) * count
                weight = weight + count
        score = float(total) / max(float(weight), 1e-12)
        if not math.isfinite(score):
            raise diverged(self.step)
        return score

    def _calibrate(self) -> None:
        """Measure errors while the hold-out is unseen. Without one, an earlier fit's are kept."""
        if self.held_out is not None or self.fresh:
            self.model.calibration = calibrate(self.model, self.held_out or self.everything)

    @torch.no_grad()
    def _end_search(self) -> None:
        if self.best is not None:
            self.average.load_state_dict(self.best.weights)
        self.model.load_state_dict(self.average.state_dict())
        self._calibrate()
        self.last_pass_from = self.step
        if not self.has_last_pass or self.best is None:
            return
        if self.ridge is not None and self.model.linear_path is not None:
            # The network corrects the old ridge solution, so only the difference is added.
            start = self.ridge.solve(self.everything)
            self.model.linear_path.weight.add_(start - self.start)
            self.start = start
            self.average.load_state_dict(self.model.state_dict())
        self.windows = self.everything
        n_steps = max(math.ceil(recipe.LAST_PASS_SHARE * self.best.step), recipe.LEAST_LAST_PASS)
        self.end = min(self.step + n_steps, self.budget)
