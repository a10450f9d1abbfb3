import math
import tracemalloc

import numpy as np
import pytest

import fastbid
from fastbid.oracles.constant import Constant
from fastbid.oracles.lipschitz import Lipschitz
from fastbid.oracles.monotone import Monotone
from fastbid.oracles.omniscient import Omniscient
from fastbid.oracles.piecewise import Piecewise
from fastbid.rounds import CHUNK, Rounds
from fastbid_kernels.oracles.order import sort_keys
from tests.twins import oracles as twins

ORACLES = [Constant(), Lipschitz(), Monotone(), Omniscient()]


def _around(rng, n, centre):
    value = rng.random(n)
    return value, np.maximum(centre(value) + 0.02 * rng.normal(size=n), 0)


def _rare_giants(rng, n):
    return rng.random(n) * np.where(rng.random(n) < 0.02, 1000, 1), rng.beta(2, 5, n)


KINDS = {
    "uniform": lambda rng, n: (rng.random(n), rng.random(n)),
    "one value": lambda rng, n: (np.full(n, 0.8), rng.beta(2, 5, n)),
    "three values": lambda rng, n: (rng.choice(rng.random(3), n), rng.random(n)),
    "tenths": lambda rng, n: (rng.integers(0, 11, n) / 10, rng.integers(0, 11, n) * 0.1),
    "whole prices": lambda rng, n: (rng.lognormal(-1, 1.5, n), rng.integers(0, 30, n) / 29),
    "steep": lambda rng, n: _around(rng, n, lambda v: 2 * v - 1.1),
    "diagonal": lambda rng, n: _around(rng, n, lambda v: v - 0.1),
    "falling": lambda rng, n: _around(rng, n, lambda v: 0.6 - v / 2),
    "heavy tails": lambda rng, n: (rng.pareto(1.2, n), rng.pareto(1.5, n) / 2),
    "rare giants": _rare_giants,
    "large values": lambda rng, n: (rng.uniform(0, 100, n), rng.random(n)),
    "far from zero": lambda rng, n: (rng.uniform(99, 101, n), rng.uniform(0, 100, n)),
    "tiny": lambda rng, n: (1e-3 * rng.random(n), 1e-3 * rng.random(n)),
}


def draw(kind, n, trials=1):
    rng = np.random.default_rng([n, trials])
    value, price = zip(*(KINDS[kind](rng, n) for _ in range(trials)), strict=True)
    return np.array(value), np.array(price)


def solve(oracle, value, price, chunk=CHUNK):
    """Solve, and check that the function returned earns the reward returned."""
    value, price = np.atleast_2d(value, price)
    cuts = range(0, price.shape[1], chunk)
    chunks = [Rounds(value[:, t : t + chunk].copy(), price[:, t : t + chunk].copy()) for t in cuts]
    solution = oracle.solve(iter(chunks))
    bids = np.hstack([solution.bids(rounds, start) for start, rounds in zip(cuts, chunks, strict=True)])
    assert twins.settle(bids, value, price) == pytest.approx(solution.reward, rel=1e-10, abs=1e-11)
    return solution


def assert_exact(solution, expected):
    assert solution.reward == pytest.approx(expected, rel=1e-10, abs=1e-11)
    assert np.array_equal(solution.upper, solution.reward)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [1, 2, 5, 10])
def test_lipschitz_equals_the_best_set_of_rounds_to_win(kind, n):
    value, price = draw(kind, n, trials=40)
    expected = list(map(twins.lipschitz_by_enumeration, value, price))
    assert_exact(solve(Lipschitz(), value, price), expected)
    assert list(map(twins.lipschitz_by_chains, value[:5], price[:5])) == pytest.approx(expected[:5])


