"""A ladder in blocks of about √N/2 experts: O(√N) a round, with no look at later rounds.

A block is weighed by one `exp` and its fourth-order series. If the series' argument is within `r` for all its
experts, its weight is off by at most `r⁵/120` of itself, and its mean bid by `r⁴/24` of its half-width. When
these add up to more than TOLERANCE of the total weight, the worst blocks take their moments anew. So large
rates fall back, by themselves, to weighing every expert that matters.
"""

import math
from typing import Any

from fastbid_kernels.jit import Floats, Record, inline, subroutine
from fastbid_kernels.ladder.block import (
    FIRST_MOMENT,
    GROUP,
    LEVEL,
    MOMENT_RATE,
    PENDING_GAIN,
    PENDING_SLOPE,
    SLOPE,
    SPREAD,
    WEIGHT,
    absorb,
    fold,
    half_width,
    locate,
    pick_expert,
    series,
    take_moments,
    weigh_earners,
)
from fastbid_kernels.ladder.head import Ladders, begin, best_score, earnings_of, place_round, rung_bid
from fastbid_kernels.ladder.survey import survey
from fastbid_kernels.pool import ABSENT, pool_loop
from fastbid_kernels.simd.exp import quick_exp
from fastbid_kernels.simd.lanes import WIDTH, bits, largest, load, maximum, ramp, splat, store, total, where

TOLERANCE = 1e-10
# When an exponent might exceed this, the reference has fallen too far behind the leader.
_STEEPEST = 8.0


@subroutine
def enter_blocks(ladders: Ladders, ladder: int) -> None:
    """Fill a ladder's blocks, which are still all zero, from the scores in `experts`."""
    head, blocks, experts = ladders.heads[ladder], ladders.blocks[ladder], ladders.experts[ladder]
    for expert in range(ladders.size, len(experts)):
        experts[expert] = ABSENT
    for block in range(len(experts) >> ladders.block_bits):
        fold(blocks, experts, ladders.block_bits, block)
    head.on_blocks, head.top = 1, ABSENT


@inline
def _see_round(ladders: Ladders, value: float, price: float, hint: float, learning: bool) -> bool:
    for ladder in range(len(ladders.kinds)):
        place_round(ladders.heads[ladder], ladders.size, value, price, hint, learning)
    return True


@inline
def _cut_blocks(ladders: Ladders, head: Record) -> tuple[int, int, int]:
    """Return the blocks that hold `low` and `high`, and the number of blocks, which means "no block"."""
    beyond = len(ladders.experts[0]) >> ladders.block_bits
    low = head.low >> ladders.block_bits if head.low < ladders.size else beyond
    high = head.high >> ladders.block_bits if head.high < ladders.size else beyond
    return low, high, beyond


@inline
def _radius(blocks: Floats, at: int, rate: float, half: float) -> tuple[Any, Any, Any]:
    """Return the two arguments of a group's series, and a bound on its exponent."""
    a, b = rate - load(blocks, at + MOMENT_RATE), -rate * load(blocks, at + SLOPE)
    return a, b, abs(a) * load(blocks, at + SPREAD) - b * half


@inline
def _error(head: Record, radius: Any) -> Any:
    """Return 120 times the series' error, as a share of the block's weight."""
    squared = radius * radius
    return squared * squared * (radius + 5.0 * head.lever)


@subroutine
def _refresh_worst(ladders: Ladders, rate: float, mass: float) -> None:
    """Recompute moments until an eighth of the tolerated error is left. The total weight is `mass` or more."""
    half, active = half_width(ladders.block_bits), 0.0
    for head in ladders.heads:
        active += WIDTH * (head.end_active - head.first_active)
    allowed = 120 * TOLERANCE * mass / (8 * active)
    for ladder in range(len(ladders.kinds)):
        head, blocks, experts = ladders.heads[ladder], ladders.blocks[ladder], ladders.experts[ladder]
        for group in range(head.first_active, head.end_active):
            at = group * GROUP
            radius = _radius(blocks, at, rate, half)[2]
            stale = bits(~((_error(head, radius) * load(blocks, at + WEIGHT) <= allowed) & (radius <= 0.5)))
            for lane in range(WIDTH):
                if stale >> lane & 1:
                    block = group * WIDTH + lane
                    fold(blocks, experts, ladders.block_bits, block)
                    take_moments(blocks, experts, ladders.block_bits, block, rate, ladders.scratch)


@inline
def _reference(ladders: Ladders, rate: float, rival: float) -> float:
    reference = best_score(ladders, rival)
    for ladder in range(len(ladders.kinds)):
        head = ladders.heads[ladder]
        if (
            head.rounds >= head.next_survey
            or head.mass < head.least_mass
            or rate * (reference - head.skipped_ceiling) < head.depth
            or rate * (head.ceiling - reference) > _STEEPEST
        ):
            survey(ladders, ladder, rate, reference)
            reference = max(reference, head.top)
    return reference


