"""A plain torch loop for the recipe: on a CPU, on a GPU, or in several processes."""

import atexit
import os
from collections.abc import Callable
from contextlib import closing

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from ..networks.layers.randomness import draw_from
from .optimizer import clip_gradients, make_optimizer
from .progress import Progress
from .state import Training

# Eager steps that let cuDNN and the optimiser allocate before a CUDA graph is captured.
WARM_UP_STEPS = 3


def choose_device(name: str) -> torch.device:
    if name != "auto":
        return torch.device(name)
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
    return torch.device("cpu")


def shared_seed(seed: int | None) -> int:
    """`seed`, or a fresh one. Under `torchrun`, joins the process group and takes rank 0's."""
    seeds = [torch.Generator().seed() % 2**32 if seed is None else seed]
    if distributed.is_torchelastic_launched():
        if not distributed.is_initialized():
            if torch.cuda.is_available():
                torch.cuda.set_device(choose_device("auto"))
            distributed.init_process_group(
                "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
            )
            atexit.register(distributed.destroy_process_group)
        distributed.broadcast_object_list(seeds)
    return seeds[0]


class GraphedStep:
    """Replays a step as one CUDA graph. These networks are small, so launches dominate."""

    def __init__(self, generator: torch.Generator) -> None:
        self.calls = 0
        self.stream = torch.cuda.Stream(generator.device)
        self.graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.14":  # later versions register a generator at its first draw
            self.graph.register_generator_state(generator)

    def __call__(self, step: Callable[[Tensor], None], described: Tensor) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_STEPS:
            current = torch.cuda.current_stream(described.device)
            self.stream.wait_stream(current)
            with torch.cuda.stream(self.stream):
                step(described)
            current.wait_stream(self.stream)
            return
        if self.calls == WARM_UP_STEPS + 1:
            self.described = described.clone()
            with torch.cuda.graph(
                self.graph, stream=self.stream, capture_error_mode="thread_local"
            ):
                step(self.described)
        self.described.copy_(described)
        self.graph.replay()


class Stepper:
    """Takes one gradient step per call, and adds its loss to `total` without waiting for it."""

    def __init__(
        self, training: Training, learning_rate: float, precision: torch.dtype | None, seed: int
    ) -> None:
        self.training, self.precision = training, precision
        model = training.model
        parallel = distributed.is_torchelastic_launched()
        graphed = model.device.type == "cuda" and not parallel
        self.forward = DistributedDataParallel(model) if parallel else model
        self.optimizer, self.scheduler = make_optimizer(
            model, learning_rate, lambda _: training.rate(), training.paper, capturable=graphed
        )
        self.total = torch.zeros((), device=model.device)
        generator = torch.Generator(model.device).manual_seed(seed)
        self.graph = GraphedStep(generator) if graphed else None
        draw_from(model.train(), generator)

    def __call__(self, described: Tensor) -> None:
        if self.graph is None:
            self._step(described)
        else:
            self.graph(self._step, described)
        self.training.step += 1
        self.scheduler.step()

    def _step(self, described: Tensor) -> None:
        example = self.training.windows.gather(described)
        self.optimizer.zero_grad()
        loss = self.training.criterion(self.forward(example.batch, self.precision), example)
        loss.backward()
        if not self.training.paper:
            clip_gradients(self.optimizer)
        self.optimizer.step()
        self.training.update_average()
        self.total += loss.detach()


def run(
    training: Training,
    learning_rate: float,
    precision: torch.dtype | None,
    seed: int,
    verbose: bool | None,
) -> None:
    """Train until the recipe is done. Within a round, nothing waits for the device."""
    if training.done:
        return
    parallel = distributed.is_torchelastic_launched()
    rank, size = (distributed.get_rank(), distributed.get_world_size()) if parallel else (0, 1)
    step = Stepper(training, learning_rate, precision, seed + 1 + rank)
    progress = Progress(training.model.spec.network, training.budget, rank == 0 and verbose)
    with closing(progress), torch.enable_grad():
        while not training.done:
            batches = training.next_round(rank, size)
            step.total.zero_()
            for described in batches:
                step(described)
                progress.update()
            if parallel:
                distributed.all_reduce(step.total)
            training.end_round(float(step.total) / (len(batches) * size))
            progress.show(training.history[-1], training.done)
    training.model.zero_grad()
    draw_from(training.model, None)