@pytest.mark.parametrize("kind", KINDS)
def test_lipschitz_equals_the_best_chain(kind):
    value, price = draw(kind, 200, trials=3)
    expected = list(map(twins.lipschitz_by_chains, value, price))
    assert_exact(solve(Lipschitz(), value, price), expected)
    assert twins.lipschitz_by_levels(value[0], price[0]) == pytest.approx(expected[0], rel=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_pruning_keeps_2000_distinct_rounds_exact(kind):
    value, price = draw(kind, 2000)
    again = np.append(np.arange(2000), np.random.default_rng(0).integers(0, 2000, 30_000))
    value, price = value[0, again], price[0, again]
    assert_exact(solve(Lipschitz(), value, price), twins.lipschitz_by_levels(value, price))


@pytest.mark.parametrize("kind", KINDS)
def test_the_bracket_holds_the_optimum(kind):
    value, price = draw(kind, 2600)
    solution, best = solve(Lipschitz(), value, price), twins.lipschitz_by_levels(value[0], price[0])
    assert solution.reward[0] * (1 - 1e-10) <= best <= solution.upper[0] * (1 + 1e-10)
    assert solution.upper - solution.reward <= 0.05 * math.sqrt(2600)


@pytest.mark.parametrize("kind", KINDS)
def test_the_bracket_is_narrow_on_long_runs(kind):
    value, price = draw(kind, 200_000)
    solution = solve(Lipschitz(), value, price)
    assert 0 <= solution.upper[0] - solution.reward[0] <= 0.05 * math.sqrt(200_000)
    assert solve(Constant(), value, price).reward <= solution.upper * (1 + 1e-10)
    assert solution.reward <= solve(Omniscient(), value, price).reward


def test_the_bracket_is_narrow_on_a_tail_with_no_mean_and_far_below_the_scale():
    value, price = np.random.default_rng(0).pareto(0.5, (2, 20_000))
    solution = solve(Lipschitz(), value, price)
    assert solution.upper - solution.reward <= 0.05 * math.sqrt(20_000)
    value, price = 10 ** np.random.default_rng(1).uniform(-7, -4, (2, 20_000))
    solution = solve(Lipschitz(), value, price)
    assert solution.reward >= 0.99 * solution.upper


@pytest.mark.parametrize(
    ("top_value", "top_price", "scale", "n"),
    [(300, 300, 300, 200_000), (3000, 277, 277, 50_000), (5000, 5000, 5000, 20_000), (900, 700, 0.013, 9000)],
)
def test_lipschitz_is_exact_on_a_lattice(top_value, top_price, scale, n):
    rng = np.random.default_rng(n)
    value, price = rng.integers(0, top_value + 1, n), rng.integers(0, top_price + 1, n)
    expected = twins.lipschitz_on_lattice(value, price) / scale
    assert_exact(solve(Lipschitz(), value / scale, price / scale), expected)


def test_lipschitz_is_exact_on_a_lattice_finer_than_the_rounds():
    value, price = np.round(draw("uniform", 3000), 6)[:, 0]
    assert_exact(solve(Lipschitz(), value, price), twins.lipschitz_by_levels(value, price))


@pytest.mark.parametrize("blocks", [1, 7, 1500])
def test_lipschitz_is_exact_on_two_prices_a_value(blocks):
    """Blocks lie far enough apart for each to take its own better price."""
    n, gap = 300_000, 1 / (4 * blocks + math.pi)
    block = np.arange(n) % blocks
    value, low = 0.5 + (block + 1) / (2 * blocks), block / (4 * blocks)
    price = low + gap * (np.random.default_rng(blocks).random(n) < gap / (value - low))
    better = np.maximum(
        np.bincount(block, (value - low) * (price == low)), np.bincount(block, value - low - gap)
    )
    assert_exact(solve(Lipschitz(), value, price), better.sum())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "trials"), [(1, 20), (7, 20), (1500, 2)])
def test_constant_and_omniscient_equal_their_twins(kind, n, trials):
    value, price = draw(kind, n, trials)
    assert_exact(solve(Constant(), value, price), list(map(twins.constant, value, price)))
    assert_exact(solve(Omniscient(), value, price), list(map(twins.omniscient, value, price)))


