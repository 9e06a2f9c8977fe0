"""The plain loop's use of torch, and its progress bar."""

import itertools
import sys
from unittest import mock

import pytest
import torch
from torch.torch_version import TorchVersion

from tsformer_plugins._core.training.loop import GraphedStep
from tsformer_plugins._core.training.progress import Progress


@pytest.mark.parametrize(("version", "calls"), [("2.11.0", 1), ("2.13.1+cu130", 1), ("2.14.1", 0)])
def test_a_graphs_generator_is_registered_only_where_torch_needs_it(version, calls, monkeypatch):
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))

    with mock.patch("torch.cuda.Stream"), mock.patch("torch.cuda.CUDAGraph"):
        step = GraphedStep(torch.Generator())

    assert step.graph.register_generator_state.call_count == calls


@pytest.mark.parametrize(("terminal", "bars"), [(False, range(2, 7)), (True, range(1000, 1003))])
def test_only_a_terminal_gets_a_bar_for_each_slow_step(terminal, bars, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr("tqdm.std.time", itertools.count().__next__)
    progress = Progress("Informer", 1000, verbose=True)

    for _ in range(1000):
        progress.update()
    progress.close()

    shown = capsys.readouterr().err
    assert shown.count("Informer") in bars
    assert "1000/1000" in shown
