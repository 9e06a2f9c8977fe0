"""What every network has: one signature, and settings that are resolved into a spec."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from ..config.defaults import default_patch, default_width
from ..config.settings import ModelSettings
from ..config.spec import Spec
from ..data.task import Task
from ..limits import MAX_WEIGHTS


class Tokens(NamedTuple):
    """A network's input: scaled, patched, and with one sequence per independent column.

    The token axis holds `spec.past_tokens` tokens of context, then `spec.future_tokens` of
    horizon, in which all but the known covariates are zero.
    """

    values: Tensor  # [sequence, token, spec.token_features]
    conditions: Tensor  # [sequence, token, time features + spec.static_features]
    steps: Tensor  # [sequence, horizon, feature]: each step's known covariates, then its time


class Network(nn.Module):
    """Maps `Tokens` to [sequence, horizon, spec.outputs_per_step]."""

    Settings: ClassVar[type[ModelSettings]]
    by_name: ClassVar[dict[str, type["Network"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.by_name[cls.__name__] = cls

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.n_past = spec.past_tokens

    @classmethod
    def resolve(cls, spec: Spec) -> dict[str, Any]:
        """Check the settings against the task, and give values for those left at None."""
        return {}


def make_spec(network: type[Network], settings: ModelSettings, task: Task, n_values: int) -> Spec:
    """Resolve every None, for training data of `n_values` target values."""
    settings = replace(
        settings,
        d_model=settings.d_model or default_width(n_values),
        patch_length=settings.patch_length or default_patch(task),
    )
    spec = Spec(network.__name__, settings, task)
    check_model_size(spec)
    return replace(spec, settings=replace(settings, **network.resolve(spec)))


def check_model_size(spec: Spec) -> None:
    """Refuse a model by a rough count of its weights, before any is allocated."""
    given = vars(spec.settings)
    heads = given.get("n_heads", 0) * (given.get("d_head") or 0)
    per_layer = 4 * max(spec.d_model, heads) + 2 * (given.get("d_ff") or 2 * spec.d_model)
    ends = 3 * spec.token_features + spec.task.horizon * spec.outputs_per_step
    n_weights = spec.d_model * (spec.settings.n_layers * per_layer + ends)
    if n_weights > MAX_WEIGHTS:
        raise ValueError(
            f"The model would have about {n_weights:,} weights, past the limit of {MAX_WEIGHTS:,}. "
            "Lower d_model, n_layers or the horizon, or use channels='independent'."
        )
