"""Classical forecasts as linear functions of the context.

The network weighs their parts window by window.
"""

import torch
from torch import Tensor, nn

# Exponential smoothing factors: per step for the level, and per season for the seasonal shape.
LEVEL_MEMORY = 0.7
SHAPE_MEMORY = 0.6

PARTS = ("last", "recent", "season mean", "level", "drift", "last shape", "shape")


def fading(memory: float, length: int) -> Tensor:
    """Weights [length, 1] that sum to 1 and favour the latest."""
    weights = memory ** torch.arange(length - 1, -1, -1.0)[:, None]
    return weights / weights.sum()


class Baselines(nn.Module):
    projection: Tensor
    phase: Tensor
    ramp: Tensor

    def __init__(self, n_lags: int, season: int, horizon: int) -> None:
        super().__init__()
        self.season = season = season if season <= n_lags else 1
        # Each quantity is a row of weights on the lags, so it is computed on the identity.
        lags, n_cycles = torch.eye(n_lags), n_lags // season
        cycles = lags[n_lags % season :].view(n_cycles, season, n_lags)
        drift = (cycles[-1] - cycles[0]).mean(0) / max(season * (n_cycles - 1), 1)
        flat = lags - torch.arange(1 - n_lags, 1)[:, None] * drift
        flat = flat[n_lags % season :].view_as(cycles)
        shapes = flat - flat.mean(1, keepdim=True)
        shape = (shapes * fading(SHAPE_MEMORY, n_cycles)[..., None]).sum(0)
        level = ((flat - shape).flatten(0, 1) * fading(LEVEL_MEMORY, n_cycles * season)).sum(0)
        recent = lags[-max(season // 4, 3) :].mean(0)
        season_mean = lags[-(season if season > 1 else 8) :].mean(0)
        scalars = torch.stack([lags[-1], recent, season_mean, level, drift * n_lags])
        buffers = {
            "projection": torch.cat([scalars, cycles[-1] - cycles[-1].mean(0), shape]),
            "phase": torch.arange(horizon) % season,
            "ramp": torch.arange(1, horizon + 1) / horizon,
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, lags: Tensor) -> list[Tensor]:
        """The PARTS for lags [..., lag], each [..., horizon] or [..., 1]."""
        *levels, drift, last_shape, shape = (lags @ self.projection.T).split(
            [1, 1, 1, 1, 1, self.season, self.season], -1
        )
        return [*levels, drift * self.ramp, last_shape[..., self.phase], shape[..., self.phase]]
