"""The parameters that all networks share. None means: derived from the data."""

import math
from dataclasses import dataclass
from numbers import Real

from .parameters import (
    DEPTH,
    FLAG,
    FRACTION,
    POSITIVE,
    WIDTH,
    Allowed,
    integer,
    one_of,
    parameter,
    sequence_of,
)

PERIOD = Allowed(
    lambda v: isinstance(v, Real) and v is not True and (v == 1 or 2 <= float(v) < math.inf),
    "float (1, or from 2)",
)


@dataclass(kw_only=True, eq=False, repr=False)
class ModelSettings:
    """What shapes the model. Each network extends this with its own parameters."""

    pretrained: bool | str = parameter(
        "auto",
        one_of("auto") | FLAG,
        "Start from the weights that come with the package. 'auto' does so where the other "
        "settings fit them, and trains from scratch elsewhere. True refuses such settings.",
    )
    nonnegative: bool | str = parameter(
        "auto",
        one_of("auto") | FLAG,
        "Give no forecast, quantile or sample below 0. 'auto' does so for each series and column "
        "that has never been negative.",
    )
    season_length: float | tuple | list | None = parameter(
        None,
        PERIOD | sequence_of(PERIOD),
        "The period of each season in steps, such as 28 or (7, 365.25); 1 is no season. They take "
        "the place of those that None derives from the calendar and the values.",
    )
    holidays: str | None = parameter(
        None,
        Allowed(lambda v: isinstance(v, str), "str"),
        "A country such as 'US', or a subdivision such as 'DE-BY', whose public holidays and the "
        "steps around them become known covariates. It needs the holidays extra.",
    )
    d_model: int | None = parameter(
        None,
        WIDTH,
        "Width of the network. None is that of the pretrained weights, or else 32 or 64 by the "
        "amount of data.",
    )
    n_layers: int = parameter(2, DEPTH, "Number of encoder or recurrent layers.")
    dropout: float = parameter(0.1, FRACTION, "Share of activations dropped in training.")
    patch_length: int | None = parameter(
        None,
        WIDTH,
        "Time steps per token; 1 is the papers' model. None is that of the pretrained "
        "weights, or else a length that suits the context and the season.",
    )
    channels: str = parameter(
        "independent",
        one_of("independent", "mixed"),
        "Whether each target column passes through the same weights on its own, or all are "
        "embedded together as in the papers.",
    )
    linear_path: bool = parameter(
        True,
        FLAG,
        "Let the network weigh simple linear forecasts (seasonal shapes, levels, trends, effects "
        "of covariates and a ridge regression) where the papers' network forecasts alone.",
    )
    scaling: str = parameter(
        "window",
        one_of("window", "global"),
        "Scale each target column by robust statistics of each context window, or by the mean "
        "and deviation of the training data as in the papers. Forecasts are in the original units.",
    )
    time_encoding: str = parameter(
        "calendar",
        one_of("calendar", "time2vec", "none"),
        "How time stamps reach the network: as the calendar cycles that the training data "
        "cover, as learned Time2Vec features, or not at all.",
    )
    n_frequencies: int = parameter(16, integer(1, 1024), "Number of Time2Vec frequencies.")
    time2vec_function: str = parameter(
        "sine",
        one_of("sine", "triangle", "modulo", "sigmoid", "tanh", "relu"),
        "The function applied to each Time2Vec phase. The first three are periodic.",
    )
    time2vec_linear_term: bool = parameter(True, FLAG, "Keep Time2Vec's linear term.")


@dataclass(kw_only=True, eq=False, repr=False)
class TrainingSettings:
    """What steers training, in both frameworks."""

    max_steps: int | None = parameter(
        None,
        integer(0, 10**9),
        "Most gradient steps in a fit. None derives a budget from the number of windows. "
        "0 keeps the starting weights: the pretrained ones, or else the ridge regression.",
    )
    batch_size: int | None = parameter(
        None,
        integer(1, 1_000_000),
        "Windows per step. With independent channels and no covariates, a window is one "
        "column's. None derives it from the size of a window and of the data.",
    )
    validation_fraction: float = parameter(
        0.1,
        FRACTION,
        "Share at the end of each series that is held out to stop training, choose the weights "
        "and calibrate intervals; a last pass then trains on it too. In a short series it "
        "grows to one horizon, up to a quarter of the series. 0 turns the hold-out off.",
    )
    recipe: str = parameter(
        "default",
        one_of("default", "paper"),
        "'paper' trains with plain Adam, halves the learning rate after each pass over the "
        "data, measures errors in standard deviations, and has no weight averaging, weight "
        "decay, clipping or last pass.",
    )
    precision: str = parameter(
        "auto",
        one_of("auto", "float32", "bfloat16"),
        "Number format of the network in training. 'auto' is bfloat16 for a width of 128 or more "
        "on hardware that has it natively. Forecasts are always computed in float32.",
    )
    random_state: int | None = parameter(
        None, integer(0, 2**32 - 1), "Seed of the weights, the batches and the dropout."
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Objective:
    """What is minimised, and how fast. darts has its own names for these."""

    learning_rate: float | None = parameter(
        None, POSITIVE, "Peak learning rate. None is 0.003 from pretrained weights, else 0.005."
    )
    loss: str | None = parameter(
        None,
        one_of("huber", "mae", "mse", "gaussian"),
        "A loss for the point forecast, on errors in units of each series' own variation. It is "
        "trained beside the quantiles, and makes the point their Huber centre, their median or "
        "their mean. None trains the quantiles alone, and forecasts their mean.",
    )
