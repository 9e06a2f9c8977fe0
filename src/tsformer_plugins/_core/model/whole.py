"""The whole model: scaling, mask, time encoding, linear path and network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.spec import Spec
from ..data.columns import Columns
from ..data.panel import Batch
from ..networks.base import Network
from ..networks.layers.randomness import InitialiseFrom
from ..networks.layers.time_encoding import Calendar, Time2Vec
from .fitted import Calibration, FitRecord
from .linear_path import LinearPath
from .scaling import FixedScaler, Scaled, standardise
from .tokens import by_target, tokenise

# Standardised covariates are clipped here, so that a wild value cannot overflow float32.
COVARIATE_RANGE = 1e3


class Forecast(NamedTuple):
    output: Tensor  # [batch, target, horizon, output]; output 0 is the standardised point forecast
    loc: Tensor  # [batch, target, 1], float64
    scale: Tensor  # [batch, target, 1], float64

    @property
    def point(self) -> Tensor:
        """The forecast [batch, target, horizon] in the user's units."""
        return self.loc + self.scale * self.output[..., 0]


class ForecastModel(nn.Module):
    """Maps a `Batch` to a `Forecast`.

    Its spec, weights, columns and calibration are all that an adapter needs to serve it.
    """

    def __init__(self, spec: Spec, seed: int = 0) -> None:
        super().__init__()
        self.spec = spec
        self.columns = Columns()
        self.calibration = Calibration()
        self.record = FitRecord()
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
        spec, path = self.spec, self.linear_path
        target, covariates = self.scale(batch)
        features = None
        if path is not None:
            target, features, effect = path.regressors(target, covariates)
        static = self._static_features(batch, features)
        tokens = tokenise(spec, batch, target, covariates, static, self.time)
        if precision is None:
            output = self.network(tokens)
        else:
            with torch.autocast(self.device.type, precision, cache_enabled=False):
                output = self.network(tokens)
        output = by_target(spec, output.to(self.dtype), batch.past_target.shape[1])
        if path is not None:
            output, gates = output.split([spec.task.n_outputs, spec.n_gates], -1)
            linear = path(features, gates) + effect
            output = output + F.pad(linear[..., None], (0, spec.task.n_outputs - 1))
        return Forecast(output, target.loc, target.scale)

    def scale(self, batch: Batch) -> tuple[Scaled, Scaled | None]:
        """The target [batch, target, context] and any covariates [batch, past + future,
        context + horizon], standardised and in the weights' number format."""
        scaler = standardise if self.spec.settings.scaling == "window" else self.target_scaler
        target = scaler(batch.past_target)
        target = target._replace(normalised=target.normalised.to(self.dtype))
        if not self.spec.has_covariates:
            return target, None
        future = F.pad(batch.future_covariates, (0, 0, self.spec.task.n_past, 0), value=torch.nan)
        covariates = self.covariate_scaler(torch.cat([batch.past_covariates, future], 2))
        return target, covariates._replace(normalised=self._clipped(covariates.normalised))

    def _clipped(self, covariates: Tensor) -> Tensor:
        return covariates.clamp(-COVARIATE_RANGE, COVARIATE_RANGE).to(self.dtype)

    def _static_features(self, batch: Batch, regressors: Tensor | None) -> Tensor | None:
        """[batch, target, feature]: static covariates, roughness, and the column's identity."""
        if not self.spec.static_features:
            return None
        n_batch, n_targets, _ = batch.past_target.shape
        parts = [self._clipped(self.static_scaler(batch.static.mT).normalised.mT)]
        if self.linear_path is not None and regressors is not None:
            parts.append(self.linear_path.roughness(regressors))
        identity = torch.eye(
            n_targets, self.spec.column_features, dtype=self.dtype, device=self.device
        )
        return torch.cat([*parts, identity.expand(n_batch, -1, -1)], 2)
