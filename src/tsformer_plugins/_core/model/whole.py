"""The whole model: effects, scaling, the guide, the network, its read-out and the head."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.spec import Spec
from ..data.columns import Columns
from ..data.panel import Batch
from ..networks.base import Network, Tokens
from ..networks.layers.randomness import InitialiseFrom
from ..networks.layers.time_encoding import Calendar, Time2Vec
from . import head
from .derived import DerivedCovariates
from .distribution import Distribution
from .effects import Effects
from .fitted import Calibration, FitRecord
from .guide import GATES, Guide, Reading, follow, read, step_position
from .head import Forecast, Frame
from .linear_path import LinearPath
from .local_time import by_local_time
from .readout import Readout
from .scaling import CovariateScaler, FixedScaler, Scaled, narrowed, scale_robustly
from .step_features import TaskFeatures
from .tokens import token_stamps, tokenise, with_masks

T = TypeVar("T")

# A window with more than this share of its values on the floor holds lumpy demand.
LUMPY_SHARE = 0.3


class Prepared(NamedTuple):
    """What the guide and the scaling give the read-out. Tensors are [batch, target, ...]."""

    frame: Frame
    steps: Tensor  # [..., horizon, feature]: what the guide says of each step
    guide: Guide | None
    effect: Tensor | None  # [..., horizon], scaled
    regressors: Tensor | None  # [..., feature], of the linear path


class Inputs(NamedTuple):
    """A batch before the network. A fit of few windows computes this once."""

    prepared: Prepared
    channels: Tensor  # [batch, target, channel, context]
    statistics: Tensor  # [batch, target, statistic]
    covariates: Tensor | None  # [batch, channel, context + horizon], if the network reads them
    token_stamps: Tensor  # [batch, stamp, token]
    of_steps: Tensor  # this and the rest as in `Encoded`
    static: Tensor
    stamps: Tensor


class Encoded(NamedTuple):
    """A batch after the network. A fit that leaves the network alone computes this once."""

    prepared: Prepared
    states: Tensor  # [batch, sequence, state, width]
    of_steps: Tensor  # [batch, horizon, feature]: covariates and calendar
    static: Tensor  # [batch, target, feature]
    stamps: Tensor  # [batch, stamp, horizon]


def map_tensors(function: Callable[..., Any], first: T, *others: T) -> T:
    """Apply `function` across nested tuples of tensors that have one structure."""
    if not isinstance(first, tuple):
        return first if first is None else function(first, *others)
    kind: Any = type(first)
    return kind(*(map_tensors(function, *parts) for parts in zip(first, *others, strict=True)))


class Model(nn.Module):
    """Maps a `Batch` to a `Forecast`.

    Its spec, weights, columns and calibration are all that an adapter needs to serve it.
    """

    def __init__(self, spec: Spec, seed: int) -> None:
        super().__init__()
        self.spec = spec
        self.spread_period = spec.task.season  # with which the spread repeats beyond the horizon
        self.columns = Columns()
        self.calibration = Calibration()
        self.record = FitRecord()
        self.target_scaler = FixedScaler(spec.task.n_targets)
        self.static_scaler = FixedScaler(spec.task.n_static)
        self.derived = DerivedCovariates(spec.task)
        learned_time = spec.settings.time_encoding == "time2vec"
        with InitialiseFrom(torch.Generator().manual_seed(seed)):
            self.time = Time2Vec(spec) if learned_time else Calendar(spec.task)
            self.network = Network.by_name[spec.network](spec)

    @property
    def dtype(self) -> torch.dtype:
        return next(self.network.parameters()).dtype

    @property
    def device(self) -> torch.device:
        return self.target_scaler.bits.device

    def distribution(self, forecast: Forecast) -> Distribution:
        """A forecast calibrated, cut at its floor, and in the user's units."""
        return head.calibrated(forecast, self.calibration, self.spec.task.point)

    def tune_only_the_readout(self, only: bool = True) -> None:
        """Freeze, or free, the weights whose work a fit can do once for each window."""
        for name, weights in self.named_parameters():
            weights.requires_grad_(not only or name.startswith(("readout", "time")))

    def all_covariates(self, batch: Batch) -> Tensor:
        """[batch, past + future + derived, context + horizon], with NaN for the future of the past
        ones."""
        future = F.pad(batch.future_covariates, (0, 0, self.spec.task.n_past, 0), value=torch.nan)
        given = torch.cat([batch.past_covariates, future], 2)
        if not self.spec.task.n_derived:
            return given
        stamps = torch.cat([batch.past_stamps, batch.future_stamps], 2)
        return torch.cat([given, self.derived(stamps)], 1)

    def static_features(self, batch: Batch) -> Tensor:
        """[batch, target, feature]: the static covariates, then which column it is."""
        n_batch, n_targets, _ = batch.past_target.shape
        static = narrowed(self.static_scaler(batch.static.mT), self.dtype).normalised.mT
        column, size = torch.arange(n_targets, device=self.device)[:, None], self.spec.column_group
        feature = torch.arange(self.spec.column_features, device=self.device)
        identity = torch.where(feature < size, column % size, size - 1 + column // size) == feature
        return torch.cat([static, identity.to(self.dtype).expand(n_batch, -1, -1)], 2)

    def run_network(self, tokens: Tokens, precision: torch.dtype | None) -> Tensor:
        """`precision` runs the network, and it alone, in a narrower number format."""
        if precision is None:
            return self.network(tokens)
        with torch.autocast(self.device.type, precision, cache_enabled=False):
            return self.network(tokens).to(self.dtype)


class ForecastModel(Model):
    """The model of today. With `linear_path=False` it has no effects, guide or linear path."""

    def __init__(self, spec: Spec, seed: int = 0) -> None:
        super().__init__(spec, seed)
        task, guided = spec.task, spec.settings.linear_path
        self.covariate_scaler = CovariateScaler(task.n_covariates)
        self.effects = Effects(task) if guided else None
        self.linear_path = LinearPath(task) if guided and spec.ridge else None
        self.task_features = TaskFeatures(spec)
        n_outputs = (sum(GATES) if guided else 1) + head.N_OUTPUTS
        with InitialiseFrom(torch.Generator().manual_seed(seed + 1)):
            self.readout = Readout(
                spec, self.network, spec.step_features, self.task_features.width, n_outputs
            )

    def forward(
        self, batch: Batch | Inputs | Encoded, precision: torch.dtype | None = None
    ) -> Forecast:
        return self.decode(batch if isinstance(batch, Encoded) else self.encode(batch, precision))

    def prepare(
        self, batch: Batch, path: LinearPath | None = None
    ) -> tuple[Prepared, Reading, Scaled | None]:
        """Also gives what the network reads: the target, and the scaled covariates. The regressors
        are those of the model's own linear path, or of a `path` that may yet join it."""
        task, context = self.spec.task, self.spec.task.context_length
        covariates = None
        if self.spec.has_covariates:
            covariates = narrowed(self.covariate_scaler(self.all_covariates(batch)), self.dtype)
        effect = None if self.effects is None else self.effects(batch, covariates)
        remainder = (
            batch.past_target if effect is None else batch.past_target - effect[..., :context]
        )
        remainder, steps = by_local_time(task, batch, remainder)
        target, frame = self._scaled(batch, remainder)
        steps = steps.expand(-1, remainder.shape[1], -1)

        if effect is None:
            channels = with_masks(target).unflatten(1, (-1, 2))
            positions = torch.stack(step_position(steps.clamp(min=1).to(self.dtype)), 3)
            reading = Reading(channels, frame.noise[..., :0], positions, frame.noise)
            return Prepared(frame, positions, None, None, None), reading, covariates

        effect = (effect[..., context:] / frame.scale).to(self.dtype)
        inputs = (
            target.normalised,
            target.observed.to(self.dtype),
            frame.scaled(frame.floor),
            effect,
            steps,
        )
        values, observed, zero, effects, steps = (x.flatten(0, 1) for x in inputs)
        reading, guide = read(values, observed, zero, effects, task.seasons, steps)
        by_window = partial(torch.unflatten, dim=0, sizes=(-1, remainder.shape[1]))
        reading, guide = map_tensors(by_window, reading), map_tensors(by_window, guide)
        path = path or self.linear_path
        regressors = None if path is None else path.regressors(target, covariates)
        frame = frame._replace(noise=reading.noise)
        return Prepared(frame, reading.steps, guide, effect, regressors), reading, covariates

    def _scaled(self, batch: Batch, past: Tensor) -> tuple[Scaled, Frame]:
        settings = self.spec.settings
        if settings.scaling == "window":
            target = scale_robustly(past, batch.statistic("change"), self.spec.task.seasons)
        else:
            target = self.target_scaler(past)
        # A series that has never changed may yet do so, the more likely the shorter it is.
        varies, n_observed = target.scale > 0, target.observed.sum(2, keepdim=True).clamp(min=1)
        guess = target.loc.abs().where(target.loc != 0, 1) / n_observed**2
        bounded = batch.statistic("never negative") > 0
        if settings.nonnegative != "auto":
            bounded = torch.full_like(bounded, settings.nonnegative)
        floor = torch.zeros_like(guess).masked_fill(~bounded, -torch.inf)
        noise = torch.ones_like(guess, dtype=self.dtype)
        scale = target.scale.where(varies, guess)
        on_floor = (batch.past_target == floor).sum(2, keepdim=True) > LUMPY_SHARE * n_observed
        lump = (batch.statistic("change").nan_to_num() / scale * on_floor).to(self.dtype)
        frame = Frame(target.loc, scale, floor, varies, noise, lump)
        return narrowed(target, self.dtype), frame

    def inputs(self, batch: Batch) -> Inputs:
        prepared, reading, covariates = self.prepare(batch)
        return Inputs(
            prepared,
            reading.channels,
            reading.statistics,
            with_masks(covariates) if covariates and self.spec.token_covariates else None,
            token_stamps(self.spec, batch),
            self.task_features.unlearned(covariates, batch.future_stamps, self.dtype),
            self.static_features(batch),
            batch.future_stamps,
        )

    def encode(self, batch: Batch | Inputs, precision: torch.dtype | None = None) -> Encoded:
        x = batch if isinstance(batch, Inputs) else self.inputs(batch)
        time = self.time(x.token_stamps)
        tokens = tokenise(self.spec, x.channels, x.covariates, x.statistics, x.static, time)
        states = self.run_network(tokens, precision)
        states = states.unflatten(0, (-1, 1 if self.spec.mixed else x.channels.shape[1]))
        return Encoded(x.prepared, states, x.of_steps, x.static, x.stamps)

    def decode(self, encoded: Encoded) -> Forecast:
        prepared = encoded.prepared
        features = self.task_features(encoded.of_steps, encoded.static, encoded.stamps, self.time)
        values, outputs = self.readout(encoded.states, prepared.steps, features)
        gates, shape = outputs.tensor_split([-head.N_OUTPUTS], -1)
        if self.effects is None:
            centre = values + gates[..., 0] * self.task_features.acts_alone
        else:
            # A new network may have to undo the guide, and so corrects it in larger steps.
            noise = prepared.frame.noise
            step = 0.5 * noise if self.spec.settings.pretrained else noise.sqrt()
            centre = self.guided(prepared, gates) + step * values
        if self.linear_path is not None:
            if self.spec.settings.pretrained:
                centre = centre.lerp(self.guided(prepared), self.linear_path.share)
            centre = centre + self.linear_path(prepared.regressors)
        return head.forecast_from(centre, shape, prepared.frame)

    def set_linear_path(self, path: LinearPath | None) -> None:
        self.linear_path, self.spec = path, replace(self.spec, ridge=path is not None)

    def guided(self, prepared: Prepared, gates: Tensor | None = None) -> Tensor:
        """The scaled forecast [batch, target, horizon] that `gates` choose; by default all 0."""
        assert prepared.guide is not None
        assert prepared.effect is not None
        task, effect = self.spec.task, prepared.effect
        if gates is None:
            gates = effect.new_zeros(*effect.shape, sum(GATES))
        steps = task.shift + torch.arange(1, task.horizon + 1, device=effect.device)
        return follow(prepared.guide, gates, steps) + effect
