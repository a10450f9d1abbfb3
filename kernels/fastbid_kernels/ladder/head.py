"""What both methods share: the ladders of one trial, and how a round falls on each."""

from typing import NamedTuple

import numpy as np

from fastbid_kernels.auction import winning_rung, wins
from fastbid_kernels.jit import Floats, inline

# Kinds of ladder: expert i bids i/N, hint + i/N, or value·i/N.
GRID, ABOVE_HINT, SHADED = range(3)

# A ladder's head. Experts from LOW up win, and those below HIGH earn GAIN − SPAN·i/N.
KIND, LOW, HIGH, BASE, SPAN, GAIN = range(6)
TOP = 6  # a score that some expert of the ladder reaches
CUTS = 7  # the number of pieces, or 0 once the trial uses blocks
HEAD = 21  # `blocks` names the rest

# Weights below e^−CUTOFF / N of the leader's add up to less than 1e-10 of the total, and are skipped.
CUTOFF = 23.1

# A round on a ladder: `low`, `high`, `gain` and `step`. Expert i, from low to below high, earns gain − step·i.
Earnings = tuple[float, float, float, float]


class Ladders(NamedTuple):
    """The ladders of one trial; of all trials when each array has one more axis in front."""

    heads: Floats  # (ladders, HEAD)
    pieces: Floats  # (ladders, PIECE_FIELDS · capacity)
    blocks: Floats  # (ladders, groups · GROUP), or empty while no trial needs it
    experts: Floats  # (ladders, N rounded up to whole groups), or empty likewise
    scratch: Floats  # (experts in a block,), shared by all trials
    kinds: tuple[int, ...]  # its length is compiled in, which takes a loop out of every step
    size: int  # N
    block_bits: int  # a block has 2^block_bits experts
    log_count: float  # ln max(n, 2), the pool's columns included


@inline
def place_round(head: Floats, size: int, value: float, price: float, hint: float, learning: bool) -> None:
    base = hint if head[KIND] == ABOVE_HINT else 0.0
    span = value if head[KIND] == SHADED else 1.0
    gain, low, high = value - base, float(size), float(size)
    if learning and wins(value, price):
        low = winning_rung(price, base, span, size)
        if gain <= 0.0:
            high = low
        elif gain < span:
            # Bids at the value earn 0 on either side of this cut, so its rounding does not matter.
            high = max(low, np.ceil(gain * size / span))
    head[LOW], head[HIGH], head[BASE], head[SPAN], head[GAIN] = low, high, base, span, gain


@inline
def earnings_of(head: Floats, size: int) -> Earnings:
    return head[LOW], head[HIGH], head[GAIN], head[SPAN] * (1.0 / size)


@inline
def rung_bid(head: Floats, size: int, expert: float) -> float:
    return head[BASE] + head[SPAN] * (expert / size)


@inline
def best_score(ladders: Ladders, rival: float) -> float:
    for ladder in range(len(ladders.kinds)):
        rival = max(rival, ladders.heads[ladder, TOP])
    return rival


@inline
def begin(ladders: Ladders, columns: int) -> float:
    return ladders.log_count