@inline
def _sweep(ladders: Ladders, rate: float, rival: float) -> tuple[float, float, float, float]:
    """Return the round's sums. `_weigh` adds the earners of the blocks that the round cuts."""
    half = half_width(ladders.block_bits)
    while True:
        reference = _reference(ladders, rate, rival)
        mass = reward = win = error = widest = splat(0.0)
        for ladder in range(len(ladders.kinds)):
            head, blocks = ladders.heads[ladder], ladders.blocks[ladder]
            first, end = head.first_active * GROUP, head.end_active * GROUP
            zero = reference + head.shifted
            coming = quick_exp(rate * (load(blocks, first + LEVEL) - zero))
            for at in range(first, end, GROUP):
                # The next group's exp runs beside this group's series: each fills the other's waits.
                following = load(blocks, min(at + GROUP, end - GROUP) + LEVEL)
                scale, coming = coming, quick_exp(rate * (following - zero))
                a, b, radius = _radius(blocks, at, rate, half)
                inner, moment = series(blocks, at, a, b)
                store(blocks, at + WEIGHT, scale * inner)
                store(blocks, at + FIRST_MOMENT, scale * moment)
                mass += scale * inner
                error += scale * inner * _error(head, radius)
                widest = maximum(widest, radius)

            low, high, _ = _cut_blocks(ladders, head)
            _, _, gain, step = earnings_of(head, ladders.size)
            gain, block_step = gain - step * half, step * (1 << ladders.block_bits)
            first_winning = max(head.first_active, low >> 2)
            index = ramp(first_winning * WIDTH)
            for at in range(first_winning * GROUP, end, GROUP):
                weight = load(blocks, at + WEIGHT)
                earned = weight * (gain - block_step * index) - step * load(blocks, at + FIRST_MOMENT)
                win += where(index > low, weight, 0.0)
                reward += where((index > low) & (index < high), earned, 0.0)
                index += WIDTH
        # The leader has weight 1 at least, even where it is a column.
        sound, whole = largest(widest) <= 1.0, max(total(mass), 1.0)
        if not (sound and total(error) <= 120 * TOLERANCE * whole):
            _refresh_worst(ladders, rate, whole if sound else math.inf)
            continue
        heavy = True
        for ladder in range(len(ladders.kinds)):
            ladders.heads[ladder].mass = whole
            heavy &= whole >= ladders.heads[ladder].least_mass
        if heavy:
            return reference, total(mass), total(reward), total(win)


@inline
def _weigh(ladders: Ladders, rate: float, rival: float) -> tuple[float, float, float, float]:
    reference, mass, reward, win = _sweep(ladders, rate, rival)
    for ladder in range(len(ladders.kinds)):
        head, blocks, experts = ladders.heads[ladder], ladders.blocks[ladder], ladders.experts[ladder]
        low, high, _ = _cut_blocks(ladders, head)
        earnings, zero = earnings_of(head, ladders.size), reference + head.shifted
        for side in range(1 + (high != low)):
            block = high if side else low
            if _is_active(head, block):
                earned, won = weigh_earners(blocks, experts, ladders.block_bits, block, earnings, rate, zero)
                reward, win = reward + total(earned), win + (0.0 if side else total(won))
    return reference, mass, reward, win


@inline
def _reweigh(ladders: Ladders, rate: float, rival: float) -> tuple[float, float]:
    return _sweep(ladders, rate, rival)[:2]


@inline
def _is_active(head: Record, block: int) -> bool:
    return head.first_active * WIDTH <= block < head.end_active * WIDTH


@inline
def _learn(ladders: Ladders, rate: float, reference: float) -> None:
    block_bits, half, rung = ladders.block_bits, half_width(ladders.block_bits), 1.0 / ladders.size
    for ladder in range(len(ladders.kinds)):
        head, blocks, experts = ladders.heads[ladder], ladders.blocks[ladder], ladders.experts[ladder]
        low, high, beyond = _cut_blocks(ladders, head)
        step = head.span * rung
        gain, block_step = head.gain - step * half, step * (1 << block_bits)
        for side in range(1 + (high != low)):
            block = high if side else low
            if block < beyond:
                absorb(blocks, experts, block_bits, block, earnings_of(head, ladders.size))
                if _is_active(head, block):
                    take_moments(blocks, experts, block_bits, block, rate, ladders.scratch)

        if low + 1 < high:
            blocks[locate(low + 1) + PENDING_GAIN] += head.gain
            blocks[locate(low + 1) + PENDING_SLOPE] += step
            if high < beyond:
                blocks[locate(high) + PENDING_GAIN] -= head.gain
                blocks[locate(high) + PENDING_SLOPE] -= step

        first = max(head.first_active, low >> 2)
        index = ramp(first * WIDTH)
        for at in range(first * GROUP, head.end_active * GROUP, GROUP):
            earning = (index > low) & (index < high)
            earned = where(earning, gain - block_step * index, 0.0)
            store(blocks, at + LEVEL, load(blocks, at + LEVEL) + earned)
            store(blocks, at + SLOPE, load(blocks, at + SLOPE) + where(earning, step, 0.0))
            index += WIDTH
        head.shifted += reference
        leader = head.leader
        head.top = blocks[leader + LEVEL] - blocks[leader + SLOPE] * half - head.shifted
        best_reward = head.gain - step * head.low if head.low < head.high else 0.0
        head.ceiling += best_reward - reference
        head.skipped_ceiling += best_reward - reference
        head.lead += reference
        head.rounds += 1


@subroutine
def _pick(ladders: Ladders, rate: float, reference: float, target: float) -> float:
    chosen_ladder, chosen, rest = 0, 0, 0.0
    for ladder in range(len(ladders.kinds)):
        head = ladders.heads[ladder]
        for block in range(head.first_active * WIDTH, head.end_active * WIDTH):
            weight = ladders.blocks[ladder, locate(block) + WEIGHT]
            if weight > 0.0 and target >= 0.0:
                chosen_ladder, chosen, rest = ladder, block, target
            target -= weight
    blocks, experts = ladders.blocks[chosen_ladder], ladders.experts[chosen_ladder]
    zero = reference + ladders.heads[chosen_ladder].shifted
    expert = pick_expert(blocks, experts, ladders.block_bits, chosen, rate, zero, rest)
    return rung_bid(ladders.heads[chosen_ladder], ladders.size, expert)


play_blocks = pool_loop(
    begin=begin,
    see_round=_see_round,
    weigh=_weigh,
    pick=_pick,
    learn=_learn,
    reweigh=_reweigh,
)
