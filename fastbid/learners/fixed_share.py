"""The weights behind `FixedShare`."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastbid.learners.aligned import aligned_zeros
from fastbid.learners.experts import Experts
from fastbid.model.learner import Learner, empty_outcome
from fastbid.model.state import State
from fastbid.rounds import Floats, Rounds
from fastbid_kernels.dense.fixed_share import HEAD, RULES, exchange_weights, play_fixed_share
from fastbid_kernels.dense.segments import BIDS, DECAY, NODES, REACH, SPARE
from fastbid_kernels.outcome import BID
from fastbid_kernels.simd.wide import WIDE, whole_vectors

_NOTHING = np.empty((0, 0))
# Nanoseconds for an expert of a small grid, for a segment, for interpolating at one expert, and to start on that.
_EXPERT, _SEGMENT, _INTERPOLATION, _START = 0.05, 0.6, 0.45, 15


def layout(grid: int, rate: float) -> tuple[int, float]:
    """Return the length of the grid's segments, and the nanoseconds that a round then takes."""
    restarts = 1.3 + rate / (4 * REACH)  # in each round
    length = max(2 * WIDE, whole_vectors(math.sqrt(grid * _SEGMENT / (_INTERPOLATION * restarts))))
    segmented = grid / length * _SEGMENT + (_START + length * _INTERPOLATION) * restarts
    return (length, segmented) if segmented < grid * _EXPERT else (WIDE, grid * _EXPERT)


@functools.lru_cache(maxsize=64)
def _interpolation(length: int) -> tuple[Floats, Floats, Floats]:
    """Return a segment's nodes, in steps from its lowest expert, the kernel's basis, and each polynomial's sum."""
    experts = places = np.arange(length)
    if length > NODES:
        places = (length - 1) / 2 * (1 - np.cos(np.pi * (np.arange(NODES) + 0.5) / NODES))
    basis = aligned_zeros(length // WIDE, NODES, WIDE)
    for node, place in enumerate(places):
        others = np.delete(places, node)[:, None]
        basis[:, node] = ((experts - others) / (place - others)).prod(axis=0).reshape(-1, WIDE)
    return places, basis, basis.sum(axis=(0, 2))


def _table(steps: Floats, grid: int, rate: float) -> Floats:
    """Return the bids that lie so many steps up the grid, and their decay."""
    table = aligned_zeros(2, len(steps))
    table[BIDS] = steps / grid
    # Only the negative bids that fill up a small grid can reach this limit, and they never win.
    table[DECAY] = np.exp(np.minimum(-rate * table[BIDS], 100.0))
    return table


class FixedShareLearner(Learner):
    """The hint experts bid `offsets` more than the one in `lowest`, if there is one."""

    def __init__(
        self, trials: int, *, grid: int, rate: float, share: float, lowest: Sequence[Experts], offsets: Floats
    ) -> None:
        length = layout(grid, rate)[0]
        count, (places, basis, experts) = math.ceil(grid / length), _interpolation(length)
        firsts = (np.arange(whole_vectors(count)) - count) * length + grid
        most_wins, tilt = max(1, 2 * REACH * grid // (rate * length)), min(rate / grid, 100.0)
        rules = (
            grid,
            len(offsets),
            count,
            length,
            length / grid,
            most_wins,
            tilt,
            math.exp(tilt),
            rate,
            share,
        )
        tables = (
            _table(steps, grid, rate)
            for steps in (np.ravel(firsts[:, None] + places), firsts, np.arange(length))
        )

        self._heads, nodes = np.zeros(trials, HEAD), aligned_zeros(trials, 2, count * NODES + SPARE)
        counts, self._stored = aligned_zeros(trials, 2, len(firsts)), aligned_zeros(trials, count * length)
        self._hinted = aligned_zeros(trials, whole_vectors(len(offsets)))
        self._heads["mass"] = grid + len(offsets)
        counts[:, 0] = self._stored[:] = self._hinted[:] = 1.0
        nodes[:, 0, :-SPARE] = np.tile(experts, count)
        self._arrays: tuple[Any, ...] = (np.array([rules], RULES), *tables, basis, experts)
        self._arrays += (self._heads, nodes, counts, self._stored, self._hinted)
        self._work: tuple[Any, ...] = np.resize(offsets, self._hinted.shape[1]), aligned_zeros(length)
        self._lowest, self._grid, self._hint_experts = lowest, grid, len(offsets)

    def advance(self, rounds: Rounds, draw: Floats | None = None) -> Floats:
        return self._play(rounds, _NOTHING if draw is None else draw, learning=True)

    def bid(self, rounds: Rounds, draw: Floats) -> Floats:
        return self._play(rounds, draw, learning=False)[BID]

    def _play(self, rounds: Rounds, draw: Floats, *, learning: bool) -> Floats:
        outcome = empty_outcome(rounds)
        lowest = self._lowest[0](rounds).reshape(rounds.price.shape) if self._lowest else rounds.price
        chunk: tuple[Any, ...] = rounds.value, rounds.price, lowest, draw, outcome, learning
        play_fixed_share(*self._arrays + self._work + chunk)
        return outcome

    def state(self) -> State:
        listed: tuple[Any, ...] = np.empty_like(self._stored), np.empty_like(self._hinted)
        exchange_weights(*self._arrays + listed)
        return {"weight": listed[0][:, -self._grid :], "hint_weight": listed[1][:, : self._hint_experts]}

    def restore(self, state: State) -> None:
        self._stored[:, -self._grid :], self._hinted[:, : self._hint_experts] = (
            state["weight"],
            state["hint_weight"],
        )
        self._heads["played"] = 0
        unlisted: tuple[Any, ...] = _NOTHING, _NOTHING
        exchange_weights(*self._arrays + unlisted)
