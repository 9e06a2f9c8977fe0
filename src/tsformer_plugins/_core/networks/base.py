"""The one signature that every network has."""

from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from ..config.settings import ModelSettings
from ..config.spec import Spec


class Tokens(NamedTuple):
    """A network's input: scaled, patched, and with one sequence per independent column.

    The token axis holds `spec.past_tokens` tokens of context, then `spec.future_tokens` of
    horizon, in which all but the known covariates are zero.
    """

    values: Tensor  # [sequence, token, spec.token_features]
    context: Tensor  # [sequence, token, time features + spec.static_features]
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
