"""fastbid beside its peers, on one core. Each peer is checked to earn the same reward."""

import numpy as np
import pytest

import fastbid
from benchmarks.cases import CASES
from benchmarks.timing import measure


def simulated(case, value, price, hint, sigma):
    """As a user calls it, with the checking of the input."""
    hints = (hint, sigma) if isinstance(case.policy, fastbid.IntervalHedge | fastbid.PointHedge) else ()
    return fastbid.simulate(
        case.policy, fastbid.Auctions(price, value, *hints), oracle=None, threads=1
    ).reward


@pytest.mark.parametrize(
    ("case", "engine"),
    [
        pytest.param(case, engine, id=f"{case.name}-{engine}")
        for case in CASES
        for engine in ("fastbid", *case.peers)
    ],
)
def test_beside_peers(benchmark, case, engine):
    cell = {"table": "peers", "row": case.name, "column": engine, "target": case.target}
    if engine == "fastbid":
        rounds = case.rounds(case.trials, case.T)
        reward = measure(benchmark, lambda: simulated(case, *rounds), rounds[0].size, **cell)
        assert (reward > 0).all()
    else:
        peer = case.peers[engine]
        rounds = case.rounds(peer.trials, peer.rounds)
        reward = measure(benchmark, lambda: peer.play(*rounds), rounds[0].size, **cell)
        np.testing.assert_allclose(simulated(case, *rounds), reward, rtol=1e-9)
