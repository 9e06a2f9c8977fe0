"""A darts constructor's signature and description, from the core's parameter declarations."""

from dataclasses import Field, dataclass, fields
from inspect import Parameter, Signature

from .._core.config.parameters import FLAG, integer, parameter, required
from .._core.config.settings import TrainingSettings
from .._core.limits import MAX_CONTEXT, MAX_HORIZON
from .._core.networks.base import Network

DARTS_KEYWORDS = """**kwargs
    darts' own parameters, such as likelihood, loss_fn, torch_metrics, add_encoders,
    optimizer_cls, optimizer_kwargs, lr_scheduler_cls, save_checkpoints and
    pl_trainer_kwargs. Without n_epochs, training follows the default recipe; with
    it, exactly that many passes over all windows are run.
"""
# What darts has in place of the sktime forecasters' parameters.
IN_DARTS = {
    "context_length": "input_chunk_length",
    "horizon": "output_chunk_length",
    "learning_rate": 'optimizer_kwargs={"lr": ...}',
    "loss": "loss_fn, such as torch.nn.L1Loss(), or likelihood",
    "device": 'pl_trainer_kwargs={"accelerator": ...}',
    "verbose": "fit(verbose=...)",
    "past_covariates": "fit(past_covariates=...)",
    "static_covariates": "TimeSeries.with_static_covariates",
}


@dataclass(eq=False, repr=False)
class DartsSettings:
    input_chunk_length: int = required(integer(1, MAX_CONTEXT), "Past steps that a forecast reads.")
    output_chunk_length: int = required(
        integer(1, MAX_HORIZON),
        "Steps forecast in one pass; later steps are reached by feeding forecasts back.",
    )
    output_chunk_shift: int = parameter(
        0, integer(0, MAX_HORIZON), "Steps skipped between the input and the output chunk."
    )
    use_static_covariates: bool = parameter(
        True, FLAG, "Use the series' static covariates, if they have any."
    )


def parameters(network: type[Network]) -> list[Field]:
    *chunks, static = fields(DartsSettings)
    return [*chunks, *fields(network.Settings), *fields(TrainingSettings), static]


def signature(network: type[Network]) -> Signature:
    """The chunk parameters may be given by position, as in every darts model."""
    listed = [
        Parameter(
            f.name,
            Parameter.POSITIONAL_OR_KEYWORD if position < 3 else Parameter.KEYWORD_ONLY,
            default=Parameter.empty if position < 2 else f.default,
            annotation=f.type,
        )
        for position, f in enumerate(parameters(network))
    ]
    first = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
    return Signature([first, *listed, Parameter("kwargs", Parameter.VAR_KEYWORD)])
