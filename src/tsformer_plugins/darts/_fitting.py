"""darts' `fit` and tuners, on the core's windows and recipe."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import Any, Self

from darts.models.forecasting.torch_forecasting_model import MixedCovariatesTorchModel
from darts.utils.data import SequentialTorchTrainingDataset

from .._core.training.state import check_weights
from ._datasets import DataModule
from ._planning import plan_fit
from ._rate_finder import RateFinder
from ._trainer import check_trainer, no_banner, with_defaults
from .module import ForecastModule

# Lightning's tuners need plain epochs, and stop by themselves.
TUNER_EPOCHS = {"epochs": 1000}


class Fitting(MixedCovariatesTorchModel):
    """Plans each fit, and undoes one that fails."""

    model: Any
    _probed: list[float] | None = None

    def _build_train_dataset(
        self,
        series: Any,
        past_covariates: Any,
        future_covariates: Any,
        sample_weight: Any,
        max_samples_per_ts: int | None,
        stride: int = 1,
    ) -> SequentialTorchTrainingDataset:
        room = min(map(len, series)) - self.output_chunk_shift - self.output_chunk_length
        dataset = SequentialTorchTrainingDataset(
            series,
            past_covariates,
            future_covariates,
            # darts pads a shorter context with NaN, which the core masks.
            input_chunk_length=(
                min(max(room, 1), self.input_chunk_length),
                self.input_chunk_length,
            ),
            output_chunk_length=self.output_chunk_length,
            output_chunk_shift=self.output_chunk_shift,
            stride=stride,
            max_samples_per_ts=max_samples_per_ts,
            use_static_covariates=self.uses_static_covariates,
            sample_weight=sample_weight,
        )
        dataset.limit = max_samples_per_ts  # darts overwrites its own record of this
        return dataset

    def _create_model(self, train_sample: Any) -> ForecastModule:
        """An empty module. The training data, or loaded weights, then give it its core."""
        params = self.pl_module_params
        return ForecastModule(custom_loss=params.get("loss_fn") is not None, **params)

    @contextmanager
    def _undone(self, always: bool = False) -> Iterator[None]:
        """Put the attributes back after a failure. Training changes only a copy of the module."""
        before = vars(self) | {"trainer_params": dict(self.trainer_params)}
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
        if always:
            self.__dict__ = before

    @wraps(MixedCovariatesTorchModel.fit)
    def fit(self, *args: Any, **kwargs: Any) -> Self:
        with self._undone():
            return super().fit(*args, **kwargs)

    @wraps(MixedCovariatesTorchModel.fit_from_dataset)
    def fit_from_dataset(self, *args: Any, **kwargs: Any) -> Self:
        with self._undone():
            return super().fit_from_dataset(*args, **kwargs)

    def _fit_wrapper(self, *args: Any, **kwargs: Any) -> Self:
        """A backtest refits through this, without its own `verbose`. It has a bar of its own."""
        return super()._fit_wrapper(*args, **{"verbose": False} | kwargs)

    def _setup_for_train(
        self,
        train_dataset: Any,
        val_dataset: Any = None,
        trainer: Any = None,
        verbose: bool | None = None,
        epochs: int = 0,
        dataloader_kwargs: dict | None = None,
        load_best: bool = False,
    ) -> dict[str, Any]:
        if (earlier := self.model) is not None:
            self.model = copy.deepcopy(earlier)
            self.model.trainer = earlier._trainer  # which counts the epochs so far
        loader = dict(dataloader_kwargs or {})
        params = super()._setup_for_train(
            train_dataset, val_dataset, trainer, verbose and None, epochs, dict(loader), load_best
        )
        module, own_duration = params["model"], epochs > 0 or self.n_epochs >= 0 or bool(trainer)
        module.plan = plan_fit(
            self, module, train_dataset, val_dataset, loader, own_duration, verbose
        )
        module.plan.probed = self._probed
        if module.plan.fresh:
            self._setup_finetuning(module)
        return params | {
            "datamodule": DataModule(params["datamodule"], module),
            "load_best": load_best and not module.plan.holds_out,  # the recipe does so itself
        }

    def _train(self, trainer: Any, model: ForecastModule, *args: Any, **kwargs: Any) -> None:
        try:
            with no_banner():
                super()._train(trainer, model.train(), *args, **kwargs)
            check_weights(self.model.core, trainer.global_step)
            if self.model is not model:  # `load_best` has read a checkpoint from mid-way
                self.model.core.record = replace(model.core.record)
                model.measure(self.model.core)
        finally:
            model.end_fit()

    @wraps(MixedCovariatesTorchModel.lr_find)
    def lr_find(self, *args: Any, **kwargs: Any) -> Any:
        with self._undone(always=True), no_banner():
            self._probed = []
            sweep = super().lr_find(*args, **TUNER_EPOCHS | kwargs)
            return sweep and RateFinder(sweep, self._probed)

    @wraps(MixedCovariatesTorchModel.scale_batch_size)
    def scale_batch_size(self, *args: Any, **kwargs: Any) -> int:
        fits = kwargs.get("method", args[3] if len(args) > 3 else "fit") == "fit"
        plain = TUNER_EPOCHS if fits else {"batch_size": self.batch_size}
        with self._undone(always=True):
            found = super().scale_batch_size(*args, **plain | kwargs)
            kept = self.batch_size
        self.batch_size: int = kept
        return found

    def _setup_trainer(self, *args: Any, **kwargs: Any) -> Any:
        trainer = super()._setup_trainer(*args, **kwargs)
        check_trainer(trainer)
        return trainer

    @staticmethod
    def _init_trainer(trainer_params: dict, max_epochs: int | None = None) -> Any:
        with no_banner():
            return MixedCovariatesTorchModel._init_trainer(
                trainer_params=with_defaults(trainer_params), max_epochs=max_epochs
            )
