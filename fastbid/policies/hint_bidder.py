from typing import Self

import numpy as np

from fastbid.description import Moment
from fastbid.policies.base import Cost, Learner, Policy, State, empty_outcome, moment_order
from fastbid.policies.experts import Experts, hint_experts
from fastbid.rounds import Floats, Rounds, Setting
from fastbid_kernels.auction import settle_bids
from fastbid_kernels.pool import BID, RATE, REWARD, WIN


class HintBidder(Policy):
    """Bids `hint + σ^(q/(q+1))` and learns nothing."""

    q: Moment | None = None

    def resolve(self, setting: Setting) -> Self:
        self._require_hints(setting, sigma=True)
        return self.model_copy(update={"q": moment_order(self.q, setting)})

    def cost(self, setting: Setting) -> Cost:
        return Cost(10, 0)

    def learner(self, setting: Setting, trials: int) -> Learner:
        return _OneExpert(*hint_experts(setting, moment_order(self.q, setting)))


class _OneExpert(Learner):
    def __init__(self, expert: Experts) -> None:
        self._expert = expert

    def advance(self, rounds: Rounds, draw: Floats | None = None) -> Floats:
        outcome = empty_outcome(rounds)
        outcome[BID], outcome[RATE] = self._expert(rounds)[..., 0], np.nan
        settle_bids(outcome[BID], rounds.value, rounds.price, outcome[REWARD], outcome[WIN])
        return outcome

    def bid(self, rounds: Rounds, draw: Floats) -> Floats:
        return self.advance(rounds)[BID]

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """There is nothing to take over."""
