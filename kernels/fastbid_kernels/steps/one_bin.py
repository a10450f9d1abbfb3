"""The adaptive rate while all values have been in one bin, with one round in each lane of a vector.

The functions that make the same bid there have the same score. So each bid is a single expert, weighted by the
number of those functions, and no lattice is needed. A *window* weighs WIDE rounds at once, at the first one's rate,
and keeps them up to the first change of the rate, the support or the bin. Its last lane only gives a sum of gaps.
"""

import math

from fastbid_kernels.auction import clip, value_bin
from fastbid_kernels.earnings import settle_lanes
from fastbid_kernels.jit import Floats, Record, inline, subroutine
from fastbid_kernels.outcome import BID, RATE, REWARD, WIN
from fastbid_kernels.pool import ABSENT, PoolRounds, pick_weighted
from fastbid_kernels.simd.exp import exp
from fastbid_kernels.simd.instructions import get, put
from fastbid_kernels.simd.lanes import Lanes, bits, maximum, store
from fastbid_kernels.simd.log import log
from fastbid_kernels.simd.scans import sum_up
from fastbid_kernels.simd.wide import WIDE, load, splat
from fastbid_kernels.steps.rate import count_experts, round_rate
from fastbid_kernels.steps.support import learn_price
from fastbid_kernels.steps.table import NEGLIGIBLE, StepTable, bank_gains

# An expert's row of `table.listed` has its score and its weight in each round of the window, and four numbers.
# It bids `OFFSET + HINTED · base`, and stands for `exp(LOG_COUNT)` experts.
_SCORES, _WEIGHTS = 0, WIDE
_SCORE, _LOG_COUNT, _OFFSET, _HINTED = range(2 * WIDE, 2 * WIDE + 4)
LISTED_ROW = 3 * WIDE


@inline
def _list_experts(table: StepTable, columns: Floats, number: int) -> None:
    """List the bids, and after them the hint experts."""
    listed, size, later = table.listed, table.head.size, len(table.scores) - 1 - number
    for i in range(size + table.hint_count):
        listed[i, _LOG_COUNT], listed[i, _HINTED] = 0.0, i >= size
        listed[i, _SCORE] = table.scores[number, i] - table.head.offset if i < size else columns[i - size]
        listed[i, _OFFSET] = table.support[i] if i < size else table.offsets[i - size]
    # Over g bins, C(g + d, d) paths rise by at most d columns.
    before = after = 0.0
    for d in range(1, size):
        before, after = before + math.log(1.0 + number / d), after + math.log(1.0 + later / d)
        listed[d, _LOG_COUNT] += before
        listed[size - 1 - d, _LOG_COUNT] += after


@inline
def _bid(listed: Floats, row: int, base: float | Lanes) -> float | Lanes:
    return get(listed, row + _OFFSET) + get(listed, row + _HINTED) * base


@inline
def _weigh_window(
    listed: Floats, experts: int, rate: float, base: Lanes, value: Lanes, price: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return each round's highest exponent, and its sums of weight, weight·reward and weight·win."""
    top = splat(ABSENT)
    for row in range(0, experts * LISTED_ROW, LISTED_ROW):
        earned = settle_lanes(_bid(listed, row, base), value, price)[0]
        scores = sum_up(earned) - earned + get(listed, row + _SCORE)
        store(listed, row + _SCORES, scores)
        top = maximum(top, rate * scores + get(listed, row + _LOG_COUNT))
    mass = reward = win = splat(0.0)
    for row in range(0, experts * LISTED_ROW, LISTED_ROW):
        exponent, weight = (
            rate * load(listed, row + _SCORES) + get(listed, row + _LOG_COUNT) - top,
            splat(0.0),
        )
        if bits(exponent > -NEGLIGIBLE):
            weight = exp(exponent)
            earned, won = settle_lanes(_bid(listed, row, base), value, price)
            mass, reward, win = mass + weight, reward + weight * earned, win + weight * won
        store(listed, row + _WEIGHTS, weight)
    return top, mass, reward, win


@subroutine
def play_one_bin(
    table: StepTable, state: Record, columns: Floats, chunk: PoolRounds, at: int, end: int, number: int
) -> int:
    """Play whole windows from round `at` on, until a price joins or the bin changes. Return the next round."""
    head, listed, lanes, plane = table.head, table.listed, table.scratch, chunk.value.size
    bins, experts, hinted = len(table.scores), head.size + table.hint_count, table.hint_count > 0
    bank_gains(table)
    count_experts(head, bins, table.hint_count)
    _list_experts(table, columns, number)
    going = True
    while going and at + WIDE <= end:
        rate = round_rate(head, head.log_count / (1.0 + state.rate_sum), table.rounding)
        base = load(chunk.experts, at) if hinted else splat(0.0)
        top, mass, reward, win = _weigh_window(
            listed, experts, rate, base, load(chunk.value, at), load(chunk.price, at)
        )
        share, per_rate = 1.0 / mass, 1.0 / rate
        reward *= share
        store(chunk.outcome, REWARD * plane + at, reward)
        store(chunk.outcome, WIN * plane + at, win * share)
        store(chunk.outcome, RATE * plane + at, splat(rate))
        # The gaps between two rounds add up to the difference of their first numbers here.
        store(lanes, 0, (top + log(mass)) * per_rate - (sum_up(reward) - reward))
        store(lanes, WIDE, top * per_rate)
        store(lanes, 2 * WIDE, mass)

        kept, limit = 0, get(lanes, 0) + (head.log_count / head.rate_from - 1.0 - state.rate_sum)
        while going and kept < WIDE - 1 and (kept == 0 or get(lanes, kept) <= limit):
            value = get(chunk.value, at)
            if value_bin(value, bins) != number:
                going = False
                break
            if chunk.draw.size and get(chunk.draw, at) >= 0.0:
                target = get(chunk.draw, at) * get(lanes, 2 * WIDE + kept)
                row = pick_weighted(listed, _WEIGHTS + kept, LISTED_ROW, experts, target) * LISTED_ROW
                bid = _bid(listed, row, get(chunk.experts, at) if hinted else 0.0)
                put(chunk.outcome, BID * plane + at, clip(bid, value))
            if head.learning:
                learn_price(table, number, value, get(chunk.price, at))
            at, kept, going = at + 1, kept + 1, not head.joining

        state.rate_sum += get(lanes, kept) - get(lanes, 0)
        reference = get(lanes, WIDE + kept)
        head.offset += reference
        for row in range(0, experts * LISTED_ROW, LISTED_ROW):
            put(listed, row + _SCORE, get(listed, row + _SCORES + kept) - reference)

    for i in range(experts):
        if i < head.size:
            table.scores[number, i] = listed[i, _SCORE] + head.offset
        else:
            columns[i - head.size] = listed[i, _SCORE]
    head.built = head.steady = False
    return at
