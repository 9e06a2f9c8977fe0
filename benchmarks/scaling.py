"""Time and memory of a training step against the context length, beside full attention."""

import argparse
import itertools

from matplotlib import pyplot

from .measure import Core, peak_megabytes, side_by_side

CONTEXTS = [2048, 4096, 8192, 16_384, 32_768]
VARIANTS = {
    "Informer": ("Informer", {}),
    "Pyraformer": ("Pyraformer", {}),
    "Pyraformer, strategy 2": ("Pyraformer", {"decoder": "attention"}),
    "Time2Vec-LSTM": ("Time2VecLSTM", {}),
    "Full attention": ("Informer", {"attention": "full"}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", help="where to save the picture")
    args = parser.parse_args()
    figure, axes = pyplot.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for label, (network, settings) in VARIANTS.items():
        contexts = CONTEXTS[:3] if label == "Full attention" else CONTEXTS
        cores = [
            Core(network, c, 96, batch=2, d_model=64, patch_length=1, **settings) for c in contexts
        ]
        times = [1000 * t for t in side_by_side(*(core.step for core in cores), warm_up=1)]
        memory = [peak_megabytes(core.step) for core in cores]
        for ax, unit, values in zip(axes, ("ms", "MB"), (times, memory), strict=True):
            ax.loglog(contexts, values, "o--" if label == "Full attention" else "o-", label=label)
            growth = " ".join(f"{b / a:.2f}" for a, b in itertools.pairwise(values))
            print(
                f"{label:<24}{values[0]:7.0f} to {values[-1]:6.0f} {unit}, per doubling {growth}",
                flush=True,
            )
    for ax, title in zip(axes, ("Time per step (ms)", "Peak tensor memory (MB)"), strict=True):
        ax.set(title=title, xlabel="Context length")
        ax.set_xticks(CONTEXTS, [f"{context:,}" for context in CONTEXTS])
        ax.set_xticks([], minor=True)
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    if args.plot:
        figure.savefig(args.plot, dpi=110)


if __name__ == "__main__":
    main()
