"""Empirical: the best bid against the prices seen so far."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from fastbid.description import Count
from fastbid.errors import InputError
from fastbid.policies.arena import entry_places, grown, lay_out
from fastbid.policies.base import Cost, Learner, Policy, State, empty_outcome
from fastbid.rounds import Floats, Rounds, Setting
from fastbid_kernels.arena import SEEN, SIZE, START
from fastbid_kernels.empirical import (
    ARENA_USED,
    BEATEN,
    BEYOND,
    CANDIDATES,
    NUMBER,
    PLAYED,
    PRICE,
    RUNGS,
    Tallies,
    play_empirical,
)
from fastbid_kernels.lanes import WIDTH
from fastbid_kernels.pool import BID


class Empirical(Policy):
    """Bids the `b` that maximises `(v − b)·F(b)`, where `F(b)` is the share of earlier prices up to `b`.

    In a context with `n` earlier prices, `c(b)` of them up to `b`, the next wider context counts as one
    more observation: `F(b) = (c(b) + F_wider(b))/(n + 1)`. Contexts widen by dropping columns from the
    right. Among bids within `1e-12·v` of the best it takes the lowest, so its first bid is 0.

    The candidate bids are 0 and the first `max_support` distinct prices, and up to there it is exact. Any
    other price is remembered as the next candidate above it or the next power of `2^(1/64)`, whichever is
    lower, and that power becomes a candidate. Powers run from `2^−20` to `2^20` times the scale, so a round
    costs O(`max_support` + 64 for each octave that prices cover). A context keeps a count for each
    candidate that it has seen.

    Args:
        depth: how many of the context's columns to use, from the left; 0 ignores the context. Default: all.
        max_support: how many distinct positive prices are remembered exactly.
    """

    depth: Annotated[int, Field(ge=0, strict=True)] | None = None
    max_support: Annotated[Count, Field(le=2**16)] = 512

    def resolve(self, setting: Setting) -> Self:
        if self.depth is None:
            return self.replace(depth=setting.context_columns)
        if self.depth > setting.context_columns:
            raise InputError(
                f"Empirical: depth = {self.depth}, but these rounds have {setting.context_columns} columns "
                "of context: give more context, or lower the depth"
            )
        return self

    def cost(self, setting: Setting) -> Cost:
        rounds, depth = setting.T or 2**20, self.depth or 0
        candidates = min(setting.distinct_prices or rounds, rounds, self.max_support + RUNGS // 4)
        return Cost(
            nanoseconds=60 + 150 * depth + candidates * (0.25 + 0.75 * depth),
            memory=64 * (candidates + 16) + 100 * depth * min(rounds, 10**7),
        )

    def learner(self, setting: Setting, trials: int) -> Learner:
        return EmpiricalLearner(trials, self.depth or 0, self.max_support)


class EmpiricalLearner(Learner):
    _tallies: Tallies
    _played: int

    def __init__(self, trials: int, depth: int, max_support: int) -> None:
        self._depth, self._max_support = depth, max_support
        self.restore(
            {
                "rounds": np.zeros(trials, np.int64),
                "support": np.zeros((trials, 1)),
                "beaten": np.zeros((trials, 1)),
                "context_rounds": np.zeros((trials, 0, depth), np.int64),
                "context_sizes": np.zeros((trials, 0, depth), np.int64),
                "context_beaten": np.zeros((trials, 0, 2), np.int64),
            }
        )

    def advance(self, rounds: Rounds, draw: Floats | None = None) -> Floats:
        outcome = self._play(rounds, learning=True)
        self._played += rounds.price.shape[1]
        return outcome

    def bid(self, rounds: Rounds, draw: Floats) -> Floats:
        return self._play(rounds, learning=False)[BID]

    def _play(self, rounds: Rounds, *, learning: bool) -> Floats:
        outcome, labels = empty_outcome(rounds), rounds.context
        if labels is None or not self._depth:
            labels = np.empty((*rounds.price.shape, 0), np.int64)
        chunk = (rounds.value, rounds.price, labels, outcome, self._played, self._max_support, learning)
        while not play_empirical(*self._tallies, *chunk):
            self._make_room(int(labels[..., : self._depth].max(initial=0)) + 1)
        return outcome

    def _make_room(self, labels: int) -> None:
        old = self._tallies
        _, candidates, used = old.counters.max(axis=0).tolist()
        length = candidates + WIDTH + 1
        support = grown(old.support, 1, length, BEYOND)
        self._tallies = old._replace(
            support=support,
            beaten=grown(old.beaten, 1, length),
            number=grown(old.number, 1, length),
            rank=grown(old.rank, 1, length),
            contexts=grown(old.contexts, 1, labels),
            arena=grown(old.arena, 2, used + self._depth * (2 * candidates + 1 + WIDTH)),
            scratch=np.zeros(support.shape[1]),
        )

    def state(self) -> State:
        """The support, padded with infinity; and for each context in turn pairs of a candidate and a count."""
        tallies = self._tallies
        candidates = tallies.counters[:, CANDIDATES].max()
        real = tallies.support[:, :candidates] < BEYOND
        labels = tallies.contexts[..., SEEN].nonzero()[1].max(initial=-1) + 1
        contexts = tallies.contexts[:, :labels]
        sizes = contexts[..., SIZE].copy()
        counts = np.zeros((len(sizes), sizes.sum(axis=(1, 2)).max(), 2), np.int64)
        for trial, rows in enumerate(counts):
            entries = tallies.arena[trial][:, entry_places(contexts[trial, ..., START], sizes[trial])]
            ranks = tallies.rank[trial, entries[NUMBER].astype(np.int64)]
            rows[: len(ranks)] = np.stack([ranks, entries[BEATEN]], axis=1)
        return {
            "rounds": tallies.counters[:, PLAYED].copy(),
            "support": np.where(real, tallies.support[:, :candidates], np.inf),
            "beaten": np.where(real, tallies.beaten[:, :candidates], 0),
            "context_rounds": contexts[..., SEEN].copy(),
            "context_sizes": sizes,
            "context_beaten": counts,
        }

    def restore(self, state: State) -> None:
        support, sizes = state["support"], state["context_sizes"]
        counters = np.zeros((len(support), 3), np.int64)
        counters[:, PLAYED], counters[:, CANDIDATES] = state["rounds"], np.isfinite(support).sum(axis=1)
        contexts = np.zeros((*sizes.shape, 3), np.int64)
        contexts[..., SIZE], contexts[..., SEEN] = sizes, state["context_rounds"]
        counts = state["context_beaten"]
        arena = np.zeros((len(support), 3, 2 * counts.shape[1]))
        for trial in range(len(support) if sizes.size else 0):
            contexts[trial, ..., START], counters[trial, ARENA_USED] = lay_out(sizes[trial])
            places = entry_places(contexts[trial, ..., START], sizes[trial])
            ranks, arena[trial, BEATEN, places] = counts[trial, : len(places)].T
            arena[trial, PRICE, places], arena[trial, NUMBER, places] = support[trial, ranks], ranks
        rank = np.tile(np.arange(support.shape[1]), (len(support), 1))
        beaten = state["beaten"].astype(np.float64)
        self._tallies = Tallies(
            counters, np.minimum(support, BEYOND), beaten, rank.copy(), rank, contexts, arena, np.zeros(0)
        )
        self._played = int(state["rounds"][0])
        self._make_room(0)
