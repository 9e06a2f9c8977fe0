"""The full description of a model, from which its modules are built."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..data.task import Task
from .settings import ModelSettings

S = TypeVar("S", bound=ModelSettings)

# The parts of the classical forecasts, each of which the network weighs with a gate.
PARTS = ("last", "recent", "season mean", "level", "drift", "last shape", "shape")


@dataclass(frozen=True)
class Spec(Generic[S]):
    """A task, a network, and its settings with every None resolved."""

    network: str
    settings: S
    task: Task

    @property
    def d_model(self) -> int:
        return self.settings.d_model or 0

    @property
    def patch(self) -> int:
        return self.settings.patch_length or 1

    @property
    def past_tokens(self) -> int:
        return math.ceil(self.task.context_length / self.patch)

    @property
    def future_tokens(self) -> int:
        return math.ceil(self.task.horizon / self.patch)

    @property
    def mixed(self) -> bool:
        return self.settings.channels == "mixed"

    @property
    def targets_per_sequence(self) -> int:
        return self.task.n_targets if self.mixed else 1

    @property
    def has_covariates(self) -> bool:
        return self.task.n_past + self.task.n_future > 0

    @property
    def columns_interchangeable(self) -> bool:
        """Whether no weight belongs to one target column, so that columns can be sampled."""
        return not (self.mixed or self.has_covariates or self.settings.scaling == "global")

    @property
    def token_features(self) -> int:
        """Each variable brings a value and a mask for each step of a patch."""
        return 2 * self.patch * (self.targets_per_sequence + self.task.n_past + self.task.n_future)

    @property
    def static_features(self) -> int:
        """Static covariates, the window's roughness, and the column's identity."""
        per_target = self.task.n_static + 2 * self.settings.linear_path
        return self.targets_per_sequence * per_target + self.column_features

    @property
    def n_gates(self) -> int:
        """The network weighs the linear forecast and each part of the baselines."""
        return (1 + len(PARTS)) * self.settings.linear_path

    @property
    def column_features(self) -> int:
        """Shared weights need to know the column, since a covariate acts on each differently."""
        needed = self.has_covariates and not self.mixed and self.task.n_targets > 1
        return self.task.n_targets if needed else 0

    @property
    def outputs_per_step(self) -> int:
        return self.targets_per_sequence * (self.task.n_outputs + self.n_gates)
