"""The parameters that darts has its own names for."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

from .._core.config.parameters import FLAG, Allowed, integer, parameter, sequence_of
from .._core.limits import MAX_CONTEXT, MAX_HORIZON

DEVICE = Allowed(
    lambda value: bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(value))),
    "{'auto', 'cpu', 'cuda', 'cuda:N'}",
)
COLUMN = Allowed(lambda value: isinstance(value, Hashable), "column names")


@dataclass(kw_only=True, eq=False, repr=False)
class SktimeSettings:
    context_length: int | None = parameter(
        None,
        integer(1, MAX_CONTEXT),
        "Past steps that a forecast reads. None derives it from the horizon, the season and the "
        "length of the series.",
    )
    horizon: int | None = parameter(
        None,
        integer(1, MAX_HORIZON),
        "Steps forecast in one pass; later steps are reached by feeding forecasts back. None is "
        "the reach of the fh given at fit (up to half a series and 2,048), or else seven "
        "seasons, from 96 to 512 steps (up to a fifth of a series).",
    )
    past_covariates: tuple | list | None = parameter(
        None,
        sequence_of(COLUMN),
        "The columns of X that are known only up to the cutoff. All others, unless static, must be "
        "given for the steps to forecast.",
    )
    static_covariates: tuple | list | None = parameter(
        None,
        sequence_of(COLUMN),
        "The columns of X, numeric or categorical, that have one value for each series. They "
        "need not be given again, and a new series may bring its own.",
    )
    device: str = parameter(
        "auto", DEVICE, "Where to train. 'auto' uses a CUDA GPU if there is one."
    )
    verbose: bool | None = parameter(
        None, FLAG, "Show a progress bar. None shows it once a fit has taken ten seconds."
    )
