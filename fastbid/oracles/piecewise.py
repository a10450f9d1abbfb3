"""The best bid that may change a few times."""

import math
from collections.abc import Iterable
from typing import Annotated

import numpy as np
from pydantic import Field

from fastbid.description import Whole
from fastbid.model.cost import Cost
from fastbid.model.oracle import Oracle, Solution
from fastbid.oracles.stretches import Stretches, best_stretches, held_through, passes_needed
from fastbid.rounds import Floats, Rounds, Setting

MOST_EXACT_PRICES = 2**22


class PiecewiseSolution(Solution):
    def __init__(self, stretches: list[Stretches], upper: Floats) -> None:
        self.stretches = stretches  # of each trial
        self.reward, self.upper = np.array([trial.reward for trial in stretches]), upper

    def bids(self, rounds: Rounds, start: int = 0) -> Floats:
        span = start, start + rounds.value.shape[1]
        held = [bids.repeat(np.diff(ends.clip(*span), prepend=start)) for ends, bids, _ in self.stretches]
        return np.minimum(held, rounds.value)


class Piecewise(Oracle):
    """The best bids `min(b_t, v)` in which `b_t` changes at most `switches` times.

    With no switch it is `constant`. It is exact for up to 2^22 distinct prices in a trial. Past that, prices are
    rounded down to that many to find the switches and an upper bound.
    """

    switches: Annotated[Whole, Field(ge=0, le=10**4)]

    bids_by_value = False

    def cost(self, setting: Setting) -> Cost:
        T = setting.T or 1
        prices, passes = min(setting.distinct_prices or T, T, MOST_EXACT_PRICES), passes_needed(self.switches)
        return Cost(50 + passes * (15 + 1.5 * math.cbrt(prices)), T * (130 + 8 * min(self.switches, T)), 40)

    def solve(self, chunks: Iterable[Rounds]) -> PiecewiseSolution:
        values, prices = map(np.hstack, zip(*((chunk.value, chunk.price) for chunk in chunks), strict=True))
        stretches, uppers = zip(*map(self._solve_trial, values, prices), strict=True)
        return PiecewiseSolution(list(stretches), np.array(uppers))

    def _solve_trial(self, value: Floats, price: Floats) -> tuple[Stretches, float]:
        """Return the best stretches that were found, and an upper bound on the reward of any."""
        switches = min(self.switches, len(price) - 1)
        if not switches:
            best = held_through(np.array([len(price)]), value, price)
            return best, best.reward
        bids = np.unique(np.append(price[price < value], 0.0))
        if len(bids) <= MOST_EXACT_PRICES + 1:
            best = best_stretches(value, price, bids, switches)
            return best, best.reward
        bids = _spread_out(bids)
        lowered = np.where(price < value, bids[bids.searchsorted(price, "right") - 1], price)
        bound = best_stretches(value, lowered, bids, switches)
        found = held_through(bound.ends, value, price)
        return found, max(bound.reward, found.reward)


def _spread_out(bids: Floats) -> Floats:
    """Choose bids that are evenly spaced in rank and in amount, so that no price is rounded down far."""
    half = MOST_EXACT_PRICES // 2
    by_amount = bids.searchsorted(np.linspace(0, bids[-1], half))
    return bids[np.union1d(by_amount, np.arange(half) * len(bids) // half)]
