"""95% intervals for weighted sums of log worst-case means, by a studentized bootstrap over trials.

The largest of several noisy means is too large on average, most of all when the true means tie. Resampling
around the observed means understates that, since noise has pulled them apart. So the trials are resampled
around two sets of means, the observed ones and those with every plausible tie restored, and each end
of an interval takes for each cell the set that is less favourable to it.
"""

import functools
from typing import NamedTuple

import numpy as np

from fastbid.rounds import Floats, Integers

_TAILS = (0.025, 0.975)
_TIE = 2.5  # standard errors of a difference, within which two choices may tie
_MOST_SAMPLES = 256  # more trials than this are pooled into this many groups
_BLOCK = 2**17  # resampled means at a time


class Samples(NamedTuple):
    """The trials of each cell and adversary's choice. A choice without trials has the mean −inf."""

    mean: Floats  # (cells, choices)
    error: Floats  # the mean's standard error; NaN for a single trial
    size: Integers  # how many of the residuals are in use
    residual: Floats  # (cells, choices, samples)

    def select(self, cells: np.ndarray | slice) -> "Samples":
        return Samples(self.mean[cells], self.error[cells], self.size[cells], self.residual[cells])


class Intervals(NamedTuple):
    sums: Floats  # (2, sums): low and high; NaN if a cell has a single trial
    means: Floats  # (2, cells), for the worst-case means themselves


def summarise(slot: Integers, measured: Floats, shape: tuple[int, int]) -> Samples:
    """`slot` is each trial's `cell * choices + choice`."""
    slots = shape[0] * shape[1]
    order = np.argsort(slot, kind="stable")
    slot, measured = slot[order], measured[order]
    trials = np.bincount(slot, minlength=slots)
    size = np.minimum(trials, _MOST_SAMPLES)
    width = max(int(size.max()), 1)
    group = (np.arange(len(slot)) - (np.cumsum(trials) - trials)[slot]) % _MOST_SAMPLES
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.where(trials > 0, np.bincount(slot, measured, slots) / trials, -np.inf)
        deviation = measured - mean[slot]
        error = np.sqrt(np.bincount(slot, deviation**2, slots) / (trials * (trials - 1.0)))
    residual = np.bincount(slot * width + group, deviation * size[slot] / trials[slot], slots * width)
    error[trials == 0] = 0
    return Samples(
        mean.reshape(shape),
        error.reshape(shape),
        size.reshape(shape),
        residual.reshape(*shape, -1).astype(float),
    )


@functools.lru_cache(maxsize=8)
def _shares(size: int, resamples: int) -> Floats:
    """`(size, resamples)`: the share of each sample in each resample."""
    counts = np.random.default_rng(size).multinomial(size, np.full(size, 1 / size), resamples)
    return np.ascontiguousarray(counts.T) / size


def _resample(samples: Samples, resamples: int, generator: np.random.Generator) -> tuple[Floats, Floats]:
    """How far each resampled mean strays, and its squared standard error: `(cells, choices, resamples)`."""
    stray, variance = np.zeros((2, *samples.mean.shape, resamples))
    for size in np.unique(samples.size[samples.size > 1]).tolist():
        rows, shares = samples.size == size, _shares(size, resamples)
        residual = samples.residual[rows][:, :size] * np.sqrt(size / (size - 1))
        first, second = (np.einsum("rs,sb->rb", power, shares) for power in (residual, residual**2))
        # Rows share one table of resamples. Each starts at its own place in it, which makes them independent.
        turned = (generator.integers(resamples, size=(len(first), 1)) + np.arange(resamples)) % resamples
        stray[rows] = np.take_along_axis(first, turned, 1)
        variance[rows] = np.take_along_axis(np.maximum(second - first**2, 0) / (size - 1), turned, 1)
    return stray, variance


def _span(estimate: Floats, error: Floats, stray: Floats, variance: Floats) -> Floats:
    """The ends from strays and variances of shape `(2 sets of means, estimates, resamples)`."""
    # With very few trials a resample may have no spread at all.
    spread = np.maximum(np.sqrt(variance), error[:, None] / 8)
    pivot = np.divide(stray, spread, out=np.zeros_like(stray), where=spread > 0)
    below, above = np.quantile(pivot, _TAILS, axis=-1)
    return estimate - error * np.array([above.max(axis=0, initial=0), below.min(axis=0, initial=0)])


def intervals(samples: Samples, weights: Floats) -> Intervals:
    """For each `Σ_c weights[i, c]·log max_j mean[c, j]`. Cells of weight 0 may have any mean."""
    cells, choices = samples.mean.shape
    resamples = 2000 if cells * choices <= 2000 else 500
    generator = np.random.default_rng(0)
    worst = samples.mean.max(axis=1)
    error = samples.error[np.arange(cells), samples.mean.argmax(axis=1)]
    single = np.isnan(samples.error).any(axis=1)
    error = np.where(single, 0.0, error)
    unit = np.where(worst > 0, worst, 1.0)

    difference = np.hypot(samples.error, error[:, None])
    tied = np.where(worst[:, None] - samples.mean <= _TIE * difference, worst[:, None], samples.mean)
    means = np.empty((2, cells))
    total_stray, total_variance = np.zeros((2, 2, len(weights), resamples))
    length = max(_BLOCK // (choices * resamples), 1)
    for start in range(0, cells, length):
        block = slice(start, start + length)
        strays, variances = _resample(samples.select(block), resamples, generator)
        moved = np.array([samples.mean[block], tied[block]])[..., None] + strays
        top, variance = moved[:, :, 0], np.array([variances[:, 0]] * 2)
        for choice in range(1, choices):
            variance = np.where(moved[:, :, choice] > top, variances[:, choice], variance)
            top = np.maximum(top, moved[:, :, choice])
        means[:, block] = _span(worst[block], error[block], top - worst[block, None], variance)
        # A resampled mean may not be positive; the fit names cells where that is likely.
        top = np.maximum(top, unit[block, None] / 10)
        logs, variance = np.log(top / unit[block, None]), variance / top**2
        # Ties only in the cells of positive weight push a sum up most, and only in the others, down.
        for part, order in ((np.maximum(weights[:, block], 0), 1), (np.minimum(weights[:, block], 0), -1)):
            total_stray += np.einsum("ic,wcb->wib", part, logs[::order])
            total_variance += np.einsum("ic,wcb->wib", part**2, variance[::order])

    total_error = np.sqrt((weights**2 * (error / unit) ** 2).sum(axis=1))
    sums = _span((weights * np.log(unit)).sum(axis=1), total_error, total_stray, total_variance)
    sums[:, (weights[:, single] != 0).any(axis=1)] = np.nan
    means[:, single] = np.nan
    return Intervals(sums, means)
