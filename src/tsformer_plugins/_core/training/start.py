"""A new model, with what can be read directly from the training data."""

import numpy as np
import torch

from ..config.defaults import make_task
from ..config.settings import ModelSettings
from ..config.spec import Spec
from ..data.series import SeriesSet
from ..data.spectrum import spectral_peaks
from ..model.whole import ForecastModel
from ..networks.base import Network, make_spec, resolve_pretrained
from ..networks.layers.time_encoding import Time2Vec
from ..pretrained import weights
from .effects import start_covariates


def new_model(spec: Spec, data: SeriesSet, seed: int) -> ForecastModel:
    model = ForecastModel(spec, seed)
    if spec.settings.pretrained:
        weights.start_from(model, weights.shipped(spec.network))
    model.columns = data.columns
    model.target_scaler.fit(torch.from_numpy(data.target))
    start_covariates(model, data)
    if data.static is not None:
        model.static_scaler.fit(torch.from_numpy(data.static).flatten(0, 1).T)
    if isinstance(model.time, Time2Vec) and model.time.n_periodic:
        peaks = spectral_peaks(data, model.time.n_periodic) if data.clock else np.empty(0)
        model.time.start_from(peaks, spec.task)
    return model


def model_for_data(
    network: type[Network],
    settings: ModelSettings,
    data: SeriesSet,
    seed: int,
    context_length: int | None,
    horizon: int,
    shift: int = 0,
    point: str = "mean",
) -> ForecastModel:
    """An untrained model, with every setting that is None derived from `data`."""
    settings = resolve_pretrained(network, settings, data.clock)
    task = make_task(data, settings, context_length, horizon, shift, point)
    return new_model(make_spec(network, settings, task, data.target.size), data, seed)
