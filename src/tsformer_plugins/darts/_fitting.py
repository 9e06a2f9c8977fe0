"""darts' `fit` and tuners, on the core's windows and recipe."""

import copy
from functools import wraps
from typing import Any, Self

from darts.models.forecasting.torch_forecasting_model import MixedCovariatesTorchModel
from darts.utils.data import SequentialTorchTrainingDataset

from .._core.training.state import check_weights
from ._datasets import DataModule
from ._planning import plan_fit
from ._trainer import no_banner, with_defaults
from .module import ForecastModule


class Fitting(MixedCovariatesTorchModel):
    """Plans each fit, and undoes one that fails."""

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

    @wraps(MixedCovariatesTorchModel.fit)
    def fit(self, *args: Any, **kwargs: Any) -> Self:
        before = dict(vars(self))
        weights = self.model and copy.deepcopy(self.model.state_dict())
        try:
            return super().fit(*args, **kwargs)
        except BaseException:  # a failed fit leaves the model as it was
            self.__dict__ = before
            if weights:
                self.model.load_state_dict(weights)
            raise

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
        loader = dict(dataloader_kwargs or {})
        params = super()._setup_for_train(
            train_dataset, val_dataset, trainer, verbose and None, epochs, dict(loader), load_best
        )
        module, own_duration = params["model"], epochs > 0 or self.n_epochs >= 0 or bool(trainer)
        module.plan = plan_fit(
            self, module, train_dataset, val_dataset, loader, own_duration, verbose
        )
        if module.plan.fresh:
            self._setup_finetuning(module)
        return params | {"datamodule": DataModule(params["datamodule"], module)}

    def _train(self, trainer: Any, model: ForecastModule, *args: Any, **kwargs: Any) -> None:
        try:
            with no_banner():
                super()._train(trainer, model.train(), *args, **kwargs)
            check_weights(self.model.core, trainer.global_step)
        finally:
            model.end_fit()

    @wraps(MixedCovariatesTorchModel.lr_find)
    def lr_find(self, *args: Any, **kwargs: Any) -> Any:
        # Lightning's tuners need plain epochs, whose number they set themselves.
        return super().lr_find(*args, **{"epochs": 1000} | kwargs)

    @wraps(MixedCovariatesTorchModel.scale_batch_size)
    def scale_batch_size(self, *args: Any, **kwargs: Any) -> int:
        fits = kwargs.get("method", args[3] if len(args) > 3 else "fit") == "fit"
        plain = {"epochs": 1000} if fits else {"batch_size": self.batch_size}
        return super().scale_batch_size(*args, **plain | kwargs)

    @staticmethod
    def _init_trainer(trainer_params: dict, max_epochs: int | None = None) -> Any:
        with no_banner():
            return MixedCovariatesTorchModel._init_trainer(
                trainer_params=with_defaults(trainer_params), max_epochs=max_epochs
            )
