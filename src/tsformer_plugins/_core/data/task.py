"""The shape of a forecasting problem."""

from dataclasses import dataclass

from .clock import DAY_EDGES, Clock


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
    holidays: tuple[tuple[int, ...], ...] = ()  # days since 1970: of all holidays, then of each
    waves: tuple[float, ...] = ()  # in steps: the periods of sines, for what `seasons` cannot carry

    @property
    def n_derived(self) -> int:
        """Covariates that the model derives from the time stamps. They follow the future ones."""
        return 3 * len(self.holidays) + 2 * len(self.waves)

    @property
    def n_known(self) -> int:
        return self.n_future + self.n_derived

    @property
    def n_covariates(self) -> int:
        return self.n_past + self.n_known

    @property
    def season(self) -> int:
        """The short season, or 1."""
        return self.seasons[0] if self.seasons else 1

    @property
    def stamps(self) -> tuple[str, ...]:
        """What a time stamp holds after the time itself."""
        edges = DAY_EDGES if self.holidays else ()
        return (*self.cycles, *self.dates, *edges, *["offset"] * self.clock_changes)

    @property
    def edge_rows(self) -> slice:
        """Where the DAY_EDGES lie among the rows of a time stamp, in a task with holidays."""
        first = 1 + self.stamps.index(DAY_EDGES[0])
        return slice(first, first + len(DAY_EDGES))
