"""Format 1's scaling, read-out and error model, which make its outputs a `Forecast`."""

from dataclasses import dataclass

import torch
from scipy.special import stdtrit
from torch import Tensor, nn
from torch.nn import functional as F

from ..config.spec import Spec
from ..data.panel import Batch
from ..model.constants import constant
from ..model.distribution import LEVELS
from ..model.head import Forecast, Frame
from ..model.scaling import FixedScaler, Scaled, narrowed, standardise
from ..model.tokens import token_stamps, tokenise, with_masks
from ..model.whole import Model
from ..networks.base import Network
from ..networks.layers.time_encoding import time_features
from .baselines import PARTS
from .linear_path import LinearPath


@dataclass(frozen=True)
class Format1Spec(Spec):
    n_outputs: int = 1  # per target and step: the point, then a spread or a likelihood's extras
    ridge_error: float = 0.7  # on the hold-out, which darts' likelihoods started their spread from

    @property
    def token_features(self) -> int:
        return 2 * self.patch * (self.targets_per_sequence + self.token_covariates)

    @property
    def window_statistics(self) -> int:
        return 0

    @property
    def column_group(self) -> int:
        return self.task.n_targets

    @property
    def static_features(self) -> int:
        """These include each window's roughness."""
        return super().static_features + 2 * self.targets_per_sequence * self.settings.linear_path

    @property
    def n_gates(self) -> int:
        return (1 + len(PARTS)) * self.settings.linear_path


class Readout(nn.Module):
    """A linear layer from each state to its run of steps, and a hidden one for a step's inputs."""

    def __init__(self, spec: Format1Spec, network: Network) -> None:
        super().__init__()
        self.horizon, self.steps_per_state = spec.task.horizon, network.steps_per_state
        n_outputs = spec.targets_per_sequence * (spec.n_outputs + spec.n_gates)
        self.n_known = 2 * spec.task.n_future + (spec.network == "Time2VecLSTM") * time_features(
            spec
        )
        self.linear = nn.Linear(network.state_width, self.steps_per_state * n_outputs)
        if self.n_known:
            self.from_state = nn.Linear(network.state_width, 16)
            self.from_step = nn.Linear(self.n_known, 16, bias=False)
            self.to_step = nn.Linear(16, n_outputs)

    def forward(self, states: Tensor, steps: Tensor) -> Tensor:
        """[batch, sequence, horizon, output], from states [batch, sequence, state, width] and
        steps [batch, 1, horizon, feature]."""
        output = self.linear(states).unflatten(3, (self.steps_per_state, -1)).flatten(2, 3)
        if not self.n_known:
            return output[:, :, : self.horizon]
        shared = self.from_state(states).repeat_interleave(self.steps_per_state, 2)
        hidden = shared[:, :, : self.horizon] + self.from_step(steps[..., : self.n_known])
        return output[:, :, : self.horizon] + self.to_step(F.gelu(hidden))


class Format1Model(Model):
    spec: Format1Spec

    def __init__(self, spec: Format1Spec, seed: int = 0) -> None:
        super().__init__(spec, seed)
        self.spread_period = 1
        self.covariate_scaler = FixedScaler(spec.task.n_past + spec.task.n_future)
        self.linear_path = LinearPath(spec.task) if spec.settings.linear_path else None
        with torch.random.fork_rng(devices=[]):
            self.readout = Readout(spec, self.network)

    def outputs(self, batch: Batch, precision: torch.dtype | None = None) -> tuple[Tensor, Scaled]:
        """[batch, target, horizon, output], of which the first is the scaled point."""
        spec, task, path = self.spec, self.spec.task, self.linear_path
        scaler = standardise if spec.settings.scaling == "window" else self.target_scaler
        target = scaler(batch.past_target)
        target = target._replace(normalised=target.normalised.to(self.dtype))
        steps, covariates = self.time(batch.future_stamps).to(self.dtype), None
        if spec.has_covariates:
            covariates = narrowed(self.covariate_scaler(self.all_covariates(batch)), self.dtype)
            known = with_masks(covariates)[:, 2 * task.n_past :, task.context_length :]
            steps = torch.cat([known.mT, steps], 2)
        static, identity = self.static_features(batch).tensor_split([task.n_static], 2)
        if path is not None:
            target, features, effect = path.regressors(target, covariates)
            static = torch.cat([static, path.roughness(features)], 2)
        static = torch.cat([static, identity], 2)
        channels = with_masks(target).unflatten(1, (-1, 2))
        masked, time = covariates and with_masks(covariates), self.time(token_stamps(spec, batch))
        tokens = tokenise(spec, channels, masked, static[..., :0], static, time)
        states = self.run_network(tokens, precision).unflatten(0, (len(steps), -1))
        output = self.readout(states, steps[:, None]).unflatten(3, (spec.targets_per_sequence, -1))
        output, gates = output.transpose(2, 3).flatten(1, 2).tensor_split([spec.n_outputs], 3)
        if path is not None:
            linear = path(features, gates) + effect
            output = output + F.pad(linear[..., None], (0, spec.n_outputs - 1))
        return output, target

    def forward(self, batch: Batch, precision: torch.dtype | None = None) -> Forecast:
        """Errors are Student's t, of a size that the calibration's widths multiply."""
        output, (_, _, loc, scale) = self.outputs(batch, precision)
        past, lag, unit = batch.past_target, self.spec.task.fill_lag, batch.statistic("change")
        if self.spec.n_outputs == 2:
            size = (scale + 0.1 * unit) * (F.softplus(output[..., 1]) + 1e-3)
        else:
            change = (past[..., lag:] - past[..., :-lag]).abs().nanmean(2, keepdim=True)
            size = change.where(change == change, unit) + 0.1 * unit
        divisor = scale.detach().where(scale > 0, unit.where(unit > 0, 1))
        shape = constant(stdtrit(self.calibration.tails, LEVELS).tolist(), loc)
        knots = (output[..., 0] * scale / divisor)[..., None] + (size / divisor)[..., None] * shape
        unbounded, varies = torch.full_like(loc, -torch.inf), torch.ones_like(loc, dtype=torch.bool)
        return Forecast(
            knots, Frame(loc, divisor, unbounded, varies, torch.ones_like(loc), 0 * loc)
        )
