"""The best single bid."""

from collections.abc import Iterable

import numpy as np

from fastbid.oracles.base import Oracle, Solution
from fastbid.policies.base import Cost
from fastbid.rounds import Floats, Rounds, Setting


class ConstantSolution(Solution):
    def __init__(self, bid: Floats, reward: Floats) -> None:
        self.bid = bid
        self.reward = self.upper = reward

    def bids(self, rounds: Rounds) -> Floats:
        return np.minimum(self.bid[:, None], rounds.value)


class Constant(Oracle):
    """`max_b Σ (v − b)⁺·1[b ≥ m]`."""

    def cost(self, setting: Setting) -> Cost:
        return Cost(nanoseconds=50, memory=64 * (setting.T or 0))

    def solve(self, chunks: Iterable[Rounds]) -> ConstantSolution:
        values, prices = (
            np.hstack(each) for each in zip(*[(c.value.copy(), c.price.copy()) for c in chunks], strict=True)
        )
        bid, reward = np.zeros((2, len(values)))
        for trial, (v, m) in enumerate(zip(values, prices, strict=True)):
            v, m = v[m < v], m[m < v]
            place = np.r_[m, v]
            order = np.argsort(place, kind="stable")
            earned = np.cumsum(np.r_[v, -v][order]) - place[order] * np.cumsum(
                np.where(order < len(m), 1, -1)
            )
            if len(m):
                bid[trial], reward[trial] = place[order][earned.argmax()], earned.max()
        return ConstantSolution(bid, reward)
