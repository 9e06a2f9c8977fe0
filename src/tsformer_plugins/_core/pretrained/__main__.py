"""Pretrains a network on synthetic series.

    python -m tsformer_plugins._core.pretrained Informer --steps 30000 --out FOLDER

The same command resumes an interrupted run. It writes the weights, and beside them the commands
that made them.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import torch

from ..networks.base import Network
from ..networks.informer import network as _informer  # noqa: F401
from ..networks.pyraformer import network as _pyraformer  # noqa: F401
from ..networks.time2vec_lstm import network as _time2vec_lstm  # noqa: F401
from . import weights
from .pretraining import Pretraining, Run


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=[n for n, c in Network.by_name.items() if c.shipped])
    parser.add_argument("--out", type=Path, required=True, help="folder for weights and checkpoint")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--batch-size", type=int, default=Run.batch_size)
    parser.add_argument("--learning-rate", type=float, default=Run.learning_rate)
    parser.add_argument("--seed", type=int, default=Run.seed, help="use a new one to go on")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument(
        "--start",
        type=Path,
        nargs="?",
        const=weights.FOLDER,
        help="go on from the shipped weights, or from those in this folder",
    )
    args = parser.parse_args(arguments)
    run = Run(args.steps, args.batch_size, args.learning_rate, args.seed)
    pretraining = Pretraining(Network.by_name[args.network], run, torch.device(args.device))
    earlier = []
    if args.start:
        weights.start_from(pretraining.whole, weights.read(args.start / f"{args.network}.npz"))
        earlier = json.loads((args.start / f"{args.network}.json").read_text())
    args.out.mkdir(parents=True, exist_ok=True)
    checkpoint = args.out / f"{args.network}.checkpoint"
    score = pretraining.finish(checkpoint)
    weights.write(pretraining.whole, args.out / f"{args.network}.npz")
    options = " ".join(f"--{k.replace('_', '-')} {v}" for k, v in asdict(run).items())
    record = {
        "command": f"python -m {__package__} {args.network} {options}" + " --start" * bool(earlier),
        "device": pretraining.device.type,
        "torch": torch.__version__,
        "windows": pretraining.n_windows,
        "score": round(score, 4),
    }
    (args.out / f"{args.network}.json").write_text(json.dumps([*earlier, record], indent=1) + "\n")
    checkpoint.unlink()


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # a fading sum ends in them, and a CPU is slow with them
    main()
