"""The linear part of a forecast."""

import torch
from torch import Tensor, nn

from ..data.task import Task
from ..model.gaps import fill_gaps
from ..model.linear_path import apply_maps
from ..model.scaling import Scaled
from .baselines import Baselines

MAX_LAGS = 1024
MAX_COVARIATE_FEATURES = 2048


class LinearPath(nn.Module):
    """A linear map from the latest lags of the target and the past covariates to the horizon,
    and a linear effect of each known covariate on its own step."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task
        self.n_lags = min(task.context_length, MAX_LAGS)
        share = MAX_COVARIATE_FEATURES // max(task.n_past * task.n_targets, 1)
        self.n_covariate_lags = min(self.n_lags, max(share, 1))
        n_features = self.n_lags + task.n_past * self.n_covariate_lags + 1
        # Columns share the weights, unless they could respond differently to a past covariate.
        n_maps = task.n_targets if task.n_past else 1
        self.weight = nn.Parameter(torch.zeros(n_maps, task.horizon, n_features))
        self.baselines = Baselines(self.n_lags, task.season, task.horizon)
        self.effects = (
            nn.Parameter(torch.zeros(task.n_targets, task.n_future)) if task.n_future else None
        )

    def regressors(
        self, target: Scaled, covariates: Scaled | None
    ) -> tuple[Scaled, Tensor, Tensor | float]:
        """The target less the known covariates' effect, its `features`, and that effect on the
        horizon."""
        n_past, context = self.task.n_past, self.task.context_length
        effect: Tensor | float = 0.0
        past = None
        if covariates is not None:
            values, observed = covariates.normalised, covariates.observed
            if self.task.n_future:
                known = fill_gaps(values[:, n_past:], observed[:, n_past:])
                target, effect = self.remove_effects(target, known)
            if n_past:
                past = fill_gaps(values[:, :n_past, :context], observed[:, :n_past, :context])
        return target, self.features(target, past), effect

    def remove_effects(self, target: Scaled, known: Tensor) -> tuple[Scaled, Tensor]:
        """Take the effect of known covariates [batch, future, context + horizon] off the target.

        Effects are in units of the target's remaining variation, which a window reveals whether
        or not a rare event falls in it. Gives what remains, and the effect on the horizon
        [batch, target, horizon] in the same units.
        """
        assert self.effects is not None
        effect = (self.effects @ known).to(known.dtype)
        context = self.task.context_length
        weights = target.observed / target.observed.sum(-1, keepdim=True).clamp(min=1)
        effect = effect - (effect[..., :context] * weights).sum(-1, keepdim=True)
        ratio = (1 + (effect[..., :context].square() * weights).sum(-1, keepdim=True)).sqrt()
        remainder = (target.normalised * ratio - effect[..., :context]) * target.observed
        target = target._replace(normalised=remainder, scale=target.scale / ratio)
        return target, effect[..., context:]

    def features(self, target: Scaled, past: Tensor | None) -> Tensor:
        """The regressors [batch, target, feature], given past covariates [batch, past, context]."""
        near = slice(-2 * self.n_lags, None)
        filled = fill_gaps(
            target.normalised[..., near], target.observed[..., near], self.task.fill_lag
        )
        parts = [filled[..., -self.n_lags :]]
        if past is not None:
            # Like the target, they are centred and scaled per window; the floor tames flat ones.
            variance, level = torch.var_mean(past, -1, correction=0, keepdim=True)
            latest = (past[..., -self.n_covariate_lags :] - level) * (variance + 0.01).rsqrt()
            parts.append(latest.flatten(1)[:, None].expand(-1, filled.shape[1], -1))
        return torch.cat([*parts, torch.ones_like(filled[..., :1])], -1)

    def roughness(self, features: Tensor) -> Tensor:
        """How much a window changes per step and per season, as logarithms [batch, target, 2].

        It tells the network which baseline suits the window.
        """
        lags = features[..., : self.n_lags]
        changes = [
            (lags[..., lag:] - lags[..., :-lag]).abs().sum(-1) / max(self.n_lags - lag, 1)
            for lag in (1, max(self.task.season, 2))
        ]
        return (torch.stack(changes, -1) + 0.02).log() + 0.5

    def forward(self, features: Tensor, gates: Tensor) -> Tensor:
        """features [batch, target, feature] give [batch, target, horizon].

        The network's `gates` [batch, target, horizon, gate] add shares of that forecast and of
        the baselines' parts. At zero, they leave the purely linear forecast.
        """
        forecast = apply_maps(features, self.weight)
        parts = torch.broadcast_tensors(forecast, *self.baselines(features[..., : self.n_lags]))
        return forecast + (gates * torch.stack(parts, -1)).sum(-1)
