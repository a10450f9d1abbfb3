"""A ladder in closed form: O(distinct cuts) a round, at any N and any rate.

Between two cuts that the rounds have made so far, all experts have won the same rounds, so the score falls
by `slope/N` from each to the next and the weights are a geometric series.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fastbid_kernels.jit import Floats, Record, Records, inline, kernel, subroutine
from fastbid_kernels.ladder.head import CUTOFF, Ladders, begin, best_score, place_round, rung_bid
from fastbid_kernels.pool import ABSENT, pool_loop
from fastbid_kernels.simd.exp import geometric_start, geometric_terms, quick_exp
from fastbid_kernels.simd.instructions import put
from fastbid_kernels.simd.lanes import WIDTH, Lanes, bits, largest, load, maximum, splat, store, total, where

# Rows of a ladder's pieces, in order of their first expert: that expert, its score, the sum of the spans of the
# rounds won, and the last weight. Spare places start at N with an ABSENT score, and the last WIDTH stay spare.
START, SCORE, SLOPE, WEIGHT = range(4)
PIECE_ROWS = 4
# Where a piece's weights differ by less than this, its closed-form mean cancels and a series is better.
_FLAT = 1e-3
# Where they fall by more than e to this power, the series may as well go on for ever, which saves an `exp`.
ENDLESS = 32.0
# Up to this decay, five terms of the expansion of `1/(1 − e^−decay)` are within 2e-11 of it, which saves another.
_GENTLE = 0.25


@subroutine
def split(head: Record, pieces: Floats, size: int, cut: int) -> bool:
    """Make a piece start at `cut`. Return False if there is no room for it."""
    count, holder = head.piece_count, 0
    while holder < count and pieces[START, holder + 1] <= cut:
        holder += 1
    if pieces[START, holder] == cut:
        return True
    if count + WIDTH >= pieces.shape[1]:
        return False
    for i in range(count, holder, -1):
        for row in (START, SCORE, SLOPE):
            pieces[row, i] = pieces[row, i - 1]
    pieces[START, holder + 1] = cut
    pieces[SCORE, holder + 1] -= pieces[SLOPE, holder] * ((cut - pieces[START, holder]) / size)
    head.piece_count += 1
    return True


@inline
def _see_round(ladders: Ladders, value: float, price: float, hint: float, learning: bool) -> bool:
    for ladder in range(len(ladders.kinds)):
        head, pieces = ladders.heads[ladder], ladders.pieces[ladder]
        place_round(head, ladders.size, value, price, hint, learning)
        low, high = head.low, head.high
        has_low, has_high = int(low == ladders.size), int(high == ladders.size)
        for at in range(0, head.piece_count, WIDTH):
            has_low |= bits(load(pieces, at) == low)
            has_high |= bits(load(pieces, at) == high)
        if not (has_low and has_high) and not (
            split(head, pieces, ladders.size, low) and split(head, pieces, ladders.size, high)
        ):
            return False
    return True


@inline
def endless_series(exponent: Lanes, decay: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Return `e^exponent`, `Σ e^(−decay·j)` and `Σ j·e^(−decay·j)` over all `j ≥ 0`."""
    if bits(decay > _GENTLE):
        first, one_step = geometric_start(exponent, -decay)
        series = -1.0 / one_step
    else:
        first, squared = quick_exp(exponent), decay * decay
        series = 1.0 / decay + (0.5 + decay * (1 / 12 + squared * (squared * (1 / 30240) - 1 / 720)))
    return first, series, series * (series - 1.0)


