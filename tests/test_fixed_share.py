"""FixedShare against its known values and its twin, and on a market that changes."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastbid
from fastbid.learners.fixed_share import layout
from fastbid.policies.fixed_share import FixedShare
from tests import learners
from tests.twins.fixed_share import fixed_share


def test_known_values(known_rounds):
    policy = FixedShare(grid=100, rate=0.5, share=0.01, hints=False)
    for value, expected in ((1.0, 196.244461760), (known_rounds["value"], 47.476262994)):
        auctions = fastbid.Auctions(known_rounds["price"], value, known_rounds["hint"])
        assert fastbid.simulate(policy, auctions, oracle=None).reward[0] == pytest.approx(expected, abs=1e-8)


def changing_rounds(T, seed=0):
    """Some prices lie on a segment's border or above every bid, and some values are 0 or far above 1."""
    rng = np.random.default_rng(seed)
    price = np.where(rng.random(T) < 0.1, rng.choice([0, 0.25, 0.5, 1.5], T), rng.uniform(0.05, 0.15, T))
    price[T // 2 :] += 0.3
    value = np.where(rng.random(T) < 0.3, rng.choice([0, 0.01, 0.25, 0.61, 1.4], T), 1.0)
    value[[T // 4, T - 20]] = 1000
    return value, price, np.clip(price + rng.normal(0, 0.1, T), 0, 1), np.full(T, 0.1)


@pytest.mark.parametrize(
    ("grid", "rate", "share", "shown", "segmented"),
    [
        (1, 0.5, 0.1, 2, False),
        (37, 2.0, 0.01, 3, False),
        (64, 1e4, 0.001, 4, False),
        (50, 0.7, 0.0, 3, False),
        (1001, 0.6, 1e-100, 3, False),
        (3072, 0.3, 0.9, 2, True),
        (9001, 1.5, 1e-3, 3, True),
        (4096, 0.8, 1e-100, 4, True),
    ],
)
def test_it_plays_as_its_twin(grid, rate, share, shown, segmented):
    assert (layout(grid, rate)[0] > 8) == segmented
    T = 700
    value, price, hint, sigma = columns = changing_rounds(T, grid)
    offsets = {2: [], 3: [0, *0.5 ** np.arange(1, math.ceil(math.log2(T)) + 1)], 4: [sigma[0] ** (2 / 3)]}[
        shown
    ]
    outcome = learners.play(FixedShare(grid=grid, rate=rate, share=share), *columns[:shown])
    twin = fixed_share(value, price, hint[:, None] + offsets, grid=grid, rate=rate, share=share)
    assert_allclose(outcome[:2], twin, rtol=1e-9, atol=1e-10)


# In the second case, the low bids lose until their scale would have underflowed, and then win for long.
@pytest.mark.parametrize("spells", [{0.0: 2800, 0.5: 200}, {0.5: 5000, 0.0: 1000}])
def test_segments_that_no_price_falls_in_stay_accurate(spells):
    T, policy = sum(spells.values()), FixedShare(grid=3000, rate=0.4, share=1e-6)
    assert layout(3000, 0.4)[0] > 8
    value, price = np.ones(T), np.repeat(list(spells), list(spells.values()))
    twin = fixed_share(value, price, np.empty((T, 0)), grid=3000, rate=0.4, share=1e-6)
    assert_allclose(learners.play(policy, value, price)[:2], twin, rtol=0, atol=1e-11)


@pytest.mark.parametrize("grid", [3, 203, 3500])
def test_every_layout_keeps_a_learners_promises(grid):
    policy = FixedShare(grid=grid, rate=0.5, share=0.01)
    rounds = learners.as_rounds(*changing_rounds(300)[:3])
    learners.assert_each_trial_stands_alone(policy, rounds)
    learners.assert_bids_follow_the_distribution(policy, rounds)
    learners.assert_state_carries_on(policy, rounds, 37)


def test_a_state_opens_in_another_layout(monkeypatch):
    policy, rounds = (
        FixedShare(grid=3500, rate=0.5, share=0.01),
        learners.as_rounds(*changing_rounds(100)[:3]),
    )
    original = learners.start(policy, rounds)
    original.advance(rounds)
    monkeypatch.setattr("fastbid.learners.fixed_share.layout", lambda grid, rate: (8, 0.0))
    restored = learners.start(policy, rounds)
    restored.restore(original.state())
    assert_allclose(restored.advance(rounds)[:3], original.advance(rounds)[:3], rtol=1e-10, atol=1e-11)


def test_switches_set_the_defaults():
    policy = FixedShare(switches=3).resolve(fastbid.Setting(T=1000, hint="interval"))
    assert (policy.grid, policy.share) == (1000, 0.003)
    assert policy.rate == pytest.approx(math.sqrt(8 * 4 * math.log(1001 * 1000) / 1000))


def test_it_follows_a_change_that_hedge_misses():
    auctions = fastbid.Auctions(np.repeat([0.45, 0.05], 10_000))
    sharing, plain = (
        fastbid.simulate(
            FixedShare(grid=100, switches=switches), auctions, oracle="piecewise:switches=1"
        ).regret[0]
        for switches in (1, 0)
    )
    assert 0 < sharing < 300 < 3000 < plain
