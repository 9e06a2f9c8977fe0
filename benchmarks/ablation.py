"""Scores the defaults with one rule or constant changed, on the periods before the test periods.

Name ablations from the list below, or give your own as module.CONSTANT=value, joined by ";".
"""

import importlib
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pandas as pd

from . import suite, tasks

ABLATIONS = {
    "no tuning": "training.recipe.TUNING_STEPS=0",
    "full trust": "training.recipe.LUCK=0",
    "no evening of the hold-out": "training.recipe.STRETCHES=1",
    "no last pass": "training.recipe.LAST_PASS_SHARE=(0, 0)",
    "no level shifts in tuning": "training.encoded.SHIFTED=0",
    "no ridge": "training.ridge.SHARES=()",
    "any ridge that gains": "training.ridge.LUCK=(0, 0)",
    "no calibration": "training.calibration.MOST_EVIDENCE=1e-9",
    "no caution in calibration": "training.calibration.CAUTION=0",
    "a freer calibration": "training.calibration.MOST_EVIDENCE=1e9",
    "no width from the history": "training.calibration.ERRORS=1e9",
    "no match of lumpy demand": "training.calibration.LEAPS=1e9",
    "no usual shape": "training.effects.PROFILE_SHARE=1",
    "no season of its own": "config.seasons.CLEARLY_LESS=0",
    "no cap on loud windows": "training.losses.LOUDEST=1e9",
    "no date effects": "training.effects.DATE_EVIDENCE=1e9",
    "no effects by window": "model.regression.CAUTION=1e12",
    "no outlier mask": "model.outliers.FAR=1e12",
    "no loss on the mean": "model.head.MEAN_WEIGHT=0",
}


def patched(changes):
    stack = ExitStack()
    for path, value in suite.assignments(changes.split(";")).items():
        module, _, constant = path.rpartition(".")
        module = importlib.import_module(f"tsformer_plugins._core.{module}")
        stack.enter_context(mock.patch.object(module, constant, value))
    return stack


def main():
    parser = suite.parser(__doc__)
    parser.add_argument(
        "--ablations", nargs="*", default=list(ABLATIONS), help=str(list(ABLATIONS))
    )
    parser.add_argument("--keep", type=Path, help="a folder for each run's scores, to resume from")
    args = parser.parse_args()
    earlier = [task.earlier() for task in tasks.load(args.folder, args.tasks, args.skip)]
    tables = {}
    for name in ("defaults", *args.ablations):
        kept = args.keep and args.keep / f"{name}.csv"
        if kept and kept.exists():
            tables[name] = pd.read_csv(kept, index_col=0)
        else:
            with ExitStack() if name == "defaults" else patched(ABLATIONS.get(name, name)):
                tables[name] = suite.score_all(earlier, args.model, suite.assignments(args.set))
            if kept:
                kept.parent.mkdir(exist_ok=True)
                tables[name].to_csv(kept)
        figures = suite.summary(tables[name], tables["defaults"])
        print(f"{name}:", ", ".join(f"{k} {v:.3f}" for k, v in figures.items()), flush=True)


if __name__ == "__main__":
    main()