@pytest.mark.parametrize("oracle", [Constant(), Lipschitz()])
def test_one_value_on_a_long_run_whose_prices_change_in_kind(oracle):
    rng = np.random.default_rng(1)
    price = np.concatenate([rng.integers(0, 9, 90_000) / 9, rng.random(200_000), np.full(150_000, 0.25)])
    expected = np.max((0.9 - np.sort(price)) * np.arange(1, len(price) + 1))
    assert_exact(solve(oracle, np.full(len(price), 0.9), price), expected)


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize(
    ("value", "price", "expected"),
    [
        ([0, 0], [0, 0.5], 0),
        ([0.2, 0.5], [0.3, 0.5], 0),
        ([0.2, 0.5, 0], [0, -0.0, 0], 0.7),
        ([1, 1], [0.3, 0.1 + 0.2], 1.4),
        ([1e9, 3e9], [5e8, 5e8], 3e9),
    ],
)
def test_edges(oracle, value, price, expected):
    assert_exact(solve(oracle, np.array(value, float), np.array(price, float)), expected)


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize("chunk", [1000, CHUNK])
def test_a_trial_does_not_depend_on_its_batch_or_on_chunk_borders(oracle, chunk):
    value, price = np.hstack([draw(kind, 5000) for kind in KINDS])
    price[0] = 2
    together = solve(oracle, value, price, chunk)
    for trial in range(len(value)):
        alone = solve(oracle, value[trial], price[trial], chunk)
        assert (alone.reward[0], alone.upper[0]) == (together.reward[trial], together.upper[trial])
    assert solve(oracle, value, price, 777).reward == pytest.approx(together.reward, rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_the_function_is_in_its_class_at_unseen_values(kind):
    value, price = draw(kind, 5000)
    solution = solve(Lipschitz(), value, price)
    unseen = np.linspace(0, 1.2 * value.max(), 3001)
    bids = solution.bids(Rounds(unseen[None], np.zeros((1, 3001))))[0]
    knot_value, knot_bid = solution.knots(0)
    lowest = np.max(knot_bid[:, None] - np.maximum(knot_value[:, None] - unseen, 0), axis=0, initial=0)
    assert bids == pytest.approx(lowest, abs=1e-9)


def test_few_distinct_rounds_take_no_memory_that_grows():
    value = 0.5 + np.arange(CHUNK)[None] % 3000 / 6000
    rounds = Rounds(value, value / 2)

    def peak(chunks):
        tracemalloc.start()
        Constant().solve([rounds] * chunks)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(200) < 1.1 * peak(40)


@pytest.mark.parametrize("n", [0, 1, 13, 1000, 50_000])
def test_sorting_is_stable(n):
    rng = np.random.default_rng(n)
    key = rng.integers(0, 2**62, n) >> rng.integers(0, 63, n)
    expected = np.argsort(key, kind="stable")
    assert np.array_equal(sort_keys(key.copy()), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "trials"), [(1, 10), (6, 30), (700, 2)])
def test_monotone_equals_its_twin(kind, n, trials):
    value, price = draw(kind, n, trials)
    solution = solve(Monotone(), value, price, 300)
    assert_exact(solution, list(map(twins.monotone, value, price)))
    assert all((np.diff(steps) >= 0).all() for steps in solution.steps)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "switches"), [(1, 2), (6, 1), (6, 50), (300, 0), (300, 7), (1200, 3)])
def test_piecewise_equals_its_twin(kind, n, switches):
    value, price = draw(kind, n, trials=2)
    price[1] *= np.where(np.arange(n) % 200 < 120, 1, 0.3)
    solution = solve(Piecewise(switches=switches), value, price, 250)
    assert_exact(solution, [twins.piecewise(*trial, switches) for trial in zip(value, price, strict=True)])
    assert all(len(bids) <= switches + 1 for _, bids, _ in solution.stretches)


