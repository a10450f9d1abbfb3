"""The two-price instance: its rounds, its Bayes bidder, and that bidder's expected mistakes."""

from typing import Any, NamedTuple

import numpy as np

from fastbid_kernels.auction import settle
from fastbid_kernels.jit import Floats, Integers, allocating_kernel, kernel


class Blocks(NamedTuple):
    """One entry for each block."""

    value: Floats
    low: Floats  # the low price; the high one is `epsilon` more
    likely: Floats  # the chance of the high price where it is the better bid
    unlikely: Floats  # and where it is not
    threshold: Floats  # the Bayes bidder bids high once more than this share of prices was high
    stake: Floats  # what the wrong bid costs in expectation
    rounds: Integers
    epsilon: float


@allocating_kernel
def draw_rounds(
    blocks: Blocks, raised: Any, highs: Floats, start: int, value: Floats, price: Floats, hint: Floats
) -> tuple[Floats, Floats]:
    """Turn the uniform numbers in `price` into rounds. Returns the rewards of the best and the Bayes bidder.

    `raised` says where the high bid is the better, and `highs` counts high prices: both (trials, blocks).
    """
    trials, count = raised.shape
    best, bayes = np.zeros(trials), np.zeros(trials)
    for trial in range(trials):
        seen, j = divmod(start, count)
        best_sum = bayes_sum = 0.0
        for t in range(price.shape[1]):
            v, low, up = blocks.value[j], blocks.low[j], raised[trial, j]
            high = price[trial, t] < (blocks.likely[j] if up else blocks.unlikely[j])
            m = low + blocks.epsilon * high
            believed = highs[trial, j] > seen * blocks.threshold[j]
            best_sum += settle(low + blocks.epsilon * up, v, m)[0]
            bayes_sum += settle(low + blocks.epsilon * believed, v, m)[0]
            highs[trial, j] += high
            value[trial, t], price[trial, t], hint[trial, t] = v, m, low
            j += 1
            if j == count:
                seen, j = seen + 1, 0
        best[trial], bayes[trial] = best_sum, bayes_sum
    return best, bayes


@kernel
def bayes_mistakes(blocks: Blocks, j: int) -> float:
    """`Σ_t ½ Σ_k min(Bin(k; t, p⁺), Bin(k; t, p⁻))`, exactly, in O(1) a round.

    The smaller term is the one of p⁺ up to the Bayes bidder's threshold `k`, and that of p⁻ above it. Both
    tails, and both terms at `k`, follow from those of the round before.
    """
    plus, minus = blocks.likely[j], blocks.unlikely[j]
    k, at_plus, at_minus, below_plus, above_minus = 0, 1.0, 1.0, 1.0, 0.0
    mistakes = 0.0
    for t in range(1, blocks.rounds[j] + 1):
        mistakes += 0.5 * (below_plus + above_minus)
        if below_plus + above_minus < 1e-13:
            break
        below_plus -= plus * at_plus
        above_minus += minus * at_minus
        growth = t / (t - k)
        at_plus *= (1.0 - plus) * growth
        at_minus *= (1.0 - minus) * growth
        if k + 1 <= t * blocks.threshold[j]:
            ways = (t - k) / (k + 1)
            at_plus *= ways * plus / (1.0 - plus)
            at_minus *= ways * minus / (1.0 - minus)
            k, below_plus, above_minus = k + 1, below_plus + at_plus, above_minus - at_minus
    return mistakes
