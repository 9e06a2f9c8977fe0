"""Speed beside the real peers, as ratios from one run. `make speed` sets up their environment."""

import argparse
import copy
import itertools
import logging
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from tsformer_plugins._core.networks.layers.dense import linear

from . import datasets
from .measure import Core, noisy_wave, peak_megabytes, seconds, side_by_side

STEP = {"d_model": 128, "n_heads": 4, "dropout": 0.05, "patch_length": 1, "pretrained": False}
QUIET = {
    "accelerator": "cpu",
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "enable_checkpointing": False,
    "logger": False,
}


def report(work, ours, peer, floor, note=""):
    verdict = "ok" if peer / ours >= floor else "BELOW FLOOR"
    times = f"{1000 * ours:9.1f} ms  peer {1000 * peer:9.1f} ms"
    print(f"{work:<44}{times} {peer / ours:6.1f}x  floor {floor}x {verdict}  {note}", flush=True)


def peer_step(model, forward, horizon):
    optimizer, target = torch.optim.Adam(model.parameters(), 1e-4), torch.randn(32, horizon)

    def step():
        optimizer.zero_grad()
        F.mse_loss(forward().view(32, horizon), target).backward()
        optimizer.step()

    return step


def matrix_rate():
    """The best float32 rate of a large product, in GFLOP/s."""
    x = torch.randn(2048, 2048)
    return 2 * 2048**3 / min(side_by_side(lambda: x @ x, lambda: linear(x, x), budget=1)) / 1e9


def utilisation(core, elapsed, best):
    with FlopCounterMode(display=False) as counter:
        core.step()
    rate = counter.get_total_flops() / elapsed / 1e9
    return f"{rate:.0f} GFLOP/s, {rate / best:.0%} of the matrix rate"


def informer(args):
    from neuralforecast.models import Informer

    for context, horizon, floors in ((96, 96, (2, 3)), (720, 168, (3, 4))):
        ours = Core(
            "Informer", context, horizon, d_ff=512, factor=5, label_length=context // 2, **STEP
        )
        peer = Informer(
            horizon,
            context,
            hidden_size=128,
            n_head=4,
            conv_hidden_size=512,
            factor=5,
            dropout=0.05,
        )
        window = {"insample_y": torch.randn(32, context, 1), "futr_exog": None}

        def forward(peer=peer, window=window):
            return peer(window)

        times = side_by_side(ours.step, peer_step(peer, forward, horizon), budget=8)
        note = utilisation(ours, times[0], args.matrix_rate)
        report(f"Informer step, context {context}", *times, floors[0], note)
        peer.eval()
        times = side_by_side(ours.predict, torch.inference_mode()(forward))
        report(f"Informer prediction, context {context}", *times, floors[1])


def pyraformer(args):
    from pypots.nn.modules.pyraformer import PyraformerEncoder

    for context, children, floor in ((168, 4, 5), (720, 6, 25)):
        ours = Core("Pyraformer", context, 168, d_ff=128, n_layers=4, n_children=children, **STEP)
        # Like the authors' code, the peer also drops attention weights.
        encoder = PyraformerEncoder(context + 1, 4, 128, 4, 128, 0.05, 0.05, [children] * 3, 3)
        embed, head = torch.nn.Linear(1, 128), torch.nn.Linear(4 * 128, 168)
        window = torch.randn(32, context + 1, 1)

        def forward(encoder=encoder, embed=embed, head=head, window=window):
            return head(encoder(embed(window))[0][:, -1])

        step = peer_step(torch.nn.ModuleList([embed, encoder, head]), forward, 168)
        times = side_by_side(ours.step, step, budget=8)
        memory = f"{peak_megabytes(ours.step):.0f} MB against {peak_megabytes(step):.0f} MB"
        note = f"{utilisation(ours, times[0], args.matrix_rate)}, {memory}"
        report(f"Pyraformer step, context {context}", *times, floor, note)


def lstm(args):
    from darts import TimeSeries
    from darts.models import BlockRNNModel

    from tsformer_plugins.darts import Time2VecLSTMModel

    series = TimeSeries.from_values(noisy_wave(3000).astype(np.float32))
    for context, horizon in ((96, 24), (336, 96)):
        shared = {"input_chunk_length": context, "output_chunk_length": horizon, "n_epochs": 1}
        shared |= {"batch_size": 32, "dropout": 0.05, "pl_trainer_kwargs": QUIET}
        ours = Time2VecLSTMModel(d_model=128, pretrained=False, precision="float32", **shared)
        peer = BlockRNNModel(model="LSTM", hidden_dim=128, **shared)
        fits = [lambda m=m: m.untrained_model().fit(series) for m in (ours, peer)]
        report(f"LSTM, an epoch through fit, context {context}", *side_by_side(*fits, warm_up=1), 2)


