"""The whole model: scaling, mask, time encoding, linear path and network."""

import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.spec import Spec
from ..data.panel import Batch
from ..networks.base import Network, Tokens
from ..networks.layers.randomness import InitialiseFrom
from ..networks.layers.time_encoding import Calendar, Time2Vec
from .linear_path import LinearPath
from .scaling import FixedScaler, Scaled, fill_gaps, standardise

# Standardised covariates are clipped here, so that a wild value cannot overflow float32.
COVARIATE_RANGE = 1e3
# Threads take turns on a GPU: cuDNN's switches are global, and graph capture is easily upset.
GPU_LOCK = threading.RLock()


class Forecast(NamedTuple):
    output: Tensor  # [batch, target, horizon, output]; output 0 is the standardised point forecast
    loc: Tensor  # [batch, target, 1], float64
    scale: Tensor  # [batch, target, 1], float64

    @property
    def point(self) -> Tensor:
        """The forecast [batch, target, horizon] in the user's units."""
        return self.loc + self.scale * self.output[..., 0]


class Prepared(NamedTuple):
    """A batch after scaling, in the weights' number format."""

    target: Scaled
    covariates: Tensor  # [batch, past + future, context + horizon]
    covariates_observed: Tensor
    features: Tensor | None  # the linear path's regressors
    effect: Tensor | float  # of the known covariates on the horizon


class ForecastModel(nn.Module):
    """Maps a `Batch` to a `Forecast`."""

    def __init__(self, spec: Spec, seed: int = 0) -> None:
        super().__init__()
        self.spec = spec
        # What training found, in built-in types: its history, calibration and period effects.
        self.report: dict[str, Any] = {}
        task, settings = spec.task, spec.settings
        self.target_scaler = FixedScaler(task.n_targets)
        self.covariate_scaler = FixedScaler(task.n_past + task.n_future)
        self.static_scaler = FixedScaler(task.n_static)
        self.linear_path = LinearPath(task) if settings.linear_path else None
        with InitialiseFrom(torch.Generator().manual_seed(seed)):
            self.time = Time2Vec(spec) if settings.time_encoding == "time2vec" else Calendar()
            self.network = Network.by_name[spec.network](spec)

    @property
    def dtype(self) -> torch.dtype:
        return next(self.network.parameters()).dtype

    @property
    def device(self) -> torch.device:
        return self.target_scaler.bits.device

    def forward(self, batch: Batch, precision: torch.dtype | None = None) -> Forecast:
        """`precision` runs the network, and it alone, in a narrower number format."""
        prepared = self.prepare(batch)
        tokens = self._tokens(batch, prepared)
        if self.device.type == "cuda" and not self.training:
            # cuDNN would round float32 to TensorFloat-32.
            with GPU_LOCK, torch.backends.cudnn.flags(enabled=False):
                output = self.network(tokens)
        elif precision is None:
            output = self.network(tokens)
        else:
            with torch.autocast(self.device.type, precision, cache_enabled=False):
                output = self.network(tokens)
        task = self.spec.task
        width = task.n_outputs + self.spec.n_gates
        output = output.to(self.dtype).unflatten(2, (-1, width)).transpose(1, 2)
        output = output.reshape(len(batch.past_target), -1, task.horizon, width)
        if self.linear_path is not None:
            output, gates = output.split([task.n_outputs, self.spec.n_gates], -1)
            linear = self.linear_path(prepared.features, gates) + prepared.effect
            output = output + F.pad(linear[..., None], (0, task.n_outputs - 1))
        return Forecast(output, prepared.target.loc, prepared.target.scale)

    def prepare(self, batch: Batch) -> Prepared:
        task, dtype = self.spec.task, self.dtype
        scaler = standardise if self.spec.settings.scaling == "window" else self.target_scaler
        target = scaler(batch.past_target)
        target = target._replace(normalised=target.normalised.to(dtype))
        covariates = observed = filled = target.normalised[:, :0]
        if self.spec.has_covariates:
            future = F.pad(batch.future_covariates, (0, 0, task.n_past, 0), value=torch.nan)
            scaled = self.covariate_scaler(torch.cat([batch.past_covariates, future], 2))
            covariates = scaled.normalised.clamp(-COVARIATE_RANGE, COVARIATE_RANGE).to(dtype)
            observed = scaled.observed
        if self.linear_path is None:
            return Prepared(target, covariates, observed, None, 0.0)
        effect: Tensor | float = 0.0
        if task.n_future:
            known = fill_gaps(covariates[:, task.n_past :], observed[:, task.n_past :])
            target, effect = self.linear_path.remove_effects(target, known)
        if task.n_past:
            past = (slice(None), slice(task.n_past), slice(task.context_length))
            filled = fill_gaps(covariates[past], observed[past])
        features = self.linear_path.features(target, filled)
        return Prepared(target, covariates, observed, features, effect)

    def _tokens(self, batch: Batch, prepared: Prepared) -> Tokens:
        spec, task, dtype = self.spec, self.spec.task, self.dtype
        n_batch, n_targets, context = batch.past_target.shape
        copies = 1 if spec.mixed else n_targets

        def per_sequence(shared: Tensor) -> Tensor:
            return shared[:, None].expand(-1, copies, *shared.shape[1:]).flatten(0, 1)

        # Patches are aligned at the cutoff, so the oldest and the furthest may be partial.
        before = spec.past_tokens * spec.patch - context
        after = spec.future_tokens * spec.patch - task.horizon
        target = prepared.target
        values = torch.stack([target.normalised, target.observed.to(dtype)], 2)
        values = F.pad(values.view(n_batch * copies, -1, context), (before, task.horizon + after))
        steps = per_sequence(self.time(batch.future_stamps).to(dtype))
        time = torch.cat(
            [
                per_sequence(self.time(self._first_of_each_patch(batch.past_stamps, before))),
                steps[:, :: spec.patch],
            ],
            1,
        ).to(dtype)
        if spec.has_covariates:
            pairs = torch.stack([prepared.covariates, prepared.covariates_observed.to(dtype)], 2)
            pairs = per_sequence(pairs.flatten(1, 2))
            values = torch.cat([values, F.pad(pairs, (before, after))], 1)
            steps = torch.cat([pairs[:, 2 * task.n_past :, context:].mT, steps], 2)
        if spec.static_features:
            static = self.static_scaler(batch.static.mT).normalised.mT
            static = static.clamp(-COVARIATE_RANGE, COVARIATE_RANGE).to(dtype)
            columns = torch.eye(n_targets, spec.column_features, dtype=dtype, device=time.device)
            if self.linear_path is not None and prepared.features is not None:
                static = torch.cat([static, self.linear_path.roughness(prepared.features)], 2)
            static = torch.cat([static, columns.expand(n_batch, -1, -1)], 2)
            time = torch.cat([time, static.view(len(time), 1, -1).expand(-1, time.shape[1], -1)], 2)
        return Tokens(values.unflatten(2, (-1, spec.patch)).transpose(1, 2).flatten(2), time, steps)

    def _first_of_each_patch(self, stamps: Tensor, padding: int) -> Tensor:
        return torch.cat(
            [stamps[..., :1], stamps[..., self.spec.patch - padding :: self.spec.patch]], 2
        )
