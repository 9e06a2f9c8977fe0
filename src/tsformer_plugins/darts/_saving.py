"""Pickles, files and checkpoints of a model."""

import os
import zipfile
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

from darts.models.forecasting.torch_forecasting_model import MixedCovariatesTorchModel

from .._core import saving
from .._core.config.settings import TrainingSettings
from ._trainer import no_banner


class Saving(MixedCovariatesTorchModel):
    """Stores the core's model in its versioned form."""

    trainer: Any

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
        path = Path(path or self._default_save_path() + ".pt")
        # darts writes the weights through a trainer, which a loaded or copied model lacks, and
        # which after `load_best` still holds the last weights.
        if self.model_created and not (self.load_ckpt_path and os.path.exists(self.load_ckpt_path)):
            self.trainer = self.trainer or self._init_trainer(self.trainer_params)
            self.trainer.strategy.connect(self.model)
        with saving.replacing(path) as draft, no_banner():
            super().save(str(draft), clean)
        if not self.model_created:  # `load` would pair it with an earlier model's weights
            Path(f"{path}.ckpt").unlink(missing_ok=True)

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
        """The weights bring their own settings, so only those that a user chose must agree."""
        defaults = {f.name: f.default for f in fields(self._network.Settings)}
        unset = [
            name
            for name, default in defaults.items()
            if self._settings.get(name, default) == default
        ]
        training = [f.name for f in fields(TrainingSettings)]
        return [*super()._ckpt_skipped_params, *training, *unset]
