"""darts' training datasets, extended to short series, missing values and batched gathering."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import torch
from darts.utils.data import SequentialTorchTrainingDataset
from darts.utils.data.torch_datasets._data_module import TorchDataModule
from darts.utils.data.torch_datasets.utils import _batch_collate_fn_train
from torch.utils.data import DataLoader

from .._core.data.windows import Example, Windows


def is_sequential(dataset: Any) -> bool:
    """Whether the dataset's samples are plain windows of series, whose time stamps we know."""
    return type(dataset) is SequentialTorchTrainingDataset


def check_coverage(dataset: SequentialTorchTrainingDataset) -> None:
    """Let darts refuse covariates or weights that miss a series' first or last window."""
    if dataset.past_covariates or dataset.future_covariates or dataset.sample_weight:
        for number, count in enumerate(windows_per_series(dataset)):
            for index in (0, min(count, dataset.max_samples_per_ts) - 1) if count > 0 else ():
                dataset[int(number * dataset.max_samples_per_ts + index)]


def windows_per_series(dataset: SequentialTorchTrainingDataset) -> np.ndarray:
    lengths = np.array([len(series) for series in dataset.series])
    return (lengths - dataset.size_of_both_chunks) // dataset.stride + 1


class GatheredDataset(torch.utils.data.Dataset):
    """The windows of one of darts' datasets, in its order, gathered a whole batch at a time."""

    def __init__(self, source: SequentialTorchTrainingDataset, windows: Windows) -> None:
        self.windows = windows.whole()
        self.source, self.stride = source, source.stride
        self.per_series = source.max_samples_per_ts
        self.counts = windows_per_series(source).clip(min=1)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Any:
        return self.source[index]

    def __getitems__(self, indexes: Sequence[int]) -> Example:
        layout, task = self.windows.panel.layout, self.windows.task
        series, rank = np.divmod(indexes, self.per_series)
        back = task.shift + task.horizon + rank % self.counts[series] * self.stride
        origins = np.maximum(layout.stops[series] - back, layout.starts[series] + 1)
        described = np.stack([origins, series, layout.stops[series], 0 * series], 1)
        return self.windows.gather(torch.from_numpy(described))


def collate(samples: Any) -> Any:
    return samples if isinstance(samples, Example) else _batch_collate_fn_train(samples)


class Rounds:
    """To Lightning, each round of the recipe is an epoch."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def __len__(self) -> int:
        return self.module.recipe.round_steps

    def __iter__(self) -> Iterator[Example]:
        recipe, trainer = self.module.recipe, self.module.trainer
        batches = recipe.next_round(trainer.global_rank, trainer.world_size)
        trainer.val_check_batch = len(batches)  # so that a short round ends in validation too
        for described in batches:
            yield recipe.windows.gather(described)


class DataModule(TorchDataModule):
    """darts' data module, serving the windows that the module's plan calls for."""

    def __init__(self, original: TorchDataModule, module: Any) -> None:
        training, validation = original.train_dataset, original.val_dataset
        loader = original.dataloader_kwargs | {"shuffle": original.shuffle, "pin_memory": False}
        if module.plan.timed:
            training = GatheredDataset(training, module.plan.windows)
            loader["collate_fn"] = collate
        if module.plan.validation is not None:
            validation = GatheredDataset(validation, module.plan.validation)
        super().__init__(training, validation, None, original.batch_size, None, loader)
        self.module, self.plan = module, module.plan

    def train_dataloader(self) -> Any:
        if self.plan.timed:  # by now, the plan's windows may have been read ahead
            self.train_dataset.windows = self.plan.windows.whole()
        if self.plan.probing:
            # From batch to batch, the loss varies more than a small learning rate moves it.
            return repeat(next(iter(super().train_dataloader())))
        return Rounds(self.module) if self.plan.budgeted else super().train_dataloader()

    def val_dataloader(self) -> Any:
        """One batch of the recipe's hold-out is enough for Lightning to call its callbacks."""
        recipe = self.module.recipe if self.plan.holds_out else None
        if recipe is None or not recipe.budget or (windows := recipe.held_out) is None:
            return super().val_dataloader()
        batches: Any = [windows.gather(windows.evenly_chosen(self.module.recipe.batch_size))]
        return DataLoader(batches, batch_size=None, collate_fn=collate)