@inline
def finite_series(exponent: Lanes, decay: Lanes, length: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Return the same over `j = 0…length − 1`."""
    first, one_step, whole = geometric_terms(exponent, -decay, -decay * length)
    inverse = 1.0 / one_step
    series = whole * inverse
    flat = series * (length - 1.0) * (0.5 - decay * (length + 1.0) * (1 / 12))
    steep = (length * (1.0 + whole) - series * (1.0 + one_step)) * inverse
    return first, series, where(decay * length < _FLAT, flat, steep)


@inline
def _geometric(exponent: Lanes, decay: Lanes, length: Lanes, alive: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    short = decay * length < ENDLESS
    if bits(alive & short & (length > 1.0)):
        return finite_series(exponent, decay, length)
    first, series, moment = endless_series(exponent, decay)
    return where(alive, first, 0.0), where(short, length, series), where(short, 0.0, moment)


@inline
def _weigh(ladders: Ladders, rate: float, rival: float) -> tuple[float, float, float, float]:
    reference = best_score(ladders, rival)
    rung = 1.0 / ladders.size
    mass = reward = win = splat(0.0)
    for ladder in range(len(ladders.kinds)):
        head, pieces = ladders.heads[ladder], ladders.pieces[ladder]
        step = head.span * rung
        for at in range(0, head.piece_count, WIDTH):
            exponent = rate * (load(pieces, (SCORE, at)) - reference)
            alive = exponent > -CUTOFF - ladders.log_count
            if not bits(alive):
                store(pieces, (WEIGHT, at), splat(0.0))
                continue
            start = load(pieces, at)
            length = load(pieces, at + 1) - start
            decay = maximum(rate * (rung * load(pieces, (SLOPE, at))), 1e-100)
            first, series, moment = _geometric(exponent, decay, length, alive)
            weight = first * series
            store(pieces, (WEIGHT, at), weight)
            winning = start >= head.low
            mass += weight
            win += where(winning, weight, 0.0)
            earned = weight * (head.gain - step * start) - first * moment * step
            reward += where(winning & (start < head.high), earned, 0.0)
    return reference, total(mass), total(reward), total(win)


@inline
def _reweigh(ladders: Ladders, rate: float, rival: float) -> tuple[float, float]:
    return _weigh(ladders, rate, rival)[:2]


@inline
def _learn(ladders: Ladders, rate: float, reference: float) -> None:
    for ladder in range(len(ladders.kinds)):
        head, pieces = ladders.heads[ladder], ladders.pieces[ladder]
        step, top = head.span * (1.0 / ladders.size), splat(ABSENT)
        for at in range(0, head.piece_count, WIDTH):
            start = load(pieces, at)
            earning = (start >= head.low) & (start < head.high)
            score = load(pieces, (SCORE, at)) + where(earning, head.gain - step * start, 0.0) - reference
            store(pieces, (SCORE, at), score)
            store(pieces, (SLOPE, at), load(pieces, (SLOPE, at)) + where(earning, head.span, 0.0))
            top = maximum(top, score)
        head.top = largest(top)


@inline
def expert_in_piece(pieces: Floats, piece: int, decay: float, share: float) -> int:
    """Return the expert at which the running sum of weights passes this share of the piece's weight."""
    length, decay = pieces[START, piece + 1] - pieces[START, piece], max(decay, 1e-100)
    offset = min(-math.log1p(share * math.expm1(-decay * length)) / decay, length - 1.0)
    return int(pieces[START, piece]) + int(offset)


@subroutine
def _pick(ladders: Ladders, rate: float, reference: float, target: float) -> float:
    chosen_ladder, chosen, share = 0, 0, 0.0
    for ladder in range(len(ladders.kinds)):
        for piece in range(ladders.heads[ladder].piece_count):
            weight = ladders.pieces[ladder, WEIGHT, piece]
            if weight > 0.0 and target >= 0.0:
                chosen_ladder, chosen, share = ladder, piece, min(target / weight, 1.0)
            target -= weight
    pieces, size = ladders.pieces[chosen_ladder], ladders.size
    expert = expert_in_piece(pieces, chosen, rate * pieces[SLOPE, chosen] / size, share)
    return rung_bid(ladders.heads[chosen_ladder], size, expert)


@kernel
def leave_closed_form(
    heads: Records, pieces: Floats, size: int, experts: Floats, leaving: NDArray[np.bool_]
) -> None:
    """Write out every expert's score, in the trials that are `leaving`."""
    for trial in range(len(heads)):
        for ladder in range(heads.shape[1] if leaving[trial] else 0):
            own = pieces[trial, ladder]
            for piece in range(heads[trial, ladder].piece_count):
                start, score, fall = int(own[START, piece]), own[SCORE, piece], own[SLOPE, piece] / size
                for i in range(int(own[START, piece + 1]) - start):
                    put(experts[trial, ladder], start + i, score - fall * i)
            heads[trial, ladder].piece_count = 0


play_pieces = pool_loop(
    begin=begin,
    see_round=_see_round,
    weigh=_weigh,
    pick=_pick,
    learn=_learn,
    reweigh=_reweigh,
)
