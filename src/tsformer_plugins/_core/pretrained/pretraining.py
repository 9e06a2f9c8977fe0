"""Trains one set of weights on synthetic tasks of every shape."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data.earlier import running
from ..data.panel import Batch
from ..data.task import Task
from ..model.distribution import LEVELS
from ..model.head import distribution_loss
from ..model.whole import ForecastModel
from ..networks.base import Network, make_spec
from ..networks.layers.randomness import draw_from
from ..networks.layers.time_encoding import Time2Vec
from ..saving import replacing
from . import weights
from .generator import FREQUENCIES, generate

SPAN = 4096.0  # steps in which the windows of a task start
COVARIATE_SHARE = 0.2  # of the batches
VALIDATION_BATCHES = 200
CHECKPOINT_STEPS = 3000
WARM_UP_STEPS = 100
DECAY_SHARE = 0.8  # of the steps, over which the learning rate falls to 0
MAX_GRADIENT_NORM = 0.2


@dataclass(frozen=True)
class Run:
    steps: int
    batch_size: int = 96  # series of a middling length; short ones get more, and long ones fewer
    learning_rate: float = 2.5e-3
    seed: int = 0


class Pretraining:
    """A model is built for one context and horizon, so each task has its own. They all share the
    weights of `whole`, whose context is long enough to need every layer."""

    def __init__(self, network: type[Network], run: Run, device: torch.device) -> None:
        self.network, self.run, self.device = network, run, device
        self.whole = self._built(Task(context_length=1024, horizon=16, span=SPAN))
        self.weights = weights.general_weights(self.whole)
        self.models: dict[Task, ForecastModel] = {}
        self.step = self.n_windows = 0
        # Muon about halves the steps needed. It takes hidden layers, each as a plain matrix.
        ends = ("readout.output", "readout.linear")
        hidden = {n for n, w in self.weights.items() if w.ndim > 1 and not n.startswith(ends)}
        self.matrices = {n: w.detach().flatten(1) for n, w in self.weights.items() if n in hidden}
        others = [w for name, w in self.weights.items() if name not in hidden]
        self.optimizers = (
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True),
            torch.optim.Muon(
                self.matrices.values(), weight_decay=0.03, adjust_lr_fn="match_rms_adamw"
            ),
        )

    def _built(self, task: Task) -> ForecastModel:
        settings = self.network.Settings(dropout=0.0)
        spec = replace(make_spec(self.network, settings, task, 0), ridge=False)
        model = ForecastModel(spec, self.run.seed)
        usual = torch.linspace(-2, 2, 9).double().expand(task.n_future, -1)
        model.covariate_scaler.fit_to(usual, torch.zeros(task.n_future))
        model.readout.from_task = None
        if isinstance(model.time, Time2Vec):
            model.time.start_from(1 / np.array(task.seasons, float), task)
        return model.to(self.device)

    def _model_for(self, task: Task) -> ForecastModel:
        if task not in self.models:
            self.models[task] = model = self._built(task)
            for name, _ in list(model.named_parameters()):
                owner, _, attribute = name.rpartition(".")
                setattr(model.get_submodule(owner), attribute, self.weights[name])
        return self.models[task]

    def losses(self, *key: int, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Each window's loss, predicted spread and noise [window], in the batch `key`."""
        rng = np.random.default_rng(key)
        frequency = FREQUENCIES[rng.choice(len(FREQUENCIES), p=[f.share for f in FREQUENCIES])]
        context, horizon = int(rng.choice(frequency.contexts)), int(rng.choice(frequency.horizons))
        n_known = int(rng.integers(1, 4)) if rng.random() < COVARIATE_SHARE and context > 16 else 0
        size = (self.run.batch_size if training else 64) * min(
            (400 / (context + 4 * horizon)) ** 0.5, 2
        )
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**62)))
        # A short context may be the end of a longer series, which then gives it a scale.
        earlier = 64 if context <= 128 and rng.random() < 0.4 else 0
        drawn = generate(
            frequency, max(int(size), 2), earlier + context, horizon, n_known, generator
        )
        past, future, known = (part.double() for part in drawn)
        past, future = past[:, None], future[:, None]
        starts = SPAN * torch.rand(len(past), 1, 1, generator=generator, device=self.device)
        stamps = starts.floor().double() + torch.arange(-context, horizon, device=self.device)
        batch = Batch(
            past_target=past[..., earlier:],
            past_covariates=known[..., earlier:-horizon],
            future_covariates=known[..., -horizon:],
            static=past[..., :0],
            past_stamps=stamps[..., :context],
            future_stamps=stamps[..., context:],
            earlier=running(past)[:, :, -1],
        )
        task = Task(
            context_length=context,
            horizon=horizon,
            n_future=n_known,
            seasons=frequency.seasons,
            span=SPAN,
        )
        model = self._model_for(task).train(training)
        draw_from(model, generator)
        forecast = model(batch)
        knots, frame = forecast
        losses = distribution_loss(forecast, frame.scaled(future))
        spread = (knots[..., LEVELS.index(0.95)] - knots[..., LEVELS.index(0.05)]).detach() / 3.3
        varies = frame.varies.flatten()
        return tuple(x.mean((1, 2))[varies] for x in (losses, spread, frame.noise))  # type: ignore[return-value]

    def take_step(self) -> None:
        losses, spread, noise = self.losses(1, self.run.seed, self.step, training=True)
        self.whole.zero_grad()
        # Each window counts alike, in a unit that does not depend on what it forecasts.
        (losses / (spread + 0.2 * noise)).mean().backward()
        torch.nn.utils.clip_grad_norm_(
            self.weights.values(), MAX_GRADIENT_NORM, error_if_nonfinite=True
        )
        for name, matrix in self.matrices.items():
            gradient = self.weights[name].grad
            matrix.grad = None if gradient is None else gradient.flatten(1)
        self.step, self.n_windows = self.step + 1, self.n_windows + len(losses)
        left = 1 - (self.step - 1) / self.run.steps
        share = min(self.step / WARM_UP_STEPS, 1, left / DECAY_SHARE)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = share * self.run.learning_rate
            optimizer.step()

    @torch.no_grad()
    def score(self) -> float:
        """The mean logarithm of the loss over the noise, on series that no run trains on."""
        count = min(VALIDATION_BATCHES, self.run.steps)
        batches = (self.losses(0, number, training=False) for number in range(count))
        return float(torch.cat([(loss / noise + 0.02).log() for loss, _, noise in batches]).mean())

    def finish(self, checkpoint: Path) -> float:
        """Take the remaining steps, from `checkpoint` if there is one. Gives the last score."""
        parts: tuple[Any, ...] = (self.whole, *self.optimizers)
        if checkpoint.exists():
            run, self.step, self.n_windows, *states = torch.load(checkpoint, self.device)
            if run != asdict(self.run):
                raise ValueError(f"{checkpoint} belongs to the run {run}. Use another --out.")
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        while True:
            for _ in range(min(CHECKPOINT_STEPS, self.run.steps - self.step)):
                self.take_step()
            with replacing(checkpoint) as draft:
                states = [part.state_dict() for part in parts]
                torch.save([asdict(self.run), self.step, self.n_windows, *states], draft)
            score = self.score()
            print(f"step {self.step:,}, {self.n_windows:,} windows: {score:.4f}", flush=True)
            if self.step == self.run.steps:
                return score
