import numpy as np
import pytest

from fastbid.errors import InputError
from fastbid.policies.sew import SEW
from fastbid.rounds import Setting
from tests import learners
from tests.learners import as_rounds, assert_like_twin, play
from tests.twins.sew import sew

SEQUENCES = {
    "continuous": lambda rng, T: (rng.random(T), rng.beta(2, 5, T)),
    "ties": lambda rng, T: (rng.integers(0, 17, T) / 16, rng.integers(0, 17, T) / 16),
    "near ties": lambda rng, T: (np.ones(T), rng.integers(0, 9, T) / 8 + rng.choice([5e-13, 2e-12], T)),
    "above the scale": lambda rng, T: (1.5 * rng.random(T), 1.3 * rng.random(T)),
    "heavy tail": lambda rng, T: (rng.choice([0.6, 1000], T, p=[0.9, 0.1]), rng.beta(2, 5, T)),
    "comeback": lambda rng, T: (np.full(T, 1000), np.where(np.arange(T) < T / 20, 0.03, 0.9)),
}


def test_known_values(known_rounds):
    value, price = known_rounds["value"], known_rounds["price"]
    assert play(SEW(), value, price)[0].sum() == pytest.approx(27.581149403, abs=1e-8)
    assert play(SEW(), np.ones(400), price)[0].sum() == pytest.approx(182.280528397, abs=1e-8)


@pytest.mark.parametrize("levels", [1, 2, 3, 7])
@pytest.mark.parametrize("sequence", SEQUENCES)
def test_matches_the_twin(sequence, levels):
    value, price = SEQUENCES[sequence](np.random.default_rng(levels), 500)
    assert_like_twin(play(SEW(levels=levels), value, price), sew(value, price, levels), value.max())


def test_matches_the_twin_when_every_rate_falls():
    rng = np.random.default_rng(0)
    value, price = rng.choice([0.55, 0.9], 5000), rng.beta(2, 5, 5000)
    assert_like_twin(play(SEW(), value, price), sew(value, price))


@pytest.mark.parametrize(("T", "levels"), [(1, 1), (15, 1), (16, 2), (63, 2), (64, 3), (2**20, 10)])
def test_default_levels(T, levels):
    assert SEW().resolve(Setting(T=T)).levels == levels


def test_refusals_name_the_mend():
    with pytest.raises(InputError, match="horizon="):
        SEW().resolve(Setting(T=None))
    with pytest.raises(InputError, match="set levels to at most"):
        SEW().resolve(Setting(T=10**10))


@pytest.mark.parametrize("levels", [1, 4, 7])
def test_keeps_the_learners_contract(levels):
    rng = np.random.default_rng(1)
    rounds = as_rounds(rng.uniform(0.5, 1.1, (3, 600)), rng.beta(2, 5, (3, 600)))
    learners.assert_each_trial_stands_alone(SEW(levels=levels), rounds)
    learners.assert_state_carries_on(SEW(levels=levels), rounds, 250)
    learners.assert_bids_follow_the_distribution(SEW(levels=levels), rounds)


@pytest.mark.parametrize("T", [700, 710, 720])
def test_keeps_the_contract_as_a_deep_rate_leaves_its_cap(T):
    """At level 6 that is the 710th visit."""
    price = np.random.default_rng(2).beta(2, 5, T)
    price[-1] = 0.4
    rounds = as_rounds(np.full(T, 0.9), price)
    learners.assert_state_carries_on(SEW(levels=7), rounds, T - 5)
    learners.assert_bids_follow_the_distribution(SEW(levels=7), rounds)
