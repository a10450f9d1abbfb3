"""One policy on a user's own rounds."""

import math
import numbers
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbid import catalog
from fastbid.auctions import Auctions
from fastbid.engine.play import Played, play
from fastbid.engine.recording import MONEY_FIELDS, TRACE, Trace, Tracing
from fastbid.engine.resources import batch_memory, batch_size, combined, thread_count, threads_that_fit
from fastbid.errors import InputError
from fastbid.oracles.base import Solution
from fastbid.policies.base import Policy
from fastbid.randomness import key_of
from fastbid.rounds import Floats, Rounds


@dataclass(frozen=True)
class Simulation:
    """Totals of shape `(trials,)`, in the input's units. What needs an oracle is NaN without one."""

    reward: Floats
    oracle_reward: Floats
    regret: Floats
    oracle_gap: Floats  # how much more the best function may earn; 0 where the oracle is exact
    win_rate: Floats
    spend: Floats
    trace: Trace | None = field(repr=False)  # (trials, T) records, if asked for
    _solutions: list[Solution] = field(repr=False)
    _scale: float = field(repr=False)

    def best_bid(self, value: ArrayLike) -> Floats:
        """The oracle's function at these values: `(trials, len(value))`."""
        if not self._solutions:
            raise InputError('the best function needs oracle="lipschitz" or oracle="constant"')
        scaled = np.ravel(np.asarray(value, dtype=float)) / self._scale
        bids = []
        for solution in self._solutions:
            values = np.tile(scaled, (len(solution.reward), 1))
            bids.append(np.minimum(solution.bids(Rounds(values, np.zeros_like(values))), values))
        return np.concatenate(bids) * self._scale


def simulate(
    policy: Policy | str,
    auctions: Auctions,
    *,
    oracle: str | None = "lipschitz",
    threads: int | None = None,
    trace: bool = False,
    seed: int = 0,
) -> Simulation:
    """The expected reward of a policy in each trial, and its regret against the best function in hindsight.

    `trace=True` also records every round, with bids sampled from `seed`; no total depends on either.
    """
    if not isinstance(auctions, Auctions):
        raise InputError("simulate takes a policy, then fastbid.Auctions(price=…)")
    if not isinstance(seed, numbers.Integral):
        raise InputError(f"seed is {seed!r}: give a whole number")
    setting, T, trials = auctions.setting, auctions.T, auctions.trials
    resolved = catalog.as_policy(policy).resolve(setting)
    solver = None if oracle is None else catalog.oracle_named(oracle)
    cost = combined(part.cost(setting) for part in (resolved, solver) if part)
    threads = thread_count(threads)
    size = min(batch_size(T, cost), math.ceil(trials / threads))
    threads = threads_that_fit(
        min(threads, math.ceil(trials / size)),
        batch_memory(T, cost, size),
        trace * trials * T * TRACE.itemsize,
        f"{resolved!r} on {T:,} rounds",
        "use a smaller grid or fewer rounds" + ", or trace=False" * trace,
    )
    rows: Any = np.empty((trials, T), TRACE) if trace else None

    def write(policy: int, trial: int, first_row: int, piece: Trace) -> None:
        rows[trial, first_row : first_row + len(piece)] = piece

    tracing = Tracing(range(trials), True, key_of(int(seed)), write) if trace else None
    stopped = threading.Event()

    def tick(share: float) -> None:
        if stopped.is_set():
            raise CancelledError

    def play_batch(first: int) -> Played:
        return play(
            auctions, range(first, min(first + size, trials)), [resolved], solver, tracing=tracing, tick=tick
        )

    if threads == 1:
        batches = [play_batch(first) for first in range(0, trials, size)]
    else:
        with ThreadPoolExecutor(threads) as pool:
            try:
                batches = list(pool.map(play_batch, range(0, trials, size)))
            finally:
                stopped.set()
    return _collect(batches, auctions, rows, has_function=oracle != "omniscient")


def _collect(
    batches: list[Played], auctions: Auctions, trace: Trace | None, *, has_function: bool
) -> Simulation:
    scale, earnings = auctions.scale, [batch.policies[0] for batch in batches]
    if trace is not None:
        for name in MONEY_FIELDS:
            trace[name] *= scale
    reward = np.concatenate([earned.reward for earned in earnings]) * scale
    oracle_reward = np.concatenate([batch.oracle_reward for batch in batches]) * scale
    return Simulation(
        reward=reward,
        oracle_reward=oracle_reward,
        regret=oracle_reward - reward,
        oracle_gap=np.concatenate([batch.oracle_gap for batch in batches]) * scale,
        win_rate=np.concatenate([earned.wins for earned in earnings]) / auctions.T,
        spend=np.concatenate([earned.spend for earned in earnings]) * scale,
        trace=trace,
        _solutions=[batch.solution for batch in batches if batch.solution and has_function],
        _scale=scale,
    )
