"""Applies the core's recipe from Lightning's hooks."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from .._core.data.windows import Example
from .._core.model.modes import full_precision
from .._core.model.scaling import standardise
from .._core.model.whole import ForecastModel, Model
from .._core.networks.layers.randomness import draw_from
from .._core.training.calibration import calibrate
from .._core.training.kept import kept_if_repaid
from .._core.training.optimizer import clip_gradients, make_optimizer, schedule
from .._core.training.periods import period_effects
from .._core.training.progress import Progress
from .._core.training.recipe import narrow_precision, peak_rate
from .._core.training.ridge import start_linear_path
from .._core.training.state import Training
from ._planning import Plan
from ._windows import bare_batch

if TYPE_CHECKING:
    from darts.models.forecasting.pl_forecasting_module import PLForecastingModule as Base
else:
    Base = object


class RecipeHooks(Base):
    """With explicit epochs, only the recipe's start, optimiser, schedule and loss apply."""

    plan: Plan
    recipe: Training

    @property
    def fits_a_point(self) -> bool:
        """Whether the user's `loss_fn` trains the model, and so no distribution is learned."""
        return self.custom_loss and self.likelihood is None

    @property
    def loss_name(self) -> str | None:
        """The core's name for the user's loss, or for the nearest that it has."""
        if not self.fits_a_point:
            return None
        return "mse" if isinstance(self.criterion, torch.nn.MSELoss) else "mae"

    def configure_optimizers(self) -> Any:
        # This is the first hook that runs with the weights on their device.
        plan = self.plan
        windows = plan.windows.to(self.device)
        if plan.budgeted:
            self.recipe = Training(
                self.core,
                plan.settings,
                windows,
                self.loss,
                plan.seed,
                validation=plan.validation and plan.validation.to(self.device),
                fresh=plan.fresh,
                loss_name=self.loss_name,
                calibrates=not self.fits_a_point,
            )
            self.n_steps = self.recipe.budget
            self.core.record.history = self.recipe.history  # for checkpoints along the way
        else:
            if plan.timed and not plan.probing:
                steps = math.inf if plan.settings.max_steps is None else plan.settings.max_steps
                n_drawn = steps * self.trainer.datamodule.batch_size
                plan.windows = windows = kept_if_repaid(self.core, windows, n_drawn)
            if plan.fresh and not plan.probing and isinstance(self.core, ForecastModel):
                start_linear_path(self.core, self.loss_name, windows)
            self.n_steps = self.trainer.estimated_stepping_batches
            if plan.settings.max_steps is not None:
                last = self.global_step + plan.settings.max_steps
                self.n_steps = min(self.n_steps, max(last, self.trainer.min_steps or 0))
            self.core.record.history = []
        if self.n_steps == 0:
            self.trainer.limit_train_batches = self.trainer.fit_loop.max_batches = 0
        if plan.own_optimizer:
            return super().configure_optimizers()
        given = self.optimizer_kwargs.get("lr")
        rate = given or peak_rate(self.core, None, plan.fresh)
        optimizer, scheduler = make_optimizer(self.core, rate, lambda s: self._rate(s), self.paper)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    @property
    def paper(self) -> bool:
        return self.plan.settings.recipe == "paper"

    def _rate(self, step: int) -> float:
        if not hasattr(self, "plan"):
            return 1.0
        if self.plan.budgeted:
            return self.recipe.rate()
        return schedule(step, self.n_steps, self.paper, self.current_epoch)

    def on_train_start(self) -> None:
        plan, rank = self.plan, self.trainer.global_rank
        draw_from(self.core, torch.Generator(self.device).manual_seed(plan.seed + 1 + rank))
        self.narrow = narrow_precision(plan.settings, self.core)
        shown = rank == 0 and self.trainer.progress_bar_callback is None
        self.progress = Progress(self.core.spec.network, self.n_steps, shown and plan.verbose)
        self.losses: list[Tensor] = []
        self.first_step = self.global_step

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        if self.plan.probing:  # the same dropout at each step, as the batch is the same
            draw_from(self.core, torch.Generator(self.device).manual_seed(self.plan.seed))
        loss = self._step(
            self._example(batch), self.narrow, self.train_criterion, self.train_metrics
        )
        self.losses.append(loss.detach())
        if self.plan.budgeted:
            self.recipe.step += 1
        elif self.trainer.is_last_batch or self.logger or self.trainer.progress_bar_callback:
            self.log("train_loss", loss, prog_bar=True, batch_size=1)
        return loss

    def validation_step(self, batch: Any, batch_idx: int) -> Tensor:
        example = self._example(batch)
        with full_precision(self.device):
            loss = self._step(example, None, self.val_criterion, self.val_metrics)
        score = self._held_out_loss() if self.plan.holds_out else loss
        self.log("val_loss", score, prog_bar=True, batch_size=len(example.target), sync_dist=True)
        return loss

    def _held_out_loss(self) -> float:
        """The recipe's latest score. Once it trains on the hold-out too, its best one."""
        scores = [record["validation_loss"] for record in self.recipe.history]
        return float(np.nanmin(scores)) if math.isnan(scores[-1]) else scores[-1]

    def _step(
        self, example: Example, precision: torch.dtype | None, criterion: Any, metrics: Any
    ) -> Tensor:
        forecast = self.core(example.batch, precision)
        loss = self.loss(forecast, example, criterion)
        if len(metrics):
            known = (example.weight > 0).all(1)
            output = self.as_output(self.core.distribution(forecast))
            output = output.replace(prediction=output.prediction[known][None].detach())
            self._update_metrics(output, example.target.mT[known][None], metrics)
        return loss

    def _example(self, batch: Any) -> Example:
        """In a batch of a user's own dataset, the window has to stand in for its series."""
        if isinstance(batch, Example):
            return batch
        task = self.core.spec.task
        if task.clock is not None:
            raise ValueError(
                "This model reads time stamps, which these samples lack. "
                "Pass the series to fit(), or a SequentialTorchTrainingDataset."
            )
        inputs, target = bare_batch(task, batch, task.horizon), batch.future_target.double().mT
        weight = (target == target).float()
        if batch.sample_weight is not None:
            weight = weight * batch.sample_weight.mT
        unit = standardise(torch.cat([inputs.past_target, target], 2)).scale
        return Example(inputs, target, weight, unit)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        if not self.paper and self.trainer.gradient_clip_val is None:
            clip_gradients(optimizer)
        if self.plan.probed is not None:
            self.plan.probed.append(float(self.losses[-1]))
            for group in optimizer.param_groups:  # the sweep has given them all one rate
                group["lr"] *= group.get("share", 1)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.progress.update()
        if not self.plan.budgeted:
            # Lightning's own limit, which its tuners set, comes first.
            budget = self.plan.settings.max_steps
            spent = budget is not None and self.global_step - self.first_step >= budget
            self.trainer.should_stop |= spent and self.trainer.max_steps == -1
            return
        self.recipe.update_average()
        if len(self.losses) == self.recipe.round_steps or self.recipe.step == self.recipe.end:
            self.recipe.end_round(self._mean_loss())
            self.progress.show(self.recipe.history[-1], self.recipe.done)
            self.trainer.should_stop |= self.recipe.done

    def _mean_loss(self) -> float:
        mean, self.losses = torch.stack(self.losses).mean(), []
        return float(self.trainer.strategy.reduce(mean))

    def on_train_epoch_end(self) -> None:
        super().on_train_epoch_end()
        if self.plan.budgeted:
            latest = self.recipe.history[-1]
            self.log("train_loss", latest["training_loss"], prog_bar=True, sync_dist=True)
        elif self.losses:
            record = {
                "step": self.global_step,
                "training_loss": self._mean_loss(),
                "validation_loss": float(self.trainer.callback_metrics.get("val_loss", math.nan)),
            }
            self.core.record.history.append(record)
            self.progress.show(record)

    def on_train_end(self) -> None:
        self.progress.close()
        if not self.plan.budgeted:
            self.measure(self.core)
        elif not self.recipe.done:  # a callback has stopped the fit
            self.recipe.finish()

    def measure(self, core: Model) -> None:
        """Calibrate weights that the recipe has not chosen."""
        windows = self.plan.windows.to(core.device)
        if not self.fits_a_point:
            held_out = self.plan.validation.to(core.device) if self.plan.validation else windows
            core.calibration = calibrate(core, held_out, held_out.n_values, windows)
        core.record.period_effects = period_effects(core, windows)

    def end_fit(self) -> None:
        """Drop the training data and the progress bar, however the fit has ended."""
        if hasattr(self, "progress"):
            self.progress.close()
        for name in ("plan", "recipe", "progress", "losses"):
            self.__dict__.pop(name, None)
        draw_from(self.core, None)
