"""The hint experts, four to a vector. Each bids the round's `base` plus an offset of its own.

They are the pool's columns: `columns` has their scores in its first quarter, and their weights in its second.
"""

from fastbid_kernels.earnings import settle_lanes
from fastbid_kernels.jit import Floats, inline
from fastbid_kernels.pool import ABSENT
from fastbid_kernels.simd.exp import exp
from fastbid_kernels.simd.lanes import (
    WIDTH,
    bits,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)
from fastbid_kernels.steps.table import NEGLIGIBLE


@inline
def weigh_hints(
    columns: Floats, offsets: Floats, rate: float, reference: float, base: float, value: float, price: float
) -> tuple[float, float, float]:
    """Store the weights, and return the sums of weight, weight·reward and weight·win."""
    mass = reward = win = splat(0.0)
    for at in range(0, len(offsets), WIDTH):
        exponent, weight = rate * (load(columns, at) - reference), splat(0.0)
        if bits(exponent > -NEGLIGIBLE):
            weight = exp(exponent)
            earned, won = settle_lanes(base + load(offsets, at), value, price)
            mass, reward, win = mass + weight, reward + weight * earned, win + weight * won
        store(columns, len(offsets) + at, weight)
    return total(mass), total(reward), total(win)


@inline
def reward_hints(
    columns: Floats, offsets: Floats, reference: float, base: float, value: float, price: float
) -> float:
    """Add `reward − reference` to every score, and return the best score."""
    best = splat(ABSENT)
    for at in range(0, len(offsets), WIDTH):
        score = load(columns, at) + settle_lanes(base + load(offsets, at), value, price)[0] - reference
        store(columns, at, score)
        best = maximum(best, score)
    return largest(best)
