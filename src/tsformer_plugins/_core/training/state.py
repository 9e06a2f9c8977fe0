"""The state of one fit. A loop, ours or Lightning's, only asks for batches and reports steps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..config.settings import TrainingSettings
from ..data.windows import Example, Windows
from ..model.head import Forecast
from ..model.modes import evaluating
from ..model.whole import ForecastModel, Model
from . import recipe
from .calibration import calibrate
from .encoded import AnyWindows, EncodedWindows
from .kept import kept_if_repaid
from .optimizer import schedule
from .periods import period_effects
from .ridge import Ridge

Criterion = Callable[[Forecast, Example], Tensor]


def diverged(step: int) -> FloatingPointError:
    return FloatingPointError(
        f"Training diverged by step {step}: the loss is not finite. Lower the learning rate "
        "(learning_rate in sktime, optimizer_kwargs in darts)."
    )


def check_weights(model: Model, step: int) -> None:
    if not torch.nn.utils.get_total_norm(list(model.parameters())).isfinite():
        raise diverged(step)


@dataclass
class Snapshot:
    loss: float
    step: int
    weights: list[Tensor]


class Training:
    """One fit, in rounds of steps.

    The search trains on all but the hold-out, and scores a running average of the weights after
    each round. It ends with the budget, or when the score stalls. Pretrained weights then move
    towards the best ones as far as the hold-out can vouch for. Others take the best ones. A
    shorter last pass then trains on all windows, since the newest data matter most.
    """

    def __init__(
        self,
        model: Model,
        settings: TrainingSettings,
        windows: Windows,
        criterion: Criterion,
        seed: int,
        *,
        validation: Windows | None = None,
        fresh: bool = False,
        loss_name: str | None = None,
        calibrates: bool = True,
    ) -> None:
        """`validation` replaces the hold-out. A `fresh` model has not been fitted before, and
        gets a ridge regression for the loss `loss_name`."""
        self.model, self.criterion = model, criterion
        self.paper, self.pretrained = settings.recipe == "paper", model.spec.settings.pretrained
        self._plan_budget(settings, windows)
        encodes = self.budget and recipe.tunes_readout(model) and (self.pretrained or not fresh)
        if not encodes:
            windows = kept_if_repaid(model, windows, self.budget * self.batch_size)
        self.everything = windows
        searched, held_out = (
            (windows, validation) if validation else windows.split(settings.validation_fraction)
        )
        self.windows: AnyWindows = searched
        self.held_out: AnyWindows | None = held_out
        self.judged: AnyWindows | None = held_out  # as the search scores it
        self.score_scale = 1.0  # makes that score start at the plain loss, which others compare
        # Without a hold-out, the training windows stand in, unless an earlier fit had one.
        self.calibrates = calibrates and (fresh or held_out is not None)
        self.n_errors = (held_out or windows).n_values
        has_last_pass = searched is not windows and not self.paper
        self.last_pass_share = has_last_pass * recipe.LAST_PASS_SHARE[bool(self.pretrained)]
        self.trust = 1.0  # in what the search has found
        self._plan_rounds()
        self.sampler = torch.Generator().manual_seed(seed)
        self.history: list[dict[str, float]] = []
        self.best: Snapshot | None = None
        self.done = False

        self.ridge: Ridge | None = None
        if isinstance(model, ForecastModel):
            if encodes:
                self._encode(model, searched, held_out)
            if fresh and model.linear_path is not None:
                self._start_ridge(model, loss_name)
        self.trained = [weights for weights in model.parameters() if weights.requires_grad]
        self.average = self._copy()
        self.start = self._copy()
        first_loss = self._score(self.windows, 64) if self.budget else 0
        self.divergence = recipe.DIVERGENCE * (1 + abs(first_loss))
        self._blend = get_ema_multi_avg_fn(1 - 1 / max(recipe.AVERAGE_SHARE * self.search_steps, 1))
        self.end_round(math.nan)

    def _plan_budget(self, settings: TrainingSettings, windows: Windows) -> None:
        self.batch_size = settings.batch_size or recipe.default_batch_size(windows, self.model)
        budget = settings.max_steps
        if budget is None:
            budget = recipe.default_steps(self.model, len(windows), self.batch_size)
        self.budget = budget if len(windows) else 0

    def _plan_rounds(self) -> None:
        self.search_steps = int(self.budget / (1 + self.last_pass_share)) or self.budget
        self.steps_per_pass = max(len(self.windows) // self.batch_size, 1)
        self.round_steps = min(max(math.ceil(self.search_steps / recipe.ROUNDS), 10), 1000)
        if self.paper:
            self.round_steps = self.steps_per_pass
        self.end, self.step, self.last_pass_from = self.search_steps, 0, -1

    def _encode(self, model: ForecastModel, searched: Windows, held_out: Windows | None) -> None:
        count = recipe.windows_to_encode(model, searched, self.budget * self.batch_size)
        chosen = searched.favouring_recent(count, self.sampler)
        self.windows = EncodedWindows.of(model, searched, chosen, self.sampler)
        if held_out is not None:
            chosen = held_out.evenly_chosen(recipe.held_out_to_encode(model, held_out))
            self.judged = self.held_out = EncodedWindows.of(model, held_out, chosen)
            if len(stretches := held_out.stretches(chosen, recipe.STRETCHES)) > 2:
                self._even_out(self.held_out, stretches)

    def _even_out(self, held_out: EncodedWindows, stretches: Sequence[Tensor]) -> None:
        """No stretch of the hold-out counts for more than a typical one, so that a single holiday
        or outage does not decide whether tuning pays."""
        losses = np.abs([self._loss(held_out, ids) for ids in stretches]) + 1e-12
        shares = np.minimum(np.median(losses) / losses, 1)
        weight = held_out.examples.weight.clone()
        sizes = np.array([float(weight[ids].sum()) for ids in stretches]) + 1e-12
        for ids, share in zip(stretches, shares, strict=True):
            weight[ids] *= share
        self.judged = EncodedWindows(held_out.examples._replace(weight=weight))
        plain, evened = (np.average(losses, weights=w) for w in (sizes, sizes * shares))
        self.score_scale = float(plain / evened)

    def _start_ridge(self, model: ForecastModel, loss_name: str | None) -> None:
        """A new network starts from the regression. Beside a pretrained one, it has to wait."""
        ridge = Ridge(model, loss_name)
        if self.pretrained:
            model.set_linear_path(None)
            self.ridge = ridge if self.budget and self.held_out else None
        elif len(self.windows):
            self.ridge = ridge
            ridge.start(self.windows, self.held_out)

    def next_round(self, rank: int = 0, world_size: int = 1) -> Tensor:
        """This process's share of the round's windows, described as [step, batch, ...]."""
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
            self._blend(self.average, self.trained, None)

    def _copy(self) -> list[Tensor]:
        return [weights.detach().clone() for weights in self.trained]

    @torch.no_grad()
    def _take(self, weights: Sequence[Tensor]) -> None:
        for own, given in zip(self.trained, weights, strict=True):
            own.copy_(given)

    def end_round(self, training_loss: float) -> None:
        """Score the weights and decide what comes next. `step` has been advanced by the loop."""
        if self.step and not training_loss < self.divergence:
            raise diverged(self.step)
        score, searching = math.nan, self.last_pass_from < 0
        if self.judged is not None and searching and self.budget:
            latest = self._copy()
            self._take(latest if self.paper else self.average)
            score = self.score_scale * self._score(self.judged, recipe.VALIDATION_SEQUENCES)
            if self.best is None or score < self.best.loss:
                self.best = Snapshot(score, self.step, self._copy())
            self._take(latest)
            stalled = self.step - self.best.step >= recipe.PATIENCE * self.round_steps
            if stalled and (self.paper or self.pretrained or 2 * self.step >= self.search_steps):
                self.end = self.step
        self.history.append(
            {"step": self.step, "training_loss": training_loss, "validation_loss": score}
        )
        if self.step >= self.end and searching:
            self._end_search()
            if self.last_pass_share and self.best is not None:
                n_steps = max(self.last_pass_share * self.best.step, recipe.LEAST_LAST_PASS)
                self.end = min(self.step + math.ceil(self.trust * n_steps), self.budget)
                self.windows = self._all_windows()
        if self.step >= self.end:
            self.finish()

    def finish(self) -> None:
        """Give the model its final weights."""
        if self.last_pass_from < 0:  # the search was cut short
            self._end_search()
        self._take(self.average)
        if self.step and self._score(self.windows, 64) > self.divergence:
            raise diverged(self.step)
        check_weights(self.model, self.step)
        self.model.record = replace(
            self.model.record,
            history=self.history,
            batch_size=self.batch_size,
            max_steps=self.budget,
            period_effects=period_effects(self.model, self.windows),
        )
        self.done = True

    def _score(self, windows: AnyWindows, n_sequences: int) -> float:
        n_sequences = min(n_sequences, recipe.SCORED_VALUES // self.model.spec.task.horizon)
        count = max(n_sequences // windows.columns_per_window, 4)
        return self._loss(windows, windows.evenly_chosen(count))

    @torch.no_grad()
    def _loss(self, windows: AnyWindows, described: Tensor) -> float:
        total, weight = torch.zeros(2, device=self.model.device)
        with evaluating(self.model):
            for example in map(windows.gather, described.split(2 * self.batch_size)):
                count = example.weight.sum()
                total = total + self.criterion(self.model(example.batch), example) * count
                weight = weight + count
        score = float(total) / max(float(weight), 1e-12)
        if not math.isfinite(score):
            raise diverged(self.step)
        return score

    def _all_windows(self) -> AnyWindows:
        if isinstance(self.windows, EncodedWindows) and isinstance(self.held_out, EncodedWindows):
            return self.windows + self.held_out
        return self.everything

    @torch.no_grad()
    def _end_search(self) -> None:
        """Settle the weights and measure their errors while the hold-out is still unseen."""
        n_windows = self.n_errors / self.model.spec.task.horizon
        if self.best is None:
            self._take(self.trained if self.paper else self.average)
        elif self.pretrained:
            first = self.history[0]["validation_loss"]
            self.trust = recipe.trust((first - self.best.loss) / (abs(first) + 1e-12), n_windows)
            pairs = zip(self.start, self.best.weights, strict=True)
            self._take([start.lerp(best, self.trust) for start, best in pairs])
        else:
            self._take(self.best.weights)
        if self.pretrained and self.ridge is not None and self.held_out is not None:
            self.ridge = self.ridge.join(self.windows, self.held_out, n_windows)
        if self.calibrates:
            self.model.calibration = calibrate(
                self.model, self.held_out or self.windows, self.n_errors, self.everything
            )
        if self.ridge is not None and self.held_out is not None and not self.paper:
            self.ridge.solve_again(self._all_windows())
        self.last_pass_from = self.step
        for average, weights in zip(self.average, self.trained, strict=True):
            average.copy_(weights)
