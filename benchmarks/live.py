"""A live round, `bid` and `observe`, beside the NumPy loop: `python -m benchmarks.live`."""

import math
import time

import numpy as np

import fastbid
from benchmarks.baselines.hedge import NumpyHedge

GRID, ROUNDS = 4096, 10_000


def numpy_rounds(prices):
    hedge, random, reward = NumpyHedge(GRID), np.random.default_rng(0), 0.0
    for price in prices:
        chances = hedge.weights()
        np.searchsorted(chances.cumsum(), random.random())
        reward += hedge.learn(chances, 1.0, price, None, None)
    return reward


def fastbid_rounds(prices):
    bidder = fastbid.Hedge(grid=GRID).bidder(seed=0)
    for price in prices:
        bidder.bid(1.0)
        bidder.observe(price, 1.0)
    return bidder.reward


def timed(play, prices):
    play(prices[:500])
    start = time.perf_counter()
    return play(prices), (time.perf_counter() - start) / len(prices) * 1e6


if __name__ == "__main__":
    prices = np.random.default_rng(0).beta(2, 5, ROUNDS).tolist()
    (expected, slow), (reward, fast) = timed(numpy_rounds, prices), timed(fastbid_rounds, prices)
    assert math.isclose(reward, expected, rel_tol=1e-9)
    print(f"Hedge, {GRID:,} experts: {fast:.1f} µs a round, NumPy {slow:.1f} µs, {slow / fast:.1f}×")
