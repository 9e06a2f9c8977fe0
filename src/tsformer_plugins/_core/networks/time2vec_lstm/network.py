"""An LSTM that reads Time2Vec (Kazemi et al., 2019)."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from ...config.parameters import one_of, parameter, with_default
from ...config.settings import ModelSettings
from ...config.spec import Spec
from ..base import Network, Tokens
from ..layers.dense import Dropout, eager_cpu
from ..layers.time_encoding import time_features
from .time_gates import TimeGatedLSTM

PIECE = 4096  # tokens


@dataclass(kw_only=True, eq=False, repr=False)
class Time2VecLSTMSettings(ModelSettings):
    n_layers: int = with_default(ModelSettings, "n_layers", 1)
    time_encoding: str = with_default(ModelSettings, "time_encoding", "time2vec")
    cell: str = parameter(
        "lstm",
        one_of("lstm", "tlstm1", "tlstm3"),
        "A plain LSTM that reads the time encoding beside the values, or one of the paper's "
        "cells in which the time encoding drives time gates.",
    )


@cache
def cpu_has_lstm(dtype: torch.dtype) -> bool:
    """Without AVX-512, oneDNN has no LSTM in 16 bits, and torch tells only by failing."""
    x, weight = torch.zeros(1, 1, 1), torch.zeros(4, 1)
    try:
        with torch.autocast("cpu", dtype):
            torch.lstm(x, (x, x), (weight, weight), False, 1, 0.0, True, False, True)
    except RuntimeError:
        return False
    return True


def run_lstm(layer: nn.Module, x: Tensor) -> Tensor:
    """x [sequence, token, n_in] gives [sequence, token, width], in a format that the CPU has."""
    narrow = x.is_cpu and torch.is_autocast_enabled("cpu")
    if narrow and not cpu_has_lstm(torch.get_autocast_dtype("cpu")):
        with torch.autocast("cpu", enabled=False):
            return in_pieces(layer, x.to(next(layer.parameters()).dtype))
    return in_pieces(layer, x)


def in_pieces(layer: nn.Module, x: Tensor) -> Tensor:
    """oneDNN's workspace for one long run would outgrow the cache, and be faulted in anew."""
    if not eager_cpu(x) or x.shape[1] <= PIECE:
        return layer(x)[0]
    outputs, state = [], None
    for piece in x.split(PIECE, 1):
        output, state = layer(piece, state)
        outputs.append(output)
    return torch.cat(outputs, 1)


class Time2VecLSTM(Network):
    Settings = Time2VecLSTMSettings
    shipped = {"d_model": 128, "patch_length": 16}

    @classmethod
    def resolve(cls, spec: Spec[Time2VecLSTMSettings]) -> dict[str, Any]:
        if spec.settings.cell != "lstm" and not time_features(spec):
            raise ValueError(
                f"cell={spec.settings.cell!r} gates on time, but there are no time features. "
                "Use time_encoding='time2vec' or cell='lstm'."
            )
        return {}

    def __init__(self, spec: Spec[Time2VecLSTMSettings]) -> None:
        super().__init__(spec)
        settings, width = spec.settings, spec.d_model
        n_time, self.gated = time_features(spec), settings.cell != "lstm"
        self.condition_widths = [spec.window_statistics, n_time, spec.static_features]
        n_first = spec.token_features + sum(self.condition_widths) - self.gated * n_time
        self.layers = nn.ModuleList(
            TimeGatedLSTM(n_in, n_time, width, settings.cell)
            if self.gated
            else nn.LSTM(n_in, width, batch_first=True)
            for n_in in [n_first] + [width] * (settings.n_layers - 1)
        )
        self.dropout = Dropout(settings.dropout)
        self.state_width = 2 * width

    def forward(self, tokens: Tokens) -> Tensor:
        statistics, time, static = tokens.conditions.split(self.condition_widths, 2)
        conditions = (statistics, static) if self.gated else (tokens.conditions,)
        x = torch.cat([tokens.values, *conditions], 2)
        for depth, layer in enumerate(self.layers):
            x = self.dropout(x) if depth else x
            x = layer(x, time) if self.gated else run_lstm(layer, x)
        # Each step also reads the state at the cutoff, which the recurrence then need not carry.
        future = x[:, self.n_past :]
        states = torch.cat([future, x[:, self.n_past - 1, None].expand_as(future)], 2)
        return self.dropout(states)
