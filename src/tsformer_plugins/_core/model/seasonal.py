"""What earlier cycles of a season suggest for each step of a window and of its horizon."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .constants import constant
from .outliers import shifted

# A shape is a fading mean of a phase's distance from its cycle's level.
REFERENCES = (
    "none",
    "short last",
    "short shape",
    "short slow shape",
    "short shape in proportion",
    "long last",
    "long shape",
    "long shape, corrected by the short",
    "smoothed shape",
)
# The weight of a cycle beside the one after it, in each season's references.
SHORT_MEMORIES = (0.001, 0.6, 0.93, 0.8)
LONG_MEMORIES = (0.001, 0.8, 0.8)
CORRECTION_MEMORY = 0.75
CYCLES_READ = 32


class Lookup(NamedTuple):
    """For each step, a mean over its phase in earlier cycles, and the weight behind that mean."""

    past: Tensor  # [sequence, row, context]
    past_weight: Tensor
    future: Tensor  # [sequence, row, horizon]
    future_weight: Tensor

    def row(self, number: int) -> "Lookup":
        return Lookup(*(part[:, number, None] for part in self))

    def plus(self, other: "Lookup") -> "Lookup":
        return self._replace(past=self.past + other.past, future=self.future + other.future)


def by_phase(
    totals: Tensor, weights: Tensor, period: int, memories: tuple[float, ...], steps: Tensor
) -> Lookup:
    """Fading means of `totals` over `weights`, both [sequence, row, context], with a memory for
    each row. `steps` [sequence, horizon] count from the cutoff."""
    length = totals.shape[-1]
    sums, cycles = torch.stack([totals, weights]), 1
    while cycles < CYCLES_READ and cycles * period < length:  # each round doubles what is summed
        faded = constant([[max(memory**cycles, 1e-6)] for memory in memories], totals)
        sums, cycles = sums.addcmul(shifted(sums, cycles * period), faded), 2 * cycles
    totals, weights = F.pad(sums, (period, 0))
    means = totals / weights.clamp(min=1e-30)
    ahead = (length + (steps - 1) % period)[:, None].expand(-1, len(memories), -1)
    return Lookup(
        means[..., :length], weights[..., :length], means.gather(2, ahead), weights.gather(2, ahead)
    )


def latest_by_phase(
    totals: Tensor, weights: Tensor, period: int, memory: float, steps: Tensor
) -> tuple[Tensor, Tensor]:
    """The `future` and `future_weight` [sequence, step] of `by_phase`, for one row."""
    n_cycles = min(CYCLES_READ, -(-totals.shape[1] // period))
    sums = torch.stack([totals, weights])[..., -n_cycles * period :]
    cycles = F.pad(sums, (n_cycles * period - sums.shape[2], 0)).unflatten(2, (n_cycles, period))
    faded = memory ** torch.arange(n_cycles, device=totals.device).flip(0).to(totals.dtype)
    totals, weights = (cycles * faded[:, None]).sum(2)
    phases = ((steps - 1) % period).expand(totals.shape[0], -1)
    return (totals / weights.clamp(min=1e-30)).gather(1, phases), weights.gather(1, phases)


def moving_level(values: Tensor, observed: Tensor, width: int) -> Tensor:
    """The mean [sequence, time] of the `width` steps around each, and a line at either end."""
    length = values.shape[-1]
    width = min(width, length)
    sums = F.pad(torch.stack([values, observed]).cumsum(-1), (1, 0))
    totals, counts = sums[..., width:] - sums[..., :-width]
    means = totals / counts.clamp(min=1)
    first = (sums[1, :, 1:] == 0).sum(-1, keepdim=True).clamp(max=length - width)
    slope = (means[:, -1:] - means.gather(1, first)) / (length - width - first).clamp(min=width)
    wanted = torch.arange(length, device=values.device, dtype=values.dtype) - (width - 1) / 2
    nearest = wanted.long().clamp(0, length - width).maximum(first)
    return means.gather(1, nearest) + slope * (wanted - nearest)


def references(
    values: Tensor, observed: Tensor, zero: Tensor, seasons: tuple[int, ...], steps: Tensor
) -> tuple[Lookup, Tensor]:
    """The REFERENCES of values [sequence, context], and those values without the short season.

    `values` are 0 where `observed` is, and `zero` [sequence, 1] is where their origin lies.
    The references of a season that is not in `seasons` have no weight.
    """
    past, future = torch.zeros_like(values)[:, None], values.new_zeros(steps.shape)[:, None]
    none, absent = Lookup(past, past + 1, future, future + 1), Lookup(past, past, future, future)
    if not seasons:
        return joined([none, *[absent] * (len(REFERENCES) - 1)]), values

    short, mask = seasons[0], observed[:, None]
    level = moving_level(values, observed, short)
    shape, height = (values - level) * observed, ((level - zero).clamp(min=0) + 0.1)[:, None]
    totals = torch.stack([values, shape, shape, shape], 1)
    weights = torch.cat([mask, mask, mask, mask * height], 1)
    found = by_phase(totals, weights, short, SHORT_MEMORIES, steps)
    last, fast, slow, shares = map(found.row, range(4))
    in_proportion = slow._replace(
        past=shares.past * height, future=shares.future * height[..., -1:]
    )
    context_steps = torch.arange(1 - values.shape[1], 1, device=values.device)
    final_shape, _ = latest_by_phase(shape, observed, short, SHORT_MEMORIES[2], context_steps)

    if len(seasons) == 1:
        smooth = moving_level(shape, observed, 3 + 2 * (short // 30)) * observed
        others = [*[absent] * 3, by_phase(smooth[:, None], mask, short, LONG_MEMORIES[2:], steps)]
    else:
        *others, swell = long_references(values, observed, level, seasons, steps)
        others.append(swell.plus(slow))
    adjusted = (values - final_shape) * observed
    return joined([none, last, fast, slow, in_proportion, *others]), adjusted


def long_references(
    values: Tensor, observed: Tensor, short_level: Tensor, seasons: tuple[int, ...], steps: Tensor
) -> list[Lookup]:
    """The long season's three references, then its shape without the short season's."""
    (short, long), mask = seasons, observed[:, None]
    level = moving_level(values, observed, long)
    totals = torch.stack([values, values - level, short_level - level], 1) * mask
    found = by_phase(totals, mask.expand_as(totals), long, LONG_MEMORIES, steps)
    last, shape, swell = map(found.row, range(3))
    checked = (shape.past_weight[:, 0] > 0) * observed
    missed = (values - shape.past[:, 0]) * checked
    missed = (missed - moving_level(missed, checked, short)) * checked
    correction = by_phase(missed[:, None], checked[:, None], short, (CORRECTION_MEMORY,), steps)
    return [last, shape, shape.plus(correction), swell]


def joined(rows: list[Lookup]) -> Lookup:
    return Lookup(*(torch.cat(parts, 1) for parts in zip(*rows, strict=True)))
