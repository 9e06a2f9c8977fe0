"""Synthetic series, with covariates that act on them. No real data go in."""

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Frequency(NamedTuple):
    """A kind of time axis."""

    seasons: tuple[int, ...]  # as a model is told them
    year: float  # in steps
    share: float  # of the batches
    contexts: tuple[int, ...]
    horizons: tuple[int, ...]


FREQUENCIES = (
    Frequency((), 1, 0.08, (10, 16, 32, 48, 64), (4, 8, 16)),
    Frequency((), 300, 0.04, (32, 128, 256, 512), (8, 32, 64)),
    Frequency((4,), 4, 0.09, (16, 32, 48, 80, 128), (4, 8, 16)),
    Frequency((12,), 12, 0.18, (24, 36, 48, 80, 128, 176, 384, 768), (12, 16, 24)),
    Frequency((52,), 52.18, 0.135, (24, 52, 64, 112, 176, 320, 1024), (8, 16, 32)),
    Frequency((7, 364), 365.25, 0.2, (14, 28, 56, 128, 240, 512, 768, 1024), (8, 16, 32, 64)),
    Frequency((5, 260), 261, 0.02, (64, 256, 768), (16, 32)),
    Frequency(
        (24, 168), 8766, 0.14, (24, 48, 96, 192, 336, 512, 768, 1024, 1024), (12, 24, 48, 96, 192)
    ),
    Frequency((24, 168), 8766, 0.025, (336, 512, 1024), (336, 720)),
    Frequency((48, 336), 17532, 0.02, (144, 336, 1024), (48, 96)),
    Frequency((96, 672), 35064, 0.03, (384, 1024), (48, 96)),
    Frequency((60,), 525960, 0.01, (128, 512), (32, 64)),
    Frequency((288,), 105192, 0.01, (640, 1024), (48, 144)),
    Frequency((10,), 100, 0.01, (48, 256), (8, 32)),
    Frequency((3, 30), 100, 0.01, (48, 256), (8, 32)),
)


