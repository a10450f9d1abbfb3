"""Auto: the policy to recommend."""

import dataclasses

import numpy as np

from fastbid.policies.base import Cost, Learner, Policy, State
from fastbid.policies.combination import Combination
from fastbid.policies.empirical import Empirical
from fastbid.policies.hedge import Hedge
from fastbid.policies.linear_shading import LinearShading
from fastbid.policies.point_hedge import PointHedge
from fastbid.policies.sew import SEW
from fastbid.policies.step_hedge import StepHedge
from fastbid.rounds import Floats, Rounds, Setting
from fastbid_kernels.outsized import OCTAVES, split_values

# Members are sized for at most this many rounds, which bounds the cost of a round.
LONGEST = 2**20
# Stands for the 1 in the adaptive rate, which would stall learning where rewards are far below the scale.
FIRST_GAP = 2.0**-10


class Auto(Policy):
    """An adaptive combination of the paper's policies and the baselines, with nothing to tune.

    Members: `Empirical` at several depths of context, `StepHedge`, `SEW`, `Hedge` and `LinearShading`; with
    hints also `PointHedge` and each hint expert. Member `i` is followed with probability
    `∝ exp(η_t · its reward so far)`, where `η_t = ln n / (2^−10 + Σ_{s<t} δ_s)` is the adaptive rate.
    Their sizes are capped, so the cost of a round does not grow with T.

    One huge value would outweigh everything that exponential weights have learnt. So a value is *outsized*
    if at most 1% of the earlier ones came within three octaves of it. `Empirical`, which learns from prices
    alone, bids in such a round, and the members see the value 0.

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
        combination = Combination(members=members, hints=setting.hint is not None)
        return combination.resolve(setting), Empirical().resolve(setting), setting

    def cost(self, setting: Setting) -> Cost:
        combination, fallback, setting = self._parts(setting)
        return Cost(*np.add(combination.cost(setting), fallback.cost(setting)).tolist())

    def learner(self, setting: Setting, trials: int) -> Learner:
        combination, fallback, setting = self._parts(setting)
        pool = combination.learner(setting, trials)
        pool.restore(pool.state() | {"rate_sum": np.full(trials, FIRST_GAP - 1)})
        return _AutoLearner(pool, fallback.learner(setting, trials), trials, self.hints)


class _AutoLearner(Learner):
    def __init__(self, combination: Learner, fallback: Learner, trials: int, hints: bool) -> None:
        self._combination, self._fallback, self._hints = combination, fallback, hints
        self._octaves = np.zeros((trials, OCTAVES + 1), np.int64)

    def _split(self, rounds: Rounds, learning: bool) -> tuple[Rounds, Rounds, bool]:
        ordinary, outsized = np.empty((2, *rounds.value.shape))
        found = split_values(self._octaves, rounds.value, ordinary, outsized, learning)
        rest = rounds[1:] if self._hints else rounds[1:2]
        return Rounds(ordinary, *rest), Rounds(outsized, *rest), found

    def advance(self, rounds: Rounds, draw: Floats | None = None) -> Floats:
        ordinary, outsized, found = self._split(rounds, learning=True)
        outcome, rare = self._combination.advance(ordinary, draw), self._fallback.advance(outsized, draw)
        return np.where(outsized.value > 0, rare, outcome) if found else outcome

    def bid(self, rounds: Rounds, draw: Floats) -> Floats:
        ordinary, outsized, found = self._split(rounds, learning=False)
        bids = self._combination.bid(ordinary, draw)
        return np.where(outsized.value > 0, self._fallback.bid(outsized, draw), bids) if found else bids

    def state(self) -> State:
        outsized = {f"outsized/{key}": array for key, array in self._fallback.state().items()}
        return self._combination.state() | outsized | {"values_by_octave": self._octaves.copy()}

    def restore(self, state: State) -> None:
        self._combination.restore(state)
        self._fallback.restore(
            {key.removeprefix("outsized/"): state[key] for key in state if key.startswith("outsized/")}
        )
        self._octaves[:] = state["values_by_octave"]
