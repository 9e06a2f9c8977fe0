"""The observations that a fitted forecaster keeps."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.clock import Clock
from ..data.columns import Columns
from ..data.offsets import following
from .rows import Rows


@dataclass(frozen=True)
class History:
    """Immutable: adding data gives a new history, so a failed update changes nothing."""

    columns: Columns
    clock: Clock
    frequency: Any  # the pandas offset that continues the time stamps, if there is one
    keys: pd.Index | None  # of the series in a panel
    cutoffs: pd.Index  # the time stamp that each series is forecast from
    target: Rows
    covariates: Rows  # as `Columns.covariate_values` gives them
    forgotten: np.ndarray | None = None  # [series]: the last tick that format 1 did not save
    static: np.ndarray | None = None  # [static, series], without any series added since

    @property
    def static_values(self) -> np.ndarray:
        """[static, series], coded like `covariates`; NaN where none has been given."""
        values = np.full((len(self.columns.static), len(self.cutoffs)), np.nan)
        if self.static is not None:
            values[:, : self.static.shape[1]] = self.static
        return values

    @cached_property
    def ends(self) -> np.ndarray:
        """The tick [series] of each cutoff."""
        return self.clock.ticks(self.cutoffs)

    @property
    def has_steps(self) -> bool:
        """Whether the time stamps that follow are known."""
        return self.frequency is not None or (self.clock.regular and bool(self.clock.sessions))

    @property
    def zone(self) -> tzinfo | None:
        return getattr(self.cutoffs, "tz", None)

    def numbers(self, keys: pd.Index | None) -> np.ndarray:
        """The number [key] of each series, or -1."""
        return np.zeros(1, np.int64) if self.keys is None else self.keys.get_indexer(keys)

    def name(self, series: int) -> str:
        """Words that name a series of a panel in a message."""
        return "" if self.keys is None else f" of series {self.keys[[series]].tolist()[0]!r}"

    def latest_cutoff(self) -> pd.Index:
        """The latest of the cutoffs, as an index that carries the frequency."""
        latest = self.cutoffs[[self.ends.argmax()]]
        if self.frequency is None or not isinstance(latest, pd.DatetimeIndex):
            return latest
        dated = following(latest, self.frequency, 0).rename(latest.name)
        return dated if dated.equals(latest) else latest

    def localised(self, stamps: pd.Index, where: str) -> pd.Index:
        """`stamps` in the history's time zone, if they are of the history's kind."""
        kinds = (pd.DatetimeIndex, pd.PeriodIndex)
        same_kind = all(isinstance(stamps, k) == isinstance(self.cutoffs, k) for k in kinds)
        if not same_kind or (getattr(stamps, "tz", None) is None) != (self.zone is None):
            raise ValueError(
                f"{where} has time stamps of type {stamps.dtype}, but the model was fitted on "
                f"{self.cutoffs.dtype}. Convert the index, or give both the same time zone."
            )
        return stamps if self.zone is None else stamps.tz_convert(self.zone)
