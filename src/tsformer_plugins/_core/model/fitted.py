"""What a fit finds, beside the weights."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Calibration:
    """The size and shape of held-out errors, in units of each window's noise level.

    The defaults stand in where no error has been measured.
    """

    widths: tuple[tuple[float, ...], ...] = ((1.0,),)  # [target][step]
    degrees_of_freedom: float = 3.0


@dataclass
class FitRecord:
    """How the latest fit went. None marks what it had no occasion to find."""

    history: list[dict[str, float]] = field(default_factory=list)  # a step and its losses
    batch_size: int | None = None
    max_steps: int | None = None
    period_effects: list[float] | None = None  # [frequency]
    ridge_error: float | None = None  # on the hold-out, as a share of a window's scale
