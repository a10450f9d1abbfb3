"""One block of neighbouring experts: its layout, and the steps that visit each of its experts.

Expert `i` of a block, `u` places from the block's centre, has the score

    LEVEL + (experts[i] − PEAK) − SLOPE·u.

A round that the whole block wins only moves LEVEL and SLOPE. With `x = experts[i] − PEAK ≤ 0` and
`w = exp(RATE0·x)`, the block keeps `Σ w·x^j·u^k / (j!·k!)` for `j + k ≤ 4`: the coefficients of its total
weight as a series in `rate − RATE0` and `−rate·SLOPE`.
"""

import math

from fastbid_kernels.exp import exp
from fastbid_kernels.jit import Floats, inline, subroutine
from fastbid_kernels.ladder.head import GAIN, HIGH, LOW, SPAN
from fastbid_kernels.lanes import (
    WIDTH,
    Lanes,
    largest,
    load,
    maximum,
    ramp,
    splat,
    store,
    total,
    where,
)
from fastbid_kernels.pool import ABSENT

# WIDTH blocks form a group, with each field's lanes side by side. RATE0 is NaN while the moments are void.
# OWED and OWED_SLOPE are differences from the block before, of the rounds that dormant blocks have yet to add.
LEVEL, SLOPE, RATE0, SPREAD, WEIGHT, PEAK, OWED, OWED_SLOPE, MOMENTS = range(0, 9 * WIDTH, WIDTH)
GROUP = MOMENTS + 15 * WIDTH
# An expert more than this many 1/rate behind its block's best is too light for its series error to count.
_SPREAD_CAP = 12.0


@inline
def locate(block: int) -> int:
    """Where a block's fields begin."""
    return (block >> 2) * GROUP + (block & 3)


@inline
def half_width(block_bits: int) -> float:
    return 0.5 * ((1 << block_bits) - 1)


@inline
def _move_peak(blocks: Floats, at: int, peak: float, old_peak: float) -> None:
    blocks[at + LEVEL] += peak - old_peak
    blocks[at + PEAK], blocks[at + RATE0] = peak, math.nan


@inline
def fold(blocks: Floats, experts: Floats, block_bits: int, block: int) -> None:
    """Move the block's SLOPE into its experts, so that LEVEL is exactly its best score."""
    at, first = locate(block), block << block_bits
    slope, old_peak = blocks[at + SLOPE], blocks[at + PEAK]
    u, peak = ramp(-half_width(block_bits)), splat(ABSENT)
    for i in range(first, first + (1 << block_bits), WIDTH):
        x = load(experts, i) - old_peak - slope * u
        store(experts, i, x)
        peak = maximum(peak, x)
        u += WIDTH
    blocks[at + SLOPE] = 0.0
    _move_peak(blocks, at, largest(peak), 0.0)


@inline
def refresh(blocks: Floats, experts: Floats, block_bits: int, block: int, rate: float) -> None:
    """Take the block's moments anew, at this rate."""
    fold(blocks, experts, block_bits, block)
    at, first = locate(block), block << block_bits
    peak, u = blocks[at + PEAK], ramp(-half_width(block_bits))
    m00 = m01 = m02 = m03 = m04 = m10 = m11 = m12 = m13 = m20 = m21 = m22 = m30 = m31 = m40 = splat(0.0)
    spread = splat(0.0)
    for i in range(first, first + (1 << block_bits), WIDTH):
        x = load(experts, i) - peak
        w0 = exp(rate * x)
        spread = maximum(spread, where(w0 > 0.0, -x, 0.0))
        w1 = w0 * x
        w2 = w1 * x
        w3 = w2 * x
        u2 = u * u
        u3 = u2 * u
        m00, m01, m02, m03, m04 = m00 + w0, m01 + w0 * u, m02 + w0 * u2, m03 + w0 * u3, m04 + w0 * (u2 * u2)
        m10, m11, m12, m13 = m10 + w1, m11 + w1 * u, m12 + w1 * u2, m13 + w1 * u3
        m20, m21, m22 = m20 + w2, m21 + w2 * u, m22 + w2 * u2
        m30, m31, m40 = m30 + w3, m31 + w3 * u, m40 + w3 * x
        u += WIDTH
    blocks[at + RATE0] = rate
    # Where even the second-best weight vanished, the cap still notices a large fall of the rate.
    blocks[at + SPREAD] = min(max(largest(spread), 0.1 / rate), _SPREAD_CAP / rate)
    moments = (m00, m10, m20, m30, m40, m01, m11, m21, m31, m02, m12, m22, m03, m13, m04)
    for term, factorials in enumerate((1, 1, 2, 6, 24, 1, 1, 2, 6, 2, 2, 4, 6, 6, 24)):
        blocks[at + MOMENTS + term * WIDTH] = total(moments[term]) * (1.0 / factorials)


