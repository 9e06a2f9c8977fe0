"""A new model, with what can be read directly from the training data."""

import numpy as np
import torch

from ..config.defaults import make_task
from ..config.settings import ModelSettings
from ..config.spec import Spec
from ..data.series import SeriesSet
from ..data.spectrum import spectral_peaks
from ..data.task import Task
from ..model.whole import ForecastModel
from ..networks.base import Network, make_spec
from ..networks.layers.time_encoding import Time2Vec

# The amplitude of frequencies that the spectrum gives no reason for, beside those it does.
SPARE_AMPLITUDE = 0.1
# In cycles per training span: what the spectrum cannot resolve.
SNAP = 0.3


def snapped(peaks: np.ndarray, task: Task) -> np.ndarray:
    """Move each peak onto a calendar harmonic that the data cannot tell apart from it.

    The exact frequency stays in phase for ever; an estimate drifts.
    """
    lengths = task.clock.cycle_lengths().values() if task.clock else ()
    exact = np.ravel([np.arange(1, 17) / n for n in lengths if task.span >= 3 * n])
    if not len(exact):
        return peaks
    nearest = exact[np.abs(peaks[:, None] - exact).argmin(1)]
    return np.where(np.abs(nearest - peaks) * task.span < SNAP, nearest, peaks)


def spare_frequencies(task: Task, peaks: np.ndarray, count: int) -> np.ndarray:
    """Harmonics of the season or of the main peak, those not among the peaks first.

    Unrelated frequencies would add up to a fingerprint of the date, which the network would
    memorise. They are used only where there is no period to go by.
    """
    if task.season == 1 and not len(peaks):
        return 1 / np.geomspace(2.5, max(task.context_length, 3), count)
    base = 1 / task.season if task.season > 1 else peaks[0]
    harmonics = base * (1 + np.arange(2 * (count + len(peaks))) % max(int(0.5 / base), 1))
    taken = np.abs(harmonics[:, None] - peaks).min(1, initial=1) < 0.5 / task.span
    return harmonics[np.argsort(taken, kind="stable")][:count]


def new_model(spec: Spec, data: SeriesSet, seed: int) -> ForecastModel:
    model = ForecastModel(spec, seed)
    model.columns = data.columns
    model.target_scaler.fit(torch.from_numpy(data.target))
    model.covariate_scaler.fit(torch.from_numpy(data.covariates))
    if data.static is not None:
        model.static_scaler.fit(torch.from_numpy(data.static).flatten(0, 1).T)
    if isinstance(model.time, Time2Vec) and model.time.n_periodic:
        peaks = spectral_peaks(data, model.time.n_periodic) if data.clock else np.empty(0)
        peaks = snapped(peaks, spec.task)
        spare = spare_frequencies(spec.task, peaks, model.time.n_periodic - len(peaks))
        model.time.start.copy_(torch.from_numpy(np.r_[peaks, spare]))
        if len(peaks):
            model.time.gain[len(peaks) :] = SPARE_AMPLITUDE
    return model


def model_for_data(
    network: type[Network],
    settings: ModelSettings,
    data: SeriesSet,
    seed: int,
    context_length: int | None,
    horizon: int,
    shift: int = 0,
    n_outputs: int = 1,
) -> ForecastModel:
    """An untrained model, with every setting that is None derived from `data`."""
    task = make_task(data, settings, context_length, horizon, shift, n_outputs)
    return new_model(make_spec(network, settings, task, data.target.size), data, seed)
