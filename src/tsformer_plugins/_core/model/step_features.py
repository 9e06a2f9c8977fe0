"""What only this task knows about a step: its covariates, its series and its time."""

import torch
from torch import Tensor, nn

from ..config.spec import Spec
from ..networks.layers.time_encoding import Calendar, time_features
from .scaling import Scaled

HARMONICS = 3
# Scaled covariates are clipped here, so that a novel value cannot carry a forecast far away.
REACH = 6.0


class TaskFeatures(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.task = task = spec.task
        self.calendar = Calendar(task, HARMONICS)
        self.learned_time = spec.settings.time_encoding == "time2vec"
        n_time = 2 * HARMONICS * len(task.cycles) + self.learned_time * time_features(spec)
        n_static = task.n_static + spec.column_features
        self.width = 3 * task.n_covariates + n_static + n_time
        # Without a guide, these move a step only where the papers' linear layer cannot.
        self.acts_alone = bool(task.n_known) or self.learned_time

    def unlearned(self, covariates: Scaled | None, stamps: Tensor, dtype: torch.dtype) -> Tensor:
        """[batch, horizon, feature]: the covariates and the calendar, which a fit computes once."""
        calendar = self.calendar(stamps).to(dtype)
        if covariates is None:
            return calendar
        return torch.cat([self._of_covariates(covariates), calendar], 2)

    def _of_covariates(self, covariates: Scaled) -> Tensor:
        """[batch, horizon, feature]: each covariate at the step (a past one, at the cutoff), its
        distance from its recent mean, and its size, for effects that rise on both sides."""
        task, context = self.task, self.task.context_length
        values, observed = covariates.normalised.clamp(-REACH, REACH), covariates.observed
        recent = slice(max(context - max(2 * task.horizon, task.season), 0), context)
        counts = observed[..., recent].sum(2, keepdim=True).clamp(min=1)
        mean = values[..., recent].sum(2, keepdim=True) / counts
        values = values.where(observed, mean)
        latest = values[:, : task.n_past, context - 1, None].expand(-1, -1, task.horizon)
        at_step = torch.cat([latest, values[:, task.n_past :, context:]], 1)
        return torch.cat([at_step, at_step - mean, at_step.abs()], 1).mT

    def forward(self, unlearned: Tensor, static: Tensor, stamps: Tensor, time: nn.Module) -> Tensor:
        """[batch, target or 1, horizon, feature], from the fields of an `Encoded`."""
        if self.learned_time:
            unlearned = torch.cat([unlearned, time(stamps).to(unlearned.dtype)], 2)
        shared = unlearned[:, None]
        if not static.shape[2]:
            return shared
        static = static.clamp(-REACH, REACH)[:, :, None].expand(-1, -1, shared.shape[2], -1)
        return torch.cat([shared.expand(-1, static.shape[1], -1, -1), static], 3)
