"""What known covariates do to a series, estimated in each window."""

import torch
from torch import Tensor
from torch.nn import functional as F

ROUNDS = 3
SOLVER_STEPS = 8
# Changes are not independent, so a slope needs this many times the usual evidence.
CAUTION = 4.0


def changes(values: Tensor, lag: int) -> Tensor:
    """[..., time] less its value `lag` steps before; NaN where there is none."""
    lag = min(lag, values.shape[-1])
    return values - F.pad(values, (lag, 0), value=torch.nan)[..., : values.shape[-1]]


def solve(gram: Tensor, penalty: Tensor, right: Tensor, start: Tensor) -> Tensor:
    """Conjugate gradients for (gram + diag(penalty)) x = right, on [..., n, 1].

    They need only products, which every runtime has.
    """
    diagonal = gram.diagonal(dim1=-2, dim2=-1)[..., None] + penalty
    solution, residual = start, right - gram @ start - penalty * start
    direction = residual / diagonal
    size = (residual * direction).sum(-2, keepdim=True)
    for _ in range(min(SOLVER_STEPS, gram.shape[-1])):
        image = gram @ direction + penalty * direction
        step = size / ((direction * image).sum(-2, keepdim=True) + 1e-20)
        solution, residual = solution + step * direction, residual - step * image
        previous, size = size, (residual * residual / diagonal).sum(-2, keepdim=True)
        direction = residual / diagonal + size / (previous + 1e-20) * direction
    return solution


def window_slopes(target: Tensor, known: Tensor, season: int) -> Tensor:
    """Slopes [batch, target, known] of target [batch, target, context] on known [batch, known,
    context], both with NaN for what is missing.

    Changes over a season are regressed, in which trends and seasons do not correlate. Each round
    gives less weight to outlying steps, and shrinks further the slopes that may be chance.
    """
    y, x = changes(target, season), changes(known, season).nan_to_num()[:, None]
    if season > 1:  # where there is no value a season before, the step before stands in
        x = x.where((y == y)[:, :, None], changes(known, 1).nan_to_num()[:, None])
        y = y.where(y == y, changes(target, 1))
    usable = (y == y).to(x.dtype)[:, :, None]
    count = usable.sum(-1, keepdim=True).clamp(min=1)
    y = y.nan_to_num()[:, :, None]
    size = y.abs().sum(-1, keepdim=True) / count
    y, x = (y / size.where(size > 0, 1)).to(x.dtype), x * usable
    weight = usable / (1 + (y / 20).square())
    energy = (x * x).sum(-1, keepdim=True) / count
    slopes, doubt, variance = torch.zeros_like(energy), 1 / (energy + 1e-4), torch.ones_like(count)
    for _ in range(ROUNDS):
        weighted = x * weight
        slopes = solve(weighted @ x.mT, CAUTION * variance / doubt, weighted @ y.mT, slopes)
        residual = (y - slopes.mT @ x) * usable
        typical = (residual.abs() * weight).sum(-1, keepdim=True) / count + 1e-3
        weight = usable / (1 + (residual / (4 * typical)).square())
        variance = 2 * typical.square()
        doubt = slopes.square() + 1e-3 * variance / (energy + 1e-2)
    return (slopes.to(size.dtype) * size)[..., 0]
