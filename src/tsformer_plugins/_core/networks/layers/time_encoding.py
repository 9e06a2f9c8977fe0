"""From time stamps to features.

Stamps are float64 [batch, stamp, time]. Stamp 0 is the time in steps since the clock's origin;
the next are the phases of the calendar cycles, from 0 to 1.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ...config.spec import Spec
from ...data.task import Task

HARMONICS = 2
# Slopes are stored divided by this, so that they learn slowly. Fast ones would let the network
# read the date from the linear term, or from beats between frequencies, and memorise it.
SLOPE = 0.03
# The amplitude of frequencies that the spectrum gives no reason for, beside those it does.
SPARE_AMPLITUDE = 0.1
# In cycles per training span: what the spectrum cannot resolve.
SNAP = 0.3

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
    """Sines and cosines of each calendar cycle: none if the task has no cycle."""

    def __init__(self, task: Task, harmonics: int = HARMONICS) -> None:
        super().__init__()
        self.n_cycles, self.harmonics = len(task.cycles), harmonics

    def forward(self, stamps: Tensor) -> Tensor:
        """[batch, stamp, time] to [batch, time, feature]."""
        phases = stamps[:, 1 : 1 + self.n_cycles].float() * math.tau
        angles = torch.cat([k * phases for k in range(1, self.harmonics + 1)], 1)
        return torch.cat([angles.sin(), angles.cos()], 1).mT


def snapped(peaks: np.ndarray, task: Task) -> np.ndarray:
    """Move each peak onto a calendar harmonic that the data cannot tell apart from it.

    The exact frequency stays in phase for ever; an estimate drifts.
    """
    lengths = task.clock.cycle_lengths().values() if task.clock else ()
    exact = np.ravel([np.arange(1, 17) / n for n in lengths if task.span >= 3 * n])
    if not len(exact):
        return peaks
    nearest = exact[np.abs(peaks[:, None] - exact).argmin(1)]
    return np.where(np.abs(nearest - peaks) * task.span < SNAP, nearest, peaks)


def spare_frequencies(task: Task, peaks: np.ndarray, count: int) -> np.ndarray:
    """Harmonics of the season or of the main peak, those not among the peaks first.

    Unrelated frequencies would add up to a fingerprint of the date, which the network would
    memorise. They are used only where there is no period to go by.
    """
    if task.season == 1 and not len(peaks):
        return 1 / np.geomspace(2.5, max(task.context_length, 3), count)
    base = 1 / task.season if task.season > 1 else peaks[0]
    harmonics = base * (1 + np.arange(2 * (count + len(peaks))) % max(int(0.5 / base), 1))
    taken = np.abs(harmonics[:, None] - peaks).min(1, initial=1) < 0.5 / task.span
    return harmonics[np.argsort(taken, kind="stable")][:count]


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

    def start_from(self, peaks: np.ndarray, task: Task) -> None:
        """Start from a spectrum's `peaks` [peak], in cycles per step."""
        peaks = snapped(peaks, task)
        spare = spare_frequencies(task, peaks, self.n_periodic - len(peaks))
        self.start.copy_(torch.from_numpy(np.r_[peaks, spare]))
        if len(peaks):
            self.gain[len(peaks) :] = SPARE_AMPLITUDE

    def frequencies(self) -> Tensor:
        """The learned frequencies [frequency], in cycles per step."""
        learned = (
            SLOPE * self.slope[: self.n_periodic].detach().double() / (math.tau * self.half_span)
        )
        return (self.start.double() + learned).abs()

    def forward(self, stamps: Tensor) -> Tensor:
        """[batch, stamp, time] to [batch, time, feature]."""
        centred = stamps[:, 0, :, None] - self.half_span
        time = (centred / self.half_span).to(self.slope.dtype)
        is_periodic = torch.arange(len(self.slope), device=time.device) < self.n_periodic
        phases = self.bias.addcmul(self.slope, SLOPE * time.where(is_periodic, time.clamp(-1, 1)))
        phases, line = phases.split([self.n_frequencies, len(self.slope) - self.n_frequencies], 2)
        if self.n_periodic:
            turns = (centred * self.start.double()).frac().to(time.dtype)
            phases = phases + math.tau * turns
        waves = (PERIODIC | MONOTONIC)[self.function](phases)
        return torch.cat([waves * self.gain.mT, line], 2)
