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
    n_outputs: int = 1  # per target and step: a point, or likelihood parameters, or quantiles
    season: int = 1
    fill_lag: int = 1  # how many steps back a missing value is looked up
    clock: Clock | None = None  # None where samples come without time stamps
    cycles: tuple[str, ...] = ()  # the calendar cycles that the training data cover
    span: float = 1.0  # steps from the clock's origin to the end of the training data
