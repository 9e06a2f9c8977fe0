import numpy as np
import pandas as pd
import pytest
import torch

from tests.core.build import series_set
from tsformer_plugins._core.data.earlier import never_negative, running, typical_change
from tsformer_plugins._core.data.task import Task

TASK = Task(context_length=3, horizon=2, shift=1)


@pytest.mark.parametrize("lengths", [(20, 20), (40, 1, 17, 22, 3, 20)])
def test_earlier_reads_its_own_series_and_only_before_the_origin(lengths):
    rng = np.random.default_rng(0)
    series = [np.where(rng.random((n, 2)) < 0.7, np.nan, rng.normal(size=(n, 2))) for n in lengths]
    panel = series_set(*series).to_panel(TASK)

    for number, values in enumerate(series):
        seen = torch.arange(1, len(values) + 1)
        origins, owner = panel.layout.starts[number] + seen, 0 * seen + number
        batch = panel.gather(TASK, origins, owner)
        second_column = panel.gather(TASK, origins, owner, 0 * seen + 1)

        alone = [running(torch.from_numpy(values[:n].T))[:, -1] for n in seen]
        np.testing.assert_allclose(batch.earlier, torch.stack(alone))
        np.testing.assert_array_equal(second_column.earlier, batch.earlier[:, 1:])
        np.testing.assert_array_equal(batch.statistic("last")[..., 0], pd.DataFrame(values).ffill())


def test_the_typical_change_skips_gaps_and_flat_stretches():
    values = torch.tensor([torch.nan, 5, 5, 7, torch.nan, -1, -1], dtype=torch.float64)

    np.testing.assert_allclose(typical_change(values), [0, 0, 0, 2, 2, 4, 4])
    np.testing.assert_array_equal(never_negative(values), [0, 1, 1, 1, 1, 0, 0])
