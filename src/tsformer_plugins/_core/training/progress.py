"""One progress bar for a whole fit."""

import math
import sys

from tqdm import tqdm

# Fits shorter than this stay silent, so that a search does not flood the screen.
QUIET_SECONDS = 10
# A file or a pipe keeps every redrawn bar, so it gets this many besides the first and the last.
LOGGED_BARS = 4


class Progress:
    """`verbose` True shows the bar at once, False never, and None once the fit proves long."""

    def __init__(self, name: str, n_steps: float, verbose: bool | None) -> None:
        silent = verbose is not None and not verbose
        delay = 0 if verbose else QUIET_SECONDS
        on_screen = sys.stderr is not None and sys.stderr.isatty()
        pace = {} if on_screen else {"miniters": n_steps / LOGGED_BARS, "maxinterval": math.inf}
        self.bar = tqdm(total=n_steps, desc=name, unit="step", delay=delay, disable=silent, **pace)
        self.update, self.close = self.bar.update, self.bar.close

    def show(self, record: dict[str, float], done: bool = False) -> None:
        """Show the losses of a round. A fit that is `done` early still fills its bar."""
        losses = {"loss": record["training_loss"], "val": record["validation_loss"]}
        self.bar.set_postfix({k: v for k, v in losses.items() if not math.isnan(v)}, refresh=False)
        if done:
            self.bar.total = self.bar.n
