"""Auto: the policy to recommend."""

import dataclasses

import numpy as np

from fastbid.policies.base import Cost, Learner, Policy, State
from fastbid.policies.combination import Combination
from fastbid.policies.empirical import Empirical
from fastbid.policies.hedge import Hedge
from fastbid.policies.linear_shading import LinearShading
from fastbid.policies.parts import joint_state, restore_parts
from fastbid.policies.point_hedge import PointHedge
from fastbid.policies.sew import SEW
from fastbid.policies.step_hedge import StepHedge
from fastbid.rounds import Floats, Rounds, Setting
from fastbid_kernels.auction import settle_bids
from fastbid_kernels.outsized import HEADROOM, OCTAVES, hide_outsized
from fastbid_kernels.pool import BID, REWARD, WIN

# Members are sized for at most this many rounds, which bounds the cost of a round.
LONGEST = 2**20
# Stands for the 1 in the adaptive rate, which would stall learning where rewards are far below the scale.
FIRST_GAP = 2.0**-10
# At a constant value, ratios do as well as prices; they must do better before they are trusted.
MARGIN = 1.1
_BY_RATIO = Empirical(depth=0, max_support=32)


class Auto(Policy):
    """An adaptive combination of the paper's policies and the baselines, with nothing to tune.

    Members: `Empirical` at several depths of context, `StepHedge`, `SEW`, `Hedge` and `LinearShading`; with
    hints also `PointHedge` and each hint expert. Member `i` is followed with probability
    `∝ exp(η_t · its reward so far)`, where `η_t = ln n / (2^−10 + Σ_{s<t} δ_s)` is the adaptive rate.
    Their sizes are capped, so the cost of a round does not grow with T.

    One huge value would outweigh everything that exponential weights have learnt. So a value is *outsized*
    if at most 1% of the earlier ones came within three octaves of it, and the members then see the value 0.
    Such a round goes to `Empirical`, which learns from prices alone. It goes to `Empirical` on the ratios
    price/value instead if that has earned a tenth more on ordinary rounds and the value is at most 8 scales.

    `hints=False` hides hints and context from all members.
    """

    hints: bool = True

    def _parts(self, setting: Setting) -> tuple[Policy, Policy, Setting]:
        """The combination, the bidder for outsized values, and what they are told."""
        T = min(setting.T or LONGEST, LONGEST)
        setting = dataclasses.replace(setting, T=T)
        if not self.hints:
            setting = dataclasses.replace(setting, hint=None, context_columns=0)
        columns = setting.context_columns
        members: list[Policy] = [
            *(Empirical(depth=depth) for depth in sorted({*range(min(columns, 3)), columns})),
            StepHedge() if T <= 64**2 else StepHedge(bins=64),
            SEW(),
            Hedge(grid=min(T, 2**12), rate="adaptive"),
            LinearShading(grid=min(T, 2**10)),
        ]
        if setting.hint:
            members.append(PointHedge(grid=min(T, 2**14)))
        combination = Combination(members=tuple(members), hints=setting.hint is not None)
        return combination.resolve(setting), Empirical().resolve(setting), setting

    def cost(self, setting: Setting) -> Cost:
        combination, by_price, setting = self._parts(setting)
        return Cost(
            *np.sum([part.cost(setting) for part in (combination, by_price, _BY_RATIO)], axis=0).tolist()
        )

    def learner(self, setting: Setting, trials: int) -> Learner:
        combination, by_price, setting = self._parts(setting)
        pool = combination.learner(setting, trials)
        pool.restore(pool.state() | {"rate_sum": np.full(trials, FIRST_GAP - 1)})
        others = (part.learner(setting, trials) for part in (by_price, _BY_RATIO))
        return _AutoLearner(pool, *others, trials=trials, hints=self.hints)


def _as_ratios(rounds: Rounds) -> Rounds:
    never_won = np.full_like(rounds.price, np.inf)
    ratio = np.divide(rounds.price, rounds.value, out=never_won, where=rounds.price < rounds.value)
    return Rounds(np.ones_like(ratio), ratio)


def _choose(
    rounds: Rounds, ordinary: Rounds, ratio_lead: Floats, usual: Floats, by_ratio: Floats, by_price: Floats
) -> Floats:
    in_proportion = (ratio_lead > 0) & (rounds.value <= 2**HEADROOM)
    return np.where(ordinary.value == rounds.value, usual, np.where(in_proportion, by_ratio, by_price))


class _AutoLearner(Learner):
    def __init__(
        self, combination: Learner, by_price: Learner, by_ratio: Learner, *, trials: int, hints: bool
    ) -> None:
        self._combination, self._by_price, self._by_ratio = combination, by_price, by_ratio
        self._hints = hints
        self._octaves = np.zeros((trials, OCTAVES + 1), np.int64)
        self._ratio_lead = np.zeros((trials, 1))

    def _ordinary(self, rounds: Rounds, learning: bool) -> tuple[Rounds, bool]:
        """The rounds as members see them, and whether any value is outsized."""
        value = np.empty_like(rounds.value)
        found = hide_outsized(self._octaves, rounds.value, value, learning)
        return Rounds(value, *(rounds[1:] if self._hints else rounds[1:2])), found

    def advance(self, rounds: Rounds, draw: Floats | None = None) -> Floats:
        ordinary, found = self._ordinary(rounds, learning=True)
        outcome = self._combination.advance(ordinary, draw)
        by_price, by_ratio = self._by_price.advance(rounds), self._by_ratio.advance(_as_ratios(rounds))
        by_ratio[BID] *= rounds.value
        settle_bids(by_ratio[BID], rounds.value, rounds.price, by_ratio[REWARD], by_ratio[WIN])
        gains = (by_ratio[REWARD] - MARGIN * by_price[REWARD]) * (ordinary.value > 0)
        lead = np.concatenate([self._ratio_lead, gains], axis=1).cumsum(axis=1)
        self._ratio_lead = lead[:, -1:].copy()
        return _choose(rounds, ordinary, lead[:, :-1], outcome, by_ratio, by_price) if found else outcome

    def bid(self, rounds: Rounds, draw: Floats) -> Floats:
        ordinary, found = self._ordinary(rounds, learning=False)
        bids = self._combination.bid(ordinary, draw)
        if not found:
            return bids
        by_ratio = self._by_ratio.bid(_as_ratios(rounds), draw) * rounds.value
        return _choose(rounds, ordinary, self._ratio_lead, bids, by_ratio, self._by_price.bid(rounds, draw))

    def _parts(self) -> dict[str, Learner]:
        return {"combination": self._combination, "by_price": self._by_price, "by_ratio": self._by_ratio}

    def state(self) -> State:
        own = {"values_by_octave": self._octaves.copy(), "ratio_lead": self._ratio_lead.copy()}
        return own | joint_state(self._parts())

    def restore(self, state: State) -> None:
        self._octaves[:], self._ratio_lead[:] = state["values_by_octave"], state["ratio_lead"]
        restore_parts(self._parts(), state)
