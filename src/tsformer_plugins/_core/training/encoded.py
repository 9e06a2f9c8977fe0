"""Windows that have been through the network once, for a fit that tunes only the read-out."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.windows import Example, Windows, evenly_spread
from ..model.modes import evaluating
from ..model.whole import ForecastModel, map_tensors
from ..rollout import windows_per_batch

# The share of the training windows that are given a level shift, and how much those count.
SHIFTED, SHIFTED_WEIGHT = 0.1, 0.2


def with_level_shifts(example: Example, season: int, generator: torch.Generator) -> Example:
    """Move some windows by many typical changes, from between one and four seasons ago on.

    Tuning on a history without such shifts would otherwise forget how to follow one.
    """
    batch = example.batch
    past, context = batch.past_target, batch.past_target.shape[2]
    draws = torch.rand(4, *past.shape[:2], 1, generator=generator).to(past)
    size = batch.statistic("change") * 4 * 5 ** draws[0] * (draws[1] < SHIFTED)
    has_room = past.nan_to_num(torch.inf).amin(2, keepdim=True).abs() > 2 * size
    shift = size.where(~has_room | (draws[2] < 0.5), -size)
    age = max(season, 6) * 4 ** draws[3]
    since = torch.arange(context, 0, -1, device=past.device) <= age
    batch = batch._replace(past_target=past + shift * since)
    weight = example.weight.where(shift == 0, SHIFTED_WEIGHT * example.weight)
    return example._replace(batch=batch, target=example.target + shift, weight=weight)


def concatenated(examples: list[Example]) -> Example:
    return map_tensors(lambda *tensors: torch.cat(tensors), *examples)


@dataclass(frozen=True)
class EncodedWindows:
    """Stands in for `Windows`. A window is described by its number."""

    examples: Example  # whose batch is `Encoded`

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        model: ForecastModel,
        windows: Windows,
        described: Tensor,
        shifts: torch.Generator | None = None,
    ) -> "EncodedWindows":
        """`shifts` draws level shifts, for windows to train on."""
        size = windows_per_batch(model.spec, windows.columns_per_window, model.device)
        parts = []
        with evaluating(model):
            for example in map(windows.gather, described.split(size)):
                example = (
                    example
                    if shifts is None
                    else with_level_shifts(example, model.spec.task.season, shifts)
                )
                parts.append(example._replace(batch=model.encode(example.batch)))
        return cls(concatenated(parts))

    def __len__(self) -> int:
        return len(self.examples.target)

    def __add__(self, other: "EncodedWindows") -> "EncodedWindows":
        return EncodedWindows(concatenated([self.examples, other.examples]))

    @property
    def columns_per_window(self) -> int:
        return self.examples.target.shape[1]

    def describe(self, ids: Tensor) -> Tensor:
        return ids.to(self.examples.target.device)

    def evenly_chosen(self, at_most: int) -> Tensor:
        return self.describe(evenly_spread(len(self), at_most))

    def gather(self, described: Tensor) -> Example:
        return map_tensors(lambda tensor: tensor.index_select(0, described), self.examples)


AnyWindows = Windows | EncodedWindows
