"""KaplanMeier, GraphHedge, FixedShare and a user's dense policy, beside the best plain Numba loops for them."""

import functools
import math

import numba
import numpy as np
import pytest

import fastbid
from benchmarks.baselines import plain_loops
from benchmarks.timing import measure
from fastbid import dense
from fastbid.learners.experts import point_offsets
from fastbid.model.feedback import FEEDBACK_KINDS
from fastbid.rounds import Rounds, spans

# Short runs come in many trials, as in a study.
TRIALS = {2**12: 32, 2**20: 1}
every_value = pytest.mark.parametrize("values", ["constant", "varying"])
# "fastbid" is the learner, which is what a loop replaces. `simulate` also checks input, draws and keeps sums.
every_engine = pytest.mark.parametrize("engine", ["fastbid", "simulate", "plain Numba"])


class DenseHedge(fastbid.CustomPolicy):
    """Hedge at the anytime rate, as a user would write it."""

    grid: int

    def start(self, setting):
        return np.arange(self.grid) / self.grid, np.zeros(self.grid), np.ones(1)

    @staticmethod
    @numba.njit
    def bid(state, value, hint, sigma):
        bids, scores, t = state
        return bids, dense.softmax(scores, min(0.25, math.sqrt(math.log(len(bids)) / t[0])))

    @staticmethod
    @numba.njit
    def observe(state, value, hint, sigma, price):
        bids, scores, t = state
        dense.add_rewards(scores, bids, value, price)
        t[0] += 1


@functools.lru_cache(maxsize=1)
def columns(trials, count, values):
    """Return the values, the prices and the draws."""
    rng, shape = np.random.default_rng(0), (trials, count)
    return (
        rng.random(shape) if values == "varying" else np.ones(shape),
        rng.beta(2, 5, shape),
        rng.random(shape),
    )


def learner_reward(policy, feedback, value, price, draw, hint=None):
    setting = fastbid.Setting(T=price.shape[1], feedback=feedback, hint=None if hint is None else "point")
    learner, total = policy.resolve(setting).learner(setting, len(price)), 0.0
    for start, end in spans(price.shape[1]):
        draws = None if feedback == "full" else draw[:, start:end]
        shown = (column[:, start:end] for column in (value, price, hint) if column is not None)
        total += learner.advance(Rounds(*shown), draws)[0].sum()
    return total


def compare(benchmark, row, engine, policy, feedback, loop, arrays, agreeing=None):
    """Time one engine. The loop must earn what the learner does, in the first `agreeing` rounds.

    `arrays` are those of `columns`, and perhaps point hints.
    """

    def simulated():
        auctions = fastbid.Auctions(arrays[1], arrays[0], *arrays[3:])
        return fastbid.simulate(policy, auctions, oracle=None, threads=1, feedback=feedback).reward.sum()

    call = {
        "fastbid": lambda: learner_reward(policy, feedback, *arrays),
        "simulate": simulated,
        "plain Numba": lambda: sum(map(loop, *arrays)),
    }[engine]
    assert measure(benchmark, call, arrays[0].size, repeats=5, table="loops", row=row, column=engine) > 0
    if engine == "plain Numba":
        first = [array[:1, :agreeing].copy() for array in arrays]
        assert loop(*(array[0] for array in first)) == pytest.approx(
            learner_reward(policy, feedback, *first), rel=1e-6
        )


@every_engine
@pytest.mark.parametrize("feedback", FEEDBACK_KINDS)
@every_value
@pytest.mark.parametrize("T", TRIALS)
@pytest.mark.parametrize("name", ["KaplanMeier", "GraphHedge"])
def test_partial_feedback(benchmark, name, T, values, feedback, engine):
    policy = getattr(fastbid, name)().resolve(fastbid.Setting(T=T, feedback=feedback))
    kind = FEEDBACK_KINDS.index(feedback)

    def loop(value, price, draw):
        if name == "KaplanMeier":
            return plain_loops.kaplan_meier(kind, policy.grid, value, price)
        return plain_loops.graph_hedge(kind, policy.grid, value, price, draw)

    # Dividing by small chances amplifies rounding, so two correct GraphHedges soon draw different bids.
    agreeing = 40 if name == "GraphHedge" and feedback != "full" else 50_000
    row = f"{name}, {feedback}, T = {T:,}, {values} value"
    compare(benchmark, row, engine, policy, feedback, loop, columns(TRIALS[T], T, values), agreeing)


@every_engine
@every_value
@pytest.mark.parametrize("hints", ["no hints", "point hints"])
@pytest.mark.parametrize("T", [2**6, 2**10, 2**12, 2**13, 2**16, 2**20])
def test_fixed_share(benchmark, T, hints, values, engine):
    """The defaults are those of T. A round costs the same early and late, so any number of them can be timed."""
    policy = fastbid.FixedShare(switches=3).resolve(fastbid.Setting(T=T))
    arrays = columns(1, 2**16 if T <= 2**13 else 2**13, values)
    if hints == "point hints":
        arrays += (np.clip(arrays[1] + 0.2 * (arrays[2] - 0.5), 0, 1),)

    def loop(value, price, draw, hint=None):
        offsets = np.empty(0) if hint is None else point_offsets(fastbid.Setting(T=len(price)))
        shown = price if hint is None else hint
        return plain_loops.fixed_share(policy.grid, policy.rate, policy.share, offsets, value, price, shown)

    row = f"FixedShare, {T:,} bids, {values} value, {hints}"
    compare(benchmark, row, engine, policy, "full", loop, arrays, 500)


@every_engine
@every_value
@pytest.mark.parametrize("grid", [256, 4096])
def test_a_users_dense_policy(benchmark, grid, values, engine):
    def loop(value, price, draw):
        return plain_loops.hedge(grid, value, price)

    row = f"A user's Hedge on fastbid.dense, {grid:,} bids, {values} value"
    compare(benchmark, row, engine, DenseHedge(grid=grid), "full", loop, columns(1, 50_000, values), 2000)
