"""The oracle `piecewise` beside the policy that it judges, by the market and the number of switches."""

import pytest

import fastbid
from benchmarks.timing import measure
from fastbid import catalog

T, TRIALS = 10**5, 4


@pytest.mark.parametrize("timed", ["FixedShare", "switching", "drifting", "iid"])
@pytest.mark.parametrize("switches", [1, 3, 15, 63])
def test_switches(benchmark, switches, timed):
    market = "switching" if timed == "FixedShare" else timed
    regimes = {"regimes": switches + 1} if market == "switching" else {}
    auctions = fastbid.draw(market, T=T, trials=TRIALS, **regimes)

    def rewards():
        if timed == "FixedShare":
            return fastbid.simulate(
                fastbid.FixedShare(switches=switches), auctions, oracle=None, threads=1
            ).reward
        oracle = catalog.as_oracle(f"piecewise:switches={switches}")
        return oracle.solve(drawn.rounds for drawn in auctions.chunks(range(TRIALS))).reward

    cell = {"table": "switches", "row": f"switches = {switches}", "column": timed}
    assert (measure(benchmark, rewards, T * TRIALS, **cell) > 0).all()
