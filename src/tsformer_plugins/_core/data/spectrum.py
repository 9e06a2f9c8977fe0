"""The periods that stand out in the training data."""

import numpy as np
import pandas as pd
import torch

from .series import SeriesSet

MAX_SEQUENCES = 128
MAX_GRID = 2**22
OVERSAMPLING = 8
# Noise exceeds its local median by this factor about once in a million frequencies.
PROMINENCE = 20


def detrended_grid(data: SeriesSet) -> tuple[np.ndarray, int]:
    """A sample of the series as [sequence, cell] with unit energy, and the cells per step."""
    cells = 1 if data.clock is None or data.clock.regular else 8
    step = data.clock.step if data.clock else 1
    n_targets, starts = len(data.target), data.starts
    total = len(starts) * n_targets
    n_sequences = min(total, MAX_SEQUENCES, max(MAX_GRID // 4 // data.lengths.max(), 1))
    rows = []
    for number in np.linspace(0, total - 1, n_sequences).astype(int):
        series, column = divmod(number, n_targets)
        part = slice(starts[series], starts[series] + data.lengths[series])
        values, ticks = data.target[column, part], data.ticks[part]
        cell = np.rint((ticks[-1] - ticks) * (cells / step)).astype(np.int64)
        keep = ~np.isnan(values) & (cell < MAX_GRID)
        values, cell = values[keep], cell[keep]
        if len(values) < 6 or np.ptp(values) == 0 or np.ptp(cell) == 0:
            continue
        values, centred = values - values.mean(), cell - cell.mean()
        residual = values - centred * (centred * values).sum() / np.square(centred).sum()
        energy = np.square(residual).sum()
        if energy > 1e-12 * np.square(values).sum():
            rows.append(np.bincount(cell, residual / np.sqrt(energy)))
    grid = np.zeros((len(rows), max(map(len, rows), default=0)), np.float32)
    for row, source in zip(grid, rows, strict=True):
        row[: len(source)] = source * np.sin(np.linspace(0.1, np.pi - 0.1, len(source))) ** 2
    return grid, cells


def spectral_peaks(data: SeriesSet, at_most: int) -> np.ndarray:
    """Frequencies [peak] in cycles per step that rise clearly above noise, strongest first."""
    grid, cells = detrended_grid(data)
    if not len(grid):
        return np.empty(0)
    size = 1 << int(np.ceil(np.log2(grid.shape[1] * (OVERSAMPLING if grid.size < 2**18 else 2))))
    power = torch.fft.rfft(torch.from_numpy(grid), size).abs().square().mean(0).double().numpy()
    power += 1e-9 * power.max()
    per_bin = size / grid.shape[1]
    stride = int(per_bin)
    floor = pd.Series(power[::stride]).rolling(31, center=True, min_periods=1).median()
    floor = floor.to_numpy().repeat(stride)[: len(power)]
    logs = np.log(np.r_[power, power[-2]])
    bins = np.arange(int(2.5 * per_bin), size // (2 * cells) + 1)
    # Averaging over many series calms the noise, so that a lower peak is as sure.
    threshold = 3 + (PROMINENCE - 3) / np.sqrt(len(grid))
    bins = bins[(logs[bins] > logs[bins - 1]) & (logs[bins] >= logs[bins + 1])]
    bins = bins[(power[bins] > threshold * floor[bins]) & (power[bins] > 1e-4 * power.max())]
    peaks: list[float] = []
    for peak in bins[np.argsort(-power[bins], kind="stable")]:
        left, top, right = logs[peak - 1 : peak + 2]
        exact = peak + (left - right) / (2 * (left - 2 * top + right))
        # The taper's side lobes lie within four bins of a stronger peak.
        if all(abs(exact - other) > 4 * per_bin for other in peaks):
            peaks.append(exact)
        if len(peaks) == at_most:
            break
    return np.array(peaks) * cells / size