@pytest.mark.parametrize("kind", KINDS)
def test_piecewise_with_many_switches_equals_its_twin(kind, monkeypatch):
    """For some of these no toll leads to just so many switches, and the search must go on within its bounds."""
    value, price = draw(kind, 400)
    for tolls in (12, 1):
        monkeypatch.setattr("fastbid.oracles.stretches._MOST_TOLLS", tolls)
        for switches in (5, 11, 12, 25, 60):
            solution = solve(Piecewise(switches=switches), value, price)
            assert_exact(solution, [twins.piecewise(value[0], price[0], switches)])
            assert len(solution.stretches[0].bids) <= switches + 1


@pytest.mark.parametrize("switches", [1, 2, 4, 5, 11, 98, 99, 100])
@pytest.mark.parametrize("prices", [(0.25, 0.5), (0.0, 0.3, 0.3), (0.1,), (1.0, 2.0)])
def test_piecewise_where_many_paths_tie(prices, switches):
    value, price = np.ones(100), np.resize(prices, 100)
    assert_exact(solve(Piecewise(switches=switches), value, price), [twins.piecewise(value, price, switches)])


def test_piecewise_where_bands_catch_up_on_long_runs():
    """Few prices fall among the close ones, whose bids each prefer to switch in a round of their own."""
    rng = np.random.default_rng(1)
    price = np.where(rng.random(6000) < 0.04, rng.uniform(0.2, 0.4, 6000), rng.choice([0.05, 0.15], 6000))
    price[2000:2300] = rng.uniform(0.3, 0.32, 300)
    value = np.where(rng.random(6000) < 0.5, 1.0, 0.45)
    for switches in (2, 5):
        assert_exact(
            solve(Piecewise(switches=switches), value, price), [twins.piecewise(value, price, switches)]
        )


@pytest.mark.parametrize("kind", ["uniform", "one value", "heavy tails"])
def test_past_its_size_piecewise_brackets_the_optimum(kind, monkeypatch):
    monkeypatch.setattr("fastbid.oracles.piecewise.MOST_EXACT_PRICES", 64)
    value, price = draw(kind, 800)
    solution, best = solve(Piecewise(switches=3), value, price), twins.piecewise(value[0], price[0], 3)
    assert solution.reward[0] - 1e-9 <= best < solution.upper[0] < 1.1 * best


class Shifted(fastbid.CustomOracle):
    above: float = 0.0

    def bids(self, value, price, hint, sigma):
        return hint + self.above


def test_a_users_oracle_in_simulate_and_a_study(tmp_path):
    auctions = fastbid.draw("iid", T=500, sigma=0.05, trials=2)
    expected = twins.settle(auctions.hint + 0.1, auctions.value, auctions.price)
    assert fastbid.simulate("hedge", auctions, oracle=Shifted(above=0.1)).oracle_reward == pytest.approx(
        expected
    )
    instance, oracle = {"name": "iid", "T": 500, "sigma": 0.05}, "tests.test_oracles:Shifted:above=0.1"
    study = fastbid.Study(instance=instance, policies="hedge", trials=2, oracle=oracle)
    table = fastbid.run(study, tmp_path / "own.h5").table()
    assert list(table["oracle_reward"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("oracle", "message"),
    [
        (Shifted(), "no NaN"),
        (fastbid.CustomOracle(), "needs a method bids"),
        (twins.constant, "derive a class from fastbid.CustomOracle"),
        ("piecewise", "switches is missing"),
        ("piecewise:switches=-1", "switches = -1"),
        ("monotone:switches=1", "unknown key 'switches'"),
    ],
)
def test_a_faulty_oracle_is_refused(oracle, message):
    with pytest.raises(fastbid.InputError, match=message):
        fastbid.simulate("hedge", fastbid.Auctions([0.1, 0.2]), oracle=oracle)
