"""The weights behind `GraphHedge`."""

import math

import numpy as np

from fastbid.learners.aligned import aligned_zeros
from fastbid.model.feedback import FEEDBACK_KINDS, require_shown_prices
from fastbid.model.learner import NOT_PLACED, Learner, Placed, empty_outcome
from fastbid.model.state import State
from fastbid.rounds import Feedback, Floats, Rounds
from fastbid_kernels.dense.band import WEIGHT, band_length
from fastbid_kernels.dense.graph_hedge import RULES, play_graph_hedge
from fastbid_kernels.dense.scores import ACTIVE, LEAST_WEIGHT, PENDING_GAIN, PENDING_SLOPE, SCORE, SCORED_ROWS
from fastbid_kernels.dense.value_bin import CUTS, GAPS, HEAD
from fastbid_kernels.outcome import BID
from fastbid_kernels.simd.wide import whole_vectors

_UNUSED = np.empty((0, 0))
_SAVED_ROWS = {"weight": WEIGHT, "score": SCORE, "pending_gain": PENDING_GAIN, "pending_slope": PENDING_SLOPE}
_SAVED_HEAD = ("left_out", "age", *dict(GAPS))
_SAVED_ACTIVE = ("low", "high")


def band_bytes(grid: int) -> int:
    return 8 * SCORED_ROWS * band_length(grid)


class GraphHedgeLearner(Learner):
    def __init__(
        self, trials: int, feedback: Feedback, *, grid: int, bins: int, hinted: bool, rate: float | None
    ) -> None:
        """Without a `rate`, it is adaptive."""
        self.needs_own_bids = feedback != "full"
        self._feedback, self._grid, self._hinted = feedback, grid, hinted
        powers, length = (1, 3) if hinted else (1,), band_length(grid)
        log_experts = math.log(max(len(powers) * grid, 2))
        self._rules = np.array([(FEEDBACK_KINDS.index(feedback), grid, rate or 0.0, log_experts)], RULES)
        self._offsets, self._tails = aligned_zeros(2, len(powers), length)
        self._offsets[:, :grid] = [(np.arange(grid) / grid) ** power for power in powers]
        self._cuts = np.zeros(len(powers), CUTS)

        self._heads, self._active = (
            np.zeros((trials, bins), HEAD),
            np.zeros((trials, bins, len(powers)), ACTIVE),
        )
        self._heads["left_out"], self._active["high"] = LEAST_WEIGHT, whole_vectors(grid)
        self._heads["gap_mass"] = len(powers) * grid
        self._bands = aligned_zeros(*self._active.shape, SCORED_ROWS, length)
        self._bands[..., WEIGHT, :grid] = 1.0

    def advance(self, rounds: Rounds, draw: Floats | None = None) -> Floats:
        assert draw is not None or self._feedback == "full"
        return self._play(rounds, draw, NOT_PLACED, learning=True)

    def bid(self, rounds: Rounds, draw: Floats) -> Floats:
        return self._play(rounds, draw, NOT_PLACED, learning=False)[BID]

    def hear(self, rounds: Rounds, placed: Placed, draw: Floats | None = None) -> Floats:
        require_shown_prices(self._feedback, rounds, placed)
        return self._play(rounds, draw, placed, learning=True)[BID]

    def _play(self, rounds: Rounds, draw: Floats | None, placed: Placed, *, learning: bool) -> Floats:
        outcome = empty_outcome(rounds)
        experts = (
            self._rules,
            self._heads,
            self._bands,
            self._active,
            self._offsets,
            self._cuts,
            self._tails,
        )
        hints = rounds.hint if self._hinted and rounds.hint is not None else _UNUSED
        draws = _UNUSED if draw is None else draw
        play_graph_hedge(*experts, rounds.value, rounds.price, hints, draws, *placed, outcome, learning)
        return outcome

    def state(self) -> State:
        """Return the scores, and with them the running weights, so that a restored learner rounds alike."""
        parts = {name: self._bands[..., row, : self._grid + 1] for name, row in _SAVED_ROWS.items()}
        parts |= {name: self._heads[name] for name in _SAVED_HEAD}
        parts |= {name: self._active[name] for name in _SAVED_ACTIVE}
        return {name: array.copy() for name, array in parts.items()}

    def restore(self, state: State) -> None:
        for name, row in _SAVED_ROWS.items():
            self._bands[..., row, : self._grid + 1] = state[name]
        for name in _SAVED_HEAD:
            self._heads[name] = state[name]
        for name in _SAVED_ACTIVE:
            self._active[name] = state[name]
        self._heads["ready"] = False
