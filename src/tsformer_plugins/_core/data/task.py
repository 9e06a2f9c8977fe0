"""The shape of a forecasting problem."""

from dataclasses import dataclass

from .clock import Clock


@dataclass(frozen=True, kw_only=True)
class Task:
    """What is forecast from what."""

    context_length: int
    horizon: int
    shift: int = 0  # steps skipped between the context and the horizon
    n_targets: int = 1
    n_past: int = 0  # covariates known up to the cutoff only
    n_future: int = 0  # covariates known in advance
    n_static: int = 0
    point: str = "mean"  # what a point forecast is: the "mean", the "median" or the "huber" centre
    seasons: tuple[int, ...] = ()  # in steps: a short one, and perhaps a long one
    fill_lag: int = 1  # how many steps back a missing value is looked up
    clock: Clock | None = None  # None where samples come without time stamps
    cycles: tuple[str, ...] = ()  # the calendar cycles that the training data cover
    span: float = 1.0  # steps from the clock's origin to the end of the training data
    dates: tuple[str, ...] = ()  # the kinds of date, of `dates.SLOTS`, that may have an effect
    profile: str | None = None  # a cycle of which the context holds too few to show its shape
    clock_changes: bool = False  # whether local time may jump against the steps

    @property
    def season(self) -> int:
        """The short season, or 1."""
        return self.seasons[0] if self.seasons else 1

    @property
    def stamps(self) -> tuple[str, ...]:
        """What a time stamp holds after the time itself."""
        return (*self.cycles, *self.dates, *["offset"] * self.clock_changes)
