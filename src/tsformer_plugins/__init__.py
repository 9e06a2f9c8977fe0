"""Informer, Pyraformer and Time2Vec-LSTM as sktime and darts forecasters.

Import them from `tsformer_plugins.sktime` or `tsformer_plugins.darts`.
"""

from importlib.metadata import version

__version__ = version("tsformer-plugins")
