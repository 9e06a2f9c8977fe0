"""All that lies between a user's raw values and a forecast, as one module that can be traced."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..data.columns import Columns
from ..data.earlier import STATISTICS
from ..data.panel import Batch
from ..model.scaling import FixedScaler
from ..model.whole import Model
from ..rollout import roll_out
from .timetable import Counter, Timetable

Shapes = dict[str, tuple[str | int, ...]]  # an axis with a name has any size

TIME_AXES = ["target_steps", "past_steps", "historic_steps"]


class OneHot(nn.Module):
    """Maps [batch, time, column] to the model's variables [batch, variable, time].

    A categorical column holds the position of its category, and becomes a variable for each.
    """

    source: Tensor  # [variable]: its column
    code: Tensor  # [variable, 1]: its category, or NaN for a number

    def __init__(self, columns: Columns, names: Sequence[Hashable], n_variables: int) -> None:
        super().__init__()
        self.names = list(names or range(n_variables))  # data may come without names
        self.categories = {n: columns.categories[n] for n in names if n in columns.categories}
        codes = [
            range(len(self.categories[n])) if n in self.categories else [np.nan] for n in self.names
        ]
        source = [column for column, own in enumerate(codes) for _ in own]
        self.register_buffer("source", torch.tensor(source, dtype=torch.int64))
        self.register_buffer("code", torch.tensor([c for own in codes for c in own]).double())

    def forward(self, values: Tensor) -> Tensor:
        if self.categories:
            values = values.index_select(2, self.source)
            values = values.where(
                values.isnan() | self.code.isnan(), (values == self.code).double()
            )
        return values.mT


class Graph(nn.Module):
    """Maps its `inputs` to its `outputs`. Their names and axes are those of darts' own files."""

    def __init__(self, model: Model, time: Timetable | Counter | None, levels: np.ndarray) -> None:
        super().__init__()
        self.model, self.time, self.levels = portable(model), time, levels
        task, columns = model.spec.task, model.columns
        # After `pretrain`, a fit may bring another number of columns.
        self.task = replace(task, n_targets=len(columns.targets) or task.n_targets)
        self.past = OneHot(columns, columns.past, self.task.n_past)
        self.future = OneHot(columns, columns.future, self.task.n_future)
        self.static = OneHot(columns, columns.static, self.task.n_static)

    def inputs(self) -> Shapes:
        """The shape of each input that this model has."""
        task = self.task
        past, future, static = (len(part.names) for part in (self.past, self.future, self.static))
        shapes: Shapes = {
            "past_target": ("batch", "target_steps", task.n_targets),
            "past_covariates": ("batch", "past_steps", past),
            "historic_future_covariates": ("batch", "historic_steps", future),
            "future_covariates": ("batch", task.horizon, future),
            "static_covariates": ("batch", "static_rows", static),
            "cutoff": (0,) if self.time is None else ("batch",),
        }
        return {name: shape for name, shape in shapes.items() if shape[-1]}

    def outputs(self) -> Shapes:
        shape = ("batch", self.task.horizon, self.task.n_targets)
        return {"prediction": (*shape, 1), "quantiles": (*shape, len(self.levels))}

    def example(self, sizes: dict[str, int]) -> dict[str, Tensor]:
        """Inputs with gaps, whose named axes have `sizes`, or else 1."""
        rng, given = np.random.default_rng(0), {}
        for name, shape in self.inputs().items():
            values = rng.normal(size=[sizes.get(n, 1) if isinstance(n, str) else n for n in shape])
            given[name] = torch.from_numpy(np.where(values > 1.5, np.nan, values))
        if self.time is not None:
            given["cutoff"] = torch.full((sizes["batch"],), self.time.first or 0)
        return given

    def forward(self, given: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        task, context = self.task, self.task.context_length
        target = given["past_target"].mT
        n_batch = target.shape[0]

        def latest(values: Tensor) -> Tensor:
            return F.pad(values, (context, 0), value=torch.nan)[..., -context:]

        def read(name: str, one_hot: OneHot, n_steps: int) -> Tensor:
            return one_hot(given[name]) if name in given else target.new_zeros(n_batch, 0, n_steps)

        if self.time is None:
            stamps = target.new_zeros(n_batch, 1 + len(task.stamps), context + task.horizon)
        else:
            stamps = self.time(given["cutoff"])
        past = latest(read("past_covariates", self.past, context))
        known = latest(read("historic_future_covariates", self.future, context))
        batch = Batch(
            past_target=latest(target),
            past_covariates=torch.cat([past, known], 1),
            future_covariates=read("future_covariates", self.future, task.horizon),
            static=read("static_covariates", self.static, 1).mT.expand(-1, task.n_targets, -1),
            past_stamps=stamps[..., :context],
            future_stamps=stamps[..., context:],
            earlier=torch.stack([running(target)[..., -1] for running in STATISTICS.values()], 2),
        )
        # A single pass reads no later covariates.
        found = roll_out(self.model, batch, task.horizon, later_covariates=past)
        return found.point.mT[..., None], found.quantiles(self.levels).transpose(1, 2)


def portable(model: Model) -> Model:
    """A copy in the form that any runtime takes: float32 weights, and no bit patterns."""
    model = copy.deepcopy(model).cpu().float().eval().requires_grad_(False)
    for module in model.modules():
        if isinstance(module, FixedScaler):
            module.bits = module.statistics
    return model
