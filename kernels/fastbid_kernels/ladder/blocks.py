"""A ladder in blocks of about √N/2 experts: O(√N) a round, with no look at later rounds.

A block that the round does not cut is weighed by one `exp` and its fourth-order series. If every term of the
series' argument is within `r`, its weight is off by at most `r⁵/120` of itself, and its mean bid by
`r⁴/24` of the block's half-width. A block is refreshed before these exceed TOLERANCE of its own weight, or of its
share of the total weight if that is more. So large rates fall back to weighing every expert, by themselves.
"""

from fastbid_kernels.exp import exp
from fastbid_kernels.jit import Floats, inline, subroutine
from fastbid_kernels.ladder.block import (
    GROUP,
    LEVEL,
    OWED,
    OWED_SLOPE,
    RATE0,
    SLOPE,
    SPREAD,
    WEIGHT,
    fold,
    half_width,
    learn_exactly,
    locate,
    pick_expert,
    refresh,
    series,
    weigh_exactly,
)
from fastbid_kernels.ladder.head import (
    CUTOFF,
    CUTS,
    GAIN,
    HIGH,
    LOW,
    SPAN,
    TOP,
    Ladders,
    best_score,
    log_size,
    place_round,
    rung_bid,
)
from fastbid_kernels.ladder.pieces import spread
from fastbid_kernels.ladder.survey import (
    CEILING,
    DORMANT_CEILING,
    END_AWAKE,
    FIRST_AWAKE,
    LAST_MASS,
    LAST_RATE,
    LEAD,
    LEVER,
    NEXT_SURVEY,
    ROUNDS,
    survey,
)
from fastbid_kernels.lanes import WIDTH, bits, largest, load, maximum, ramp, splat, store, total, where
from fastbid_kernels.pool import ABSENT, exact_rate, pool_loop

TOLERANCE = 1e-10
# Exponents are kept below this, far from overflow.
_STEEPEST = 100.0


@subroutine
def enter_blocks(ladders: Ladders, ladder: int, pieces: Floats) -> None:
    """Fill a ladder's blocks, which are still all zero, from pieces."""
    head, blocks, experts = ladders.heads[ladder], ladders.blocks[ladder], ladders.experts[ladder]
    spread(pieces, ladders.size, experts)
    for expert in range(ladders.size, len(experts)):
        experts[expert] = ABSENT
    for block in range(len(experts) >> ladders.block_bits):
        fold(blocks, experts, ladders.block_bits, block)
    head[CUTS], head[TOP] = 0.0, ABSENT


@inline
def _meet(ladders: Ladders, value: float, price: float, hint: float, learning: bool) -> bool:
    for ladder in range(len(ladders.heads)):
        place_round(ladders.heads[ladder], ladders.size, value, price, hint, learning)
    return True


@inline
def _cut_blocks(ladders: Ladders, head: Floats) -> tuple[int, int, int]:
    """The blocks that hold LOW and HIGH, and the number of blocks, which stands for neither."""
    beyond = len(ladders.experts[0]) >> ladders.block_bits
    low = int(head[LOW]) >> ladders.block_bits if head[LOW] < ladders.size else beyond
    high = int(head[HIGH]) >> ladders.block_bits if head[HIGH] < ladders.size else beyond
    return low, high, beyond


@subroutine
def _refresh_lanes(
    blocks: Floats, experts: Floats, block_bits: int, group: int, lanes: int, rate: float
) -> None:
    for lane in range(WIDTH):
        if lanes >> lane & 1:
            refresh(blocks, experts, block_bits, group * WIDTH + lane, rate)


@inline
def _reference(ladders: Ladders, rate: float, rival: float) -> float:
    reference = best_score(ladders, rival)
    for ladder in range(len(ladders.heads)):
        head = ladders.heads[ladder]
        if (
            head[ROUNDS] >= head[NEXT_SURVEY]
            or rate * (reference - head[DORMANT_CEILING]) < CUTOFF + ladders.log_count
            or rate * (head[CEILING] - reference) > _STEEPEST
        ):
            survey(ladders, ladder, rate, reference)
            reference = max(reference, head[TOP])
    return reference


