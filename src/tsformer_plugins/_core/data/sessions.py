"""The parts of the week in which a series has steps: business days, or opening hours."""

import numpy as np

# The start and the end of each session, in ticks of local time since a Thursday's midnight (as
# 1970 began). They are in order, and repeat every week.
Sessions = tuple[tuple[int, int], ...]

THURSDAY = 3
# The accepted chance of taking rows that are missing at random for a closed time.
DOUBT = 0.05


def sessions_of(starts: np.ndarray, lengths: np.ndarray | int, week: int) -> Sessions:
    """Stretches [stretch] of any week, joined where they touch."""
    order = np.argsort(starts % week)
    opens, closes = (starts % week)[order], (starts % week + lengths)[order]
    apart = opens[1:] > closes[:-1]
    opens, closes = opens[np.r_[True, apart]], closes[np.r_[apart, True]]
    return tuple(zip(opens.tolist(), closes.tolist(), strict=True))


def on_days(weekmask: np.ndarray, times: np.ndarray, day: int) -> np.ndarray:
    """`times` of day [time] on each day of `weekmask` [7, from Monday], as [day, time]."""
    return (np.flatnonzero(weekmask)[:, None] - THURSDAY) % 7 * day + times


def open_time(sessions: Sessions, local: np.ndarray, week: int) -> np.ndarray:
    """How many of the ticks from 1970 to each of `local` lie in a session."""
    opens, closes = np.array(sessions).T
    lengths = closes - opens
    weeks, rest = np.divmod(local - opens[0], week)
    session = np.searchsorted(opens - opens[0], rest, side="right") - 1
    within = np.minimum(rest + opens[0] - opens[session], lengths[session])
    return weeks * lengths.sum() + (lengths.cumsum() - lengths)[session] + within


def local_time(sessions: Sessions, elapsed: np.ndarray, week: int) -> np.ndarray:
    """The inverse of `open_time`. The end of a session is the start of the next."""
    opens, closes = np.array(sessions).T
    totals = (closes - opens).cumsum()
    weeks, rest = np.divmod(elapsed, totals[-1])
    session = np.searchsorted(totals, rest, side="right")
    return weeks * week + closes[session] - (totals[session] - rest)


def find_sessions(local: np.ndarray, day: int) -> Sessions:
    """The sessions that sorted, distinct `local` times keep to; none without good evidence.

    Three weeks can show any weekly timetable. Less can show the same hours on every day, or on
    every business day.
    """
    week, span = 7 * day, local[-1] - local[0]
    timetables = []
    if span >= 3 * week:
        timetables.append((np.unique(local % week), week))
    if span >= 2 * day:
        weekdays = (local // day + THURSDAY) % 7
        skips_weekends = weekdays.max() < 5 and np.ptp(local // day) + weekdays[0] > 6
        weekmask = np.arange(7) < (5 if skips_weekends else 7)
        timetables.append((np.sort(on_days(weekmask, np.unique(local % day), day), None), day))
    for slots, period in timetables:
        spacing = 1 if day == 1 else int(np.diff(slots, append=slots[0] + week).min())
        sessions = sessions_of(slots, spacing, week)
        n_slots = np.ptp(open_time(sessions, local[[0, -1]], week)) / spacing + 1
        missed = (n_slots - len(local) + 1) / (n_slots + 1)
        if len(slots) * period / week * missed ** (span // period) < DOUBT:
            return sessions if len(slots) * spacing < week else ()
    return ()
