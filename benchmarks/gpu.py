"""Training steps on a GPU, with and without the CUDA graph. Needs neither framework."""

import torch

from tsformer_plugins._core.training import loop

from .measure import Core, side_by_side

SIZES = {
    "default size": {"context": 512, "horizon": 96, "batch": 128},
    "width 512, context 720": {"context": 720, "horizon": 168, "d_model": 512, "patch_length": 1},
}
VARIANTS = [
    ("Informer", {}),
    ("Pyraformer", {}),
    ("Time2VecLSTM", {}),
    ("Time2VecLSTM", {"cell": "tlstm1"}),
]


def main():
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for size, shape in SIZES.items():
        for name, settings in VARIANTS:
            eager, graphed, narrow = (
                Core(name, device="cuda", precision=precision, **shape, **settings)
                for precision in (None, None, torch.bfloat16)
            )
            eager.stepper.graph = None
            steps = (eager.step, graphed.step, narrow.step)
            times = side_by_side(*steps, budget=1, warm_up=loop.WARM_UP_STEPS + 2)
            line = "eager {:.2f} ms, graph {:.2f} ms, graph with bfloat16 {:.2f} ms"
            print(
                f"{size}, {name} {settings or ''}:",
                line.format(*(1000 * t for t in times)),
                flush=True,
            )


if __name__ == "__main__":
    main()
