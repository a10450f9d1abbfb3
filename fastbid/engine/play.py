"""The one loop behind `simulate`, studies, replay and regenerated traces."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fastbid.engine.recording import CURVE_POINTS, TRACE, Trace, Tracing, curve_rounds
from fastbid.oracles.base import Oracle, Solution
from fastbid.policies.base import Policy
from fastbid.policies.experts import margins
from fastbid.rounds import CHUNK, Drawn, Floats, Integers, Rounds, Source
from fastbid_kernels.auction import settle_bids
from fastbid_kernels.pool import BID, RATE, REWARD, WIN
from fastbid_kernels.sums import add_wins, extend_curves


class Curve:
    """Cumulative sums of a per-round quantity at `curve_rounds`; the last is its total."""

    def __init__(self, trials: int, T: int) -> None:
        self._marks = curve_rounds(T)
        self._total = np.zeros(trials)
        self.points = np.zeros((trials, CURVE_POINTS))

    def add(self, per_round: Floats, start: int) -> None:
        extend_curves(per_round, start, self._marks, self._total, self.points)


@dataclass
class Earnings:
    """One policy's sums in a batch of trials, in units of the scale."""

    curve: Curve
    wins: Floats
    value_won: Floats

    @property
    def reward(self) -> Floats:
        return self.curve.points[:, -1]

    @property
    def spend(self) -> Floats:
        return self.value_won - self.reward


@dataclass
class Played:
    """A batch of trials. Without an oracle, its curve is NaN."""

    policies: list[Earnings]
    oracle: Curve
    solution: Solution | None
    # "sum_sigma", "sum_sigma_a", and each reference that the source defines.
    sums: dict[str, Floats] = field(default_factory=dict)

    @property
    def oracle_reward(self) -> Floats:
        return self.oracle.points[:, -1]

    @property
    def oracle_gap(self) -> Floats:
        """How much more the best function of the class may earn: 0 where the oracle is exact."""
        return self.oracle_reward if self.solution is None else self.solution.upper - self.solution.reward

    def add(self, name: str, sums: Floats) -> None:
        self.sums[name] = self.sums.get(name, 0.0) + sums


def play(
    source: Source,
    trials: range,
    policies: Sequence[Policy],
    oracle: Oracle | None,
    *,
    tracing: Tracing | None = None,
    sum_sigma: bool = False,
    tick: Callable[[float], None] = lambda share: None,
) -> Played:
    """Play resolved policies on the same rounds.

    `tick` hears which share of the work was just done, and may raise to stop it.
    """
    setting, count = source.setting, len(trials)
    T = setting.T or 0
    # The oracle reads the rounds before the policies do. One chunk is kept, and more are drawn twice.
    kept = list(source.chunks(trials)) if oracle and T <= CHUNK else None

    def chunks() -> Iterator[Drawn]:
        for drawn in kept or source.chunks(trials):
            tick(0.0)
            yield drawn

    solution = oracle.solve(drawn.rounds for drawn in chunks()) if oracle else None
    learners = [policy.learner(setting, count) for policy in policies]
    earnings = [Earnings(Curve(count, T), np.zeros(count), np.zeros(count)) for _ in policies]
    played = Played(earnings, Curve(count, T), solution)
    start = 0
    for drawn in chunks():
        rounds, length = drawn.rounds, drawn.rounds.price.shape[1]
        best = _settle_best(solution, rounds) if solution else None
        if best is not None:
            played.oracle.add(best[1], start)
        for name, sums in drawn.references.items():
            played.add(name, sums)
        if sum_sigma and drawn.sigma is not None:
            played.add("sum_sigma", drawn.sigma.sum(axis=1))
            played.add("sum_sigma_a", margins(drawn.sigma, setting.q or 2.0).sum(axis=1))

        tracer = _ChunkTracer(tracing, trials, T, start, drawn, best) if tracing else None
        for index, (learner, earned) in enumerate(zip(learners, earnings, strict=True)):
            outcome = learner.advance(rounds, tracer.draw if tracer else None)
            if tracer:
                tracer.write(index, outcome)
            earned.curve.add(outcome[REWARD], start)
            add_wins(outcome[WIN], rounds.value, earned.wins, earned.value_won)
            del outcome  # so that the next one takes its memory, not fresh pages
            tick(length / (T * len(learners)))
        start += length
    if solution is None:
        played.oracle.points[:] = np.nan
    return played


def _settle_best(solution: Solution, rounds: Rounds) -> tuple[Floats, Floats]:
    bid, (reward, win) = solution.bids(rounds), np.empty((2, *rounds.price.shape))
    settle_bids(bid, rounds.value, rounds.price, reward, win)
    return bid, reward


class _ChunkTracer:
    """The draws that ask for a chunk's recorded bids, and the rows that come of them."""

    def __init__(
        self,
        tracing: Tracing,
        trials: range,
        T: int,
        start: int,
        drawn: Drawn,
        best: tuple[Floats, Floats] | None,
    ) -> None:
        rounds = drawn.rounds
        self._tracing = tracing
        self._traced = [trial for trial in trials if trial in tracing.trials]
        first = trials.index(self._traced[0])
        self._batch_rows = slice(first, first + len(self._traced))
        self._first_row, self._recorded = tracing.rounds(T, start, start + rounds.price.shape[1])
        self.draw = np.full_like(rounds.price, -1.0)
        for trial in self._traced:
            self.draw[trials.index(trial), self._recorded] = tracing.draws(trial, start + self._recorded)

        self._rows: Trace = np.empty((len(self._traced), len(self._recorded)), TRACE)
        self._rows["round"] = start + self._recorded + 1
        self._fill(value=rounds.value, price=rounds.price, hint=rounds.hint, sigma=drawn.sigma)
        self._fill(oracle_bid=best[0] if best else None, oracle_reward=best[1] if best else None)

    def _fill(self, **columns: Floats | None) -> None:
        recorded: Integers = self._recorded
        for name, column in columns.items():
            self._rows[name] = np.nan if column is None else column[self._batch_rows].take(recorded, axis=1)

    def write(self, policy: int, outcome: Floats) -> None:
        self._fill(bid=outcome[BID], reward=outcome[REWARD], win=outcome[WIN], rate=outcome[RATE])
        for trial, rows in zip(self._traced, self._rows, strict=True):
            self._tracing.write(policy, trial, self._first_row, rows)
