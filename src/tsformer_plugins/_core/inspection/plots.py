"""Pictures of what is in `tables`."""

from typing import TYPE_CHECKING

import pandas as pd

from ..._extras import require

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
        # Names are set afterwards: a legend would drop a leading "_" and typeset "$...$".
        legend = ax.legend(lines, ["name"] * len(lines), frameon=False)
        for text, name in zip(legend.get_texts(), table.columns, strict=True):
            text.set(text=str(name), parse_math=False, usetex=False)
    return ax
