"""Windows that have been through the network once, for a fit that tunes only the read-out."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.windows import Example, Windows, evenly_spread
from ..model.modes import evaluating
from ..model.whole import ForecastModel, map_tensors
from ..rollout import windows_per_batch


@dataclass(frozen=True)
class EncodedWindows:
    """Stands in for `Windows`. A window is described by its number."""

    examples: Example  # whose batch is `Encoded`

    @classmethod
    @torch.no_grad()
    def of(cls, model: ForecastModel, windows: Windows, described: Tensor) -> "EncodedWindows":
        size = windows_per_batch(model.spec, windows.columns_per_window, model.device)
        with evaluating(model):
            parts = [
                example._replace(batch=model.encode(example.batch))
                for example in map(windows.gather, described.split(size))
            ]
        return cls(map_tensors(lambda *tensors: torch.cat(tensors), *parts))

    def __len__(self) -> int:
        return len(self.examples.target)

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
