"""A plain torch loop for the recipe: on a CPU, on a GPU, or in several processes."""

import atexit
import os
from collections.abc import Callable
from contextlib import closing

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from ..randomness import draw_from
from .progress import Progress
from .recipe import Training, clip_gradients, make_optimizer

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
            distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
            atexit.register(distributed.destroy_process_group)
        distributed.broadcast_object_list(seeds)
    return seeds[0]


class GraphedStep:
    """Replays a step as one CUDA graph. These networks are small, so launches dominate."""

    def __init__(self, step: Callable[[Tensor], None], generator: torch.Generator) -> None:
        self.step, self.calls = step, 0
        self.stream = torch.cuda.Stream(generator.device)
        self.graph = torch.cuda.CUDAGraph()
        self.graph.register_generator_state(generator)

    def __call__(self, described: Tensor) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_STEPS:
            current = torch.cuda.current_stream(described.device)
            self.stream.wait_stream(current)
            with torch.cuda.stream(self.stream):
                self.step(described)
            current.wait_stream(self.stream)
            return
        if self.calls == WARM_UP_STEPS + 1:
            self.described = described.clone()
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.step(self.described)
        self.described.copy_(described)
        self.graph.replay()


def run(
    training: Training,
    learning_rate: float,
    precision: torch.dtype | None,
    seed: int,
    verbose: bool | None,
) -> None:
    """Train until the recipe is done. Within a round, nothing waits for the device."""
    model = training.model
    if training.done:
        return
    parallel = distributed.is_torchelastic_launched()
    rank, size = (distributed.get_rank(), distributed.get_world_size()) if parallel else (0, 1)
    graphed = model.device.type == "cuda" and not parallel
    forward: nn.Module = DistributedDataParallel(model, broadcast_buffers=False) if parallel else model
    optimizer = make_optimizer(model, learning_rate, training.plain, capturable=graphed)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: training.rate())
    generator = torch.Generator(model.device).manual_seed(seed + 1 + rank)
    total = torch.zeros((), device=model.device)

    def eager_step(described: Tensor) -> None:
        example = training.windows.gather(described)
        optimizer.zero_grad()
        loss = training.criterion(forward(example.batch, precision), example)
        loss.backward()
        if not training.plain:
            clip_gradients(optimizer)
        optimizer.step()
        training.update_average()
        total.add_(loss.detach())

    step = GraphedStep(eager_step, generator) if graphed else eager_step
    draw_from(model, generator)
    model.train()
    progress = Progress(model.spec.network, training.budget, verbose if rank == 0 else False)
    with closing(progress), torch.enable_grad():
        while not training.done:
            batches = training.next_round(rank, size)
            total.zero_()
            for described in batches:
                step(described)
                training.step += 1
                scheduler.step()
                progress.update()
            if parallel:
                distributed.all_reduce(total)
            training.end_round(float(total) / (len(batches) * size))
            progress.show(training.history[-1], training.done)
    optimizer.zero_grad()
    draw_from(model, None)
