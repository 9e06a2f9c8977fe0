"""The saved form of a model and of a history: built-in, numpy and pandas types only.

Nothing here names a class of ours. A change to what is stored, a renamed weight included, needs
a new FORMAT and a migration.
"""

import os
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from .config.parameters import built_in
from .config.spec import Spec
from .data.clock import Clock
from .data.columns import Columns
from .data.task import Task
from .format1 import migration
from .format1.model import Format1Model, Format1Spec
from .model.fitted import Calibration, FitRecord
from .model.whole import ForecastModel, Model
from .networks.base import Network
from .tables.history import History
from .tables.rows import Rows

FORMAT = 2


def check_format(version: int) -> None:
    if version > FORMAT:
        raise ValueError(
            f"This model was saved in format {version}, but this version of tsformer-plugins "
            f"reads formats up to {FORMAT}. Upgrade tsformer-plugins to open it."
        )


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Say that a file is damaged, in place of the many ways in which its readers fail."""
    try:
        yield
    except (zipfile.BadZipFile, pickle.UnpicklingError, EOFError) as error:
        raise ValueError(
            f"The saved model {path} is truncated or damaged ({error}). Copy or save it again."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole.

    Files that are written beside the draft move with it.
    """
    with TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
        yield Path(folder, path.name)
        for draft in list(Path(folder).iterdir()):
            os.replace(draft, path.with_name(draft.name))


def pack_spec(spec: Spec) -> dict[str, Any]:
    return {"format": FORMAT, **asdict(spec)}


def unpack_clock(packed: dict[str, Any]) -> Clock:
    return Clock(**{name: built_in(value) for name, value in packed.items()})


def unpack_spec(packed: dict[str, Any]) -> Spec:
    check_format(packed["format"])
    settings, task = (
        {k: built_in(v) for k, v in packed[part].items()} for part in ("settings", "task")
    )
    task["clock"] = task["clock"] and unpack_clock(task["clock"])
    kind = Format1Spec if "n_outputs" in packed else Spec
    parts: dict[str, Any] = {
        "settings": Network.by_name[packed["network"]].Settings(**settings),
        "task": Task(**task),
    }
    return kind(**{f.name: packed[f.name] for f in fields(kind)} | parts)


def build(spec: Spec) -> Model:
    """A model that is ready to take saved weights."""
    return Format1Model(spec) if isinstance(spec, Format1Spec) else ForecastModel(spec)


def describe(model: Model) -> dict[str, Any]:
    """All of a model but its weights."""
    parts = {name: asdict(getattr(model, name)) for name in ("columns", "calibration", "record")}
    return {"spec": pack_spec(model.spec), **parts}


def restore_findings(model: Model, packed: dict[str, Any]) -> None:
    """Give `model` the columns, calibration and record that `describe` wrote, also via JSON."""
    columns: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in packed["columns"].items()
    }
    model.columns = Columns(**columns)
    model.calibration = Calibration(**{k: built_in(v) for k, v in packed["calibration"].items()})
    model.record = FitRecord(**packed["record"])


def pack_model(model: Model) -> dict[str, Any]:
    weights = {name: value.cpu().numpy() for name, value in model.state_dict().items()}
    return describe(model) | {"weights": weights}


def unpack_model(packed: dict[str, Any]) -> Model:
    packed = migration.model(packed)
    model = build(unpack_spec(packed["spec"]))
    model.load_state_dict({name: torch.tensor(value) for name, value in packed["weights"].items()})
    restore_findings(model, packed)
    return model.eval()


def pack_history(history: History) -> dict[str, Any]:
    return {f.name: getattr(history, f.name) for f in fields(history)} | {
        "columns": asdict(history.columns),
        "clock": asdict(history.clock),
        "target": tuple(history.target),
        "covariates": tuple(history.covariates),
    }


def unpack_history(packed: dict[str, Any]) -> History:
    parts: dict[str, Any] = {
        "columns": Columns(**packed["columns"]),
        "clock": unpack_clock(packed["clock"]),
        "target": Rows(*packed["target"]),
        "covariates": Rows(*packed["covariates"]),
    }
    return History(**packed | parts)
