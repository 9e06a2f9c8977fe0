"""What every network has: one signature, and settings that are resolved into a spec."""

from dataclasses import fields, replace
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from ..config.defaults import default_patch, default_width
from ..config.settings import ModelSettings
from ..config.spec import S, Spec
from ..data.clock import Clock
from ..data.task import Task
from ..limits import check_weight_count

TIME2VEC = ("n_frequencies", "time2vec_function", "time2vec_linear_term")


class Tokens(NamedTuple):
    """A network's input: scaled, patched, and with one sequence per independent column.

    The token axis holds `spec.past_tokens` tokens of context, then `spec.future_tokens` of
    horizon, in which all but the known covariates are zero.
    """

    values: Tensor  # [sequence, token, spec.token_features]
    conditions: Tensor  # [sequence, token, feature]: window statistics, time, then static features


class Network(nn.Module):
    """Maps `Tokens` to states [sequence, state, state_width], each for a run of future steps."""

    Settings: ClassVar[type[ModelSettings]]
    # The settings of the weights that come with the package, where the defaults are None.
    shipped: ClassVar[dict[str, Any] | None] = None
    # The settings that those weights serve at any value.
    unshaping: ClassVar[tuple[str, ...]] = (
        "pretrained",
        "nonnegative",
        "season_length",
        "holidays",
        "dropout",
    )
    by_name: ClassVar[dict[str, type["Network"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.by_name[cls.__name__] = cls

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.n_past = spec.past_tokens
        self.state_width, self.steps_per_state = spec.d_model, spec.patch

    @classmethod
    def resolve(cls, spec: Spec) -> dict[str, Any]:
        """Check the settings against the task, and give values for those left at None."""
        return {}


def resolve_pretrained(network: type[Network], settings: S, clock: Clock | None) -> S:
    """Decide `pretrained`, and take on the settings of the weights if they are used."""
    misfits = [] if clock is None or clock.regular else ["irregular time stamps"]
    if network.shipped is None:
        misfits.append("a network that has none")
    for f in fields(network.Settings):
        value, wanted = getattr(settings, f.name), (network.shipped or {}).get(f.name, f.default)
        if f.name not in network.unshaping and value not in (None, wanted):
            misfits.append(f"{f.name}={value!r} (they have {wanted!r})")
    if settings.pretrained is True and misfits:
        raise ValueError(
            f"pretrained=True, but the pretrained weights do not fit {' or '.join(misfits)}. "
            "Leave those at their defaults, or use pretrained='auto' to train from scratch."
        )
    if misfits or not settings.pretrained:
        return replace(settings, pretrained=False)
    return replace(settings, pretrained=True, **network.shipped or {})


def make_spec(network: type[Network], settings: ModelSettings, task: Task, n_values: int) -> Spec:
    """Resolve every None, for training data of `n_values` target values."""
    settings = resolve_pretrained(network, settings, task.clock)
    settings = replace(
        settings,
        d_model=settings.d_model or default_width(n_values),
        patch_length=settings.patch_length or default_patch(task),
    )
    # Arbitrary time stamps give a lag no fixed meaning, so there is nothing to regress on.
    has_lags = task.clock is None or task.clock.regular or task.clock.by_rule
    spec = Spec(network.__name__, settings, task, ridge=has_lags)
    check_model_size(spec)
    return replace(spec, settings=replace(settings, **network.resolve(spec)))


def check_model_size(spec: Spec) -> None:
    """Refuse a model by a rough count of its weights, before any is allocated."""
    given = vars(spec.settings)
    heads = given.get("n_heads", 0) * (given.get("d_head") or 0)
    per_layer = 4 * max(spec.d_model, heads) + 2 * (given.get("d_ff") or 2 * spec.d_model)
    ends = 3 * spec.token_features + spec.targets_per_sequence * (
        spec.task.horizon + spec.readout_width
    )
    check_weight_count(
        spec.d_model * (spec.settings.n_layers * per_layer + ends),
        "Lower d_model, n_layers or the horizon, or use channels='independent'.",
    )