@inline
def series(blocks: Floats, at: int, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """`Σ w·exp(a·x + b·u)` to fourth order, and its derivative in `b`, for each block of a group."""

    def moment(term: int) -> Lanes:
        return load(blocks, at + MOMENTS + term * WIDTH)

    p0 = moment(0) + a * (moment(1) + a * (moment(2) + a * (moment(3) + a * moment(4))))
    p1 = moment(5) + a * (moment(6) + a * (moment(7) + a * moment(8)))
    p2 = moment(9) + a * (moment(10) + a * moment(11))
    p4 = moment(14)
    from3 = moment(12) + a * moment(13) + b * p4
    from2 = p2 + b * from3
    from1 = p1 + b * from2
    return p0 + b * from1, from1 + b * (from2 + b * (from3 + b * p4))


@inline
def weigh_exactly(
    head: Floats,
    blocks: Floats,
    experts: Floats,
    block_bits: int,
    block: int,
    rate: float,
    reference: float,
    step: float,
) -> tuple[Lanes, Lanes, Lanes]:
    """Sums of weight, weight·reward and weight·win, for a block that the round cuts in two."""
    at, first = locate(block), block << block_bits
    slope, index = blocks[at + SLOPE], ramp(first)
    shift = blocks[at + LEVEL] - reference - blocks[at + PEAK]
    line = shift - slope * ramp(-half_width(block_bits))
    mass = reward = win = splat(0.0)
    for i in range(first, first + (1 << block_bits), WIDTH):
        weight = exp(rate * (load(experts, i) + line))
        winning = where(index >= head[LOW], weight, 0.0)
        mass += weight
        win += winning
        reward += winning * maximum(head[GAIN] - step * index, 0.0)
        index += WIDTH
        line -= slope * WIDTH
    blocks[at + WEIGHT] = total(mass)
    return mass, reward, win


@inline
def learn_exactly(
    head: Floats, blocks: Floats, experts: Floats, block_bits: int, block: int, rung: float
) -> None:
    """Add the rewards of a round that cuts this block in two."""
    at, first = locate(block), block << block_bits
    low, high, gain, step = head[LOW], head[HIGH], head[GAIN], head[SPAN] * rung
    index, peak = ramp(first), splat(ABSENT)
    for i in range(first, first + (1 << block_bits), WIDTH):
        x = load(experts, i) + where((index >= low) & (index < high), gain - step * index, 0.0)
        store(experts, i, x)
        peak = maximum(peak, x)
        index += WIDTH
    _move_peak(blocks, at, largest(peak), blocks[at + PEAK])


@inline
def score(blocks: Floats, experts: Floats, block_bits: int, expert: int) -> float:
    block = expert >> block_bits
    at, u = locate(block), expert - (block << block_bits) - half_width(block_bits)
    return blocks[at + LEVEL] + (experts[expert] - blocks[at + PEAK]) - blocks[at + SLOPE] * u


@subroutine
def pick_expert(
    blocks: Floats, experts: Floats, block_bits: int, block: int, rate: float, reference: float, target: float
) -> int:
    chosen = first = block << block_bits
    for expert in range(first, first + (1 << block_bits)):
        weight = math.exp(rate * (score(blocks, experts, block_bits, expert) - reference))
        if weight > 0.0:
            chosen = expert
        target -= weight
        if target < 0.0:
            break
    return chosen
