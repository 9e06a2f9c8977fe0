import numpy as np
import pytest
import torch

from tests.core.build import series_set
from tsformer_plugins._core.data.task import Task
from tsformer_plugins._core.data.windows import Windows

TASK = Task(context_length=5, horizon=3)


def windows_of(*series, task=TASK, **options):
    return Windows(series_set(*series).to_panel(task), task, **options)


def everything(windows):
    return windows.gather(windows.evenly_chosen(10**6))


def test_windows_are_consecutive_values_of_one_series():
    example = everything(windows_of(np.arange(30), 100 + np.arange(8)))

    joined = torch.cat([example.batch.past_target, example.target], 2)[:, 0].numpy()

    assert set(np.diff(joined)[~np.isnan(np.diff(joined))]) == {1}
    np.testing.assert_array_equal(joined[0], np.arange(8))
    np.testing.assert_array_equal(joined[-1], [102, 103, 104, 105, 106, 107, np.nan, np.nan])
    assert torch.equal(example.weight, example.target.isfinite().float())


@pytest.mark.parametrize("shift", [0, 2])
def test_no_training_label_lies_in_the_hold_out(shift):
    task = Task(context_length=5, horizon=3, shift=shift)

    training, held_out = map(everything, windows_of(np.arange(100), task=task).split(0.2))

    assert np.nanmax(training.target) == 79
    assert np.nanmin(held_out.target) == 80
    assert (training.target[:, 0, 0] - training.batch.past_target[:, 0, -1] == 1 + shift).all()


def test_a_fraction_of_zero_holds_nothing_out():
    windows = windows_of(np.arange(100))

    assert windows.split(0) == (windows, None)


def test_sampling_by_column_covers_every_column():
    values = np.arange(20)[:, None] + [0, 1000]

    whole, single = (everything(windows_of(values, by_column=flag)) for flag in (False, True))

    assert torch.equal(single.batch.past_target[:, 0], whole.batch.past_target.flatten(0, 1))


def test_windows_without_a_context_or_a_label_are_left_out():
    values = np.arange(60.0)
    values[20:40] = np.nan

    example = everything(windows_of(values))

    assert example.batch.past_target.isfinite().any(2).all()
    assert example.weight.any(2).all()
