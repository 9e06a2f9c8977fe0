"""The three models as darts `TorchForecastingModel`s."""

from .._extras import require

require("darts", "darts", "pytorch_lightning")

from .._core.networks.informer.network import Informer
from .._core.networks.pyraformer.network import Pyraformer
from .._core.networks.time2vec_lstm.network import Time2VecLSTM
from ._base import NetworkModel

__all__ = ["InformerModel", "PyraformerModel", "Time2VecLSTMModel"]


class InformerModel(NetworkModel, network=Informer):
    """Informer: ProbSparse attention, distilling and a one-pass decoder (Zhou et al., 2021).

    Examples
    --------
    >>> from darts.utils.timeseries_generation import sine_timeseries
    >>> from tsformer_plugins.darts import InformerModel
    >>> model = InformerModel(24, 6, max_steps=10).fit(sine_timeseries(length=100))
    >>> len(model.predict(6))
    6
    """


class PyraformerModel(NetworkModel, network=Pyraformer):
    """Pyraformer: attention on a multi-scale tree, in linear time (Liu et al., 2022).

    Examples
    --------
    >>> from darts.utils.timeseries_generation import sine_timeseries
    >>> from tsformer_plugins.darts import PyraformerModel
    >>> model = PyraformerModel(24, 6, max_steps=10).fit(sine_timeseries(length=100))
    >>> len(model.predict(18))
    18
    """


class Time2VecLSTMModel(NetworkModel, network=Time2VecLSTM):
    """An LSTM that reads learned periodic features of real time (Kazemi et al., 2019).

    Examples
    --------
    >>> from darts.utils.timeseries_generation import sine_timeseries
    >>> from tsformer_plugins.darts import Time2VecLSTMModel
    >>> model = Time2VecLSTMModel(24, 6, max_steps=10).fit(sine_timeseries(length=100))
    >>> 10 in model.learned_periods()["period"].round().tolist()
    True
    """
