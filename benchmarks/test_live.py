"""A live round, `bid` and `observe`, beside the same round in NumPy."""

import numpy as np
import pytest

import fastbid
from benchmarks.baselines.hedge import NumpyHedge
from benchmarks.timing import measure

GRID = 4096
PRICES = np.random.default_rng(0).beta(2, 5, 10_000)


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


@pytest.mark.parametrize(("engine", "play"), [("fastbid", fastbid_rounds), ("NumPy", numpy_rounds)])
def test_live_round(benchmark, engine, play):
    cell = {"table": "peers", "row": "live Hedge, 4,096 experts", "column": engine, "target": 4}
    reward = measure(benchmark, lambda: play(PRICES.tolist()), len(PRICES), **cell)
    expected = fastbid.simulate(fastbid.Hedge(grid=GRID), fastbid.Auctions(PRICES), oracle=None).reward[0]
    assert reward == pytest.approx(expected, rel=1e-9)
