"""Decides how a fit runs, from what the user has set and passed."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from .._core.config.parameters import read
from .._core.config.settings import TrainingSettings
from .._core.data.columns import Columns
from .._core.data.series import SeriesSet
from .._core.data.windows import Windows
from .._core.model.head import point_for
from .._core.model.whole import ForecastModel
from .._core.training.recipe import default_steps
from .._core.training.start import model_for_data
from . import _conversion as conversion
from ._datasets import check_coverage, is_sequential
from ._trainer import BFLOAT16

# Settings that the recipe's rounds cannot obey, so that darts' own epochs run.
OWN_EPOCHS = ("min_epochs", "min_steps", "fast_dev_run", "limit_train_batches", "overfit_batches")
OWN_BATCHES = {"sampler", "batch_sampler", "shuffle", "collate_fn"}


@dataclass
class Plan:
    """How the next fit runs."""

    settings: TrainingSettings
    windows: Windows
    validation: Windows | None
    seed: int
    fresh: bool  # no training so far
    timed: bool  # the dataset's time stamps are known, and its windows can be gathered
    budgeted: bool  # the recipe chooses the batches and the end; else darts' epochs do
    own_optimizer: bool
    verbose: bool | None
    probed: list[float] | None = None  # the losses of `lr_find`'s steps, if only those are taken

    @property
    def probing(self) -> bool:
        return self.probed is not None

    @property
    def holds_out(self) -> bool:
        """Whether the recipe sets its own validation data aside."""
        return self.budgeted and self.validation is None


def plan_fit(
    model: Any,
    module: Any,
    dataset: Any,
    val_dataset: Any,
    loader: dict[str, Any],
    own_duration: bool,
    verbose: bool | None,
) -> Plan:
    """Plan a fit of the darts `model`. A `module` that is new gets its core here."""
    params = model.model_params
    settings = read(TrainingSettings, model._settings | params | loader)
    seed = int(torch.randint(2**32, ())) if settings.random_state is None else settings.random_state
    seed += module.epochs_trained
    lightning = params.get("pl_trainer_kwargs") or {}
    if lightning.get("precision") in BFLOAT16:
        settings = replace(settings, precision="bfloat16")
    own_duration |= lightning.get("max_epochs") is not None or lightning.get("max_steps", -1) != -1
    timed = is_sequential(dataset) and "collate_fn" not in loader
    budgeted = timed and not own_duration and OWN_BATCHES.isdisjoint(loader)
    budgeted &= not any(map(lightning.get, OWN_EPOCHS))
    budgeted &= val_dataset is None or is_sequential(val_dataset)

    if fresh := not model.model_created:
        columns, clock = conversion.columns_in(dataset) if timed else Columns(), None
    else:
        columns, clock = module.core.columns, module.core.spec.task.clock
    if timed:
        check_coverage(dataset)
        data = conversion.training_set(dataset, columns, clock, not budgeted)
    else:
        data = conversion.sampled_series_set(dataset, model.output_chunk_shift)
    if fresh:
        module.core = new_core(
            model, data, seed, point_for(module.loss_name, settings.recipe == "paper")
        )
    if model.enable_finetuning is None:
        module.core.tune_only_the_readout(budgeted and bool(module.core.spec.settings.pretrained))
    if not budgeted and not own_duration and settings.max_steps is None:
        size = loader.get("batch_size", model.batch_size)
        settings = replace(settings, max_steps=default_steps(module.core, len(dataset), size))
    validation = None
    if timed and is_sequential(val_dataset):
        check_coverage(val_dataset)
        held_out = conversion.training_set(val_dataset, columns, data.clock, not budgeted)
        validation = windows_of(module, held_out, val_dataset, budgeted)

    own_optimizer = any(params.get(name) for name in ("optimizer_cls", "lr_scheduler_cls"))
    return Plan(
        settings=settings,
        windows=windows_of(module, data, dataset, budgeted),
        validation=validation,
        seed=seed,
        fresh=fresh,
        timed=timed,
        budgeted=budgeted,
        own_optimizer=own_optimizer or bool(module.optimizer_kwargs.keys() - {"lr"}),
        verbose=model.trainer_params.get("enable_progress_bar") if verbose is None else verbose,
    )


def new_core(model: Any, data: SeriesSet, seed: int, point: str) -> ForecastModel:
    settings = read(model._network.Settings, model._settings)
    lengths = model.input_chunk_length, model.output_chunk_length, model.output_chunk_shift
    return model_for_data(model._network, settings, data, seed, *lengths, point)


def windows_of(module: Any, data: SeriesSet, dataset: Any, budgeted: bool) -> Windows:
    spec = module.core.spec
    # darts' losses, metrics and epochs expect all components at once.
    whole = module.fits_a_point or len(module.train_metrics) or not budgeted
    stride, limit = getattr(dataset, "stride", 1), getattr(dataset, "limit", None)
    return Windows(
        data.to_panel(spec.task),
        spec.task,
        by_column=spec.columns_interchangeable and not whole,
        stride=stride,
        max_per_series=limit,
        complete=not budgeted or stride > 1 or limit is not None,
    )
