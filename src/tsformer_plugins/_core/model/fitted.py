"""What a fit finds, beside the weights."""

from dataclasses import dataclass, field

import numpy as np

from .distribution import LEVELS, TAILS


@dataclass(frozen=True)
class Calibration:
    """How held-out errors differ from what the head expected. The defaults change nothing."""

    widths: tuple[tuple[float, ...], ...] = ((1.0,),)  # [target or 1][step or 1]
    stretch: tuple[float, ...] = (1.0,) * (len(LEVELS) - 1)  # of each gap between knots
    growth: tuple[float, ...] = (0.5,)  # [target or 1]: the power of the step, beyond the horizon
    dependence: tuple[float, ...] = ()  # the fields of a `paths.Dependence`
    tails: float = TAILS

    def widths_for(self, n_targets: int, horizon: int) -> np.ndarray:
        """[target, step]. A pretrained model may serve other columns than it was calibrated on."""
        widths = np.array(self.widths)
        return np.broadcast_to(for_columns(widths, n_targets), (n_targets, horizon))

    def growth_for(self, n_targets: int) -> np.ndarray:
        """[target, 1]."""
        return for_columns(np.array(self.growth)[:, None], n_targets)


def for_columns(rows: np.ndarray, n_targets: int) -> np.ndarray:
    return rows if len(rows) == n_targets else rows.mean(0, keepdims=True)


@dataclass
class FitRecord:
    """How the latest fit went. None marks what it had no occasion to find."""

    history: list[dict[str, float]] = field(default_factory=list)  # a step and its losses
    batch_size: int | None = None
    max_steps: int | None = None
    period_effects: list[float] | None = None  # [frequency]
