"""The training recipe's constants, and the rules that size a fit."""

import torch

from ..config.settings import TrainingSettings
from ..data.windows import Windows
from ..model.whole import Model

BATCH = 128
PASSES = 20
STEPS = (400, 1500)  # the least and the most in a derived budget
# Tuning a pretrained read-out: the most steps and passes in a derived budget, the target values
# in a batch, and the windows to draw from if they are of a middling length.
TUNING_STEPS = 200
TUNING_PASSES = 10
TUNING_VALUES = 2048
TUNING_WINDOWS = 4096
HELD_OUT_WINDOWS = 0.2  # beside those
MAX_ENCODED_VALUES = 2**26
# A gain on the hold-out that luck could give, times its number of windows.
LUCK = 0.3
STRETCHES = 8  # of time, in the hold-out
ROUNDS = 10
PATIENCE = 3  # rounds
VALIDATION_SEQUENCES = 1024
SCORED_VALUES = 2**17
# Of the steps that led to the best weights: from scratch, and from pretrained weights.
LAST_PASS_SHARE = (0.7, 0.3)
LEAST_LAST_PASS = 2
WARM_START_STEPS = 20
AVERAGE_SHARE = 0.1  # the running average's memory, as a share of the search
WEIGHT_DECAY = 0.05
MAX_GRADIENT_NORM = 1.0
DIVERGENCE = 1e3  # a fit whose loss has grown by this factor has diverged
LEARNING_RATE, TUNING_RATE = 5e-3, 3e-3  # the peak, from scratch and from pretrained weights
# Shares of the peak learning rate.
FINAL_RATE = 0.1
LAST_PASS_RATE = 0.3
FINE_TUNING_RATE = 0.3
WARM_START_RATE = 0.3  # of the rate of fine-tuning
LINEAR_PATH_RATE = 0.15
NEW_LAYER_RATE = 3.0  # of the layer that reads this task's covariates and calendar
PRETRAINED_NETWORK_RATE = 0.1


def peak_rate(model: Model, given: float | None, fresh: bool) -> float:
    """The learning rate, which is lower where an earlier fit goes on."""
    rate = given or (TUNING_RATE if model.spec.settings.pretrained else LEARNING_RATE)
    return rate * (1 if fresh else FINE_TUNING_RATE)


def trust(gain: float, n_windows: float) -> float:
    """How far to move from pretrained weights to tuned ones that lower the held-out loss by the
    share `gain`, on `n_windows` windows that do not overlap."""
    luck = LUCK / n_windows
    return gain**2 / (gain**2 + luck**2) if gain > 0 else 0.0


def tunes_readout(model: Model) -> bool:
    return not any(weights.requires_grad for weights in model.network.parameters())


def usual_windows(model: Model, windows: Windows) -> float:
    """TUNING_WINDOWS, or fewer if they are long or have several columns."""
    task = model.spec.task
    cost = min((400 / (task.context_length + 4 * task.horizon)) ** 0.5, 2)
    return cost * TUNING_WINDOWS / windows.columns_per_window


def windows_to_encode(model: Model, windows: Windows, n_drawn: int) -> int:
    """How many windows a fit keeps that draws `n_drawn` of them."""
    task, columns = model.spec.task, windows.columns_per_window
    values = task.horizon * (64 * columns + 3 * task.n_covariates) + 512 * columns
    wanted = max(usual_windows(model, windows), n_drawn / 12)
    return max(int(min(wanted, n_drawn, MAX_ENCODED_VALUES / values)), 16 // columns, 4)


def held_out_to_encode(model: Model, windows: Windows) -> int:
    return windows_to_encode(model, windows, int(HELD_OUT_WINDOWS * usual_windows(model, windows)))


def default_batch_size(windows: Windows, model: Model) -> int:
    spec = model.spec
    sequences = 1 if spec.mixed else windows.columns_per_window
    tokens = spec.past_tokens + spec.future_tokens
    # Long windows get fewer to a batch, whether in tokens, in steps or in covariate values.
    steps = spec.task.context_length + spec.task.horizon
    share = min(48 / tokens, 2048 / steps, 2**15 / (steps * (1 + spec.task.n_covariates)), 1)
    size = max(int(share * BATCH), 8) // sequences
    if tunes_readout(model):
        size = min(max(TUNING_VALUES // spec.task.horizon, 16), BATCH) // sequences
    return max(min(size, max(len(windows) // 4, 16)), 1)


def default_steps(model: Model, n_windows: int, batch_size: int) -> int:
    if model.spec.settings.pretrained:
        return min(max(TUNING_PASSES * n_windows // batch_size, 40), TUNING_STEPS)
    return min(max(PASSES * n_windows // batch_size, STEPS[0]), STEPS[1])


def narrow_precision(settings: TrainingSettings, model: Model) -> torch.dtype | None:
    """The network's number format in training, if it is not the weights' own."""
    if settings.precision == "auto" and model.spec.d_model >= 128:
        if model.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            capabilities = torch.cpu.get_capabilities()
            native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
        return torch.bfloat16 if native else None
    return torch.bfloat16 if settings.precision == "bfloat16" else None