def default_fit(args):
    from neuralforecast import NeuralForecast
    from neuralforecast.models import NHITS

    from . import accuracy

    case = datasets.etth1(args.data, 96)
    long = case.frame.rename_axis("ds").melt(
        var_name="unique_id", value_name="y", ignore_index=False
    )
    long = long.reset_index()
    nhits = NHITS(96, 336, max_steps=400, windows_batch_size=128, **QUIET)
    peer = NeuralForecast([nhits], freq="h")
    elapsed = seconds(lambda: peer.fit(long[long["ds"] < case.frame.index[case.n_train]]))
    contexts = torch.tensor(case.windows(case.first_test - 336, 336), dtype=torch.float32)
    columns = contexts.mT.reshape(-1, 336, 1)
    windows = dict.fromkeys(("futr_exog", "hist_exog", "stat_exog"))
    windows |= {"insample_y": columns, "insample_mask": torch.ones_like(columns)}
    with torch.inference_mode():
        forecasts = peer.models[0].eval()(windows).view(len(contexts), -1, 96).mT
    peer_error = case.score(forecasts.numpy())
    for model in accuracy.MODELS:
        fitted = []
        ours = seconds(
            lambda m=model, f=fitted: f.append(accuracy.fit_sktime(m, case, random_state=0))
        )
        error = case.score(accuracy.sktime_forecasts(fitted[0], case))
        report(
            f"Default fit on ETTh1, {model}",
            ours,
            elapsed,
            4,
            f"MSE {error:.3f} against {peer_error:.3f}",
        )


def update_predict(args):
    from sktime.forecasting.base import BaseForecaster
    from sktime.split import ExpandingWindowSplitter

    import tsformer_plugins.sktime

    y = pd.Series(noisy_wave(3023), pd.date_range("2020", periods=3023, freq="h"))
    cv = ExpandingWindowSplitter(range(1, 25), initial_window=1)
    for name in tsformer_plugins.sktime.__all__:
        fitted = getattr(tsformer_plugins.sktime, name)(max_steps=10).fit(y[:1999], fh=cv.fh)
        [ours] = side_by_side(
            lambda f=fitted: f.update_predict(y[1999:], cv, update_params=False), budget=0
        )
        looping = copy.deepcopy(fitted)
        loop = seconds(
            lambda f=looping: BaseForecaster._predict_moving_cutoff(f, y[1999:], cv, None, False)
        )
        report(f"update_predict, {name}", ours, loop, 10, f"{cv.get_n_splits(y[1999:])} cutoffs")


def many_series(args):
    from darts import TimeSeries
    from darts.models import DLinearModel

    import tsformer_plugins.darts

    hours = pd.date_range("2020", periods=100, freq="h")
    rows = noisy_wave(10_000, 100).astype(np.float32)
    many = [TimeSeries.from_times_and_values(hours, values) for values in rows]
    peer = DLinearModel(48, 12, n_epochs=1, pl_trainer_kwargs=QUIET).fit(many[:20])
    for name in tsformer_plugins.darts.__all__:
        ours = getattr(tsformer_plugins.darts, name)(48, 12, pretrained=False, max_steps=5)
        ours.fit(many[:20])
        calls = (lambda model=model: model.predict(12, many) for model in (ours, peer))
        report(f"10,000 forecasts, {name}", *side_by_side(*calls, warm_up=1), 1)


def onnx(args):
    """The peer is our own `predict`. A server's calls follow each other, so each turn has 20."""
    import onnxruntime

    import tsformer_plugins.sktime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    for name, length in itertools.product(tsformer_plugins.sktime.__all__, (150, 3000)):
        y = pd.Series(noisy_wave(length), pd.date_range("2020", periods=length, freq="h"))
        fitted = getattr(tsformer_plugins.sktime, name)(max_steps=0).fit(y, fh=range(1, 25))
        with tempfile.TemporaryDirectory() as folder:
            fitted.to_onnx(f"{folder}/model.onnx")
            session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
        cutoff = y.index[-1:].as_unit("us").asi8
        inputs = {"past_target": y.to_numpy()[None, :, None], "cutoff": cutoff}
        calls = partial(session.run, None, inputs), fitted.predict
        turns = (lambda call=call: [call() for _ in range(20)] for call in calls)
        times = np.array(side_by_side(*turns, budget=1.5)) / 20
        report(f"ONNX, {length} values, {name}", *times, 5)


def main():
    every = (informer, pyraformer, lstm, default_fit, update_predict, many_series, onnx)
    rows = {row.__name__: row for row in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="folder with ETTh1.csv")
    parser.add_argument("--rows", nargs="+", default=rows, choices=rows)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    args.matrix_rate = matrix_rate()
    print(f"{torch.get_num_threads()} threads, matrix rate {args.matrix_rate:.0f} GFLOP/s")
    for row in args.rows:
        rows[row](args)


if __name__ == "__main__":
    main()
