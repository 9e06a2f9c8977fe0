"""The training recipe's constants, and the rules that size a fit."""

import torch

from ..config.settings import TrainingSettings
from ..data.windows import Windows
from ..model.whole import ForecastModel

BATCH = 128
PASSES = 20
STEPS = (400, 1500)  # the least and the most in a derived budget
ROUNDS = 10
PATIENCE = 3  # rounds
VALIDATION_SEQUENCES = 1024
LAST_PASS_SHARE = 0.7  # of the steps that led to the best weights
LEAST_LAST_PASS = 2
WARM_START_STEPS = 20
AVERAGE_SHARE = 0.1  # the running average's memory, as a share of the search
WEIGHT_DECAY = 0.05
MAX_GRADIENT_NORM = 1.0
FULL_TRUST = 0.06  # the gain over the ridge start from which the network counts in full
DIVERGENCE = 1e3  # a fit whose loss has grown by this factor has diverged
# Shares of the peak learning rate.
FINAL_RATE = 0.1
LAST_PASS_RATE = 0.3
FINE_TUNING_RATE = 0.3
WARM_START_RATE = 0.1
LINEAR_PATH_RATE = 0.15


def default_batch_size(windows: Windows, model: ForecastModel) -> int:
    spec = model.spec
    sequences = 1 if spec.mixed else windows.columns_per_window
    tokens = spec.past_tokens + spec.future_tokens
    # Long windows get fewer to a batch, whether they are long in tokens or in steps.
    share = min(48 / tokens, 2048 / (spec.task.context_length + spec.task.horizon), 1)
    size = max(int(share * BATCH), 8) // sequences
    return max(min(size, max(len(windows) // 4, 16)), 1)


def default_steps(n_windows: int, batch_size: int) -> int:
    return min(max(PASSES * n_windows // batch_size, STEPS[0]), STEPS[1])


def narrow_precision(settings: TrainingSettings, model: ForecastModel) -> torch.dtype | None:
    """The network's number format in training, if it is not the weights' own."""
    if settings.precision == "auto" and model.spec.d_model >= 128:
        if model.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            capabilities = torch.cpu.get_capabilities()
            native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
        return torch.bfloat16 if native else None
    return torch.bfloat16 if settings.precision == "bfloat16" else None
