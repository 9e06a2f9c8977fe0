"""Pictures of what is in `tables`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._extras import require
from ..data.clock import is_dated, wall_clock

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LEGEND = 10


def axes(ax: "Axes | None", **labels: str) -> "Axes":
    require("all", "matplotlib")
    from matplotlib import pyplot

    ax = ax or pyplot.subplots(figsize=(7, 3.5), layout="constrained")[1]
    ax.set(**labels)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def history(table: pd.DataFrame, ax: "Axes | None") -> "Axes":
    ax = axes(ax, title="Training history", xlabel="Step", ylabel="Loss")
    for column, label in (("training_loss", "training"), ("validation_loss", "held out")):
        if len(losses := table[column].dropna()):
            ax.plot(losses.index, losses.to_numpy(), marker="o", markersize=3, label=label)
    if len(scores := table["validation_loss"].dropna()):
        ax.axvline(scores.idxmin(), color="grey", linestyle=":", label="best on held-out data")
    if ax.lines:
        ax.legend(frameon=False)
    return ax


def periods(table: pd.DataFrame, ax: "Axes | None") -> "Axes":
    ax = axes(
        ax,
        title="Learned periods",
        xlabel="Change in the forecast without it (context standard deviations)",
    )
    labels = [
        f"{period:.4g} steps"
        + (f" ({in_words(length)})" if isinstance(length, pd.Timedelta) else "")
        for period, length in zip(table["period"], table["duration"], strict=True)
    ]
    ax.barh(range(len(table)), table["effect"].fillna(0), tick_label=labels)
    ax.invert_yaxis()
    return ax


def in_words(duration: pd.Timedelta) -> str:
    units = {"days": 86_400, "hours": 3_600, "minutes": 60}
    seconds = duration.total_seconds()
    name, size = next(((n, s) for n, s in units.items() if seconds >= 2 * s), ("seconds", 1))
    return f"{seconds / size:.3g} {name}"


def influence(table: pd.DataFrame, ax: "Axes | None") -> "Axes":
    ax = axes(
        ax,
        title="Which past steps drive the forecast",
        xlabel="Step (0 is the last observation)",
        ylabel="Share of influence",
    )
    lines = ax.plot(table.index, table.to_numpy(), drawstyle="steps-mid", linewidth=1)
    ax.set_ylim(bottom=0)
    if len(lines) <= MAX_LEGEND:
        name_in_legend(ax, lines, table.columns)
    return ax


def name_in_legend(ax: "Axes", artists: list, names: Iterable, **placement: Any) -> None:
    # Names are set afterwards: a legend would drop a leading "_" and typeset "$...$".
    legend = ax.legend(artists, ["name"] * len(artists), frameon=False, **placement)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False, usetex=False)


def explanation(table: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """One forecast's parts, stacked above and below its base, which is the first column."""
    ax = axes(ax, title="What each covariate adds to the forecast")
    base, parts = table.iloc[:, 0].to_numpy(), largest_parts(table.iloc[:, 1:])
    times = wall_clock(table.index) if is_dated(table.index) else table.index.to_numpy(float)
    one_step = np.timedelta64(86_400, "s") if is_dated(table.index) else 1
    halves = (np.diff(times) if len(times) > 1 else np.array([one_step])) / 2
    edges = np.r_[times[:1] - halves[0], times + np.r_[halves, halves[-1:]][: len(times)]]
    artists = [
        *ax.plot(times, table.sum(axis=1).to_numpy(), ".", color="black", zorder=3),
        ax.stairs(base, edges, baseline=None, color="black", linewidth=0.8, zorder=2),
    ]
    above, below = base, base
    for number, part in enumerate(parts.to_numpy().T):
        start = np.where(part >= 0, above, below)
        artists.append(ax.stairs(start + part, edges, baseline=start, fill=True, fc=f"C{number}"))
        above, below = above + part.clip(min=0), below + part.clip(max=0)
    ax.use_sticky_edges = False
    ax.autoscale_view()
    if is_dated(table.index):
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    names = ["forecast", table.columns[0], *parts.columns]
    name_in_legend(ax, artists, names, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def largest_parts(parts: pd.DataFrame) -> pd.DataFrame:
    """At most MAX_LEGEND columns, of which the last then sums the smallest."""
    if parts.shape[1] <= MAX_LEGEND:
        return parts
    order = np.argsort(-parts.abs().sum().to_numpy(), kind="stable")
    largest, others = (parts.iloc[:, places] for places in np.split(order, [MAX_LEGEND - 1]))
    return pd.concat([largest, others.sum(axis=1).rename(f"{others.shape[1]} others")], axis=1)
