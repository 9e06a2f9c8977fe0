"""Converts between darts' conventions and the core."""

import copy
import os
import zipfile
from dataclasses import fields
from functools import wraps
from typing import Any, ClassVar, Self

from darts.models.forecasting.torch_forecasting_model import MixedCovariatesTorchModel
from darts.utils.data import SequentialTorchTrainingDataset
from darts.utils.data.torch_datasets.utils import _batch_collate_fn_predict
from darts.utils.serialization import add_safe_globals

from .._core import saving
from .._core.config.parameters import document, read
from .._core.config.settings import TrainingSettings
from .._core.data.panel import Batch
from .._core.inspection.methods import Inspection
from .._core.limits import check_forecast_size
from .._core.model.whole import ForecastModel
from .._core.networks.base import Network
from .._core.rollout import windows_per_batch
from .._core.training.state import check_weights
from . import _conversion as conversion
from ._datasets import DataModule, InferenceDataset
from ._planning import plan_fit
from ._signature import DARTS_KEYWORDS, DartsSettings, parameters, signature
from ._trainer import no_banner, on_one_device, with_defaults
from .module import ForecastModule


class NetworkModel(Inspection, MixedCovariatesTorchModel):
    """A subclass names a network, and gets that network's parameters in its constructor."""

    _network: ClassVar[type[Network]]
    trainer: Any

    def __init_subclass__(cls, network: type[Network] | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if network is None:
            return
        explicit = signature(network)

        def __init__(self: NetworkModel, *args: Any, **keywords: Any) -> None:
            given = explicit.bind(self, *args, **keywords)
            given.apply_defaults()
            _, *own, (_, darts_own) = given.arguments.items()
            NetworkModel.__init__(self, **dict(own), **darts_own)

        __init__.__module__, __init__.__qualname__ = cls.__module__, f"{cls.__name__}.__init__"
        __init__.__signature__ = explicit  # type: ignore[attr-defined]
        cls._network, cls.__init__ = network, __init__  # type: ignore[method-assign]
        cls.__doc__ = document(cls.__doc__, parameters(network), DARTS_KEYWORDS)
        add_safe_globals([cls])

    def __init__(self, **params: Any) -> None:
        self._settings = {f.name: params[f.name] for f in parameters(self._network)}
        chunks = read(DartsSettings, params)
        training = read(TrainingSettings, params)
        read(self._network.Settings, params)
        params = {k: v for k, v in params.items() if v is not None or k != "n_epochs"}
        # -1 epochs leave it to the recipe to stop; 32 is darts' batch size for explicit epochs.
        params = (
            {"n_epochs": -1} | params | vars(chunks) | {"batch_size": training.batch_size or 32}
        )
        super().__init__(**self._extract_torch_model_params(**params))
        self.pl_module_params = self._extract_pl_module_params(**params)
        self._considers_static_covariates = chunks.use_static_covariates
        self.trainer_params.setdefault("precision", "32-true")  # also for float64 series

    @property
    def supports_static_covariates(self) -> bool:
        return True

    def _verify_dtypes(self, ds_output: Any) -> None:
        """Any mix of number formats works."""

    # Training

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

    # Forecasting

    def _setup_for_predict_from_dataset(self, n: int, **kwargs: Any) -> dict[str, Any]:
        check_forecast_size(n, kwargs.get("num_samples", 1))
        return super()._setup_for_predict_from_dataset(n, **kwargs)

    def _build_inference_dataset(self, n: int, **inputs: Any) -> InferenceDataset:
        dataset = InferenceDataset(
            self.model.core.report["names"],
            n=n,
            input_chunk_length=(1, self.input_chunk_length),
            output_chunk_length=self.output_chunk_length,
            output_chunk_shift=self.output_chunk_shift,
            use_static_covariates=self.uses_static_covariates,
            **inputs,
        )
        check_forecast_size(n, len(dataset) * self.model.n_targets)
        return dataset

    def _setup_for_predict(self, **kwargs: Any) -> dict[str, Any]:
        if (
            self.model_created
            and not kwargs.get("batch_size")
            and not self.model_params.get("batch_size")
        ):
            core = self.model.core
            kwargs["batch_size"] = windows_per_batch(core.spec, self.model.n_targets, core.device)
        kwargs["dataloader_kwargs"] = {"pin_memory": False} | (
            kwargs.get("dataloader_kwargs") or {}
        )
        if kwargs.get("trainer") is None and (single := on_one_device(self.trainer_params)):
            kwargs["trainer"] = self._init_trainer(single)
        return super()._setup_for_predict(**kwargs)

    def _predict(self, **kwargs: Any) -> Any:
        with no_banner():
            return super()._predict(**kwargs)

    # Inspection and saving

    def _fitted_model(self) -> ForecastModel:
        if not self.model_created:
            raise ValueError("The model must be fitted first. Call fit().")
        return self.model.core.eval()

    def _latest_window(self, series: Any, **covariates: Any) -> tuple[Batch, list]:
        n, core = self.output_chunk_length, self.model.core
        dataset = self._setup_for_predict_from_dataset(n, series=series, **covariates)["dataset"]
        batch = self.model.with_stamps(_batch_collate_fn_predict([dataset[0]]), n)
        names = core.report["names"].get("series", batch.series_schema[0]["columns"])
        return conversion.core_batch(core.spec.task, batch), list(names)

    def __getstate__(self) -> dict[str, Any]:
        """darts' own models leave their weights out of a pickle."""
        saved = super().__getstate__()
        return saved | {"_core": self.model and saving.pack_model(self.model.core)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        packed = saved.pop("_core")
        super().__setstate__(saved)
        if packed is not None:
            self.model = self._create_model(self.train_sample)
            self.model.core = saving.unpack_model(packed)
            self._setup_finetuning(self.model)

    @wraps(MixedCovariatesTorchModel.save)
    def save(self, path: Any = None, clean: bool = False) -> None:
        # darts writes the weights through a trainer, which a loaded or copied model lacks.
        if self.model_created and self.trainer is None and not self.load_ckpt_path:
            self.trainer = self._init_trainer(self.trainer_params)
            self.trainer.strategy.connect(self.model)
        with no_banner():
            super().save(path and os.fspath(path), clean)

    @staticmethod
    @wraps(MixedCovariatesTorchModel.load)
    def load(path: Any, *args: Any, **kwargs: Any) -> Any:
        path = os.fspath(path)
        for part in filter(os.path.exists, (path, path + ".ckpt")):
            with saving.reading(part):
                zipfile.ZipFile(part).close()
        model = MixedCovariatesTorchModel.load(path, *args, **kwargs)
        model._fit_called = model.model_created
        return model

    @wraps(MixedCovariatesTorchModel.load_weights_from_checkpoint)
    def load_weights_from_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        super().load_weights_from_checkpoint(*args, **kwargs)
        self._setup_finetuning(self.model)

    @property
    def _ckpt_skipped_params(self) -> list[str]:
        return [*super()._ckpt_skipped_params, *(f.name for f in fields(TrainingSettings))]
