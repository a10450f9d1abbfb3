"""FixedShare: exponential weights that can follow a best bid which changes."""

import dataclasses
import math
from typing import Annotated, Self

from pydantic import Field

from fastbid.description import Count, Moment, Number, Whole
from fastbid.errors import InputError
from fastbid.learners.experts import count_hint_experts, hint_experts, split_hint_experts
from fastbid.learners.fixed_share import FixedShareLearner, layout
from fastbid.learners.ladder import LadderFamily
from fastbid.learners.pool import PoolLearner
from fastbid.learners.rates import MAX_RATE, MIN_RATE
from fastbid.model.cost import Cost
from fastbid.model.learner import Learner
from fastbid.model.policy import Policy, moment_order
from fastbid.rounds import MAX_ROUNDS, Setting
from fastbid_kernels.ladder.head import GRID

# With a smaller share, the least weights would leave the range of float64.
_LEAST_SHARE = 1e-100


class FixedShare(Policy):
    """Exponential weights over the bids `i/grid` and the hint experts, mixed with the uniform distribution.

    After each round, `p ← (1 − share)·p·e^(ηr)/Σ p·e^(ηr) + share/n`, which is Herbster and Warmuth's idea. No expert
    falls far behind, so it competes with the oracle `piecewise`, whose bid changes a few times.

    Args:
        grid: the number of bids. Default: T.
        rate: `η`. Default: `√(8(switches + 1)·ln(nT)/T)`.
        share: from 0 up to, but not including, 1. Default: `switches/T`.
        switches: how often the best bid may change. It only sets the two defaults. Default: 1.
        hints: False leaves out the hint experts.
        q: the moment of interval hints. Default: the instance's, or 2.
    """

    grid: Annotated[Count, Field(le=MAX_ROUNDS)] | None = None
    rate: Annotated[Number, Field(ge=MIN_RATE, le=MAX_RATE)] | None = None
    share: Annotated[Number, Field(ge=0, lt=1)] | None = None
    switches: Annotated[Whole, Field(ge=0, le=MAX_ROUNDS)] = 1
    hints: bool = True
    q: Moment | None = None

    def reads_hints(self) -> bool:
        return self.hints

    def without_hints(self) -> Self | None:
        return self.replace(hints=False)

    def resolve(self, setting: Setting) -> Self:
        grid, rate, share = self.grid or self._horizon(setting, "grid"), self.rate, self.share
        if rate is None:
            T = self._horizon(setting, "rate")
            rate = math.sqrt(
                8 * (self.switches + 1) * math.log(max((grid + self._hinted(setting)) * T, 2)) / T
            )
        if share is None:
            T = self._horizon(setting, "share")
            # T rounds have room for only T − 1 switches.
            share = min(self.switches, T - 1) / T
        if 0 < share < _LEAST_SHARE:
            raise InputError(
                f"FixedShare: share = {share:g} is too small: give 0, or at least {_LEAST_SHARE:g}"
            )
        return self.model_copy(
            update={"grid": grid, "rate": rate, "share": share, "q": moment_order(self.q, setting)}
        )

    def _hinted(self, setting: Setting) -> int:
        """Return the number of hint experts."""
        return count_hint_experts(setting) if self.hints else 0

    def cost(self, setting: Setting) -> Cost:
        assert self.grid and self.rate
        hinted = self._hinted(setting)
        return Cost(20 + layout(self.grid, self.rate)[1] + hinted, 48 * self.grid + 4096, 40)

    def learner(self, setting: Setting, trials: int) -> Learner:
        assert self.grid and self.rate and self.q
        setting = setting if self.hints else dataclasses.replace(setting, hint=None)
        if not self.share:
            # Without sharing, weights fall out of float64's range, and only Hedge's scores can bring them back.
            experts, count = hint_experts(setting, self.q), count_hint_experts(setting)
            family = LadderFamily((GRID,), self.grid)
            return PoolLearner(trials, family, rate=self.rate, q=self.q, experts=experts, expert_count=count)
        lowest, offsets = split_hint_experts(setting, self.q)
        return FixedShareLearner(
            trials, grid=self.grid, rate=self.rate, share=self.share, lowest=lowest, offsets=offsets
        )
