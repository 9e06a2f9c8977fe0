"""Pickles and files of a forecaster."""

from importlib import import_module
from pathlib import Path
from typing import Any, Self
from zipfile import ZIP_DEFLATED, ZipFile

from sktime.forecasting.base import BaseForecaster

from .._core import saving
from .._core.format1 import migration


class Saving(BaseForecaster):
    """Stores the model and the history in their versioned form."""

    def __getstate__(self) -> dict[str, Any]:
        saved = vars(self) | {"_format": saving.FORMAT}
        if "_history" in saved:
            saved["_model"] = saving.pack_model(self._model)
            saved["_history"] = saving.pack_history(self._history)
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        saved = migration.forecaster(saved)
        saving.check_format(saved.pop("_format"))
        if "_history" in saved:
            saved["_model"] = saving.unpack_model(saved["_model"])
            saved["_history"] = saving.unpack_history(saved["_history"])
        self.__dict__.update(saved)

    def save(self, path: Any = None, serialization_format: str = "pickle") -> Any:
        """Write `path` + ".zip" and return it as a ZipFile. If this fails, an old file is kept.

        Without `path`, return the class and the bytes that `load_from_serial` takes.
        """
        cls, contents = super().save(None, serialization_format)
        if path is None:
            return cls, contents
        target = Path(f"{Path(path)}".removesuffix(".zip") + ".zip")
        with saving.replacing(target) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as archive:
            archive.writestr("_metadata", import_module(serialization_format).dumps(cls))
            archive.writestr("_obj", contents)
        return ZipFile(target)

    @classmethod
    def load_from_path(cls, serial: Any) -> Self:
        """Open the zip file that `save(path)` wrote."""
        with saving.reading(serial):
            return super().load_from_path(serial)
