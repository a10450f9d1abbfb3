"""StepHedge: exponential weights over every monotone step function, for prices that take few values."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from fastbid.description import Count, Moment, Number
from fastbid.errors import InputError
from fastbid.learners.experts import count_hint_experts, split_hint_experts
from fastbid.learners.pool import PoolLearner, require_rate_inputs
from fastbid.learners.rates import Rate, reads_sigma
from fastbid.learners.steps import StepFamily, table_bytes
from fastbid.model.cost import Cost
from fastbid.model.learner import Learner
from fastbid.model.policy import Policy, moment_order
from fastbid.rounds import Setting
from fastbid.usercode.loops import call_cost

MAX_CELLS = 2**24  # bins times bids
# The default of `max_support` is the instance's K within these bounds. Learning K prices takes time K²·bins.
USUAL_SUPPORT, LARGEST_DEFAULT_SUPPORT = 64, 1024


def _as_list(prices: Any) -> Any:
    return prices.tolist() if isinstance(prices, np.ndarray) else prices


def _positive_in_order(prices: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted(set(prices) - {0.0}))


Support = Annotated[
    tuple[Annotated[Number, Field(ge=0)], ...], BeforeValidator(_as_list), AfterValidator(_positive_in_order)
]


class StepHedge(Policy):
    """Exponential weights over all non-decreasing maps from value bins to bids, and the hint experts.

    With `w[i,k] = exp(η · reward so far of bid k in bin i)`, the sums `A[i,k] = w[i,k]·Σ_{j≤k} A[i−1,j]` and
    `B[i,k] = Σ_{j≥k} w[i+1,j]·B[i+1,j]` give `P(k | bin i) ∝ A[i,k]·B[i,k]`.

    `bins` defaults to the power of two at or above √T. The bids are 0 and `support`, in units of the scale.
    Without `support`, each new price joins after its round, with what it would have earned. `max_support`
    defaults to the instance's K, from 64 to 1,024. Past that many prices, (0, 1] is cut into equal intervals, as
    narrow as that many bids allow, and each interval that holds a price keeps one bid, at its highest price.

    A rate that is not a number is rounded down to a power of 2^(1/8).
    """

    support: Support | None = None
    bins: Count | None = None
    max_support: Count | None = None
    rate: Rate = "adaptive"
    hints: bool = True
    q: Moment | None = None

    revision = 2

    def full_revision(self) -> int:
        """Leave out the second revision where the support is given, as it changed only how one is learnt."""
        return self.revision if self.support is None else self.revision - 1

    def reads_hints(self) -> bool:
        return self.hints or reads_sigma(self.rate)

    def without_hints(self) -> Self | None:
        return self.replace(hints=False)

    def resolve(self, setting: Setting) -> Self:
        require_rate_inputs(self.rate, setting, type(self).__name__)
        bins = self.bins or 1 << ((int(self._horizon(setting, "bins")) - 1).bit_length() + 1) // 2
        told = min(setting.K or 0, LARGEST_DEFAULT_SUPPORT, MAX_CELLS // bins - 1)
        resolved = self.model_copy(update={"bins": bins, "q": moment_order(self.q, setting)})
        if self.support is None and self.max_support is None and told > USUAL_SUPPORT:
            resolved = resolved.model_copy(update={"max_support": told})
        if bins * (bids := resolved._most_prices() + 1) > MAX_CELLS:
            raise InputError(
                f"StepHedge would weigh {bids:,} bids in each of {bins:,} bins, over its "
                f"limit of {MAX_CELLS:,} in all: lower bins or {'support' if self.support else 'max_support'}"
            )
        return resolved

    def cost(self, setting: Setting) -> Cost:
        assert self.bins
        values, prices = (
            count or setting.T or math.inf for count in (setting.distinct_values, setting.distinct_prices)
        )
        bids = 1 + (min(prices, self._most_prices()) if self.support is None else len(self.support))
        experts = count_hint_experts(setting) if self.hints else 0
        # Only a band of the bids keeps any weight, and only visited bins are summed while they are few.
        sums = min(bids * values / 5, self.bins * (1 + bids / 40) + 3 * bids)
        # Each new price or rate rebuilds the lattice, which is what a short run spends its time on.
        changes = 20 + (bids if self.support is None else 0)
        rebuilds = 5 * bids * min(self.bins, values * bids) * changes / (setting.T or math.inf)
        calls = call_cost(self.rate) if callable(self.rate) else 0
        memory = table_bytes(
            self.bins, self._most_prices(), (setting.T or math.inf) if self.support is None else 0
        )
        return Cost(130 + sums + rebuilds + 10 * experts + calls, memory, 48 + 8 * experts)

    def learner(self, setting: Setting, trials: int) -> Learner:
        assert self.bins and self.q
        rounding = not isinstance(self.rate, float)
        base, offsets = split_hint_experts(setting, self.q) if self.hints else ([], np.empty(0))
        return PoolLearner(
            trials,
            StepFamily(self.bins, self.support, self._most_prices(), rounding, offsets),
            rate=self.rate,
            q=self.q,
            experts=base,
            expert_count=len(offsets),
        )

    def _most_prices(self) -> int:
        return (self.max_support or USUAL_SUPPORT) if self.support is None else len(self.support)
