import torch

from tsformer_plugins._core.model.baselines import DRIFT_DAMPING, Baselines


def test_the_priors_are_the_classical_forecasts():
    shape, time = torch.tensor([3.0, -1, 0, -2]), torch.arange(20)
    series = shape[time % 4] + 0.5 * time
    context = series[:14]

    forecasts = {name: w @ context for name, w in Baselines(14, 4, 6).priors().items()}

    damped = series[14:] - (1 - DRIFT_DAMPING) * 0.5 * torch.arange(1, 7)
    torch.testing.assert_close(forecasts["smoothed"], damped)
    torch.testing.assert_close(forecasts["seasonal naive"], context[[10, 11, 12, 13, 10, 11]])
    torch.testing.assert_close(forecasts["last"], context[-1].expand(6))
    assert not forecasts["mean"].any()
