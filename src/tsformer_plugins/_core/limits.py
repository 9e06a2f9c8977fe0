"""Sizes past which a request is refused before any memory is taken."""

MAX_CONTEXT = 1_000_000
MAX_HORIZON = 20_000
MAX_STEPS_AHEAD = 1_000_000
MAX_FORECAST_VALUES = 500_000_000
MAX_FILLER_VALUES = 200_000_000
MAX_WEIGHTS = 1_000_000_000
MAX_CATEGORIES = 1_000
MAX_ONE_HOT_VALUES = 200_000_000


def check_weight_count(n_weights: int, remedy: str) -> None:
    if n_weights > MAX_WEIGHTS:
        raise ValueError(
            f"The model would have about {n_weights:,} weights, past the limit of {MAX_WEIGHTS:,}. "
            + remedy
        )


def check_forecast_size(steps_ahead: int, n_columns: int) -> None:
    """Refuse a forecast of `steps_ahead` steps for `n_columns` columns over all series."""
    if steps_ahead > MAX_STEPS_AHEAD or steps_ahead * n_columns > MAX_FORECAST_VALUES:
        raise ValueError(
            f"A forecast horizon of {steps_ahead:,} steps for {n_columns:,} column(s) is past the "
            f"limit of {MAX_STEPS_AHEAD:,} steps and {MAX_FORECAST_VALUES:,} values. "
            "Ask for fewer steps, series or samples, or resample to a coarser frequency."
        )
