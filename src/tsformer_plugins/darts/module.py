"""The Lightning module. darts writes this module's path into saved models, so it must not move."""

import copy
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from darts.models.forecasting.pl_forecasting_module import PLForecastingModule
from darts.utils.data.torch_datasets.utils import PLModuleOutput
from torch import Tensor

from .._core import saving
from .._core.data.panel import Batch
from .._core.data.windows import Example
from .._core.format1 import migration
from .._core.format1.model import Format1Model
from .._core.model.distribution import Distribution
from .._core.model.head import Forecast, trainable_point
from .._core.model.paths import Dependence
from .._core.model.whole import Model
from .._core.networks.layers.dense import Dropout
from .._core.rollout import roll_out
from .._core.training.losses import Loss
from . import _format1, _likelihoods
from ._queries import Query, bare_query
from ._training import RecipeHooks
from ._windows import bare_batch


def as_tensor(description: dict[str, Any]) -> Tensor:
    """JSON as bytes, since tools take a state dict to hold tensors only."""
    return torch.frombuffer(bytearray(json.dumps(description), "utf-8"), dtype=torch.uint8).clone()


def from_tensor(description: Tensor) -> dict[str, Any]:
    return json.loads(description.cpu().numpy().tobytes())


class ForecastModule(RecipeHooks, PLForecastingModule):
    """Wraps the core's model. Its state dict describes that model, which loading then builds."""

    core: Model

    def __init__(self, custom_loss: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.custom_loss = custom_loss
        if self.rin is not None:
            self.rin.requires_grad_(False)  # the core's own window scaling does its job

    def forward(self, x_in: Any) -> PLModuleOutput:
        task = self.core.spec.task
        batch = bare_batch(task, x_in, task.horizon)
        if self._has_format_1_likelihood:
            return PLModuleOutput(prediction=_format1.raw_output(self.likelihood, self.core, batch))
        return self.as_output(self.core.distribution(self.core(batch)))

    @property
    def _has_format_1_likelihood(self) -> bool:
        """Such a model has no calibration until it is fitted again."""
        uncalibrated = not self.core.calibration.dependence
        return self.likelihood is not None and isinstance(self.core, Format1Model) and uncalibrated

    def as_output(self, distribution: Distribution) -> PLModuleOutput:
        """darts' [batch, horizon, target, parameter], in the user's units."""
        if self.likelihood is None:
            return PLModuleOutput(prediction=distribution.point.mT[..., None])
        raw = _likelihoods.raw_output(self.likelihood, distribution)
        return PLModuleOutput(prediction=raw.transpose(1, 2))

    def loss(self, forecast: Forecast, example: Example, criterion: Any = None) -> Tensor:
        if not self.fits_a_point:
            return Loss(paper=self.paper)(forecast, example)
        frame = forecast.frame
        scaled = trainable_point(forecast, self.core.spec.task.point, frame.scaled(example.target))
        point = frame.loc + frame.scale * scaled
        target = example.target.where(example.weight > 0, point.detach())
        loss = (criterion or self.train_criterion)(point.mT, target.mT)
        return (loss * example.weight.mT).mean() if loss.ndim else loss

    def predict_step(self, batch: Any, batch_idx: int, dataloader_idx: int | None = None) -> Any:
        """Forecasts [sample, batch, step, component], with their schemas and first time stamps."""
        is_bare = not isinstance(batch, Query)
        query = bare_query(self.core, batch, self.pred_n) if is_bare else batch
        n_samples = self.pred_num_samples
        # Without dropout, one pass of the network serves every sample.
        at_once = max(self.pred_batch_size // len(query.batch.past_target), 1)
        at_once = at_once if self._repeats_passes else n_samples
        counts = [min(at_once, n_samples - done) for done in range(0, n_samples, at_once)]
        forecasts = torch.cat([self._paths(query, count) for count in counts])
        for row, order in enumerate(query.orders):
            if isinstance(order, list):
                forecasts[:, row] = forecasts[:, row, :, np.argsort(order)]
        # Lightning would walk through lists, and every schema in them, in search of tensors.
        labels = iter(query.schemas or ()), iter(query.starts or ())
        return forecasts.flatten(3).to(query.dtype), *labels

    @property
    def _repeats_passes(self) -> bool:
        return self.pred_mc_dropout or self._has_format_1_likelihood

    def _paths(self, query: Query, count: int) -> Tensor:
        """`count` forecasts of each window, as [sample, batch, step, target, parameter]."""
        n_passes = count if self._repeats_passes else 1
        *parts, later = (
            part.to(self.device).expand(n_passes, -1, -1, -1).flatten(0, 1)
            for part in (*query.batch, query.later_covariates)
        )
        batch, likelihood, draw = Batch(*parts), self.likelihood, None
        if self._has_format_1_likelihood:

            def draw(window: Batch) -> Tensor:
                return likelihood.sample(_format1.raw_output(likelihood, self.core, window)).mT

        found = roll_out(self.core, batch, self.pred_n, self.pred_roll_size, later, draw)
        paths = found.point.mT[None, ..., None]
        if likelihood is not None and self.predict_likelihood_parameters:
            raw = (
                _format1.raw_output(likelihood, self.core, batch)
                if draw is not None
                else self.as_output(found).prediction
            )
            parameters = likelihood.predict_likelihood_parameters(raw)[:, : self.pred_n]
            paths = parameters.unflatten(2, (paths.shape[3], -1)).masked_fill(
                paths.isnan(), torch.nan
            )
        elif likelihood is not None and draw is None:
            rng = np.random.default_rng(int(torch.randint(2**62, ())))  # which darts has seeded
            dependence = Dependence(*self.core.calibration.dependence)
            levels = dependence.levels((count // n_passes, *found.point.shape), rng)
            samples = _likelihoods.sample(likelihood, found, np.moveaxis(levels, 0, -1))
            paths = samples.permute(3, 0, 2, 1)[..., None].masked_fill(paths.isnan(), torch.nan)
        return paths.expand(count // n_passes, -1, -1, -1, -1).reshape(count, -1, *paths.shape[2:])

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        # `predict_step` moves its own tensors, and so spares Lightning a walk through the schemas.
        if self.trainer.predicting or (
            isinstance(batch, Example) and batch.target.device == device
        ):
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    def _get_mc_dropout_modules(self) -> set[Dropout]:
        return {m for m in self.modules() if isinstance(m, Dropout) and m.rate > 0}

    def set_mc_dropout(self, active: bool) -> None:
        for module in self._get_mc_dropout_modules():
            module.train(bool(active))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """None for weight averaging to blend: it would corrupt indexes and bit patterns."""
        return iter(())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if hasattr(self, "plan") and not (self.plan.budgeted or self.plan.probing):
            self.measure(self.core)  # this epoch's weights may be the ones that are used
        # Weight averaging saves its own copy of the module, of which only the weights are current.
        weights = dict(self.named_parameters())
        saved = checkpoint["state_dict"]
        current = self.state_dict().items()
        checkpoint["state_dict"] = {k: saved[k] if k in weights else v for k, v in current}

    def get_extra_state(self) -> Tensor:
        return as_tensor(saving.describe(self.core))

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        """Upgrade what an earlier version saved, before any of it is read."""
        if (extra := prefix + "_extra_state") in state:
            core = prefix + "core."
            weights = {
                k.removeprefix(core): state.pop(k) for k in list(state) if k.startswith(core)
            }
            packed = migration.model(from_tensor(state[extra]) | {"weights": weights})
            state |= {core + name: value for name, value in packed.pop("weights").items()}
            state[extra] = as_tensor(packed)
        super()._load_from_state_dict(state, prefix, *args)

    def set_extra_state(self, description: Tensor) -> None:
        """Runs before the weights of child modules are loaded."""
        packed = from_tensor(description)
        spec = saving.unpack_spec(packed["spec"])
        spec = replace(spec, task=replace(spec.task, shift=self.output_chunk_shift))
        if not hasattr(self, "core") or saving.pack_spec(self.core.spec) != saving.pack_spec(spec):
            self.core = saving.build(spec).to(self.device, self.dtype)
        saving.restore_findings(self.core, packed)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if self._trainer is None:
            self.train_criterion = copy.deepcopy(self.criterion)
            self.val_criterion = copy.deepcopy(self.criterion)
