"""The oracle that knows every price."""

from collections.abc import Iterable

import numpy as np

from fastbid.oracles.base import Oracle, Solution
from fastbid.policies.base import Cost
from fastbid.rounds import Floats, Rounds, Setting


class OmniscientSolution(Solution):
    def __init__(self, reward: Floats) -> None:
        self.reward = self.upper = reward

    def bids(self, rounds: Rounds) -> Floats:
        return np.where(rounds.price <= rounds.value, rounds.price, 0.0)


class Omniscient(Oracle):
    """Bids `m` whenever `m ≤ v`, and earns `Σ (v − m)⁺`: the ceiling for any policy."""

    def cost(self, setting: Setting) -> Cost:
        return Cost(nanoseconds=3, memory=8, memory_per_round=16)

    def solve(self, chunks: Iterable[Rounds]) -> OmniscientSolution:
        return OmniscientSolution(
            np.sum([np.maximum(c.value - c.price, 0).sum(axis=1) for c in chunks], axis=0)
        )