@inline
def _sweep(ladders: Ladders, rate: float, rival: float, in_round: bool) -> tuple[float, float, float, float]:
    reference = _reference(ladders, rate, rival)
    block_bits, half, shared = ladders.block_bits, half_width(ladders.block_bits), ladders.heads[0]
    # The total weight is at least the leader's, and cannot have fallen faster than the reference rose.
    kept = shared[LAST_MASS] * (1.0 - rate * abs(reference)) if rate <= shared[LAST_RATE] else 0.0
    fair_share = max(kept, 1.0) / (len(ladders.heads) * ladders.size)
    negligible = reference - (CUTOFF + ladders.log_count) / rate
    mass = reward = win = splat(0.0)
    for ladder in range(len(ladders.heads)):
        head, blocks, experts = ladders.heads[ladder], ladders.blocks[ladder], ladders.experts[ladder]
        low, high, _ = _cut_blocks(ladders, head)
        step = head[SPAN] * (1.0 / ladders.size)
        gain, block_step = head[GAIN] - step * half, step * (1 << block_bits)
        lever = head[LEVER] * (1 / (24 * TOLERANCE))
        first, end = int(head[FIRST_AWAKE]), int(head[END_AWAKE])
        index = ramp((first - 1) * WIDTH)
        for group in range(first, end):
            at = group * GROUP
            index += WIDTH
            level, slope = load(blocks, at + LEVEL), load(blocks, at + SLOPE)
            weighed = level + slope * half >= negligible
            if in_round:
                weighed = weighed & ~((index == low) | (index == high))
            scale = exp(rate * (level - reference))
            a, b = rate - load(blocks, at + RATE0), -rate * slope
            radius = abs(a) * load(blocks, at + SPREAD) - b * half
            squared = radius * radius
            error = squared * squared * (radius * (1 / (120 * TOLERANCE)) + lever)
            stale = bits(weighed & ~((error * scale <= scale + fair_share) & (radius <= 1.0)))
            if stale:
                _refresh_lanes(blocks, experts, block_bits, group, stale, rate)
                scale = exp(rate * (load(blocks, at + LEVEL) - reference))
                a, b = rate - load(blocks, at + RATE0), -rate * load(blocks, at + SLOPE)
            inner, moment = series(blocks, at, a, b)
            weight = where(weighed, scale * inner, 0.0)
            mass += weight
            if in_round:
                store(blocks, at + WEIGHT, weight)
                winning = weighed & (index > low)
                win += where(winning, weight, 0.0)
                earned = weight * (gain - block_step * index) - scale * moment * step
                reward += where(winning & (index < high), earned, 0.0)
        if in_round:
            for side in range(1 + (high != low)):
                block = high if side else low
                if first * WIDTH <= block < end * WIDTH:
                    sums = weigh_exactly(head, blocks, experts, block_bits, block, rate, reference, step)
                    mass, reward, win = mass + sums[0], reward + sums[1], win + sums[2]
    return reference, total(mass), total(reward), total(win)


@inline
def _weigh(ladders: Ladders, rate: float, rival: float) -> tuple[float, float, float, float]:
    sums = _sweep(ladders, rate, rival, True)
    ladders.heads[0, LAST_MASS], ladders.heads[0, LAST_RATE] = sums[1], rate
    return sums


@inline
def _reweigh(ladders: Ladders, rate: float, rival: float) -> tuple[float, float]:
    return _sweep(ladders, rate, rival, False)[:2]


@inline
def _learn(ladders: Ladders, rate: float, reference: float) -> None:
    block_bits, half, rung = ladders.block_bits, half_width(ladders.block_bits), 1.0 / ladders.size
    for ladder in range(len(ladders.heads)):
        head, blocks, experts = ladders.heads[ladder], ladders.blocks[ladder], ladders.experts[ladder]
        low, high, beyond = _cut_blocks(ladders, head)
        step = head[SPAN] * rung
        gain, block_step = head[GAIN] - step * half, step * (1 << block_bits)
        for side in range(1 + (high != low)):
            block = high if side else low
            if block < beyond:
                learn_exactly(head, blocks, experts, block_bits, block, rung)

        blocks[OWED] -= reference
        if low + 1 < high:
            blocks[locate(low + 1) + OWED] += head[GAIN]
            blocks[locate(low + 1) + OWED_SLOPE] += step
            if high < beyond:
                blocks[locate(high) + OWED] -= head[GAIN]
                blocks[locate(high) + OWED_SLOPE] -= step

        top = ceiling = splat(ABSENT)
        index = ramp(head[FIRST_AWAKE] * WIDTH)
        for at in range(int(head[FIRST_AWAKE]) * GROUP, int(head[END_AWAKE]) * GROUP, GROUP):
            earning = (index > low) & (index < high)
            level = load(blocks, at + LEVEL) + where(earning, gain - block_step * index, 0.0) - reference
            slope = load(blocks, at + SLOPE) + where(earning, step, 0.0)
            store(blocks, at + LEVEL, level)
            store(blocks, at + SLOPE, slope)
            top, ceiling = maximum(top, level - slope * half), maximum(ceiling, level + slope * half)
            index += WIDTH
        head[TOP], head[CEILING] = largest(top), largest(ceiling)
        best_reward = head[GAIN] - step * head[LOW] if head[LOW] < head[HIGH] else 0.0
        head[DORMANT_CEILING] += best_reward - reference
        head[LEAD] += reference
        head[ROUNDS] += 1.0


@subroutine
def _pick(ladders: Ladders, rate: float, reference: float, target: float) -> float:
    chosen_ladder, chosen, rest = 0, 0, 0.0
    for ladder in range(len(ladders.heads)):
        head = ladders.heads[ladder]
        for block in range(int(head[FIRST_AWAKE]) * WIDTH, int(head[END_AWAKE]) * WIDTH):
            weight = ladders.blocks[ladder, locate(block) + WEIGHT]
            if weight > 0.0 and target >= 0.0:
                chosen_ladder, chosen, rest = ladder, block, target
            target -= weight
    blocks, experts = ladders.blocks[chosen_ladder], ladders.experts[chosen_ladder]
    expert = pick_expert(blocks, experts, ladders.block_bits, chosen, rate, reference, rest)
    return rung_bid(ladders.heads[chosen_ladder], ladders.size, expert)


play_blocks = pool_loop(
    meet=_meet,
    log_size=log_size,
    adjust_rate=exact_rate,
    weigh=_weigh,
    pick=_pick,
    learn=_learn,
    reweigh=_reweigh,
)
