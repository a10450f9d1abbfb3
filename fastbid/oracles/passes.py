"""The passes over a trial's rounds from which `stretches` finds the best switches."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from fastbid.learners.aligned import aligned_zeros
from fastbid.rounds import Floats, Integers
from fastbid_kernels.oracles.piecewise import (
    LONGEST_RUN,
    Bands,
    Exit,
    Run,
    Trial,
    last_switch,
    play_pass,
    trace_switches,
)
from fastbid_kernels.simd.wide import WIDE, whole_vectors

# Up to this many bids, each is a band of its own.
_FEW_BIDS = 128


class Path(NamedTuple):
    ends: Integers  # the round before which each stretch ends
    reward: float

    @property
    def switches(self) -> int:
        return len(self.ends) - 1


class _Layer(NamedTuple):
    """What is kept of the pass for one number of switches, which began at the round `start`."""

    start: int
    best: Floats  # entry i: the most that the first `start + i` rounds yield
    changes: Integers  # the rounds in which a new bid took the lead
    leaders: Floats


def _cut_bands(bids: Floats) -> Bands:
    # Wider bands leave fewer ceilings to raise in each round, but take longer to catch up.
    width = 1 if len(bids) <= _FEW_BIDS else whole_vectors(len(bids) ** (2 / 3) / 5)
    count, padding = math.ceil(len(bids) / width), 2 * bids[-1] + 1
    bid, score = aligned_zeros(2, count, whole_vectors(width))
    low, high, played, ceiling = aligned_zeros(4, whole_vectors(count))
    bid[:] = padding
    bid[:, :width] = np.append(bids, np.full(count * width - len(bids), padding)).reshape(count, width)
    low[:] = high[:] = np.inf
    low[:count], high[:count] = bid[:, 0], np.minimum(bid[:, width - 1], bids[-1])
    return Bands(bid, low, high, score, played, ceiling)


class Passes:
    def __init__(self, value: Floats, price: Floats, bids: Floats) -> None:
        self.T, self._leader = len(price), np.empty(len(price))
        self._bands, self._run = _cut_bands(bids), Run(*aligned_zeros(2, LONGEST_RUN + WIDE))
        self._trial = self._padded(value, price)

    def with_toll(self, toll: float) -> Path:
        """Return the best path if each switch costs this toll. Its reward is that before tolls."""
        self._play(self._trial, toll, self._trial.before)
        ends = np.empty(self.T, np.int64)
        count = trace_switches(self._trial, toll, self._leader, ends)
        return Path(ends[count - 1 :: -1].copy(), self._trial.before[self.T] + count * toll)

    def ahead(self, toll: float) -> Floats:
        """Return, for t = 0…T, the most that the rounds from t on yield if each switch among them costs this toll."""
        backward = self._padded(self._trial.value[self.T - 1 :: -1], self._trial.price[self.T - 1 :: -1])
        self._play(backward, toll, backward.before)
        return np.append(backward.before[self.T : 0 : -1] + toll, 0.0)

    def switch_by_switch(self, switches: int, ahead: Floats, toll: float, target: float) -> Path:
        """Return the best path with at most so many switches, if it earns the target. Otherwise its reward is less.

        With k switches left, the rounds from t on must yield no more than `ahead[t] + k·toll`.
        """
        before, best = np.zeros((2, len(self._trial.before)))
        layers, start, last = [], 0, 0
        for left in range(switches, -1, -1):
            best[start] = before[start]
            leave = Exit(last - start if left else self.T, ahead[start:], target - left * toll)
            end = self._play(self._trial._replace(before=before), 0.0, best, start, leave)
            leader = self._leader[start:end]
            changes = np.flatnonzero(np.append(True, leader[1:] != leader[:-1]))
            layers.append(_Layer(start, best[start:end].copy(), start + changes, leader[changes]))
            if left:
                # The next pass must cover every round at which a switch may still lead to the target.
                hopeful = best[start:end] + ahead[start:end] >= target - (left - 1) * toll
                if not hopeful.any():
                    return Path(np.array([self.T]), 0.0)
                start, last = start + int(hopeful.argmax()), end - 1 - int(hopeful[::-1].argmax())
            # Outside the pass's span, `best` still holds what fewer switches yield, which does no harm.
            before, best = best, before
        return Path(self._trace(layers), before[self.T])

    def _padded(self, value: Floats, price: Floats) -> Trial:
        rows = np.zeros((3, self.T + WIDE + 1))
        rows[0, : self.T], rows[1, : self.T] = value, price
        return Trial(*rows)

    def _play(
        self, trial: Trial, toll: float, best: Floats, start: int = 0, leave: Exit | None = None
    ) -> int:
        """Play a pass from the round `start`, and return the round before which it ended."""
        for array in (self._bands.score, self._bands.played, self._bands.ceiling):
            array.fill(0.0)
        rest, leave = Trial(*(column[start:] for column in trial)), leave or Exit(self.T, best, 0.0)
        return start + play_pass(
            self._bands, self._run, rest, toll, leave, best[start:], self._leader[start:]
        )

    def _trace(self, layers: list[_Layer]) -> Integers:
        value, price, _ = self._trial
        ends = [self.T]
        for layer, earlier in itertools.pairwise(reversed(layers)):
            start, end = layer.start, ends[-1]
            if end > start:
                bid = layer.leaders[layer.changes.searchsorted(end) - 1]
                rest = Trial(value[start:], price[start:], earlier.best[start - earlier.start :])
                ends.append(start + last_switch(rest, math.inf, bid, end - start))
        return np.array([end for end in reversed(ends) if end])
