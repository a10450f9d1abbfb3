"""The weights behind `FixedShare`."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastbid.learners.aligned import aligned_zeros
from fastbid.learners.calling import call_kernel
from fastbid.learners.experts import Experts
from fastbid.model.learner import Learner, empty_outcome
from fastbid.model.state import State
from fastbid.rounds import Floats, Rounds
from fastbid_kernels.fixed_share.listing import list_weights, start_anew
from fastbid_kernels.fixed_share.play import PREPARED, play_fixed_share
from fastbid_kernels.fixed_share.segments import REACH
from fastbid_kernels.fixed_share.state import BIDS, DECAY, HEAD, NODES, RULES, SPARE, Weights
from fastbid_kernels.outcome import BID
from fastbid_kernels.simd.wide import WIDE, whole_vectors

# Nanoseconds for an expert of a small grid, for a segment, for interpolating at one expert, and to start on that.
_EXPERT, _SEGMENT, _INTERPOLATION, _START = 0.036, 0.6, 0.4, 15


def layout(grid: int, rate: float) -> tuple[int, float]:
    """Return the length of the grid's segments, and the nanoseconds that a round then takes."""
    restarts = 1.3 + rate / (4 * REACH)  # in each round
    length = max(2 * WIDE, whole_vectors(math.sqrt(grid * _SEGMENT / (_INTERPOLATION * restarts))))
    segmented = grid / length * _SEGMENT + (_START + length * _INTERPOLATION) * restarts
    return (length, segmented) if segmented < grid * _EXPERT else (WIDE, grid * _EXPERT)


@functools.lru_cache(maxsize=64)
def _interpolation(length: int) -> tuple[Floats, Floats, Floats]:
    """Return a segment's nodes, in steps from its lowest expert, the kernel's basis, and each polynomial's sum."""
    experts = places = np.arange(length, dtype=float)
    if length > NODES:
        places = (length - 1) / 2 * (1 - np.cos(np.pi * (np.arange(NODES) + 0.5) / NODES))
    basis = aligned_zeros(length // WIDE, NODES, WIDE)
    for node, place in enumerate(places):
        others = np.delete(places, node)[:, None]
        basis[:, node] = ((experts - others) / (place - others)).prod(axis=0).reshape(-1, WIDE)
    return places, basis, basis.sum(axis=(0, 2))


def _table(bids: Floats, rate: float) -> Floats:
    table = aligned_zeros(2, whole_vectors(len(bids)))
    table[BIDS, : len(bids)] = bids
    # Only the negative bids that fill up a small grid can reach this limit, and they never win.
    table[DECAY] = np.exp(np.minimum(-rate * table[BIDS], 100.0))
    return table


def _rules(grid: int, rate: float, share: float, hinted: int, length: int) -> Any:
    # A small grid uses no tilt, and its rate may be so large that the tilt would overflow.
    tilt, kept = min(rate / grid, 1.0), 1 / (1 - share)
    most_wins = max(1, 2 * REACH * grid // (rate * length))
    segments = math.ceil(grid / length), length, length / grid, most_wins
    rates = rate, tilt, math.exp(tilt), kept, kept * share / (grid + hinted)
    return np.array([(grid, hinted, *segments, *rates)], RULES)


class FixedShareLearner(Learner):
    """The hint experts bid `offsets` more than the one in `lowest`, which is empty if there are none."""

    def __init__(
        self, trials: int, *, grid: int, rate: float, share: float, lowest: Sequence[Experts], offsets: Floats
    ) -> None:
        self._lowest, self._grid, self._hinted = lowest, grid, len(offsets)
        length = layout(grid, rate)[0]
        places, basis, experts = _interpolation(length)
        firsts = np.arange(grid - length, -length, -length)[::-1]
        steps = np.ravel(firsts[:, None] + places), firsts, np.arange(length)
        tables = *(_table(each / grid, rate) for each in steps), _table(offsets, rate), basis, experts

        nodes, segments = len(firsts) * NODES, whole_vectors(len(firsts))
        sizes = nodes + SPARE, nodes, segments, segments, len(firsts) * length, whole_vectors(len(offsets))
        self._weights = weights = Weights(*(aligned_zeros(trials, size) for size in sizes))
        weights.mass[:, :nodes] = np.tile(experts, len(firsts))
        weights.scale[:] = weights.stored[:] = weights.hinted[:] = 1.0
        self._heads = np.zeros(trials, HEAD)
        self._heads["mass"] = grid + len(offsets)
        self._arrays = _rules(grid, rate, share, len(offsets), length), tables, self._heads, tuple(weights)
        self._work = aligned_zeros(length), aligned_zeros(PREPARED)
        self._no_draws = np.empty((trials, 0))

    def advance(self, rounds: Rounds, draw: Floats | None = None) -> Floats:
        return self._play(rounds, self._no_draws if draw is None else draw, learning=True)

    def bid(self, rounds: Rounds, draw: Floats) -> Floats:
        return self._play(rounds, draw, learning=False)[BID]

    def _play(self, rounds: Rounds, draw: Floats, *, learning: bool) -> Floats:
        outcome = empty_outcome(rounds)
        lowest = self._lowest[0](rounds).reshape(rounds.price.shape) if self._lowest else rounds.price
        chunk = rounds.value, rounds.price, lowest, draw, outcome, learning
        call_kernel(play_fixed_share, rounds.price.size, *self._arrays, *self._work, *chunk)
        return outcome

    def state(self) -> State:
        listed, hinted = np.empty_like(self._weights.stored), np.empty_like(self._weights.hinted)
        list_weights(*self._arrays, listed, hinted)
        return {"grid_weight": listed[:, -self._grid :], "hint_weight": hinted[:, : self._hinted]}

    def restore(self, state: State) -> None:
        self._weights.stored[:, -self._grid :] = state["grid_weight"]
        self._weights.hinted[:, : self._hinted] = state["hint_weight"]
        self._heads["played"] = 0
        start_anew(*self._arrays)
