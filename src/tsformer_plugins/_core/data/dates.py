"""The kinds of date that can have an effect of their own, such as a pay day or a feast."""

import numpy as np

# How many values each kind takes.
SLOTS = {
    "day of the month": 31,
    "days left in the month": 31,
    "day of the year": 12 * 31,
    "weekday of a month": 12 * 5 * 7,  # such as the fourth Thursday of November
}


def slot(local: np.ndarray, kind: str) -> np.ndarray:
    """Which of its `kind`'s values each datetime64 has, from 0."""
    days, months = local.astype("M8[D]"), local.astype("M8[M]")
    day, month = (days - months).view(np.int64), months.view(np.int64) % 12
    match kind:
        case "day of the month":
            return day
        case "days left in the month":
            return ((months + 1) - days).view(np.int64) - 1
        case "day of the year":
            return 31 * month + day
    return 35 * month + 7 * (day // 7) + days.view(np.int64) % 7
