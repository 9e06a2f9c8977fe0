"""A new model, with what can be read directly from the training data."""

import numpy as np
import torch

from ..data.series import SeriesSet
from ..data.spectrum import spectral_peaks
from ..layers.time_encoding import Time2Vec
from ..model import ForecastModel
from ..spec import Spec


HARMONIC_FILL = True


def start_frequencies(data: SeriesSet, spec: Spec, count: int) -> np.ndarray:
    """The spectrum's peaks, then a geometric range of periods up to the context's length."""
    peaks = spectral_peaks(data, count) if spec.task.clock else np.empty(0)
    others = 1 / np.geomspace(2.5, max(spec.task.context_length, 3), count - len(peaks))
    if HARMONIC_FILL and (spec.task.season > 1 or len(peaks)):
        base = 1 / spec.task.season if spec.task.season > 1 else peaks[0]
        h = base * (1 + np.arange(4 * count) % max(int(0.5 / base), 1))
        taken = np.abs(h[:, None] - peaks).min(1, initial=1) < 0.5 / spec.task.span
        others = h[np.argsort(taken, kind="stable")][: count - len(peaks)]
    return np.r_[peaks, others]


def new_model(spec: Spec, data: SeriesSet, seed: int) -> ForecastModel:
    model = ForecastModel(spec, seed)
    model.target_scaler.fit(torch.from_numpy(data.target))
    model.covariate_scaler.fit(torch.from_numpy(data.covariates))
    if data.static is not None:
        model.static_scaler.fit(torch.from_numpy(data.static).flatten(0, 1).T)
    if isinstance(model.time, Time2Vec) and model.time.n_periodic:
        frequencies = start_frequencies(data, spec, model.time.n_periodic)
        model.time.start.copy_(torch.from_numpy(frequencies))
    return model
