"""A linear map from the latest steps to the horizon, for what the guide's forecasts miss."""

import torch
from torch import Tensor, nn

from ..data.task import Task
from ..limits import check_weight_count
from ..networks.layers.dense import linear
from .gaps import fill_gaps
from .scaling import Scaled

# The ridge regression's cost grows with the square of these.
MAX_LAGS = 512
MAX_LAGS_OF_ALL_MAPS = 4096
MAX_COVARIATE_FEATURES = 512


class LinearPath(nn.Module):
    """Reads the latest lags of the target and of the past covariates.

    Its weights are a ridge regression on what the guide misses when every gate is 0. `share` is how
    far that linear forecast replaces the network's own.
    """

    weight: Tensor  # [map, horizon, feature]
    share: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task
        # Columns share the weights, unless they could respond differently to a past covariate.
        n_maps = task.n_targets if task.n_past else 1
        self.n_lags = min(task.context_length, MAX_LAGS, max(MAX_LAGS_OF_ALL_MAPS // n_maps, 32))
        room = MAX_COVARIATE_FEATURES // max(task.n_past, 1)
        wanted = max(2 * (task.shift + task.horizon), 32)
        self.n_covariate_lags = max(min(self.n_lags, room, wanted), 1)
        n_features = self.n_lags + task.n_past * self.n_covariate_lags + 1
        check_weight_count(
            n_maps * task.horizon * n_features,
            "With past covariates, each target column has a linear path of its own. Use fewer "
            "columns or a shorter horizon, or linear_path=False.",
        )
        self.register_buffer("weight", torch.zeros(n_maps, task.horizon, n_features))
        self.register_buffer("share", torch.zeros(()))

    def regressors(self, target: Scaled, covariates: Scaled | None) -> Tensor:
        """[batch, target, feature], from the scaled target and all scaled covariates."""
        task, near = self.task, slice(-2 * self.n_lags, None)
        lags = fill_gaps(target.normalised[..., near], target.observed[..., near], task.fill_lag)
        lags = lags[..., -self.n_lags :]
        parts = [lags - lags.mean(2, keepdim=True)]
        if covariates is not None and task.n_past:
            part = (slice(None), slice(task.n_past), slice(task.context_length))
            past = fill_gaps(covariates.normalised[part], covariates.observed[part])
            # Like the target, they are centred and scaled per window; the floor tames flat ones.
            variance, level = torch.var_mean(past, -1, correction=0, keepdim=True)
            latest = (past[..., -self.n_covariate_lags :] - level) * (variance + 0.01).rsqrt()
            parts.append(latest.flatten(1)[:, None].expand(-1, lags.shape[1], -1))
        return torch.cat([*parts, torch.ones_like(lags[..., :1])], -1)

    def set_to(self, solution: Tensor, share: float) -> None:
        self.weight.copy_(share * solution)
        self.share.fill_(share)

    def forward(self, regressors: Tensor) -> Tensor:
        """[batch, target, feature] to [batch, target, horizon]."""
        return apply_maps(regressors, self.weight)


def apply_maps(regressors: Tensor, weight: Tensor) -> Tensor:
    """Apply weight [map, horizon, feature], with one map for all targets or one for each."""
    if len(weight) == 1:
        return linear(regressors, weight[0])
    return torch.einsum("bcf,chf->bch", regressors, weight)
