"""From time stamps to features.

Stamps are float64 [batch, stamp, time]. Stamp 0 is the time in steps since the clock's origin;
the others are the phases of the calendar cycles, from 0 to 1.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...config.spec import Spec

HARMONICS = 2
# Slopes are stored divided by this, so that they learn slowly. Fast ones would let the network
# read the date from the linear term, or from beats between frequencies, and memorise it.
SLOPE = 0.03

PERIODIC: dict[str, Callable[[Tensor], Tensor]] = {
    "sine": torch.sin,
    "triangle": lambda phase: 4 * ((phase / math.tau - 0.25) % 1 - 0.5).abs() - 1,
    "modulo": lambda phase: 2 * (phase / math.tau % 1) - 1,
}
MONOTONIC: dict[str, Callable[[Tensor], Tensor]] = {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": torch.relu,
}


def time_features(spec: Spec) -> int:
    """The width of the spec's time encoding."""
    if spec.settings.time_encoding == "time2vec":
        return spec.settings.n_frequencies + spec.settings.time2vec_linear_term
    return 2 * HARMONICS * len(spec.task.cycles)


class Calendar(nn.Module):
    """Sines and cosines of each calendar cycle: none if the stamps carry no cycle."""

    def forward(self, stamps: Tensor) -> Tensor:
        """[batch, stamp, time] to [batch, time, feature]."""
        phases = stamps[:, 1:].float() * math.tau
        angles = torch.cat([k * phases for k in range(1, HARMONICS + 1)], 1)
        return torch.cat([angles.sin(), angles.cos()], 1).mT


class Time2Vec(nn.Module):
    """`F(w t + b)` for learned w and b, then the linear term `w0 t + b0`.

    Each w is a fixed start plus a learned `slope`, in units of half the training span. A
    gradient step therefore moves the phase equally little in a short and in a long series, and
    the large part of `w t` is reduced to one turn in float64. Terms that are not periodic stop
    at the ends of the training span, so that they cannot grow without bound.
    """

    start: Tensor
    gain: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.n_frequencies = spec.settings.n_frequencies
        self.function = spec.settings.time2vec_function
        self.half_span = spec.task.span / 2
        self.n_periodic = self.n_frequencies if self.function in PERIODIC else 0
        self.slope = nn.Parameter(nn.init.normal_(torch.empty(time_features(spec)), std=1 / SLOPE))
        self.bias = nn.Parameter(nn.init.uniform_(torch.empty_like(self.slope), -1, 1))
        nn.init.zeros_(self.slope[: self.n_periodic])
        nn.init.zeros_(self.slope[self.n_frequencies :])
        self.register_buffer("start", torch.zeros(self.n_periodic))  # cycles per step
        self.register_buffer("gain", torch.ones(self.n_frequencies, 1))

    def frequencies(self) -> Tensor:
        """The learned frequencies [frequency], in cycles per step."""
        learned = (
            SLOPE * self.slope[: self.n_periodic].detach().double() / (math.tau * self.half_span)
        )
        return (self.start.double() + learned).abs()

    def forward(self, stamps: Tensor) -> Tensor:
        """[batch, stamp, time] to [batch, time, feature]."""
        centred = stamps[:, :1] - self.half_span
        time = (centred / self.half_span).to(self.slope.dtype)
        n, slope, bias = self.n_frequencies, SLOPE * self.slope[:, None], self.bias[:, None]
        bounded = time.clamp(-1, 1)
        if self.n_periodic:
            turns = (centred * self.start.double()[:, None]).frac().to(time.dtype)
            waves = PERIODIC[self.function](math.tau * turns + slope[:n] * time + bias[:n])
        else:
            waves = MONOTONIC[self.function](slope[:n] * bounded + bias[:n])
        return torch.cat([waves * self.gain, slope[n:] * bounded + bias[n:]], 1).mT
