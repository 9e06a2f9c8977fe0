"""The Lightning module. darts writes this module's path into saved models, so it must not move."""

import copy
import json
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from darts.models.forecasting.pl_forecasting_module import PLForecastingModule
from darts.utils.data.torch_datasets.utils import PLModuleOutput
from torch import Tensor
from torch.nn import functional as F

from .._core import saving
from .._core.data.windows import Example
from .._core.model.whole import Forecast, ForecastModel
from .._core.networks.layers.dense import Dropout
from .._core.rollout import whole_horizons
from .._core.training import losses
from ._conversion import core_batch, order_of, stamps_around
from ._likelihoods import Sizes, likelihood_loss, raw_output
from ._training import RecipeHooks


class ForecastModule(RecipeHooks, PLForecastingModule):
    """Wraps the core's model. Its state dict describes that model, which loading then builds."""

    core: ForecastModel

    def __init__(self, custom_loss: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.custom_loss = custom_loss
        if self.rin is not None:
            self.rin.requires_grad_(False)  # the core's own window scaling does its job

    def forward(self, x_in: Any) -> PLModuleOutput:
        batch = core_batch(self.core.spec.task, x_in)
        return self.as_output(self.core(batch))

    def as_output(self, forecast: Forecast) -> PLModuleOutput:
        """darts' [batch, horizon, target, parameter], in the user's units."""
        if self.likelihood is None:
            return PLModuleOutput(prediction=forecast.point.mT[..., None])
        return PLModuleOutput(prediction=raw_output(self.likelihood, forecast, self._sizes()))

    def _sizes(self) -> Sizes:
        loc, scale = self.core.target_scaler.statistics
        floor = (0.1 * scale).where(scale > 0, 1e-6 * loc.abs().clamp(min=1))
        return Sizes(floor, start=self.core.report.get("ridge_error", 0.7))

    def loss(self, forecast: Forecast, example: Example, criterion: Any = None) -> Tensor:
        if self.likelihood is not None:
            return likelihood_loss(self.likelihood, forecast, example, self._sizes())
        if not self.custom_loss:
            return losses.loss(self.robust_loss, forecast, example, self.paper)
        point = forecast.point
        target = example.target.where(example.weight > 0, point.detach())
        loss = (criterion or self.train_criterion)(point.mT, target.mT)
        return (loss * example.weight.mT).mean() if loss.ndim else loss

    def predict_step(self, batch: Any, batch_idx: int, dataloader_idx: int | None = None) -> Any:
        names = self.core.report.get("names", {})
        n_steps = whole_horizons(self.pred_n, self.output_chunk_length)
        forecasts, schemas, starts = super().predict_step(
            self.with_stamps(batch, n_steps), batch_idx, dataloader_idx
        )
        by_target = forecasts.unflatten(3, (batch.past_target.shape[2], -1))
        unknown = batch.past_target.isnan().all(1)[:, None, :, None]
        by_target = by_target.masked_fill(unknown, torch.nan)
        for row, schema in enumerate(schemas):
            if order := order_of(schema["columns"], names.get("series")):
                by_target[:, row] = by_target[:, row, :, np.argsort(order)]
        # Lightning would walk through lists, and every schema in them, in search of tensors.
        return by_target.flatten(3).to(batch.past_target.dtype), iter(schemas), iter(starts)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        if isinstance(batch, Example) and batch.target.device == device:
            return batch
        if not hasattr(batch, "series_schema"):
            return super().transfer_batch_to_device(batch, device, dataloader_idx)
        tensors = batch.replace(series_schema=None, pred_time=None)
        tensors = super().transfer_batch_to_device(tensors, device, dataloader_idx)
        return tensors.replace(series_schema=batch.series_schema, pred_time=batch.pred_time)

    def with_stamps(self, batch: Any, n_steps: int) -> Any:
        """Append the time stamps to the future covariates, which darts then rolls for us.

        Covariates are padded to whole chunks with NaN, which the core masks.
        """
        task, target = self.core.spec.task, batch.past_target.double()
        frequencies = [schema["time_freq"] for schema in batch.series_schema]
        stamps = stamps_around(task, batch.pred_time, frequencies, n_steps).to(target.device)
        known, future = stamps.split([task.context_length, n_steps], 1)

        def padded(values: Tensor) -> Tensor:
            return F.pad(values.double(), (0, 0, 0, n_steps - values.shape[1]), value=torch.nan)

        if batch.future_covariates is not None:
            known = torch.cat([batch.historic_future_covariates, known], 2)
            future = torch.cat([padded(batch.future_covariates), future], 2)
        later = batch.future_past_covariates
        return batch.replace(
            past_target=target,
            past_covariates=None if task.n_past == 0 else batch.past_covariates.double(),
            future_past_covariates=None if later is None else padded(later),
            historic_future_covariates=known,
            future_covariates=future,
        )

    def _get_batch_prediction(self, n: int, input_batch: Any, roll_size: int) -> Tensor:
        # Rolling by whole chunks keeps the first steps of a forecast the same for any n.
        whole = whole_horizons(n, roll_size) if roll_size == self.output_chunk_length else n
        return super()._get_batch_prediction(whole, input_batch, roll_size)[:, :n]

    def _get_mc_dropout_modules(self) -> set[Dropout]:
        return {m for m in self.modules() if isinstance(m, Dropout) and m.rate > 0}

    def set_mc_dropout(self, active: bool) -> None:
        for module in self._get_mc_dropout_modules():
            module.train(bool(active))

    def get_extra_state(self) -> Tensor:
        # As a tensor of JSON, since tools take a state dict to hold tensors only.
        text = json.dumps({"spec": saving.pack_spec(self.core.spec), "report": self.core.report})
        return torch.frombuffer(bytearray(text, "utf-8"), dtype=torch.uint8).clone()

    def set_extra_state(self, description: Tensor) -> None:
        """Runs before the weights of child modules are loaded."""
        packed = json.loads(description.cpu().numpy().tobytes())
        spec = saving.unpack_spec(packed["spec"])
        spec = replace(spec, task=replace(spec.task, shift=self.output_chunk_shift))
        if not hasattr(self, "core") or saving.pack_spec(self.core.spec) != saving.pack_spec(spec):
            self.core = ForecastModel(spec).to(self.device, self.dtype)
        self.core.report = packed["report"]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if self._trainer is None:
            self.train_criterion = copy.deepcopy(self.criterion)
            self.val_criterion = copy.deepcopy(self.criterion)
