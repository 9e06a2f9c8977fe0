"""Steps along a pandas frequency."""

from itertools import accumulate
from typing import Any

import pandas as pd

PROBE_LENGTH = 40


def probe(index: pd.Index, frequency: Any) -> pd.Index:
    """Enough stamps of `frequency`, from the start of `index`, to show its pattern."""
    return following(widened(index[:1]), frequency, PROBE_LENGTH - 1)


def widened(index: pd.Index) -> pd.Index:
    """In microseconds, since nanoseconds reach only from 1677 to 2262."""
    return index.as_unit("us") if isinstance(index, pd.DatetimeIndex) else index


def following(start: pd.Index, frequency: Any, n_steps: int) -> pd.Index:
    """The one stamp in `start` and `n_steps` more, in order; earlier ones if negative."""
    side = {"start" if n_steps >= 0 else "end": start[0]}
    if isinstance(start, pd.PeriodIndex):
        return pd.period_range(**side, periods=abs(n_steps) + 1, freq=frequency)
    if not isinstance(start, pd.DatetimeIndex):
        low = start[0] + min(n_steps, 0) * frequency
        return pd.RangeIndex(low, low + (abs(n_steps) + 1) * frequency, frequency)
    zone: dict[str, Any] = {}
    elapses = isinstance(frequency, pd.offsets.Tick) and not isinstance(frequency, pd.offsets.Day)
    if start.tz is not None and not elapses:
        side = {name: stamp.tz_localize(None) for name, stamp in side.items()}
        zone = {"tz": start.tz, "nonexistent": "shift_forward", "ambiguous": True}
    # Some offsets cannot make a range of one stamp.
    periods = max(abs(n_steps) + 1, 2)
    stamps = pd.date_range(**side, **zone, periods=periods, freq=frequency, unit=start.unit)
    if len(stamps) < periods and n_steps >= 0:  # pandas falls short with a month and some days
        stamps = pd.Index(accumulate([frequency] * n_steps, initial=start[0]))
    return stamps if n_steps else stamps[:1]


def stepped(start: pd.Index, frequency: Any, first: int, last: int) -> pd.Index:
    """The stamps from `first` to `last` steps after the one in `start`."""
    if first >= 0:
        return following(start, frequency, last)[first:]
    # One step further, since stepping back may end on a closing time in place of the next opening.
    oldest = following(start, frequency, first - 1)[:1]
    stamps = following(oldest, frequency, max(last, 0) - first + 1)[1:]
    if stamps[-first] != start[0]:  # steps back do not undo those of a month and some days
        earlier = pd.Index([start[0] + n * frequency for n in range(first, 0)])
        stamps = earlier.append(following(start, frequency, max(last, 0)))
    return stamps[: last - first + 1]
