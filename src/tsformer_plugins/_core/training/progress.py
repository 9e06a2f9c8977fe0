"""One progress bar for a whole fit."""

import math
from typing import Any, Self

from tqdm import tqdm

from .recipe import Training

# Fits shorter than this stay silent, so that a search does not flood the screen.
QUIET_SECONDS = 10


class Progress:
    """`verbose` True shows the bar at once, False never, and None once the fit proves long."""

    def __init__(self, training: Training, verbose: bool | None) -> None:
        self.training = training
        self.rounds_shown = 1
        self.bar = tqdm(
            total=training.budget,
            desc=training.model.spec.network,
            unit="step",
            delay=0 if verbose else QUIET_SECONDS,
            disable=verbose is False,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def update(self) -> None:
        self._show_losses()
        self.bar.update()

    def close(self) -> None:
        self._show_losses()
        if self.training.done:
            self.bar.total = self.training.step
        self.bar.close()

    def _show_losses(self) -> None:
        history = self.training.history
        if len(history) > self.rounds_shown:
            self.rounds_shown = len(history)
            losses = {"loss": history[-1]["training_loss"], "val": history[-1]["validation_loss"]}
            shown = {name: value for name, value in losses.items() if not math.isnan(value)}
            self.bar.set_postfix(shown, refresh=False)
