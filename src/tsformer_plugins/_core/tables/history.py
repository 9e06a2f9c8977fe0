"""The observations that a fitted forecaster keeps, read from pandas tables."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from ..data.clock import DAY, HOUR, Clock, wall_clock
from ..data.columns import Columns, refuse_unobserved
from ..data.frequency import Stamps, check_frequency, find_clock, following
from ..limits import MAX_FILLER_VALUES
from .index import split_index
from .rows import Rows, last_of_each


@dataclass(frozen=True)
class History:
    """Immutable: adding data gives a new history, so a failed update changes nothing."""

    columns: Columns
    clock: Clock
    frequency: Any  # continues the time stamps; None if they are irregular
    keys: pd.Index | None  # of the series in a panel
    cutoffs: pd.Index  # each series' latest time stamp
    target: Rows
    covariates: Rows
    forgotten: np.ndarray | None = None  # [series]: the last tick that trimming dropped

    @classmethod
    def of(
        cls,
        y: pd.DataFrame,
        X: pd.DataFrame | None,
        past_covariates: tuple = (),
        like: tuple[Columns, Any] | None = None,
    ) -> "History":
        """`like` is the columns and the clock of a pretrained model."""
        keys, stamps, order = split_index(y.index, "y")
        clock, frequency = find_clock(stamps)
        if like is None:
            seen = X if X is None or X.index.equals(y.index) else X[X.index.isin(y.index)]
            columns = Columns.of(y, seen, past_covariates)
        else:
            columns, clock = like
            check_frequency(clock, stamps)
        ticks = clock.ticks(stamps.distinct)[stamps.codes]
        target = Rows(stamps.series, ticks, columns.target_values(y)[:, order])
        cutoffs = stamps.distinct[stamps.codes[last_of_each(stamps.series)]]
        no_covariates = Rows.empty(columns.width(columns.past + columns.future))
        history = cls(
            columns,
            clock,
            frequency,
            keys,
            cutoffs.rename(y.index.names[-1]),
            target,
            no_covariates,
        )
        history._check()
        return history.with_covariates(X, required=True)

    @property
    def ends(self) -> np.ndarray:
        """The tick [series] of each cutoff."""
        return self.clock.ticks(self.cutoffs)

    @property
    def zone(self) -> tzinfo | None:
        return getattr(self.cutoffs, "tz", None)

    def name(self, series: int) -> str:
        """Words that name a series of a panel in a message."""
        return "" if self.keys is None else f" of series {self.keys[[series]].tolist()[0]!r}"

    def latest_cutoff(self) -> pd.Index:
        """The latest of the cutoffs, as an index that carries the frequency."""
        latest = self.cutoffs[[self.ends.argmax()]]
        if self.frequency is None:
            return latest
        dated = following(latest, self.frequency, 0).rename(latest.name)
        return dated if dated.equals(latest) else latest

    def check_regular(self) -> None:
        if self.frequency is None:
            raise ValueError(
                "The time stamps of y are irregular: they lie on no common frequency. Resample "
                "them, drop any stray ones, or use time_encoding='time2vec', which reads real time."
            )

    def with_target(self, y: pd.DataFrame) -> "History":
        """Add observations, also of new series. Each series' cutoff moves to its end in `y`."""
        keys, stamps, order = self._split(y.index, "y")
        check_frequency(self.clock, stamps)
        ends = last_of_each(stamps.series)
        latest = stamps.distinct[stamps.codes[ends]].rename(self.cutoffs.name)
        all_keys, numbers = self.keys, np.zeros(1, np.int64)
        if self.keys is not None and keys is not None:
            all_keys = self.keys.append(keys[~keys.isin(self.keys)]).set_names(self.keys.names)
            numbers = all_keys.get_indexer(keys)
        source = np.arange(1 if all_keys is None else len(all_keys))
        source[numbers] = len(self.cutoffs) + np.arange(len(numbers))
        series = numbers[stamps.series]
        ticks = self.clock.ticks(stamps.distinct)[stamps.codes]
        old = series < len(self.cutoffs)
        self.check_on_grid(series[old], ticks[old], stamps.distinct, "y")
        history = replace(
            self,
            keys=all_keys,
            cutoffs=self.cutoffs.append(latest)[source],
            target=self.target.merge(Rows(series, ticks, self.columns.target_values(y)[:, order])),
        )
        history._check()
        return history

    def with_covariates(self, X: pd.DataFrame | None, required: bool = False) -> "History":
        """Add covariates, at any times. Those of unknown series are left out."""
        if X is None or not len(X):
            names = self.columns.past + self.columns.future
            if required and names:
                raise ValueError(f"X is missing. The model needs its columns {list(names)}.")
            return self
        values = self.columns.covariate_values(X)
        keys, stamps, order = self._split(X.index, "X")
        series = stamps.series
        if self.keys is not None:
            series = self.keys.get_indexer(keys)[series]
        known = series >= 0
        rows = Rows(series, self.clock.ticks(stamps.distinct)[stamps.codes], values[:, order])
        rows = rows.take(known)
        if self.clock.regular and (stamps.gaps(self.clock.unit) == 0).any():
            check_frequency(self.clock, stamps)
        self.check_on_grid(rows.series, rows.ticks, stamps.distinct, "X")
        return replace(self, covariates=self.covariates.merge(rows))

    def localised(self, stamps: pd.Index, where: str) -> pd.Index:
        """`stamps` in the history's time zone, if they are of the history's kind."""
        kind = next(
            k for k in (pd.DatetimeIndex, pd.PeriodIndex, pd.Index) if isinstance(self.cutoffs, k)
        )
        self.clock.ticks(stamps[:1])
        if not isinstance(stamps, kind) or (getattr(stamps, "tz", None) is None) != (
            self.zone is None
        ):
            raise ValueError(
                f"{where} has time stamps of type {stamps.dtype}, but the model was fitted on "
                f"{self.cutoffs.dtype}. Convert the index, or give both the same time zone."
            )
        return stamps if self.zone is None else stamps.tz_convert(self.zone)

    def check_on_grid(
        self, series: np.ndarray, ticks: np.ndarray, stamps: pd.Index, where: str
    ) -> None:
        """Refuse time stamps that fall between the steps of their series."""
        clock = self.clock
        if not clock.regular:
            return
        off = ((ticks - self.ends[series]) % clock.step).any()
        if isinstance(stamps, pd.DatetimeIndex) and clock.unit != "microsecond":
            # Calendar ticks are whole days or months, so the rest of a stamp is checked here.
            local = wall_clock(stamps.append(self.cutoffs))
            off |= np.ptp(local.view(np.int64) % DAY) > HOUR
            off |= clock.unit == "business day" and not np.is_busday(local.astype("M8[D]")).all()
            if clock.unit == "month":
                day = (local - local.astype("M8[M]")) // np.timedelta64(1, "D")
                new, own = day[: len(stamps)], np.unique(day[len(stamps) :])
                off |= np.abs(new[:, None] - own).min(1).max() > 6
        if off:
            raise ValueError(
                f"{where} has time stamps between the steps of the fitted frequency ({clock}, "
                f"counted from the cutoff {self.cutoffs[0]}). Use time stamps on those steps."
            )

    def rows_of(self, y: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The series and the tick [row] of each row of `y`, whose series must be known."""
        keys, stamps, order = self._split(y.index, "y")
        series = stamps.series if self.keys is None else self.keys.get_indexer(keys)[stamps.series]
        if (series < 0).any():
            raise ValueError("y has a series that the model has not seen. Add it with update().")
        restore = np.argsort(order)
        return series[restore], self.clock.ticks(stamps.distinct)[stamps.codes][restore]

    def trimmed(self, n_rows: int) -> "History":
        """Keep `n_rows` rows up to each cutoff, all later ones, and each last observation."""
        rows, ends = self.target, self.ends
        upto = rows.ticks <= ends[rows.series]
        counts = np.bincount(rows.series, upto, len(ends)).astype(np.int64)
        starts = np.searchsorted(rows.series, np.arange(len(ends)))
        oldest = rows.ticks[starts + np.maximum(counts - n_rows, 0)]
        keep = rows.ticks >= oldest[rows.series]
        for values in rows.values:
            observed = np.flatnonzero(upto & ~np.isnan(values))
            keep[observed[last_of_each(rows.series[observed])]] = True
        recent = self.covariates.ticks >= oldest[self.covariates.series]
        forgotten = self.forgotten_ticks()
        np.maximum.at(forgotten, rows.series[~keep], rows.ticks[~keep])
        return replace(
            self,
            target=rows.take(keep),
            covariates=self.covariates.take(recent),
            forgotten=forgotten,
        )

    def forgotten_ticks(self) -> np.ndarray:
        """`forgotten` for every series, with the lowest integer where nothing was dropped."""
        ticks = np.full(len(self.cutoffs), np.iinfo(np.int64).min)
        if self.forgotten is not None:
            ticks[: len(self.forgotten)] = self.forgotten
        return ticks

    def _split(self, index: pd.Index, where: str) -> tuple[pd.Index | None, Stamps, np.ndarray]:
        levels = 1 if self.keys is None else self.keys.nlevels + 1
        if index.nlevels != levels:
            raise ValueError(
                f"The index of {where} has {index.nlevels} level(s), but the model was fitted on "
                f"{levels}. Pass data of the same structure."
            )
        keys, stamps, order = split_index(index, where)
        return keys, stamps._replace(distinct=self.localised(stamps.distinct, where)), order

    def _check(self) -> None:
        rows, clock = self.target, self.clock
        refuse_unobserved(rows.values, rows.series, self.columns.targets, self.name)
        gaps = np.diff(rows.ticks) * (np.diff(rows.series) == 0)
        step = clock.step
        if not clock.regular:
            # Mostly even stamps with a stray one are a broken grid, not an irregular series.
            if self.frequency is not None or 2 * (gaps == step).sum() < (gaps > 0).sum():
                return
            step = int(np.gcd.reduce(gaps))
        n_steps = gaps.sum(dtype=float) / step
        n_variables = len(rows.values) + len(self.covariates.values) + 3
        if (n_steps - len(gaps)) * n_variables > MAX_FILLER_VALUES:
            series = rows.series[np.where(gaps > 0, gaps, gaps.max()).argmin()]
            raise ValueError(
                f"The closest time stamps{self.name(series)} of y imply "
                f"{replace(clock, step=step)}, "
                f"and so {n_steps:,.0f} steps for {len(rows.ticks):,} rows. That is past the limit "
                f"of {MAX_FILLER_VALUES:,} missing values. Drop the stray time stamps, or resample."
            )
