"""The full description of a model, from which its modules are built."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..data.task import Task
from .settings import ModelSettings

S = TypeVar("S", bound=ModelSettings)

# What the guide tells a network of each target: per step, per window, and per step to forecast.
GUIDE_CHANNELS, GUIDE_STATISTICS, GUIDE_STEP_FEATURES = 5, 82, 23
# With a feature for each of many columns, memory would grow with their square.
COLUMN_GROUP = 64


@dataclass(frozen=True)
class Spec(Generic[S]):
    """A task, a network, and its settings with every None resolved."""

    network: str
    settings: S
    task: Task
    ridge: bool = True  # a guided model does without the regression where that does not pay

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
        return self.task.n_covariates > 0

    @property
    def columns_interchangeable(self) -> bool:
        """Whether no weight belongs to one target column, so that columns can be sampled."""
        return not (self.mixed or self.has_covariates or self.settings.scaling == "global")

    @property
    def token_covariates(self) -> int:
        """A pretrained network has never met this task's, which reach it through the guide."""
        return 0 if self.settings.pretrained else self.task.n_covariates

    @property
    def token_features(self) -> int:
        """For each step of a patch. Without a guide, a variable brings a value and a mask."""
        per_target = GUIDE_CHANNELS if self.settings.linear_path else 2
        return self.patch * (per_target * self.targets_per_sequence + 2 * self.token_covariates)

    @property
    def window_statistics(self) -> int:
        return self.targets_per_sequence * GUIDE_STATISTICS * self.settings.linear_path

    @property
    def static_features(self) -> int:
        """Static covariates, and the column's identity."""
        return self.targets_per_sequence * self.task.n_static + self.column_features

    @property
    def column_group(self) -> int:
        """A column is known by its place in a group of this many, and by its group."""
        return min(self.task.n_targets, COLUMN_GROUP)

    @property
    def column_features(self) -> int:
        """Shared weights need to know the column, since a covariate acts on each differently."""
        needed = self.has_covariates and not self.mixed and self.task.n_targets > 1
        return needed * (self.column_group + (self.task.n_targets - 1) // self.column_group)

    @property
    def step_features(self) -> int:
        return GUIDE_STEP_FEATURES if self.settings.linear_path else 2

    @property
    def readout_width(self) -> int:
        return 96 if self.settings.pretrained else 32
