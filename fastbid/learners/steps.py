"""The family of step functions: its memory, and its state in the model's terms."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from fastbid.learners.aligned import aligned, aligned_zeros
from fastbid.learners.calling import call_kernel
from fastbid.learners.pool import Family
from fastbid.model.state import State
from fastbid.rounds import Floats
from fastbid_kernels.jit import Records
from fastbid_kernels.pool import PoolRounds
from fastbid_kernels.simd.lanes import WIDTH
from fastbid_kernels.simd.wide import whole_vectors
from fastbid_kernels.steps.one_bin import LISTED_ROW
from fastbid_kernels.steps.play import advance_steps
from fastbid_kernels.steps.sparse import SQUARE, most_rows
from fastbid_kernels.steps.table import NO_BID, SCRATCH_ROWS, STEP_HEAD, TILE, TILE_ROWS, StepTable

# A bid that joins gets exactly what it would have earned on this many distinct pairs of a value and a price.
MOST_PAIRS = 8192


def _lengths(bins: int, prices: int) -> tuple[int, int, int, int]:
    """Return the most columns and rows of a trial, and the lengths of its lattice and its transfer matrices."""
    # Beside the prices there is a column for the bid 0, and one for a price that joins a full support.
    vectors, groups = (prices + 1) // WIDTH + 1, math.ceil(bins / TILE_ROWS) + 1
    blocks = max(most_rows(bins, used) * used**2 for used in range(1, vectors + 1))
    return whole_vectors(vectors * WIDTH), groups * TILE_ROWS, groups * vectors * TILE, 2 * blocks * SQUARE


def table_bytes(bins: int, prices: int, pairs: float) -> float:
    width, rows, lattice, transfers = _lengths(bins, prices)
    return 8 * (
        rows * (4 * width + 5) + lattice + transfers + width * LISTED_ROW + 5 * min(2 * pairs, MOST_PAIRS)
    )


class StepFamily(Family):
    """The non-decreasing maps from `bins` value bins to 0 and `support`, which is learnt if it is None.

    The pool's columns are the hint experts. Each bids what the pool's one listed expert does, plus its offset.
    """

    def __init__(
        self, bins: int, support: Sequence[float] | None, most_prices: int, rounding: bool, offsets: Floats
    ) -> None:
        self._bins, self._rounding, self._learns = bins, rounding, support is None
        self._first_bids = [0.0, *(support or ())]
        self._most_prices, self._offsets = most_prices, offsets

    def size(self) -> float:
        """Count a learnt support at its largest size, so that the number is the same in every round."""
        return float(min(math.comb(self._bins + self._most_prices, self._bins), sys.float_info.max))

    def open(self, trials: int, columns: int) -> None:
        width, rows, lattice, transfers = _lengths(self._bins, self._most_prices)
        self._batch = batch = StepTable(
            head=np.zeros(trials, STEP_HEAD),
            support=aligned_zeros(trials, width),
            scores=aligned_zeros(trials, self._bins, width),
            gains=aligned_zeros(trials, self._bins, width),
            best_gains=np.zeros((trials, self._bins)),
            visited=np.zeros((trials, self._bins), np.int64),
            row_of=np.zeros((trials, self._bins), np.int64),
            bands=np.zeros((trials, rows, 2), np.int64),
            lattice=aligned(np.empty, trials, lattice),
            transfers=aligned(np.empty, trials, transfers),
            pairs=np.zeros((trials, 0, 3)),
            slots=np.zeros((trials, 0), np.int64),
            tally=np.zeros((trials, self._bins, width if self._learns else 0, 2)),
            scratch=aligned_zeros(SCRATCH_ROWS, width + WIDTH),
            listed=aligned(np.empty, width + len(self._offsets), LISTED_ROW),
            offsets=np.append(self._offsets, np.zeros(-len(self._offsets) % WIDTH)),
            hint_count=len(self._offsets),
            most_prices=self._most_prices,
            most_pairs=MOST_PAIRS,
            rounding=self._rounding,
        )
        batch.support[:] = self._first_bids + [NO_BID] * (width - len(self._first_bids))
        batch.head["size"], batch.head["learning"] = len(self._first_bids), self._learns

    def advance(self, states: Records, chunk: PoolRounds) -> None:
        needed = min(chunk.first + chunk.value.shape[1], self._batch.most_pairs)
        if self._learns and self._batch.pairs.shape[1] < needed:
            self._make_room(self._batch.pairs, needed)
        call_kernel(advance_steps, chunk.value.size, self._batch, states, chunk)

    def _make_room(self, pairs: Floats, needed: int) -> None:
        """Move the pairs to a list with at least that much room. The kernel then hashes them anew."""
        trials, room = len(pairs), 1 << (needed - 1).bit_length()
        self._batch = self._batch._replace(
            pairs=np.zeros((trials, room, 3)), slots=np.zeros((trials, 2 * room), np.int64)
        )
        self._batch.pairs[:, : pairs.shape[1]], self._batch.head["hashed"] = pairs, 0

    def state(self) -> State:
        """`scores[bin, k]` is what `support[k]` has earned; a function's score is its sum less `offset`.

        A shorter support is padded with infinity. While it is `learning`, `past` has a value, a price and a
        count for the first distinct rounds that could be won. `tally[bin, k]` has the number of the others whose
        lowest winning bid is `support[k]`, and the sum of their values.
        """
        batch, head, columns = self._batch, self._batch.head, self._most_prices + 1
        support = batch.support[:, :columns]
        return {
            "support": np.where(support == NO_BID, np.inf, support),
            "scores": batch.scores[..., :columns] + batch.gains[..., :columns],
            "offset": head["offset"].copy(),
            "learning": head["learning"] > 0,
            "intervals": head["intervals"].copy(),
            "past": batch.pairs[:, : head["pair_count"].max()].copy(),
            "tally": batch.tally[:, :, : head["size"].max()].copy(),
        }

    def restore(self, state: State) -> None:
        """A state without a tally lists all its rounds in `past`, and is kept at that length."""
        self.open(len(self._batch.head), 0)
        past, tally = state["past"], state.get("tally", self._batch.tally)
        self._make_room(past, past.shape[1])
        batch = self._batch
        head, columns, in_support = batch.head, self._most_prices + 1, np.isfinite(state["support"])
        batch.support[:, :columns] = np.where(in_support, state["support"], NO_BID)
        batch.scores[..., :columns], batch.tally[:, :, : tally.shape[2]] = state["scores"], tally
        batch.visited[:] = batch.scores.any(axis=2) | tally.any(axis=(2, 3))
        head["offset"], head["intervals"] = state["offset"], state.get("intervals", 0.0)
        head["size"], head["learning"] = in_support.sum(axis=1), state["learning"]
        head["pair_count"] = (past[..., 2] > 0).sum(axis=1)