class Draw:
    """Random numbers for a batch of series: a parameter is [series, 1], a path [series, time]."""

    def __init__(self, n_series: int, length: int, generator: torch.Generator) -> None:
        self.n_series, self.length, self.generator = n_series, length, generator
        self.time = torch.arange(length, device=generator.device, dtype=torch.float32)

    def uniform(self, low: float = 0, high: float = 1, width: int = 1) -> Tensor:
        shape = (self.n_series, width)
        return low + (high - low) * torch.rand(
            shape, generator=self.generator, device=self.time.device
        )

    def normal(self, width: int = 1) -> Tensor:
        return torch.randn(self.n_series, width, generator=self.generator, device=self.time.device)

    def size(self, low: float, high: float, chance: float = 1) -> Tensor:
        """Log-uniform with the given chance, else 0."""
        return self.uniform(math.log(low), math.log(high)).exp() * self.flag(chance)

    def flag(self, chance: float | Tensor) -> Tensor:
        return self.uniform() < chance

    def events(self, rate: Tensor) -> Tensor:
        return self.uniform(width=self.length) < rate

    def filtered(self, shocks: Tensor, memory: Tensor) -> Tensor:
        """x[t] = memory * x[t - 1] + shocks[t]."""
        lag = 1
        while lag < shocks.shape[1]:
            earlier = torch.nn.functional.pad(shocks[:, :-lag], (lag, 0))
            shocks, memory, lag = shocks.addcmul(earlier, memory), memory.square(), 2 * lag
            memory = memory * (memory > 1e-6)
        return shocks

    def wander(self, steps: Tensor, shocks: Tensor | None = None) -> Tensor:
        """A stationary path of deviation 1 that forgets in about `steps` steps."""
        memory = (-1 / steps).exp()
        shocks = self.normal(self.length) if shocks is None else shocks
        shocks = torch.cat([self.normal(), shocks[:, 1:] * (1 - memory.square()).sqrt()], 1)
        return self.filtered(shocks, memory)

    def shape(self, period: float, roughness: tuple[float, float] = (0.3, 2.2)) -> Tensor:
        """A random periodic path of deviation 1."""
        slots = max(round(period), 2)
        harmonics = torch.arange(1, slots // 2 + 1, device=self.time.device)
        sizes = harmonics ** -self.uniform(*roughness).where(self.flag(0.93), 8)
        waves = torch.complex(self.normal(len(harmonics)), self.normal(len(harmonics))) * sizes
        cycle = standard(torch.fft.irfft(torch.nn.functional.pad(waves, (1, 0)), slots))
        bend = self.normal() * 0.7 * self.flag(0.5) + 1e-2
        return self.repeated(standard((bend * cycle).exp()), period)

    def repeated(self, cycle: Tensor, period: float) -> Tensor:
        """cycle [series, slot], stretched to `period` steps and repeated."""
        slots = cycle.shape[1]
        return cycle[:, (self.time * (slots / period) + 0.5).long() % slots]


def standard(paths: Tensor) -> Tensor:
    deviation, mean = torch.std_mean(paths, 1, correction=0, keepdim=True)
    return (paths - mean) / (deviation + 1e-6)


def trend(draw: Draw, frequency: Frequency, calm: Tensor) -> Tensor:
    """A random walk with a drift that changes, and with sudden shifts."""
    n = draw.length
    # The coarser the steps, the more a series is made of its trend.
    pace = min(frequency.year, 365) ** -0.42
    shocks = draw.normal(n) * (draw.size(0.1, 0.7, 0.6) * draw.wander(draw.size(1, 30))).exp()
    walk = pace * draw.size(0.15, 8, 0.8) + draw.size(0.5, 20, 0.15)
    steep, fine = (walk + pace) * frequency.year**-0.3, frequency.year > 50
    drift = steep * draw.size(0.15, 2, 0.75) * (draw.normal() * 0.8 + 0.7)
    drift = drift * draw.size(0.1, 1, 0.7) if fine else drift
    bends = steep * draw.size(0.1, 1.5, 0.55) * draw.wander(draw.size(2, 60) / pace**0.5)
    jumps = draw.events(draw.size(0.3, 4, 0.25) / n) * draw.normal(n) * draw.size(2, 25)
    smooth = draw.size(3, 30, 0.08) + 1
    # Fine steps show mostly the weather, so to speak, which comes back.
    memory = 1 - draw.size(0.002, 0.05, 0.5 * fine)
    wandering = draw.filtered(walk * shocks + smooth * bends, memory)
    return (wandering + smooth * drift * draw.time) * ~calm + jumps.cumsum(1)


def seasons(draw: Draw, frequency: Frequency) -> Tensor:
    """Shapes that drift, weekends, the year and its feasts."""
    n, year = draw.length, frequency.year
    total = draw.time.new_zeros(draw.n_series, n)
    short, long = (*frequency.seasons, 0, 0)[:2]
    intraday = year > 1000
    if short:
        period = year if abs(short - year) < 1 else short
        strength = draw.size(0.7, 25, 0.93) if intraday else draw.size(0.3, 10, 0.7)
        clockwork = draw.flag(0.1)
        strength = strength * draw.size(3, 30).where(clockwork, 1)
        swell = (
            draw.size(0.03, 0.4, 0.7) * ~clockwork * draw.wander(short * draw.size(0.5, 30))
        ).exp()
        change = draw.size(0.03, 0.5, 0.7) * ~clockwork * draw.wander(short * draw.size(1, 30))
        roughness = (0.0, 1.5) if short <= 12 else (0.6, 2.4)
        total = draw.shape(period, roughness) * swell + draw.shape(period, roughness) * change
        peaks = (draw.uniform(width=short) < draw.size(1, 3) / short) * (draw.normal(short) + 1)
        total = total + draw.size(1, 10, 0.1) * draw.repeated(peaks, period) * swell
        if long and intraday:
            weather = (
                draw.size(0.05, 0.4, 0.5) * ~clockwork * draw.wander(short * draw.size(0.5, 3))
            )
            total = total + weather * draw.shape(short, roughness)
            day = (draw.time // short + (7 * draw.uniform()).floor()) % 7
            weekend = (day == 6) + (day == 5) * draw.uniform(0.3, 1.2).clamp(max=1)
            weekend = weekend.maximum(
                draw.events(draw.size(0.01, 0.05, 0.3))[:, (draw.time // short).long()]
            )
            differs = (
                0.5 * draw.shape(short, roughness)
                - draw.uniform(0, 0.8) * total
                - draw.uniform(-0.5, 2)
            )
            total = total + draw.size(0.2, 1.2, 0.6) * weekend * differs
            total = total + draw.size(0.05, 0.5, 0.4) * draw.shape(long, (0.3, 1.2))
        elif long and abs(long - year) > 2:
            total = total + draw.size(0.2, 2, 0.7) * draw.shape(long)
        total = total * strength
    if 50 < year < 400:
        total = total + draw.size(0.3, 6, 0.5) * draw.shape(year, (0.9, 2.4))
        slots = round(year)
        feasts = (draw.uniform(width=slots) < draw.size(1, 10) / slots) * (
            draw.normal(slots) + draw.normal()
        )
        by_weekday = draw.repeated(feasts, max(frequency.seasons, default=year))
        feasts = draw.repeated(feasts, year).where(draw.flag(0.6), by_weekday)
        total = total + draw.size(1.5, 40, 0.5) * feasts
    # A cycle that no calendar gives, with a phase that may slip.
    slips = (draw.size(0.01, 0.3, 0.6) * draw.normal(n)).cumsum(1)
    phase = math.tau * (draw.time / draw.size(4, max(n / 3, 8)) + draw.uniform()) + slips
    return total + draw.size(0.5, 8, 0.12) * phase.sin()


def noise(draw: Draw, frequency: Frequency, calm: Tensor) -> Tensor:
    """Errors that linger, of a size that changes with the time and the season, and spikes."""
    n, short = draw.length, (*frequency.seasons, 1)[0]
    intraday = frequency.year > 1000
    volatility = draw.size(0.1, 0.7, 0.5) * draw.wander(draw.size(3, 200))
    if short > 1:
        volatility = volatility + draw.size(0.15, 0.7, 0.35) * draw.shape(short).clamp(-2, 2)
    volatility = volatility.exp()
    white = draw.normal(n)
    white = (
        white * (draw.size(0.02, 0.25, 0.5) * white * (white + draw.normal())).clamp(max=2.5).exp()
    )
    white = white * (draw.size(0.4, 1.7, 0.16) * draw.normal(n)).exp()
    lingers = short if intraday else 4
    smooth = draw.filtered(
        draw.normal(n) * volatility, draw.uniform(0, 0.9 if intraday else 0.6) * draw.flag(0.5)
    )
    smooth = smooth / smooth.std(1, keepdim=True).sqrt()
    quick = draw.size(0.4, 3, 0.85 if intraday else 0.4) * draw.wander(
        lingers * draw.size(0.1, 1.5), smooth
    )
    slow = draw.size(0.3, 4, 0.7 if intraday else 0.35) * draw.wander(lingers * draw.size(1, 20))
    spikes = draw.events(draw.size(0.002, 0.05, 0.25)) * (draw.normal(n) + draw.normal())
    spikes = draw.filtered(spikes * draw.size(2, 12), draw.uniform(0, 0.85) * draw.flag(0.5))
    faint = draw.size(0.03, 1).where(draw.flag(0.65 if intraday else 0.3), 1)
    return white * volatility * faint + (quick + slow) * ~(calm & draw.flag(0.6)) + spikes


def covariate(draw: Draw, frequency: Frequency) -> Tensor:
    """An event, a campaign, a price list or something like the weather."""
    short = (*frequency.seasons, 1)[0]
    weather = draw.wander(draw.size(0.3, 20 + 2 * short))
    if short > 1:
        weather = weather + draw.size(0.3, 3, 0.5) * draw.shape(short)
    event = draw.events(draw.size(0.01, 0.4)).float()
    campaign = (draw.wander(draw.size(2, 40)) > draw.uniform(0, 1.5)).float()
    kind = draw.uniform()
    return standard(weather).where(kind < 0.45, 3 * event.where(kind < 0.75, campaign))


def observe(draw: Draw, latent: Tensor, frequency: Frequency) -> Tensor:
    """Turn a latent path into amounts, growth, counts, lumpy demand, or running totals."""
    z, n = standard(latent), draw.length
    kind = draw.uniform()
    clear = draw.size(0.2, 30) - z.amin(1, keepdim=True)
    amounts = z + clear.where(draw.flag(0.5), draw.normal())
    growth = (draw.size(0.08, 1.1) * z.clamp(-6, 6)).exp()
    # Prices, populations and young firms grow at a steady rate, whatever else they do.
    pace = (draw.size(0.3, 4, 0.1 if frequency.year <= 12 else 0.02) * draw.time / n).exp()
    growth = growth.where(pace[:, -1:] == 1, pace * growth ** draw.size(0.02, 0.5))
    values = amounts.where((kind < 0.33) & (pace[:, -1:] == 1), growth)
    values = (z + draw.uniform(-1, 1.5)).clamp(min=0).where(draw.flag(0.04), values)

    rate = (
        draw.size(0.02, 8).where(draw.flag(0.7), draw.size(5, 300))
        * (draw.size(0.03, 2, 0.8) * z.clamp(-2.5, 2.5)).exp()
    )
    rate = rate * (draw.size(0.2, 0.9, 0.45) * draw.normal(n)).exp()
    rate = rate * (-draw.size(0.3, 3, 0.3) * draw.time / n).exp()  # products go out of use
    bursts = draw.wander(draw.size(0.5, 6)) > draw.uniform(0.5, 1.5)
    rate = rate * (1 + draw.size(1, 6, 0.15) * bursts)
    counted = draw.flag(0.24 if frequency.year > 4 else 0.04)
    counts = torch.poisson(rate * counted, draw.generator)
    lumps = (draw.size(1, 6) * (draw.uniform(0.1, 0.6) * draw.normal(n)).exp()).ceil()
    values = (counts * lumps.where(draw.flag(0.4) & (rate.mean(1, keepdim=True) < 1), 1)).where(
        counted, values
    )

    # Some series start late, stop for a while, or are closed at one phase.
    begun = draw.time >= draw.uniform() * n * draw.flag(0.05)
    running = draw.wander(draw.size(10, 200)) < draw.uniform(0.5, 2).where(draw.flag(0.04), 9)
    short = (*frequency.seasons, 1)[0]
    shut = draw.shape(short) > draw.uniform(0.3, 1.5) if short > 4 else begun & False
    shut = (shut | draw.events(draw.size(0.005, 0.04))) & draw.flag(0.07)
    values = values * (begun & running & ~shut | (values.amin(1, keepdim=True) < 0))
    values = values.cumsum(1).where(draw.flag(0.04), values)
    fresh = draw.events(draw.size(0.03, 0.5).where(draw.flag(0.02), 1))
    return values.gather(1, (draw.time.long() * fresh).cummax(1).values)


def spoil(draw: Draw, past: Tensor) -> Tensor:
    """Give contexts a late start, gaps and bad values."""
    n = past.shape[1]
    time, chance = draw.time[:n], draw.uniform(width=n)
    bad = past.std(1, keepdim=True) * draw.size(4, 300) * draw.normal(n).sign()
    past = past + bad * (chance > 1 - draw.size(0.5, 3, 0.05) / n)
    kept = (n * draw.uniform(0.5, 1.2)).where(draw.flag(0.8), draw.size(2 if n < 64 else 8, n))
    start = draw.uniform() * n
    block = (time > start) & (time < start + draw.size(1, n / 3, 0.1))
    missing = (time < n - kept) | block | (chance < draw.size(0.005, 0.4, 0.12))
    return past.masked_fill(missing & ~missing.all(1, keepdim=True), torch.nan)


def generate(
    frequency: Frequency,
    n_series: int,
    context: int,
    horizon: int,
    n_known: int,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor, Tensor]:
    """Contexts [series, context], what follows them [series, horizon], and known covariates
    [series, n_known, context + horizon]."""
    draw = Draw(n_series, context + horizon, generator)
    calm = draw.flag(0.12 if frequency.year > 4 else 0.04)
    latent = trend(draw, frequency, calm) + seasons(draw, frequency) + noise(draw, frequency, calm)
    known = latent.new_empty(n_series, 0, draw.length)
    for _ in range(n_known):
        x = covariate(draw, frequency)
        response = x + draw.size(0.1, 0.5, 0.3) * draw.normal() * x.square()
        response = draw.filtered(response, draw.uniform(0, 0.6) * draw.flag(0.2))
        latent = latent + draw.size(0.3, 6, 0.7) * draw.normal().sign() * response
        known = torch.cat([known, x[:, None]], 1)
    values = observe(draw, latent, frequency)
    if n_known:
        closed = (known[:, 0] == 3) & draw.flag(0.25) & (values.amin(1, keepdim=True) >= 0)
        values = values * ~closed
    return spoil(draw, values[:, :context]), values[:, context:], known
