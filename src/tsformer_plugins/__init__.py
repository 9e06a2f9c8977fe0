"""Informer, Pyraformer and Time2Vec-LSTM as sktime and darts forecasters.

Import them from `tsformer_plugins.sktime` or `tsformer_plugins.darts`.
"""

__version__ = "0.2.0"
