"""darts' datasets, extended to short series, missing values and batched gathering."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from darts.utils.data import SequentialTorchInferenceDataset, SequentialTorchTrainingDataset
from darts.utils.data.torch_datasets._data_module import TorchDataModule
from darts.utils.data.torch_datasets.utils import _batch_collate_fn_train

from .._core.data.columns import refuse_infinite, refuse_unobserved
from .._core.data.windows import Example, Windows
from ._conversion import KINDS, Names, finite, order_of, static_of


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
        for described in recipe.next_round(trainer.global_rank, trainer.world_size):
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
        self.rounds = Rounds(module) if module.plan.budgeted else None

    def train_dataloader(self) -> Any:
        return super().train_dataloader() if self.rounds is None else self.rounds


class InferenceDataset(SequentialTorchInferenceDataset):
    """Puts components in the fitted order, and finds a level for contexts that are all missing."""

    def __init__(self, names: Names, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.names = names

    def __getitem__(self, index: int) -> Any:
        sample = super().__getitem__(index)
        number = index
        if self.bounds is not None:
            number, _ = self._find_list_index(index, self.cum_lengths, self.bounds, self.stride)
        series = self.series[number]
        if not np.isfinite(sample.past_target).all():
            self._borrow_last_observation(sample, number)
        for kind, fields in zip(KINDS, FIELDS, strict=True):
            if given := getattr(self, kind):
                components = given[number].components
                order = order_of(components, self.names.get(kind))
                for field in fields:
                    if (values := getattr(sample, field)) is not None:
                        if kind != "series" and np.isinf(values).any():
                            values = finite(values.T, components, kind).T
                        setattr(sample, field, values[:, order] if order else values)
        if sample.static_covariates is not None:
            sample.static_covariates = static_of(
                series.static_covariates, series.components, self.names
            )
        return sample

    def _borrow_last_observation(self, sample: Any, number: int) -> None:
        series = self.series[number]
        refuse_infinite(sample.past_target.T, series.components, "series")
        empty = np.flatnonzero(np.isnan(sample.past_target).all(0))
        if not len(empty):
            return
        cutoff = sample.pred_time - self.output_chunk_shift * series.freq
        before = series.values(copy=False)[: series._time_index.searchsorted(cutoff)].T
        if self.bounds is None:
            owner = np.zeros(before.shape[1], np.int64)
            refuse_unobserved(before, owner, series.components, lambda _: f" of series {number}")
        sample.past_target = sample.past_target.copy()
        for column in empty:
            sample.past_target[0, column] = np.r_[
                np.nan, before[column][~np.isnan(before[column])]
            ][-1]


FIELDS = (
    ("past_target",),
    ("past_covariates", "future_past_covariates"),
    ("historic_future_covariates", "future_covariates"),
)
