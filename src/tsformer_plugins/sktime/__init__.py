"""The three models as sktime forecasters."""

from dataclasses import dataclass

from .._extras import require

require("sktime", "sktime")

from .._core.networks.informer.network import Informer, InformerSettings
from .._core.networks.pyraformer.network import Pyraformer, PyraformerSettings
from .._core.networks.time2vec_lstm.network import Time2VecLSTM, Time2VecLSTMSettings
from ._base import NetworkForecaster, documented

__all__ = ["InformerForecaster", "PyraformerForecaster", "Time2VecLSTMForecaster"]


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class InformerForecaster(InformerSettings, NetworkForecaster):
    """Informer: ProbSparse attention, distilling and a one-pass decoder (Zhou et al., 2021).

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from tsformer_plugins.sktime import InformerForecaster
    >>> forecaster = InformerForecaster(max_steps=10).fit(load_airline(), fh=[1, 2, 3])
    >>> forecaster.predict().index.astype(str).tolist()
    ['1961-01', '1961-02', '1961-03']
    """

    _network = Informer


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class PyraformerForecaster(PyraformerSettings, NetworkForecaster):
    """Pyraformer: attention on a multi-scale tree, in linear time (Liu et al., 2022).

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from tsformer_plugins.sktime import PyraformerForecaster
    >>> forecaster = PyraformerForecaster(max_steps=10).fit(load_airline(), fh=[1, 2, 3])
    >>> forecaster.predict_interval(coverage=0.8).shape
    (3, 2)
    """

    _network = Pyraformer


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class Time2VecLSTMForecaster(Time2VecLSTMSettings, NetworkForecaster):
    """An LSTM that reads learned periodic features of real time (Kazemi et al., 2019).

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from tsformer_plugins.sktime import Time2VecLSTMForecaster
    >>> forecaster = Time2VecLSTMForecaster(max_steps=10).fit(load_airline(), fh=[1, 2, 3])
    >>> 12 in forecaster.learned_periods()["period"].round().tolist()
    True
    """

    _network = Time2VecLSTM
