"""Writes the models of the current format: `python -m tests.saved.make`.

Run it once when the format's version rises. Earlier folders are never rewritten.
"""

import json
from pathlib import Path

from tests.helpers import FORECASTERS, MODELS, fit, predict, wave
from tsformer_plugins._core.saving import FORMAT


def main():
    folder = Path(__file__).parent / f"format-{FORMAT}"
    folder.mkdir()
    y, x = wave(80), wave(90, period=5)
    forecasts = {}
    for estimator in FORECASTERS + MODELS:
        name = estimator.__name__
        own = {"work_dir": ".", "model_name": name} if estimator in MODELS else {}
        # Pretrained weights are large, so one model stands for them.
        size = {} if name == "Time2VecLSTMForecaster" else {"d_model": 4, "n_layers": 1}
        fitted = fit(estimator, y, x.rename("p"), x.rename("f"), max_steps=30, **size, **own)
        fitted.save(folder / (f"{name}.pt" if estimator in MODELS else name))
        forecasts[name] = {"point": predict(fitted).ravel().tolist()}
        if estimator in FORECASTERS:
            forecasts[name]["upper"] = fitted.predict_quantiles(alpha=0.9).iloc[:, 0].tolist()
    (folder / "forecasts.json").write_text(json.dumps(forecasts, indent=1) + "\n")


if __name__ == "__main__":
    main()
