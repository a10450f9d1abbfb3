"""Which rounds are recorded: the points of a cumulative curve, and the rows of a trace."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastbid.randomness import hashed_uniforms
from fastbid.rounds import Floats, Integers

CURVE_POINTS = 32
THINNED_ROUNDS = 4096

MONEY_FIELDS = ("value", "price", "hint", "sigma", "bid", "reward", "oracle_bid", "oracle_reward")
# `round` counts from 1. `reward` and `win` are expectations; `bid` is one sample. What is absent is NaN.
TRACE = np.dtype([("round", "<i8"), *((name, "<f8") for name in (*MONEY_FIELDS, "win", "rate"))])
Trace = NDArray[np.void]


@functools.lru_cache(maxsize=256)
def curve_rounds(T: int) -> Integers:
    """Log-spaced from 1 to T. Short runs repeat their first rounds."""
    return np.rint(np.geomspace(1, T, CURVE_POINTS)).astype(np.int64)


def trace_length(T: int, *, whole: bool) -> int:
    return T if whole else min(T, THINNED_ROUNDS)


@functools.lru_cache(maxsize=256)
def _thinned(T: int) -> Integers:
    """One round from each of equal stretches. An even stride would miss values that take turns."""
    edges = np.arange(THINNED_ROUNDS + 1) * T // THINNED_ROUNDS
    within = hashed_uniforms(np.arange(THINNED_ROUNDS, dtype=np.uint64))
    within[0] = 0
    chosen = edges[:-1] + (within * np.diff(edges)).astype(np.int64)
    chosen[-1] = T - 1
    return chosen


@dataclass(frozen=True)
class Tracing:
    """A request for traces. `write(policy, trial, first_row, rows)` receives them piece by piece."""

    trials: range
    whole: bool
    key: int  # seeds the sampled bids
    write: Callable[[int, int, int, Trace], None]

    def rounds(self, T: int, start: int, end: int) -> tuple[int, Integers]:
        """The first row that a chunk fills, and its recorded rounds, counted from the chunk's start."""
        if trace_length(T, whole=self.whole) == T:
            return start, np.arange(end - start)
        first, last = np.searchsorted(_thinned(T), (start, end))
        return int(first), _thinned(T)[first:last] - start

    def draws(self, trial: int, rounds: Integers) -> Floats:
        """A round's draw is the same in a thinned trace as in a whole one."""
        return hashed_uniforms(rounds.astype(np.uint64) + np.uint64((self.key + (trial << 36)) % 2**63))
