"""The days of a country's holidays, from the `holidays` package."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

import numpy as np

from ..._extras import require
from ..data.series import SeriesSet

EPOCH = date(1970, 1, 1)
# A model keeps the days of these years, and of any others in its training data.
FIRST_YEAR, LAST_YEAR = 1970, 2100
# A lunar feast has this after its name until its date is announced.
ESTIMATED = re.compile(r" \(estimated\)|, estimated(?=\))")


def days_by_name(place: str, years: Iterable[int]) -> dict[str, list[int]]:
    """Each holiday's days since 1970, for a `place` such as "US" or "DE-BY"."""
    require("holidays", "holidays")
    import holidays

    country, _, subdivision = place.partition("-")
    known = holidays.list_supported_countries()
    if country not in known:
        raise ValueError(
            f"holidays={place!r} names no country that the holidays package knows. Use an ISO 3166 "
            "code in capitals, such as 'US', or 'DE-BY' for a subdivision."
        )
    try:
        blank = holidays.country_holidays(country, subdivision or None)
    except NotImplementedError:
        raise ValueError(
            f"holidays={place!r} names no subdivision of {country}. Use {country!r} alone, or "
            f"with one of {known[country]}."
        ) from None
    # Without a language, the names would follow the locale.
    language = "en_US" if "en_US" in blank.supported_languages else blank.default_language
    calendar = holidays.country_holidays(country, subdivision or None, years, language=language)
    found = defaultdict(list)
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            found[ESTIMATED.sub("", name)].append((day - EPOCH).days)
    return found


def holidays_of(data: SeriesSet, place: str | None) -> tuple[tuple[int, ...], ...]:
    """The days of all holidays together, then those of each one that the data have met."""
    if place is None:
        return ()
    if data.clock is None or data.clock.unit == "integer":
        raise ValueError(
            f"holidays={place!r} needs dates, which these series lack. "
            "Index them by time stamps, or leave holidays at None."
        )
    edges = data.clock.day_edges(np.array([data.ticks.min(), data.ticks.max()]), data.zone)
    start, stop = edges[1, 0], edges[2, 1]
    first, last = np.array([start, stop], "M8[D]").astype("M8[Y]").view(np.int64) + EPOCH.year
    seen = days_by_name(place, range(first, last + 1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about years that the user has not asked for
        every = days_by_name(place, range(min(first - 1, FIRST_YEAR), max(last, LAST_YEAR) + 1))
    met = [name for name, days in seen.items() if any(start <= day < stop for day in days)]
    together = sorted({day for days in every.values() for day in days})
    if not together:
        return ()
    return (tuple(together), *(tuple(every[name]) for name in sorted(met)))
