"""The grid policies against their literal twin, through both methods and the change between them."""

import numpy as np
import pytest

import fastbid
from fastbid.catalog import as_policy
from tests.twins.pool import ladder_policy

POLICIES = ["hedge", "interval-hedge", "point-hedge", "linear-shading"]


def assert_matches_twin(name, value, price, hint, sigma, *, grid, rate):
    auctions = fastbid.Auctions(price, value, hint, sigma, scale=1)
    policy = as_policy({"name": name, "grid": grid, "rate": rate})
    result = fastbid.simulate(policy, auctions, oracle=None, trace=True)
    reward, win, eta = ladder_policy(name, value, price, hint, sigma, grid=grid, rate=rate)
    assert result.reward[0] == pytest.approx(reward.sum(), rel=1e-9, abs=1e-300)
    np.testing.assert_allclose(result.trace["reward"][0], reward, atol=1e-8 * value.max())
    np.testing.assert_allclose(result.trace["win"][0], win, atol=1e-8)
    np.testing.assert_allclose(result.trace["rate"][0], eta, rtol=1e-7)
    return result.trace[0]


def random_rounds(rng, T, grid):
    price = [
        lambda: rng.beta(2, 5, T),
        lambda: rng.integers(0, grid + 1, T) / grid,
        lambda: rng.choice([0.0, 1.0, 0.3], T),
        lambda: rng.choice(rng.random(rng.integers(2, 40)), T),
        lambda: np.sort(rng.random(T))[:: rng.choice([-1, 1])],
        lambda: np.clip(rng.choice([0.2, 0.6], T) + rng.normal(0, 0.002, T), 0, 1),
        lambda: rng.random(T) * 0.02,
    ][rng.integers(7)]()
    value = [
        lambda: np.ones(T),
        lambda: np.full(T, rng.random()),
        lambda: rng.random(T),
        lambda: rng.integers(0, grid + 1, T) / grid,
        lambda: price * rng.uniform(0.8, 1.5, T),
        lambda: rng.random(T) * np.where(rng.random(T) < 0.01, 1000, 1),
    ][rng.integers(6)]()
    sigma = [np.zeros(T), np.full(T, 0.05), rng.random(T) ** 4][rng.integers(3)]
    return value, price, price + sigma * rng.normal(size=T), sigma


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("seed", range(40))
def test_random_cases_match_the_twin(name, seed):
    rng = np.random.default_rng([seed, POLICIES.index(name)])
    grid, T = int(rng.choice([1, 2, 7, 33, 100, 300, 1025, 3000])), int(rng.choice([1, 2, 50, 400, 400]))
    rate = ["anytime", "hinted", "adaptive", "adaptive", 1e-6, 0.05, 5.0, 2000.0][rng.integers(8)]
    assert_matches_twin(name, *random_rounds(rng, T, grid), grid=grid, rate=rate)


@pytest.mark.parametrize("rate", ["anytime", "adaptive", 1.0])
@pytest.mark.parametrize("noise", [0.0, 0.05])
def test_an_expert_far_behind_comes_back_to_lead(rate, noise):
    rng = np.random.default_rng(1)
    price = np.repeat([0.05, 0.6], [3000, 9000]) + noise * rng.random(12000)
    trace = assert_matches_twin("hedge", np.ones_like(price), price, price, price * 0, grid=400, rate=rate)
    # At rate 1, bids of 0.6 were e^−1500 behind, which no float64 weight can hold.
    assert trace["bid"][2999] < 0.2
    assert trace["bid"][-1] >= 0.6


@pytest.mark.parametrize(("name", "rate"), [("interval-hedge", "hinted"), ("point-hedge", "adaptive")])
def test_a_run_crosses_chunk_borders(name, rate, monkeypatch):
    monkeypatch.setattr("fastbid.rounds.CHUNK", 699)
    rng = np.random.default_rng(2)
    price, sigma = rng.beta(2, 5, 2100), np.full(2100, 0.2)
    hint = price + sigma * rng.normal(size=len(price))
    result = fastbid.simulate(
        f"{name}:grid=64,rate={rate}", fastbid.Auctions(price, 1, hint, sigma), oracle=None
    )
    twin = ladder_policy(name, np.ones_like(price), price, hint, sigma, grid=64, rate=rate)
    assert result.reward[0] == pytest.approx(twin[0].sum(), rel=1e-9)


@pytest.mark.parametrize("distinct", [2, 2000])
def test_a_large_grid_matches_the_twin(distinct):
    rng = np.random.default_rng(3)
    price = rng.choice(rng.beta(2, 5, distinct), 600)
    assert_matches_twin("hedge", np.ones(600), price, price, price * 0, grid=50_000, rate="adaptive")


def test_a_rate_that_jumps_both_ways_matches_the_twin():
    def jumping(t, n, spread):
        return [1e-3, 30.0, 0.2][t // 37 % 3]

    rounds = random_rounds(np.random.default_rng(11), 1500, 500)
    assert_matches_twin("point-hedge", *rounds, grid=500, rate=jumping)


@pytest.mark.parametrize("rate", [1e-18, 1e9])
@pytest.mark.parametrize("largest", [1, 1e12])
def test_the_most_extreme_rates_and_values_match_the_twin(rate, largest):
    price, value = np.random.default_rng(5).random((2, 200))
    auctions = fastbid.Auctions(price, value * largest, scale=1)
    result = fastbid.simulate(fastbid.Hedge(grid=50, rate=rate), auctions, oracle=None)
    twin = ladder_policy("hedge", value * largest, price, grid=50, rate=rate)
    assert result.reward[0] == pytest.approx(twin[0].sum(), rel=1e-9)


def test_few_prices_need_no_array_of_the_grid():
    price = np.random.default_rng(4).choice([0.25, 0.5], 2000)
    coarse, fine = (
        fastbid.simulate(fastbid.Hedge(grid=grid, rate=0.05), fastbid.Auctions(price), oracle=None).reward[0]
        for grid in (10**6, 10**10)
    )
    assert fine == pytest.approx(coarse, rel=1e-5)


@pytest.mark.parametrize(
    ("policy", "at_value_one", "as_given"),
    [
        ("hedge:grid=100", 192.201466127, 42.235181128),
        ("hedge:grid=100,rate=0.05", 164.398925003, 30.525234153),
        ("hedge:grid=100,rate=adaptive", 211.623459702, 61.705402416),
        ("interval-hedge:q=2,grid=100", 235.268799621, 65.636445693),
        ("point-hedge:grid=100,budget=100", 217.849879020, 60.595091797),
        ("point-hedge:grid=100", 237.648607150, 79.819924829),
        ("hint-bidder:q=2", 254.201526169, 84.368556360),
    ],
)
def test_known_values(known_rounds, policy, at_value_one, as_given):
    for value, expected in ((1.0, at_value_one), (known_rounds["value"], as_given)):
        auctions = fastbid.Auctions(known_rounds["price"], value, known_rounds["hint"], known_rounds["sigma"])
        assert fastbid.simulate(policy, auctions, oracle=None).reward[0] == pytest.approx(expected, abs=2e-8)
