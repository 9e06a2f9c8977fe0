"""Which forecasts are wanted, as ticks and as the index of the answer."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.offsets import stepped
from ..limits import check_forecast_size
from .checks import check_on_grid
from .history import History


class Request(NamedTuple):
    """Each series at the same number of time stamps."""

    ticks: np.ndarray  # [series, stamp]
    stamps: pd.Index  # the distinct time stamps
    codes: np.ndarray  # [series, stamp]: positions in `stamps`

    def labels(self, history: History) -> pd.Index:
        """The index of a forecast that lists one series after another."""
        stamps, keys = self.stamps.rename(history.cutoffs.name), history.keys
        if keys is None:
            return stamps
        if not isinstance(keys, pd.MultiIndex):
            keys = pd.MultiIndex.from_arrays([keys])
        return pd.MultiIndex(
            levels=[*keys.levels, stamps],
            codes=[
                *(codes.repeat(self.codes.shape[1]) for codes in keys.codes),
                self.codes.ravel(),
            ],
            names=[*keys.names, stamps.name],
            verify_integrity=False,
        )


def make_request(history: History, horizon: pd.Index, relative: bool) -> Request:
    """`horizon` is sorted. If `relative`, it counts from each series' own cutoff."""
    n_series = len(history.cutoffs)
    n_columns = n_series * len(history.columns.targets)
    check_forecast_size(len(horizon), n_columns)
    if relative:
        ends, cutoffs = history.cutoffs.factorize()
        if pd.api.types.is_integer_dtype(horizon.dtype):
            check_forecast_size(max(abs(int(horizon[0])), abs(int(horizon[-1]))), n_columns)
        parts = [shifted(history, cutoffs[[i]], horizon) for i in range(len(cutoffs))]
        codes, stamps = np.arange(len(horizon)), parts[0]
        if len(parts) > 1:
            codes, stamps = parts[0].append(parts[1:]).factorize(sort=True)
        codes = codes.reshape(len(parts), -1)[ends]
    else:
        stamps = history.localised(horizon, "fh")
        codes = np.tile(np.arange(len(horizon)), (n_series, 1))
    ticks = history.clock.ticks(stamps)[codes]
    check_on_grid(history, np.arange(n_series)[:, None], ticks, stamps, "fh")
    if history.has_steps:
        reach = np.abs(ticks - history.ends[:, None]).max() // history.clock.step
        check_forecast_size(int(reach), n_columns)
    return Request(ticks, stamps, codes)


def rolling_request(history: History, cutoffs: pd.Index, horizon: pd.Index) -> Request:
    """For one series, `horizon` steps from each of the sorted `cutoffs`, as [cutoff, stamp]."""
    clock, steps = history.clock, horizon.to_numpy(np.int64)
    check_forecast_size(int(steps[-1]), len(cutoffs) * len(history.columns.targets))
    cutoffs = history.localised(cutoffs, "y")
    ends = clock.ticks(cutoffs)
    span = (ends[-1] - ends[0]) // (1 if clock.unit == "integer" else clock.step)
    every = shifted(history, cutoffs[:1], pd.RangeIndex(span + steps[-1] + 1))
    ticks = clock.ticks(every)
    places = np.searchsorted(ticks, ends)[:, None] + steps
    used, codes = np.unique(places, return_inverse=True)
    stamps = every[used[0] : used[-1] + 1] if used[-1] - used[0] < len(used) else every[used]
    check_on_grid(history, np.zeros(1, np.int64), ticks[used], stamps, "fh")
    return Request(ticks[places], stamps, codes.reshape(places.shape))


def shifted(history: History, cutoff: pd.Index, horizon: pd.Index) -> pd.Index:
    """The time stamps at a relative `horizon` from the one stamp in `cutoff`."""
    if not pd.api.types.is_integer_dtype(horizon.dtype):
        return pd.Index([cutoff[0] + duration for duration in horizon])
    if history.clock.unit == "integer":  # sktime counts in the index's own units
        return pd.Index(horizon.to_numpy(np.int64) + cutoff[0])
    if not history.has_steps:
        raise ValueError(
            "The time stamps are irregular, so a relative fh has no meaning. "
            "Pass the wanted time stamps: ForecastingHorizon(stamps, is_relative=False)."
        )
    steps = horizon.to_numpy(np.int64)
    if history.frequency is None:
        clock = history.clock
        local = clock.wall_time(clock.ticks(cutoff) + steps * clock.step, history.zone)
        stamps = pd.DatetimeIndex(local).as_unit(cutoff.unit)
        return stamps.tz_localize(history.zone, ambiguous=True, nonexistent="shift_forward")
    stamps = stepped(cutoff, history.frequency, steps[0], steps[-1])
    return stamps if len(stamps) == len(steps) else stamps[steps - steps[0]]


def steps_ahead(history: History, request: Request) -> int:
    """How far the request reaches beyond the cutoffs."""
    ahead = request.ticks - history.ends[:, None]
    if history.has_steps:
        return round(ahead.max() / history.clock.step)
    return int((ahead > 0).sum(1).max())
